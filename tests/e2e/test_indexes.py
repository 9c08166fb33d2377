"""The .index commands, and hnsw_nearest in queries."""

import random
import signal
import threading

import pytest
from vectors import SCHEMA, chosen, draw, insert, nearest, search, search_text, share_ids, wait_for_graph

CREATE = ".index create near on doc(v) metric l2 m 8 efc 40"


@pytest.fixture
def small(client):
    client.execute(f"{SCHEMA}\n+doc[(1, [1.0, 0.0]), (2, [0.0, 2.0]), (3, [-3.0, 4.0])]")
    client.execute(CREATE)
    return client


def load(client, rng, count=1400):
    """Enough vectors for the index to have a graph."""
    vectors = {key: draw(rng) for key in range(count)}
    client.execute(SCHEMA)
    insert(client, vectors)
    client.execute(CREATE)
    return vectors


def recall(client, vectors, rng):
    queries = [draw(rng) for _ in range(20)]
    found = [search(client, query, 10) for query in queries]
    assert all(len(ids) == 10 and set(ids) <= vectors.keys() for ids in found)
    hits = [set(ids) & set(nearest(vectors, query, 10)) for query, ids in zip(queries, found, strict=True)]
    return sum(map(len, hits)) / 200


def test_the_commands_answer_in_the_peers_words(client, connect):
    listener = connect()
    assert client.messages(".index") == ["No indexes."]
    client.execute(f"{SCHEMA}\n+doc(1, [1.0, 2.0, 3.0])")
    created = client.execute(".idx CREATE a ON doc ( v ) TYPE hnsw Metric Euclid efs 9")
    assert created["rows"] == [["Index 'a' created on doc.v."]]
    client.execute(".index create b on doc(v)")
    assert client.messages(".index list") == [
        "Index 'a' on doc.v (type: hnsw, metric: l2, vectors: 1)",
        "Index 'b' on doc.v (type: hnsw, metric: cosine, vectors: 1)",
    ]
    assert client.messages(".index stats a") == [
        "Index 'a': relation=doc, column=v, type=hnsw, metric=l2, vectors=1, tombstones=0, dimension=3"
    ]
    rebuilt = client.execute(".index rebuild a")
    assert rebuilt["rows"] == [["Index 'a' rebuilt."]]
    dropped = client.execute(".index drop a")
    assert dropped["rows"] == [["Index 'a' dropped."]]
    assert created["revision"] < rebuilt["revision"] < dropped["revision"]
    client.execute(".rel drop doc")
    assert client.messages(".index") == ["No indexes."]
    client.execute(f"{SCHEMA}\n+doc(7, [1.0])")
    client.execute(".index create b on doc(v)")
    assert search(client, [1.0], 5, index="b") == [7]

    changes = []
    while len(changes) < 4:
        if (note := listener.notification())["type"] == "schema_change":
            changes.append((note["entity"], note["operation"]))
    assert changes == [("a", "created"), ("b", "created"), ("a", "dropped"), ("doc", "dropped")]


def test_a_bad_command_names_its_fault(small):
    small.execute(
        '+named(name: string, v: vector)\n+wide(id: int, n: int, v: any)\n+wide(1, 1, "x")\n+bare(1, [1.0])'
    )
    for command, code, words in [
        ("create near on doc(v)", "conflict", "already exists"),
        ("stats naer", "not_found", "Did you mean 'near'?"),
        ("drop other", "not_found", "'other' not found"),
        ("rebuild other", "not_found", "'other' not found"),
        (
            "create i on bare(v)",
            "validation",
            "No schema found for relation 'bare'. Register a schema first.",
        ),
        ("create i on doc(w)", "validation", "Column 'w' not found"),
        ("create i on doc(id)", "validation", "is the id"),
        ("create i on named(v)", "validation", "must hold ints"),
        ("create i on wide(n)", "validation", "not vector or any"),
        ("create i on wide(v)", "validation", "with id 1 is no vector"),
        ("create i in doc(v)", "validation", "Usage"),
        ("create i on doc(v", "validation", "Usage"),
        ("create i on doc()", "validation", "Usage"),
        ('create "i" on doc(v)', "validation", "name of an index"),
        (f"create {'i' * 257} on doc(v)", "validation", "1 to 256"),
        ("create i on doc(v) type ivf", "validation", "only type is hnsw"),
        ("create i on doc(v) metric hamming", "validation", "Unknown metric"),
        ("create i on doc(v) size 3", "validation", "Unknown option 'size'"),
        ("create i on doc(v) m", "validation", "needs a value"),
        ("create i on doc(v) m 1", "validation", "from 2 to 256"),
        ("create i on doc(v) m 257", "validation", "from 2 to 256"),
        ("create i on doc(v) efc 10001", "validation", "from 1 to 10000"),
        ("create i on doc(v) efs -1", "validation", "from 1 to 10000"),
    ]:
        error = small.fails(f".index {command}")
        assert (error["code"], error["message"][:12]) == (code, "Index error:"), command
        assert words in error["message"], command
    assert len(small.messages(".index")) == 1
    small.execute(f".index create {'i' * 256} on doc(v) m 256 efc 10000 efs 10000")


