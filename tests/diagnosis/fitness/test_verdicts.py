"""Whether a node is fit, from its output alone."""

import shlex
from datetime import UTC, datetime, timedelta

import pytest

from diagnosis.catalogue import built_in
from diagnosis.facts.moment import Moment
from diagnosis.fitness.chronology import Taken
from diagnosis.fitness.judging import Circumstances, fitness_of
from diagnosis.fitness.requirements import requirements_from
from diagnosis.fitness.service_commands import service_commands
from diagnosis.rules.registry import all_rules
from tests.diagnosis.performance.outputs import gpu_burn, nccl_test
from tests.diagnosis.support import PUBLIC, diagnose, needs_public, sources
from tests.support.fitness import (
    BRAKED,
    LOADED,
    REMAP_FAILED,
    diag,
    diag_4,
    diag_json,
    dmesg,
    kernel_lines,
    named,
    prompt,
    smi_query,
    xid,
)

SMI, LOG, PASS = smi_query(), dmesg(), diag()
FAIL = diag({"GPU Memory": ["Pass - GPU: 0", "Fail - GPU: 1"]})
SHORT_BURN = gpu_burn(2).replace("60 seconds", "10 seconds")
UNTIMED_BURN = gpu_burn(2).partition("\n")[2]
FELL = ("08:30", xid(79, detail="GPU has fallen off the bus."))


def judged(*texts, files=None, since=None, in_turn=False, node=None, **required):
    """With `in_turn`, the texts were supplied an hour apart, as on a site."""
    read = sources({f"{at}.txt": text for at, text in enumerate(texts)} | (files or {}))
    start = datetime(2026, 1, 5, 12, tzinfo=UTC)
    taken = {s.id: Taken(start + timedelta(hours=at)) for at, s in enumerate(read) if in_turn}
    repairs = {None: [Moment.of(datetime.fromisoformat(since))]} if since else {}
    stated = Circumstances(requirements_from(required), repairs, taken, node)
    return fitness_of(read, built_in(), stated)


def outcome(*texts, **options):
    """The verdict, then the conditions that failed or, failing that, are still to be shown."""
    [node] = judged(*texts, **options).nodes
    failed = [each.id for each in node.conditions if each.result == "failed"]
    lacking = [e.id for e in node.conditions if e.result == "unknown" and e.is_required]
    return " ".join([node.verdict, *(failed or lacking)])


def ibstat(*states, host="n1"):
    ports = (
        f"CA 'mlx5_{at}'\n\tCA type: MT4129\n\tPort 1:\n\t\tState: {state}\n\t\tRate: 400\n"
        for at, state in enumerate(states)
    )
    return prompt("ibstat", host) + "".join(ports)


def test_a_fit_node_cites_each_condition_that_it_passed():
    [node] = judged(SMI, LOG, PASS).nodes
    assert (node.host, node.verdict, node.still_to_run) == ("n1", "fit", ())
    passed = {each.id: each for each in node.conditions if each.result == "passed"}
    assert len(passed) == 8
    assert all(each.citations for each in passed.values())
    assert "HW Slowdown" in SMI.splitlines()[passed["clocks"].citations[0].lines[0] - 1]


def test_incomplete_lists_what_is_still_to_run_with_the_test_first():
    [node] = judged("Nothing about a GPU\n").nodes
    assert node.verdict == "incomplete"
    assert [each.split(" |")[0] for each in node.still_to_run] == [
        *("dcgmi diag -r 3", "nvidia-smi -q", "sudo dmesg -T")
    ]
    assert judged(SMI, LOG).nodes[0].still_to_run == ("dcgmi diag -r 3",)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (BRAKED, "unfit clocks"),
        ({"HW Slowdown": "Active"}, "unfit clocks"),
        ({"SW Thermal Slowdown": "Active", "GPU Current Temp": "88 C"}, "unfit clocks"),
        ({"DRAM Uncorrectable": 1}, "unfit memory"),
        ({"Pending": "Yes"}, "unfit memory"),
        ({"Remapping Failure Occurred": "Yes"}, "unfit memory"),
        ({"SRAM Threshold Exceeded": "Yes"}, "unfit memory"),
        ({"GPU Recovery Action": "Reboot"}, "unfit recovery-action"),
        ({"GPU Recovery Action": "Drain P2P"}, "unfit recovery-action"),
        ({"Current : 16x": "8x"}, "unfit pcie"),
        ({"GPU Current Temp": "GPU is lost"}, "unfit gpu-count"),
        ({"Uncorrectable Error": 2, "DRAM Correctable": 5}, "fit"),
        ({"DRAM Uncorrectable": "N/A"}, "incomplete memory"),
        ({"Remapping Failure Occurred": "N/A"}, "incomplete memory"),
        ({"Current : Enabled": "Disabled"}, "incomplete memory"),
        ({"GPU Recovery Action": "N/A"}, "incomplete recovery-action"),
        ({"HW Slowdown": "N/A"}, "incomplete clocks"),
        ({"State": "N/A", "Status": "N/A"}, "incomplete nvlink"),
    ],
)
def test_a_passed_test_outweighs_no_reading_of_one_gpu(values, expected):
    assert outcome(smi_query(faults={1: values}), LOG, PASS) == expected


