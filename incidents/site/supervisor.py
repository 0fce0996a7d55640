"""Keeps the web server and the worker running, and takes them down with `sixlayer serve`.

Run as a program, this file is the child's side: `python -m incidents.site.supervisor MODULE ARGS`.
"""

import logging
import os
import runpy
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

logger = logging.getLogger(__name__)

GRACE_SECONDS = 5


class Child:
    def __init__(self, name: str, *module_and_arguments: str) -> None:
        self.name = name
        # -P keeps the current folder, which may hold anything, off the module path.
        self._command = [sys.executable, "-P", "-m", __name__, *module_and_arguments]
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        # Celery prints its farewells there, which would break a log of JSON lines.
        output = subprocess.DEVNULL if "celery" in self._command else None
        return subprocess.Popen(
            self._command, stdin=subprocess.PIPE, stdout=output, start_new_session=True
        )

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def restart(self) -> None:
        self.reap()
        self._process = self._start()

    def ask_to_stop(self) -> None:
        self._process.terminate()

    def reap(self) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_SECONDS)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


def supervise(
    programs: dict[str, list[str]], is_up: Callable[[], bool], announce: Callable[[], None]
) -> int:
    """Until a signal. Each program is a module and its arguments."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    children = [Child(name, *command) for name, command in programs.items()]
    try:
        while not is_up():
            if not children[0].is_running:
                raise SystemExit(f"sixlayer: the {children[0].name} did not start.")
            if stopping.wait(0.1):
                return 0
        announce()
        while not stopping.wait(2):
            for child in children:
                if not child.is_running:
                    logger.warning("The %s stopped; starting it again.", child.name)
                    child.restart()
        logger.warning("Stopping. Unfinished work resumes at the next start.")
    finally:
        for child in children:
            child.ask_to_stop()
        for child in children:
            child.reap()
    return 0


def _die_with_supervisor() -> None:
    # The pipe closes however the supervisor ends, kill -9 included.
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_die_with_supervisor, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
