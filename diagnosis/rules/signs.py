"""Finds the symptoms that the evidence shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from diagnosis.facts.base import Event, Fact, Message
from diagnosis.facts.catalogue import Facts, derived
from diagnosis.facts.gpu import GpuList, GpuState
from diagnosis.facts.kubernetes import Claim, ContainerExit, PodState
from diagnosis.facts.subject import Subject
from diagnosis.rules.findings import counted, describe, field_of, grouped
from diagnosis.rules.shared.cluster import bare_nodes, nodes
from diagnosis.rules.shared.gpus import gpu_name, xids
from diagnosis.rules.shared.operands import (
    first_stuck_stage,
    is_operand,
    latest_pod_states,
    plugin_daemon_sets,
)
from diagnosis.rules.shared.platforms import same_place
from diagnosis.rules.shared.slurm_nodes import pending_jobs
from diagnosis.rules.shared.waiting import waiting_pods
from diagnosis.rules.symptom import Symptom


@dataclass(frozen=True)
class Sign:
    """A symptom where it was seen. One from the reporter's words has no facts."""

    symptom: Symptom
    observation: str
    facts: tuple[Fact, ...] = ()

    @property
    def subject(self) -> Subject:
        return self.facts[0].subject if self.facts else Subject()


_SIGNALS = {
    Symptom.NO_DRIVER_FILES: (
        "app.no-driver loader.libcuda loader.nvml image.no-driver smi.not-found smi.no-library"
    ),
    Symptom.DRIVER_SILENT: (
        "smi.no-driver nvml.no-driver engine.no-driver-library install.load-failed "
        "modprobe.no-device modprobe.not-permitted kernel.probe-not-called "
        "operator.driver-not-ready slurm.gres-file-missing"
    ),
    Symptom.NO_DEVICES: "smi.no-devices",
    Symptom.GPU_UNREADABLE: "smi.no-handle smi.hangs",
    Symptom.FEWER_GPUS: "slurm.gres-short",
    Symptom.NVML_UNKNOWN: "nvml.unknown nvml.blocked",
    Symptom.CUDA_UNKNOWN: "cuda.unknown cuda.cannot-count",
    Symptom.CUDA_NOT_STARTED: "cuda.not-initialized",
    Symptom.NOT_PERMITTED: "cuda.not-permitted cuda.os-call",
    Symptom.NOT_SUPPORTED: "cuda.not-supported",
    Symptom.SYSTEM_NOT_READY: "cuda.system-not-ready nccl.nvls-failed",
    Symptom.WRONG_LIBCUDA: "cuda.driver-mismatch cuda.compat-unsupported app.dso-mismatch",
    Symptom.DRIVER_INSUFFICIENT: "cuda.insufficient-driver",
    Symptom.DEVICE_BUSY: "cuda.busy",
    Symptom.BAD_INDEX: (
        "cuda.invalid-device app.device-index nccl.duplicate-gpu engine.unknown-device"
    ),
    Symptom.ILLEGAL_ACCESS: "cuda.illegal-address cuda.misaligned cuda.illegal-instruction",
    Symptom.LAUNCH_FAILED: "cuda.launch-failure cuda.timed-out slurm.node-failed",
    Symptom.HANDLE_FAILED: "cuda.handle-failed app.provider-failed server.no-profile",
    Symptom.KILLED: "app.killed engine.killed",
    Symptom.BUS_ERROR: "app.bus-error",
    Symptom.SEGFAULT: "app.segfault",
    Symptom.COLLECTIVE_TIMEOUT: (
        "dist.timeout dist.store-timeout dist.peer-gone nccl.peer-gone dist.absent-rank"
    ),
    Symptom.NCCL_FAILED: "nccl.error dist.unreachable",
    Symptom.RDMA_FAILED: "nccl.registration-failed nccl.queue-pair nccl.retries-exceeded",
    Symptom.NO_GRAPHICS: (
        "graphics.no-optix graphics.no-vulkan graphics.no-egl graphics.software "
        "graphics.no-renderer loader.graphics-library"
    ),
    Symptom.NO_VIDEO: "loader.video-library video.no-encoder",
    Symptom.ENGINE_HAS_NO_GPU: "engine.no-gpu-driver",
    Symptom.HOOK_FAILED: "engine.cannot-reach-driver",
    Symptom.TOOLKIT_POD_FAILING: "operator.toolkit-not-ready",
    Symptom.REJECTED_BY_KUBELET: "k8s.no-healthy-devices k8s.devices-unavailable",
    Symptom.CLAIM_PENDING: "k8s.claim-unprepared",
    Symptom.JOB_REFUSED: "slurm.no-such-configuration slurm.invalid-gres",
    Symptom.JOB_WAITING: "slurm.queued",
}
# Each of these says why there is no GPU, so "no GPU" beside it adds nothing.
_MORE_SPECIFIC = (
    Symptom.NO_DRIVER_FILES, Symptom.DRIVER_SILENT, Symptom.NO_DEVICES, Symptom.NVML_UNKNOWN,
    Symptom.CUDA_UNKNOWN, Symptom.CUDA_NOT_STARTED, Symptom.SYSTEM_NOT_READY, Symptom.WRONG_LIBCUDA,
    Symptom.DRIVER_INSUFFICIENT, Symptom.NOT_PERMITTED, Symptom.GPU_UNREADABLE,
)  # fmt: skip


