"""The stream of changes, and the values in it."""

import json
import threading

import pytest
from following import TICKETS, App

from entaildb import blocking, errors
from kit import Agent, wait_until
from kit.postgres import Sql, source_of

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 4000) n)"


def test_a_transaction_is_seen_whole_and_in_the_order_of_commits(app):
    app.follow()
    agent = Agent(app.client, "?(count<I>, sum<V>) <- t(I, V)")
    with Sql(app.sql.url) as first:
        first.run("BEGIN; INSERT INTO t SELECT n, 1 FROM generate_series(10, 100009) n")
        app.sql.run("BEGIN; DELETE FROM t; ROLLBACK; UPDATE t SET v = 11 WHERE id = 1")
        assert agent.delta()["inserted"] == [[2, 31]]
        first.run("UPDATE t SET v = 21 WHERE id = 2; COMMIT")
    assert agent.delta()["inserted"] == [[100002, 100032]]


def test_small_transactions_share_commits(app):
    app.follow()
    app.server.stop()
    for _ in range(500):
        app.sql.run("UPDATE t SET v = v + 1")
    app.server.start()
    app.reconnect()
    app.assert_same()
    assert dict(app.client.rows(".metrics"))["entail_commits_total"] < 100


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL", "USING INDEX by_id"])
def test_a_large_value_that_is_not_sent_again_stays(app, identity):
    app.follow(
        "t",
        f"""CREATE TABLE t (v int, body text, id int NOT NULL);
        CREATE UNIQUE INDEX by_id ON t (id) INCLUDE (v);
        {"" if "INDEX" in identity else "ALTER TABLE t ADD PRIMARY KEY (id);"}
        ALTER TABLE t REPLICA IDENTITY {identity}; INSERT INTO t VALUES (0, {LARGE}, 1), (0, NULL, 9)""",
    )
    for change in (
        "UPDATE t SET v = 1",
        "UPDATE t SET id = 2 WHERE id = 1",
        f"INSERT INTO t VALUES (0, 'x' || {LARGE}, 1); UPDATE t SET id = 3 WHERE id = 1; UPDATE t SET v = 5",
        "DELETE FROM t WHERE id = 2",
    ):
        app.sql.run(change)
        app.assert_same("?t(V, B, I)")
    assert app.copies() == 1


def test_truncates_partitions_and_inheritance_need_no_new_copy(app):
    app.follow(
        "t, u, p",
        f"""{TICKETS}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1);
        CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (1, 99);
        CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (10);
        CREATE TABLE high (v int, id int NOT NULL); ALTER TABLE p ATTACH PARTITION high DEFAULT;
        INSERT INTO p VALUES (1, 1), (11, 2)""",
    )
    app.sql.run(
        "UPDATE child SET v = 0; UPDATE p SET id = 12, v = 7 WHERE id = 1; DELETE FROM p WHERE id = 11"
    )
    app.assert_same(select="SELECT * FROM ONLY t")
    app.assert_same("?p(I, V)", "SELECT * FROM p")
    app.sql.run("INSERT INTO t VALUES (3, 3); TRUNCATE t, u; INSERT INTO t VALUES (1, 4)")
    app.sql.run("VACUUM FULL t")
    app.assert_same()
    assert app.rows("?u(I)") == []
    assert app.copies() == 1


