"""The contracts of subscriptions. The kit's Agent checks seq, revision and exactness on every delta."""

import pytest
from gates import (
    SMALL_WINDOW,
    execute,
    facts,
    hold,
    load_gates,
    metric,
    new_reader,
    release,
    resume,
    stall,
    types,
    wait_for_metric,
)

from kit import Agent, ConnectionClosedError
from kit.client import named_queries

pytestmark = pytest.mark.reactive

CAP = "storage.performance.max_result_rows"


def refusal(reply):
    assert reply["type"] == "error"
    return reply["code"], reply["message"]


def subscribe_group(client, name, queries):
    return client.request("subscribe", subscription=name, queries=named_queries(queries))


def test_delta_has_its_fields(client, graph):
    revision = client.execute('+stock("bolt", 4)')["revision"]
    reply = client.subscribe("low", "?stock(S, N)")
    assert reply["subscribed"] == {"subscription": "low", "generation": 1, "revision": revision}
    revision = client.execute('-stock("bolt", 4)\n+stock("bolt", 3)')["revision"]
    assert client.push("low") == {
        "type": "subscription_delta",
        "subscription": "low",
        "generation": 1,
        "knowledge_graph": graph,
        "seq": 1,
        "revision": revision,
        "columns": ["S", "N"],
        "inserted": [["bolt", 3]],
        "retracted": [["bolt", 4]],
    }


def test_refusals_register_nothing(start_server):
    client = start_server({"http.rate_limit.ws_max_subscriptions": 3, CAP: 2}).connect()
    client.execute("+a[(1), (2), (3)]")
    client.subscribe("a-Z_0.:", {"one": "?a(1)", "two": "?a(2)"})
    for reply, code, phrase in [
        (client.fails(".subscribe a-Z_0.: ?a(1)"), "conflict", "already exists on this connection"),
        (
            subscribe_group(client, "s", {"x": "?a(1)", "y": "?a(2)"}),
            "resource_exhausted",
            "Subscription limit reached",
        ),
        (client.fails(".subscribe s ?a(X), limit(1)"), "validation", "limit/offset"),
        (client.fails(".subscribe s ?a(X)"), "resource_exhausted", "max_result_rows"),
        (subscribe_group(client, "s", {"x": "?a(X)"}), "resource_exhausted", "Query 'x': "),
        (subscribe_group(client, "no spaces", {"x": "?a(1)"}), "validation", "name"),
        (subscribe_group(client, "n" * 129, {"x": "?a(1)"}), "validation", "name"),
        (client.fails(".unsubscribe s"), "not_found", "'s'"),
    ]:
        assert refusal(reply)[0] == code
        assert phrase in refusal(reply)[1]
    assert client.subscribe("s", "?a(1)")["subscribed"]["generation"] == 2
    assert "limit reached" in client.fails(".subscribe t ?a(1)")["message"]
    client.execute(".unsubscribe a-Z_0.:")
    client.subscribe("t", {"one": "?a(1)", "two": "?a(2)"})


def test_delta_is_a_difference_of_sets_by_json(client):
    client.execute("+a(1)\n+b(1)\n+v(X) <- a(X)\n+v(X) <- b(X)")
    agent = Agent(client, "?v(X)")
    client.execute("-b(1)")
    client.execute("+a(1.0)")
    delta = agent.delta()
    assert (delta["seq"], repr(delta["inserted"]), delta["retracted"]) == (1, "[[1.0]]", [])


def test_rows_are_in_the_byte_order_of_their_json(client):
    client.execute('+a[(9), (10), ("x"), (-1)]')
    agent = Agent(client, "?a(X)")
    assert agent.reply["rows"] == [["x"], [-1], [10], [9]]
    client.execute("-a[(9), (10)]\n+a[(8), (100), (true)]")
    delta = agent.delta()
    assert (delta["inserted"], delta["retracted"]) == ([[100], [8], [True]], [[10], [9]])


def test_reused_name_has_a_new_generation_and_starts_seq_again(client):
    client.execute("+a(0)")
    for generation in (1, 2, 3):
        agent = Agent(client, "?a(X)", "same")
        assert agent.generation == generation
        for n in (1, 2):
            revision = client.execute(f"+a({generation * 10 + n})")["revision"]
            assert (agent.delta()["seq"], agent.revision) == (n, revision)
        assert client.messages(".unsubscribe same") == ["Unsubscribed 'same'."]


