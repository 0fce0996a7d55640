"""A sweep: one record for each load-test run."""

from diagnosis.analyses.bad_input import BadInput
from diagnosis.analyses.latency.sweep import Run, Sweep, compare
from diagnosis.workload_files.sheets import Record, Sheet, time_unit

_CONCURRENCY = ("concurrency", "max_concurrency")
_THROUGHPUT = {
    **dict.fromkeys(("tokens_per_second", "tokens_per_s", "output_throughput"), "tokens/s"),
    **dict.fromkeys(("throughput_tps", "throughput_tokens_per_s"), "tokens/s"),
    **dict.fromkeys(("requests_per_second", "requests_per_s", "request_throughput"), "requests/s"),
    **dict.fromkeys(("throughput_rps", "rps"), "requests/s"),
    "inferences_per_second": "inferences/s",
}
_CONDITIONS = {
    "model_revision": ("model", "model_id", "model_revision", "revision"),
    "request_set": ("request_set", "dataset", "dataset_name"),
    "state": ("state", "cache_state", "warm", "warm_cold"),
}
_TIMES = {
    **dict.fromkeys(("queue", "queue_time", "mean_queue"), "queue_ms"),
    **dict.fromkeys(("latency", "mean_latency", "mean_e2el"), "latency_ms"),
}
_SHARES = {
    **dict.fromkeys(("kv_cache", "kv_cache_usage"), "kv_cache"),
    **dict.fromkeys(("gpu_utilization", "gpu_util"), "gpu_utilization"),
    "tensor_active": "tensor_active",
    "communication": "communication",
}
_COUNTS = ("preemptions", "waiting", "gpus")


def is_sweep(sheet: Sheet) -> bool:
    has_rate = any("throughput" in key or key in _THROUGHPUT for key in sheet.columns)
    return has_rate and any(key in sheet.columns for key in _CONCURRENCY)


def read_sweep(sheet: Sheet) -> tuple[Sweep, list[str]]:
    """The sweep, and the columns that were not used."""
    level = next(key for key in _CONCURRENCY if key in sheet.columns)
    if not (rate := next((key for key in _THROUGHPUT if key in sheet.columns), None)):
        raise BadInput(
            f"{sheet.name}: the throughput column has no unit that is known here. Name it "
            "tokens_per_second or requests_per_second."
        )
    measures = {key: name for key in sheet.columns if (name := _measure_name(key))}
    runs = []
    for record in sheet.records:
        concurrency, throughput = sheet.number(record, level), sheet.number(record, rate)
        if not concurrency or concurrency % 1:
            raise sheet.error(record, level, "is not a whole number from 1 up")
        if throughput is None:
            raise BadInput(f"{sheet.name}, line {record.line}: {rate} has no value.")
        stated = {
            name: " ".join(filter(None, (sheet.text(record, key) for key in keys)))
            for name, keys in _CONDITIONS.items()
        }
        stated["state"] = stated["state"].lower()
        read = {name: _measure(sheet, record, key, name) for key, name in measures.items()}
        known = {name: value for name, value in read.items() if value is not None}
        runs.append(Run(record.line, int(concurrency), throughput, stated, known))
    used = {level, rate, *measures, *(key for keys in _CONDITIONS.values() for key in keys)}
    return compare(runs, _THROUGHPUT[rate]), [key for key in sheet.columns if key not in used]


def _measure_name(column: str) -> str | None:
    if column in _COUNTS:
        return column
    return _TIMES.get(time_unit(column)[0]) or _SHARES.get(column.removesuffix("_percent"))


def _measure(sheet: Sheet, record: Record, column: str, name: str) -> float | None:
    if name in _TIMES.values():
        return sheet.milliseconds(record, column)
    value = sheet.number(record, column, units=("%",))
    if value is None or name in _COUNTS:
        return value
    if not column.endswith("_percent") and sheet.unit_in(record, column) != "%":
        raise sheet.error(record, column, f"has no unit. Give 0 to 100, as {column}_percent")
    if value > 100:
        raise sheet.error(record, column, "is over 100%")
    return value / 100
