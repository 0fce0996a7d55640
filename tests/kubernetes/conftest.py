import pytest

from tests.kubernetes.cluster import started


@pytest.fixture(scope="package")
def kubectl(tmp_path_factory):
    with started(tmp_path_factory.mktemp("kubernetes"), controllers="") as cluster:
        yield cluster.kubectl
