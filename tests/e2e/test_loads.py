"""Staged loads: many frames, one commit, and never a part."""

import json
import random

import pytest

from kit import row_set


def load(client, relation, *batches, replace=False, **commit):
    """Sends all without waiting, and gives the first error, or else the commit's reply."""
    client.start("load_begin", relation=relation, replace=replace)
    for batch in batches:
        if isinstance(batch, str):
            client.send(batch)
        else:
            client.start("load_rows", rows=batch)
    client.start("load_commit", **commit)
    replies = [client.reply() for _ in range(len(batches) + 2)]
    errors = [reply for reply in replies if reply["type"] == "error"]
    assert not errors or replies[-1]["type"] == "error"
    return errors[0] if errors else replies[-1]


def counts(reply):
    return reply["statements"][-1]["inserted"], reply["statements"][-1]["deleted"]


def test_a_load_is_one_delta_and_survives_a_kill(server):
    client, watcher = server.connect(), server.connect()
    watcher.subscribe("all", "?item(N, Name)")
    rows = [[n, f"item {n}"] for n in range(30_000)]
    random.Random(1).shuffle(rows)
    client.request("load_begin", relation="item")
    assert client.request("load_rows", rows=rows[:20_000])["rows"] == 20_000
    assert client.request("load_rows", rows=rows[19_000:])["rows"] == 31_000
    assert client.rows("?item(N, Name)") == []
    reply = client.request("load_commit", schema="+item(n: int, name: string)")
    assert counts(reply) == (30_000, 0)
    delta = watcher.push("all")
    assert (delta["revision"], row_set(delta["inserted"])) == (reply["revision"], row_set(rows))
    server.kill()
    assert row_set(server.start().connect().rows("?item(N, Name)")) == row_set(rows)


def test_values_come_back_as_they_went_in(client):
    values = [
        None,
        True,
        0,
        -(2**63),
        2**63 - 1,
        1.0,
        -2.5e-300,
        1e18,
        "",
        'a"\\/\b\f\n\r\t\0é😀',
        [0.5, 2.0],
    ]
    load(client, "v", list(map(list, enumerate(values))))
    assert json.dumps(sorted(client.rows("?v(I, V)"))) == json.dumps(list(enumerate(values)))


@pytest.mark.parametrize("declarations", ["", "\n.key r(k)"])
def test_replace_commits_only_the_difference(client, declarations):
    load(client, "r", [[1, "a"], [2, "b"], [3, "c"]], schema="+r(k: int, v: string)" + declarations)
    client.subscribe("all", "?r(K, V)")
    assert counts(load(client, "r", [[3, "c"], [2, "x"]], [[4, "d"]], replace=True)) == (2, 2)
    delta = client.push("all")
    assert (delta["inserted"], delta["retracted"]) == ([[2, "x"], [4, "d"]], [[1, "a"], [2, "b"]])
    assert counts(load(client, "r", replace=True)) == (0, 3)


@pytest.mark.parametrize("replace", [False, True])
def test_under_a_key_the_last_row_wins(client, replace):
    load(client, "r", [[1, 9], [1, 5]], [[1, 7]], replace=replace, schema="+r(k: int, v: int)\n.key r(k)")
    assert client.rows("?r(K, V)") == [[1, 7]]
    load(client, "r", [[1, 8], [1, 2]], replace=replace)
    assert client.rows("?r(K, V)") == [[1, 2]]


def test_a_strict_graph_takes_ints_as_floats(client):
    client.execute(".strict on")
    assert counts(load(client, "r", [[2], [1.5], [2.0], [1]], schema="+r(v: float)")) == (3, 0)
    assert row_set(client.rows("?r(V)")) == {"[1.0]", "[1.5]", "[2.0]"}


def test_a_dry_run_counts_and_leaves_nothing(client):
    assert counts(load(client, "r", [[1], [1], [2]], schema="+r(v: int)", dry_run=True)) == (2, 0)
    assert "r (" not in str(client.messages(".rel"))


