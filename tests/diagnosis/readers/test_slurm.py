import pytest

from diagnosis.checks import slurm
from diagnosis.facts.base import Listing
from diagnosis.facts.slurm import GresConfig, SlurmJob, SlurmNode, SlurmRequest
from diagnosis.readers.slurm.gres import gpus_in
from tests.diagnosis.support import PUBLIC, facts_in, needs_public


def public(name, kind):
    return facts_in((PUBLIC / "slurm" / name).read_text(), kind)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gpu", (1, ())),
        ("gpu:2", (2, ())),
        ("gpu:a100:4(S:0-1)", (4, ("a100",))),
        ("gpu:1g.5gb:7,gpu:a100:1", (8, ("1g.5gb", "a100"))),
        ("cpu=8,gres/gpu=4,gres/gpu:a100=4", (4, ("a100",))),
        ("(null)", (0, ())),
    ],
)
def test_the_spellings_of_gpus(text, expected):
    assert gpus_in(text) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--gres=gpu:a100:2", (2, 2)),
        ("--gpus=16", (16, None)),
        ("--gpus=16 --nodes=2", (16, 8)),
        ("--gpus-per-task=2 --ntasks-per-node=4", (2, 8)),
        ("--time=1:00:00", (0, None)),
    ],
)
def test_a_batch_script_s_request(options, expected):
    (request,) = facts_in(f"#!/bin/bash\n#SBATCH {options}\npython train.py\n", SlurmRequest)
    assert (request.gpus, request.gpus_per_node) == expected


def test_an_sbatch_line_does_not_show_that_its_script_asks_for_nothing():
    assert facts_in("$ sbatch -p gpu train.sh\n", SlurmRequest) == []


def test_scontrol_show_node():
    (node,) = facts_in(
        "NodeName=gn01 Arch=x86_64\n   CPUAlloc=60 CPUTot=64\n   Gres=gpu:a100:4\n"
        "   RealMemory=512000 AllocMem=500000\n   State=MIXED+DRAIN\n"
        "   CfgTRES=cpu=64,gres/gpu=4\n   AllocTRES=cpu=60,gres/gpu=1\n"
        "   Reason=Kill task failed [root@2025-03-03T06:00:00]\n",
        SlurmNode,
    )
    assert (node.gpus, node.gpus_used, node.free_cpus, node.free_memory_mib) == (4, 1, 4, 12000)
    assert (node.state, node.reason) == ("mixed+drain", "Kill task failed")


def test_gres_conf_counts_device_files():
    text = "Name=gpu File=/dev/nvidia[0-2,5]\nName=gpu File=/dev/nvidia6\n#Name=gpu File=/dev/x\n"
    assert [config.gpus for config in facts_in(text, GresConfig)] == [5]


def test_squeue_keeps_a_reason_with_spaces():
    (job,) = facts_in(
        "JOBID PARTITION NAME USER ST TIME NODES NODELIST(REASON)\n"
        "  41 gpu train ana PD 0:00 1 (ReqNodeNotAvail, UnavailableNodes:gn01)\n",
        SlurmJob,
    )
    assert (job.subject.job, job.state, job.partition) == ("41", "PENDING", "gpu")
    assert job.reason == "ReqNodeNotAvail, UnavailableNodes:gn01"


def test_sacct_s_ruled_columns():
    (job,) = facts_in(
        "JobID             State\n------------ ----------\n41.batch     OUT_OF_ME+\n", SlurmJob
    )
    assert (job.subject.job, job.state) == ("41", "OUT_OF_MEMORY")


@needs_public
def test_the_public_sinfo_outputs():
    node = public("sinfo-all-fields.txt", SlurmNode)[0]
    assert (node.names, node.state, node.reason, node.gpus) == (
        "node0201",
        "drained*",
        "replace",
        8,
    )
    assert [each.state for each in public("sinfo.json", SlurmNode)[:3]] == [
        "mixed",
        "idle",
        "allocated",
    ]


