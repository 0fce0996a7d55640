"""The parts of a Kubernetes collection: which a check needs, and what each reads, in words."""

from enum import Enum, auto

from diagnosis.checks import kubernetes
from incidents.collectors.scope import Focus, Scope

LOG_LINES = 1000
LOG_BYTES = 1024 * 1024
MAX_PODS_IN_FULL = 20


class Part(Enum):
    WORKLOAD = auto()
    LOGS = auto()
    NODES = auto()
    OPERANDS = auto()


_PARTS_OF = {
    kubernetes.POD: {Part.WORKLOAD},
    kubernetes.POD_MANIFEST: {Part.WORKLOAD},
    kubernetes.EVENTS: {Part.WORKLOAD},
    kubernetes.PREVIOUS_LOG: {Part.WORKLOAD, Part.LOGS},
    kubernetes.NODES: {Part.NODES},
    kubernetes.RESOURCE_SLICES: {Part.NODES},
    kubernetes.PODS: {Part.OPERANDS},
    kubernetes.PLUGIN_LOG: {Part.OPERANDS},
}
CHECKS = {check.id: check for check in _PARTS_OF}


def parts_for(focus: Focus) -> set[Part]:
    if not focus.checks:
        return set(Part)
    return {part for id in focus.checks if id in CHECKS for part in _PARTS_OF[CHECKS[id]]}


def obstacle(scope: Scope, focus: Focus) -> str | None:
    """Why the agreement does not cover this, if it does not."""
    needed = parts_for(focus) if focus.checks else set()
    is_about_pods = Part.WORKLOAD in needed or (not focus.checks and (focus.pod or focus.owner))
    if is_about_pods or not focus.checks:
        if focus.namespace and focus.namespace not in scope.namespaces:
            return f"namespace {focus.namespace} is not agreed"
        if is_about_pods and not scope.namespaces:
            return "no namespace is agreed"
    if Part.LOGS in needed and not scope.allows_logs:
        return "workload logs are not agreed"
    if Part.OPERANDS in needed and not scope.operator_namespace:
        return "the GPU Operator's namespace is not agreed"
    if Part.NODES in needed and not scope.has_nodes:
        return "no node is agreed"
    is_about_node = Part.NODES in needed or not (focus.checks or focus.pod or focus.owner)
    if is_about_node and focus.node and focus.node not in scope.nodes and not scope.node_selector:
        return f"node {focus.node} is not agreed"
    return None


def namespaces_for(scope: Scope, focus: Focus) -> list[str]:
    return [each for each in scope.namespaces if focus.namespace in ("", each)]


def preview(scope: Scope, focus: Focus) -> list[str]:
    """Everything that `collect` may read."""
    parts, lines = parts_for(focus), []
    if namespaces := ", ".join(namespaces_for(scope, focus)):
        pods = (
            f"get pod {focus.pod}"
            if focus.pod
            else f"get {focus.owner} and list its pods"
            if focus.owner
            else f"list the pods on {focus.node}"
            if focus.node
            else "list the pods"
        )
        lines.append(f"In {namespaces}: {pods}.")
        if Part.WORKLOAD in parts:
            lines.append(
                f"In {namespaces}: list events and resource quotas, and get the owners and "
                f"resource claims of up to {MAX_PODS_IN_FULL} of those pods."
            )
        if Part.LOGS in parts and scope.allows_logs:
            lines.append(
                f"In {namespaces}: get the last {LOG_LINES:,} lines of those pods' logs, and of "
                "their previous logs if they restarted."
            )
    if Part.NODES in parts and scope.has_nodes:
        lines += _node_preview(scope)
    if Part.OPERANDS in parts and scope.operator_namespace:
        lines.append(
            f"In {scope.operator_namespace}: list pods, DaemonSets and events, keep those of the "
            f"GPU Operator and device plugin, and get the last {LOG_LINES:,} lines of their logs."
        )
    return lines


def _node_preview(scope: Scope) -> list[str]:
    agreed = [
        *scope.nodes,
        *filter(None, [scope.node_selector and f"matching {scope.node_selector}"]),
    ]
    lines = [
        f"Of the nodes {', '.join(agreed)}: read those where the pods run or could run.",
        "List the runtime classes. If a pod has a resource claim, list the device classes and "
        "those nodes' resource slices.",
    ]
    if scope.allows_occupancy:
        lines.append("List every tenant's pods on those nodes, and keep only the GPU totals.")
    elif scope.namespaces:
        lines.append(
            f"If a pod waits for a node: list the pods in {', '.join(scope.namespaces)}, for a "
            "lower bound of the GPUs in use."
        )
    if "default" in scope.namespaces:
        lines.append("In default: list those nodes' events.")
    return lines
