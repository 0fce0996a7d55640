"""Fixtures for real servers. Those that are slow to start are shared by a process's tests."""

import pytest

from tests.support import cluster_scene, prometheus, slurm, sshd
from tests.support.cluster import started
from tests.support.http_server import serving
from tests.support.servers import postgresql_server


@pytest.fixture(scope="session")
def database_server():
    """Shared, so a test takes a `new_database()` and stops the server only with `down()`."""
    with postgresql_server() as server:
        yield server


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with (
        serving(cluster_scene.kubelet, tls=True) as kubelet,
        started(tmp_path_factory.mktemp("kubernetes")) as cluster,
    ):
        cluster_scene.build(cluster, kubelet.port)
        yield cluster


@pytest.fixture(scope="session")
def kubectl(tmp_path_factory):
    """Of a cluster with no nodes and no controllers."""
    with started(tmp_path_factory.mktemp("kubernetes"), controllers="") as cluster:
        yield cluster.kubectl


@pytest.fixture
def host(tmp_path):
    with sshd.started(tmp_path / "host") as host:
        yield host


@pytest.fixture(scope="session")
def login_node(tmp_path_factory):
    with (
        slurm.started(tmp_path_factory.mktemp("slurm")) as (config, job),
        sshd.started(tmp_path_factory.mktemp("login"), SLURM_CONF=config) as host,
    ):
        host.job = job
        yield host


@pytest.fixture(scope="session")
def prometheus_url(tmp_path_factory):
    with prometheus.started(tmp_path_factory.mktemp("prometheus")) as url:
        yield url
