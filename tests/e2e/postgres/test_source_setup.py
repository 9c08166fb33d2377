"""The commands, and what they check before they change anything."""

import subprocess
import threading
import uuid

import pytest
from following import TICKETS, App

from kit import BINARY, Agent, wait_until
from kit.postgres import Postgres, Sql, source_of

KEYED = "CREATE TABLE t (id int PRIMARY KEY, v int)"


def test_tables_become_keyed_typed_relations(app):
    said = app.follow(
        'Shop."OrderItem", people(id, "full name") as person',
        """CREATE SCHEMA shop;
        CREATE TABLE shop."OrderItem" ("unitPrice" numeric, "2nd" bool NOT NULL, id int PRIMARY KEY);
        CREATE TABLE people (id bigint PRIMARY KEY, "full name" text, secret text);
        INSERT INTO people VALUES (1, 'Ann', 's')""",
    )
    assert said[0] == "Source 'app' created. It follows Postgres."
    assert "max_slot_wal_keep_size" in said[1]
    catalog = {row[0]: (row[2], row[-1]) for row in app.client.rows(".catalog")}
    assert catalog["orderItem"] == (
        "unitPrice: decimal?\n_2nd: bool\nid: int",
        ".key orderItem(id)\n.source app",
    )
    assert set(catalog) == {"orderItem", "person", "source_status"}
    app.sql.run(
        """INSERT INTO people VALUES (2, 'Bo', 's'); INSERT INTO shop."OrderItem" VALUES (NULL, true, 5)"""
    )
    assert app.rows("?person{full_name: N}") == [["Ann"], ["Bo"]]
    assert app.rows("?orderItem{id: I, _2nd: true}") == [[5]]
    assert "$" not in str(app.client.rows(".profile"))


@pytest.mark.parametrize(
    ("setup", "tables", "cause"),
    [
        ("CREATE TABLE t (id int)", "t", "public.t needs a primary key"),
        ("CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL", "t", "needs a primary key"),
        ("CREATE TABLE t (id int PRIMARY KEY DEFERRABLE)", "t", "not deferrable"),
        (f"{KEYED}; ALTER TABLE t REPLICA IDENTITY NOTHING", "t", "REPLICA IDENTITY DEFAULT"),
        ("CREATE UNLOGGED TABLE t (id int PRIMARY KEY)", "t", "unlogged"),
        (f"{KEYED}; CREATE VIEW w AS SELECT * FROM t", "t, w", "no changes of public.w"),
        (f"{KEYED}; ALTER TABLE t ADD g int GENERATED ALWAYS AS (v + 1) STORED", "t", "generated column g"),
        (KEYED, "t(v)", "must include id"),
        (KEYED, "t(id, nope)", "no column nope"),
        (KEYED, "t, nope", "no table nope"),
        (KEYED, "t, public.t as u", "listed twice"),
        (KEYED, "t u", "expected ',' at 'u'"),
        (KEYED, '"t', "closing quote"),
        (KEYED, "t as T", "cannot name a relation"),
        (KEYED, '"t\'; DROP TABLE t; --" as u', "no table t'; DROP"),
    ],
)
def test_a_table_that_cannot_be_followed_is_refused_and_stays_writable(app, setup, tables, cause):
    app.sql.run(setup)
    assert cause in app.refusal(f"tables {tables}")
    app.sql.run("INSERT INTO t VALUES (1); UPDATE t SET id = 2; DELETE FROM t")


