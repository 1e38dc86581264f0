import pytest

from tests.ledger.conftest import postgres  # noqa: F401
from tests.server.harness import Gate


@pytest.fixture(scope="session")
def gate(tmp_path_factory):
    """One real server for all the tests that can share it. Each keeps to model names of its own."""
    with Gate(tmp_path_factory.mktemp("gate")).started() as started:
        yield started


@pytest.fixture
def name(request):
    """A model name that no other test uses."""
    return request.node.name