@derived
def signs(facts: Facts) -> list[Sign]:
    found = [
        Sign(symptom, describe(*group), tuple(group))
        for symptom, signals in _SIGNALS.items()
        for group in grouped(facts.said(*signals.split()))
    ]
    found += _missing_gpu(facts, [sign for sign in found if sign.symptom in _MORE_SPECIFIC])
    known = {
        (m.evidence, m.lines[1])
        for m in facts.all(Message)
        if m.signal not in ("cuda.any-error", "app.own-error")
    }
    unknown = [m for m in facts.said("cuda.any-error") if (m.evidence, m.lines[1]) not in known]
    found += (
        Sign(Symptom.CUDA_ERROR, describe(*group), tuple(group)) for group in grouped(unknown)
    )
    return [*found, *_gpus(facts), *_pods(facts), *_cluster(facts)]


def showing(facts: Facts, *symptoms: Symptom) -> list[Fact]:
    """The first fact of each sign of these symptoms."""
    return [sign.facts[0] for sign in signs(facts) if sign.symptom in symptoms]


def _missing_gpu(facts: Facts, specific: list[Sign]) -> Iterator[Sign]:
    worked = facts.said("cuda.works")
    for group in grouped(
        facts.said("app.no-gpu", "cuda.no-device", "nvml.unknown", "cuda.not-permitted")
    ):
        first, text = group[0], describe(*group)
        earlier = [
            m
            for m in worked
            if m.evidence == first.evidence
            and m.lines < first.lines
            and same_place(facts, m, first)
        ]
        listed = [each for each in facts.all(GpuList) if same_place(facts, each, first)]
        if any(
            m.evidence == first.evidence
            and m.lines > (first.last_lines or first.lines)
            and same_place(facts, m, first)
            for m in worked
        ) and first in facts.said("app.no-gpu"):
            continue  # One probe failed, and the work then ran on the GPU after all.
        if earlier:
            yield Sign(
                Symptom.GPU_VANISHED, f"{text} {Symptom.GPU_VANISHED.value}", (*group, earlier[0])
            )
        elif any(not first.subject.conflicts(sign.subject) for sign in specific):
            continue
        elif listed:
            yield Sign(
                Symptom.CUDA_BLIND, f"{text} {Symptom.CUDA_BLIND.value}", (*group, listed[0])
            )
        else:
            outside = [
                each
                for each in facts.on_host_of(first, facts.all(GpuList))
                if not each.in_container
            ][:1]
            text += "".join(f" The host lists {counted(each.count, 'GPU')}." for each in outside)
            yield Sign(Symptom.NO_GPU, text, (*group, *outside))
    if not facts.said("app.cuda-backend", "cuda.works", "app.no-gpu", "cuda.no-device"):
        for group in grouped(facts.said("app.cpu-backend")):
            yield Sign(
                Symptom.CPU_FALLBACK,
                f"{describe(*group)} No CUDA backend was loaded.",
                tuple(group),
            )


def _gpus(facts: Facts) -> Iterator[Sign]:
    for state in facts.all(GpuState):
        # One ERR! is a broken sensor; a GPU that has gone cannot report its activity either.
        if state.fault_marks and (state.utilization_gpu is None or state.temperature is None):
            text = f"nvidia-smi shows `{state.fault_marks[0]}` for {gpu_name(state)}."
            yield Sign(Symptom.GPU_UNREADABLE, text, (field_of(state, "fault_marks"),))
        is_held_back = (
            state.sm_clock and state.max_sm_clock and state.sm_clock < state.max_sm_clock / 2
        )
        if is_held_back and (state.utilization_gpu or 0) > 80:
            text = f"{gpu_name(state)} is busy at {state.sm_clock} of {state.max_sm_clock} MHz."
            yield Sign(Symptom.SLOW, text, (field_of(state, "sm_clock"),))
        elif state.hw_slowdown:
            text = f"Hardware slowdown is active on {gpu_name(state)}."
            yield Sign(Symptom.SLOW, text, (field_of(state, "hw_slowdown"),))
    for listed in facts.all(GpuList):
        for bus in facts.on_host_of(listed, facts.listings("pci-gpus")):
            if listed.whole and not listed.in_container and len(bus.names) > listed.count:
                text = (
                    f"lspci shows {counted(len(bus.names), 'GPU')} and nvidia-smi {listed.count}."
                )
                yield Sign(Symptom.FEWER_GPUS, text, (listed, bus))
    for group in grouped(
        xid for xid in xids(facts, 154) if "Required" in xid.detail.partition(" to ")[2]
    ):
        yield Sign(Symptom.LAUNCH_FAILED, describe(*group), tuple(group))
    for group in grouped(xids(facts, 8, 32, 38, 44, 46, 61, 62, 69, 109, 158)):
        yield Sign(Symptom.LAUNCH_FAILED, describe(*group), tuple(group))


