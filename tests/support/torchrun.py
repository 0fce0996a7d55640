"""Runs `training_job.py` under a real torchrun, on loopback."""

import os
import subprocess
from pathlib import Path

from tests.support.servers import free_port, program

RANKS = 4


def run_job(folder, fault, culprit, has_sub_groups=False):
    """Gives each file that the job leaves, by name."""
    torchrun = program("torchrun", "", "the PyTorch lines of .ci/run")
    script = Path(__file__).with_name("training_job.py")
    command = [torchrun, "--nnodes", "1", "--nproc-per-node", str(RANKS)]
    command += ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    command += ["--local-addr", "127.0.0.1"]
    # Forked ranks need not each import PyTorch, which is most of a run. But torchrun then reports
    # only one death, so the faults that are read from its log start their ranks in the usual way.
    if has_sub_groups and fault not in ("exception", "kill"):
        command += ["--start-method", "fork", "--run-path"]
    command += [script, folder, fault, str(culprit)]
    settings = {"GLOO_SOCKET_IFNAME": "lo", "TORCH_FR_BUFFER_SIZE": "2000", "OMP_NUM_THREADS": "1"}
    with (folder / "job.log").open("w") as log:
        ended = subprocess.run(
            [*command, str(int(has_sub_groups))],
            env=os.environ | settings,
            stdout=log,
            stderr=log,
            timeout=240,
            check=False,
        )
    assert (ended.returncode == 0) == (fault == "none"), (folder / "job.log").read_text()
    return {file.name: file.read_bytes() for file in folder.iterdir()}
