"""Restarts, lost slots and DDL, and how staleness shows meanwhile."""

import os
import shutil
import signal
import uuid

import pytest
from following import TICKETS, App

from kit import Agent, wait_until
from kit.cluster import Cluster
from kit.nats import NatsServer
from kit.postgres import Sql, lose_slots, source_of

PARTS = """CREATE TYPE mood AS ENUM ('glad', 'sad');
    CREATE TABLE t (id int PRIMARY KEY, v int, m mood DEFAULT 'glad') PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20);
    INSERT INTO t VALUES (1, 10), (11, 20); CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (0)"""


@pytest.mark.parametrize(
    "ddl",
    [
        "ALTER TABLE t ALTER v TYPE int USING v + 1",
        "ALTER TABLE t ALTER v TYPE text",
        "ALTER TABLE t DROP v, ADD v int DEFAULT 3",
        "ALTER TABLE t DETACH PARTITION high",
        "DROP TABLE high",
        "TRUNCATE high",
        "CREATE TABLE more (LIKE t); INSERT INTO more VALUES (21, 0);"
        "ALTER TABLE t ATTACH PARTITION more DEFAULT",
        "ALTER TYPE mood RENAME VALUE 'glad' TO 'happy'",
        "ALTER PUBLICATION {p} DROP TABLE t; UPDATE t SET v = 0; ALTER PUBLICATION {p} ADD TABLE t",
        "ALTER PUBLICATION {p} SET (publish = 'insert'); DELETE FROM low;"
        "ALTER PUBLICATION {p} SET (publish = 'insert, update, delete, truncate')",
        "ALTER TABLE t RENAME TO old; CREATE TABLE t (m mood, v int, id int PRIMARY KEY);"
        "INSERT INTO t VALUES ('sad', 1, 1)",
    ],
)
def test_ddl_that_sends_no_rows_is_seen_with_the_rest_of_its_transaction(app, ddl):
    app.follow("t, u", PARTS)
    agent = Agent(app.client, {"t": "?t{id: I, v: V, m: M}", "u": "?u(I)"})
    app.sql.run(ddl.format(p=source_of(app.client)["slot"]) + "; UPDATE u SET id = 1")
    agent.delta()
    assert agent.member_rows("u") == [[1]]
    assert sorted(agent.member_rows("t")) == sorted(app.sql.rows("SELECT id, v, m FROM t"))


def test_columns_change_under_rules_and_subscribers(app):
    app.follow()
    app.client.execute("+big(I) <- t(I, V), V > 15\n+named(V) <- t{v: V}")
    plain, big = Agent(app.client, "?t(I, V)"), Agent(app.client, "?big(I)")
    app.sql.run("ALTER TABLE t ADD note text NOT NULL DEFAULT 'n'")
    assert app.rows("?t{id: 1, note: N}") == [["n"]]
    app.sql.run(
        "ALTER TABLE t RENAME v TO worth; ALTER TABLE t DROP note; UPDATE t SET worth = 30 WHERE id = 1"
    )
    assert plain.delta()["inserted"] == [[1, 30]]
    assert big.delta()["inserted"] == [[1]]
    assert app.rows("?named(V)") == [[20], [30]]

    app.sql.run("ALTER TABLE t DROP worth")
    app.await_source("failed", "reads the column 'worth' of 't'")
    app.client.execute(".rule drop big\n.rule drop named")
    assert app.rows("?t(I)") == [[1], [2]]
    app.sql.run("DROP TABLE t")
    app.await_source("failed", "no table t")
    assert app.client.rows("?t(I)") == [[1], [2]]


