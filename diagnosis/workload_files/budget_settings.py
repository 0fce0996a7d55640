"""Finds a budget's inputs in logs, launch commands and nvidia-smi's output."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import re2

from diagnosis.analyses.budget.wording import LABELS


def _option(names: str, value: str) -> str:
    """As a flag, a keyword argument, a variable, or a key in JSON or YAML."""
    return rf"""(?:{names.replace("_", "[-_]")})["']?(?:[=:] ?| |", ?)["']?({value})"""


_SIZE, _COUNT = r"\d{1,6}(?:\.\d{1,3})? ?[GM]iB", r"[1-9]\d{0,7}"
# The first pattern that matches anywhere wins, so an error's own figure beats a setting.
_PATTERNS = [
    (name, re2.compile(f"(?i){pattern}".encode()))
    for name, pattern in (
        ("gpu_memory", rf"total capacit?y of ({_SIZE})"),
        ("gpu_memory", rf"({_SIZE}) total capacity"),
        ("gpu_memory", rf"Free memory on device [^(\n]*\([\d.]+/({_SIZE})\)"),
        ("gpu_memory", rf"total_gpu_memory[ =]\(?({_SIZE})"),
        ("context", rf"max seq len \(({_COUNT})\)"),
        ("context", _option("max_model_len|max_seq_len|max_total_tokens", _COUNT) + r"\b"),
        ("context", _option("context_length|ctx_size", _COUNT) + r"\b"),
        ("concurrency", _option("max_num_seqs|max_running_requests", _COUNT) + r"\b"),
        ("tensor_parallel", _option("tensor_parallel_size|tp_size|num_shard", _COUNT) + r"\b"),
        ("reserve", _option("gpu_memory_utilization|mem_fraction_static", r"0\.\d{1,4}")),
        ("kv_format", _option("kv_cache_dtype", "fp8")),
        ("weight_format", _option("quantization", "fp8|mxfp4")),
    )
]
_NAMES = {label: name for name, label in LABELS.items()}


@dataclass(frozen=True)
class Stated:
    value: str
    file: str
    line: int


def stated_in(parts: Iterable[tuple[str, int, str]]) -> dict[str, Stated]:
    """Each part is a file's name, a line number and the text from there. A later one wins."""
    found: dict[int, Stated] = {}
    for file, first, text in parts:
        data = text.encode()
        for index, (name, pattern) in enumerate(_PATTERNS):
            if matches := list(pattern.finditer(data)):
                line = first + data.count(b"\n", 0, matches[-1].start())
                found[index] = Stated(_value(name, matches[-1][1].decode()), file, line)
    return {_PATTERNS[index][0]: found[index] for index in sorted(found, reverse=True)}


def _value(name: str, text: str) -> str:
    if name == "reserve":
        return f"{round(100 - 100 * float(text), 2):g}%"
    return text.replace(" ", "") if name == "gpu_memory" else text.lower()


def chosen_in(assumptions: str) -> Iterator[tuple[str, str]]:
    """The inputs of an earlier budget, apart from its defaults."""
    for label, value, source in re.findall(r"^([^:\n]+): (.+?) \((.+)\)$", assumptions, re.M):
        if label in _NAMES and source != "default":
            yield _NAMES[label], value