TESTS = {
    "failed": (FAIL, "unfit dcgm-diag"),
    "failed where no cause is known": (diag({"Targeted Stress": ["Fail - All"]}), "unfit dcgm-diag"),
    "one pasted row": ("| Pulse Test | Fail - All |\n", "unfit dcgm-diag"),
    "skipped": (diag({"Targeted Power": ["Skip - All"]}), "incomplete dcgm-diag"),
    "skipped on one GPU": (diag({"PCIe": ["Pass - GPU: 0", "Skip - GPU: 1"]}), "incomplete dcgm-diag"),
    "without EUD": (diag({"EUD Test": ["Skip - All"]}, tests=("PCIe", "GPU Memory", "EUD Test")), "fit"),
    "the quick level": (diag(tests=()), "incomplete dcgm-diag"),
    "one GPU by its command": (diag(gpus=1, command="dcgmi diag -r 3 -i 0"), "incomplete dcgm-diag"),
    "one GPU by its table": (diag(gpus=1, command=None), "incomplete dcgm-diag"),
    "both by a range": (diag(command="dcgmi diag -r 3 -i gpu:{0-1}"), "fit"),
    "filtered": (diag(command="dcgmi diag -r 3 | grep -v Fail"), "incomplete dcgm-diag"),
    "cut": ("".join(PASS.splitlines(keepends=True)[:-3]), "incomplete dcgm-diag"),
    "no engine": (prompt("dcgmi diag -r 3", "n1") + "Error: Unable to connect to host engine.\n", "incomplete dcgm-diag"),
    "another table": ("| Memory | Pass |\n| PCIe | Pass |\n", "incomplete dcgm-diag"),
    "4": (diag_4(), "fit"),
    "4, skipped under a Pass": (diag_4({("memory", 1): "Skip"}), "incomplete dcgm-diag"),
    "4, one GPU": (diag_4(gpus=[1]), "incomplete dcgm-diag"),
    "4, failed": (diag_4({("pcie", 1): "Fail"}), "unfit dcgm-diag"),
    "a burn": (gpu_burn(2), "fit"),
    "a burn with wrong values": (PASS + prompt("./gpu_burn", "n1") + gpu_burn(2, wrong=[1]), "unfit gpu-burn"),
    "a burn that hangs": (PASS + prompt("./gpu_burn", "n1") + gpu_burn(2, hung=[1]), "incomplete gpu-burn"),
    "a burn of the default length": (SHORT_BURN, "incomplete dcgm-diag"),
    "an old release's default burn": (UNTIMED_BURN.replace("GPU 0", "Run length not specified in the command line.  Burning for 10 secs\nGPU 0", 1), "incomplete dcgm-diag"),
    "a short burn by its command": (prompt("./gpu_burn -tc -m 90% 20", "n1") + UNTIMED_BURN, "incomplete dcgm-diag"),
    "a long burn by its command": (prompt("./gpu_burn -m 20 600", "n1") + UNTIMED_BURN, "fit"),
    "a long burn, then a short one": (gpu_burn(2) + SHORT_BURN, "fit"),
    "a short burn beside DCGM": (PASS + prompt("./gpu_burn", "n1") + SHORT_BURN, "fit"),
    "a short burn after a failed one": (PASS + prompt("./gpu_burn 60", "n1") + gpu_burn(2, wrong=[1]) + prompt("./gpu_burn", "n1") + SHORT_BURN, "unfit gpu-burn"),
    "a burn of one GPU": (gpu_burn(1), "incomplete dcgm-diag"),
    "collectives alone": (nccl_test(["n1"], gpus=2), "incomplete dcgm-diag"),
    "wrong sums": (nccl_test(["n1"], gpus=2, wrong=3), "unfit nccl-tests"),
    "wrong sums on two nodes": (nccl_test(["n1", "n2"], gpus=2, wrong=3), "incomplete dcgm-diag nccl-tests"),
}  # fmt: skip