def _pods(facts: Facts) -> Iterator[Sign]:
    judged = {waiting.verdict.subject.pod for waiting in waiting_pods(facts)}
    has_reason = None in judged or bool(facts.all(Claim))
    not_ready = {
        p.subject
        for p in facts.all(PodState)
        if p.status == "Running" and p.is_ready is False and p.restarts
    }
    for pod in latest_pod_states(facts):
        if is_operand(pod.subject.pod):
            continue
        text = f"{str(pod.subject) or 'The pod'} is `{pod.status}`"
        text += f" after {counted(pod.restarts, 'restart')}." if pod.restarts else "."
        if pod.subject in not_ready:
            yield Sign(Symptom.RESTARTS_WHILE_LOADING, text, (pod,))
        elif re.search(r"CrashLoop|^Error$", pod.status):
            is_loading = facts.near(pod, facts.said("server.loading"))
            yield Sign(
                Symptom.RESTARTS_WHILE_LOADING if is_loading else Symptom.RESTARTS, text, (pod,)
            )
        elif (
            pod.status == "Pending"
            and not has_reason
            and pod.subject.pod not in judged
            and not pod.subject.host
        ):
            yield Sign(Symptom.PENDING, text, (pod,))
        elif pod.status == "UnexpectedAdmissionError":
            yield Sign(Symptom.REJECTED_BY_KUBELET, text, (pod,))
    for ended in facts.all(ContainerExit):
        if ended.code == 137:
            yield Sign(Symptom.KILLED, "A container ended with exit code 137 (SIGKILL).", (ended,))
    if stage := first_stuck_stage(facts):
        for pod in stage[1]:
            yield Sign(stage[0], f"{pod.subject.pod} is `{pod.status}`. {stage[0].value}", (pod,))


def _cluster(facts: Facts) -> Iterator[Sign]:
    for waiting in waiting_pods(facts):
        if waiting.short_of_gpus:
            yield Sign(Symptom.INSUFFICIENT_GPU, describe(waiting.verdict), (waiting.verdict,))
        elif waiting.verdict.unclaimed:
            yield Sign(Symptom.CLAIM_PENDING, describe(waiting.verdict), (waiting.verdict,))
    for claim in facts.all(Claim):
        if not claim.is_allocated:
            yield Sign(Symptom.CLAIM_PENDING, f"The claim {claim.name} is not allocated.", (claim,))
    for node in bare_nodes(facts):
        if node.supply and not facts.all(Claim):
            yield Sign(Symptom.NOT_ADVERTISED, f"{node} offers no GPU.", (node.supply,))
    for each in plugin_daemon_sets(facts) if not first_stuck_stage(facts) else ():
        if each.desired and each.ready == 0:
            text = f"No pod of the DaemonSet {each.name} is ready."
            yield Sign(Symptom.PLUGIN_FAILING, text, (each,))
    for group in grouped(blind_plugins(facts)):
        yield Sign(Symptom.PLUGIN_BLIND, describe(*group), tuple(group))
    for job in pending_jobs(facts):
        text = f"Job {job.subject.job} is pending for `{job.reason}`."
        if re.match("Resources|Priority|Nodes.required", job.reason or ""):
            yield Sign(Symptom.JOB_WAITING, text, (job,))
        elif job.reason in ("BadConstraints", "PartitionConfig"):
            yield Sign(Symptom.JOB_REFUSED, text, (job,))


def blind_plugins(facts: Facts) -> list[Event]:
    """A plugin that finds no driver on a node without GPUs is doing its job."""
    plain = {node.name for node in nodes(facts) if node.has_gpus is False}
    if not bare_nodes(facts) and any(node.offered for node in nodes(facts)):
        plain |= {None, *(node.name for node in nodes(facts) if not node.has_gpus)}
    messages: list[Message] = facts.said("plugin.no-nvml", "plugin.no-devices")
    return [message for message in messages if message.subject.host not in plain]