def test_a_bad_search_names_its_fault(small):
    small.execute('+asks("word")\n+edge(1, [1.0, 0.0])')
    for program, words in [
        ('?hnsw_nearest("near", [1.0, 0.0], 1, I)', "perhaps ef"),
        ("?asks(N), hnsw_nearest(N, [1.0, 0.0], 1, I, D)", "name of an index"),
        ('?hnsw_nearest("near", Q, 1, I, D)', "another positive atom"),
        ('?hnsw_nearest("near", [1.0, 0.0], 0, I, D)', "as k an int"),
        ('?hnsw_nearest("near", [1.0, 0.0], 10001, I, D)', "as k an int"),
        ('?hnsw_nearest("near", [1.0, 0.0], 1, I, D, 10001)', "as ef an int"),
        ('?hnsw_nearest("near", [1.0, 0.0], 1, 1, D)', "to a variable"),
        ('?doc(I, _), !hnsw_nearest("near", [1.0, 0.0], 1, I, _)', "cannot be negated"),
        ('?hnsw_nearest("near", [1.0], 1, I, D)', "has dimension 2, but the query has dimension 1"),
        ('?asks(Q), hnsw_nearest("near", Q, 1, I, D)', "must be a vector, not string"),
        ('+edge(I, V) <- edge(_, Q), hnsw_nearest("near", Q, 1, I, _), doc(I, V)', "recursive"),
        ('-hnsw_nearest("near", [1.0, 0.0], 1, I, D) <- doc(I, _)', "built-in search"),
        ('+hnsw_nearest("near", V, 1, I, I) <- doc(I, V)', "built-in search"),
        ('insert hnsw_nearest("near", V, 1, I, I) <- doc(I, V)', "built-in search"),
    ]:
        error = small.fails(program)
        assert error["code"] == "validation", program
        assert words in str(error), program
    assert small.fails('?none(Q), hnsw_nearest("far", Q, 1, I, D)')["code"] == "not_found"
    small.execute('+early(I) <- hnsw_nearest("far", [1.0, 0.0], 1, I, _)')
    assert "'far' not found" in small.fails("?early(I)")["message"]


@pytest.mark.parametrize(
    ("metric", "function"),
    [
        ("cosine", "cosine(Q, V)"),
        ("l2", "euclidean(Q, V)"),
        ("l1", "manhattan(Q, V)"),
        ("dot", "-dot(Q, V)"),
    ],
)
def test_distances_are_those_of_the_functions(client, metric, function):
    rng = random.Random(1)
    client.execute(f"{SCHEMA}\n+asks[({draw(rng, 19)},), ({draw(rng, 19)},)]")
    insert(client, {key * 2**53: draw(rng, 19) for key in range(-550, 550)} | {5: draw(rng, 19)})
    client.execute(f".index create near on doc(v) metric {metric} m 6 efc 20")
    found = client.execute('?asks(Q), hnsw_nearest("near", Q, 3, Id, D, 400)')
    assert "warnings" not in found
    exact = client.rows(
        f"best(Q, top_k<3, Id, D:asc>) <- asks(Q), doc(Id, V), D = {function}\n?best(Q, Id, D)"
    )
    assert len(exact) == 6
    assert found["rows"] == exact


def test_a_search_stands_in_rules_and_writes_and_takes_parameters(small):
    small.execute('+asks[("a", [1.0, 0.5]), ("b", [-3.0, 3.0])]\n+open[(1,), (3,)]')
    small.execute('+hit(Who, Id) <- hnsw_nearest("near", Q, 2, Id, _), asks(Who, Q), open(Id)')
    assert small.rows("?hit(W, I)") == [["a", 1], ["b", 3]]
    assert small.rows("?hit(W, 3)") == [["b", 3]]
    reply = small.execute("?hnsw_nearest($i, $q, $k, Id, D)", params={"i": "near", "q": [0.0, 1.0], "k": 1})
    assert [row[3:] for row in reply["rows"]] == [[2, 1.0]]
    small.execute('+doc(4, [9.0, 9.0])\n-doc(I, V) <- hnsw_nearest("near", [8.0, 8.0], 2, I, _), doc(I, V)')
    assert search(small, [0.0, 0.0], 9) == [1, 3]


def test_a_precondition_on_a_rule_that_searches_covers_the_graph(small):
    seen = small.execute('+hit(Id) <- hnsw_nearest("near", [0.0, 0.0], 1, Id, _)\n+log(0)')["revision"]
    small.execute("+doc(4, [0.0, 0.0])")
    error = small.fails("+log(1)", expect_revision=seen, expect_relations=["hit"])
    assert error["code"] == "precondition_failed"
    small.execute("+log(1)", expect_revision=seen, expect_relations=["log"])