def test_no_push_precedes_the_reply_that_announces_it(client, connect):
    load_gates(client)
    client.execute("+a(0)")
    slow = connect(receive_buffer=SMALL_WINDOW, notify="none")
    stall(slow)
    slow.send(execute(".subscribe s ?a(X)"), execute("+a(1)"))
    Agent(client, "?a(X)").expect([[0], [1]])
    resume(slow)
    agent = Agent(slow, "?a(X)", reply=slow.reply())
    assert (agent.rows, "subscription_delta" in types(slow)) == ([[0]], False)
    agent.expect([[0], [1]])


def test_attach_reads_the_writes_of_any_connection(client, connect):
    client.execute("+edge(0, 1)\n+path(X, Y) <- edge(X, Y)\n+path(X, Z) <- path(X, Y), edge(Y, Z)")
    other = connect(notify="none")
    Agent(other, "?path(0, Y)")
    for n in range(1, 30):
        revision = client.execute(f"+edge({n}, {n + 1})")["revision"]
        agent = Agent(other, "?path(0, Y)")
        assert len(agent.rows) == n + 1
        assert agent.revision >= revision
        client.execute(f"+seen({n})", expect_revision=agent.revision)


def test_rules_and_drops_trigger_and_other_writes_cost_nothing(server):
    client = server.connect()
    client.execute("+a(1)\n+b(2)\n+v(X) <- a(X)")
    agent = Agent(client, "?v(X)")
    evaluations = metric(server, "subscription_evaluations_total")
    for n in range(10):
        client.execute(f"+elsewhere({n})")
    assert metric(server, "subscription_evaluations_total") == evaluations
    client.execute("+v(X) <- b(X)")
    assert (agent.delta()["seq"], agent.rows) == (1, [[1], [2]])
    client.execute(".rel drop a")
    agent.expect([[2]])


def test_window_combines_commits_and_later_ones_do_not_extend_it(start_server):
    client = start_server({"http.rate_limit.subscription_coalesce_ms": 100}).connect(notify="none")
    client.execute("+a(0, 0)\n+a(0, 1)")
    agent = Agent(client, "?a(X, Y)")
    n = 0
    while len(client.pushes[agent.name]) < 3:  # Writes never pause, so a window that grew would never end.
        client.execute(f"-a({n}, 0)\n-a({n}, 1)\n+a({n + 1}, 0)\n+a({n + 1}, 1)")
        n += 1
    for delta in agent.drain():
        assert len(delta["inserted"]) == len(delta["retracted"]) == 2
    agent.converge()
    assert agent.seq < n


def test_cap_fails_closed_and_the_next_delta_starts_from_the_last_one_sent(start_server):
    server = start_server({CAP: 3})
    client, newcomer = server.connect(), server.connect()
    client.execute("+a[(1), (2)]")
    agent = Agent(client, "?a(X)")
    client.execute("+a[(3), (4)]")
    error = agent.step()
    assert (error["type"], "seq" in error) == ("subscription_error", False)
    assert "max_result_rows" in error["message"]
    assert "max_result_rows" in newcomer.fails(".subscribe s ?a(X)")["message"]
    client.execute("-a[(1), (3)]")
    delta = agent.delta()
    assert (delta["seq"], delta["inserted"], delta["retracted"]) == (1, [[4]], [[1]])


def test_lagging_subscriber_gets_the_last_good_answer_and_then_the_error(start_server):
    server = start_server({CAP: 300})
    client, slow = server.connect(), server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    load_gates(client)
    client.execute("+a(0)")
    agent, witness = Agent(slow, "?a(X)"), Agent(client, "?a(X)")
    stall(slow)
    client.execute("+a(1)")
    witness.delta()
    client.execute(facts("a", range(2, 400)))
    assert witness.step()["type"] == "subscription_error"
    resume(slow)
    assert agent.delta()["inserted"] == [[1]]
    assert agent.step()["type"] == "subscription_error"


def test_group_moves_as_one(client):
    client.execute("+a(0)\n+b(0)\n+c(0)")
    agent = Agent(client, {"z": "?a(X)", 'odd "name"': "?b(X)", "x": "?c(X)"})
    client.execute("+other(1)")
    revision = client.execute("+a(1)\n-c(0)")["revision"]
    delta = agent.delta()
    assert (delta["seq"], delta["revision"]) == (1, revision)
    assert delta["members"] == [
        {"name": "z", "unchanged": False, "columns": ["X"], "inserted": [[1]], "retracted": []},
        {"name": 'odd "name"', "unchanged": True, "columns": ["X"], "inserted": [], "retracted": []},
        {"name": "x", "unchanged": False, "columns": ["X"], "inserted": [], "retracted": [[0]]},
    ]


