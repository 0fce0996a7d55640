import pytest

from diagnosis.workload_files.ci_evidence import fault_in
from tests.diagnosis.support import sources


@pytest.mark.parametrize(
    "said",
    [
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.",
        "No devices were found",
        "Failed to initialize NVML: Unknown Error",
    ],
)
def test_a_snapshot_that_reached_no_gpu_is_the_runners_fault(said):
    files = sources({"gpu.txt": f"{said}\n"})
    assert "nvidia-smi failed" in fault_in([], files).reason
    assert not fault_in(files, []).reason  # A test may print it on purpose.