# Each is a type, a value as SQL writes it, the column's type in Entail, and the value's JSON there.
VALUES = [
    ("int8", "-9223372036854775808", "int", "-9223372036854775808"),
    ("int2", "7", "int", "7"),
    ("bool", "false", "bool", "false"),
    ("float8", "0.1::float8 + 0.2", "float", "0.30000000000000004"),
    ("float4", "1.5e-7", "float", "1.5e-7"),
    (
        "numeric",
        "12345678901234567890123456789012.345600",
        "decimal",
        "12345678901234567890123456789012.345600",
    ),
    ("price", "-1.5", "decimal", "-1.50"),
    ("timestamptz", "'2024-02-29 13:30:15.123456+01'", "float", "1709209815123.456"),
    ("timestamp", "'1969-12-31 23:59:59.999999'", "float", "-0.001"),
    ("timestamp", "'9999-12-31'", "float", "253402214400000.0"),
    ("timestamptz(3)", "'2024-02-29 12:30:15.12Z'", "timestamp", "1709209815120"),
    ("date", "'0001-12-31 BC'", "timestamp", "-62135683200000"),
    ("time", "'12:30:00.000001'", "string", '"12:30:00.000001"'),
    ("interval", "'1 month 2.5 seconds'", "string", '"P1MT2.5S"'),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "string", '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"'),
    ("mood", "'glad'", "string", '"glad"'),
    ("char(5)", "'ab'", "string", '"ab"'),
    ("text", r"E'a\tb\n\\N \\ é😀\r\b\f\013'", "string", json.dumps("a\tb\n\\N \\ é😀\r\b\f\v")),
    ("text", r"'\N'", "string", json.dumps("\\N")),
    ("text", "''", "string", '""'),
    ("text", "repeat('long', 300000)", "string", json.dumps("long" * 300000)),
    ("bytea", r"'\x00ff'", "string", json.dumps("\\x00ff")),
    ("jsonb", """'{"b": 1.10, "a": [null]}'""", "string", json.dumps('{"a": [null], "b": 1.10}')),
    ("int[]", "'{{1,NULL},{3,4}}'", "string", '"[[1,null],[3,4]]"'),
    (
        "text[]",
        r"""ARRAY['a "b"', 'NULL', NULL, '', 'c\,}']""",
        "string",
        json.dumps(r'["a \"b\"","NULL",null,"","c\\,}"]'),
    ),
    ("price[]", "'{1.5,NaN}'", "string", json.dumps('[1.50,"NaN"]')),
    ("bool[]", "'{t,f}'", "string", '"[true,false]"'),
    ("jsonb[]", """ARRAY['{"a": "b"}'::jsonb]""", "string", json.dumps('[{"a": "b"}]')),
    ("box[]", "'{(1,1),(0,0);(2,2),(0,0)}'", "string", json.dumps('["(1,1),(0,0)","(2,2),(0,0)"]')),
    ("mood[]", "'{}'", "string", '"[]"'),
    ("vector", "'[1,-2.5,1.25e+06]'", "vector", "[1.0,-2.5,1250000.0]"),
    ("point", "'(1,2)'", "string", '"(1,2)"'),
]
# Debian 12 has no pgvector. This type has its name and its text.
TYPES = """CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN price AS numeric(9, 2); CREATE TYPE vector;
    CREATE FUNCTION vector_in(cstring) RETURNS vector LANGUAGE internal STRICT AS 'textin';
    CREATE FUNCTION vector_out(vector) RETURNS cstring LANGUAGE internal STRICT AS 'textout';
    CREATE TYPE vector (INPUT = vector_in, OUTPUT = vector_out, LIKE = text)"""
ODD_DEFAULTS = ("DateStyle = 'German'", "TimeZone = 'Asia/Tokyo'", "IntervalStyle = 'sql_standard'",
                "extra_float_digits = -3", "bytea_output = 'escape'", "client_encoding = 'LATIN1'",
                "statement_timeout = '2s'", "default_transaction_isolation = 'serializable'")  # fmt: skip


def test_the_copy_and_the_stream_carry_each_type_whole(app):
    columns = ", ".join(f"c{n} {kind}" for n, (kind, *_) in enumerate(VALUES))
    values = ", ".join(value for _, value, *_ in VALUES)
    database = app.sql.run("SELECT current_database()")
    for setting in ODD_DEFAULTS:
        app.sql.run(f"ALTER DATABASE {database} SET {setting}")
    app.follow(
        "t",
        f"{TYPES}; CREATE TABLE t (id int PRIMARY KEY, {columns}); "
        f"INSERT INTO t VALUES (1, {values}); INSERT INTO t VALUES (3)",
    )
    app.sql.run(f"INSERT INTO t VALUES (2, {values}); INSERT INTO t VALUES (4)")
    declared = next(row[2] for row in app.client.rows(".catalog") if row[0] == "t").split("\n")
    assert declared[1:] == [f"c{n}: {kind}?" for n, (_, _, kind, _) in enumerate(VALUES)]
    for n, (kind, _, _, expected) in enumerate(VALUES):
        value = json.loads(expected)
        assert app.rows(f"?t{{id: I, c{n}: V}}") == [[1, value], [2, value], [3, None], [4, None]], kind
        assert "decimal" not in kind or f"[2,{expected}]" in app.client.texts[-1]


