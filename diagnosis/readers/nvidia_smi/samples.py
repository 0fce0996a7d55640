"""A long log of one GPU: the samples that say something, and its series."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from diagnosis.facts.gpu import GpuState
from diagnosis.facts.moment import Clock
from diagnosis.facts.series import UNTIMED, Quantity, Series, thinned, with_gaps
from diagnosis.readers.nvidia_smi.fields import SLOWDOWNS

_EXTREMES = (
    "memory_used_mib",
    "utilization_gpu",
    "utilization_memory",
    "temperature",
    "sm_clock",
    "link_generation",
)
_FLAGS = (
    "hw_slowdown",
    "hw_thermal",
    "sw_thermal",
    "power_brake",
    "fault_marks",
    "uncorrectable_errors",
    "link_width",
    "was_slowed_by_heat",
)


def telling(samples: list[GpuState]) -> list[GpuState]:
    """Of a long log: the ends, the extremes and the first of each state."""
    kept = [samples[0], samples[-1]]
    for name in _EXTREMES:
        if known := [sample for sample in samples if getattr(sample, name) is not None]:
            kept += [pick(known, key=lambda sample: getattr(sample, name)) for pick in (min, max)]
    states = {
        tuple(getattr(sample, name) for name in _FLAGS): sample for sample in reversed(samples)
    }
    by_line = {sample.lines: sample for sample in [*kept, *list(states.values())[-50:]]}
    return [replace(by_line[lines], samples=len(samples)) for lines in sorted(by_line)]


def _slowdown(sample: GpuState) -> float | None:
    known = [flag for name in SLOWDOWNS if (flag := getattr(sample, name)) is not None]
    return float(any(known)) if known else None


_QUANTITIES: dict[Quantity, Callable[[GpuState], float | None]] = {
    Quantity.GPU_ACTIVITY: lambda sample: sample.utilization_gpu,
    Quantity.MEMORY_USED: lambda s: s.memory_used_mib and round(s.memory_used_mib / 1024, 3),
    Quantity.MEMORY_ACTIVITY: lambda sample: sample.utilization_memory,
    Quantity.TEMPERATURE: lambda sample: sample.temperature,
    Quantity.POWER: lambda sample: sample.power_draw,
    Quantity.CLOCK: lambda sample: sample.sm_clock,
    Quantity.SLOWDOWN: _slowdown,
}


def series_in(samples: list[GpuState]) -> Iterator[Series]:
    first = samples[0]
    dated = [(s.when, s) for s in samples if s.when and s.when.clock in (Clock.ZONED, Clock.LOCAL)]
    is_dated = 2 * len(dated) > len(samples)
    timed = [(when.seconds, s) for when, s in dated] if is_dated else list(enumerate(samples, 1))
    for quantity, value_of in _QUANTITIES.items():
        points = [(at, value_of(sample)) for at, sample in timed]
        if len({at for at, value in points if value is not None}) > 1:
            yield Series(
                quantity=quantity,
                clock=dated[0][0].clock if is_dated else UNTIMED,
                points=thinned(with_gaps(points)),
                is_mig=bool(first.mig_enabled),
                lines=(first.lines[0], samples[-1].lines[1]),
                subject=first.subject,
                in_container=first.in_container,
            )
