"""Throughput against concurrency, among the runs that can be compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median

CONDITIONS = {
    "model_revision": "model revision",
    "request_set": "request set",
    "state": "warm or cold state",
}
# Smaller differences are taken as noise.
_FALL, _RISE = 0.95, 1.1


@dataclass(frozen=True)
class Run:
    line: int
    concurrency: int
    throughput: float
    conditions: Mapping[str, str]
    # Times in milliseconds, and shares from 0 to 1.
    measures: Mapping[str, float]
    not_comparable: str | None = None


@dataclass(frozen=True)
class Sweep:
    unit: str
    runs: tuple[Run, ...]
    # "falls", "levels_off", "rises" or "unknown"
    trend: str
    summary: str
    notes: tuple[str, ...]

    @property
    def curve(self) -> dict[int, float]:
        return _curve(self.runs)

    @property
    def busiest(self) -> list[Run]:
        comparable = [run for run in self.runs if not run.not_comparable]
        return [run for run in comparable if run.concurrency == max(self.curve)]


def compare(runs: Sequence[Run], unit: str) -> Sweep:
    runs = sorted(runs, key=lambda run: (run.concurrency, _conditions(run), run.throughput))
    usual = Counter(map(_conditions, runs)).most_common(1)[0][0]
    flagged = tuple(replace(run, not_comparable=_difference(run, usual)) for run in runs)
    notes = [
        f"Line {run.line} (concurrency {run.concurrency}) is not comparable, and is left out: "
        f"{run.not_comparable}."
        for run in flagged
        if run.not_comparable
    ]
    if unstated := [name for name, v in zip(CONDITIONS.values(), usual, strict=True) if not v]:
        notes.append(f"The runs are assumed to share their {', '.join(unstated)}: none is stated.")
    return Sweep(unit, flagged, *_trend(_curve(flagged), unit), tuple(notes))


def _conditions(run: Run) -> tuple[str, ...]:
    return tuple(run.conditions.get(key, "") for key in CONDITIONS)


def _difference(run: Run, usual: tuple[str, ...]) -> str | None:
    found = [
        f"its {name} is {own or 'not stated'}, against {other or 'none'}"
        for name, own, other in zip(CONDITIONS.values(), _conditions(run), usual, strict=True)
        if own != other
    ]
    return "; ".join(found) or None


def _curve(runs: Sequence[Run]) -> dict[int, float]:
    kept = [run for run in runs if not run.not_comparable]
    levels = sorted({run.concurrency for run in kept})
    return {n: median(run.throughput for run in kept if run.concurrency == n) for n in levels}


def _trend(curve: dict[int, float], unit: str) -> tuple[str, str]:
    if len(curve) < 2:
        return "unknown", "There are not two comparable runs at different concurrency."
    peak, (*_, before, last) = max(curve, key=lambda n: curve[n]), curve
    at_last = f"{curve[last]:,.6g} {unit} at a concurrency of {last}"
    if curve[last] < curve[peak] * _FALL:
        at_peak = f"{curve[peak]:,.6g} {unit} at a concurrency of {peak}"
        return "falls", f"Throughput reaches {at_peak}, and falls to {at_last}."
    if curve[last] <= curve[before] * _RISE:
        return "levels_off", f"Throughput levels off, with {at_last}."
    return "rises", f"Throughput is still rising, with {at_last}."
