"""Joins the files of an incident: each fact learns its host, pod and GPU from the others."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from diagnosis.facts.base import Fact, Output
from diagnosis.facts.subject import Subject, common
from diagnosis.reasoning.file_names import peer_folders, subject_of
from diagnosis.reasoning.sources import Source


def join(sources: Sequence[Source]) -> list[Fact]:
    named = [fact.subject for source in sources for fact in source.contents.facts]
    hosts = {subject.host for subject in named if subject.host}
    pods = {subject.pod for subject in named if subject.pod}
    folders = peer_folders(sources)
    aliases = _aliases(sources, hosts)
    facts: list[Fact] = []
    seen = set()
    for source in sources:
        about = subject_of(source.name, hosts, pods, folders)
        if source.host not in aliases:
            about = about.filled_from(Subject(host=source.host))
        if (source.sha256, about) not in seen:
            seen.add((source.sha256, about))
            facts += _placed(source, about, pods)
    facts = _share(facts, lambda s: s.pod, lambda s: Subject(namespace=s.namespace))
    facts = _share(facts, lambda s: s.pod and (s.namespace, s.pod), Subject.only_host)
    facts = _share(facts, lambda s: None if s.rank is None else (s.job, s.rank), lambda s: s)
    return _identify_gpus(facts)


def _aliases(sources: Sequence[Source], hosts: set[str]) -> set[str]:
    """Stated hosts that their own files know by another name."""
    return {
        source.host
        for source in sources
        if source.host and source.host not in hosts
        if any(fact.subject.host for fact in source.contents.facts)
    }


def _placed(source: Source, about: Subject, pods: set[str]) -> list[Fact]:
    facts = source.contents.facts
    # If the lines of a file name only one machine, the rest of it is from there too.
    own = {fact.subject.host for fact in facts if fact.subject.host and not fact.remote}
    if len(own) == 1 and not any(isinstance(f, Output) and f.format == "slurm-log" for f in facts):
        about = replace(about, host=own.pop())
    placed = []
    for fact in facts:
        subject = fact.subject.filled_from(replace(about, host=None) if fact.remote else about)
        # Inside a pod, the host name is the pod's.
        if subject.host in pods and subject.pod in (None, subject.host):
            subject = replace(subject, host=None, pod=subject.host)
        is_inside = bool(subject.pod) and not fact.remote
        placed.append(
            replace(
                fact,
                subject=subject,
                evidence=source.id,
                in_container=is_inside or fact.in_container,
            )
        )
    return placed


def _share(
    facts: list[Fact], key: Callable[[Subject], Hashable], pick: Callable[[Subject], Subject]
) -> list[Fact]:
    """Among facts with the same key, spread each name on which they do not disagree."""
    groups: dict[Hashable, set[Subject]] = defaultdict(set)
    for subject in {fact.subject for fact in facts}:
        if name := key(subject):
            groups[name].add(pick(subject))
    agreed = {name: common(subjects) for name, subjects in groups.items()}
    better = {
        subject: subject.filled_from(agreed[name])
        for subject in {fact.subject for fact in facts}
        if (name := key(subject))
    }
    return [
        fact
        if better.get(fact.subject, fact.subject) == fact.subject
        else replace(fact, subject=better[fact.subject])
        for fact in facts
    ]


def _identify_gpus(facts: list[Fact]) -> list[Fact]:
    """The kernel knows a GPU by address, a plugin by UUID and nvidia-smi by index."""
    only_host = {fact.subject.host for fact in facts if fact.subject.is_gpu} - {None}
    if (
        len(only_host) == 1
        and len({fact.subject.host for fact in facts if not fact.remote} - {None}) == 1
    ):
        host = Subject(host=only_host.pop())
        facts = [
            replace(f, subject=f.subject.filled_from(host)) if f.subject.is_gpu else f
            for f in facts
        ]
    # A container numbers its GPUs from zero, so its index names nothing outside it.
    inside = [fact for fact in facts if fact.in_container and fact.subject.gpu_index is not None]
    outside = [
        fact for fact in facts if not (fact.in_container and fact.subject.gpu_index is not None)
    ]
    keys: list[Callable[[Subject], Hashable]] = [
        lambda s: s.bus_id and (s.host, s.bus_id),
        lambda s: None if s.gpu_index is None else (s.host, s.gpu_index),
        lambda s: s.uuid,
    ]
    for key in (*keys, keys[0]):
        outside = _share(outside, key, Subject.only_gpu)
    order = {
        evidence: index for index, evidence in enumerate(dict.fromkeys(f.evidence for f in facts))
    }
    return sorted([*outside, *inside], key=lambda fact: (order[fact.evidence], fact.lines))
