"""Lists each culprit of a distributed job once, with the row that says most about it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from diagnosis.facts.base import Message
from diagnosis.facts.layer import Layer
from diagnosis.facts.subject import Subject
from diagnosis.reasoning.candidates import Candidate
from diagnosis.rules.fact_index import Facts
from diagnosis.rules.findings import Blame
from diagnosis.rules.jobs.account import account
from diagnosis.rules.jobs.placement import job_size, placed, places
from diagnosis.table import Status


def culprits(facts: Facts, candidates: Sequence[Candidate]) -> list[tuple[Blame, Candidate]]:
    """`candidates` are in the table's order."""
    live = [each for each in candidates if each.status != Status.RULED_OUT]
    blamed = [*_of_the_job(facts, live), *((b, each) for each in live for b in each.blames)]
    blamed = blamed or list(_of_a_faulty_host(facts, live)) or list(_of_a_faulty_gpu(facts, live))
    found: dict[object, tuple[Blame, Candidate]] = {}
    # Ranks go first, so that a host or GPU can be recognised as that of a rank.
    for blame, row in sorted(blamed, key=lambda pair: pair[0].subject.rank is None):
        rank = blame.subject.rank
        key: object = (blame.subject, blame.port) if rank is None else rank
        if rank is None:
            key = next((k for k, (other, _) in found.items() if _is_same(blame, other)), key)
        known, first_row = found.get(key, (replace(blame, facts=()), row))
        subject = placed(facts, known.subject.filled_from(blame.subject))
        found[key] = Blame(subject, known.facts + blame.facts, known.port or blame.port), first_row
    place = {each: index for index, each in enumerate(candidates)}
    named = (pair for pair in found.values() if _names_anyone(pair[0]))
    return sorted(named, key=lambda pair: place[pair[1]])


def _names_anyone(blame: Blame) -> bool:
    who = blame.subject
    return who.rank is not None or who.is_gpu or bool(who.host or blame.port)


def _of_the_job(facts: Facts, live: Sequence[Candidate]) -> Iterator[tuple[Blame, Candidate]]:
    """Who hung or died is known before why, so its row is whichever first cites the same lines."""
    for fault in account(facts).faults if live else ():
        lines = {(fact.evidence, fact.lines) for fact in fault.facts}
        citing = (row for row in live if any((f.evidence, f.lines) in lines for f in row.facts))
        row = next(citing, live[0])
        yield from ((blame, row.explained_by or row) for blame in fault.blames)


def _device_faults(live: Sequence[Candidate]) -> list[Candidate]:
    return [e for e in live if e.status == Status.SUPPORTED and e.cause.layer == Layer.DEVICE]


def _of_a_faulty_host(facts: Facts, live: Sequence[Candidate]) -> Iterator[tuple[Blame, Candidate]]:
    """Where the job's own output names nobody, a fault that explains its waiting still may."""
    waits = (each for each in live if each.cause.id == "application.stalled-rank")
    root = next((each.explained_by for each in waits if each.explained_by), None)
    if not (root and root.subject.host and root.cause.layer == Layer.DEVICE):
        return
    faulty = {each.subject.host for each in _device_faults(live)}
    ranks = [each.subject for each in places(facts).values()]
    on_host = [each for each in ranks if each.host == root.subject.host]
    # The host may have had no part in the job, and of several faults any may have come first.
    if len(faulty) > 1 or (not on_host and 0 < len(ranks) == job_size(facts)):
        return
    on_gpu = [each.rank for each in on_host if each.same_gpu(root.subject)]
    subject = replace(root.subject.only_gpu(), rank=on_gpu[0] if len(on_gpu) == 1 else None)
    yield Blame(subject, tuple(root.facts[:3])), root


def _of_a_faulty_gpu(facts: Facts, live: Sequence[Candidate]) -> Iterator[tuple[Blame, Candidate]]:
    """An error that proves a device's fault is no echo of another rank's, even without victims."""
    shown = {
        fact.subject.rank: (Blame(Subject(rank=fact.subject.rank), (fact,)), row)
        for row in _device_faults(live)
        for fact in row.facts
        if isinstance(fact, Message) and fact.signal.startswith("cuda.")
    }
    if len(shown) == 1 and None not in shown and job_size(facts) > 1:
        yield from shown.values()


def _is_same(one: Blame, other: Blame) -> bool:
    return (
        one.subject.host is not None
        and one.subject.host == other.subject.host
        and not one.subject.conflicts(other.subject)
        and (one.port == other.port or None in (one.port, other.port))
    )
