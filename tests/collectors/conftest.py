import pytest

from tests.collectors import prometheus, scene, slurm, sshd
from tests.kubernetes.cluster import started
from tests.web import serving


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with (
        serving(scene.kubelet, tls=True) as kubelet,
        started(tmp_path_factory.mktemp("kubernetes")) as cluster,
    ):
        scene.build(cluster, kubelet.port)
        yield cluster


@pytest.fixture
def host(tmp_path):
    with sshd.started(tmp_path / "host") as host:
        yield host


@pytest.fixture(scope="package")
def login_node(tmp_path_factory):
    with (
        slurm.started(tmp_path_factory.mktemp("slurm")) as (config, job),
        sshd.started(tmp_path_factory.mktemp("login"), SLURM_CONF=config) as host,
    ):
        host.job = job
        yield host


@pytest.fixture(scope="package")
def prometheus_url(tmp_path_factory):
    with prometheus.started(tmp_path_factory.mktemp("prometheus")) as url:
        yield url
