import pytest

from tests.incidents.servers import postgresql_server


@pytest.fixture(scope="package")
def database_server():
    """Shared, so a test takes a `new_database()` and never stops it."""
    with postgresql_server() as server:
        yield server
