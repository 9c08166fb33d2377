"""An application that writes and migrates at random."""

import random
import threading
import time

from kit.postgres import Postgres, Sql, SqlError
from postgres_faults.history import state_in

SCHEMA = """
CREATE TABLE clock (id int PRIMARY KEY, n int NOT NULL);
CREATE TABLE owner (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE item (id int PRIMARY KEY, owner int NOT NULL, v int NOT NULL, body text NOT NULL);
ALTER TABLE item ALTER body SET STORAGE EXTERNAL;
CREATE TABLE event (id int PRIMARY KEY, v int NOT NULL) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF event FOR VALUES FROM (0) TO (20);
CREATE TABLE late PARTITION OF event FOR VALUES FROM (20) TO (40);
INSERT INTO clock VALUES (0, 0);
INSERT INTO owner SELECT n, 'o' || n FROM generate_series(0, 39) n
"""
WRITES = (
    "INSERT INTO item VALUES ({a}, {b}, {c}, repeat('x', 100 * {c})) ON CONFLICT (id) DO UPDATE SET v = {b}",
    "INSERT INTO item SELECT n, {b}, n, '' FROM generate_series({a}, 39) n ON CONFLICT DO NOTHING",
    "UPDATE item SET v = (v + 1) % 100 WHERE owner <= {a}",
    "UPDATE item SET id = {b}, owner = {c} WHERE id = {a}",
    "UPDATE item SET body = repeat('y', 200 * {b}) WHERE id = {a}",
    "DELETE FROM item WHERE id % 9 = {a} % 9",
    "UPDATE owner SET name = 'o' || {b} WHERE id = {a}",
    "INSERT INTO event VALUES ({a}, {b}) ON CONFLICT (id) DO UPDATE SET v = {c}",
    "UPDATE event SET id = {b} WHERE id = {a}",
    "DELETE FROM event WHERE id = {a}",
    "SAVEPOINT s; DELETE FROM item; ROLLBACK TO s",
)
MIGRATIONS = (
    "ALTER TABLE item ADD extra int DEFAULT {a}",
    "ALTER TABLE item DROP extra",
    "ALTER TABLE item RENAME extra TO spare",
    "ALTER TABLE item DROP spare",
    "ALTER TABLE item ALTER v TYPE bigint USING (v + {a}) % 100",
    "ALTER TABLE event ALTER v TYPE int USING (v + {a}) % 100",
    "ALTER TABLE item REPLICA IDENTITY FULL",
    "ALTER TABLE item REPLICA IDENTITY DEFAULT",
    "ALTER TABLE event DETACH PARTITION late",
    "ALTER TABLE event ATTACH PARTITION late FOR VALUES FROM (20) TO (40)",
    "TRUNCATE early",
    "TRUNCATE item, event",
)
MIGRATION_SHARE = 0.015
# What a random statement may meet: a duplicate, a missing partition, a column that is or is not there,
# a deadlock with the other writer, a fault. Entail must cause no other, such as 55000 for a missing key.
EXPECTED = (
    "23505",
    "23514",
    "42701",
    "42703",
    "42P01",
    "42809",
    "40P01",
    "40001",
    "57P01",
    "57P02",
    "57P03",
    "25006",
    "",
)


class Writer(threading.Thread):
    """Several overlap. Each locks the clock last, so that it knows the state that its commit will make."""

    def __init__(self, postgres: Postgres, had: set[int], seed: int) -> None:
        super().__init__(daemon=True)
        self.postgres, self.had, self.random = postgres, had, random.Random(seed)
        self.commits = self.migrations = 0
        self.failure: BaseException | None = None
        self.stopping = False

    def _transact(self, sql: Sql) -> None:
        migrates = self.random.random() < MIGRATION_SHARE
        statements = self.random.choices(WRITES, k=self.random.randrange(not migrates, 4))
        if migrates:
            statements.insert(self.random.randint(0, len(statements)), self.random.choice(MIGRATIONS))
        sql.run("BEGIN")
        for statement in statements:
            sql.run(statement.format(**{name: self.random.randrange(40) for name in "abc"}))
        # A migration by itself sends nothing at all.
        sql.run("SELECT n FROM clock FOR UPDATE" if migrates else "UPDATE clock SET n = n + 1")
        self.had.add(hash(state_in(sql)))
        sql.run("COMMIT")
        self.commits += 1
        self.migrations += migrates

    def _write(self) -> None:
        with self.postgres.connect() as sql:
            sql.run("SET deadlock_timeout = '10ms'")
            while not self.stopping:
                try:
                    self._transact(sql)
                except SqlError as error:
                    if error.state not in EXPECTED:
                        self.failure = error
                    sql.run("ROLLBACK")
                time.sleep(0.004)

    def run(self) -> None:
        while not self.stopping:
            try:
                self._write()
            except SqlError:  # Postgres is down.
                time.sleep(0.02)
            except Exception as error:
                self.failure = error
                return
