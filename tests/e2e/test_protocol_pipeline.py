"""The order of requests and replies, deadlines and cancelling."""

import pytest
from gates import (
    ENDLESS,
    SMALL_WINDOW,
    WIDE,
    cancel,
    execute,
    facts,
    hold,
    load_gates,
    metric,
    release,
    resume,
    stall,
    types,
    wait_for_metric,
    wait_until_read,
)

from kit import Agent, wait_until

ANSWERED = "query_total_seconds_count"


@pytest.fixture
def client(client):
    load_gates(client)
    return client


def test_replies_leave_in_the_order_of_requests(client):
    hold(client)
    large = execute(facts("large", range(5000)))
    client.send({"type": "ping"}, "{", execute("?digit(7)"), cancel("nobody", "first"), large, execute("?("))
    release(client)
    replies = [client.reply() for _ in range(7)]
    expected = ["pong", "error", "result", "cancel_ack", "result", "error", "cancel_ack"]
    assert [reply["type"] for reply in replies] == expected


def test_shared_requests_overlap(server):
    client = server.connect()
    load_gates(client)
    before = metric(server, ANSWERED)
    hold(client)
    read = {"type": "read", "queries": [{"name": "q", "query": "?digit(1)"}]}
    client.send(execute("?digit("), execute("?digit(1)\n?digit(2)"), read)
    wait_for_metric(server, ANSWERED, before + 2)
    release(client)


@pytest.mark.parametrize(
    "barrier",
    [
        execute("+a(1)"),
        execute("+b(X) <- digit(X)"),
        execute("c(1)"),
        execute("?digit(1)\nc(X) <- digit(X)"),
        execute(".kg"),
        execute(""),
        execute(".subscribe s ?digit(1)"),
        {"type": "subscribe", "subscription": "s", "queries": [{"name": "q", "query": "?digit(1)"}]},
    ],
)
def test_barrier_waits_for_all_before_it_and_holds_all_behind_it(client, barrier):
    hold(client)
    client.send(barrier, execute("?digit(1)", "behind"), cancel("behind", "unstarted"))
    release(client)
    assert client.reply()["type"] in ("result", "snapshot")
    assert client.reply()["code"] == "cancelled"
    assert client.reply()["outcome"] == "cancelled"


def test_what_is_sent_behind_a_barrier_sees_it(client, graph, shared_server):
    other = graph + "_b"
    client.send(execute(f".kg create {other}"), execute("+a(1)"), execute("?a(X)"))
    assert [client.reply() for _ in range(3)][-1]["rows"] == [[1]]
    assert shared_server.connect(other).rows("?a(X)") == [[1]]


def test_long_query_holds_up_no_push(client, connect):
    agent = Agent(client, '?pad(S), S = "new"')
    hold(client)
    connect().execute('+pad("new")')
    assert agent.delta()["inserted"] == [["new"]]
    client.receive_until(lambda: any(note.get("count") == 1 for note in list(client.notifications)[2:]))
    release(client)


def test_stream_of_large_replies_holds_up_no_push(server):
    client, reader = server.connect(), server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    load_gates(client)
    client.execute("+small(0)")
    agent, witness = Agent(reader, "?small(X)"), Agent(server.connect(), "?small(X)")
    before = metric(server, ANSWERED)
    stall(reader)
    reader.send(*[execute(WIDE)] * 3)
    wait_for_metric(server, ANSWERED, before + 4)
    client.execute("+small(1)")
    witness.delta()
    agent.delta()
    assert types(reader).count("result_end") == 1  # And the kit has checked that it fell inside no reply.


def test_reply_precedes_the_pushes_of_its_write(client):
    agent = Agent(client, "?digit(X), X >= 1000")
    for n in range(1000, 1050):
        start = len(client.texts)
        client.execute(f"+digit({n})")
        agent.delta()
        seen = types(client)[start:]
        assert seen.index("result") < seen.index("subscription_delta")


def test_full_pipeline_takes_no_more_and_refuses_nothing(start_server):
    server = start_server({"http.rate_limit.ws_max_in_flight_requests": 3})
    client = server.connect()
    load_gates(client)
    client.send(execute(ENDLESS, "gate", timeout_ms=400), {"type": "ping"}, {"type": "ping"}, cancel("gate"))
    client.send(*({"type": "ping", "id": str(n)} for n in range(5000)))
    assert client.reply()["code"] == "deadline_exceeded"
    assert [client.reply().get("outcome") for _ in range(3)] == [None, None, "not_found"]
    assert [client.reply()["id"] for _ in range(5000)] == [str(n) for n in range(5000)]


def test_full_pipeline_soon_stops_reading_the_socket(client, connect):
    greedy = connect(receive_buffer=SMALL_WINDOW, notify="none")
    hold(greedy)
    greedy.send(*[{"type": "ping"}] * 15)
    with pytest.raises(TimeoutError):
        greedy.wire.send(*[" " * 100_000] * 400, timeout=0.5)


@pytest.mark.parametrize("in_flight", [2, 16])
def test_disconnect_stops_queries_and_what_had_not_started_never_runs(server, in_flight):
    client, leaver = server.connect(), server.connect()
    load_gates(client)
    leaver.subscribe("s", "?digit(X)")
    sessions = metric(server, "sessions_total")
    hold(leaver)
    leaver.send(*[execute("+digit(-1)")] * (in_flight - 1))
    wait_until_read(leaver)
    leaver.abort()
    wait_until(lambda: metric(server, "sessions_total") == sessions - 1, "the session to end", timeout=20)
    wait_for_metric(server, "subscriptions_active", 0)
    assert client.rows("?digit(-1)") == []


