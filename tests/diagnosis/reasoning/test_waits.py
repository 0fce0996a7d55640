"""A healthy cluster prints the same waits as a broken one, and then the line that ends them."""

import pytest

from tests.diagnosis.support import diagnose, statuses

SCHEDULED = "Normal   Scheduled  2m  default-scheduler  Successfully assigned ml/train to gpu-1\n"
SHORT = (
    "Warning  FailedScheduling  5m  default-scheduler  0/2 nodes are available: "
    "2 Insufficient nvidia.com/gpu.\n"
)
TIME_LIMIT = (
    "slurmstepd: error: *** JOB 4100 ON gpu01 CANCELLED AT 2025-03-02T10:14:07 "
    "DUE TO TIME LIMIT ***\n"
)
for_each_wait = pytest.mark.parametrize(
    ("wait", "end"),
    [
        (SHORT, SCHEDULED),
        (
            "Warning  FailedScheduling  3m  volcano  pod group is not ready, 1 Pending, "
            "1 minAvailable\n",
            SCHEDULED,
        ),
        (
            "waiting for nvidia container stack to be setup\n",
            "Registered device plugin for 'nvidia.com/gpu' with Kubelet\n",
        ),
        (
            'level=warning msg="failed to validate the driver, retrying after 5 seconds"\n',
            "all validations are successful\n",
        ),
        (
            "/driver-root (/ on host): nvidia-smi: not found, libnvidia-ml.so.1: not found,\n",
            "nvidia-smi returned with code 0: success, leave\n",
        ),
        (
            "srun: job 4100 queued and waiting for resources\n",
            "srun: job 4100 has been allocated resources\n",
        ),
        ("Waiting for a runner to pick up this job...\n", "Current runner version: '2.321.0'\n"),
    ],
)


@for_each_wait
def test_a_wait_that_ended_opens_nothing(wait, end):
    assert diagnose(wait + end).leading is None


@for_each_wait
def test_an_earlier_line_or_another_file_ends_no_wait(wait, end):
    assert diagnose(end + wait).leading
    assert diagnose(wait, "\n\n" + end).leading


def test_another_job_or_pod_ends_no_wait():
    assert diagnose(
        "srun: job 4100 queued and waiting for resources\n"
        "srun: job 4101 has been allocated resources\n"
    ).leading
    assert diagnose(SHORT.replace("5m  default-scheduler", "pod/serve") + SCHEDULED).leading


def test_a_time_limit_leads_unless_the_job_hung():
    assert diagnose(TIME_LIMIT).leading.cause == "allocation.preempted"
    hung = diagnose(TIME_LIMIT, symptom="Multi-node training hangs until its time limit.")
    assert hung.leading.layer == "application"
    assert "time-limit" in [note.id for note in hung.notes]


@pytest.mark.parametrize(("asked", "is_ruled_out"), [("nodes", True), ("node gn01", False)])
def test_only_a_list_of_every_slurm_node_shows_that_no_gpu_is_in_use(asked, is_ruled_out):
    queue = "$ squeue\n  JOBID PARTITION  NAME  USER ST  TIME  NODES NODELIST(REASON)\n   4100       gpu train   ana PD  0:00      1 (Resources)\n"
    node = "NodeName=gn01 Arch=x86_64 CoresPerSocket=32\n   CPUAlloc=64 CPUTot=64\n   Gres=gpu:a100:4\n   GresUsed=gpu:a100:0(IDX:N/A)\n   State=ALLOCATED ThreadsPerCore=1\n   Partitions=gpu\n   CfgTRES=cpu=64,gres/gpu=4\n   AllocTRES=cpu=64\n"
    found = diagnose(queue, f"$ scontrol -d show {asked}\n{node}")
    assert (statuses(found).get("allocation.gpus-in-use") == "ruled_out") == is_ruled_out
