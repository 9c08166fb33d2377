"""Writes that are tried and thrown away."""

import pytest

CLOSURE = """+edge[(1, 2), (2, 3), (3, 4)]
+reach(X, Y) <- edge(X, Y)
+reach(X, Z) <- reach(X, Y), edge(Y, Z)"""


@pytest.mark.parametrize("watched", [None, "?reach(1, Y)", "?reach(2, Y)", "?reach(X, Y)"])
def test_it_gives_the_rows_that_would_enter_and_leave(client, connect, watched):
    revision = client.execute(CLOSURE)["revision"]
    watcher = connect()
    if watched:
        watcher.subscribe("s", watched)
    reply = client.execute("-edge(3, 4)\n+edge(3, 5)\n.whatif ?reach(1, Y)")
    assert reply["columns"] == ["change", "1", "Y"]
    assert reply["rows"] == [["-", 1, 4], ["+", 1, 5]]
    assert [(s["inserted"], s["deleted"]) for s in reply["statements"]] == [(0, 1), (1, 0)]
    assert reply["revision"] == revision

    assert client.rows("?edge(3, Y)") == [[3, 4]]
    client.execute("+marker(1)", expect_revision=revision)
    assert watcher.notification()["relation"] == "marker"
    assert not watcher.pushes["s"]


@pytest.mark.parametrize(
    ("program", "rows"),
    [
        ("+reach(Y, X) <- edge(X, Y), X = 1\n.whatif ?reach(X, 1)", [["+", 2, 1]]),
        (".rule drop reach\n.whatif ?reach(3, Y)", [["-", 3, 4]]),
        ("+edge(4, 5)\n-edge(X, Y) <- reach(X, 5), X > 2\n.whatif ?edge(X, Y)", [["-", 3, 4]]),
        ("end(Y) <- reach(_, Y)\n+edge(1, 4)\n+edge(4, 9)\n.whatif ?end(Y)", [["+", 9]]),
        ("+edge(4, 9)\n.whatif ?reach(1, Y:desc), limit(1)", [["+", 1, 9], ["-", 1, 4]]),
        ("+edge(4, 9)\n.whatif ?edge(4, Y), time_now() > 0", [["+", 4, 9]]),
        ("+edge(1, 2)\n.whatif ?reach(X, Y)", []),
        (".whatif ?reach(X, Y)", []),
    ],
)
def test_every_kind_of_change_is_tried_and_none_stays(client, program, rows):
    client.execute(CLOSURE)
    before = client.rows("?reach(X, Y)"), client.rows(".rule list"), client.rows(".session")
    assert client.rows(program) == rows
    assert (client.rows("?reach(X, Y)"), client.rows(".rule list"), client.rows(".session")) == before


def test_the_facts_of_the_session_count_on_both_sides(client):
    client.execute(CLOSURE)
    client.execute("edge(4, 5)")
    assert client.rows("+edge(5, 6)\n.whatif ?reach(3, Y)") == [["+", 3, 6]]


def test_a_write_that_would_fail_fails_at_its_place(client):
    client.execute(CLOSURE)
    failure = client.fails("+edge(7, 8)\n+edge(1, 2, 3)\n.whatif ?reach(X, Y)")
    assert (failure["index"], failure["code"]) == (1, "validation")
    for command in (".kg create other", ".rel drop edge", ".clear prefix e", ".why ?edge(X, Y)"):
        failure = client.fails(f"{command}\n.whatif ?reach(X, Y)")
        assert failure["code"] == "unsupported"
        assert "before .whatif" in failure["message"]


def test_it_obeys_its_deadline_and_holds_up_no_writer(client, connect):
    endless = "+n(0)\n+up(X) <- n(X)\n+up(Y) <- up(X), Y = X + 1\n.whatif ?up(X)"
    trial = client.start("execute", program=endless)
    connect().execute("+other(1)")
    client.start("cancel", target=trial)
    assert client.reply()["code"] == "cancelled"
    assert client.reply()["outcome"] == "cancelled"
    assert client.fails(endless, timeout_ms=20)["code"] == "deadline_exceeded"


