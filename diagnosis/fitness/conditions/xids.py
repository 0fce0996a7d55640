"""The kernel log since the repair, or since the last restart where no repair is stated."""

from diagnosis.analyses.same_xid import best_reports
from diagnosis.catalogue import schema
from diagnosis.catalogue.schema import Likelihood
from diagnosis.checks import host
from diagnosis.facts.base import Event
from diagnosis.facts.gpu import Xid
from diagnosis.facts.layer import Layer
from diagnosis.fitness.conditions.judgement import Judgement
from diagnosis.fitness.node import Node
from diagnosis.rules.findings import join_names
from diagnosis.rules.shared.gpus import xids_with_entries

UNPLACED = "Its time cannot be compared with the repair's."


def code_of(xid: Xid) -> str:
    return f"{'SXid' if xid.is_switch else 'Xid'} {xid.code}"


def logged(xid: Xid) -> str:
    where = f" on {xid.subject.bus_id}" if xid.subject.bus_id else ""
    times = f" {xid.count:,} times, last" if xid.count > 1 else ""
    when = f"{times} at {xid.until or xid.when}" if xid.when else times.removesuffix(", last")
    return f"{code_of(xid)} was logged{where}{when}."


def xids(node: Node, found: Judgement) -> None:
    found.commands.append(host.KERNEL_LOG.example)
    harmless, best = [], best_reports(node.now.all(Xid))
    faulty = {
        (e.facts[0].evidence, e.facts[0].lines) for e in node.findings if e.status == "supported"
    }
    for entry, xid in xids_with_entries(node.now):
        if (xid.evidence, xid.lines) in faulty or (entry and entry.needs_reset):
            if is_unplaced(node, xid):
                found.doubt(f"{logged(xid)} {UNPLACED}", xid)
                found.commands[:] = [host.KERNEL_JOURNAL.example]
            else:
                found.fail(logged(best[xid]), xid)
        elif entry is None:
            found.doubt(f"{logged(xid)} Sixlayer does not know that code.", xid)
        elif points_at_the_device(entry):
            found.doubt(f"{logged(xid)} {entry.meaning}.", xid)
        else:
            harmless.append(xid)
    if found.result == "failed" and not node.repair:
        found.remark("If the node has been repaired since, give the time of the repair.")
    if harmless:
        codes = join_names(list(dict.fromkeys(map(code_of, harmless))))
        found.remark(f"The log has {codes}, which alone is no sign of a faulty GPU.", *harmless)
    standing = set(map(id, node.now.all(Xid)))
    if ended := [xid for xid in node.ever.all(Xid) if id(xid) not in standing]:
        codes = join_names(list(dict.fromkeys(map(code_of, ended))))
        turn = "the repair" if node.repair else "the last restart"
        found.remark(f"{codes} came before {turn}.", *ended)
    _coverage(node, found)


def _coverage(node: Node, found: Judgement) -> None:
    if not (logs := node.fresh(node.sorted.whole_logs)):
        found.lack("No current kernel log is whole enough to show that there was no Xid.")
        return
    since = "the repair" if node.repair else "the last restart"
    found.accept(f"The kernel log shows no Xid of a faulty GPU since {since}.", *logs)
    tests = {node.order.output_of(t.fact): t.fact for t in node.sorted.trials}.values()
    if any(all(node.order.is_after(test, log) for log in logs) for test in tests):
        found.remark("It was read before a test, so it would not show an Xid from that test.")


def is_unplaced(node: Node, event: Event) -> bool:
    return any(event is each for each in node.sorted.unplaced)


def points_at_the_device(entry: schema.Xid) -> bool:
    suspects = (id for id, likelihood in entry.suspects() if likelihood >= Likelihood.USUAL)
    return any(id.startswith(f"{Layer.DEVICE}.") for id in suspects)