def test_a_bad_vector_fails_its_transaction_and_leaves_no_trace(small):
    small.execute(".index create angle on doc(v)")
    for row, words in [
        ("[1.0]", "has dimension 2, but the vector in the row of 'doc' with id 9 has dimension 1"),
        ("[0.0, 0.0]", "norm zero"),
        ("[3e38, 3e38]", "too large"),
    ]:
        reply = small.request("execute", program=f"-doc(1, [1.0, 0.0])\n+doc(8, [1.0, 0.1])\n+doc(9, {row})")
        assert [(error["index"], error["code"]) for error in reply["errors"]] == [(2, "validation")]
        assert words in reply["errors"][0]["message"]
    assert "infinity" in small.fails("insert doc(9, W) <- doc(1, V), W = vec_scale(V, 1e300)")["message"]
    assert search(small, [1.0, 0.1], 9) == [1, 2, 3]
    small.execute("-doc(I, V) <- doc(I, V)")
    assert search(small, [1.0, 0.1], 9) == []
    small.execute("+doc(1, [5.0])")
    assert search(small, [1.0], 9) == [1]


def test_the_latest_row_of_an_id_is_indexed_and_another_takes_over(small):
    def distance():
        return {row[3]: row[4] for row in small.rows(search_text([0.0, 0.0], 9))}.get(1)

    for write, expected in [
        ("+doc(1, [7.0, 0.0])", 7.0),
        ("+doc(1, [5.0, 0.0])", 5.0),
        ("-doc(1, [7.0, 0.0])", 5.0),
        ("-doc(1, [5.0, 0.0])", 1.0),
        ("-doc(1, [1.0, 0.0])", None),
    ]:
        small.execute(write)
        assert distance() == expected, write


def test_an_id_keeps_its_vector_through_a_restart_and_a_compaction(server):
    expected = share_ids(server.connect())
    server.restart(signal.SIGKILL)
    client = server.connect()
    assert chosen(client) == expected
    client.execute(".compact")
    server.restart(signal.SIGKILL)
    assert chosen(server.connect()) == expected


def test_a_key_replaces_a_vector_and_clearing_empties_the_index(small):
    small.execute(".key doc(id)\n+doc(3, [0.0, 0.5])")
    assert search(small, [0.0, 0.0], 9) == [3, 1, 2]
    small.execute(".clear prefix do")
    assert search(small, [0.0, 0.0], 9) == []


def test_many_statements_commit_or_roll_back_as_one(small):
    writes = "".join(
        f"+doc({key}, [{key}.0, 0.0])\n-doc({key - 2}, [{key - 2}.0, 0.0])\n" for key in range(10, 400)
    )
    assert small.request("execute", program=f"{writes}+doc(0, [1.0])")["errors"]
    assert len(small.rows(f"{writes}.whatif {search_text([0.0, 0.0], 9)}")) == 2
    assert search(small, [0.0, 0.0], 9) == [1, 2, 3]
    assert search(small, [0.0, 0.0], 9, writes) == [1, 2, 3, 398, 399]


def test_forks_search_their_own_rows(client, connect):
    rng = random.Random(2)
    vectors = load(client, rng)
    query = draw(rng)
    first, second, third = nearest(vectors, query, 3)
    removal = f"-doc({first}, {vectors[first]})"

    session = connect()
    session.execute(f"doc(5000, {query})")
    session.execute(f"doc({first}, {[99.0] * 8})")
    assert search(session, query, 3) == [5000, second, third]
    assert search(client, query, 2, f"doc(6000, {query})\n") == [6000, first]

    tried = client.rows(f"{removal}\n+doc(7000, {query})\n.whatif {search_text(query, 2)}")
    assert sorted((row[0], row[4]) for row in tried) == [("+", 7000), ("-", first)]
    failed = client.request("execute", program=f"{removal}\n+doc(8000, {query})\n+doc(1, 2, 3)")
    assert failed["errors"]
    assert search(client, query, 3) == [first, second, third]

    client.execute(f'{removal}\n+doc(9000, {query})\ninsert saw(I) <- hnsw_nearest("near", {query}, 2, I, _)')
    assert client.rows("?saw(I)") == [[second], [9000]]


