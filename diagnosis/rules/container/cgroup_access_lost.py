import re
from collections.abc import Iterator

from diagnosis.catalogue.schema import Likelihood
from diagnosis.facts.base import Fact, Message
from diagnosis.facts.containers import ContainerLaunch, EngineConfig
from diagnosis.facts.gpu import GpuList
from diagnosis.facts.platform import Platform
from diagnosis.rules.clues import facts_showing, symptom_clues
from diagnosis.rules.fact_index import Facts
from diagnosis.rules.findings import Finding, describe, supported, suspected
from diagnosis.rules.registry import rule
from diagnosis.rules.shared.setting import setting
from diagnosis.rules.symptom_ids import SymptomId

_BARE_NVIDIA_SMI = re.compile(r"(?:sudo )?nvidia-smi\b")
_WORKED_AT_FIRST = (
    r"after (?:a while|some time|\w+ (?:\w+ )?(?:hours|days))|daemon.reload"
    r"|until (?:\S+ ){0,4}restart|restart\w* (?:\S+ ){0,3}(?:fix|help|solve|bring)"
)


@rule("container.cgroup-access-lost")
def cgroup_access_lost(facts: Facts) -> Iterator[Finding]:
    if facts.said("toolkit.no-cgroups") or Platform.CONTAINER not in setting(facts):
        return
    failures = facts.said("nvml.unknown")
    # If the host's nvidia-smi fails too, the container is not at fault.
    inside = [each for each in failures if each.in_container]
    if any(_is_the_hosts(facts, each, inside) for each in failures):
        return
    if not failures and facts.reporter_mentions(_WORKED_AT_FIRST):
        # CUDA reports the same loss as "no device".
        for fact in facts_showing(facts, SymptomId.NO_GPU)[:1]:
            text = "A container finds no GPU, and by the reporter's account it has one at first."
            yield suspected(text, fact, likelihood=Likelihood.USUAL)
    for message in failures:
        if earlier := _had_gpu(facts, message):
            yield supported(
                f"{describe(message)} The container had the GPU before.", message, earlier
            )
        elif reloads := facts.on_host_of(message, facts.said("systemd.reloaded")):
            text = f"{describe(message)} systemd was reloaded on the host."
            # The error may not say where it ran. It still counts if nvidia-smi listed GPUs on that
            # host.
            if message.in_container or facts.on_host_of(message, facts.all(GpuList)):
                yield supported(text, message, reloads[0])
            else:
                yield suspected(text, message, reloads[0], likelihood=Likelihood.INDICATED)
        for config in facts.on_host_of(message, facts.all(EngineConfig)):
            if config.cgroup_driver == "systemd":
                text = f"{config.engine} lets systemd manage its cgroups."
                yield suspected(text, config, likelihood=Likelihood.POSSIBLE, about=message.subject)


def _is_the_hosts(facts: Facts, failure: Message, inside: list[Message]) -> bool:
    """A prompt alone may be a container's. Beside a failure inside one, it is the host's."""
    if failure.in_container is not None:
        return not failure.in_container
    if not facts.on_host_of(failure, inside):
        return False
    was_typed = any(
        evidence == failure.evidence and _BARE_NVIDIA_SMI.match(command)
        for command, evidence in facts.commands
    )
    # If that command listed GPUs, this failure is only the container's, quoted again.
    listed = (each for each in facts.all(GpuList) if each.evidence == failure.evidence)
    return was_typed and all(each.in_container for each in listed)


def _had_gpu(facts: Facts, failure: Message) -> Fact | None:
    for fact in (*facts.all(GpuList), *facts.said("cuda.works")):
        is_above = fact.evidence == failure.evidence and fact.lines < failure.lines
        is_same_container = (
            fact.in_container
            and failure.in_container
            and not fact.subject.conflicts(failure.subject)
        )
        if is_above and is_same_container and not _is_started_between(facts, fact, failure):
            return fact
    vanished = (
        s
        for s in symptom_clues(facts)
        if s.symptom == SymptomId.GPU_VANISHED and failure not in s.facts
    )
    return next((s.facts[-1] for s in vanished if not s.subject.conflicts(failure.subject)), None)


def _is_started_between(facts: Facts, first: Fact, last: Fact) -> bool:
    """`docker run` typed twice gives two containers."""
    return any(
        each.evidence == first.evidence and first.lines < each.lines < last.lines
        for each in facts.all(ContainerLaunch)
    )
