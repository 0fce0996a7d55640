"""Real servers on loopback, each started by a test and stopped by it."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

SIXLAYER = str(Path(sys.executable).with_name("sixlayer"))
KUBERNETES = Path(__file__).parents[2] / ".tools" / "kubernetes"
PATIENCE_SECONDS = 120


def program(name, package, install="apt-get install"):
    folders = [os.environ["PATH"], "/usr/sbin", str(KUBERNETES / "bin")]
    folders += map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up(f"{name} is missing. Install it with: {install} {package}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.1)
    return result


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(2)  # Ctrl-C, which all three servers take as "stop now"


class Site:
    def __init__(self, folder, **environment):
        self.home, self.log, self.port = folder / "home", folder / "serve.log", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.environment = inherited | {"SIXLAYER_HOME": str(self.home)} | environment

    def run(self, *arguments):
        return subprocess.run(
            [SIXLAYER, *arguments],
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def link_for(self, name, team, role="admin"):
        return self.run("user", "add", name, "--team", team, "--role", role).stdout.strip()

    @property
    def printed_link(self):
        return re.search(r"http://\S+token=\S+", self.log.read_text())[0]

    @contextmanager
    def serving(self, *arguments):
        command = [SIXLAYER, "serve", "--port", str(self.port), *arguments]
        with (
            self.log.open("w") as log,
            running(command, env=self.environment, stdout=log, stderr=log) as process,
        ):
            wait_until(lambda: "is serving" in self.log.read_text() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            yield process


@contextmanager
def redis(port):
    command = [
        program("redis-server", "redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
    ]
    with running(command, stdout=subprocess.DEVNULL):
        wait_until(lambda: is_listening(port))
        yield


@contextmanager
def postgresql():
    initdb, postgres, is_ready = (
        program(name, "postgresql") for name in ("initdb", "postgres", "pg_isready")
    )
    port = str(free_port())
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, options["user"], -1)
        subprocess.run(
            [
                initdb,
                "-D",
                folder,
                "-U",
                "sixlayer",
                "-A",
                "trust",
                "-E",
                "UTF8",
                "--no-locale",
                "--no-sync",
            ],
            check=True,
            **options,
        )
        with running(
            [postgres, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", folder, "-F"], **options
        ):
            wait_until(
                lambda: subprocess.run([is_ready, "-qh", "127.0.0.1", "-p", port]).returncode == 0
            )
            yield f"postgresql://sixlayer@127.0.0.1:{port}/postgres"
