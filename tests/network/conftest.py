import secrets

import pytest

from tests.support import postgres


class NoServer:
    """Stands in for PostgreSQL. It is false, so `sites.install` leaves each CDM in DuckDB."""

    password = secrets.token_hex(12)

    def __bool__(self):
        return False


@pytest.fixture(scope="session")
def server(request):
    """What a folder gives away must be tested on every machine, with PostgreSQL or without."""
    return request.getfixturevalue("server") if postgres.find_binaries() else NoServer()