def test_write_that_started_outlives_its_connection(client, connect):
    agent = Agent(client, "?digit(X), X < 0")
    leaver = connect(notify="none")
    leaver.send(execute("+digit(-1)"))
    leaver.close()
    agent.expect([[-1]])


def test_request_that_fails_inside_frees_those_behind_it(start_server):
    server = start_server({"storage.performance.max_query_memory_bytes": 4 << 20})
    client = server.connect()
    load_gates(client)
    client.execute("+up(0)\n+up(Y) <- up(X), Y = X + 1")
    client.send(execute("?up(X)"), execute("+a(1)"))
    assert client.reply()["code"] == "resource_exhausted"
    assert client.reply()["errors"] == []


def test_deadline_stops_a_join_and_counts_the_wait_behind_it(client):
    client.send(execute(ENDLESS, timeout_ms=200), execute("+digit(-1)", timeout_ms=100))
    assert [client.reply()["code"] for _ in range(2)] == ["deadline_exceeded"] * 2
    read = client.request("read", queries=[{"name": "q", "query": ENDLESS}], timeout_ms=50)
    assert read["code"] == "deadline_exceeded"
    assert client.rows("?digit(-1)") == []


def test_servers_deadline_bounds_the_clients(start_server):
    server = start_server({"storage.performance.slow_query_log_ms": 100})
    load_gates(server.connect())
    server.config["storage.performance.query_timeout_ms"] = 300
    server.restart()
    query = ENDLESS.replace("digit(B)", 'Card = "SECRET", /* SECRET */ Pin = -4711.5, digit(B)')
    assert server.connect().fails(query, timeout_ms=2**64 - 1)["code"] == "deadline_exceeded"
    [line] = [line for line in server.log.splitlines() if "Slow query" in line]
    assert "?digit(A), Card = ?, Pin = -?, digit(" in line
    assert "SECRET" not in line and "4711.5" not in line


def test_cancelled_write_never_runs(client):
    hold(client)
    client.send(execute("+digit(-1)", "write"), cancel("write", "first"), cancel("write", "again"))
    release(client)
    assert client.reply()["code"] == "cancelled"
    assert client.reply() == {"type": "cancel_ack", "id": "first", "target": "write", "outcome": "cancelled"}
    assert [client.reply()["outcome"] for _ in range(2)] == ["cancelled"] * 2
    assert client.rows("?digit(-1)") == []


def test_cancel_reports_a_deadline_that_came_first(client):
    hold(client)
    client.send(execute("+digit(-1)", "write", timeout_ms=0), cancel("write", "late"))
    release(client)
    assert client.reply()["code"] == "deadline_exceeded"
    assert client.reply()["outcome"] == "cancelled"


def test_cancel_is_too_late_for_what_is_done(client, connect):
    slow = connect(receive_buffer=SMALL_WINDOW, notify="none")
    agent = Agent(client, "?digit(X), X < 0")
    stall(slow)
    slow.send(execute("+digit(-1)", "write"))
    agent.expect([[-1]])
    slow.send(cancel("write"))
    resume(slow)
    assert slow.reply()["errors"] == []
    assert slow.reply()["outcome"] in ("too_late", "not_found")  # The second if the reply left first.
    hold(client)
    client.send({"type": "ping", "id": "done"}, cancel("done", "late"))
    release(client)
    assert [client.reply().get("outcome") for _ in range(2)] == [None, "too_late"]


def test_subscribe_cannot_be_cancelled(client):
    hold(client)
    client.send(execute(".subscribe s ?digit(1)", "sub"), cancel("sub", "no"))
    release(client)
    assert client.reply()["subscribed"]["subscription"] == "s"
    assert client.reply()["outcome"] == "not_found"


def test_racing_cancel_tells_the_truth(client):
    applied = set()
    for n in range(1000, 1300):
        client.send(execute(f"+digit({n})", "write"), cancel("write"))
        reply, ack = client.reply(), client.reply()
        assert (reply.get("code") == "cancelled") == (ack["outcome"] == "cancelled")
        applied |= {n} if reply["type"] == "result" else set()
    assert {n for (n,) in client.rows("?digit(X), X >= 1000")} == applied


def test_write_past_its_deadline_no_longer_holds_up_the_reads_behind_it(server):
    client = server.connect()
    load_gates(client)
    answered = metric(server, ANSWERED)
    client.send(execute(ENDLESS, "slow"), execute("+digit(1000)", timeout_ms=20), execute("?digit(1000)"))
    wait_until(lambda: metric(server, ANSWERED) > answered, "the last query to run")
    client.send(cancel("slow"))
    assert [client.reply()["code"] for _ in range(2)] == ["cancelled", "deadline_exceeded"]
    assert client.reply()["rows"] == []


def test_full_queue_is_overloaded(start_server):
    server = start_server(
        {"storage.performance.num_threads": 1, "storage.performance.admission.interactive.max_queued": 1}
    )
    client = server.connect()
    load_gates(client)
    client.send(*(execute(ENDLESS, str(n), timeout_ms=300) for n in range(6)))
    assert {client.reply()["code"] for _ in range(6)} == {"deadline_exceeded", "overloaded"}
