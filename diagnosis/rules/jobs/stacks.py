"""Folds the ranks' equal stacks together, and finds the odd one."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from diagnosis.facts.base import Fact
from diagnosis.facts.jobs import Stack
from diagnosis.facts.subject import Subject
from diagnosis.rules.fact_index import Facts, once_per_incident
from diagnosis.rules.findings import join_names, pluralize
from diagnosis.rules.jobs.placement import rank_of_process
from diagnosis.rules.jobs.verdict import Fate, Testimony, Verdict, ranks_named

_IN_A_CALL = re.compile(r"distributed_c10d\.py|c10d_logger\.py|_functional_collectives\.py")
# A rank's own collectives run on its GPU, so one that waits for the GPU may wait for a peer.
_ON_THE_GPU = re.compile(r"cuda/(?:__init__|streams)\.py")
_HELPER = re.compile(r"data/_utils/worker\.py|elastic/agent/|distributed/launcher/|compile_worker")
_PLUMBING = re.compile(
    r"(?:^|/)(?:threading|queues?|selectors|connection|c10d_logger)\.py$|^<frozen"
)
_LOADER = re.compile(r"utils/data/dataloader\.py")
_FRAMES_SHOWN = 3


@once_per_incident
def rank_stacks(facts: Facts) -> list[Stack]:
    """The latest stack of each rank, with its rank filled in. Helper processes are left out."""
    latest: dict[object, Stack] = {}
    for stack in facts.all(Stack):
        if stack.subject.label or any(_HELPER.search(frame.file) for frame in stack.frames):
            continue
        host, rank = stack.subject.host, stack.subject.rank
        rank = rank_of_process(facts, host, stack.pid) if rank is None else rank
        process = (host, stack.pid or (stack.evidence, stack.lines)) if rank is None else rank
        latest[process] = replace(stack, subject=replace(stack.subject, rank=rank))
    return list(latest.values())


def _is_in_a_call(stack: Stack) -> bool:
    return any(_IN_A_CALL.search(frame.file) for frame in stack.frames)


def _may_wait_for_a_peer(stack: Stack) -> bool:
    return _is_in_a_call(stack) or bool(_ON_THE_GPU.search(stack.frames[0].file))


def waits_for_input(stack: Stack) -> bool:
    return any(_LOADER.search(frame.file) for frame in stack.frames)


def folded(stacks: Collection[Stack]) -> list[list[Stack]]:
    """Commonest first. Tools and hosts give one file different paths, so only its name counts."""
    groups = defaultdict(list)
    for stack in stacks:
        groups[tuple((frame.file_name, frame.line) for frame in stack.frames)].append(stack)
    return sorted(groups.values(), key=len, reverse=True)


def where(stack: Stack) -> str:
    """The innermost frames that say something, with one frame for each library file."""
    frames = [frame for frame in stack.frames if not _PLUMBING.search(frame.file)] or stack.frames
    shown = [
        frame
        for frame, caller in zip(frames, [*frames[1:], None], strict=True)
        if not (caller and caller.file == frame.file and "torch/" in frame.file)
    ]
    names = (
        f"`{each.function}` ({PurePosixPath(each.file).name}:{each.line})"
        for each in shown[:_FRAMES_SHOWN]
    )
    return ", under ".join(names)


def stacks_of(facts: Facts, ranks: Collection[int]) -> list[Stack]:
    return [stack for stack in rank_stacks(facts) if stack.subject.rank in ranks]


def contrast(facts: Facts, ranks: Collection[int]) -> tuple[str, tuple[Fact, ...]]:
    """Where these ranks are, and where the others are."""
    own = folded(stacks_of(facts, ranks))
    rest = folded([each for each in rank_stacks(facts) if each.subject.rank not in ranks])
    if not own:
        return "", ()
    names = ranks_named([each.subject.rank for each in own[0]])
    text = f"The stack of {names} is in {where(own[0][0])}."
    if rest:
        others = [f"{len(each):,} in `{each[0].frames[0].function}`" for each in rest]
        text += f" Other ranks' stacks: {join_names(others, most=3)}."
    return text, tuple(each[0] for each in (own[0], *rest[:1]))


def from_stacks(facts: Facts, has_failed: bool) -> Testimony:
    stacks = rank_stacks(facts)
    waiting: dict[int, Fact] = {
        each.subject.rank: each
        for each in stacks
        if each.subject.rank is not None and _is_in_a_call(each)
    }
    # A running job's ranks are in different places at any moment.
    if not has_failed or len(stacks) < 2:
        return Testimony([], waiting)
    usual, *others = folded(stacks)
    busy = [each for each in stacks if not _may_wait_for_a_peer(each)]
    if 0 < 2 * len(busy) <= len(stacks):
        count = pluralize(len(stacks) - len(busy), "other rank")
        fate, odd, text = Fate.NEVER_ARRIVED, busy, f"{{who}} is in no collective, unlike {count}."
    elif len(others) == 1 and 2 * len(others[0]) <= len(usual):
        is_another_call = all(map(_is_in_a_call, (usual[0], others[0][0])))
        fate = Fate.CALLED_SOMETHING_ELSE if is_another_call else Fate.NEVER_ARRIVED
        odd, text = others[0], f"{len(usual):,} ranks have one stack, and only {{who}} has another."
    else:
        return Testimony([], waiting)
    culprits: dict[Subject, tuple[Fact, ...]] = {
        Subject(each.subject.host, rank=each.subject.rank): (each,) for each in odd
    }
    if any(each.subject.rank is None for each in odd):
        process = f"Process {odd[0].pid}" if odd[0].pid else "One process"
        text = f"{text.replace('{who}', 'one process')} {process} is in {where(odd[0])}."
        culprits = {subject: cited for subject, cited in culprits.items() if str(subject)}
    return Testimony([Verdict(fate, text, culprits, (odd[0], usual[0]))], waiting)