@pytest.mark.parametrize(
    ("second", "code", "row"),
    [
        ([[5, "e"], [0, 7]], "validation", 4),
        ([[5, "e"], [6]], "validation", 4),
        ([[5]], "validation", 3),
        ([[5, "e"], []], "validation", 4),
        ([[5, "x" * 70_000]], "validation", 3),
        ([[5, "e"], [2**64, "f"]], "invalid_request", 4),
        ([7], "invalid_request", 3),
        ('{"type":"load_rows","rows":[[01,"a"]]}', "invalid_request", 3),
        ('{"type":"load_rows","rows":[[1.,"a"]]}', "invalid_request", 3),
        ('{"type":"load_rows","rows":[[1,"\\q"]]}', "invalid_request", 3),
        ('{"type":"load_rows","rows":{}}', "invalid_request", None),
        ('{"type":"load_rows","rows":[[5,"e"]', "invalid_request", None),
    ],
)
def test_a_bad_frame_loads_nothing_though_the_commit_is_already_sent(client, second, code, row):
    error = load(client, "r", [[9, "a"], [8, "b"]], second, [[7, "z"]], schema="+r(k: int, v: string)")
    assert (error["code"], error.get("row")) == (code, row)
    assert row is None or f"row {row}" in error["message"]
    assert "r (" not in str(client.messages(".rel"))


def test_a_refused_frame_does_not_end_the_load_before_it(client):
    client.send(
        {"type": "load_begin", "relation": "r"},
        {"type": "load_rows", "rows": [[1]]},
        {"type": "execute", "program": "+other(1)"},
        {"type": "load_commit"},
        {"type": "load_rows"},
    )
    assert [client.reply()["type"] for _ in range(5)] == ["load_ack", "load_ack", "result", "result", "error"]
    assert client.rows("?r(X)") == [[1]]


def test_an_abort_or_another_graph_ends_a_load(client):
    for ending in [{"type": "load_abort"}, {"type": "execute", "program": ".kg use default"}]:
        client.request("load_begin", relation="staged")
        client.request("load_rows", rows=[[1]])
        client.send(ending)
        assert client.reply()["type"] != "error"
        assert "No load is under way" in client.request("load_commit")["message"]


@pytest.mark.parametrize("relation", ["", "R", "a(1)\n+b", "a b", "r" * 300, "a\0"])
def test_a_name_is_never_program_text(client, relation):
    assert client.request("load_begin", relation=relation)["code"] == "validation"


@pytest.mark.parametrize("schema", ["+other(a: int)", "+r(1)", ".kg drop default", "+r(a: int", "/* open"])
def test_a_load_declares_only_its_relation(client, schema):
    assert load(client, "r", [[1]], schema=schema)["code"] == "validation"


def test_a_load_obeys_preconditions_and_rules(client):
    stale = client.execute("+r(1)\n+d(X) <- r(X)")["revision"]
    client.execute("+r(2)")
    assert load(client, "r", [[3]], expect_revision=stale)["code"] == "precondition_failed"
    assert "rules derive it" in load(client, "d", [[3]])["message"]


def test_a_load_needs_the_rights_of_its_statements(server):
    admin = server.connect()
    for role in ("viewer", "decider"):
        admin.execute(f".user create {role} a-long-password {'viewer' if role == 'viewer' else 'editor'}")
    admin.execute(".kg acl grant default viewer viewer")
    admin.execute(".kg acl grant default decider decider relations r")
    viewer = server.connect(login=("viewer", "a-long-password"))
    assert viewer.request("load_begin", relation="r")["code"] == "access_denied"
    decider = server.connect(login=("decider", "a-long-password"))
    assert load(decider, "other", [[1]])["code"] == "access_denied"
    assert load(decider, "r", [[1]], schema="+r(a: int)")["code"] == "access_denied"
    assert counts(load(decider, "r", [[1]])) == (1, 0)


def test_staged_rows_count_toward_the_memory_of_queries(start_server):
    client = start_server({"storage.performance.max_total_query_memory_bytes": 4 << 20}).connect()
    batches = [[[n, "x" * 1000] for n in range(500)]] * 12
    error = load(client, "r", *batches)
    assert error["code"] == "resource_exhausted"
    assert "max_total_query_memory_bytes" in error["message"]
    assert counts(load(client, "r", batches[0])) == (500, 0)


def test_a_loads_values_outlive_a_collection_that_another_commit_begins(server):
    """The load's new strings make a collection due, and it marks a state that does not have them yet."""
    client, other = server.connect(notify="none"), server.connect(notify="none")
    for turn in range(3):
        client.execute(f".kg create g{turn}")
        other.execute(f".kg use g{turn}")
        rows = [[n, f"item number {n}"] for n in range(40_000)]
        client.request("load_begin", relation="item")
        client.request("load_rows", rows=rows)
        client.start("load_commit")
        for n in range(200):
            other.execute(f"+tick({n})")
        assert counts(client.reply()) == (len(rows), 0)
        assert load(other, "filler", [[f"more filler {n}"] for n in range(40_000)])["type"] == "result"
        assert sorted(client.rows("?item(N, Name)")) == rows
