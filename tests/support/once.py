"""Slow results that every process of one test run shares, such as a migrated database."""

import atexit
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

_VARIABLE = "TEST_RUN_FOLDER"

# pytest's first process makes the folder, and its workers inherit the name.
if _VARIABLE not in os.environ:
    os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="sixlayer-test-run-")
    atexit.register(shutil.rmtree, os.environ[_VARIABLE], ignore_errors=True)


def made_once(name, make):
    """A folder that `make(folder)` filled. The first caller makes it, while the others wait."""
    run = Path(os.environ[_VARIABLE])
    with (run / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (run / name).exists():
            # Renamed only when whole, so that a failure is met again by the next caller.
            make(unfinished := Path(tempfile.mkdtemp(dir=run)))
            unfinished.rename(run / name)
    return run / name
