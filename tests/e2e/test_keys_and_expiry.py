"""Keys and expiry as a client meets them. Their rules are in the transcripts and the oracle's histories."""

import signal
import time

from kit import Agent

FAR = 9_000_000_000_000
DECLARE = """+order(state: string, id: int, ver: int, until: timestamp?)
.key order(id) version ver
.expire order until"""


def test_a_replacement_is_one_delta_one_notification_and_two_counts(server):
    client, listener = server.connect(), server.connect()
    client.execute(f'{DECLARE}\n+order("new", 1, 1, {FAR})')
    assert listener.notification()["operation"] == "insert"
    agent = Agent(client, "?order(State, 1, _, _)")
    reply = client.execute('+order("paid", 1, 2, null)')
    assert reply["statements"] == [{"index": 0, "kind": "insert", "inserted": 1, "deleted": 1}]
    delta = agent.delta()
    assert [row[0] for row in delta["retracted"] + delta["inserted"]] == ["new", "paid"]
    assert listener.notification()["operation"] == "update"
    assert client.execute(f'+order("new", 1, 1, {FAR})\n{DECLARE}')["revision"] == reply["revision"]


def test_an_expiry_is_notified_as_a_delete_of_no_session(server):
    client = server.connect()
    client.execute(DECLARE)
    client.execute('insert order("new", 1, 1, T) <- !order(_, 1, _, _), T = time_now() + 500')
    assert client.notification()["operation"] == "insert"
    notice = client.notification()
    assert (notice["operation"], notice["relation"], notice["count"]) == ("delete", "order", 1)
    assert "session_id" not in notice


def test_both_outlast_a_kill_and_what_expired_meanwhile_is_gone(server):
    client = server.connect()
    soon = time.time() + 0.5
    client.execute(f'{DECLARE}\n+order[("a", 1, 5, {int(soon * 1000)}), ("b", 2, 5, null)]')
    server.stop(signal.SIGKILL)
    time.sleep(max(0, soon - time.time()))
    client = server.start().connect()
    assert client.rows("?order(S, Id, V, T)") == [["b", 2, 5, None]]
    assert client.rows('+order[("c", 2, 6, null), ("d", 2, 4, null)]\n?order(S, Id, V, T)') == [
        ["c", 2, 6, None]
    ]


def test_a_what_if_obeys_keys_and_leaves_them_as_they_were(server):
    client = server.connect()
    client.execute(f'{DECLARE}\n+order("new", 1, 1, {FAR})')
    ask = ".whatif ?order(S, Id, V, T)"
    assert sorted(client.rows(f'+order("paid", 1, 2, {FAR})\n{ask}')) == [
        ["+", "paid", 1, 2, FAR],
        ["-", "new", 1, 1, FAR],
    ]
    assert client.rows(f'.key order off\n.key order(state)\n+order("paid", 1, 0, {FAR})\n{ask}') == [
        ["+", "paid", 1, 0, FAR]
    ]
    assert client.rows(f".expire order ver\n{ask}") == [["-", "new", 1, 1, FAR]]
    assert client.rows(f'+order("old", 1, 0, {FAR})\n?order(S, Id, V, T)') == [["new", 1, 1, FAR]]


def test_only_editors_declare_and_an_insert_needs_a_grant_on_its_targets(server):
    admin = server.connect()
    admin.execute(f"{DECLARE}\n+ticket(1)")
    admin.execute(".user create wendy a-long-password viewer")
    admin.execute(".kg acl grant default wendy writer relations note")
    writer = server.connect(login=("wendy", "a-long-password"))
    for program in (".key order off", ".expire order off", "insert note(T), ticket(T) <- ticket(T)"):
        assert writer.fails(program)["code"] == "access_denied"
    assert writer.messages("insert note(T) <- ticket(T)") == ["Conditional insert: 1 fact(s) inserted."]
    assert writer.messages(".key") == ["Keys:", "  order(id) version ver"]


def test_a_schema_must_leave_the_expiry_a_column_of_times(client):
    client.execute("+lease(id: int, until: int)\n.expire lease until")
    assert client.fails("+lease(id: int, until: float)")["code"] == "conflict"
    client.execute(f"+lease(1, {FAR})\n+lease(id: int, ends: timestamp?)")
    client.execute(".expire lease off\n+lease(id: int, until: float)")


def test_rules_and_an_expiry_exclude_each_other_in_either_order(client):
    rule, expiry = "+lease(J, 1) <- job(J)", ".expire lease until"
    for first, second in ((rule, expiry), (expiry, rule)):
        failure = client.fails(f"+lease(id: int, until: int)\n{first}\n{second}")
        assert (failure["index"], failure["code"]) == (2, "validation")
        assert "derive" in failure["message"]
