"""Lines up the ranks' flight recorder dumps, one process group at a time."""

from dataclasses import dataclass, field, replace

from diagnosis.facts.base import Fact
from diagnosis.facts.jobs import Call, CallState, Dump, GroupTrace, ranks_in
from diagnosis.rules.fact_index import Facts, once_per_incident
from diagnosis.rules.findings import join_names, pluralize
from diagnosis.rules.jobs.placement import job_size

# How far a group's counter may be from its peers' and still be taken for that group's.
_NEAR = 200


@dataclass(eq=False)
class Group:
    name: str
    description: str = ""
    # Where no dump lists the members, these are the ranks that have used the group.
    members: tuple[int, ...] = ()
    has_listed_members: bool = False
    traces: dict[int, GroupTrace] = field(default_factory=dict)
    # For each rank with a dump: the last collective that it called, and the line that says so.
    called: dict[int, tuple[int, int]] = field(default_factory=dict)
    # The last collective that any member has finished.
    finished: int = 0

    def __str__(self) -> str:
        if self.name == "0":
            return "the default group"
        is_described = self.description not in ("", "-", "undefined")
        return f"group {self.name}" + (f" ({self.description})" if is_described else "")

    def collectives(self, rank: int) -> list[Call]:
        return [call for call in self.traces[rank].calls if call.sequence]


def cite(dump: Dump, line: int) -> Fact:
    return replace(dump, lines=(line, line))


@once_per_incident
def dumps_by_rank(facts: Facts) -> dict[int, Dump]:
    found: dict[int, Dump] = {}
    unnamed, repeated = [], set()
    in_time = sorted(facts.all(Dump), key=lambda each: each.when.seconds if each.when else 0)
    for dump in (each for each in in_time if not each.subject.label):
        rank = _rank_of(dump)
        if rank is None:
            unnamed.append(facts.file_names.get(dump.evidence, ""))
            continue
        repeated |= {rank} if rank in found else set()
        found[rank] = dump
    if unnamed:
        facts.gaps.append(
            f"No rank is known for the flight recorder dump {join_names(unnamed)}, so it was not "
            "compared. End each dump's file name with its rank, as in `trace_rank_7`."
        )
    if repeated:
        facts.gaps.append(
            f"There are several flight recorder dumps for {pluralize(len(repeated), 'rank')}. Only "
            "the latest of each was compared."
        )
    return dict(sorted(found.items()))


def _rank_of(dump: Dump) -> int | None:
    """A dump lists only the groups that its rank is in, which may leave one possible rank."""
    listed = sorted((ranks_in(each.members) for each in dump.groups if each.members), key=len)
    named = dump.subject.rank
    if not listed or named in listed[0]:
        return named
    possible = set(listed[0]).intersection(*listed[1:])
    return possible.pop() if len(possible) == 1 else None


@once_per_incident
def process_groups(facts: Facts) -> list[Group]:
    dumps = dumps_by_rank(facts)
    groups: dict[tuple[str, str], Group] = {}
    for rank, dump in dumps.items():
        for trace in dump.groups:
            # Groups that are split from one parent share a name, and differ in their members.
            key = trace.name, trace.members
            if key not in groups:
                members = ranks_in(trace.members)
                groups[key] = Group(trace.name, trace.description, members, bool(members))
            if trace.calls:
                groups[key].traces[rank] = trace
    for group in groups.values():
        if not group.members and group.name == "0":
            group.members, group.has_listed_members = tuple(range(job_size(facts))), True
        group.members = group.members or tuple(group.traces)
        _count_calls(group, dumps)
    return [group for group in groups.values() if group.traces]


def _count_calls(group: Group, dumps: dict[int, Dump]) -> None:
    for rank in group.traces:
        if calls := group.collectives(rank):
            group.called[rank] = calls[-1].sequence or 0, calls[-1].line
            # A dump may hold only unfinished calls, and then all before the first are finished.
            waiting = next((call for call in calls if call.state != CallState.FINISHED), None)
            done = (waiting.sequence or 0) - 1 if waiting else calls[-1].sequence or 0
            group.finished = max(group.finished, done)
    if not group.called:
        return
    furthest = max(sequence for sequence, _ in group.called.values())
    local_ids = {trace.local_id for trace in group.traces.values()}
    for rank in (each for each in group.members if each in dumps and each not in group.traces):
        if counted := _from_counters(dumps[rank], group.name, furthest, local_ids):
            group.called[rank] = counted


def _from_counters(
    dump: Dump, name: str, furthest: int, peers_ids: set[int | None]
) -> tuple[int, int] | None:
    """The last call, and its line, of a rank whose dump has no entry for the group.

    Its counters are under ids of its own, and only an entry states which group an id means.
    """
    names = [trace.name for trace in dump.groups]
    if name in names and len(names) == len(dump.counters) and all(map(str.isdecimal, names)):
        # Names and ids both count the groups in the order in which they were made.
        _, enqueued, line = sorted(dump.counters)[sorted(names, key=int).index(name)]
        return max(enqueued, 0), line
    taken = {trace.local_id for trace in dump.groups}
    near = [c for c in dump.counters if c[0] not in taken and abs(c[1] - furthest) <= _NEAR]
    # Early in a job, every group's counter is near every other's.
    if near := [each for each in near if each[0] in peers_ids or furthest > _NEAR]:
        _, enqueued, line = min(near, key=lambda c: (c[0] not in peers_ids, abs(c[1] - furthest)))
        return max(enqueued, 0), line
    return (0, 1) if furthest <= _NEAR else None
