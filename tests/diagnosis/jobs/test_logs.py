"""Culprits from the ranks' own log lines and their hosts' faults. The inputs are model-labelled."""

import re

import pytest

from diagnosis.catalogue import built_in
from diagnosis.checks.host import KERNEL_LOG
from diagnosis.facts.base import Message
from tests.diagnosis.support import diagnose, facts_in, statuses
from tests.support.dumps import init_lines, timeout_lines
from tests.support.job_logs import but, named, raised, summary, told


def test_the_one_silent_rank_is_named_and_nothing_is_supported():
    found = diagnose(init_lines(32) + timeout_lines(but(32, 31)))
    assert [(each.rank, each.host, each.gpu) for each in found.culprits] == [(31, "gpu-03", 7)]
    assert "supported" not in statuses(found).values()
    assert "TORCH_NCCL_DUMP_ON_TIMEOUT" in found.notes[0].text


@pytest.mark.parametrize(("host", "is_guessing"), [("gpu-01", False), ("gpu-00", True)])
def test_a_fault_on_the_culprits_host_ends_the_guesses_about_it(host, is_guessing):
    kernel = f"root@{host}:~# dmesg\n[ 9.100000] NVRM: Xid (PCI:0000:19:00): 48, An uncorrectable\n"
    found = statuses(diagnose(init_lines(16) + timeout_lines(but(16, 9)), kernel))
    assert found["device.uncorrectable-memory-error"] == "supported"
    assert (found.get("device.nic-fault") == "open") == is_guessing


def test_where_every_rank_timed_out_a_fault_on_one_of_its_hosts_names_the_culprit():
    lost = "root@{}:~# dmesg\n[ 9.1] NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus.\n".format
    log = timeout_lines(range(16))
    assert named(init_lines(16) + log, lost("gpu-01")) == [(9, "gpu-01")]
    assert named(log, lost("gpu-01")) == [(None, "gpu-01")]
    assert named(init_lines(16) + log, lost("gpu-07")) == []
    assert named(init_lines(16) + log, lost("gpu-00"), lost("gpu-01")) == []
    assert named(lost("gpu-01")) == []


def test_a_silent_host_is_named_but_scattered_silence_is_not():
    host = named(init_lines(32) + timeout_lines(but(32, *range(8, 16))))
    assert host == [(rank, "gpu-01") for rank in range(8, 16)]
    assert named(init_lines(32) + timeout_lines(but(32, 3, 17, 30))) == []
    assert named(init_lines(32) + timeout_lines([0, 1, 2])) == []


def test_counters_are_compared_only_within_one_group():
    waiting = timeout_lines([0, 1], group="5", sequence=900)
    assert named(waiting + "".join(told(rank, 40) for rank in range(8))) == []
    lagging = timeout_lines(but(8, 2, 3)) + timeout_lines([2], group="5", sequence=7)
    assert named(lagging + told(2, 89) + told(3, 89)) == [(3, None)]


def test_one_number_in_two_groups_is_no_mismatch():
    other = timeout_lines([3], "BROADCAST", group="5")
    found = diagnose(timeout_lines(range(3)) + other)
    assert "supported" not in statuses(found).values()
    assert named(timeout_lines(range(3)) + timeout_lines([3], "BROADCAST")) == [(3, None)]


def test_a_sub_communicators_numbers_do_not_place_a_rank():
    sub = (
        "gpu-01:7003:7100 [3] NCCL INFO comm 0x9 rank 3 nranks 8 cudaDev 3 nvmlDev 3 busId 1b000\n"
    )
    assert named(init_lines(16) + sub + timeout_lines(but(16, 3))) == [(3, "gpu-00")]
    assert named(sub + timeout_lines(but(16, 3))) == [(3, None)]


@pytest.mark.parametrize(
    ("call", "size", "leads"),
    [
        ("all_gather_object", "more than 1EB memory", ("application.collective-mismatch", "open")),
        ("broadcast_object_list", "900.10 GiB", ("application.collective-mismatch", "open")),
        ("all_gather_object", "9.10 GiB", ("application.gpu-out-of-memory", "supported")),
        ("all_gather", "900.10 GiB", ("application.gpu-out-of-memory", "supported")),
    ],
)
def test_an_absurd_size_from_another_rank_is_no_lack_of_memory(call, size, leads):
    error = f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {size}."
    if "EB" not in size:
        error += " GPU 2 has a total capacity of 79.14 GiB of which 2.00 GiB is free. Including "
        error += "non-PyTorch memory, this process has 77.00 GiB memory in use."
    frame = f'  File "/t/torch/distributed/distributed_c10d.py", line 3042, in {call}'
    found = diagnose(raised(2, f"{frame}\n[rank2]: {error}") + timeout_lines([0, 1, 3]))
    assert (found.leading.cause, found.leading.status) == leads


