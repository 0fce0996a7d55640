"""Time series as charts."""

import json

import pytest

from tests.diagnosis.support import diagnose

START = 1767603600
GPU = {"gpu": "0", "Hostname": "n1", "UUID": "GPU-11111111-2222-3333-4444-555555555555"}
POD = {"namespace": "ml", "pod": "serve"}


def ranged(name, values, **labels):
    points = [[START + 10 * at, str(value)] for at, value in enumerate(values) if value is not None]
    return json.dumps({"metric": {"__name__": name, **labels}, "values": points}) + "\n"


def charts(*texts):
    return {chart.quantity: chart for chart in diagnose(*texts).instruments.charts}


def values(chart, line=0):
    return [value for _, value in chart.lines[line][1]]


@pytest.mark.parametrize("hole", [[None, None, None], [2147483634], ["9.223372036854776e+18"]])
def test_missing_and_blank_samples_are_gaps(hole):
    drawn = charts(ranged("DCGM_FI_DEV_GPU_UTIL", [5, 6, 7, *hole, 8, 9], **GPU))
    assert values(drawn["gpu-activity"]) == [5, 6, 7, None, 8, 9]


def test_a_counter_that_restarts_gives_no_negative_rate():
    drawn = charts(ranged("vllm:request_success_total", [100, 120, 10, 40], **POD))
    assert values(drawn["requests"]) == [2, 1, 3]


def test_percentiles_come_from_the_requests_of_each_step():
    name = "vllm:e2e_request_latency_seconds_bucket"
    counts = {"1": [0, 50, 50, 150], "2": [0, 100, 100, 200], "+Inf": [0, 100, 100, 200]}
    chart = charts("".join(ranged(name, n, le=le, **POD) for le, n in counts.items()))["latency"]
    assert [values(chart, line) for line in range(3)] == [
        [1, None, 0.5],
        [1.9, None, 0.95],
        [1.98, None, 0.99],
    ]


def test_a_sticky_xid_is_no_marker_and_a_change_is():
    text = ranged("DCGM_FI_DEV_GPU_UTIL", [1] * 4, **GPU)
    text += ranged("DCGM_FI_DEV_XID_ERRORS", [48, 48, 79, 79], **GPU)
    [(at, kind, said)] = diagnose(text).instruments.markers
    assert (at, kind, said[:6]) == (START + 20, "xid", "Xid 79")


def test_a_query_log_keeps_the_three_quantities_apart_and_concludes_no_cause():
    log = "timestamp, index, memory.used [MiB], utilization.gpu [%], utilization.memory [%]\n"
    rows = ["16384 MiB, 82 %, 36 %", "16384 MiB, [N/A], [N/A]", "8192 MiB, 0 %, 0 %"]
    log += "".join(f"2026/01/05 09:00:0{at}.000, 0, {row}\n" for at, row in enumerate(rows))
    assert {quantity: values(chart) for quantity, chart in charts(log).items()} == {
        "gpu-activity": [82, None, 0],
        "memory-used": [16, 16, 8],
        "memory-activity": [36, None, 0],
    }
    assert [row for row in diagnose(log).rows if row.status == "supported"] == []


def test_dmon_without_times_is_not_put_on_the_time_axis():
    log = "# gpu    pwr  gtemp     sm    mem\n# Idx      W      C      %      %\n"
    log += "    0     70     60     90     40\n    0     71     61      -     41\n    0     72     62     92     42\n"
    chart = charts(log)["gpu-activity"]
    assert (chart.is_timed, values(chart)) == (False, [90, None, 92])


def test_repeated_scrapes_of_the_exporter_are_a_series():
    scrapes = (f'DCGM_FI_DEV_GPU_TEMP{{gpu="0",Hostname="n1"}} {60 + n}\n' for n in range(3))
    assert values(charts("".join(scrapes))["temperature"]) == [60, 61, 62]


def test_thinning_keeps_a_spike_and_a_gap():
    samples = [10] * 5000
    samples[1234], samples[3000:3010] = 99, [None] * 10
    drawn = values(charts(ranged("DCGM_FI_DEV_GPU_UTIL", samples, **GPU))["gpu-activity"])
    assert len(drawn) < 1000
    assert set(drawn) == {10, 99, None}


def test_a_second_collection_of_the_window_adds_no_second_line():
    texts = (ranged("DCGM_FI_DEV_GPU_UTIL", range(count), **GPU) for count in (5, 8))
    [(_, points)] = charts(*texts)["gpu-activity"].lines
    assert len(points) == 8


@pytest.mark.parametrize("indent", [None, 2])
def test_the_answer_of_the_api_is_read_as_curl_or_jq_prints_it(indent):
    names = ("DCGM_FI_DEV_GPU_UTIL", "DCGM_FI_DEV_GPU_TEMP")
    result = [json.loads(ranged(name, [50, 60] * 200, **GPU)) for name in names]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    drawn = charts(json.dumps(answer, indent=indent))
    assert [len(values(drawn[name])) for name in ("gpu-activity", "temperature")] == [400, 400]
