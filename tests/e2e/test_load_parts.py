"""Loads that span relations, and insert, delete and replace."""

import random

import pytest

from kit import row_set
from kit.loads import load_parts, part_counts


def test_a_join_gets_one_delta_from_a_load_above_every_frame_limit(server):
    client, watcher = server.connect(), server.connect()
    client.execute("+sale(0, 0)\n+sold(I, N) <- item(I, _), sale(I, N)")
    client.execute('+item(0, "old")')
    watcher.subscribe("sold", "?sold(I, N)")
    items = [[n, f"{n:01000}"] for n in range(1, 40_001)]
    sales = [[n, n % 7] for n in range(1, 40_001)]
    reply = load_parts(client, ("insert", "item", items), ("replace", "sale", sales))
    assert part_counts(reply) == [("insert", 40_000, 0), ("update", 40_000, 1)]
    delta = watcher.push("sold")
    assert (delta["revision"], delta["retracted"]) == (reply["revision"], [[0, 0]])
    assert row_set(delta["inserted"]) == row_set(sales)
    client.execute("+sale(0, 1)")
    assert watcher.push("sold")["inserted"] == [[0, 1]]
    server.kill()
    client = server.start().connect()
    assert row_set(client.rows("?sold(I, N)")) == row_set([*sales, [0, 1]])


@pytest.mark.parametrize(
    ("last", "words", "row"),
    [
        (("insert", "b", [[5, "e"], [0, 7]]), ["'b'", "row 2"], 5),
        (("replace", "b", [[5, "e"], [0, 7]]), ["'b'", "row 2"], 5),
        (("delete", "b", [[5, "e"], [6]]), ["'b'", "row 2"], 5),
        (("insert", "b", [[5]]), ["'b'"], None),
        (("insert", "d", [[5]]), ["'d'", "rules derive it"], None),
        (("insert", "B", [[5]]), ["'B'"], None),
        (("upsert", "b", [[5, "e"]]), ["'mode'"], None),
    ],
)
def test_a_fault_in_the_last_part_changes_nothing(client, last, words, row):
    client.execute('+a[(1), (2)]\n+b(k: int, v: string)\n+b(1, "x")\n+d(X) <- a(X)')
    client.subscribe("d", "?d(X)")
    error = load_parts(client, ("replace", "a", [[3], [4]]), ("delete", "b", [[1, "x"]]), last)
    assert all(word in error["message"] for word in words), error
    assert error.get("row") == row
    assert (client.rows("?a(X)"), client.rows("?b(K, V)")) == ([[1], [2]], [[1, "x"]])
    client.execute("+a(9)")
    delta = client.push("d")
    assert (delta["inserted"], delta["retracted"]) == ([[9]], [])


@pytest.mark.parametrize("rows", [[[1, 2]], [["text"]]])
def test_a_delete_that_cannot_match_is_treated_as_its_statement_is(client, rows):
    client.execute("+a(n: int)\n+a(1)")
    stated = client.request("execute", program=f"-a({str(rows[0])[1:-1]})".replace("'", '"'))
    loaded = load_parts(client, ("delete", "a", rows))
    assert (loaded["type"], len(loaded.get("warnings", []))) == (
        stated["type"],
        len(stated.get("warnings", [])),
    )
    assert client.rows("?a(X)") == [[1]]