def test_each_missing_right_is_named_and_a_role_with_few_can_use_a_publication(app):
    role = f"r{uuid.uuid4().hex[:8]}"
    url = app.sql.url.replace("//postgres:", f"//{role}:")
    app.sql.run(f"{TICKETS}; CREATE ROLE {role} LOGIN PASSWORD '{Postgres.password}'")
    app.sql.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    for advice in (
        f"ALTER ROLE {role} REPLICATION",
        f"ALTER ROLE {role} BYPASSRLS",
        f"GRANT SELECT ON public.t TO {role}",
    ):
        assert app.refusal("tables t", url).endswith(advice)
        app.sql.run(advice)
    app.sql.run(app.refusal("tables t", url).partition("owner run: ")[2])
    app.client.execute(f".source create app postgres {url} publication entail tables t")
    app.sql.run("CREATE TABLE other (id int PRIMARY KEY); ALTER PUBLICATION entail ADD TABLE other")
    app.assert_same()
    app.sql.run("INSERT INTO other VALUES (1); UPDATE t SET v = 0")
    app.assert_same()
    app.client.execute(".source drop app")
    assert app.sql.rows("SELECT pubname FROM pg_publication") == [["entail"]]


@pytest.mark.parametrize(
    ("publication", "cause"),
    [
        ("other", "no publication p"),
        ("p", "must hold public.t"),
        ("p FOR TABLE t WITH (publish = 'insert, update, delete')", "leaves out some changes"),
        ("p FOR TABLE t WHERE (id > 1)", "filters the rows"),
        ("p FOR TABLE t (id)", "leaves out columns"),
    ],
)
def test_a_publication_that_hides_changes_is_refused(app, publication, cause):
    app.sql.run(f"{TICKETS}; CREATE PUBLICATION {publication}")
    assert cause in app.refusal("publication p tables t")


def test_the_settings_of_postgres_are_checked(start_postgres, server):
    postgres = start_postgres(wal_level="replica")
    for settings, cause in [
        ({}, "wal_level = logical"),
        ({"wal_level": "logical", "synchronous_standby_names": "ANY 1 (a, *)"}, "could wait for Entail"),
        ({"synchronous_standby_names": "", "max_replication_slots": 0}, "max_replication_slots"),
    ]:
        postgres.settings |= settings
        postgres.restart()
        with postgres.connect() as sql:
            sql.run("SET synchronous_commit = local; CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY)")
            assert cause in App(sql, server).refusal("tables t")


def test_only_its_source_changes_a_relation_until_that_is_dropped(app):
    app.follow()
    for write in (
        "+t(3, 1)",
        "-t(1, 10)",
        "-t(I, V) <- t(I, V)",
        ".clear prefix t",
        ".rel drop t",
        ".key t off",
        ".rel alter t add x: int?",
        "+t(id: int, v: any)",
        '+source_status("a", "b", true, 1)',
    ):
        assert "read-only" in app.client.fails(write)["message"], write
    app.client.execute("+t(id: int, v: int?)\n.key t(id)")
    assert app.client.rows("+t(3, 1)\n.whatif ?t(I, V)") == [["+", 3, 1]]
    app.assert_same()
    app.client.execute(".source drop app")
    assert app.sql.rows("SELECT 1 FROM pg_replication_slots UNION SELECT 1 FROM pg_publication") == []
    app.client.execute("+t(3, 1)")
    app.client.execute(".rel drop source_status")
    assert "has rows of its own" in app.refusal("tables t")
    app.follow("t replace", setup=None)
    app.assert_same()


def test_applying_files_leaves_the_relations_of_a_source(app, tmp_path):
    app.follow("t, u", f"{TICKETS}; CREATE TABLE u (id int PRIMARY KEY)")
    (tmp_path / "rules.iql").write_text("+big(I) <- t{id: I, v: V}, V > 15\n")
    subprocess.run(
        [BINARY, "apply", "--url", app.server.url, tmp_path / "rules.iql"],
        env={"ENTAIL_API_KEY": app.server.api_key},
        check=True,
    )
    assert app.rows("?big(I)") == [[2]]
    assert app.rows("?u(I)") == []


def test_dropping_a_graph_drops_its_slots(app):
    app.client.execute(".kg create other")
    app.follow()
    app.client.execute(".kg use default")
    app.client.execute(".kg drop other")
    traces = "SELECT 1 FROM pg_replication_slots UNION SELECT 1 FROM pg_publication"
    wait_until(lambda: app.sql.rows(traces) == [], "the slot and the publication to go")