@pytest.mark.parametrize("name", TESTS)
def test_only_a_whole_pass_on_every_gpu_counts(name):
    text, expected = TESTS[name]
    assert outcome(SMI, LOG, text) == expected
    is_dcgm_pass = expected == "fit" and "burn" not in name
    if "burn" not in name and "sums" not in name:
        assert (diagnose(SMI, text).layers["device"] == "clear") == is_dcgm_pass


def test_a_short_burn_is_said_to_be_too_short():
    [node] = judged(SMI, LOG, SHORT_BURN).nodes
    saying = [
        each.id for each in node.conditions if "A burn of 10 s is no pass" in each.observation
    ]
    assert saying == ["dcgm-diag", "gpu-burn"]


@pytest.mark.parametrize("indent", [2, None])
@pytest.mark.parametrize("version", [2, 3, 4])
def test_each_releases_json(version, indent):
    def result(*args, **options):
        text = diag_json(*args, version=version, indent=indent, **options)
        return next(c for c in judged(SMI, LOG, text).nodes[0].conditions if c.id == "dcgm-diag")

    assert result().result == "passed"
    assert result({("memory", 1): "Fail"}).observation == (
        "The memory test failed on GPU 1: `It went wrong`."
    )
    assert result({("memory", 0): "Skip"}).result == "unknown"
    assert result(gpus=[0]).observation == "No pass covers GPU 1."
    assert result(boards={1: 7}).observation == "No pass covers GPU 1."


def test_a_failed_test_is_seen_in_a_diagnosis_and_keeps_the_device_from_clearing():
    found = diagnose(diag({"Targeted Stress": ["Fail - All"]}), "Test PASSED\n")
    assert (found.layers["device"], found.layers["driver"]) == ("unknown", "clear")
    assert "Targeted Stress" in found.notes[0].text


LOGS = {
    "a fault since the boot": (dmesg(FELL), None, "unfit xids"),
    "a restart since": (dmesg(FELL, ("08:45", LOADED)), None, "fit"),
    "the boot before": (dmesg(booted="08:45") + dmesg(FELL, command="journalctl -k -b -1"), None, "fit"),
    "only the boot before": (dmesg(command="journalctl -k -b -1"), None, "incomplete xids"),
    "a failed remap outlasts a restart": (dmesg(("08:30", xid(64)), ("08:45", LOADED)), None, "unfit xids"),
    "a reset since": (dmesg(("08:30", xid(48))), "2026-01-05T08:40", "fit"),
    "after the repair, before a restart": (dmesg(FELL, ("08:45", LOADED)), "2026-01-05T08:10", "unfit xids"),
    "again after the repair": (dmesg(("08:10", xid(48)), ("08:50", xid(48))), "2026-01-05T08:40", "unfit xids"),
    "another clock": (dmesg(("08:30", xid(48))), "2026-01-05T08:40Z", "incomplete xids"),
    "an application's": (dmesg(("08:30", xid(13), xid(43))), None, "fit"),
    "unknown": (dmesg(("08:30", xid(999))), None, "incomplete xids"),
    "its tail": (dmesg(command="dmesg -T | tail"), None, "incomplete xids"),
    "other words": (dmesg(command="dmesg -T | grep loading"), None, "incomplete xids"),
    "no Xid found": (prompt("dmesg | grep -i xid", "n1") + prompt("exit", "n1"), None, "fit"),
    "picked lines": (kernel_lines(), None, "incomplete xids"),
}  # fmt: skip


@pytest.mark.parametrize("name", LOGS)
def test_xids_count_from_the_repair_or_else_the_restart(name):
    log, since, expected = LOGS[name]
    assert outcome(SMI, log, PASS, since=since) == expected


def test_a_later_report_ends_an_earlier_fault_and_an_earlier_one_does_not():
    def braked(at):
        return smi_query(at=at, faults={1: BRAKED})

    assert outcome(braked("08:10"), SMI + LOG + PASS) == "fit"
    assert outcome(braked("09:10"), SMI + LOG + PASS) == "unfit clocks"
    assert outcome(braked(None), smi_query(at=None), LOG, PASS) == "unfit clocks"
    files = {"before.txt": braked(None), "after.txt": smi_query(at=None) + LOG + PASS}
    assert outcome(files=files) == "fit"
    assert outcome(PASS, braked("08:10"), SMI + LOG, in_turn=True) == "incomplete dcgm-diag"


