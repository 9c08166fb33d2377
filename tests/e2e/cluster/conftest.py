"""Clusters on one NATS server. `make e2e-cluster` tries three, under faults."""

import itertools
import uuid
from contextlib import ExitStack

import pytest

from kit.cluster import Cluster
from kit.nats import NatsServer


@pytest.fixture(scope="session")
def shared_nats(tmp_path_factory):
    server = NatsServer(tmp_path_factory.mktemp("nats"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_nats(tmp_path, cleanup):
    """Starts a NATS server of the test's own; it takes the options of `NatsServer`."""

    def start(*settings, **options):
        server = NatsServer(tmp_path / "nats", *settings, **options)
        cleanup.callback(server.stop)
        server.start()
        return server

    return start


@pytest.fixture
def make_cluster(tmp_path, shared_nats, cleanup):
    """Makes a cluster with no nodes yet, under a name of its own and with a short lease."""
    numbers = itertools.count(1)

    def make(config=None, nats=shared_nats, **options):
        config = {"cluster.name": uuid.uuid4().hex[:12], "cluster.lease_ms": 1000, **(config or {})}
        return cleanup.enter_context(Cluster(tmp_path / f"cluster{next(numbers)}", [nats], config, **options))

    return make


@pytest.fixture
def pair(make_cluster):
    """A leader and a follower. The lease is long, so that a slow machine does not change their roles."""
    return make_cluster({"cluster.lease_ms": 8000}).start(2)