def test_parts_apply_in_order_as_a_model_says(server):
    client, rng = server.connect(), random.Random(19)
    client.execute("+plain(k: int, v: string)\n+keyed(k: int, v: string)\n.key keyed(k)")
    model = {"plain": set(), "keyed": set()}

    def check():
        for name, held in model.items():
            assert set(map(tuple, client.rows(f"?{name}(K, V)"))) == held

    for _ in range(150):
        parts, after = [], {name: set(held) for name, held in model.items()}
        for _ in range(rng.randint(1, 6)):
            mode, name = rng.choice(["insert", "insert", "delete", "replace"]), rng.choice(list(model))
            rows = [(rng.randrange(6), rng.choice("abc")) for _ in range(rng.randrange(8))]
            parts.append((mode, name, rows))
            if mode == "delete":
                after[name] -= set(rows)
            else:
                merged = [*(after[name] if mode == "insert" else ()), *rows]
                after[name] = set(dict(merged).items() if name == "keyed" else merged)
        tried = part_counts(load_parts(client, *parts, dry_run=True))
        check()
        assert part_counts(load_parts(client, *parts)) == tried
        growth = sum(len(after[name]) - len(model[name]) for name in model)
        assert sum(inserted - deleted for _, inserted, deleted in tried) == growth
        model = after
        check()
    server.kill()
    client = server.start().connect()
    check()


def test_a_load_declares_any_of_its_relations(client):
    schema = "+a(n: int)\n+b(k: int, v: int)\n.key b(k)"
    reply = load_parts(client, ("insert", "a", [[1]]), ("insert", "b", [[1, 9], [1, 2]]), schema=schema)
    assert [each["index"] for each in reply["statements"]][-2:] == [3, 4]
    assert client.rows("?a(K), b(K, V)") == [[1, 2]]


def test_rows_and_a_commit_need_a_part(client):
    for kind, fields in [("load_rows", {"rows": [[1]]}), ("load_commit", {})]:
        client.request("load_begin")
        assert "load_part" in client.request(kind, **fields)["message"]
    assert "No load is under way" in client.request("load_part", relation="a")["message"]
    assert "'relation' is missing" in client.request("load_begin", replace=True)["message"]
    assert "contradicts" in client.request("load_begin", relation="a", replace=True, mode="delete")["message"]


def test_every_part_needs_its_rights_until_the_commit(server):
    admin = server.connect()
    admin.execute("+a(1)\n+b(1)\n+secret(1)")
    admin.execute(".user create ada a-long-password editor")
    admin.execute(".kg acl grant default ada decider relations a, b")
    ada = server.connect(login=("ada", "a-long-password"))
    for mode in ("insert", "delete", "replace"):
        assert load_parts(ada, ("insert", "a", [[2]]), (mode, "secret", [[1]]))["code"] == "access_denied"
    ada.request("load_begin", relation="a", mode="delete")
    ada.request("load_rows", rows=[[1]])
    assert ada.request("load_part", relation="b")["type"] == "load_ack"
    admin.execute(".kg acl grant default ada decider relations b")
    assert ada.request("load_commit")["code"] == "access_denied"
    assert admin.rows("?a(X), secret(X)") == admin.rows("?a(X)") == [[1]]
    assert part_counts(load_parts(ada, ("delete", "b", [[1]]))) == [("delete", 0, 1)]


def test_the_memory_limit_of_one_request_does_not_bind_a_load(start_server):
    client = start_server({"storage.performance.max_query_memory_bytes": 1 << 20}).connect()
    rows = [[n, n] for n in range(100_000)]
    reply = load_parts(client, ("insert", "r", rows), schema="+r(k: int, v: int)\n.key r(k)")
    assert part_counts(reply)[-1] == ("insert", len(rows), 0)


def test_a_load_that_outgrows_memory_at_any_stage_names_the_limit(start_server):
    client = start_server({"storage.performance.max_total_query_memory_bytes": 4 << 20}).connect()
    client.execute("+a(1)\n+r(k: int, v: int)\n.key r(k)")
    for count in (120_000, 300_000):  # The first runs out on the writer, and the second before it.
        error = load_parts(client, ("replace", "a", []), ("insert", "r", [[-n, n] for n in range(count)]))
        assert error["code"] == "resource_exhausted"
        assert "max_total_query_memory_bytes" in error["message"]
    assert (client.rows("?a(X)"), client.rows("?r(K, V)")) == ([[1]], [])
