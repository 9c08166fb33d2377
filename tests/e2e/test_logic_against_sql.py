"""Query heads, `or`, `in`, `if`, `optional`, comparisons of rows and percentiles, against SQLite."""

import json
import signal

import pytest
from commandline import entail, environment
from twin import Twin, follow, tuples

from kit import Agent
from kit.proofs import root

SCHEMAS = """
+t(id: int, a: int?, b: int, s: string)
.key t(id)
+u(id: int, t: int, v: int?)
.key u(id)
"""
TABLES = {
    "t": {"id": range(8), "a": [None, 0, 1, 2], "b": range(4), "s": ["x", "y", 'q"\\']},
    "u": {"id": range(8), "t": range(6), "v": [None, 0, 1, 2]},
}
RANKED = """WITH r AS (SELECT s, a, row_number() OVER (PARTITION BY s ORDER BY a) AS n,
    count(*) OVER (PARTITION BY s) AS c FROM t WHERE a NOT NULL) """

# Each has a head, a body and the SQL.
CASES = {
    "projection": ("S, B", "t{s: S, b: B}", "SELECT s, b FROM t"),
    "computed head": ('"k", B + 1, upper(S)', "t{s: S, b: B}", "SELECT 'k', b + 1, upper(s) FROM t"),
    "unnamed columns count": (
        "S, sum<B>, count<_>",
        "t{s: S, b: B}",
        "SELECT s, sum(b), count(*) FROM t GROUP BY s",
    ),
    "constant and count": ("count<A>", "t{a: A, b: 1}", "SELECT count(a) FROM t WHERE b = 1 GROUP BY b"),
    "computed group": ("B % 2, max<A>", "t{a: A, b: B}", "SELECT b % 2, max(a) FROM t GROUP BY 1"),
    "named negation": (
        "I",
        "t{id: I}, !u{t: I, v: 1}",
        "SELECT id FROM t WHERE id NOT IN (SELECT t FROM u WHERE v = 1)",
    ),
    "or of tests": (
        "I",
        't{id: I, a: A, b: B, s: S}, (A > 1 or B = 0, S = "x")',
        "SELECT id FROM t WHERE a > 1 OR b = 0 AND s = 'x'",
    ),
    "or binds": (
        "X",
        "(t{b: X} or u{v: X} or X = 9)",
        "SELECT b FROM t UNION SELECT v FROM u UNION SELECT 9",
    ),
    "or counts once": (
        "S, count<_>, sum<B>",
        "t{id: I, b: B, s: S}, (B > 1 or u{t: I} or !u{id: I})",
        """SELECT s, count(*), sum(b) FROM t
        WHERE b > 1 OR id IN (SELECT t FROM u) OR id NOT IN (SELECT id FROM u) GROUP BY s""",
    ),
    "or keeps unnamed rows apart": (
        "sum<B>",
        't{b: B, s: S}, (B > 1 or S = "x")',
        "SELECT sum(b) FROM t WHERE b > 1 OR s = 'x' HAVING count(*)",
    ),
    "nested or": (
        "I",
        't{id: I, a: A, b: B, s: S}, ((A = 0 or A = null), (B < 2 or S = "y") or u{t: I, v: B})',
        """SELECT id FROM t WHERE (a = 0 OR a IS NULL) AND (b < 2 OR s = 'y')
        OR EXISTS (SELECT 1 FROM u WHERE u.t = t.id AND v = b)""",
    ),
    "in": ("I", 't{id: I, s: S}, S in ("x", "q\\"\\\\")', "SELECT id FROM t WHERE s != 'y'"),
    "in with null": ("I", "t{id: I, a: A}, A in (null, 2.0, 2)", "SELECT id FROM t WHERE a IS NULL OR a = 2"),
    "not in": ("I", "t{id: I, a: A}, A not in (0, 1)", "SELECT id FROM t WHERE a IS NULL OR a = 2"),
    "not in nothing": ("I", "t{id: I}, I not in ()", "SELECT id FROM t"),
    "in variables": ("I", "t{id: I, a: A, b: B}, B in (A, I, 3)", "SELECT id FROM t WHERE b IN (a, id, 3)"),
    "not in variables": ("I", "t{id: I, b: B}, B not in (I, 3)", "SELECT id FROM t WHERE b NOT IN (id, 3)"),
    "in counts once": (
        "count<_>",
        "t{id: I, b: B}, B + 1 in (1, 1, 2), I in (B, B, 4, 5, 6)",
        "SELECT count(*) FROM t WHERE b < 2 AND id IN (b, 4, 5, 6) HAVING count(*)",
    ),
    "in binds": ("X", "X in (1, 5, 9), !t{id: X}", "VALUES (1), (5), (9) EXCEPT SELECT id FROM t"),
    "items": (
        "X, count<I>",
        't{id: I, b: B}, X in json_items(concat("[1, ", B, "]"))',
        "SELECT x, count(*) FROM (SELECT id, 1 AS x FROM t UNION SELECT id, b FROM t) GROUP BY x",
    ),
    "not among items": (
        "I",
        't{id: I, b: B}, I not in json_items(concat("[1, ", B, "]"))',
        "SELECT id FROM t WHERE id NOT IN (1, b)",
    ),
    "if": (
        'I, if(A > 1, "high", if((A = null or B in (0, 1), S != "x"), S, null))',
        "t{id: I, a: A, b: B, s: S}",
        "SELECT id, CASE WHEN a > 1 THEN 'high' WHEN a IS NULL OR b IN (0, 1) AND s != 'x' THEN s END FROM t",
    ),
    "if in a sum": (
        "S, sum<N>",
        "t{a: A, b: B, s: S}, N = if(is_null(A), B, 0)",
        "SELECT s, sum(iif(a IS NULL, b, 0)) FROM t GROUP BY s",
    ),
    "optional": (
        "I, V",
        "t{id: I}, optional u{t: I, v: V}",
        "SELECT t.id, v FROM t LEFT JOIN u ON u.t = t.id",
    ),
    "optional first": (
        "I, J",
        "optional u{t: I, id: J}, t{id: I}",
        "SELECT t.id, u.id FROM t LEFT JOIN u ON u.t = t.id",
    ),
    "optional counted": (
        "S, count<J>, count<_>, sum<B>",
        "t{id: I, s: S, b: B}, optional u{t: I, id: J}",
        "SELECT s, count(u.id), count(*), sum(b) FROM t LEFT JOIN u ON u.t = t.id GROUP BY s",
    ),
    "optional tested": (
        "I",
        "t{id: I}, optional u{t: I, id: J, v: 1}, J = null",
        "SELECT t.id FROM t LEFT JOIN u ON u.t = t.id AND v = 1 WHERE u.id IS NULL",
    ),
    "optional chained": (
        "I, J, S",
        "t{id: I}, optional u{t: I, id: J}, optional t{id: J, s: S}",
        "SELECT t.id, u.id, x.s FROM t LEFT JOIN u ON u.t = t.id LEFT JOIN t x ON x.id = u.id",
    ),
    "optional by a computed key": (
        "I, J, K",
        "t{id: I}, N = I + 1, optional u{t: N, id: J}, optional u{id: I - 1, t: K}",
        "SELECT t.id, u.id, w.t FROM t LEFT JOIN u ON u.t = t.id + 1 LEFT JOIN u w ON w.id = t.id - 1",
    ),
    "optional by a nullable key": (
        "I, S",
        "t{id: I, a: A}, optional t{id: A, s: S}",
        "SELECT t.id, x.s FROM t LEFT JOIN t x ON x.id = t.a",
    ),
    "optional alone": ("J", "optional u{t: 1, id: J}", "SELECT u.id FROM (SELECT 1) LEFT JOIN u ON u.t = 1"),
    "optional and or": (
        "count<_>",
        "t{id: I, b: B}, optional u{t: I, v: V}, (V = null or B = 1)",
        "SELECT count(*) FROM t LEFT JOIN u ON u.t = t.id WHERE v IS NULL OR b = 1 HAVING count(*)",
    ),
    "rows after": (
        "I",
        "t{id: I, a: A}, (A, I) > (null, 3)",
        "SELECT id FROM t WHERE (coalesce(a, -1), id) > (-1, 3)",
    ),
    "rows up to": (
        "count<_>",
        't{id: I, a: A, s: S}, (S, A, I) <= ("x", 1, 4)',
        "SELECT count(*) FROM t WHERE (s, coalesce(a, -1), id) <= ('x', 1, 4) HAVING count(*)",
    ),
    "rows joined": (
        "I, count<J>",
        "t{id: I, b: B}, t{id: J, b: C}, (C, J) < (B, I)",
        "SELECT t.id, count(*) FROM t JOIN t x ON (x.b, x.id) < (t.b, t.id) GROUP BY t.id",
    ),
    "percentiles": (
        "S, percentile<0, A>, median<A>, percentile<87.5, A>",
        "t{s: S, a: A}",
        RANKED
        + """SELECT s, (SELECT min(a) FROM r WHERE r.s = t.s),
        (SELECT min(a) FROM r WHERE r.s = t.s AND n >= c * 0.5),
        (SELECT min(a) FROM r WHERE r.s = t.s AND n >= c * 0.875) FROM t""",
    ),
    "collect": (
        "S, collect<A>, count<_>",
        "t{s: S, a: A}",
        """SELECT s, json_group_array(a) FILTER (WHERE a NOT NULL), count(*)
        FROM (SELECT * FROM t ORDER BY s, a) GROUP BY s""",
    ),
    "ranking over or": (
        "top_k<2, B, I:desc>",
        "t{id: I, b: B}, (B > 1 or u{t: I})",
        "SELECT b, id FROM t WHERE b > 1 OR id IN (SELECT t FROM u) ORDER BY id DESC LIMIT 2",
    ),
}