def test_recall_holds_through_replacement_and_a_crash(server):
    rng = random.Random(3)
    client = server.connect()
    vectors = load(client, rng)
    assert len(client.messages(".index stats near")) == 1
    assert recall(client, vectors, rng) >= 0.95
    for first in range(0, 700, 100):
        client.execute(f"-doc(I, V) <- doc(I, V), I >= {first}, I < {first + 100}")
        fresh = {key + 2000: draw(rng) for key in range(first, first + 100)}
        vectors = {key: vector for key, vector in vectors.items() if key >= first + 100} | fresh
        insert(client, fresh)
        assert search(client, fresh[first + 2000], 1) == [first + 2000]
    assert "vectors=1400" in wait_for_graph(client)
    assert recall(client, vectors, rng) >= 0.95

    client.execute(".index rebuild near")
    assert "tombstones=0" in wait_for_graph(client)
    queries = [draw(rng) for _ in range(20)]
    narrow = [search(client, query, 3, ef=1) for query in queries]
    assert narrow != [nearest(vectors, query, 3) for query in queries], "the graph was not asked"
    for compacts in (False, True):
        if compacts:
            client.execute(".compact")
        server.restart(signal.SIGKILL)
        client = server.connect()
        assert search(client, vectors[2000], 1) == [2000]
        assert "metric=l2, vectors=1400" in wait_for_graph(client)
        assert [search(client, query, 3, ef=1) for query in queries] == narrow


def test_a_search_gives_just_what_its_snapshot_has_while_vectors_change(client, connect):
    rng = random.Random(4)
    load(client, rng)
    writer = connect()

    def churn():
        for step in range(150):
            keys = rng.sample(range(1400), 5)
            removals = "".join(f"-doc({key}, V) <- doc({key}, V)\n" for key in keys)
            rows = ", ".join(f"({key}, {draw(rng)})" for key in keys)
            writer.execute(f"{removals}+doc[{rows}]\n+step({step})")

    thread = threading.Thread(target=churn)
    thread.start()
    origin = [0.0] * 8
    checked = f'?hnsw_nearest("near", {origin}, 50, I, D), doc(I, V), D = euclidean(V, {origin})'
    while thread.is_alive():
        assert len(client.rows(checked)) == 50
    assert len(client.rows("?step(N)")) == 150


def test_a_large_build_holds_up_neither_writes_nor_searches_nor_a_stop(server):
    rng = random.Random(5)
    client, builder = server.connect(), server.connect()
    client.execute(SCHEMA)
    for first in range(0, 20000, 5000):
        insert(client, {key: draw(rng, 4) for key in range(first, first + 5000)})
    # With these options the build would take minutes, so the reply comes at the deadline.
    builder.execute(".index create near on doc(v) metric l2 m 256 efc 10000", timeout_ms=1000)
    for restarts in (False, True):
        if restarts:
            server.restart()
            client = server.connect()
            client.execute(".kg create other")
            client.execute("+fact(1)")
            client.execute(".kg use default")
        key = 30000 + restarts
        client.execute(f"+doc({key}, [{key}.0, 0.0, 0.0, 0.0])")
        assert search(client, [1e6, 0.0, 0.0, 0.0], 1) == [key]
        assert client.messages(".index stats near")[1].startswith("Catching up")
    client.execute(".index drop near")


def test_an_index_counts_toward_the_memory_of_its_graph(start_server):
    rng = random.Random(6)
    client = start_server({"storage.performance.max_graph_memory_bytes": 1_000_000}).connect()
    client.execute(SCHEMA)
    insert(client, {key: draw(rng) for key in range(1000)})
    client.execute(".index create wide on doc(v) m 256")
    more = ", ".join(f"({key}, {draw(rng)})" for key in range(1000, 1100))
    assert client.fails(f"+doc[{more}]")["code"] == "resource_exhausted"
    client.execute(".index drop wide")
    client.execute(f"+doc[{more}]")
    assert client.fails(".index create wide on doc(v) m 256")["code"] == "resource_exhausted"


@pytest.mark.parametrize("columns", ["id: float, v: vector", "id: string, v: vector", "id: int, v: string"])
def test_a_schema_that_would_refuse_every_indexable_row_is_refused(client, columns):
    client.execute("+doc(id: int, v: vector)")
    client.execute(CREATE)
    failure = client.fails(f"+doc({columns})")
    assert failure["code"] == "conflict"
    assert ".index drop near" in failure["message"]
    client.execute("+doc(1, [1.0])\n+doc(number: any, place: vector?)")
    client.execute(".index drop near")
    client.execute(f"-doc(1, [1.0])\n+doc({columns})")


def test_a_row_with_no_vector_finds_nothing_and_spoils_no_other_search(client):
    client.execute("+doc(id: int, v: vector?)\n+doc[(1, [1.0]), (2, null)]")
    client.execute(CREATE)
    client.execute('+like(A, B) <- doc(A, Q), hnsw_nearest("near", Q, 2, B, _)')
    assert client.rows("?like(A, B)") == [[1, 1]]
    assert client.rows("+doc(3, null)\n.whatif ?like(A, B)") == []
    assert "Not in top-2" in client.rows(".why_not like(2, 1)")[-1][0]