def test_one_members_failure_is_the_groups(start_server):
    client = start_server({CAP: 2}).connect()
    client.execute("+a(0)\n+b(0)")
    agent = Agent(client, {"fine": "?a(X)", "grows": "?b(X)"})
    client.execute("+a(1)\n+b[(1), (2)]")
    assert agent.step()["message"].startswith("Query 'grows': ")
    client.execute("-b(2)")
    assert [member["inserted"] for member in agent.delta()["members"]] == [[[1]], [[1]]]


def test_sharing_is_invisible(start_server):
    server = start_server({CAP: 2})
    client = server.connect()
    client.execute("+a[(1, 0), (2, 0)]")
    one, two, twin = (Agent(server.connect(), query) for query in ("?a(1, X)", "?a(2, Y)", "?a(2, Z)"))
    client.execute("+a[(1, 1), (1, 2), (2, 1)]")
    assert one.step()["type"] == "subscription_error"
    assert (two.delta()["columns"][1], twin.delta()["columns"][1]) == ("Y", "Z")
    two.client.abort()
    client.execute("-a(2, 0)")
    twin.expect([[2, 1]])


def test_slow_reader_gets_one_combined_delta_and_nobody_waits(client, connect):
    load_gates(client)
    client.execute("+a(0)")
    slow = connect(receive_buffer=SMALL_WINDOW, notify="none")
    agent, quick = Agent(slow, "?a(X)"), Agent(client, "?a(X)")
    stall(slow)
    for n in range(50):
        revision = client.execute(f"-a({n})\n+a({n + 1})")["revision"]
        quick.delta()
    resume(slow)
    delta = agent.delta()
    assert (delta["revision"], delta["inserted"], delta["retracted"]) == (revision, [[50]], [[0]])


def test_reader_that_leaves_a_frame_unread_is_cut_off(start_server):
    server = start_server({"http.ws_send_timeout_ms": 300})
    load_gates(server.connect())
    slow = server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    slow.subscribe("s", "?digit(X)")
    stall(slow)
    wait_for_metric(server, "ws_send_timeouts_total", 1)
    wait_for_metric(server, "subscriptions_active", 0)
    with pytest.raises(ConnectionClosedError):
        slow.reply()


def test_dropped_graph_resets_each_subscription_and_closes(shared_server, client, connect, graph):
    client.execute("+a(0)")
    agents = [Agent(client, "?a(X)"), Agent(client, {"q": "?a(0)"})]
    muted, admin = connect(notify="none"), shared_server.connect()
    admin.send(execute(f".kg drop {graph}"), execute(f".kg create {graph}"))
    assert [admin.reply()["errors"] for _ in range(2)] == [[], []]
    assert client.wait_closed() == muted.wait_closed() == 1001
    for agent in agents:
        assert [push["type"] for push in agent.drain()] == ["subscription_reset"]
    admin.execute("+a(1)")


def test_subscriptions_see_no_session_data_and_end_with_a_move(client, connect, graph):
    client.execute("+a(0)")
    client.execute("a(1)")
    agent = Agent(client, "?a(X)", "s")
    assert agent.rows == [[0]]
    client.execute(f".kg use {graph}")
    client.execute("+a(2)")
    agent.delta()
    client.execute(".kg use default")
    connect().execute("+a(3)")
    client.execute(f".kg use {graph}")
    assert not client.pushes["s"]
    assert Agent(client, "?a(X)", "s").generation == 2


def test_subscribe_is_checked_again_before_its_snapshot_leaves(client, connect, graph):
    load_gates(client)
    login = new_reader(client, graph)
    slow = connect(login=login, receive_buffer=SMALL_WINDOW, notify="none")
    stall(slow)
    slow.send(execute(".subscribe s ?digit(X)"))
    client.execute(f".kg acl revoke {graph} {login[0]}")
    resume(slow)
    assert refusal(slow.reply())[0] == "access_denied"
    client.execute(f".kg acl grant {graph} {login[0]} viewer")
    slow.subscribe("s", "?digit(1)")


def test_subscribe_waits_its_turn_and_loses_no_commit_meanwhile(client, connect):
    load_gates(client)
    client.execute("+a(0)")
    hold(client)
    client.send(execute(".subscribe s ?a(X)"))
    connect().execute("+a(1)")
    release(client)
    assert client.reply()["rows"] == [[0], [1]]
