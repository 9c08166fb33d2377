"""Fixtures. Use `client`, `connect` and `graph` on the shared server unless a test needs its own
configuration, restarts, or counts of the whole server; then use `server` or `start_server`."""

import itertools
import os
import uuid
from contextlib import ExitStack
from functools import partial

import pytest

pytest.register_assert_rewrite("kit")

from kit import ROOT, Server  # noqa: E402

# The examples that tests start import the client from this checkout.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(ROOT / "clients/python/src"), os.environ.get("PYTHONPATH")])
)


@pytest.fixture(scope="session")
def _worker_server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("shared"), {"storage.max_knowledge_graphs": 0}) as server:
        yield server


@pytest.fixture
def shared_server(_worker_server):
    """The server that a worker's tests share. If it dies, only the test that killed it fails."""
    yield _worker_server
    _worker_server.close_clients()
    try:
        _worker_server.check_health()
    except AssertionError:
        try:
            _worker_server.kill()
        finally:
            _worker_server.data_dir = _worker_server.directory / uuid.uuid4().hex
            _worker_server.start()
        raise


@pytest.fixture
def graph(shared_server):
    """The name of a fresh graph on the shared server."""
    name = f"g{uuid.uuid4().hex[:12]}"
    with shared_server.connect() as admin:
        admin.execute(f".kg create {name}")
    return name


@pytest.fixture
def connect(shared_server, graph):
    """Opens another connection to the test's graph; it takes the options of `Server.connect`."""
    return partial(shared_server.connect, graph)


@pytest.fixture
def client(connect):
    """The admin, on the test's graph."""
    return connect()


@pytest.fixture
def make_server(tmp_path):
    """Makes servers of the test's own, not yet started; it takes the options of `Server`."""
    numbers = itertools.count(1)
    with ExitStack() as cleanup:

        def make(config=None, **options):
            server = Server(tmp_path / f"server{next(numbers)}", config, **options)
            cleanup.callback(server.close)
            return server

        yield make


@pytest.fixture
def start_server(make_server):
    """As `make_server`, and starts it."""
    return lambda config=None, **options: make_server(config, **options).start()


@pytest.fixture
def server(start_server):
    """A server of the test's own, with the default configuration."""
    return start_server()
