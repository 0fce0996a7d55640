"""gpu-burn. It redraws its progress line in place, so one line may hold many updates.

50.0%  proc'd: 2261 (7150 Gflop/s) - 0 (0 Gflop/s)   errors: 0 - 12  (WARNING!)  temps: 38 C - 40 C
Tested 2 GPUs:
    GPU 0: OK
    GPU 1: FAULTY
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from diagnosis.facts.base import Fact
from diagnosis.facts.benchmarks import GpuBurn, Outcome
from diagnosis.intake.lines import Line
from diagnosis.intake.sections import Section
from diagnosis.readers.performance.launched import unlabelled, without_rank
from diagnosis.readers.registry import reader

_UPDATE = re.compile(
    r"(?<![\d.])(\d{1,3}\.\d)% +proc'd: ([^%]{1,2000}?) errors: ([^%]{1,2000}?)"
    r"(?: temps:((?: +(?:\d{1,3} C|--?))*)|$)"
)
# Releases before 2016 print no speed, and some print thousands as `12K`.
_WORK = re.compile(r"(-?\d{1,12})K?(?: \((-?\d{1,12}|-?inf|-?nan) Gflop/s\))?")
_ERRORS = re.compile(r"(-?\d{1,12})(?: *\((WARNING|DIED)!\))?")
_TEMPERATURE = re.compile(r"(\d+) C|--")
_LISTED = re.compile(r"GPU (\d{1,3}): (.{1,80}?) \(UUID: (GPU-[\w-]+)\)")
_VERDICT = re.compile(r"GPU (\d{1,3}): (OK|FAULTY)$")
_STARTED = re.compile(r"Initialized device (\d{1,3}) with \d+ MB")
_LENGTH = re.compile(r"Burning for (\d{1,9}) sec")
# A GPU that finishes nothing in this last share of the run has hung. gpu-burn still calls it OK.
_STALLED_PERCENT = 50


@dataclass
class _Gpu:
    done: int | None = None
    advanced_at: float = 0
    errors: int | None = None
    speeds: list[float] = field(default_factory=list)
    temperatures: list[int] = field(default_factory=list)
    verdict: str | None = None
    wrong_on: Line | None = None
    died_on: Line | None = None
    last: Line | None = None


@dataclass
class _Run:
    first: Line
    listed: dict[int, tuple[str, str]] = field(default_factory=dict)
    started: set[int] = field(default_factory=set)
    gpus: dict[int, _Gpu] = field(default_factory=lambda: defaultdict(_Gpu))
    percent: float | None = None
    seconds: int | None = None
    has_worked: bool = False

    @property
    def has_verdicts(self) -> bool:
        return any(gpu.verdict for gpu in self.gpus.values())


@reader(
    "gpu-burn",
    anchor=(
        r"% +proc'd: |^\s*GPU \d+: (?:OK|FAULTY)$|Tested \d+ GPUs:|Burning for \d+ sec"
        r"|Initialized device \d+ with \d+ MB"
    ),
    is_log=True,
)
def read(section: Section) -> Iterator[Fact]:
    # The counts on a progress line only grow, so its end says all that its middle does.
    if section.is_excerpt:
        return
    by_host: dict[tuple[str | None, str | None], list[Line]] = defaultdict(list)
    for line in section.filled:
        by_host[line.host, line.pod].append(line)
    # Other tools print `GPU 0: OK` too.
    if re.search(
        r"proc'd: |Tested \d+ GPUs:|Burning for |Initialized device |FAULTY", section.text
    ):
        for lines in by_host.values():
            for run in _runs(lines):
                yield from _facts(section, run)


def _runs(lines: list[Line]) -> list[_Run]:
    runs: list[_Run] = []

    def current(line: Line, is_new: bool) -> _Run:
        if is_new or not runs:
            runs.append(_Run(line))
        return runs[-1]

    for line in lines:
        text, run = unlabelled(line), runs[-1] if runs else _Run(line)
        if "proc'd: " in text and (updates := _updates(text)):
            is_earlier = float(updates[0][0]) < (run.percent or 0)
            run = current(line, is_earlier or run.has_verdicts)
            for update in updates:
                _update(run, line, *update)
        elif found := _VERDICT.match(text):
            is_again = int(found[1]) in run.gpus and bool(run.gpus[int(found[1])].verdict)
            gpu = current(line, is_again).gpus[int(found[1])]
            gpu.verdict, gpu.last = found[2], line
        elif found := _LISTED.match(text):
            is_new = bool(run.gpus) or int(found[1]) in run.listed
            current(line, is_new).listed[int(found[1])] = found[2], found[3]
        # Sent to a file, these two are buffered, and come out late or once for each process.
        elif found := _LENGTH.search(text):
            current(line, run.has_verdicts).seconds = int(found[1])
        elif found := _STARTED.search(text):
            current(line, run.has_verdicts).started.add(int(found[1]))
    return runs


def _updates(text: str) -> list[Any]:
    """Of a line whose middle was cut out, the whole updates after the cut."""
    _, cut, rest = text.rpartition(" … ")
    return _UPDATE.findall(rest)[1 if cut else 0 :]


def _update(run: _Run, line: Line, percent: str, work: str, errors: str, heat: str) -> None:
    amounts, counts = _WORK.findall(work), _ERRORS.findall(errors)
    if len(amounts) != len(counts):
        return
    run.percent = float(percent)
    for position, ((done, speed), (count, mark)) in enumerate(zip(amounts, counts, strict=True)):
        gpu = run.gpus[position]
        gpu.last = line
        # A dead process keeps its last speed.
        run.has_worked |= int(done) > 0 or speed not in ("", "0")
        if mark == "DIED" or int(done) < 0:
            # The count of a dead process is whatever was in memory.
            gpu.died_on = gpu.died_on or line
            continue
        gpu.errors = max(gpu.errors or 0, abs(int(count)))
        gpu.wrong_on = gpu.wrong_on or (line if int(count) else None)
        if int(done) > (gpu.done or 0):
            gpu.advanced_at = run.percent
            gpu.speeds += [float(speed)] if speed.isdecimal() else []
        gpu.done = int(done)
    for position, degrees in enumerate(_TEMPERATURE.findall(heat)[: len(amounts)]):
        run.gpus[position].temperatures += [int(degrees)] if degrees else []


def _facts(section: Section, run: _Run) -> Iterator[GpuBurn]:
    gpus = run.gpus or {position: _Gpu() for position in range(len(run.started))}
    indexes = _indexes(section, run, len(gpus))
    seconds = _asked_seconds(section) if run.seconds is None else run.seconds
    # Temperatures come from nvidia-smi, in its order, whichever GPUs are under test.
    has_own_temperatures = indexes == list(range(len(run.listed) or len(gpus)))
    for position, gpu in sorted(gpus.items()):
        index = indexes[position] if position < len(indexes) else None
        name, uuid = run.listed.get(-1 if index is None else index, (None, None))
        names: dict[str, Any] = {"gpu_index": index, "uuid": uuid}
        line = gpu.wrong_on or gpu.died_on or gpu.last or run.first
        yield GpuBurn(
            run=run.first.number,
            position=position,
            outcome=_outcome(section, run, gpu),
            name=name,
            errors=gpu.errors,
            # The first speed includes the time to start.
            gflops=median(gpu.speeds[1:] or gpu.speeds) if gpu.speeds else None,
            highest_temperature=max(gpu.temperatures, default=None)
            if has_own_temperatures
            else None,
            percent=run.percent,
            seconds=seconds,
            **without_rank(section, line, **names),
        )


def _asked_seconds(section: Section) -> int | None:
    """Older releases print the length only if none was given."""
    asked = section.ran(r"gpu[-_]burn(?: +-(?:d|tc)| +-(?:[mic]|stts) *\S+)* +(\d{1,9})\b")
    return int(asked[1]) if asked else None


def _outcome(section: Section, run: _Run, gpu: _Gpu) -> Outcome:
    if gpu.wrong_on or (gpu.verdict == "FAULTY" and not gpu.died_on):
        return Outcome.FAULTY
    if gpu.died_on:
        have_all_died = all(each.died_on for each in run.gpus.values())
        return Outcome.NOT_STARTED if have_all_died and not run.has_worked else Outcome.DIED
    # A GPU's first result brings the first progress line. Without one, `OK` rests on no work.
    if run.started and run.percent is None and section.view.whole:
        return Outcome.CUT_SHORT
    has_stalled = gpu.done == 0 or (run.percent or 0) - gpu.advanced_at > _STALLED_PERCENT
    return Outcome.PASSED if gpu.verdict and not has_stalled else Outcome.CUT_SHORT


def _indexes(section: Section, run: _Run, count: int) -> list[int]:
    """nvidia-smi's index of each GPU under test. Empty if that cannot be known."""
    # CUDA puts the fastest model first, and nvidia-smi goes by address.
    if len({name for name, _ in run.listed.values()}) > 1 and not section.ran("PCI_BUS_ID"):
        return []
    chosen = section.ran(r"CUDA_VISIBLE_DEVICES=[\"']?(\d{1,3}(?:,\d{1,3})*)")
    visible = [int(each) for each in chosen[1].split(",")] if chosen else sorted(run.listed)
    asked = section.ran(r"burn\S* (?:.* )?-i ?(\d{1,3})")
    only = int(asked[1]) if asked else max(run.started, default=0)
    if count == 1 and (asked or only):
        return visible[only : only + 1] if visible else [only]
    if not visible:
        return list(range(max([count - 1, *run.gpus]) + 1))
    return visible if len(visible) == count else []