@needs_public
def test_the_public_squeue_output():
    jobs = public("squeue.txt", SlurmJob)
    assert [job.subject.job for job in jobs[:2]] == ["45704744", "42953390_320"]
    assert jobs[0].state == "RUNNING"


@needs_public
def test_the_public_scontrol_outputs():
    (request,) = public("scontrol-job-multi-node.txt", SlurmRequest)
    assert (request.subject.job, request.gpus, request.gpus_per_node) == ("8401413", 64, 8)
    assert public("scontrol-partitions.txt", Listing)[0].names == ("partition1",)


@needs_public
def test_the_public_sacct_outputs():
    job = public("sacct.txt", SlurmJob)[0]
    assert (job.subject.job, job.state) == ("8012944_24093", "COMPLETED")
    assert public("sacct-multiline.txt", SlurmJob)


LONG_TYPE = "gpu:nvidia_rtx_pro_6000_blackwell_server_edition"


@pytest.mark.parametrize(
    "output",
    [
        # The cell runs into the next one.
        f"{'NODELIST':20}{'GRES':20}STATE\n{'gpu01':20}{LONG_TYPE[:20]}idle\n",
        # What is left of `gpu:a100:16` looks whole.
        "NODELIST  GRES      STATE\ngpu01     gpu:a100:1idle\n",
        "NODELIST  GRES       STATE\ngpu01     gpu:a100:1 idle\n",
        "$ sinfo -o '%N %T %10G'\nNODELIST STATE GRES\ngpu01 idle gpu:a100:1\n",
        "$ sinfo -O NodeList,StateLong,Gres\nNODELIST STATE GRES\ngpu01 idle gpu:a100:2,gpu:h10:1\n",
        # Only its shape shows the cut.
        "NODELIST STATE GRES\ngpu01 idle gpu:a100:2(S:0),gpu:h1\n",
    ],
)
def test_no_gpus_are_counted_from_a_cut_field(output):
    [node] = facts_in(output, SlurmNode)
    assert (node.names, node.state, node.gpus, node.gpu_types) == ("gpu01", "idle", None, ())


def test_whole_fields_are_counted_whatever_their_length():
    output = (
        f"$ {slurm.NODES.command}\nNODELIST|PARTITION|STATE|GRES|GRES_USED|REASON\n"
        f"gpu01|gpu*|drained|{LONG_TYPE}:8(S:0-1)|{LONG_TYPE}:2(IDX:0-1)|Xid 79 | ticket 12\n"
    )
    [node] = facts_in(output, SlurmNode)
    assert (node.gpus, node.gpus_used, node.reason) == (8, 2, "Xid 79 | ticket 12")


def test_a_nodes_state_is_read_from_a_fragment_without_its_gres():
    fragment = "   State=IDLE+DRAIN ThreadsPerCore=1\n   Reason=Low RealMemory [slurm@2025-03-02]\n"
    [node] = facts_in(fragment, SlurmNode)
    assert (node.state, node.reason, node.gpus) == ("idle+drain", "Low RealMemory", None)


@pytest.mark.parametrize(
    ("command", "row", "expected"),
    [
        ("sinfo -N -h", "gpu07      1  train* drain", ("gpu07", "drain", None)),
        ("sinfo | grep gpu", "train*   up   infinite   2   idle gpu[01-02]", ("gpu[01-02]", "idle", None)),
        ("sinfo | grep h100", "h100   up   infinite   1   down node7", ("node7", "down", None)),
        ("sinfo -lN | grep a100", "node7   1   a100   idle", ("node7", "idle", None)),
        ("sinfo -h -O Partition,NodeList,StateCompact", "a100   node7   idle", ("node7", "idle", None)),
        ("sinfo -N -h -o '%P %N %t %G'", "a100 node7 mix gpu:a100:4", ("node7", "mix", 4)),
        ("sinfo -h -o '%N %G %t'", "gpu07 gpu:h100:8 mix", ("gpu07", "mix", 8)),
    ],
)  # fmt: skip
def test_sinfo_without_its_header(command, row, expected):
    [node] = facts_in(f"$ {command}\n{row}\n", SlurmNode)
    assert (node.names, node.state, node.gpus) == expected
