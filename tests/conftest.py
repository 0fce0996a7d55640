"""A fixed cast: Alice and Bob respond, Vera views, Rita reviews, Ada administers, Omar is elsewhere."""

import gc
import os
import socket
import sqlite3
from contextlib import closing, contextmanager
from functools import partial

import pytest
from django.db import connection, transaction
from django.test import Client

from incidents.collectors import address_policy
from incidents.evidence.actions.add import Submission
from incidents.lifecycle.actions.incidents import Details, open_incident
from incidents.models import Role
from incidents.teams.actions.accounts import add_member
from tests.support.api_client import Api
from tests.support.marks import IS_CI
from tests.support.samples import MISSING_GPU
from tests.support.servers import migrated_sqlite

pytest_plugins = ["tests.support.interpreter", "tests.support.server_fixtures"]

# Tests that use one of these fixtures run in one process, so that its servers start only once.
GROUPS = {
    "cluster": "collectors",
    "login_node": "collectors",
    "prometheus_url": "collectors",
    "kubectl": "empty-cluster",
    "browser": "browser",
    "database_server": "postgresql",
}
# Much of their time is waiting for servers. Started first, they wait while the others compute.
SLOW = (
    *("tests/browser/", "tests/incidents/collect", "tests/incidents/jobs/", "tests/deploy/"),
    *("tests/incidents/backup/", "tests/incidents/cli/", "tests/incidents/alerts/"),
)


def pytest_xdist_auto_num_workers():
    """One more than the cores, since tests wait for servers. Each costs seconds to start."""
    return min((os.cpu_count() or 1) + 1, 8)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if not IS_CI:
        config.hook.pytest_deselected(items=[e for e in items if e.get_closest_marker("ci_only")])
        items[:] = [each for each in items if not each.get_closest_marker("ci_only")]
    for item in items:
        groups = [group for fixture, group in GROUPS.items() if fixture in item.fixturenames]
        file = item.nodeid.partition("::")[0]
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(groups[0] if groups else file))
        if groups or "host" in item.fixturenames:
            item.add_marker("server")
        if "db" in item.fixturenames or item.get_closest_marker("django_db"):
            item.add_marker("database")
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    """On SQLite, start from the run's one migrated database, so Django finds nothing to migrate."""
    if connection.vendor != "sqlite":
        yield
        return
    name = connection.settings_dict["TEST"]["NAME"] = "file:tests?mode=memory&cache=shared"
    # A database in memory lasts while any connection to it is open.
    with closing(sqlite3.connect(name, uri=True)) as memory:
        with closing(sqlite3.connect(migrated_sqlite())) as migrated:
            migrated.backup(memory)
        yield


@pytest.fixture(autouse=True)
def no_name_is_looked_up(monkeypatch):
    """Saving a target or a webhook resolves its name, and tests make names up."""
    numeric = partial(socket.getaddrinfo, flags=socket.AI_NUMERICHOST)

    def resolve(host, port, **options):
        return numeric("127.0.0.1" if host == "localhost" else host, port, **options)

    monkeypatch.setattr(address_policy, "getaddrinfo", resolve)


@pytest.fixture
def case(subtests, db):
    """`with case(name):` is a subtest whose changes are undone, so that cases share a slow setup."""

    @contextmanager
    def rolled_back(name):
        with subtests.test(str(name)), transaction.atomic():
            yield
            transaction.set_rollback(True)

    return rolled_back


@pytest.fixture
def deep_stack():
    """For input that exhausts the stack, where a finaliser of another test's garbage would fail."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def alice(db):
    return add_member("alice", team_name="gpu-ops", role=Role.RESPONDER).user


@pytest.fixture
def team(alice):
    return alice.memberships.get().team


@pytest.fixture
def bob(db):
    return add_member("bob", team_name="gpu-ops", role=Role.RESPONDER).user


@pytest.fixture
def vera(db):
    return add_member("vera", team_name="gpu-ops", role=Role.VIEWER).user


@pytest.fixture
def rita(db):
    return add_member("rita", team_name="gpu-ops", role=Role.REVIEWER).user


@pytest.fixture
def ada(db):
    return add_member("ada", team_name="gpu-ops", role=Role.ADMIN).user


@pytest.fixture
def omar(db):
    return add_member("omar", team_name="elsewhere", role=Role.ADMIN).user


@pytest.fixture
def client_of():
    def signed_in(user):
        client = Client()
        client.force_login(user)
        return client

    return signed_in


@pytest.fixture
def api_of():
    return Api


@pytest.fixture
def client(client_of, alice):
    return client_of(alice)


@pytest.fixture
def opened(alice, team):
    def open_with(paste="", *files, **details):
        submission = Submission(paste, files)
        incident = open_incident(
            team, actor=alice, details=Details(**details), submission=submission
        )
        incident.refresh_from_db()
        return incident

    return open_with


@pytest.fixture
def incident(opened):
    return opened(MISSING_GPU)
