"""Writes our own suite from the files in businesses/. SQLite computes every expected row.

A business has `tables` (a schema, and the SQL that fills it), `views` (a schema, with IQL `rules` and the SQL
that means the same) and `scenario`s. A table's SQL may use `:n`, the size; `n(i)`, the numbers from 0; and
`draw(k)`, a seeded number below k. A scenario's step may `pick` a row, whose columns then stand in its SQL
and that of later steps as `{column}`, or gather `rows`, which stand as `{rows}`. A step must change some
answer, unless it is `silent`: then it must change none.
"""

import hashlib
import json
import random
import re
import shutil
import sqlite3
import tomllib
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from genbi.sql import fact_lists
from genbi.suite import INITIAL, SuiteError
from kit.frames import Row

BUSINESSES = sorted(Path(__file__).with_name("businesses").glob("*.toml"))
DEFAULT_SIZE = 50_000
MIN_SIZE = 1_000  # Below this, some step finds no row to pick.

_MOST_ROWS_PER_SIZE = 5
_ROWS_PER_LINE = 1_000


def _name_and_columns(schema: str) -> tuple[str, list[str]]:
    return schema.partition("(")[0], re.findall(r"(\w+):", schema)


def _sql_literal(value: object) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else repr(value)


def _rows(database: sqlite3.Connection, query: str) -> list[Row]:
    return sorted(map(list, database.execute(query)))


def _build(database: sqlite3.Connection, business: Mapping[str, Any], size: int) -> list[str]:
    """Fills the database, and gives the lines of IQL that say the same."""
    generator = random.Random(business["id"])
    database.create_function("draw", 1, lambda bound: int(generator.random() * bound))
    database.execute("CREATE TABLE n(i INTEGER PRIMARY KEY)")
    database.executemany("INSERT INTO n VALUES (?)", ((i,) for i in range(size * _MOST_ROWS_PER_SIZE)))
    seed = [f"+{schema}" for schema in (*business["tables"], *business["views"])]
    for schema, filling in business["tables"].items():
        name, columns = _name_and_columns(schema)
        listed = ", ".join(columns)
        database.execute(f"CREATE TABLE {name}({listed}, PRIMARY KEY({listed})) WITHOUT ROWID")
        database.execute(f"INSERT OR IGNORE INTO {name} {filling}", {"n": size})
        for column in columns[1:]:
            database.execute(f"CREATE INDEX {name}_by_{column} ON {name}({column})")
        rows = _rows(database, f"SELECT * FROM {name}")
        for start in range(0, len(rows), _ROWS_PER_LINE):
            seed += fact_lists("+", name, rows[start : start + _ROWS_PER_LINE])
    for schema, view in business["views"].items():
        name, columns = _name_and_columns(schema)
        # DISTINCT, since a relation is a set.
        database.execute(
            f"CREATE VIEW {name}({', '.join(columns)}) AS SELECT DISTINCT * FROM ({view['sql']})"
        )
        seed += [f"+{rule}" for rule in view["rules"]]
    database.execute("ANALYZE")
    return seed


def _statements(database: sqlite3.Connection, step: Mapping[str, Any], picked: dict[str, str]) -> str:
    if "pick" in step:
        cursor = database.execute(step["pick"])
        row = min(cursor, default=None)
        if row is None:
            raise SuiteError(f"the step {step['label']} finds no row to pick at this size")
        picked.update((column[0], _sql_literal(v)) for column, v in zip(cursor.description, row, strict=True))
    if "rows" in step:
        rows = _rows(database, step["rows"].format_map(picked))
        picked["rows"] = ", ".join(f"({', '.join(map(_sql_literal, row))})" for row in rows)
    return str(step["sql"]).format_map(picked)


def _play(database: sqlite3.Connection, scenario: Mapping[str, Any]) -> dict[str, Any]:
    """The content of a scenario's JSON files. The database is left as it was."""
    queries = [{"name": name, "sql": text} for name, text in scenario["questions"].items()]

    def checks() -> list[dict[str, Any]]:
        return [{"name": each["name"], "expected_rows": _rows(database, each["sql"])} for each in queries]

    phases, mutations = [{"phase": INITIAL, "checks": checks()}], []
    picked: dict[str, str] = {}
    database.execute("BEGIN")
    for step in scenario["step"]:
        text = _statements(database, step, picked)
        for statement in text.split(";"):
            database.execute(statement)
        mutations.append({"label": step["label"], "sql": text, "queries": queries})
        phases.append({"phase": step["label"], "checks": checks()})
        if (silent := phases[-1]["checks"] == phases[-2]["checks"]) != step.get("silent", False):
            raise SuiteError(f"{step['label']} of {scenario['id']} changes {'no' if silent else 'an'} answer")
    database.execute("ROLLBACK")
    return {"queries": {"queries": queries}, "mutations": mutations, "expected": {"phases": phases}}


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")


def ensure_suite(directory: Path, size: int) -> None:
    """Writes `directory`/generated, unless it was written from the same sources at the same size."""
    sources = b"".join(
        path.read_bytes() for path in (*BUSINESSES, *sorted(Path(__file__).parent.glob("*.py")))
    )
    version = f"entail-{size}-{hashlib.sha256(sources).hexdigest()[:12]}"
    root = directory / "generated"
    listing = root / "scenario-suite.json"
    if listing.exists() and json.dumps(version) in listing.read_text():
        return
    print(f"Computing the expected rows with SQLite {sqlite3.sqlite_version}, into {root}", flush=True)
    shutil.rmtree(root, ignore_errors=True)
    categories, scenarios = [], []
    for path in BUSINESSES:
        business = tomllib.loads(path.read_text(encoding="utf-8"))
        categories.append({"id": business["id"], "name": business["name"]})
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
            seed = "\n".join(_build(database, business, size))
            for scenario in business["scenario"]:
                name, files = f"{business['id']}-{scenario['id']}", _play(database, scenario)
                scenarios.append({"id": name, "category": business["id"]})
                _write(root / "scenarios" / name / "inputlayer-seed.iql", seed)
                _write(root / "scenarios" / name / "queries.json", json.dumps(files["queries"], indent=1))
                _write(root / "scenarios" / name / "mutations.json", json.dumps(files["mutations"], indent=1))
                _write(root / "private" / "scenarios" / name / "expected.json", json.dumps(files["expected"]))
    # Last, so that a suite that was cut short is written again.
    _write(
        listing, json.dumps({"version": version, "categories": categories, "scenarios": scenarios}, indent=1)
    )
