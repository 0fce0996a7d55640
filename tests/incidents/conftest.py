import pytest


@pytest.fixture(autouse=True)
def spool(settings, tmp_path):
    settings.SIXLAYER_SPOOL = tmp_path / "spool"
    return settings.SIXLAYER_SPOOL
