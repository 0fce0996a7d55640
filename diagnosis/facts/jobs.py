"""What the ranks of a distributed job were doing, and how they ended."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from diagnosis.facts.base import Fact, record

# Far more than any real job. A larger number in evidence is a mistake, and must not fill memory.
MAX_RANKS = 1_000_000


class CallState(StrEnum):
    PENDING = "pending"
    # Only a job with TORCH_NCCL_ENABLE_TIMING=1 records that a call has started on the GPU.
    STARTED = "started"
    FINISHED = "finished"


class Call(NamedTuple):
    """One entry of a flight recorder dump."""

    line: int
    state: CallState
    # The call's number in its group. None for a send or a receive, which the group does not count.
    sequence: int | None
    operation: str
    # Each input's type and shape, as in `Float[8x1024]`.
    inputs: str
    # The other end of a send or a receive, as a rank within the group.
    peer: int | None = None


class GroupTrace(NamedTuple):
    """One rank's view of one process group. The name is the same on every rank."""

    name: str
    description: str
    # As `rank_ranges` writes them. Empty where the dump does not say, as with gloo's sub-groups.
    members: str
    # The number that this rank's counters use for the group. It differs between ranks.
    local_id: int | None
    # The unfinished calls, and the latest finished ones.
    calls: tuple[Call, ...]


@record
class Dump(Fact):
    """One rank's flight recorder. The rank comes from the file's name."""

    groups: tuple[GroupTrace, ...]
    # For each local id of a group: that id, the last call enqueued, and the counters' line.
    counters: tuple[tuple[int, int, int], ...]
    # The job has at least this many ranks.
    least_size: int


class Frame(NamedTuple):
    function: str
    file: str
    line: int

    @property
    def file_name(self) -> str:
        return self.file.rpartition("/")[2]


@record
class Stack(Fact):
    """The main thread of one Python process, innermost frame first."""

    pid: int | None
    frames: tuple[Frame, ...]


@record
class RankExit(Fact):
    """One entry of torchrun's summary. A negative code is the signal that ended the rank."""

    rank: int
    # Kept out of the subject: one node's summary does not make the whole log that node's.
    host: str | None
    pid: int | None
    code: int
    # The first exit that this node's launcher saw. In a hang, that is a victim's.
    is_first: bool


@record
class ReportedWait(Fact):
    """One collective for which `torchfrtrace` lists missing or disagreeing ranks."""

    group: str
    sequence: int
    operation: str
    expected: str
    missing: str = ""
    differing: str = ""
    difference: str = ""


class RasState(StrEnum):
    BEHIND = "behind"
    AHEAD = "ahead"
    # It did not answer, or is considered dead.
    LOST = "lost"


@record
class RasProcess(Fact):
    """A process that NCCL's `ncclras` singles out."""

    state: RasState
    address: str
    pid: int
    gpu: int | None
    communicator: str = ""
    # Its rank in the job. None where the communicator is not the whole job.
    rank: int | None = None
    operation: str = ""
    launched: int | None = None
    furthest: int | None = None


def rank_ranges(ranks: Iterable[int]) -> str:
    """`0-3,8`. The order is kept, because a rank's place in the list is its rank in the group."""
    runs: list[list[int]] = []
    for rank in ranks:
        if runs and rank == runs[-1][1] + 1:
            runs[-1][1] = rank
        else:
            runs.append([rank, rank])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)


@lru_cache(maxsize=256)
def ranks_in(ranges: str) -> tuple[int, ...]:
    """Reads `0-3,8`, and also a Python list or set."""
    ranks: list[int] = []
    for first, last in re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", ranges):
        if len(ranks) < MAX_RANKS:
            ranks += range(int(first), min(int(last or first) + 1, MAX_RANKS))
    return tuple(ranks)