@pytest.mark.parametrize("durability", ["immediate", "async"])
def test_a_restart_of_entail_resumes_and_its_backup_copies_again(sql, start_server, durability):
    server = start_server({"storage.persist.durability_mode": durability})
    app = App(sql, server)
    app.follow()
    server.stop()
    shutil.copytree(server.data_dir, server.directory / "backup")
    for how in (signal.SIGKILL, signal.SIGTERM):
        sql.run("UPDATE t SET v = v + 1")
        server.start()
        app.reconnect()
        app.assert_same()
        assert app.copies() == 0
        assert "read-only" in app.client.fails("+t(5, 5)")["message"]
        app.client.execute(".compact")
        confirmed = (
            f"SELECT confirmed_flush_lsn >= '{source_of(app.client)['position']}' FROM pg_replication_slots"
        )
        wait_until(lambda confirmed=confirmed: sql.run(confirmed) == "t", "the position to be confirmed")
        server.stop(how)
    server.data_dir = server.directory / "backup"
    server.start()
    app.reconnect()
    app.assert_same()
    assert "its slot is ahead of its rows" in server.log
    server.close()


def test_a_graph_that_was_unloaded_at_the_start_is_followed(sql, start_server):
    server = start_server({"storage.max_loaded_knowledge_graphs": 2})
    app = App(sql, server)
    for graph in ("followed", "a", "b", "c"):
        app.client.execute(f".kg create {graph}")
        app.client.execute("+name(1)")
    app.client.execute(".kg use followed")
    app.follow()
    server.restart()
    wait_until(lambda: "follows Postgres" in server.log, "the source to resume, unasked")
    app.client = server.connect("followed")
    sql.run("UPDATE t SET v = 0")
    app.assert_same()
    server.close()


def test_a_lost_slot_commits_only_the_difference(app):
    app.follow(setup=f"{TICKETS}; INSERT INTO t SELECT n, n FROM generate_series(3, 30000) n")
    app.server.process.send_signal(signal.SIGSTOP)
    lose_slots(app.sql)
    app.sql.run("DELETE FROM t WHERE id IN (1, 30000); UPDATE t SET v = 0 WHERE id = 500")
    app.client.notifications.clear()
    app.server.process.send_signal(signal.SIGCONT)
    app.assert_same()
    app.client.ping()
    assert [told["count"] for told in app.client.notifications if told.get("relation") == "t"][-1] == 4


def test_a_table_that_is_truncated_under_a_copy_is_copied_again(app):
    """To the copy's snapshot it would look empty, beside the other table as it was."""
    app.follow("t, u", f"{TICKETS}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (0)")
    agent = Agent(app.client, {"t": "?t(I, V)", "u": "?u(I)"})
    with Sql(app.sql.url) as slow:
        slow.run("BEGIN; SELECT pg_current_xact_id()")
        app.server.connect().start("execute", program=".source alter app copy")
        making = "SELECT 1 FROM pg_replication_slots WHERE confirmed_flush_lsn IS NULL"
        wait_until(lambda: app.sql.rows(making), "the new slot")
        app.server.process.send_signal(signal.SIGSTOP)
    try:
        wait_until(lambda: not app.sql.rows(making), "its snapshot")
        app.sql.run("TRUNCATE t; UPDATE u SET id = 1")
    finally:
        app.server.process.send_signal(signal.SIGCONT)
    agent.delta()
    assert (agent.member_rows("t"), agent.member_rows("u")) == ([], [[1]])
    assert app.server.log.count("copies its tables") == 3


