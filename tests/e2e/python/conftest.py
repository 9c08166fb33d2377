"""Most tests use the blocking client, which runs the async one."""

import os

import pytest

from entaildb import blocking

# LangChain, LangGraph and the MCP SDK send traces only where these tell them to.
for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_", "OTEL_"))]:
    del os.environ[name]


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
