"""What InputLayer's own clients rely on. Some of it is tested beside its kin:

the login's and a result's fields   test_protocol_frames.py
the size of frames                  test_protocol_chunks.py
a notification's fields; resuming   test_protocol_notifications.py
the phrases of refusals             test_protocol_subscriptions.py
"""

import pytest
from gates import SMALL_WINDOW, execute, hold, load_gates, release, resume, stall, types, wait_until_read

from kit import row_set

GUARDED = """+il_txn_pending("{token}")
-il_txn(""), +il_txn("{token}") <- {guard}
-il_assert(0), +il_assert("precondition_failed:{token}") <- il_txn_pending(K), K = "{token}", !il_txn(K)
-il_ghost(0), +part("bolt", {count}) <- il_txn("{token}")
-il_txn("{token}") <- il_txn("{token}")
-il_txn_pending("{token}")"""
DECLARATIONS = (
    "+il_txn(t: string)\n+il_txn_pending(t: string)\n+il_assert(v: int)\n+part(sku: string, n: int)"
)


def test_client_that_asks_for_nothing_gets_only_replies_and_notifications(client):
    for n in range(50):
        client.execute(f"+a({n})")
    client.receive_until(lambda: len(client.notifications) == 50)
    replies = 0
    for kind in types(client)[1:]:
        assert kind in ("result", "persistent_update")
        replies += 1 if kind == "result" else -1
        assert replies >= 0, "a notification came before the reply to its write"


def test_waiting_notification_goes_behind_a_waiting_reply(client, connect):
    load_gates(client)
    slow = connect(receive_buffer=SMALL_WINDOW)
    stall(slow)
    client.execute("+a(1)")
    client.receive_until(lambda: len(client.notifications) == 3)
    slow.send(execute("+b(1)"))
    client.receive_until(lambda: len(client.notifications) == 4)
    resume(slow)
    slow.receive_until(lambda: len(slow.notifications) == 2)
    assert types(slow)[-4:] == ["result_end", "result", "persistent_update", "persistent_update"]


def test_websocket_pings_are_answered_while_the_pipeline_is_busy(client):
    load_gates(client)
    hold(client)
    client.send(execute("+a(1)"))
    wait_until_read(client)
    assert not client.replies
    release(client)


def test_offer_of_compression_is_declined(connect):
    client = connect(headers={"Sec-WebSocket-Extensions": "permessage-deflate; client_max_window_bits"})
    assert "Sec-WebSocket-Extensions" not in client.wire.response.headers


def test_columns_are_named_and_ordered(client):
    client.execute('+doc(1, [1.0, 0.0])\n+part(sku: string, n: int)\n+part("bolt", 1)')
    assert client.execute("?doc(Id, V), Dist = euclidean(V, [0.0, 0.0])")["columns"] == ["Id", "V", "Dist"]
    assert client.execute("?part(A, B)")["columns"] == ["sku", "n"]


def test_health_has_what_is_asked_before_connecting(shared_server, client):
    health = shared_server.http("/health").json()
    assert health["success"] is True
    assert (health["data"]["status"], health["data"]["version"]) == ("healthy", client.hello["version"])


def test_graph_is_made_on_first_use_in_each_clients_way(shared_server, client, graph):
    name = graph + "_b"
    for _ in range(7):  # More than would be throttled, were these failed logins.
        early = shared_server.open({"kg": name})
        assert (
            early.request("login", username="admin", password=shared_server.password)["type"] == "auth_error"
        )
    missing = client.request("execute", program=f".kg use {name}")
    assert (missing["type"], "not found" in missing["message"]) == ("error", True)
    assert client.execute(f".kg create {name}")["switched_kg"] == name
    client.execute("+a(1)")
    assert client.fails(f".kg create {name}")["code"] == "conflict"
    assert client.execute(f".kg use {name}")["switched_kg"] == name
    assert shared_server.connect(name, login=("admin", shared_server.password)).rows("?a(X)") == [[1]]
    client.execute(".kg use default")
    client.execute(f".kg drop {name}")


def test_row_i_is_the_message_of_statement_i(client):
    program = "+r(a: int)\n+r[(1), (2), (3), (4)]\n+v(X) <- r(X)\n-r(1)\n-r[(2)]\n"
    program += "-r(X) <- r(X), X = 3\n-r(X), +s(X) <- r(X)"
    messages = client.messages(program)
    assert (len(messages), "'r'" in messages[0], "'v'" in messages[2]) == (7, True, True)
    assert messages[1] == "Inserted 4 fact(s) into 'r'."
    assert messages[3:] == [
        "Deleted 1 facts from 'r'.",
        "Deleted 1 fact(s) from 'r'.",
        "Conditional delete: 1 fact(s) deleted from 'r'.",
        "Update: 1 deleted, 1 inserted.",
    ]


