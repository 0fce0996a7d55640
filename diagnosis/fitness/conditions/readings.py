"""The conditions that nvidia-smi's report of each GPU must show.

The engine's rules find the faults. These functions say whether every GPU was read.
"""

import re

from diagnosis.checks import host
from diagnosis.facts.base import Fact, version_key
from diagnosis.facts.gpu import GpuState
from diagnosis.facts.hardware import may_use_nvswitch
from diagnosis.fitness.conditions.judgement import Judgement
from diagnosis.fitness.node import Node
from diagnosis.rules.findings import field_of, pluralize
from diagnosis.rules.shared.gpus import gpu_name

_DESKTOP = re.compile(r"GeForce|TITAN|Quadro|\bRTX\b(?!.*Server)")
# Earlier drivers do not say whether a GPU needs a reset.
_FIRST_BRANCH_WITH_RESET_STATUS = 525


def _cited(node: Node, *alternatives: str) -> list[Fact]:
    return [
        field_of(state, next(name for name in alternatives if getattr(state, name) is not None))
        for state in node.reporting(*alternatives)
    ]


def _every(node: Node) -> str:
    return "the GPU" if node.listed == 1 else f"any of the {node.listed} GPUs"


def _is_missing(node: Node, found: Judgement, what: str, *alternatives: str) -> bool:
    if node.is_shown_by_all(*alternatives):
        return False
    shown = _cited(node, *alternatives)
    if shown:
        found.lack(f"Only {len(shown)} of {node.listed} GPUs show {what}.", *shown)
    else:
        found.lack(f"No current report shows {what}.")
    return True


def _desktop_reports(node: Node) -> list[GpuState]:
    """Whole reports of desktop cards, which lack some of what a data-centre GPU has."""
    reports = [state for state in node.reporting("vbios") if _DESKTOP.search(state.name or "")]
    return [field_of(each, "name") for each in reports] if len(reports) >= node.listed else []


def memory(node: Node, found: Judgement) -> None:
    found.commands.append(host.GPU_REPORT.example)
    if not node.reporting("uncorrectable_errors") and (desktop := _desktop_reports(node)):
        found.does_not_apply(
            "These cards count no ECC errors, so only a test shows their memory.", *desktop
        )
        return
    for state in node.reporting("ecc_enabled"):
        if not state.ecc_enabled:
            text = f"ECC is off on {gpu_name(state)}, so its memory errors go unseen."
            found.doubt(text, field_of(state, "ecc_enabled"))
    pending = "remap_pending", "retirement_pending"
    lacks = [
        _is_missing(node, found, "the count of uncorrectable errors", "uncorrectable_errors"),
        _is_missing(node, found, "whether a remap is pending", *pending),
    ]
    if not any(lacks) and not node.reporting("retirement_pending"):
        _is_missing(node, found, "whether a remap has failed", "remap_failed")
    pairs = zip(_cited(node, "uncorrectable_errors"), _cited(node, *pending), strict=False)
    found.accept(
        f"No uncorrectable error since the last reset, and no pending or failed remap, on "
        f"{_every(node)}.",
        *(fact for pair in pairs for fact in pair),
    )
    for state in node.reporting("rows_remapped_uncorrectable"):
        if state.rows_remapped_uncorrectable:
            rows = pluralize(state.rows_remapped_uncorrectable, "row")
            text = f"In its life, {gpu_name(state)} has remapped {rows} for uncorrectable errors."
            found.remark(text, field_of(state, "rows_remapped_uncorrectable"))


def recovery_action(node: Node, found: Judgement) -> None:
    found.commands.append(host.GPU_REPORT.example)
    fields = "needs_reset", "recovery_action"
    for state in node.reporting("recovery_action"):
        # The engine only suspects a fault from some actions. Any of them is still to be done.
        if state.recovery_action != "None":
            text = f"The recovery action for {gpu_name(state)} is `{state.recovery_action}`."
            found.fail(text, field_of(state, "recovery_action"))
    old = [
        field_of(state, "driver_version")
        for state in node.reporting("vbios")
        if () < version_key(state.driver_version or "") < (_FIRST_BRANCH_WITH_RESET_STATUS,)
    ]
    if not node.reporting(*fields) and (silent := old or _desktop_reports(node)):
        found.does_not_apply("This driver reports no recovery action for these GPUs.", *silent)
    elif not _is_missing(node, found, "whether a reset is needed", *fields):
        found.accept(f"The driver asks for no reset of {_every(node)}.", *_cited(node, *fields))


def clocks(node: Node, found: Judgement) -> None:
    found.commands.append(host.GPU_REPORT.example)
    for state in node.now.all(GpuState):
        if state.hw_slowdown and not (state.hw_thermal or state.power_brake):
            text = f"Hardware slowdown is active on {gpu_name(state)}."
            found.fail(text, field_of(state, "hw_slowdown"))
        elif state.was_braked:
            text = f"{gpu_name(state)} has been under the power brake since the driver loaded."
            found.doubt(text, field_of(state, "was_braked"))
    # Hardware slowdown is raised by heat and by the power brake alike.
    if not _is_missing(node, found, "the clock event reasons", "hw_slowdown"):
        text = f"No hardware slowdown, from heat or the power brake, is active on {_every(node)}."
        found.accept(text, *_cited(node, "hw_slowdown"))


def pcie(node: Node, found: Judgement) -> None:
    found.commands.append(host.GPU_REPORT.example)
    states = node.reporting("link_width")
    for state in states:
        if (state.link_width or 0) < (state.max_link_width or 0):
            text = f"{gpu_name(state)} has a x{state.link_width} link, of x{state.max_link_width}."
            # A card may sit in a narrower slot by design. A GPU on a baseboard never does.
            say = found.fail if may_use_nvswitch(state.name or "") else found.remark
            say(text, field_of(state, "link_width"))
    if not _is_missing(node, found, "the width of the link", "link_width"):
        widths = " or ".join(sorted({f"x{state.link_width}" for state in states}))
        found.accept(f"Each GPU's link is {widths}.", *_cited(node, "link_width"))


def nvlink(node: Node, found: Judgement) -> None:
    found.commands.append(host.NVLINK_STATUS.example)
    linked = node.reporting("links_up")
    fabric = [
        field_of(state, "fabric_status")
        for state in node.reporting("fabric_status")
        if (state.fabric_state, state.fabric_status) == ("Completed", "Success")
    ]
    most = max((state.links_up or 0 for state in linked), default=0)
    if most and len(linked) >= node.listed:
        found.accept(f"No GPU has fewer active NVLinks than its peers' {most}.", *linked)
    elif len(fabric) >= node.listed and not linked:
        text = "Every GPU has joined the NVSwitch fabric. Their single links were not listed."
        found.accept(text, *fabric)
    elif not node.model:
        found.is_required = False
        found.lack("No current report shows the NVLinks, or a model that has none.")
    elif node.count == 1 and node.listings:
        found.does_not_apply("The node has one GPU.", *node.listings)
    elif any(state.mig_enabled for state in node.reporting("mig_enabled")):
        found.does_not_apply("MIG turns a GPU's NVLinks off.", *_cited(node, "mig_enabled"))
    else:
        text = f"Only {len(linked)} of {node.listed} GPUs show" if linked else "No report shows"
        found.lack(f"{text} the state of their NVLinks.", *linked)
        # A card has NVLinks only if someone has fitted a bridge.
        found.is_required = may_use_nvswitch(node.model)
