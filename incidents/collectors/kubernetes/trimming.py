"""Only allow-listed fields of an object are kept, so a field that nobody thought of stays out."""

import re
from collections.abc import Callable
from typing import Any

from diagnosis.readers.containers.environment import GPU_VARIABLES
from incidents.collectors.kubernetes.api import Object

REDACTED = "[redacted]"
KEPT_VARIABLES = (
    *GPU_VARIABLES,
    "CUDA_DEVICE_ORDER",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "DEVICE_ID_STRATEGY",
    "DEVICE_LIST_STRATEGY",
    "FAIL_ON_INIT_ERROR",
    "MIG_STRATEGY",
    "NCCL_DEBUG",
    "NCCL_IB_DISABLE",
    "NCCL_IB_HCA",
    "NCCL_P2P_DISABLE",
    "NCCL_SHM_DISABLE",
    "NVIDIA_DISABLE_REQUIRE",
    "PYTORCH_CUDA_ALLOC_CONF",
    "TORCH_CUDA_ARCH_LIST",
)
_KEPT_OPTIONS = re.compile(
    r"--(?:gpu.memory.utilization|(?:tensor|pipeline|data).parallel.size|max.model.len"
    r"|max.num.(?:seqs|batched.tokens)|(?:kv.cache.)?dtype|quantization|nproc.per.node|nnodes"
    r"|batch.size|mig.strategy|device.list.strategy)"
)
_OPTION = re.compile(r"--[a-z][a-z_-]{0,48}|-[A-Za-z]")
_PLAIN_VALUE = re.compile(r"[\w.-]{1,24}")
_PROGRAM = re.compile(r"[\w./-]{1,120}")
_SECRET_NAME = re.compile(r"key|token|secret|pass|cred|auth|dsn", re.IGNORECASE)
_NAMES_A_SECRET = re.compile(r"[_-](?:name|file|path|dir)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
# Where the kubelet repeats a probe's or a hook's own text in an event.
_REPEATED = re.compile(
    r'(?<=://)([^\s?"]*\?)[^\s"]+|(command ").*(?=" timed out)|(command \').*(?=\' exited)'
    r"|(hook \(\[).*?(?=\]\) for Container)",
    re.DOTALL,
)
# The runtime writes the message for these. For other reasons it is the workload's own output.
_RUNTIME_FAILURES = ("StartError", "ContainerCannotRun", "ContainerStatusUnknown")

# True keeps a value whole. A mapping keeps those keys, in each item of a list too.
Shape = bool | dict[str, "Shape"] | Callable[[Any], Any]


def kept(value: Any, shape: Shape) -> Any:
    if callable(shape):
        return shape(value)
    if isinstance(shape, bool):
        return value
    if isinstance(value, list):
        return [kept(item, shape) for item in value]
    return {
        key: kept(value[key], part) for key, part in shape.items() if value.get(key) is not None
    }


def _fields(names: str, **shaped: Shape) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), True) | shaped


def _environment(variables: list[Object]) -> list[Object]:
    return [
        kept(each, _fields("name value" if each["name"] in KEPT_VARIABLES else "name"))
        for each in variables
    ]


def _arguments(words: list[str]) -> list[str]:
    """Options keep their names. Values go, except those of the options that size GPU memory."""
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, value = word.partition("=")
        if not _OPTION.fullmatch(name):
            shown.append(_value_of(before, word))
        else:
            shown.append(f"{name}={_value_of(name, value)}" if equals else name)
    return shown


def _value_of(option: str, value: str) -> str:
    return value if _KEPT_OPTIONS.fullmatch(option) and _PLAIN_VALUE.fullmatch(value) else REDACTED


def _command(words: list[str]) -> list[str]:
    return [word if _PROGRAM.fullmatch(word) else REDACTED for word in words[:1]] + _arguments(
        words[1:]
    )


