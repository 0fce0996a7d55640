from datetime import UTC, datetime

from diagnosis.facts.layer import Layer
from diagnosis.facts.subject import Subject
from diagnosis.reasoning import Identity, layer_states, match_rows
from tests.diagnosis.support import diagnose, statuses

GPU = "GPU 0: NVIDIA L4 (UUID: GPU-11111111-2222-3333-4444-555555555555)\n"
NO_GPU = "RuntimeError: No CUDA GPUs are available\n"


def xid(code, time="2025-03-04T02:11:09+0000", bus="3b"):
    return f"{time} n1 kernel: NVRM: Xid (PCI:0000:{bus}:00): {code}, text\n"


def test_five_hundred_repeats_are_one_row_with_a_count_and_a_span():
    log = "".join(xid(119, f"2025-03-04T02:{n // 60:02}:{n % 60:02}+0000") for n in range(500))
    (row,) = diagnose(log).rows
    assert "500 times, from 2025-03-04 02:00:00 UTC to 2025-03-04 02:08:19 UTC" in row.observation
    assert [citation.lines for citation in row.citations] == [(1, 1), (500, 500)]


def test_a_citation_deep_in_a_large_log_has_its_true_line():
    filler = "Mar  4 02:11:09 n1 systemd[1]: Started a session for some user or other.\n" * 30_000
    assert diagnose(filler + xid(79) + filler).leading.citations[0].lines == (30_001, 30_001)


def test_a_consequence_names_its_root_and_ranks_below_it():
    root, consequence = diagnose(xid(48) + xid(63)).rows
    assert (root.cause, consequence.explained_by) == ("device.uncorrectable-memory-error", root.id)


def test_a_fault_on_one_gpu_explains_nothing_on_another():
    assert not any(row.explained_by for row in diagnose(xid(48) + xid(63, bus="4c")).rows)


def test_a_working_host_rules_nothing_out_for_another():
    failing = f"ops@n1:~$ docker run --gpus all image\n{NO_GPU}"
    for host, status in (("n1", "ruled_out"), ("n2", "open")):
        diagnosis = diagnose(failing, f"ops@{host}:~$ nvidia-smi -L\n{GPU}")
        assert statuses(diagnosis)["driver.not-loaded"] == status


def test_nvidia_smi_clears_no_layer_and_cuda_starting_clears_two():
    assert set(diagnose(GPU).layers.values()) == {"unknown"}
    working = diagnose(GPU + "Test PASSED\n")
    assert [layer for layer, state in working.layers.items() if state == "clear"] == [
        "device",
        "driver",
    ]
    assert working.cleared_by["device"][0].lines == (2, 2)


def test_the_reporters_words_open_a_cause_and_never_support_it():
    (row,) = diagnose("nothing known here\n", symptom=xid(79)).rows
    assert (row.cause, row.status, row.citations) == ("device.fallen-off-bus", "open", ())


def test_an_event_before_the_window_is_old_only_if_its_cause_does_not_last():
    earlier, inside, later = (datetime(2025, 3, day, tzinfo=UTC) for day in (2, 4, 6))
    assert diagnose(xid(13), window=(inside, None)).leading.status == "supported"
    assert diagnose(xid(13), window=(later, None)).leading.status == "open"
    assert diagnose(xid(79), window=(later, None)).leading.status == "supported"
    assert diagnose(xid(79), window=(None, earlier)).leading.status == "open"


def test_a_row_keeps_its_id_when_its_subject_becomes_known():
    before = diagnose(NO_GPU, symptom="in a pod").rows
    after = diagnose(f"$ kubectl logs -n lab serve\n{NO_GPU}").rows
    stored = {row.id: Identity.of(row) for row in before}
    assert after[0].subject.pod == "serve"
    assert match_rows(stored, after)[after[0].id] == before[0].id


def test_a_stored_row_matches_neither_another_gpu_nor_a_row_for_many():
    stored = {1: Identity("device.fallen-off-bus", Subject(host="n1", bus_id="0000:3b:00.0"))}
    many = "".join(xid(79, bus=bus) for bus in ("3b", "4c", "5d", "9b"))
    assert list(match_rows(stored, diagnose(xid(79)).rows).values()) == [1]
    assert match_rows(stored, diagnose(xid(79, bus="4c")).rows) == {}
    assert match_rows(stored, diagnose(many).rows) == {}


