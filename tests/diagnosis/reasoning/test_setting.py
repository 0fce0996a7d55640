"""The setting removes causes and checks that cannot apply, and a guess advises little."""

import json
import re

import pytest

from diagnosis.catalogue import built_in
from diagnosis.reasoning import reason
from diagnosis.render import RENDERERS
from tests.diagnosis.support import diagnose, sources, statuses
from tests.support.marks import some_of

NO_GPU = "RuntimeError: No CUDA GPUs are available\n"
TIMEOUT = (
    "[rank1]: Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)\n"
)
ONE_GPU = "$ nvidia-smi -L\nGPU 0: NVIDIA L4 (UUID: GPU-11111111-2222-3333-4444-555555555555)\n$ \n"
EXAMPLES = {
    example
    for message in built_in().messages
    for example in message.examples[:1]
    if message.signal.startswith(("app.", "cuda.", "dist.", "nvml."))
}


def commands(diagnosis):
    checks = (diagnosis.next_check, *(row.next_check for row in diagnosis.rows))
    return " ".join(check.command for check in checks if check)


@pytest.fixture(scope="module")
def read_examples():
    return {line: sources({"1.txt": f"{line}\n"}) for line in some_of(sorted(EXAMPLES), 3)}


@pytest.mark.parametrize(
    ("symptom", "out_of_place"),
    [
        ("My Slurm job fails.", "kubectl|crictl"),
        ("My pod fails.", "scontrol|sinfo|sacct"),
        ("It fails on two p5.48xlarge nodes with EFA.", "ibstat"),
        ("It fails on two nodes without InfiniBand, over TCP.", "ibstat"),
    ],
)
def test_no_known_error_gets_a_check_from_another_setting(symptom, out_of_place, read_examples):
    diagnoses = {line: reason(read, symptom=symptom) for line, read in read_examples.items()}
    assert [line for line, d in diagnoses.items() if re.search(out_of_place, commands(d))] == []


def test_the_evidence_alone_shows_the_setting():
    assert "kubectl" not in commands(diagnose(files={"slurm-77.out": NO_GPU}))
    assert "ibstat" in commands(diagnose(TIMEOUT))
    assert "ibstat" not in commands(
        diagnose("n1:7:9 [0] NCCL INFO Using network Socket\n" + TIMEOUT)
    )


def test_ollama_is_not_asked_to_import_torch():
    assert "import torch" in commands(diagnose(">>> torch.cuda.is_available()\nFalse\n"))
    asked = commands(diagnose('level=INFO msg="no compatible GPUs were discovered"\n'))
    assert ("import torch" in asked, "ollama serve" in asked) == (False, True)


def test_a_single_gpu_has_no_network_cause():
    network = {"device.network-link", "device.nvlink-error", "driver.gpudirect-unavailable"}
    assert network & set(statuses(diagnose("x\n", symptom="It is slow.")))
    assert not network & set(statuses(diagnose(ONE_GPU, symptom="It is slow.")))


def test_a_fork_is_suspected_only_with_a_sign_of_one():
    error, fork = (
        "RuntimeError: CUDA error: initialization error\n",
        "application.fork-after-cuda-init",
    )
    assert fork not in statuses(diagnose(error))
    assert statuses(diagnose(error, symptom="Only under gunicorn."))[fork] == "open"


def test_a_check_names_the_host_that_it_runs_on():
    diagnosis = diagnose(
        "ops@gpu-7:~$ ./run\nRuntimeError: CUDA error: unspecified launch failure\n"
    )
    assert (diagnosis.next_check.id, diagnosis.next_check.host) == ("kernel-log", "gpu-7")
    assert "On gpu-7." in RENDERERS["table"](diagnosis)


def test_cited_evidence_outranks_the_reporters_words():
    rows = diagnose("n1:7:9 [0] NCCL WARN wibble\n", symptom="I think it is out of memory.").rows
    cited = [bool(row.citations) for row in rows]
    assert cited == sorted(cited, reverse=True)
    assert set(cited) == {True, False}


def test_an_open_guess_says_what_would_fix_it_and_advises_nothing_drastic():
    rows = diagnose(TIMEOUT, "RuntimeError: CUDA error: unspecified launch failure\n").rows
    assert all(row.if_it_holds for row in rows)
    advice = json.dumps([(row.if_it_holds, row.containment, row.remedy) for row in rows])
    assert not re.search(r"(?i)power-cycle|reseat|replace the|drain|exclude the", advice)


@pytest.mark.parametrize(
    ("text", "state", "deeper"),
    [
        (
            "[ 9.000000] NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x22:0x56:884)\n",
            "device.init-failed",
            "driver.needs-open-modules",
        ),
        ("$ lsmod | grep nvidia\n$ \n", "driver.not-loaded", "driver.build-failed"),
    ],
)
def test_a_row_that_names_a_state_keeps_its_deeper_causes_open(text, state, deeper):
    diagnosis = diagnose(text)
    assert (statuses(diagnosis)[state], statuses(diagnosis)[deeper]) == ("supported", "open")
    assert not re.search(r"(?i)replace|another slot|vendor", diagnosis.leading.remedy)


def test_what_was_just_pasted_is_not_asked_for():
    log = "Traceback (most recent call last):\nRuntimeError: wibble in the GPU\n"
    assert "WORKLOAD_LOG" not in commands(diagnose(log))
    assert "kubectl logs" not in commands(diagnose(f"$ kubectl logs serve\n{log}"))
    xid = "[ 9.000000] NVRM: Xid (PCI:0000:3b:00): 119, Timeout waiting for RPC from GSP\n"
    assert "dmesg" not in commands(diagnose(xid))


def test_a_shared_observation_is_stated_once_and_the_unlikely_are_folded():
    diagnosis = diagnose("RuntimeError: CUDA error: unspecified launch failure\n")
    for format in ("table", "markdown"):
        shown = " ".join(RENDERERS[format](diagnosis).split())
        assert shown.count("CUDA reported") == 1
        assert diagnosis.rows[-1].cause in shown.partition("Less likely")[2]