def rule_of(name):
    """Its name and its clause."""
    head, body, _ = CASES[name]
    rule = name.replace(" ", "_") + "_rule"
    return rule, f"+{rule}({head}) <- {body}"


def whole(rule, twin, sql):
    return f"?{rule}({', '.join(f'C{i}' for i in range(len(twin.sqlite.execute(sql).description)))})"


@pytest.mark.parametrize("name", CASES)
def test_a_form_agrees_with_sql_when_asked_tried_watched_and_proved(client, name):
    head, body, sql = CASES[name]
    twin = Twin(TABLES, name)
    rule, clause = rule_of(name)
    client.execute(f"{SCHEMAS}{clause}\n{twin.change(12)}")
    queries = [f"?({head}) <- {body}", whole(rule, twin, sql)]
    agents, seen = [], set()
    for step in range(12):
        if step == 2:
            agents = [Agent(client, query) for query in queries]
        before, program, after = twin.answer(sql), twin.change(3), twin.answer(sql)
        changes = {("+", *row) for row in after - before} | {("-", *row) for row in before - after}
        for query in queries:
            assert tuples(client.rows(f"{program}\n.whatif {query}")) == changes, query
        client.execute(program)
        for query in queries:
            assert tuples(client.rows(query)) == after, query
        for agent in agents:
            follow(agent, after)
        seen |= after
        if step % 5 == 1:
            for query in queries:
                proved = client.execute(f".why {query}")
                assert tuples(proved["rows"]) == after, query
                assert len(proved.get("proof_trees", [])) == len(after)
            for row in seen:
                (tree,) = client.execute(f".why_not {rule}({json.dumps(row)[1:-1]})")["proof_trees"]
                assert (root(tree)["kind"] == "why_not") == (row not in after), row
    assert seen


