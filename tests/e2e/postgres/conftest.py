"""A database of the test's own, on a Postgres that a worker's tests share."""

import uuid
from contextlib import ExitStack

import pytest
from following import App

from kit.postgres import Postgres, lose_slots


@pytest.fixture(scope="session")
def shared_postgres():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture
def sql(shared_postgres):
    name = f"d{uuid.uuid4().hex[:12]}"
    with shared_postgres.connect() as admin:
        admin.run(f"CREATE DATABASE {name}")
    with shared_postgres.connect(name) as connection:
        yield connection
        lose_slots(connection)


@pytest.fixture
def app(sql, start_server):
    """The database beside a server, which stops first."""
    server = start_server()
    yield App(sql, server)
    server.close()


@pytest.fixture
def start_postgres():
    """For a test that restarts Postgres, or changes its settings."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(Postgres(**settings))