def test_times_keep_their_microseconds_and_compare_with_the_clock(app):
    app.follow("t", "CREATE TABLE t (at timestamptz PRIMARY KEY, f float8)")
    app.sql.run("""INSERT INTO t VALUES ('2024-01-01 00:00:00.000001Z', 'Infinity'),
        ('2024-01-01 00:00:00.000002Z', 0), ('infinity', '-Infinity')""")
    assert app.rows("?(count<At>) <- t(At, _), At < time_now()") == [[2]]
    assert app.rows("?(count<At>) <- t(At, F), At > time_now(), F < -1e308") == [[1]]
    assert app.rows("?(T) <- t(At, 0), T = format_time(floor(At))") == [["2024-01-01T00:00:00.000Z"]]
    for query in ("?t(At, _), T = format_time(At)", "?t(At, _), time_before(At, time_now())"):
        assert "Write floor(At)" in app.client.fails(query)["message"]


@pytest.mark.parametrize(
    ("kind", "value", "cause"),
    [
        ("numeric", "NaN", "NaN"),
        ("numeric", "1." + "1" * 38, "more than the 38 digits"),
        ("date", "infinity", "an infinite time"),
        ("timestamp", "9999-12-31 23:59:59.999999", "microseconds"),
        ("int[]", "[0:1]={1,2}", "first index"),
    ],
)
def test_a_value_that_cannot_be_carried_stops_the_source(app, kind, value, cause):
    app.sql.run(f"CREATE TABLE t (id int PRIMARY KEY, v {kind}); INSERT INTO t VALUES (1, '{value}')")
    assert cause in app.refusal("tables t")
    app.follow("t", "UPDATE t SET v = NULL")
    app.sql.run(f"INSERT INTO t VALUES (2, NULL), (3, '{value}')")
    assert cause in app.await_source("failed", "The column v of public.t")["detail"]
    assert app.client.rows("?t(I, V)") == [[1, None]]
    app.client.execute(".source alter app tables t(id, v as text)")
    assert app.rows("?t(3, V)") == [[3, value]]


def test_a_source_that_stopped_goes_on_once_the_value_is_mended(app):
    app.follow("t", "CREATE TABLE t (id int PRIMARY KEY, v numeric)")
    app.sql.run("INSERT INTO t VALUES (1, 'NaN')")
    app.await_source("failed")
    app.sql.run("UPDATE t SET v = 1.50")
    assert app.rows("?t(I, V)") == [[1, 1.5]]


def test_text_that_is_not_utf8_is_refused(app):
    database = app.sql.run("SELECT current_database() || '_ascii'")
    app.sql.run(f"CREATE DATABASE {database} ENCODING SQL_ASCII TEMPLATE template0")
    with Sql(f"{app.sql.url}_ascii") as sql:
        sql.run(r"CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES (E'\xe9')")
        assert "invalid byte sequence" in app.refusal("tables t", sql.url)
        assert "public.t" in app.refusal("tables t", sql.url)


def test_a_vector_index_follows_the_rows_and_a_new_copy(app):
    app.follow("t", f"{TYPES}; CREATE TABLE t (id int PRIMARY KEY, e vector NOT NULL)")
    app.client.execute(".index create near on t(e) metric l2")
    for change, nearest in [
        ("INSERT INTO t VALUES (1, '[1,1]'), (2, '[5,5]')", 1),
        ("UPDATE t SET e = '[9,9]' WHERE id = 1", 2),
        ("ALTER TABLE t ALTER id TYPE int USING 3 - id", 1),
        ("ALTER TABLE t ADD v int; UPDATE t SET e = '[0,1]' WHERE id = 2", 2),
    ]:
        app.sql.run(change)
        assert app.rows('?(I) <- hnsw_nearest("near", [0.0, 0.0], 1, I, _)') == [[nearest]]