def test_postgres_restarts_overruns_the_slot_and_fails_over(start_postgres, server):
    postgres = start_postgres(max_slot_wal_keep_size="32MB")
    app = App(postgres.connect(), server)
    app.follow()
    for how in (signal.SIGINT, signal.SIGQUIT):
        app.sql.run("INSERT INTO t SELECT max(id) + 1, 0 FROM t")
        app.assert_same()
        postgres.restart(how)
        app.sql = postgres.connect()
        app.sql.run("UPDATE t SET v = v + 1")
        app.assert_same()
    assert app.copies() == 1

    server.stop()
    for _ in range(4):
        app.sql.run("UPDATE t SET v = v + 1; SELECT pg_switch_wal()")
    app.sql.run("CHECKPOINT")
    assert app.sql.run("SELECT wal_status FROM pg_replication_slots") == "lost"
    server.start()
    app.reconnect()
    app.assert_same()

    postgres.make_standby()
    app.sql.run("DELETE FROM t")
    agent = Agent(app.client, "?t(I, V)")
    agent.expect([])
    postgres.fail_over()
    app.sql = postgres.connect()
    agent.expect(app.sql.rows("SELECT * FROM t"))
    assert len(agent.rows) == 4
    assert "failed over" in server.log

    postgres.stop()
    assert "pg_drop_replication_slot" in app.client.messages(".source drop app")[1]


def test_an_idle_source_lets_the_log_go(app):
    app.follow()
    app.sql.run("CREATE TABLE busy AS SELECT 1; SELECT pg_switch_wal()")
    app.sql.run("INSERT INTO busy VALUES (1); SELECT pg_switch_wal()")
    start = app.sql.position()
    app.sql.run("INSERT INTO busy VALUES (1); SELECT pg_switch_wal()")
    confirmed = f"SELECT confirmed_flush_lsn >= '{start}' FROM pg_replication_slots"
    wait_until(lambda: app.sql.run(confirmed) == "t", "the slot to move")
    app.server.restart(signal.SIGKILL)
    app.reconnect()
    app.assert_same()
    assert app.copies() == 0


def staleness(client, name, query):
    """Subscribes, and gives a function that waits for a kind of push."""
    client.execute(f".subscribe {name} {query}", report_lag=True)

    def until(kind):
        seen = [client.push(name)["type"]]
        while seen[-1] != f"subscription_{kind}":
            seen.append(client.push(name)["type"])
        return seen

    return until


def test_those_who_depend_on_a_source_that_hangs_are_told(app):
    app.follow()
    app.client.execute(
        "+own(1)\n+lonely(I) <- own(I), !t(I, _)\n+alarm(S) <- source_status{source: S, stale: true}"
    )
    until, _ = staleness(app.client, "lonely", "?lonely(I)"), staleness(app.client, "own", "?own(I)")
    alarm = Agent(app.client, "?alarm(S)")
    sender = int(app.sql.run("SELECT active_pid FROM pg_replication_slots"))
    os.kill(sender, signal.SIGSTOP)
    try:
        app.sql.run("DELETE FROM t")
        assert until("stale")[-1] == "subscription_stale"
        alarm.expect([["app"]])
        source = source_of(app.client)
        assert (source["stale"], source["lag_ms"] >= 1000, source["wal_bytes"] > 0) == (True, True, True)
        assert app.metric("stale") == 1
    finally:
        os.kill(sender, signal.SIGCONT)
    assert until("caught_up") == ["subscription_delta", "subscription_caught_up"]
    alarm.expect([])
    assert not app.client.pushes["own"]


def test_a_cluster_follows_through_its_leader(sql, tmp_path):
    nats = NatsServer(tmp_path / "nats")
    nats.start()
    try:
        with Cluster(
            tmp_path, [nats], {"cluster.name": uuid.uuid4().hex[:12], "cluster.lease_ms": 2000}
        ) as cluster:
            leader, follower = cluster.start(2)
            app = App(sql, follower)
            app.follow()
            sql.run("UPDATE t SET v = 1")
            sql.run("CREATE TABLE unfollowed (id int)")
            assert app.client.rows("?t(1, V)", wait_for={"app": sql.position()}, timeout_ms=8000) == [[1, 1]]
            leader.kill()
            sql.run("UPDATE t SET v = 2")
            app.assert_same()
            assert app.copies() == 0

            leader.start()
            until = staleness(leader.connect(), "all", "?t(I, V)")
            sql.run("DROP TABLE t")
            until("stale")
            app.await_source("failed")
    finally:
        nats.stop()