def test_a_report_of_less_does_not_end_what_it_leaves_out():
    later = prompt("nvidia-smi --query-gpu=index,temperature.gpu --format=csv", "n1")
    later += "index, temperature.gpu\n0, 30\n1, 30\n"
    assert outcome(smi_query(faults={1: REMAP_FAILED}) + later + LOG + PASS) == "unfit memory"


def test_a_swapped_board_takes_its_faults_with_it():
    before = smi_query(at="08:40", faults={1: REMAP_FAILED}) + dmesg(("08:30", xid(64)))
    after = smi_query(at="11:00", boards={1: 7}) + dmesg(booted="10:30")
    assert outcome(before, after) == "incomplete dcgm-diag"
    assert outcome(before, after + PASS) == "fit"


def test_the_old_boards_name_in_the_boot_before_does_not_displace_the_new_one():
    lines = (*named(1, 1), xid(64))
    journal = "".join(f"2026-01-05T08:30:00+0000 n1 kernel: {line}\n" for line in lines)
    earlier = prompt("journalctl -k -b -1 -o short-iso", "n1") + journal
    assert (
        outcome(dmesg(booted="10:30") + smi_query(at="11:00", boards={1: 7}) + PASS + earlier)
        == "fit"
    )


def test_a_pass_ends_a_failure_only_if_it_is_later_and_covers_that_gpu():
    assert outcome(SMI, LOG, FAIL, PASS) == "unfit dcgm-diag"
    assert outcome(PASS + FAIL + SMI + LOG) == "unfit dcgm-diag"
    assert outcome(FAIL + PASS + SMI + LOG) == "fit"
    for gpu, expected in ((0, "unfit dcgm-diag"), (1, "fit")):
        again = diag(gpus=1, command=f"dcgmi diag -r 3 -i {gpu}")
        assert outcome(FAIL, again, SMI + LOG, in_turn=True) == expected
    assert judged(SMI + LOG, FAIL, PASS, in_turn=True).nodes[0].still_to_run[0] == "nvidia-smi -q"


def test_nothing_from_before_the_stated_repair_counts():
    [node] = judged(SMI + LOG + PASS, since="2026-01-05T09:30").nodes
    assert {each.result for each in node.conditions} == {"unknown", "not-applicable"}


def test_a_gpu_that_never_came_back():
    test, after = diag(gpus=1), smi_query(1)
    assert outcome(after, LOG, test) == "fit"
    assert outcome(after, LOG, test, gpus=2) == "unfit gpu-count"
    assert outcome(after, LOG, test, gpus={"H100": 2, "L4": 1}) == "unfit gpu-count"
    assert outcome(after, LOG, test, gpus={"H10": 2}) == "fit"
    assert outcome(smi_query(at="08:10"), after + LOG + test) == "unfit gpu-count"
    assert outcome(after, dmesg(FELL, ("08:45", LOADED)), test) == "unfit gpu-count"
    assert outcome(smi_query(7), LOG, diag(gpus=7)) == "unfit gpu-count"


def test_a_mangled_count_costs_nothing():
    report = SMI.replace("Attached GPUs : 2", "Attached GPUs : 999999999999")
    assert outcome(report, LOG, PASS).startswith("incomplete")
    assert diagnose(report, PASS).layers["device"] == "unknown"


def test_ports_count_where_they_are_shown_or_required():
    assert outcome(SMI, LOG, PASS, ibstat("Active", "Active", "Down")) == "unfit ports"
    half = ibstat("Active", "Down")
    assert outcome(SMI, LOG, PASS, half) == "incomplete ports"
    assert outcome(SMI, LOG, PASS, half, active_ports=1) == "fit"
    assert outcome(SMI, LOG, PASS, half, active_ports=2) == "unfit ports"
    assert outcome(SMI, LOG, PASS, active_ports=2) == "incomplete ports"
    assert outcome(half + ibstat("Active", "Active") + SMI + LOG + PASS) == "fit"


