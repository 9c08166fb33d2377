"""The arm of DuckDB or SQLite: plays the steps, and evaluates from scratch. README.md gives the formats."""

import argparse
import importlib
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from queries import QUERIES, Query, Sql
from workloads import WORKLOADS, row_hash


@dataclass
class Stopwatch:
    wall_ns: int = 0
    cpu_ns: int = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        cpu, wall = time.process_time_ns(), time.perf_counter_ns()
        yield
        self.wall_ns += time.perf_counter_ns() - wall
        self.cpu_ns += time.process_time_ns() - cpu


def digest_sql(query: Query, columns: tuple[str, ...]) -> str:
    hashed = row_hash(tuple(f"CAST({column} AS BIGINT)" for column in columns))
    return f"""WITH result({", ".join(columns)}) AS ({query.result})
               SELECT count(*), coalesce(sum({hashed}), 0) FROM result"""


class Sqlite:
    def __init__(self, sql: Sql) -> None:
        self.sql, self.db = sql, sqlite3.connect(":memory:", isolation_level=None)
        self.db.executescript("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -4000000; PRAGMA threads = 0")
        for table, columns in sql.tables.items():
            typed = columns.replace(",", " INT,") + " INT"
            self.db.execute(f"CREATE TABLE {table}({typed}, PRIMARY KEY ({columns})) WITHOUT ROWID")

    def change(self, sign: str, table: str, rows: str, watch: Stopwatch) -> None:
        values = [tuple(map(int, row.split(","))) for row in rows.split()]
        columns, marks = self.sql.tables[table], ", ".join("?" * len(values[0]))
        insert = f"INSERT INTO {table} VALUES ({marks})"
        with watch.running():
            self.db.execute("BEGIN")
            self.db.executemany(
                insert if sign == "+" else f"DELETE FROM {table} WHERE ({columns}) = ({marks})", values
            )
            self.db.execute("COMMIT")

    def finish_loading(self) -> None:
        for number, index in enumerate(self.sql.sqlite_indexes):
            self.db.execute(f"CREATE INDEX index_{number} ON {index}")
        self.db.execute("ANALYZE")

    def evaluate(self, columns: tuple[str, ...], watch: Stopwatch) -> tuple[int, int]:
        query = self.sql.sqlite
        self.db.execute("BEGIN")
        with watch.running():
            for statement in query.start:
                self.db.execute(statement)
            changed = bool(query.repeat)
            while changed:
                for statement in query.repeat:
                    changed = self.db.execute(statement).rowcount > 0
            rows, checksum = self.db.execute(digest_sql(query, columns)).fetchone()
        self.db.execute("ROLLBACK")
        return rows, checksum


class Duckdb:
    """It has no indexes, since its joins hash and would not use them."""

    def __init__(self, sql: Sql) -> None:
        settings = {"threads": 1, "preserve_insertion_order": False, "autoinstall_known_extensions": False}
        self.sql, self.db = sql, importlib.import_module("duckdb").connect(":memory:", config=settings)
        for table, columns in sql.tables.items():
            self.db.execute(f'CREATE TABLE "{table}"({columns.replace(",", " INT,")} INT)')

    def change(self, sign: str, table: str, rows: str, watch: Stopwatch) -> None:
        columns = self.sql.tables[table].split(", ")
        cells = ", ".join(f"cells[{k + 1}]::INT AS {column}" for k, column in enumerate(columns))
        given = f"SELECT {cells} FROM (SELECT string_split(unnest(string_split(?, ' ')), ',') AS cells)"
        same = " AND ".join(f"stored.{column} = given.{column}" for column in columns)
        delete = f'DELETE FROM "{table}" stored USING ({given}) given WHERE {same}'
        with watch.running():
            self.db.execute(f'INSERT INTO "{table}" {given}' if sign == "+" else delete, [rows])

    def finish_loading(self) -> None:
        self.db.execute("ANALYZE")

    def evaluate(self, columns: tuple[str, ...], watch: Stopwatch) -> tuple[int, int]:
        with watch.running():
            rows, checksum = self.db.execute(digest_sql(self.sql.duckdb, columns)).fetchone()
        return rows, checksum


def play(engine: Sqlite | Duckdb, columns: tuple[str, ...], steps: Path, check_all: bool) -> None:
    def evaluate(kind: str) -> None:
        watch = Stopwatch()
        rows, checksum = engine.evaluate(columns, watch)
        print(kind, watch.wall_ns, watch.cpu_ns, rows, checksum)

    loading, is_stale = Stopwatch(), False
    with steps.open() as lines:
        for line in lines:
            match line.rstrip("\n").split(" ", 2):
                case ["memory", moment]:
                    if moment == "loaded":
                        with loading.running():
                            engine.finish_loading()
                        print("load", loading.wall_ns, loading.cpu_ns, 0, 0)
                    if moment in ("empty", "loaded", "evaluated"):
                        sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path("/proc/self/status").read_text()))
                        print("memory", moment, sizes["VmRSS"], sizes["VmHWM"])
                case ["first"]:
                    evaluate("first")
                case ["load", target, rows]:
                    engine.change(target[0], target[1:], rows, loading)
                case [kind, target, rows]:
                    engine.change(target[0], target[1:], rows, Stopwatch())
                    print(kind)
                    is_stale = not check_all
                    if check_all:
                        evaluate("again")
                case _:
                    raise ValueError(f"{steps} has a line that is no step: {line[:100]}")
    if is_stale:
        evaluate("again")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=("duckdb", "sqlite"))
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--check-all", action="store_true")
    flags = parser.parse_args()
    engine = (Duckdb if flags.engine == "duckdb" else Sqlite)(QUERIES[flags.workload])
    play(engine, WORKLOADS[flags.workload].columns, flags.directory / "steps.txt", flags.check_all)
