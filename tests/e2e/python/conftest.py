"""Most tests use the blocking client, which runs the async one."""

import pytest

from entaildb import blocking


@pytest.fixture
def entail(shared_server):
    """The admin's client. A warning from the server fails the test."""
    warnings = []
    with blocking.Client(
        shared_server.url, api_key=shared_server.api_key, on_warning=warnings.append
    ) as client:
        yield client
    assert warnings == []


@pytest.fixture
def db(entail, graph):
    """A handle on the test's graph."""
    return entail.graph(graph)