def test_a_teams_requirements():
    assert outcome(SMI, LOG, diag_4(), dcgm_level=3) == "incomplete dcgm-diag"
    assert outcome(SMI, LOG, PASS, require=["gpu-burn"]) == "incomplete gpu-burn"
    assert outcome(SMI, PASS, waive=["xids"]) == "fit"
    assert outcome(SMI, dmesg(FELL), PASS, waive=["xids"]) == "unfit xids"
    skipped = diag({"Targeted Power": ["Skip - All"]})
    assert outcome(SMI, LOG, skipped, dcgm_level=3, dcgm_may_skip=["targeted_power"]) == "fit"
    collective = nccl_test(["n1"], 200, gpus=2)
    assert outcome(SMI, LOG, PASS, collective, min_bus_bandwidth=150) == "fit"
    assert outcome(SMI, LOG, PASS, collective, min_bus_bandwidth=300) == "unfit nccl-tests"


def test_each_node_is_judged_by_its_own_output():
    texts = SMI + LOG, smi_query(host="n2") + dmesg(host="n2") + diag(host="n2")
    both = judged(*texts)
    assert [(n.host, n.verdict) for n in both.nodes] == [("n1", "incomplete"), ("n2", "fit")]
    assert both.verdict == "incomplete"
    assert judged(*texts, node="N2").verdict == "fit"
    assert judged(texts[1], node="n3").verdict == "incomplete"


def test_a_rule_that_crashes_is_not_health(monkeypatch, caplog):
    monkeypatch.setitem(all_rules(), "device.power-fault", lambda facts: 1 / 0)
    assert outcome(SMI, LOG, PASS) == "incomplete other-faults"
    caplog.clear()


@pytest.mark.parametrize("name", ["n1; reboot", "--all", "$(id)", "gpu-[01-99]", "a,b", "", None])
def test_no_command_is_offered_for_what_is_not_plainly_one_name(name):
    assert list(service_commands(name, set(), is_fit=False)) == []


def test_the_commands_that_take_a_node_out_and_put_it_back():
    def commands(*args, **options):
        return [shlex.split(each.command) for each in service_commands(*args, **options)]

    assert commands("n1.example.com", set(), is_fit=False, faults=["GPU count", "NVLink"]) == [
        ["kubectl", "cordon", "n1.example.com"],
        ["kubectl", "drain", "n1.example.com", "--ignore-daemonsets"],
        ["scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=Unfit: GPU count, NVLink"],
    ]
    assert commands("n1", {"slurm"}, is_fit=True) == [
        ["scontrol", "update", "NodeName=n1", "State=RESUME"]
    ]
    assert commands("all", {"slurm"}, is_fit=False) == []


@needs_public
@pytest.mark.parametrize(
    ("report", "gpus", "expected"),
    [
        ("nvidia-smi-q/h200-590.48.01.txt", 1, "fit"),
        ("nvidia-smi-xml/qx-h100.xml", 8, "fit"),
        ("nvidia-smi-xml/tesla-t4.xml", 1, "fit"),
        ("nvidia-smi-q/rtx4090x8-535.154.05.txt", 8, "fit"),
        ("nvidia-smi-q/h100x8-535.161.08-power-brake.txt", 8, "unfit clocks"),
        ("nvidia-smi-q/a10-535.129.03-remapped-rows.txt", 1, "unfit memory"),
    ],
)
def test_real_reports(report, gpus, expected):
    log = (PUBLIC / "kernel-log/boot-ctime-no-xid.log").read_text()
    assert outcome((PUBLIC / report).read_text(), log, diag(gpus=gpus)) == expected


def on_the_bus(count):
    lines = (
        f"{0x18 + 0x10 * n:02x}:00.0 3D controller: NVIDIA Corporation GH100 [H100 SXM5 80GB] (rev a1)\n"
        for n in range(count)
    )
    return prompt("lspci -d 10de:", "n1") + "".join(lines)


EXPECTING = {
    "lspci": on_the_bus,
    "the node's label": lambda count: f"$ kubectl describe node n1\nName:               n1\nLabels:             nvidia.com/gpu.count={count}\n",
    "Slurm": lambda count: f"$ sinfo -N -o '%N %G %t'\nNODELIST GRES STATE\nn1 gpu:h100:{count} idle\n",
}  # fmt: skip


@pytest.mark.parametrize("source", EXPECTING)
def test_fewer_gpus_than_another_source_expects(source):
    assert outcome(SMI, LOG, PASS, EXPECTING[source](2)) == "fit"
    assert outcome(SMI, LOG, PASS, EXPECTING[source](4)) == "unfit gpu-count"
