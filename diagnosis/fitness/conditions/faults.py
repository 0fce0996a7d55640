"""Gives each finding of the engine's rules to the condition that it bears on."""

from collections.abc import Mapping

from diagnosis.catalogue.schema import Likelihood
from diagnosis.facts.base import Event, Unread
from diagnosis.facts.benchmarks import GpuBurn, NcclTest
from diagnosis.facts.errors import ErrorLine
from diagnosis.facts.gpu import Diagnostic, Xid
from diagnosis.facts.host import NetworkPort
from diagnosis.facts.layer import Layer
from diagnosis.facts.subject import Subject
from diagnosis.fitness.conditions.judgement import Judgement
from diagnosis.fitness.conditions.xids import UNPLACED, is_unplaced
from diagnosis.fitness.node import Node
from diagnosis.fitness.verdict import ConditionId
from diagnosis.reasoning.candidates import Candidate
from diagnosis.reasoning.next_check import check_for
from diagnosis.rules.findings import join_names, pluralize
from diagnosis.table import Status

_CAUSES = {
    ConditionId.GPU_COUNT: ("fallen-off-bus", "not-on-bus", "no-gpu", "init-failed"),
    ConditionId.MEMORY: (
        *("uncorrectable-memory-error", "correctable-error-storm"),
        *("row-remap-pending", "row-remap-failure"),
    ),
    ConditionId.RECOVERY_ACTION: ("reset-required",),
    ConditionId.CLOCKS: ("thermal-slowdown", "power-fault"),
    ConditionId.PCIE: ("pcie-link-degraded",),
    ConditionId.NVLINK: ("nvlink-error",),
    ConditionId.PORTS: ("network-link", "nic-fault"),
}
_CONDITION_OF = {f"device.{name}": id for id, names in _CAUSES.items() for name in names}
_CONDITION_OF["driver.fabric-manager"] = ConditionId.NVLINK
_TOOL_OF: dict[type, ConditionId] = {
    GpuBurn: ConditionId.GPU_BURN,
    NcclTest: ConditionId.NCCL_TESTS,
}
_WEIGHS_ITS_OWN_DOUBTS = (ConditionId.GPU_COUNT, *_TOOL_OF.values())
# These have conditions of their own, which weigh them against later evidence.
_JUDGED_APART = (Xid, Diagnostic)


def add_findings(node: Node, judgements: Mapping[ConditionId, Judgement]) -> None:
    for each in node.findings:
        first, id = each.facts[0], _condition_of(each)
        found, is_other = judgements[id], id == ConditionId.OTHER_FAULTS
        text = f"{each.cause.title}: {each.observation}" if is_other else each.observation
        if isinstance(first, _JUDGED_APART):
            continue
        if each.status == Status.SUPPORTED:
            if all(isinstance(fact, Event) and is_unplaced(node, fact) for fact in each.facts):
                found.doubt(f"{text} {UNPLACED}", *each.facts)
            else:
                found.fail(text, *each.facts)
            if is_other:
                found.commands.append(check_for(node.now, each).command_for(Subject(node.host)))
        elif is_other or id in _WEIGHS_ITS_OWN_DOUBTS or _is_port_down(each):
            continue
        elif each.weight >= Likelihood.USUAL:
            found.doubt(text, *each.facts)
        else:
            found.remark(text, *each.facts)
    for each in node.ended_faults:
        if not isinstance(each.facts[0], _JUDGED_APART):
            found = judgements[_condition_of(each)]
            # What has failed on this node must be shown to work again.
            found.is_required = True
            found.remark(f"Earlier evidence showed a fault: {each.cause.title}.", each.facts[0])


def _condition_of(finding: Candidate) -> ConditionId:
    if tool := _TOOL_OF.get(type(finding.facts[0])):
        return tool
    return _CONDITION_OF.get(finding.cause.id, ConditionId.OTHER_FAULTS)


def _is_port_down(finding: Candidate) -> bool:
    return isinstance(port := finding.facts[0], NetworkPort) and port.state != "active"


def other_faults(node: Node, found: Judgement) -> None:
    for unread in node.ever.all(Unread):
        found.doubt(unread.reason, unread)
    for gap in dict.fromkeys(node.now.gaps):
        found.doubt(gap)
    found.does_not_apply("The evidence supports no other device or driver cause.")
    programs = node.now.catalogue.programs
    unknown = [
        each
        for each in node.now.all(ErrorLine)
        if each.program and programs[each.program].layer in (Layer.DEVICE, Layer.DRIVER)
        if not (each.signals or each.xid or each.is_warning)
    ]
    if unknown:
        quoted = join_names([f"`{each.text}`" for each in unknown], most=2)
        found.remark(f"No cause explains {pluralize(len(unknown), 'error')}: {quoted}.", *unknown)