_PROBE = _fields(
    "initialDelaySeconds periodSeconds timeoutSeconds failureThreshold tcpSocket grpc",
    httpGet=_fields("port", path=lambda path: path.partition("?")[0]),
    exec={"command": _command},
)
_SECURITY = _fields("privileged runAsUser runAsNonRoot")
_CONTAINER = _fields(
    "name image resources",
    command=_command,
    args=_arguments,
    env=_environment,
    startupProbe=_PROBE,
    livenessProbe=_PROBE,
    readinessProbe=_PROBE,
    volumeMounts=_fields("name mountPath"),
    securityContext=_SECURITY,
)
_POD_SPEC = _fields(
    "nodeName nodeSelector affinity tolerations topologySpreadConstraints runtimeClassName "
    "schedulerName schedulingGates priorityClassName resourceClaims hostIPC hostNetwork",
    initContainers=_CONTAINER,
    containers=_CONTAINER,
    securityContext=_SECURITY,
    volumes=_fields("name emptyDir hostPath persistentVolumeClaim"),
)
_METADATA = _fields(
    "name namespace creationTimestamp deletionTimestamp", ownerReferences=_fields("kind name")
)
_CONDITION = _fields("type status reason message lastTransitionTime")
_TEMPLATE = _fields("replicas parallelism suspend", template={"spec": _POD_SPEC})

NODE = _fields(
    "",
    metadata=_fields("name labels"),
    spec=_fields("taints unschedulable"),
    status=_fields(
        "capacity allocatable",
        conditions=_CONDITION,
        nodeInfo=_fields("kernelVersion osImage containerRuntimeVersion kubeletVersion"),
    ),
)
OWNER = _fields(
    "",
    metadata=_METADATA,
    spec=_TEMPLATE | {"jobTemplate": {"spec": _TEMPLATE}},
    status=_fields("replicas readyReplicas succeeded failed", conditions=_CONDITION),
)
QUOTA = _fields("", metadata=_METADATA, status=_fields("hard used"))
CLAIM = _fields(
    "",
    metadata=_METADATA,
    spec={"devices": _fields("requests constraints")},
    status={"allocation": {"devices": {"results": _fields("request driver pool device")}}},
)
CLASS = _fields("handler", metadata=_fields("name"))
SLICE = _fields(
    "", metadata=_fields("name"), spec=_fields("driver nodeName", devices={"name": True})
)


def pod_shape(allows_logs: bool) -> Shape:
    def ended(state: Object) -> Any:
        shows_message = allows_logs or state.get("reason") in _RUNTIME_FAILURES
        names = "exitCode signal reason startedAt finishedAt" + " message" * shows_message
        return kept(state, _fields(names))

    state = _fields("running waiting", terminated=ended)
    container = _fields("name ready restartCount imageID", state=state, lastState=state)
    status = _fields(
        "phase reason message startTime",
        conditions=_CONDITION,
        initContainerStatuses=container,
        containerStatuses=container,
    )
    return {"metadata": _METADATA, "spec": _POD_SPEC, "status": status}


def event_message(message: str) -> str:
    return _REPEATED.sub(lambda found: "".join(filter(None, found.groups())) + REDACTED, message)


def secrets_of(pod_spec: Object) -> set[str]:
    """Dropped values that look secret by their name. A log or an event may repeat them bare."""
    pairs: list[tuple[str, str]] = []
    for container in (*pod_spec.get("initContainers", ()), *pod_spec.get("containers", ())):
        pairs += [(each["name"], each.get("value", "")) for each in container.get("env", ())]
        words = [*container.get("command", ()), *container.get("args", ())]
        for word, after in zip(words, [*words[1:], ""], strict=False):
            name, equals, value = word.partition("=")
            pairs += [(name, value if equals else after)] if _OPTION.fullmatch(name) else []
    return {
        value
        for name, value in pairs
        if _SECRET_NAME.search(name) and not _NAMES_A_SECRET.search(name)
        if len(value) >= _SHORTEST_SECRET and value[0] not in "-/"
    }
