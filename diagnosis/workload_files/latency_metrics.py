"""A scrape of vLLM's, Triton's or NIM's metrics, in the Prometheus text format."""

import math
import re
from collections import defaultdict

from prometheus_client.parser import text_string_to_metric_families

from diagnosis.analyses.bad_input import BadInput
from diagnosis.analyses.latency.server import Measure, Scrape
from diagnosis.workload_files.text import TextFile

# Without vLLM's prefix, its names are NIM's.
_NAMES = {
    "e2e_request_latency_seconds_count": "requests",
    "e2e_request_latency_seconds_sum": "request_seconds",
    "request_queue_time_seconds_sum": "queue_seconds",
    "num_preemptions_total": "preemptions",
    "num_requests_waiting": "waiting",
    "num_requests_running": "running",
    "num_requests_swapped": "swapped",
    "num_request_max": "limit",
    "kv_cache_usage_perc": "kv_cache",
    "gpu_cache_usage_perc": "kv_cache",
    "nv_inference_request_success": "requests",
    "nv_inference_request_duration_us": "request_seconds",
    "nv_inference_queue_duration_us": "queue_seconds",
    "nv_inference_pending_request_count": "waiting",
    "nv_trt_llm_kv_cache_block_metrics": "kv_cache",
    "process_start_time_seconds": "started",
}
_SAMPLE = re.compile(rf"^[ \t]*(?:vllm[:_])?({'|'.join(_NAMES)})[{{ \t]", re.MULTILINE)


def is_scrape(file: TextFile) -> bool:
    return bool(
        _SAMPLE.search(file.text) or re.search(r"^# TYPE \S+ \w+$", file.text, re.MULTILINE)
    )


def read_scrape(file: TextFile) -> Scrape:
    models: dict[str, dict[str, Measure]] = defaultdict(dict)
    started, seen = {}, set()
    for number, line in enumerate(file.text.split("\n"), 1):
        if not (found := _SAMPLE.match(line)):
            continue
        try:
            sample = next(iter(text_string_to_metric_families(line))).samples[0]
        except (ValueError, IndexError, StopIteration):
            raise BadInput(f"{file.name}, line {number}: this is not a metric's sample.") from None
        name, labels = _NAMES[found[1]], sample.labels
        if (series := (found[1], *sorted(labels.items()))) in seen:
            raise BadInput(f"{file.name}, line {number}: a second scrape. Give each its own file.")
        seen.add(series)
        is_other = labels.get("kv_cache_block_type", "fraction") != "fraction"
        if is_other or not math.isfinite(sample.value) or sample.value < 0:
            continue
        value = sample.value / 1e6 if found[1].endswith("_us") else sample.value
        if name == "started":
            started[name] = Measure(value, file.name, number)
            continue
        measures = models[labels.get("model_name") or labels.get("model", "")]
        if earlier := measures.get(name):  # Several engines, or an old name beside a new one.
            value = max(value, earlier.value) if name == "kv_cache" else value + earlier.value
        measures[name] = Measure(value, file.name, number)
    if not models:
        raise BadInput(f"{file.name} has none of vLLM's, Triton's or NIM's request metrics.")
    return {model: measures | started for model, measures in models.items()}