def test_listings_have_the_text_that_clients_parse(client, graph):
    client.execute("+r(a: int, b: int)\n+r(1, 2)\n+v(X) <- r(X, Y)")
    graphs = client.messages(".kg list")
    assert graphs[0] == "Knowledge Graphs:"
    assert {"  default", f"  {graph} *"} <= set(graphs)
    assert client.messages(".rel") == ["Relations:", "  r (arity: 2, columns: [a: int, b: int], tuples: 1)"]
    assert client.messages(".rule list") == ["Rules:", "  v (1 clause(s))"]
    assert client.messages(".rule def v") == ["Rule: v\nClauses:\n  1. v(X) <- r(X, Y)\n"]
    assert client.messages(".session") == ["No session data defined."]
    client.execute("s(1)")
    client.execute("t(X) <- s(X)")
    assert client.messages(".session") == [
        "Session facts (1):",
        "  s((1))",
        "Session rules (1):",
        "  1. t(X) <- s(X)",
    ]


def test_new_key_is_the_second_column_and_keys_are_listed_by_name(shared_server, client, graph):
    ((_, key, *_),) = client.rows(f".apikey create {graph}")
    assert shared_server.connect(api_key=key).hello["role"] == "admin"
    listing = client.execute(".apikey list")
    keys = [dict(zip(listing["columns"], row, strict=True)) for row in listing["rows"]]
    assert [(key["owner"], key["status"]) for key in keys if key["label"] == graph] == [("admin", "active")]


def test_proof_i_belongs_to_row_i(client):
    client.execute("+r[(30), (4), (200)]\n+v(X) <- r(X)")
    reply = client.execute(".why ?v(X)")
    assert len(reply["rows"]) == 3
    for row, tree in zip(reply["rows"], reply["proof_trees"], strict=True):
        root = tree["nodes"][tree["roots"][0]]
        assert (root["kind"], root["conclusion"]) == ("rule", {"pred": "v", "args": row})
        assert [tree["nodes"][child]["conclusion"] for child in root["children"]] == [
            {"pred": "r", "args": row}
        ]


def test_update_with_no_variables_fires_once_and_may_delete_from_nothing(client):
    client.execute("+open[(1), (2)]")
    assert client.messages("-il_ghost(0), +a(1) <- open(_)") == ["Update: 0 deleted, 1 inserted."]
    assert client.messages("-il_ghost(0), +a(2) <- open(3)") == ["Update: 0 deleted, 0 inserted."]
    assert client.rows("?a(X)") == [[1]]


def test_guarded_program_applies_only_if_its_guard_holds(client):
    for _ in range(2):
        client.execute(DECLARATIONS)
    assert client.rows("?part(S, N)") == []
    guard = '!part("bolt", _)'
    client.execute("+open(1)")
    held = client.messages(GUARDED.format(token="t1", guard=f"open(1), {guard}", count=4))
    assert held[1:4] == ["Update: 0 deleted, 1 inserted.", "Update: 0 deleted, 0 inserted.", held[1]]
    failed = client.fails(GUARDED.format(token="t2", guard=f"open(1), {guard}", count=5))
    assert (failed["index"], failed["code"]) == (2, "validation")
    assert client.rows("?part(S, N)") == [["bolt", 4]]
    assert client.rows("?il_txn_pending(T)") == client.rows("?il_txn(T)") == []


def test_session_statements_in_a_longer_program_last_for_that_request(client):
    client.execute("+n[(1), (2)]")
    assert client.rows("n(3)\ntotal(sum<X>) <- n(X)\n?total(T)") == [[6]]
    assert client.rows("either(X) <- n(X), X < 2\neither(X) <- n(X), X > 1\n?either(X)") == [[1], [2]]
    assert client.rows("probe(7)\n?n(X), probe(K), !n(K), X = 1") == [[1, 7]]
    assert client.messages(".session") == ["No session data defined."]
    assert row_set(client.rows("?n(X)")) == row_set([[1], [2]])


@pytest.mark.reactive
def test_twenty_racing_claims_have_one_winner_in_each_of_a_thousand_rounds(client, connect):
    client.execute("+open(1)\n+claim(round: int, holder: int)")
    racers = [connect(notify="none") for _ in range(20)]
    program = "-il_ghost(0), +claim($round, $me) <- open(1), !claim($round, _)\n?claim($round, Holder)"
    for turn in range(1000):
        for n in range(20):
            me = (n + turn) % 20
            racers[me].send(execute(program, params={"round": turn, "me": me}))
        replies = [racer.reply() for racer in racers]
        (winner,) = (me for me, reply in enumerate(replies) if reply["statements"][0]["inserted"])
        assert [reply["rows"] for reply in replies] == [[[turn, winner]]] * 20
