"""Python stacks, from `py-spy dump` and from faulthandler. Only the main thread is kept."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from diagnosis.facts.jobs import Frame, Stack
from diagnosis.intake.lines import Line
from diagnosis.intake.sections import Section
from diagnosis.readers.json_documents import JSON_LINE
from diagnosis.readers.registry import reader
from diagnosis.readers.trees import Tree, trees
from diagnosis.readers.values import integer

_MAX_FRAMES = 120
# `srun --label` puts the task's number before each line.
_LABEL = re.compile(r" *\d{1,6}: ")
_PY_SPY_PROCESS = re.compile(r"Process (\d{1,9}): ")
_PY_SPY_THREAD = re.compile(r"Thread (\w+)(?: \([\w+ ]+\))?(?:: \"(.*)\")?$")
_PY_SPY_FRAME = re.compile(r"(\S.{0,400}?) \(([^()]+?)(?::(\d{1,9}))?\)$")
_FAULTHANDLER_THREAD = (
    r"(?:Current thread|Thread|Stack)(?: 0x\w+)?.{0,40} \(most recent call first\):"
)
_FAULTHANDLER_FRAME = re.compile(r'File "(.+)", line (\d{1,9}) in (.+)$')


@dataclass
class _Thread:
    first: Line
    last: Line
    pid: int | None = None
    frames: list[Frame] = field(default_factory=list)

    def add(self, line: Line, frame: Frame) -> None:
        self.last = line
        self.frames.append(frame)


def _by_process(section: Section) -> list[list[tuple[Line, str]]]:
    """Each line with its bare text. The lines of ranks that share a log are interleaved."""
    streams = defaultdict(list)
    for line in section.filled:
        label = _LABEL.match(line.text)
        text = line.text[label.end() if label else 0 :].strip()
        streams[line.host, line.pod, line.rank, label and label[0]].append((line, text))
    return list(streams.values())


def _is_a_fork(frame: Frame) -> bool:
    return frame.function == "_bootstrap" and frame.file_name == "process.py"


def _stack(section: Section, thread: _Thread) -> Stack:
    # A forked process shows its parent's frames under its own, and is in none of them.
    own = list(takewhile(lambda frame: not _is_a_fork(frame), thread.frames)) or thread.frames
    frames = tuple(own[:_MAX_FRAMES])
    return Stack(pid=thread.pid, frames=frames, **section.at(thread.first, thread.last))


@reader("py-spy", anchor=r"^ *Thread \w+ \((?:idle|active|active\+gil)\)", command=r"py-spy dump")
def read_py_spy(section: Section) -> Iterator[Stack]:
    for stream in _by_process(section):
        main_threads: list[_Thread] = []
        pid, current, is_first = None, None, True
        for line, text in stream:
            if found := _PY_SPY_PROCESS.match(text):
                pid, current, is_first = int(found[1]), None, True
            elif found := _PY_SPY_THREAD.match(text):
                # A thread has no name in a program that never imported `threading`.
                is_main = found[2] == "MainThread" or found[1] == str(pid)
                is_main |= is_first and found[2] is None
                current, is_first = _Thread(line, line, pid) if is_main else None, False
                main_threads += [current] if current else []
            elif current and (found := _PY_SPY_FRAME.match(text)):
                current.add(line, Frame(found[1], found[2], int(found[3] or 0)))
        yield from (_stack(section, each) for each in main_threads if each.frames)


@reader("py-spy", anchor=r'"owns_gil" *:', rows=JSON_LINE, reads_runs=True)
def read_py_spy_json(section: Section) -> Iterator[Stack]:
    for tree in trees(section):
        threads = tree.having("owns_gil")
        for each in threads:
            name, pid = each.text("thread_name"), each.text("pid")
            is_main = name == "MainThread" or each.text("os_thread_id") == pid
            # The JSON lists the oldest thread last.
            is_main |= each is threads[-1] and name == "null"
            if is_main and (frames := list(map(_json_frame, each.each("frames")))):
                yield _stack(section, _Thread(each.first, each.last, integer(pid), frames))


def _json_frame(frame: Tree) -> Frame:
    files = (frame.text(key) for key in ("short_filename", "filename"))
    file = next((each for each in files if each not in (None, "null")), None)
    return Frame((frame.text("name") or "")[:400], file or "", integer(frame.text("line")) or 0)


@reader("faulthandler", anchor=f"^ *{_FAULTHANDLER_THREAD}")
def read_faulthandler(section: Section) -> Iterator[Stack]:
    for stream in _by_process(section):
        threads: list[_Thread] = []
        for line, text in stream:
            if text.endswith("first):") and re.match(_FAULTHANDLER_THREAD, text):
                threads.append(_Thread(line, line))
            elif threads and (found := _FAULTHANDLER_FRAME.match(text)):
                threads[-1].add(line, Frame(found[3], found[1], int(found[2])))
        # faulthandler does not name threads, but all the others start in `threading`.
        for each in threads:
            if each.frames and not each.frames[-1].file.endswith("threading.py"):
                yield _stack(section, each)