def test_a_viewer_may_try_what_it_may_not_do(server):
    admin = server.connect()
    admin.execute(CLOSURE)
    admin.execute(".user create vera a-long-password viewer")
    admin.execute(".kg acl grant default vera viewer")
    viewer = server.connect(login=("vera", "a-long-password"))
    assert viewer.rows("-edge(3, 4)\n.whatif ?reach(3, Y)") == [["-", 3, 4]]
    pack = "type Id: int\n+node(id: Id)\nown(id: int)\n+node(7)\n.key node(id)\n"
    assert viewer.rows(f"{pack}.whatif ?node(N)") == [["+", 7]]
    assert viewer.messages(".session") == admin.messages(".session")
    assert viewer.fails("-edge(3, 4)")["code"] == "access_denied"


def test_a_list_of_writable_relations_does_not_bound_a_trial(server):
    admin = server.connect()
    key = admin.rows(".apikey create narrow role decider on default relations mine")[0][1]
    decider = server.connect(api_key=key)
    writes = "+other[(1), (2), (3)]\n-other(1)\n-other(X) <- other(X), X = 2\ninsert other(4) <- other(3)"
    assert decider.rows(f"{writes}\n.whatif ?other(X)") == [["+", 3], ["+", 4]]
    assert decider.fails(writes)["code"] == "access_denied"
    assert admin.rows("?other(X)") == []


def test_what_others_watch_does_not_show(client, connect):
    client.execute(
        '+start[("a", 0), ("b", 0)]\n+up(K, N) <- start(K, N)\n+up(K, M) <- up(K, N), endless(K), M = N + 1'
    )
    connect().subscribe("theirs", '?up("b", N)')
    assert client.rows('+endless("b")\n+start("a", 5)\n.whatif ?up("a", N)') == [["+", "a", 5]]


@pytest.mark.parametrize("unsigned", ["edge(4, 9)", "fresh(1)", "reach(Y, X) <- edge(X, Y)"])
def test_what_a_commit_would_not_store_is_refused(client, unsigned):
    client.execute(CLOSURE)
    failure = client.fails(f"+edge(7, 8)\n{unsigned}\n.whatif ?reach(X, Y)")
    assert (failure["index"], failure["code"]) == (1, "validation")
    assert "Write + before it" in failure["message"]


@pytest.mark.parametrize(
    ("program", "scope"),
    [
        ("+a(1)\n.whatif ?reach (X, Y), !b (X), abs(X) > 0", ["a", "b", "reach"]),
        ("require !a(1)\n-b(X), +c(X) <- b(X)\n.whatif ?c(X)", ["a", "b", "c"]),
        ("+fresh(1)\n.whatif ?a(X)", []),
        ("mine(X) <- b(X)\n+a(1)\n.whatif ?mine(X)", []),
        (".rule drop prefix rea\n.whatif ?a(X)", []),
    ],
)
def test_it_names_the_scope_of_its_commit(client, program, scope):
    client.execute(f"{CLOSURE}\n+a(n: int)\n+b(n: int)\n+c(n: int)")
    assert sorted(client.execute(program).get("scope", [])) == scope


def test_a_rule_of_the_session_makes_the_whole_graph_the_scope(client):
    client.execute(f"{CLOSURE}\n+a(n: int)")
    client.execute("reach(X, X) <- a(X)")
    assert "scope" not in client.execute("+edge(7, 8)\n.whatif ?reach(X, Y)")


@pytest.mark.parametrize(
    "change",
    ["+seat(id: float, until: int?)", "type Id: float", ".key seat(id)", ".expire seat until"],
)
def test_a_new_schema_key_or_expiry_makes_it_stale(client, change):
    """None of them changes a row, but each changes what the write would do."""
    client.execute("type Id: int\n+seat(id: Id, until: int?)")
    write = "+seat[(1, null), (1, 5)]"
    tried = client.execute(f"{write}\n.whatif ?seat(Id, T)")
    client.execute(change)
    failure = client.fails(write, expect_revision=tried["revision"], expect_relations=tried["scope"])
    assert failure["code"] == "precondition_failed"

    again = client.execute(f"{write}\n.whatif ?seat(Id, T)")
    assert repr(again["rows"]) != repr(tried["rows"])
    client.execute(change)  # It is in force already, so this changes nothing.
    client.execute(write, expect_revision=again["revision"], expect_relations=again["scope"])
