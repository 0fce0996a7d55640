"""How the host's faults rank beside each other, and what the kernel-log check lets through."""

import subprocess

import pytest

from diagnosis.checks.host import KERNEL_LOG
from tests.diagnosis.support import diagnose, statuses

XID = "[ 9.000000] NVRM: Xid (PCI:0000:{}:00): {}\n"
REBOOT = "154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)"


def test_a_specific_fault_explains_the_reset_that_every_gpu_then_asks_for():
    log = XID.format("3b", "79, GPU has fallen off the bus.") + XID.format("5e", REBOOT)
    first, second = diagnose(log).rows[:2]
    assert first.cause == "device.fallen-off-bus"
    assert (second.cause, second.explained_by) == ("device.reset-required", first.id)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nfs: server store1 not responding, still trying", "device.storage-stall"),
        ("LustreError: 167-0: This client was evicted by work-OST0003", "device.storage-stall"),
        ("INFO: task python:4121 blocked for more than 120 seconds.", "device.storage-stall"),
        ("I/O error, dev nvme1n1, sector 88120 op 0x0:(READ)", "device.storage-stall"),
        ("mce: CPU 14: Machine Check Exception: f Bank 1", "device.host-fault"),
        ("EDAC MC3: 1 UE memory read error on DIMM#0", "device.host-fault"),
        ("watchdog: BUG: soft lockup - CPU#31 stuck for 26s!", "device.host-fault"),
        ("mlx5_core 0000:41:00.0 ens3np0: Link down", "device.network-link"),
    ],
)
def test_the_kernel_log_check_keeps_the_lines_of_faults_outside_the_driver(line, cause):
    grep = KERNEL_LOG.command.partition(" | ")[2]
    log = f"[ 8.000000] usb 1-4: new device\n[ 9.000000] {line}\n"
    kept = subprocess.run(["sh", "-c", grep], input=log, capture_output=True, text=True, check=True)
    assert "usb" not in kept.stdout
    assert cause in statuses(diagnose(f"$ {KERNEL_LOG.command}\n{kept.stdout}$ exit\n"))


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (KERNEL_LOG.command, "ruled_out"),
        ("sudo dmesg -T | grep -iE 'nvrm|xid|nvidia|nouveau|lockdown|out of memory'", "open"),
    ],
)
def test_only_a_filter_that_would_show_a_host_fault_rules_one_out(command, status):
    diagnosis = diagnose("Bus error (core dumped)\n", f"$ {command}\n$ exit\n")
    assert statuses(diagnosis)["device.host-fault"] == status


def test_an_xid_that_is_only_named_by_its_clean_up_opens_its_cause():
    log = XID.format("3b", "45, pid=9, name=python, Ch 00000001 caused by previous Xid 48")
    assert statuses(diagnose(log)) == {"device.uncorrectable-memory-error": "open"}


@pytest.mark.parametrize(
    "line",
    [
        "E: Unable to locate package python3-venv",
        "Job for redis.service failed because the control process exited with error code.",
        "redis.service: Failed with result 'exit-code'.",
    ],
)
def test_the_same_words_about_another_package_or_unit_open_no_driver_cause(line):
    assert not [row for row in diagnose(f"{line}\n").rows if row.layer == "driver"]


@pytest.mark.parametrize(
    ("count", "apart", "status"), [(150, 1, "supported"), (150, 20, "open"), (30, 1, "open")]
)
def test_corrected_pcie_errors_are_a_storm_only_when_many_come_fast(count, apart, status):
    error = "nvidia 0000:3b:00.0: PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)"
    log = "".join(f"[{1000 + n * apart}.000000] {error}\n" for n in range(count))
    assert statuses(diagnose(log))["device.correctable-error-storm"] == status


def test_a_gpu_that_lspci_shows_and_nvidia_smi_leaves_out_is_on_the_bus():
    bus = "".join(
        f"{n}8:00.0 3D controller: NVIDIA Corporation GH100 [H100 SXM5 80GB] (rev a1)\n"
        for n in range(8)
    )
    listed = "".join(
        f"GPU {n}: NVIDIA H100 80GB HBM3 (UUID: GPU-1111111{n}-2222-3333-4444-555555555555)\n"
        for n in range(7)
    )
    smi = f"ops@n1:~$ nvidia-smi -L\n{listed}"
    assert statuses(diagnose(smi))["device.not-on-bus"] == "open"
    assert (
        statuses(diagnose(f"{smi}ops@n1:~$ lspci | grep H100\n{bus}"))["device.not-on-bus"]
        == "ruled_out"
    )


@pytest.mark.parametrize(("later", "is_supported"), [(3, True), (2, False)])
def test_only_rows_remapped_during_the_samples_show_a_new_memory_error(later, is_supported):
    sample = 'DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS{{gpu="0",Hostname="n1"}} {} {}\n'.format
    found = statuses(diagnose(sample(2, 1767603600000) + sample(later, 1767603660000)))
    assert (found.get("device.uncorrectable-memory-error") == "supported") == is_supported
