"""Simulated jobs with a seeded fault, and real NCCL dumps whose culprits are known."""

import random

import pytest

from tests.diagnosis.support import PUBLIC, diagnose, needs_public, statuses
from tests.support.dumps import Op, dumps_of, grid, init_lines, pickled, stalled_job, timeout_lines


def named(found):
    return sorted(each.rank for each in found.culprits)


def of(dumps, **options):
    return diagnose(files=pickled(dumps), **options)


def seeded(seed):
    dice = random.Random(seed)
    size, width = dice.choice([(8, 2), (8, 4), (12, 3), (16, 4)])
    options = {"queued": dice.choice([0, 0, 2, 5]), "only_active": dice.random() < 0.5}
    return dice, *grid(size, width, steps=6), options


@pytest.mark.parametrize("seed", range(25))
def test_only_the_ranks_that_wait_for_nobody_are_named(seed):
    dice, groups, programs, options = seeded(seed)
    culprits, step = sorted(dice.sample(list(programs), dice.choice([1, 1, 2]))), dice.randrange(12)
    for rank in culprits:
        programs[rank] = programs[rank][:step]
    found = of(dumps_of(groups, programs, **options))
    assert named(found) == culprits
    assert (found.leading.cause, found.leading.status) == ("application.stalled-rank", "supported")


@pytest.mark.parametrize("seed", range(20))
def test_the_rank_that_called_something_else_is_named(seed):
    dice, groups, programs, options = seeded(seed)
    culprit, step = dice.choice(list(programs)), dice.randrange(3, 12)
    usual = programs[culprit][step]
    programs[culprit][step] = usual._replace(**dice.choice([{"name": "broadcast"}, {"size": 7}]))
    found = of(dumps_of(groups, programs, **options))
    # Of two ranks, only earlier calls can show which one strayed.
    can_tell = len(groups[usual.group]) > 2 or not options["only_active"]
    assert named(found) == [culprit] or not (can_tell or named(found))
    assert found.leading.cause == "application.collective-mismatch"


@pytest.mark.parametrize("seed", range(6))
def test_a_job_that_finished_or_is_running_names_nobody(seed):
    _, groups, programs, options = seeded(seed)
    dumps = dumps_of(groups, programs, **options)
    assert of(dumps).rows == ()
    for dump in dumps.values():
        for entry in dump["entries"][-1:]:
            entry.update(state="scheduled", retired=False)
    assert of(dumps).rows == ()


@pytest.mark.parametrize(("step", "group"), [(5, "3"), (9, "0"), (10, "0")])
def test_a_rank_that_called_a_group_out_of_turn_is_named_and_its_partners_are_not(step, group):
    groups, programs = grid(8, 2)
    programs[5].insert(step, Op(group, size=64 if group == "3" else 1024))
    found = of(dumps_of(groups, programs))
    assert (named(found), found.leading.cause) == ([5], "application.collective-mismatch")


def test_a_rank_that_left_no_dump_is_named_while_the_cause_stays_open():
    files = stalled_job(8, 3)
    del files["trace_3"]
    found = diagnose(files=files)
    assert named(found) == [3]
    assert "left no readable flight recorder dump" in found.leading.observation
    assert "supported" not in statuses(found).values()


def test_a_victim_that_left_no_dump_is_not_named():
    files = stalled_job(8, 3)
    del files["trace_6"]
    assert named(diagnose(files=files)) == [3]


def test_a_few_of_a_large_jobs_dumps_name_nobody():
    files = stalled_job(32, 9)
    found = diagnose(files={name: files[name] for name in ("trace_0", "trace_1")}, symptom="hangs")
    assert found.culprits == ()
    assert "Dumps of only 2 of 32 ranks" in found.leading.observation


def test_a_dump_from_an_earlier_moment_is_not_taken_for_a_late_rank():
    files = pickled(dumps_of(*grid(8, 2, steps=9)) | {4: dumps_of(*grid(8, 2, steps=3))[4]})
    found = diagnose(files=files, symptom="It hangs")
    assert found.culprits == ()
    assert "rank 4 is from an earlier moment" in found.incomplete[0].reason


def test_a_rank_that_waits_to_receive_passes_the_blame_to_its_sender():
    groups = {"0": [0, 1, 2, 3], "1": [0, 1, 2], "2": [2, 3]}
    programs = {0: [Op("1")], 1: [Op("1")], 2: [Op("2", "recv 0<-1")], 3: []}
    assert named(of(dumps_of(groups, programs))) == [3]


def all_stuck(late=None):
    dumps = dumps_of(*grid(8, 2))
    for rank, dump in dumps.items():
        dump["entries"][-1].update(state="scheduled" if rank == late else "started", retired=False)
    return pickled(dumps) | {"job.log": timeout_lines(range(8))}


def test_where_every_rank_arrived_the_network_is_suspected_and_no_rank():
    found = diagnose(files=all_stuck())
    assert found.culprits == ()
    assert statuses(found)["application.collective-mismatch"] == "ruled_out"
    assert found.leading.cause in ("application.nccl-network", "device.network-link")


def test_a_gpu_that_never_started_the_call_is_named():
    assert named(diagnose(files=all_stuck(late=6))) == [6]


def test_the_culprit_is_followed_to_its_host_whose_fault_then_leads():
    files = stalled_job(16, 13) | {"job.log": init_lines(16)}
    found = diagnose(files=files)
    (culprit,) = found.culprits
    assert (culprit.host, culprit.gpu) == ("gpu-01", 5)
    assert (found.next_check.id, found.next_check.host) == ("kernel-log", "gpu-01")

    nfs = "root@{}:~# dmesg\n[812.4] nfs: server store1 not responding, still trying\n"
    own, other = (diagnose(nfs.format(host), files=files) for host in ("gpu-01", "gpu-00"))
    assert own.leading.cause == "device.storage-stall"
    assert own.culprits[0].row == own.leading.id == own.rows[1].explained_by
    assert not any(row.explained_by for row in other.rows)
    assert other.leading.cause == "application.stalled-rank"


@needs_public
@pytest.mark.parametrize(
    ("job", "culprits", "words"),
    [
        ("gpu_error_1st", [12], "after a GPU error"),
        ("gpu_error_2nd", [9, 14], "after a GPU error"),
        ("lock_gil_1st", [9, 14], "wait for nobody"),
        ("lock_gil_2nd", [10, 15], "wait for nobody"),
    ],
)
def test_real_nccl_dumps(job, culprits, words):
    folder = PUBLIC / "flight-recorder" / job
    found = diagnose(files={file.name: file.read_bytes() for file in folder.iterdir()})
    assert named(found) == culprits
    assert words in found.leading.observation
    assert ("GPU error" in found.leading.observation) == job.startswith("gpu_error")
    assert found.incomplete == ()


@pytest.mark.parametrize(("size", "culprits"), [(4, [3]), (2, [])])
def test_in_a_first_step_called_out_of_turn_only_a_minority_is_named(size, culprits):
    """No earlier step shows which order is the usual one."""
    groups = {"0": list(range(size)), "1": list(range(size))}
    programs = {rank: [Op("0"), Op("1")] for rank in range(size)}
    programs[size - 1].reverse()
    found = of(dumps_of(groups, programs))
    assert named(found) == culprits
    assert (found.leading.cause, found.leading.status) == (
        "application.collective-mismatch",
        "supported",
    )
