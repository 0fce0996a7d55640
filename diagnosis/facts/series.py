"""Measurements over time."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import pairwise
from statistics import median

from diagnosis.facts.base import Fact, record
from diagnosis.facts.moment import Moment

Point = tuple[float, float | None]

MAX_POINTS = 600
# A pause of more than this many usual steps is a gap.
_GAP_STEPS = 2.5
# The clock of a log without times, whose samples are only numbered.
UNTIMED = "untimed"


class Quantity(StrEnum):
    GPU_ACTIVITY = "gpu-activity"
    MEMORY_USED = "memory-used"
    MEMORY_ACTIVITY = "memory-activity"
    TEMPERATURE = "temperature"
    POWER = "power"
    CLOCK = "clock"
    SLOWDOWN = "slowdown"
    HOST_CPU = "host-cpu"
    HOST_MEMORY = "host-memory"
    NETWORK = "network"
    DISK = "disk"
    PRESSURE = "pressure"
    RESTARTS = "restarts"
    REQUESTS = "requests"
    ERRORS = "errors"
    LATENCY = "latency"
    QUEUE = "queue"
    KV_CACHE = "kv-cache"


@record
class Series(Fact):
    """A value of None is a gap. It is never a zero."""

    quantity: str
    # Tells the lines of one subject apart, as p95 from p99.
    variant: str = ""
    clock: str
    points: tuple[Point, ...]
    is_mig: bool = False


@record
class ClusterWarning(Fact):
    """A Kubernetes event. Its time is only for the charts, so it is not the fact's `when`."""

    reason: str
    at: Moment


def with_gaps(points: Sequence[Point]) -> list[Point]:
    """In order, with a gap marked wherever samples are missing."""
    ordered = sorted(dict(points).items())
    steps = [after[0] - before[0] for before, after in pairwise(ordered)]
    usual = median(steps) if steps else 0
    gaps = [
        (at + usual, None)
        for (at, value), step in zip(ordered, steps, strict=False)
        if step > usual * _GAP_STEPS and value is not None
    ]
    return sorted([*ordered, *gaps], key=lambda point: point[0])


def thinned(points: Sequence[Point]) -> tuple[Point, ...]:
    """Each stretch keeps its lowest, its highest and a gap, so no spike or hole is lost."""
    if len(points) <= MAX_POINTS:
        return tuple(points)
    size = -(-len(points) * 3 // MAX_POINTS)
    kept = {points[0], points[-1]}
    for stretch in (points[start : start + size] for start in range(0, len(points), size)):
        if known := [point for point in stretch if point[1] is not None]:
            kept |= {pick(known, key=lambda point: point[1] or 0) for pick in (min, max)}
        kept |= set([point for point in stretch if point[1] is None][:1])
    return tuple(sorted(kept, key=lambda point: point[0]))