def test_tables_come_and_go_by_alter(app):
    app.follow("t", f"{TICKETS}; CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (7)")
    assert "no table nope" in app.client.fails(".source alter app tables t, nope")["message"]
    app.client.execute(".source alter app url $url", params={"url": f"{app.sql.url}?sslmode=disable"})
    app.assert_same()
    assert app.copies() == 1
    app.client.execute(".source alter app tables u")
    assert app.rows("?u(I)") == [[7]]
    assert app.sql.rows("SELECT tablename FROM pg_publication_tables") == [["u"]]
    app.client.execute("+t(9, 9)")
    app.client.execute(".source alter app copy")
    assert app.copies() == 3
    assert app.client.fails(".source drop other")["code"] == "not_found"
    assert app.client.fails(f".source create app postgres {app.sql.url} tables t")["code"] == "conflict"


def test_a_copy_waits_for_open_transactions_and_no_write_is_lost_or_doubled(app):
    app.sql.run(TICKETS)
    with Sql(app.sql.url) as slow:
        slow.run("BEGIN; INSERT INTO t VALUES (3, 30)")
        create = f".source create app postgres {app.sql.url} tables t"
        app.client.execute(create, timeout_ms=2500)
        app.await_source("copying", "waiting for the transactions that are open")
        assert "t" not in [row[0] for row in app.client.rows(".catalog")]
        assert len(app.client.rows(".source drop app")) == 1
        assert app.sql.rows("SELECT 1 FROM pg_replication_slots") == []
        creating = threading.Thread(target=app.server.connect().execute, args=[create])
        creating.start()
        wait_until(lambda: app.sql.rows("SELECT 1 FROM pg_replication_slots"), "the slot")
        slow.run("COMMIT")
    for number in range(4, 300):
        app.sql.run(f"INSERT INTO t VALUES ({number}, 0)")
    creating.join()
    app.assert_same()
    assert app.copies() == 1


def test_a_table_that_loses_its_key_is_unpublished_until_it_has_one(app):
    app.follow()
    agent = Agent(app.client, "?t(I, V)")
    app.sql.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    app.await_source("failed", "needs a primary key")
    wait_until(lambda: not app.sql.rows("SELECT 1 FROM pg_publication"), "the publication to go")
    app.sql.run("UPDATE t SET v = 11 WHERE id = 1; ALTER TABLE t ADD PRIMARY KEY (id)")
    agent.expect([[1, 11], [2, 20]])


def test_the_password_shows_nowhere_and_only_admins_see_sources(app):
    secret, url = Postgres.password, app.sql.url
    app.follow()
    for command in (
        f".source create b postgres {url.replace(secret, 'x@' + secret)} tables t",
        f".source create b postgres {url.replace(secret, secret + '/x')} tables t",
        f".source create b postgres {url.replace(secret, secret + '%zz')} tables t",
        f".source create b postgres {url.replace(secret, secret + 'wrong')} tables t",
        f".source create b postgres {secret} tables t",
        f".source create {url} postgres b tables t",
        f".source create b {url} tables t, u",
        f".source create b postgres {url}",
        f".source alter app tables {url}",
        f".sorce create b postgres {url} tables t",
    ):
        app.client.fails(command)
    for listing in (".source list", ".catalog", ".rel", ".metrics", ".profile", "?source_status(A, B, C, D)"):
        app.client.execute(listing)
    assert source_of(app.client)["server"] == "postgres@" + url.partition("@")[2]
    dump = subprocess.check_output(
        [BINARY, "dump", "--url", app.server.url], env={"ENTAIL_API_KEY": app.server.api_key}, text=True
    )
    assert "(2, 20)" in dump
    assert secret not in "".join([*app.client.texts, dump, app.server.log])
    app.client.execute(".user create ed long-enough-password editor")
    app.client.execute(".kg acl grant default ed owner")
    assert (
        app.server.connect(login=("ed", "long-enough-password")).fails(".source list")["code"]
        == "access_denied"
    )
