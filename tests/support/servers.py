"""Real servers on loopback, each started by a test and stopped by it."""

import os
import pickle
import pwd
import random
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path

import psycopg
import pytest

from tests.support.forking import Forked, run_forked
from tests.support.marks import IS_CI
from tests.support.once import made_once

SIXLAYER = str(Path(sys.executable).with_name("sixlayer"))
ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
KUBERNETES = TOOLS / "kubernetes"
PATIENCE_SECONDS = 120
# For a test that waits for a lease to run out, or for the sweep that finds a lost job.
SHORT_LEASE = {"SIXLAYER_LEASE_SECONDS": "4"}

# Each process of a parallel run has a thousand of its own, and starts anywhere in them.
_first = 10_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw19")[2:]) % 20)
_ports = (_first + n % 1000 for n in count(random.randrange(1000)))


def program(name, package, install="apt-get install"):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, TOOLS.glob("*/bin"))]
    folders += map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    give_up = pytest.fail if IS_CI else pytest.skip
    return give_up(f"{name} is missing. Install it with: {install} {package}")


def free_port():
    """Below the range that the kernel gives to clients, which could take it before it is bound."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(_ports))):
            return port


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition, seconds=PATIENCE_SECONDS):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
    return result


def running(command, **options):
    return _stopped_afterwards(subprocess.Popen(command, **options))


@contextmanager
def _stopped_afterwards(process):
    with process:
        try:
            yield process
        finally:
            # Not Ctrl-C: under a test run in the background, programs inherit ignoring it.
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(30)
            process.kill()


def children_of(pid):
    """Each child's id and command line."""
    table = subprocess.check_output(["ps", "-Awwo", "pid=,ppid=,command="], text=True)
    rows = (line.split(maxsplit=2) for line in table.splitlines())
    return {int(child): command for child, parent, command in rows if int(parent) == pid}


def worker_of(process, queue="small"):
    """The id of the process that serves that queue, once it has started."""

    def find():
        children = children_of(process.pid).items()
        return next((pid for pid, title in children if f" {queue}@" in title), None)

    return wait_until(find)


def kill_all(process):
    """kill -9 of a supervisor and all that it runs, so that none of them can tidy up."""
    for child in children_of(process.pid):
        os.killpg(child, signal.SIGKILL)
    process.kill()
    process.wait()


def migrated_sqlite():
    """The file of a new site's database. Migrating takes seconds, so a run does it once."""

    def migrate(folder):
        assert Site(folder).run("verify").returncode == 0

    return made_once("migrated", migrate) / "home" / "sixlayer.sqlite3"


class Site:
    """`command` is the program to run as `sixlayer`. Without one, each process is forked."""

    def __init__(self, folder, command=(), **environment):
        folder.mkdir(exist_ok=True)
        self.home, self.log, self.port = folder / "home", folder / "serve.log", free_port()
        self.url, self.command = f"http://127.0.0.1:{self.port}", list(command)
        inherited = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
        self.environment = inherited | {"SIXLAYER_HOME": str(self.home)} | environment

    def skip_migrating(self):
        """Migrating is most of a first start."""
        if "DATABASE_URL" not in self.environment and not self.home.exists():
            self.home.mkdir()
            shutil.copy(migrated_sqlite(), self.home)

    def run(self, *arguments, **options):
        if not self.command:
            return run_forked(arguments, env=self.environment, **options)
        usual = {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
        return subprocess.run([*self.command, *arguments], env=self.environment, **usual | options)

    def call(self, function, *arguments):
        """Runs a function of the tests in a process that has opened this site."""
        self.skip_migrating()
        options = {"input": pickle.dumps(arguments), "env": self.environment, "cwd": ROOT}
        if self.command:
            python = [*self.command[:-1], sys.executable, "-m", "tests.support.inside_site"]
            result = subprocess.run([*python, function], capture_output=True, **options)
        else:
            main = "tests.support.inside_site:main"
            result = run_forked([function], function=main, text=False, **options)
        assert result.returncode == 0, result.stderr.decode()
        return pickle.loads(result.stdout)

    def link_for(self, name, team, role="admin"):
        self.skip_migrating()
        return self.run("user", "add", name, "--team", team, "--role", role).stdout.strip()

    @property
    def printed_link(self):
        return re.search(r"http://\S+token=\S+", self.log.read_text())[0]

    @contextmanager
    def serving(self, *arguments, migrates=False):
        if not migrates:
            self.skip_migrating()
        self.log.write_text("")
        with self.process("serve", "--port", self.port, *arguments) as process:
            wait_until(lambda: "is serving" in self.log.read_text() or process.poll() is not None)
            assert process.poll() is None, self.log.read_text()
            yield process

    @contextmanager
    def process(self, *arguments):
        """`web` or `worker`, which may not be ready yet."""
        with self.log.open("a") as log:
            if self.command:
                command = [*self.command, *map(str, arguments)]
                process = subprocess.Popen(command, env=self.environment, stdout=log, stderr=log)
            else:
                streams = os.devnull, self.log, self.log
                process = Forked("incidents.cli:main", arguments, self.environment, *streams)
        with _stopped_afterwards(process):
            yield process


@contextmanager
def redis(port, *options):
    command = [
        program("redis-server", "redis-server"),
        "--bind",
        "127.0.0.1",
        "--port",
        str(port),
        "--save",
        "",
        *options,
    ]
    with running(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: is_listening(port))
        yield process


class PostgreSQL:
    def __init__(self, folder):
        self.folder, self.port, self._process = folder, str(free_port()), None
        self.url = f"postgresql://sixlayer@127.0.0.1:{self.port}/postgres"
        self._options = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            self._options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(folder, self._options["user"], -1)
        arguments = ["-U", "sixlayer", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        initdb = program("initdb", "postgresql")
        subprocess.run([initdb, "-D", folder, *arguments], check=True, **self._options)

    def start(self):
        postgres, is_ready = (program(name, "postgresql") for name in ("postgres", "pg_isready"))
        address = ["-h", "127.0.0.1", "-p", self.port]
        command = [postgres, "-D", self.folder, *address, "-k", self.folder, "-F"]
        self._process = subprocess.Popen(command, **self._options)
        wait_until(lambda: subprocess.run([is_ready, "-q", *address]).returncode == 0)

    def crash(self):
        """Without a checkpoint, so that the next start recovers from its log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    @contextmanager
    def down(self):
        self.crash()
        try:
            yield
        finally:
            self.start()

    def migrated_database(self):
        """A copy of one that was migrated once, since migrating is most of a first start."""
        return self.new_database(f"TEMPLATE {self._template}")

    @cached_property
    def _template(self):
        url = self.new_database()
        with tempfile.TemporaryDirectory() as folder:
            assert Site(Path(folder), DATABASE_URL=url).run("verify").returncode == 0
        return url.rpartition("/")[2]

    def new_database(self, options=""):
        name = f"site_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} {options}")
        return self.url.removesuffix("postgres") + name


@contextmanager
def postgresql_server():
    with tempfile.TemporaryDirectory() as folder:
        server = PostgreSQL(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def postgresql():
    with postgresql_server() as server:
        yield server.url


def settings_for(database, request):
    """A site's environment for "sqlite" or "postgresql". Only the second starts a server."""
    if database == "sqlite":
        return {}
    return {"DATABASE_URL": request.getfixturevalue("database_server").migrated_database()}