def test_stored_rules_come_back_from_the_log_a_checkpoint_and_a_dump(server, tmp_path):
    twin = Twin(TABLES, 1)
    clauses = "\n".join(rule_of(name)[1] for name in CASES)
    client = server.connect()
    client.execute(f"{SCHEMAS}{clauses}\n{twin.change(30)}")
    catalog = [row[:6] for row in client.rows(".catalog")]

    def check(client):
        client.execute(clauses)  # Sent again, they change nothing.
        assert [row[:6] for row in client.rows(".catalog")] == catalog
        for name, (_, _, sql) in CASES.items():
            assert tuples(client.rows(whole(rule_of(name)[0], twin, sql))) == twin.answer(sql), name

    server.restart(signal.SIGKILL)
    check(server.connect())
    server.connect().execute(".compact\n.kg create copy")
    server.restart(signal.SIGKILL)
    check(server.connect())
    entail("dump", "g.iql", cwd=tmp_path, env=environment(server))
    entail("run", "g.iql", "--kg", "copy", cwd=tmp_path, env=environment(server))
    check(server.connect("copy"))


def test_subscribers_with_other_lists_and_cursors_get_their_own_rows(client):
    twin = Twin(TABLES, 2)
    client.execute(SCHEMAS + twin.change(20))
    watched = []

    def watch(query, sql, **params):
        reply = client.execute(f".subscribe s{len(watched)} {query}", params=params)
        watched.append((Agent(client, query, reply=reply), sql))

    for items in ([], [1], [0, 2, 2], [3, 1]):
        listed = str(items)[1:-1]
        watch("?t{id: I, b: B}, B in $items", f"SELECT id, b FROM t WHERE b IN ({listed})", items=items)
        watch(
            "?(S, count<_>) <- t{s: S, b: B}, B not in $items",
            f"SELECT s, count(*) FROM t WHERE b NOT IN ({listed}) GROUP BY s",
            items=items,
        )
    for b, last in [(0, 3), (1, 0), (1, 5), (3, 3)]:
        watch(
            "?(B:asc, I:asc) <- t{id: I, b: B}, (B, I) > ($b, $id), limit(2)",
            f"SELECT b, id FROM t WHERE (b, id) > ({b}, {last}) ORDER BY b, id LIMIT 2",
            b=b,
            id=last,
        )
        watch(
            "?(count<I>:desc, S:desc) <- t{id: I, b: B, s: S}, (B = $b or I > $id), limit(1)",
            f"SELECT count(*), s FROM t WHERE b = {b} OR id > {last} "
            "GROUP BY s ORDER BY 1 DESC, 2 DESC LIMIT 1",
            b=b,
            id=last,
        )
        watch(
            "?(I, J, if(I > $id, $b, -1)) <- t{id: I}, optional u{t: I, v: $b, id: J}",
            f"SELECT t.id, u.id, iif(t.id > {last}, {b}, -1) FROM t LEFT JOIN u ON u.t = t.id AND v = {b}",
            b=b,
            id=last,
        )
    for _ in range(25):
        for agent, sql in watched:
            follow(agent, twin.answer(sql))
        client.execute(twin.change(2))


def test_or_in_a_recursion(client):
    twin = Twin(TABLES, 3)
    client.execute(
        SCHEMAS + "+reach(A, B) <- (u{id: A, t: B} or reach(A, Via), (u{id: Via, t: B} or t{id: Via, b: B}))"
    )
    sql = """WITH RECURSIVE edge(a, b) AS (SELECT id, t FROM u UNION SELECT id, b FROM t),
        reach(a, b) AS (SELECT id, t FROM u
            UNION SELECT reach.a, edge.b FROM reach JOIN edge ON edge.a = reach.b)"""
    agent = Agent(client, "?(B) <- reach(A, B), A in (1, 2)")
    for _ in range(25):
        client.execute(twin.change(2))
        follow(agent, twin.answer(f"{sql} SELECT b FROM reach WHERE a IN (1, 2)"))
        assert tuples(client.rows(".why ?reach(A, B)")) == twin.answer(f"{sql} SELECT * FROM reach")
