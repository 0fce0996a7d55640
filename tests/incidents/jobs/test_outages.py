"""Redis, PostgreSQL and the disk each fail under a working site, and come back."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support.marks import IS_CI
from tests.support.servers import (
    SHORT_LEASE,
    SIXLAYER,
    Site,
    is_listening,
    migrated_sqlite,
    program,
    redis,
    wait_until,
    worker_of,
)
from tests.support.shift import Shift, fetch, log_of, noise
from tests.support.team_site import TeamSite

pytestmark = pytest.mark.server


def readiness(site):
    return fetch(f"{site.url}/readyz").json()


def test_redis_is_flushed_then_down_then_hung(tmp_path, database_server):
    site = TeamSite(tmp_path, database_server.migrated_database(), **SHORT_LEASE)
    shift = Shift(site)
    with site.web(), site.process("worker") as supervisor:
        with redis(site.redis_port):
            site.wait_for_workers(1)
            os.kill(worker := worker_of(supervisor), signal.SIGSTOP)
            site.redis.client_kill_filter(_type="normal", skipme=True)
            shift.upload(log_of(2))
            assert site.redis.llen("small") == 1
            site.redis.flushall()
            os.kill(worker, signal.SIGCONT)
            shift.work()
            shift.check_nothing_is_lost()

        assert shift.upload(log_of(2))["pending"] == 1
        shift.work()
        assert readiness(site).items() >= {"ready": True, "broker": "unreachable"}.items()
        with redis(site.redis_port) as server:
            shift.check_nothing_is_lost()

            server.send_signal(signal.SIGSTOP)
            try:
                assert shift.upload(log_of(2))["pending"] == 1
            finally:
                server.send_signal(signal.SIGCONT)
            shift.check_nothing_is_lost()
            assert worker_of(supervisor) == worker


def test_postgresql_crashes_under_a_job_and_restarts(tmp_path, database_server):
    site = TeamSite(tmp_path, database_server.migrated_database(), **SHORT_LEASE)
    shift = Shift(site)
    with redis(site.redis_port), site.web(), ExitStack() as later, ExitStack() as outage:
        shift.work()
        large = shift.upload(log_of(2))["id"]
        with site.holding(large):
            later.enter_context(site.process("worker"))
            site.wait_until_held()
            outage.enter_context(database_server.down())

        refused = shift.call("POST", "", json={"title": "During"})
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "10")
        page = fetch(site.url, cookies={"sixlayer_session": "s" * 32})
        assert (page.status_code, "Try again in a moment" in page.text) == (503, True)
        assert fetch(f"{site.url}/readyz").status_code == 503
        assert fetch(f"{site.url}/healthz").status_code == 200
        assert 'sixlayer_healthy{part="database"} 0.0' in fetch(f"{site.url}/metrics").text

        outage.close()
        shift.check_nothing_is_lost()
        shift.work()
    tries = "SELECT attempt, excused FROM incidents_job WHERE kind = 'read-uploads'"
    assert site.sql(tries) == [(2, 1)]


@contextmanager
def small_disk(folder):
    """A 32 MiB filesystem that only the commands under its prefix see, and that ends with them."""
    unshare, nsenter = (program(name, "util-linux") for name in ("unshare", "nsenter"))
    script = 'mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && cat'
    command = [unshare, "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            give_up = pytest.fail if IS_CI else pytest.skip
            give_up("This account may not mount a filesystem in a namespace of its own.")
        prefix = [nsenter, f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        yield prefix, Path(f"/proc/{holder.pid}/root{folder}")


def fill(disk, *, leaving):
    free = shutil.disk_usage(disk).free
    assert shutil.disk_usage(disk).total == 32 * 2**20
    with suppress(OSError), (disk / "filler").open("ab") as filler:
        filler.write(bytes(free - leaving))


@pytest.mark.skipif(sys.platform != "linux", reason="It needs Linux's namespaces.")
def test_the_disk_fills_up_with_an_upload_waiting(tmp_path):
    (home := tmp_path / "home").mkdir()
    with small_disk(home) as (prefix, disk):
        site = Site(tmp_path, command=[*prefix, SIXLAYER], **SHORT_LEASE)
        shutil.copy(migrated_sqlite(), disk)
        shift = Shift(site)
        with site.process("web", "--port", site.port), ExitStack() as later:
            wait_until(lambda: is_listening(site.port))
            shift.work()
            large = shift.upload(noise(100_000))["id"]
            fill(disk, leaving=2**20)

            refused = shift.call("POST", f"/{large}/evidence", files={"file": log_of(3)})
            assert refused.status_code == 503
            assert "disk is full" in refused.json()["detail"]
            assert len(list((disk / "spool").iterdir())) == 1
            assert readiness(site)["disk"] == "nearly full"

            later.enter_context(site.process("worker"))
            wait_until(lambda: "waits for the disk" in site.log.read_text())
            assert shift.show(large)["pending"] == 1

            fill(disk, leaving=0)
            assert shift.show(shift.signed[0])["mark"] == "hardware-validated"
            assert "cannot write" in site.run("backup", home / "backup.zip").stderr
            assert not [*disk.glob("backup.zip"), *disk.glob(".sixlayer-*")]

            (disk / "filler").unlink()
            shift.check_nothing_is_lost()
            shift.work()
