from collections.abc import Iterator

from diagnosis.checks import kubernetes, slurm
from diagnosis.facts.catalogue import Facts, Platform
from diagnosis.rules.cause import Owner, cause
from diagnosis.rules.findings import (
    Finding,
    describe,
    excluded,
    hinted_by,
    shown_by,
    supported,
    suspected,
)
from diagnosis.rules.shared.slurm_nodes import pending_jobs
from diagnosis.rules.shared.waiting import Waiting, knows_every_node, waiting_pods
from diagnosis.rules.symptom import Symptom


@cause(
    "allocation.selector",
    title="Selector excludes the GPU nodes",
    owner=Owner.WORKLOAD,
    hypothesis="The pod's node selector or affinity matches none of the GPU nodes.",
    remedy="Correct the selector or affinity to the labels that the GPU nodes really have.",
    checks=[kubernetes.NODES, kubernetes.POD_MANIFEST, slurm.JOB],
    missing="The pod's selector, beside the GPU nodes' labels.",
    fits={Symptom.PENDING: 4, Symptom.INSUFFICIENT_GPU: 1},
    needs=[Platform.KUBERNETES, Platform.SLURM],
)
def selector(facts: Facts) -> Iterator[Finding]:
    """No GPU node has the labels that the pod's selector or affinity asks for, pod affinity closes
    a node that has room, or a Slurm job asks for a feature that no node has.

    A selector that only keeps the pod off the other nodes is doing its job.
    """
    yield from hinted_by(facts.said("scheduler.selector"), 8)
    yield from shown_by(facts.said("slurm.invalid-feature"))
    for job in pending_jobs(facts):
        if job.reason == "BadConstraints":
            yield suspected(f"Job {job.subject.job} is pending for `{job.reason}`.", job, weight=7)
    for waiting in waiting_pods(facts):
        verdict = waiting.verdict
        if verdict.misplaced:
            # These rules are tried after resources, so such a node had all that the pod asks for.
            text = f"{describe(verdict)} Rules about other pods closed a node that had room."
            yield supported(text, verdict) if waiting.count else suspected(text, verdict, weight=10)
        elif verdict.unselected:
            yield from _unselected(facts, waiting)
        elif verdict.nodes and not (verdict.tainted or verdict.cordoned or verdict.storage):
            yield excluded("The scheduler names no selector mismatch.", verdict)


def _unselected(facts: Facts, waiting: Waiting) -> Iterator[Finding]:
    verdict, pool = waiting.verdict, waiting.pool
    if waiting.spec and pool.gpu_nodes and not pool.nodes:
        node = pool.gpu_nodes[0]
        unmet = next(filter(node.fails, pool.terms[0]))
        value = node.labels.get(unmet.key)
        has = "no such label" if value is None else f"`{value}`"
        text = f"The pod requires `{unmet}`, and {node} has {has}."
        cited = waiting.spec, *node.label_sets[:1], verdict
        # Some node passed the selector, and unless it is shown, it may be the GPU node meant.
        is_other_meant = verdict.insufficient and not knows_every_node(facts, waiting)
        if is_other_meant or node.awaits_discovery(unmet.key):
            yield suspected(text, *cited, weight=10, about=waiting.subject)
        else:
            yield supported(text, *cited, about=waiting.subject)
    elif verdict.insufficient or verdict.cordoned:
        if not pool.nodes:
            yield suspected(describe(verdict), verdict, weight=4.5)
    elif not (verdict.tainted and any(node.label_sets for node in pool.nodes) and all(pool.terms)):
        # Otherwise the selector is shown to admit a GPU node, and a taint closes it.
        has_rival = any(each.key and not each.is_on_system_nodes for each in verdict.taints)
        yield suspected(describe(verdict), verdict, weight=8.6 if has_rival else 9.5)
