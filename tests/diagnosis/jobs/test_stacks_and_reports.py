"""Culprits from stacks, `torchfrtrace` and `ncclras`. The inputs are model-labelled."""

import pytest

from tests.diagnosis.support import diagnose
from tests.support.dumps import init_lines
from tests.support.job_logs import named

RECORD = "wrapper (torch/distributed/elastic/multiprocessing/errors/__init__.py:345)"


def py_spy(pid, *frames):
    lines = "".join(f"    {frame}\n" for frame in (*frames, RECORD, "<module> (train.py:9)"))
    return (
        f"Process {pid}: python train.py\nPython v3.12.3 (/usr/bin/python3.12)\n\n"
        f'Thread {pid} (idle): "MainThread"\n{lines}'
        f'Thread 99 (idle): "Thread-1"\n    wait (threading.py:359)\n'
    )


def test_the_odd_stack_is_found_by_its_process_and_equal_ones_are_folded():
    waiting = "all_reduce (torch/distributed/distributed_c10d.py:2806)"
    worker = py_spy(8001, "_worker_loop (torch/utils/data/_utils/worker.py:315)")
    stacks = [py_spy(7000 + n, "save (ckpt.py:4)" if n == 2 else waiting) for n in range(8)]
    paste = "root@gpu-01:~# ./stacks.sh\n" + "".join(stacks) + worker
    found = diagnose(paste, init_lines(16), symptom="Training hangs")
    assert [(each.rank, each.host) for each in found.culprits] == [(10, "gpu-01")]
    assert "`save` (ckpt.py:4)" in found.leading.observation
    assert [(s.count, s.ranks) for s in found.instruments.job_map.stacks] == [
        (1, "10"),
        (7, "8-9,11-15"),
    ]
    assert named(paste, init_lines(16)) == []  # Nothing says that the job has stopped.
    assert "Process 7002 is in `save`" in diagnose(paste, symptom="It hangs").leading.observation


def test_a_rank_that_the_launcher_forked_is_not_taken_for_the_launcher():
    fork = "_bootstrap (multiprocessing/process.py:314)"
    agent = "run (torch/distributed/elastic/agent/server/api.py:717)"
    waiting = "all_reduce (torch/distributed/distributed_c10d.py:2806)"
    stacks = [
        py_spy(7000 + n, "save (ckpt.py:4)" if n == 2 else waiting, fork, agent) for n in range(8)
    ]
    loader = "_worker_loop (torch/utils/data/_utils/worker.py:315)"
    helpers = py_spy(6999, agent) + py_spy(8001, loader, fork, "fit (train.py:3)", fork, agent)
    paste = "root@gpu-01:~# ./stacks.sh\n" + "".join(stacks) + helpers
    found = diagnose(paste, init_lines(16), symptom="Training hangs")
    assert [each.rank for each in found.culprits] == [10]
    assert [each.count for each in found.instruments.job_map.stacks] == [1, 7]


def test_of_ranks_that_all_wait_the_one_in_another_call_is_named():
    def paste(*odd):
        calls = (
            f"{'barrier' if n in odd else 'all_reduce'} (torch/distributed/distributed_c10d.py:{4000 if n in odd else 2806})"
            for n in range(8)
        )
        return "root@gpu-01:~# ./stacks.sh\n" + "".join(
            py_spy(7000 + n, call) for n, call in enumerate(calls)
        )

    found = diagnose(paste(5), init_lines(16), symptom="Training hangs")
    assert [each.rank for each in found.culprits] == [13]
    assert found.leading.cause == "application.collective-mismatch"
    for no_minority in (paste(), paste(0, 1, 2, 3)):
        assert named(no_minority, init_lines(16), symptom="Training hangs") == []


def traced(group, expected, missing):
    return (
        f"Not all ranks joining collective, sequence number: 12\ninternal record id: 30\n"
        f"group info: {group}:undefined\ncollective: nccl:all_reduce\nmissing ranks: {missing}\n"
        f"input sizes: [[4]]\nworld size: {len(expected)}\nexpected ranks: {expected}\n"
    )


def test_torchfrtraces_missing_rank_is_a_victim_if_it_waits_in_another_group():
    assert named(traced(4, {0, 2}, {2}) + traced(2, {2, 3}, {3})) == [(3, None)]


@pytest.mark.parametrize(("listed", "culprit"), [([2], 2), ([1, 2, 3], 0)])
def test_torchfrtrace_blames_the_many_when_the_first_rank_is_the_odd_one(listed, culprit):
    errors = ", ".join(
        f"Culprit rank {rank}; Error type: COLLECTIVE_TYPE_MISMATCH, Expected collective type: 'a' "
        "does not match found collective type: 'b'"
        for rank in listed
    )
    report = "Collective sequence number: 9 has errors\nexpected ranks: {0, 1, 2, 3}\nerror msg: "
    found = diagnose(report + errors)
    assert [each.rank for each in found.culprits] == [culprit]
    assert found.leading.cause == "application.collective-mismatch"


RAS = """\
  Nodes  Processes         GPUs  Processes     GPUs
(total)   per node  per process    (total)  (total)
      2          8            1         16       16
    0         1         2         8        16        16   RUNNING  MISMATCH
    1         2         1         8         8        16   RUNNING  MISMATCH
"""


def lagging(group, *ranks):
    lines = (
        f"  Rank {n} -- GPU {n % 8} managed by process 700{n % 8} on node 192.0.2.8\n"
        for n in ranks
    )
    return (
        f"#{group}-0 (a{group}) MISMATCH\n  Communicator ranks have different AllReduce operation counts\n"
        f"  7 ranks have launched up to operation 90\n  {len(ranks)} ranks have launched up to operation 89\n"
    ) + "".join(lines)


def test_ncclras_names_a_lagging_rank_only_if_the_job_has_stopped():
    assert named(RAS + lagging(0, 11)) == []
    found = diagnose(RAS + lagging(0, 11), symptom="The job is stuck")
    assert [(each.rank, each.host, each.gpu) for each in found.culprits] == [(11, "192.0.2.8", 3)]
    assert found.leading.status == "open"
    both = RAS + lagging(0, *range(8, 16)) + lagging(1, 3)
    assert named(both, init_lines(16), symptom="stuck") == [(11, "gpu-01")]


def test_ncclras_names_a_dead_process():
    dead = "DEAD\n  1 job process is considered dead (unreachable via the RAS network)\n"
    assert named(dead + "  Process 7003 on node 192.0.2.8 managing GPU 3\n") == [
        (None, "192.0.2.8")
    ]
