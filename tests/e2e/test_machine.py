"""What clients and operators see when the disk stalls or fails, and when time passes."""

import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from accounts import assert_ended, make_user, try_login
from gates import cancel, execute, metric, wait_until_read
from machine import Machine

from kit import TIMEOUT_SECS, Agent, wait_until


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("machine") / "machine.so"
    source = Path(__file__).with_name("machine.c")
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", path, source], check=True)
    return path


@pytest.fixture
def machine(library, tmp_path):
    return Machine(library, tmp_path / "controls")


@pytest.fixture
def server(start_server, machine):
    return start_server({"storage.performance.admission.write.max_queued": 2}, env=machine.env)


def health(server):
    response = server.http("/health")
    return response.status, response.json()["data"]["status"]


def test_nothing_of_a_commit_shows_before_its_sync_and_health_shows_the_stall(server, machine):
    writer, reader = server.connect(), server.connect()
    writer.execute("+a(0)")
    reader.notification()
    agent = Agent(reader, "?a(X)")
    assert health(server) == (200, "healthy")
    with machine.stalled_write(writer, "+a(1)"):
        machine.skip(1)
        assert health(server) == (503, "degraded")
        assert (server.http("/live").status, server.http("/ready").status) == (200, 200)
        assert reader.rows("?a(X)") == [[0]]
        wait_until_read(writer)
        assert not (writer.replies or agent.drain() or reader.notifications)
    assert writer.reply()["errors"] == []
    agent.expect([[0], [1]])
    assert health(server) == (200, "healthy")


def test_health_shows_a_full_disk_and_recovers_with_no_write(server, machine):
    client = server.connect()
    client.execute("+a(0)")
    with machine.no_free_blocks():
        assert health(server) == (503, "degraded")
        assert server.http("/health").json()["data"]["reason"] == "disk_full"
    with machine.over_quota():
        assert client.fails("+a(1)")["code"] == "resource_exhausted"
        machine.skip(2)
        assert health(server) == (503, "degraded")
        assert server.http("/health").json()["data"]["reason"] == "writes_failing"
        assert "  Health: degraded" in client.messages(".status")
    machine.skip(2)
    wait_until(lambda: health(server) == (200, "healthy"), "the server to find room")
    client.execute("+a(2)")
    server.restart(signal.SIGKILL)
    assert server.connect().rows("?a(X)") == [[0], [2]]


def test_commit_that_has_begun_outlasts_its_deadline_and_a_cancel(server, machine):
    writer = server.connect()
    writer.execute("+a(0)")
    with machine.stalled_write(writer, "+a(1)"):
        machine.skip(31)
        writer.send(cancel("r3"))
        wait_until_read(writer)
    reply = writer.reply()
    assert (reply["id"], reply["statements"][0]["inserted"]) == ("r3", 1)
    assert writer.reply()["outcome"] == "too_late"


def test_queued_write_is_answered_at_its_deadline_or_cancel_and_never_applied(server, machine):
    first, timed, cancelled = (server.connect() for _ in range(3))
    first.execute("+a(0)")
    with machine.stalled_write(first, "+a(1)"):
        assert timed.fails("+a(2)", timeout_ms=20)["code"] == "deadline_exceeded"
        cancelled.send(execute("+a(3)", "write"), cancel("write"))
        assert (cancelled.reply()["code"], cancelled.reply()["outcome"]) == ("cancelled", "cancelled")
    assert first.reply()["errors"] == []
    assert first.rows("+a(4)\n?a(X)") == [[0], [1], [4]]


def test_write_past_max_queued_is_overloaded_and_reads_go_on(server, machine):
    first, *waiting, last = (server.connect() for _ in range(4))
    first.execute("+a(0)")
    with machine.stalled_write(first, "+a(1)"):
        for number, client in enumerate(waiting, 2):
            client.send(execute(f"+a({number})"))
            wait_until_read(client)
        refusal = last.fails("+a(9)")
        assert (refusal["code"], "write.max_queued" in refusal["message"]) == ("overloaded", True)
        assert last.rows("?a(X)") == [[0]]
    assert [client.reply()["errors"] for client in (first, *waiting)] == [[]] * 3
    assert last.rows("+a(4)\n?a(X)") == [[0], [1], [2], [3], [4]]


def test_failed_sync_is_an_unknown_outcome_and_then_read_only_until_a_restart(server, machine):
    client = server.connect()
    client.execute("+a(0)")
    agent = Agent(client, "?a(X)")
    with machine.failing_syncs():
        failure = client.fails("+a(1)\n+b(1)")
    assert (failure["code"], "rolled back" in failure["message"]) == ("outcome_unknown", False)
    for program in ("+a(2)", ".kg create other", ".user create u password viewer", ".compact"):
        assert client.fails(program)["code"] == "store_read_only"
    assert client.rows("?a(X)") == Agent(client, "?a(X)").rows == [[0]]
    assert client.rows("+a(2)\n.whatif ?a(X)") == [["+", 2]]
    assert len(client.execute(".why ?a(X)")["proof_trees"]) == 1
    assert not agent.drain()
    assert (health(server), metric(server, "store_read_only")) == ((503, "degraded"), 1)
    server.restart()
    client = server.connect()
    assert (client.rows("?a(X)"), client.rows("?b(X)")) in [([[0]], []), ([[0], [1]], [[1]])]
    client.execute("+a(2)")


def test_password_change_of_unknown_outcome_ends_the_users_credentials(server, machine):
    admin = server.connect()
    name, password = make_user(admin, grant="viewer")
    user = server.connect(login=(name, password))
    with machine.failing_syncs():
        assert admin.fails(f".user password {name} another-one")["code"] == "outcome_unknown"
    assert_ended(user)
    assert {try_login(server, name, each)["type"] for each in (password, "another-one")} == {"auth_error"}


def test_server_pings_every_thirty_seconds(server, machine):
    client = server.connect()

    def pings():
        client.ping()
        return client.wire.pings

    for count in (1, 2):
        machine.skip(20)
        assert [pings(), pings()] == [count - 1] * 2
        machine.skip(10)
        wait_until(lambda count=count: pings() == count, "a ping")


def test_head_has_ten_seconds_however_it_trickles(server, machine):
    clock = server.connect()
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECS) as slow:
        for piece, seconds in ((b"GET /health HTTP/1.1\r\n", 0), (b"A: b\r\n", 3), (b"C: d\r\n", 2)):
            slow.sendall(piece)
            machine.skip(seconds)
            clock.ping()
            clock.ping()
        assert not select.select([slow], [], [], 0)[0]
        machine.skip(5)
        slow.settimeout(2.5)
        assert slow.recv(1) == b""
