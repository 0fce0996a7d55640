"""Weighs queueing, memory pressure, compute and communication against what was measured."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from diagnosis.analyses.latency.server import Measure, Observed
from diagnosis.table import Status

_LARGE_SHARE, _SMALL_SHARE = 0.25, 0.05
_CACHE_FULL, _CACHE_ROOMY = 0.9, 0.8
_TENSOR_BUSY, _GPU_SLACK = 0.7, 0.5


@dataclass(frozen=True)
class Sign:
    status: Status
    text: str
    measures: tuple[Measure, ...]


@dataclass(frozen=True)
class Hypothesis:
    name: str
    title: str
    status: Status
    observation: str
    settled_by: str | None
    # The file and the line of each measure.
    cited: tuple[tuple[str, int], ...]


def _by_share(share: float, seen: Observed) -> Status:
    if share >= _LARGE_SHARE:
        return Status.SUPPORTED
    return Status.RULED_OUT if share < _SMALL_SHARE and seen.covers_load else Status.OPEN


def _queueing(seen: Observed) -> Iterator[Sign]:
    get = seen.measures.get
    waiting = get("waiting")
    if (queue := get("queue_seconds")) and (total := get("request_seconds")) and total.value:
        share = queue.value / total.value
        text = f"Queue time was {share:.1%} of request time {seen.period}."
        status = _by_share(share, seen)
        # Queue time is counted when a request ends, so it misses those that still wait.
        is_behind = status == Status.RULED_OUT and waiting and waiting.value
        yield Sign(Status.OPEN if is_behind else status, text, (queue, total))
    if waiting and waiting.value:
        running, limit = get("running"), get("limit")
        text = f"Requests were waiting: {waiting.value:g}"
        if running and limit and running.value >= limit.value:
            text += f", with all {limit.value:g} places taken."
            yield Sign(Status.SUPPORTED, text, (waiting, running, limit))
        else:
            yield Sign(Status.OPEN, f"{text}, at one instant.", (waiting,))


def _memory_pressure(seen: Observed) -> Iterator[Sign]:
    get = seen.measures.get
    cache, preempted, waiting = get("kv_cache"), get("preemptions"), get("waiting")
    is_full = bool(cache and cache.value >= _CACHE_FULL)
    if (swapped := get("swapped")) and swapped.value:
        yield Sign(Status.SUPPORTED, f"Requests were swapped out: {swapped.value:g}.", (swapped,))
    if preempted:
        is_now = preempted.value and (seen.covers_load or is_full)
        text = f"Preemptions {seen.period}: {preempted.value:,.0f}."
        yield Sign(Status.SUPPORTED if is_now else Status.OPEN, text, (preempted,))
    if cache:
        status, running = Status.OPEN, get("running")
        is_loaded = (
            seen.covers_load
            and seen.are_gauges_under_load
            and (running is None or running.value > 0)
        )
        text = f"The KV cache was {cache.value:.0%} full"
        if is_full and waiting and waiting.value:
            status, text = Status.SUPPORTED, f"{text} while requests waited"
        elif cache.value < _CACHE_ROOMY and is_loaded and preempted and not preempted.value:
            status = Status.RULED_OUT
        yield Sign(status, f"{text}.", (cache,))


def _compute(seen: Observed) -> Iterator[Sign]:
    if tensor := seen.measures.get("tensor_active"):
        status = Status.SUPPORTED if tensor.value >= _TENSOR_BUSY else Status.OPEN
        yield Sign(status, f"The tensor cores were active for {tensor.value:.0%}.", (tensor,))
    if busy := seen.measures.get("gpu_utilization"):
        text = f"A kernel ran for {busy.value:.0%} of the time {seen.period}"
        if busy.value < _GPU_SLACK and seen.covers_load:
            yield Sign(Status.RULED_OUT, f"{text}.", (busy,))
        else:
            yield Sign(Status.OPEN, f"{text}, which does not show how hard it worked.", (busy,))


def _communication(seen: Observed) -> Iterator[Sign]:
    if share := seen.measures.get("communication"):
        text = f"Communication took {share.value:.0%} of the time {seen.period}."
        yield Sign(_by_share(share.value, seen), text, (share,))
    elif (gpus := seen.measures.get("gpus")) and gpus.value == 1:
        yield Sign(Status.RULED_OUT, "The sweep states that the model ran on one GPU.", (gpus,))


_HYPOTHESES: dict[str, tuple[str, Callable[[Observed], Iterator[Sign]], str]] = {
    "queueing": (
        "Requests spend their time waiting in the server's queue",
        _queueing,
        "Queue time over request time, from a scrape of the server's metrics before the load and "
        "one during it: `vllm:request_queue_time_seconds` or `nv_inference_queue_duration_us`. "
        "For NIM, `num_requests_waiting` and `num_requests_running` against `num_request_max`.",
    ),
    "memory_pressure": (
        "The KV cache runs out, so requests are held back or preempted",
        _memory_pressure,
        "KV cache use during the load, and the rise in preemptions across it: "
        "`vllm:kv_cache_usage_perc` or `gpu_cache_usage_perc`, and `vllm:num_preemptions_total`.",
    ),
    "compute": (
        "The GPU's arithmetic is saturated",
        _compute,
        "`DCGM_FI_PROF_PIPE_TENSOR_ACTIVE` beside `DCGM_FI_PROF_DRAM_ACTIVE` during the load, as "
        "the sweep's `tensor_active_percent`.",
    ),
    "communication": (
        "The GPUs spend their time exchanging data",
        _communication,
        "The share of each step in NCCL kernels, from a profile during the load, as the sweep's "
        "`communication_percent`; or `gpus`, if the model runs on one.",
    ),
}


def weigh(observations: Sequence[Observed]) -> list[Hypothesis]:
    found = []
    for name, (title, read, measurement) in _HYPOTHESES.items():
        signs = [sign for seen in observations for sign in read(seen)]
        decided = {sign.status for sign in signs} - {Status.OPEN}
        text = " ".join(sign.text for sign in signs) or "Nothing supplied measures this."
        if len(decided) > 1:
            text += " These measurements disagree."
        status = decided.pop() if len(decided) == 1 else Status.OPEN
        read_at = [m for sign in signs for each in sign.measures for m in (each, each.since) if m]
        cited = sorted({(each.file, each.line) for each in read_at})
        settled_by = measurement if status == Status.OPEN else None
        found.append(Hypothesis(name, title, status, text, settled_by, tuple(cited)))
    return sorted(found, key=lambda each: list(Status).index(each.status))