def test_a_host_whose_own_adapter_failed_is_named_unless_others_did_too():
    event = "{}:1:2 [0] NCCL WARN NET/IB : mlx5_3:1 Got async event : port error\n".format
    assert named(event("n2") + failed_against("n1", "192.0.2.9")) == [(None, "n2")]
    assert named(event("n2") + event("n3") + failed_against("n1", "192.0.2.9")) == []


def failed_against(host, peer):
    return (
        f"{host}:1:2 [0] transport/net_ib.cc:1698 NCCL WARN NET/IB : Got completion from peer "
        f"{peer}<4421> with status=12 opcode=0 len=0 vendor err 129 (Recv) hca mlx5_0\n"
    )


def test_the_end_that_failed_transfers_share_is_suspected():
    several = "".join(failed_against(f"n{number}", "192.0.2.9") for number in range(3))
    address = "n9:1:1 [0] NCCL INFO Bootstrap : Using ib0:192.0.2.9<0>\n"
    found = diagnose(address + several)
    assert [each.host for each in found.culprits] == ["n9"]
    assert (found.leading.cause, found.leading.status) == ("device.network-link", "open")
    assert found.next_check.host == "n9"
    outwards = "".join(failed_against("n1", f"192.0.2.{number}") for number in range(3))
    assert named(outwards) == [(None, "n1")]
    assert named(failed_against("n1", "192.0.2.9")) == []
    assert named(failed_against("n1", "192.0.2.9") + failed_against("n2", "192.0.2.8")) == []


def test_the_kernel_log_check_keeps_the_lines_of_storage_adapter_and_host_faults():
    keeps = re.compile(re.search("'(.*)'", KERNEL_LOG.command)[1], re.IGNORECASE)
    causes = {"device.storage-stall", "device.nic-fault", "device.host-fault"}
    for_rules = "storage.waited-on", "storage.recovered", "kernel.blocked-task", "kernel.panic"
    examples = [
        example
        for program in built_in().programs.values()
        if program.format == "kernel-log"
        for message in program.message
        if message.signal in for_rules or causes & {message.supports, *dict(message.suspects())}
        for example in message.examples
        if not re.match(r"\w+Error: \[Errno", example)
    ]
    assert len(examples) > 30
    assert [example for example in examples if not keeps.search(example)] == []


def test_a_line_that_is_cut_anywhere_is_no_mismatch():
    whole, last = timeout_lines(range(3)), timeout_lines([3]).splitlines()[0]
    for end in range(last.index("OpType"), last.index("NumelOut")):
        assert "supported" not in statuses(diagnose(whole + last[:end])).values(), last[:end]


def test_the_one_rank_whose_timeout_was_pasted_is_not_the_rows_subject():
    assert {row.subject.rank for row in diagnose(timeout_lines([118])).rows} == {None}


@pytest.mark.parametrize("prefix", ["(Worker[rank=9] pid=30) ", "Epoch 9:  0%| 1/12", "ft3/0 "])
def test_the_rank_in_the_job_is_preferred_to_that_in_a_group(prefix):
    line = timeout_lines([9]).splitlines()[0].replace("[Rank 9]", "[Rank 1]")
    assert {each.subject.rank for each in facts_in(prefix + line, Message)} == {9}


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (summary((4, "n2", 1)) + timeout_lines([0]), [(4, "n2")]),
        (timeout_lines([0]) + summary((4, "n2", 1)), []),
        ("srun: error: Node failure on n7\n", [(None, "n7")]),
        (
            init_lines(8) + "failed (exitcode: -9) local_rank: 3 (pid: 7003) of binary: p",
            [(3, "gpu-00")],
        ),
        ("  [7] finished collective #182, but didn't join collective #183", [(7, None)]),
        (
            "[rank1]: DistBackendError: [1] is setting up NCCL communicator and retrieving ncclUniqueId "
            "from [0] via c10d key-value store by key '0', but got error: keys: /default_pg/0//cuda//0",
            [(0, None)],
        ),
    ],
    ids=["exit-first", "timeout-first", "node", "no-summary", "desync", "first-collective"],
)
def test_short_excerpts(log, expected):
    assert named(log) == expected


def test_the_one_rank_that_gave_up_in_another_call_is_named():
    def gave_up(rank, call):
        lines = (
            "Traceback (most recent call last):",
            f'  File "/opt/torch/distributed/distributed_c10d.py", line 3252, in {call}',
            "RuntimeError: [gloo/transport/tcp/unbound_buffer.cc:81] Timed out waiting 8000ms for recv operation",
        )
        return "".join(f"[rank{rank}]: {line}\n" for line in lines)

    def log(*odd):
        return "".join(gave_up(r, "broadcast" if r in odd else "all_reduce") for r in range(4))

    assert named(log(2)) == [(2, None)]
    assert named(log(2, 3)) == named(log()) == []