def test_a_transaction_that_does_not_fit_in_memory_is_copied_instead(sql, start_server):
    app = App(sql, start_server({"storage.performance.max_total_query_memory_bytes": 4 << 20}))
    app.follow()
    sql.run("INSERT INTO t SELECT n, n FROM generate_series(3, 250000) n; DELETE FROM t WHERE id > 3")
    app.assert_same()
    assert app.copies() == 2
    app.server.close()


def test_a_commit_shows_only_once_postgres_shows_it(start_postgres, server):
    postgres = start_postgres(synchronous_standby_names="absent", synchronous_commit="local")
    app = App(postgres.connect(), server)
    app.follow()
    with postgres.connect() as waiter:
        commit = threading.Thread(target=waiter.run, args=["SET synchronous_commit = on; DELETE FROM t"])
        commit.start()
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until(lambda: app.sql.run(f"SELECT pid {waiting}"), "the commit to wait for its standby")
        early = app.client.request(
            "execute", program="?t(I, V)", wait_for={"app": app.sql.position()}, timeout_ms=500
        )
        app.sql.run(f"SELECT pg_cancel_backend(pid) {waiting}")
        commit.join()
    assert early["code"] == "deadline_exceeded"
    assert app.rows("?t(I, V)") == []


def test_the_python_client_reads_its_own_writes(app):
    app.follow()
    with blocking.Client(app.server.url, api_key=app.server.api_key) as client:
        graph = client.graph()
        for ask in (
            graph.execute,
            graph.query,
            lambda query, **options: graph.read({"q": query}, **options).results["q"],
        ):
            value = int(app.sql.run("UPDATE t SET v = v + 1 WHERE id = 1 RETURNING v"))
            assert ask("?t(1, V)", wait_for={"app": app.sql.position()}).rows == [(1, value)]
            with pytest.raises(errors.QueryError, match="no source"):
                ask("?t(1, V)", wait_for={"other": "0/1"})


def test_a_request_waits_for_a_position(app):
    app.follow()
    for number in range(30):
        app.sql.run(f"UPDATE t SET v = {number} WHERE id = 1")
        assert app.rows("?t(1, V)") == [[1, number]]
    app.sql.run("CREATE TABLE unfollowed (id int); UPDATE t SET v = 0")
    wait_for = {"app": app.sql.position()}
    assert app.client.read({"q": "?t(2, V)"}, wait_for=wait_for)["results"][0]["rows"] == [[2, 0]]
    app.sql.run("INSERT INTO unfollowed VALUES (1)")
    app.client.execute("insert seen(V) <- t(2, V)", wait_for={"app": app.sql.position()})
    assert app.client.execute(".subscribe s ?seen(V)", wait_for=wait_for)["rows"] == [[0]]

    never = {"app": "FF/0"}
    late = app.client.fails("+seen(1)", wait_for=never, timeout_ms=50)
    assert (late["code"], "did not reach FF/0" in late["message"]) == ("deadline_exceeded", True)
    app.client.start("cancel", target=app.client.start("execute", program="+seen(2)", wait_for=never))
    assert [app.client.reply()["code"], app.client.reply()["outcome"]] == ["cancelled", "cancelled"]
    assert app.client.rows("?seen(V)") == [[0]]
    assert app.client.fails("?t(I, V)", wait_for={"other": "0/1"})["code"] == "not_found"
    for bad in ("0/1", {"app": 5}, {"app": "5"}, {"app": "0/x"}, {"app": "0/123456789"}):
        assert app.client.fails("?t(I, V)", wait_for=bad)["code"] == "invalid_request"
    assert source_of(app.client)["state"] == "following"
    app.client.start("execute", program="+seen(3)", wait_for=never)  # It must not hold up the shutdown.
    app.server.stop()