def test_an_answered_check_is_not_proposed_again():
    first = diagnose("RuntimeError: CUDA error: unspecified launch failure\n")
    answered = f"$ {first.next_check.command}\n[ 1.000000] nvidia: loading\n$ \n"
    second = diagnose("RuntimeError: CUDA error: unspecified launch failure\n", answered)
    assert first.next_check.id == "kernel-log"
    assert second.next_check.id != "kernel-log"


def test_a_persons_decision_counts_for_the_layer():
    rows = [
        (Layer.DEVICE, "confirmed", True),
        (Layer.DRIVER, "supported", True),
        (Layer.CONTAINER, "ruled_out", False),
    ]
    states = layer_states(rows, cleared=[Layer.DRIVER])
    assert list(states.values())[:3] == ["fault", "unknown", "unknown"]


def test_an_address_is_not_given_to_a_gpu_that_is_known_only_by_index():
    diagnosis = diagnose(xid(48), "index, ecc.errors.uncorrected.volatile.total\n0, 0\n5, 2\n")
    assert (diagnosis.leading.subject.bus_id, diagnosis.leading.subject.gpu_index) == (
        "0000:3b:00.0",
        None,
    )


def test_an_event_of_a_pod_that_has_since_started_is_not_supported():
    event = (
        '29m  Warning  FailedCreatePodSandBox  pod/serve  no runtime for "nvidia" is configured\n'
    )
    for state, status in (("0/1   Pending", "supported"), ("1/1   Running", "open")):
        diagnosis = diagnose(" " + event, f"serve   {state}   0   52m\n")
        assert statuses(diagnosis)["container.runtime-not-configured"] == status


def test_an_error_above_a_gpu_that_stopped_answering_is_only_open():
    error = "[ 9.000000] NVRM: uvm encountered global fatal error 0x60, requiring os reboot\n"
    gone = "Unable to determine the device handle for GPU0: 0000:09:00.0: Unknown Error\n"
    assert statuses(diagnose(error))["driver.uvm-unavailable"] == "supported"
    assert statuses(diagnose(error, gone))["driver.uvm-unavailable"] == "open"


def test_an_error_from_before_the_driver_was_reloaded_is_old_once_cuda_works():
    load = "[ 90.000000] NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.90.07\n"
    error = "[ 9.000000] NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x63:0x56:1689)\n"
    assert diagnose(error + load, "Result = PASS\n").leading.status == "open"
    assert diagnose(load + error, "Result = PASS\n").leading.status == "supported"


def test_an_unfamiliar_error_opens_causes_only_when_nothing_else_does():
    odd = "n1:7:9 [0] NCCL WARN a message from a later release\n"
    rows = diagnose(odd).rows
    assert (rows[0].cause, {row.status for row in rows}) == ("application.nccl-network", {"open"})
    assert [row.cause for row in diagnose(odd + xid(119)).rows] == ["device.firmware-timeout"]


def test_an_nvidia_smi_that_failed_is_not_asked_for_again():
    failed = (
        "$ lsmod | grep -E 'nvidia|nouveau'\n$ nvidia-smi\n"
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
    )
    found = diagnose(failed)
    assert found.leading.cause == "driver.not-loaded"
    assert found.next_check.id in ("dkms-status", "secure-boot")


def test_an_error_that_only_a_cuda_build_prints_rules_out_a_cpu_build():
    rows = diagnose("RuntimeError: No CUDA GPUs are available\n").rows
    assert {row.status for row in rows if row.cause == "application.cpu-only-build"} == {
        "ruled_out"
    }


def test_the_kernels_command_line_is_no_error():
    log = "[    0.000000] Kernel command line: console=ttyS0 reboot=k panic=1\n"
    assert diagnose(log + log.replace("Kernel c", "C")).unexplained == ()


def test_a_row_about_a_slurm_job_refers_to_that_job():
    waiting = "$ squeue\n JOBID PARTITION  NAME  USER ST  TIME  NODES NODELIST(REASON)\n  4711     train   run  dana PD  0:00      1 (QOSMaxGRESPerUser)\n"
    assert diagnose(waiting).to_json()["rows"][0]["subject_ref"] == {"kind": "job", "name": "4711"}
