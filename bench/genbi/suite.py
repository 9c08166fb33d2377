"""Reads a suite's folder."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from kit.frames import Row

T = TypeVar("T")

INITIAL = "initial"
PRIORITY_CATEGORIES = 7

_BULK_INSERT = re.compile(r"\+(\w+)\s*\[(.+)\]")
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_MAX_MERGED_ROWS = 10_000  # These two keep a request within the server's default limits.
_MAX_MERGED_BYTES = 900_000


class SuiteError(Exception):
    pass


@dataclass(frozen=True)
class Phase:
    label: str
    sql: str | None  # The mutation that starts it; the first phase has none.
    questions: Mapping[str, str]  # SQL by name: its own, over those of earlier phases.
    expected: Mapping[str, list[Row]]


@dataclass(frozen=True)
class Scenario:
    id: str
    category: str
    seed: Sequence[str]
    phases: Sequence[Phase]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SuiteError(f"{path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SuiteError(f"{path}: {error}") from None


def _field(record: object, name: str, kind: type[T]) -> T:
    value = record.get(name) if isinstance(record, dict) else None
    if not isinstance(value, kind):
        raise ValueError(f"expected `{name}`, a {kind.__name__}, in {json.dumps(record)[:120]}")
    return value


def _by_name(records: list[Any], key: str, field: str, kind: type[T]) -> dict[str, T]:
    found: dict[str, T] = {}
    for record in records:
        name = _field(record, key, str)
        if name in found:
            raise ValueError(f"the {key} {name} comes twice")
        found[name] = _field(record, field, kind)
    return found


def _expected_rows(checks: list[Any]) -> dict[str, list[Row]]:
    expected = _by_name(checks, "name", "expected_rows", list)
    for name, rows in expected.items():
        if not all(isinstance(row, list) for row in rows):
            raise ValueError(f"each of the expected_rows of {name} must be a list")
    return expected


def merge_bulk_inserts(lines: Sequence[str]) -> list[str]:
    statements: list[str] = []
    relation, rows, size = None, 0, 0
    for line in lines:
        bulk = _BULK_INSERT.fullmatch(line)
        code = _STRING.sub("", line)
        if bulk is None or "/" in code:  # A comment would swallow what is put behind it.
            statements.append(line)
            relation = None
            continue
        at_most, length = (
            max(code.count("("), 1 + re.sub(r"\([^()]*\)", "", code).count(",")),
            len(line.encode()),
        )
        if bulk[1] == relation and rows + at_most <= _MAX_MERGED_ROWS and size + length <= _MAX_MERGED_BYTES:
            statements[-1] = f"{statements[-1][:-1].rstrip(', ')}, {bulk[2]}]"
            rows, size = rows + at_most, size + length
        else:
            statements.append(line)
            relation, rows, size = bulk[1], at_most, length
    return statements


class Suite:
    def __init__(self, directory: Path) -> None:
        """`directory` holds `generated/`, or is that folder."""
        self.root = directory if (directory / "scenario-suite.json").exists() else directory / "generated"
        with _reading(path := self.root / "scenario-suite.json"):
            listing = json.loads(path.read_bytes())
            self.categories = _by_name(_field(listing, "categories", list), "id", "name", str)
            self.category_of = _by_name(_field(listing, "scenarios", list), "id", "category", str)
            self.version = listing.get("version")
            for scenario, category in self.category_of.items():
                if category not in self.categories:
                    raise ValueError(f"the category {category} of {scenario} is not listed")

    def select(self, cases: str) -> list[str]:
        ids = list(self.category_of)
        if cases == "priority":
            leading = list(self.categories)[:PRIORITY_CATEGORIES]
            ids = [each for each in ids if self.category_of[each] in leading]
        elif cases == "representative":
            firsts = {self.category_of[each]: each for each in reversed(ids)}
            ids = [each for each in ids if each in firsts.values()]
        elif cases != "all":
            ids = list(dict.fromkeys(cases.replace(",", " ").split()))
        if unknown := [each for each in ids if each not in self.category_of]:
            raise SuiteError(f"no scenario {', '.join(unknown)}; there are {', '.join(self.category_of)}")
        if not ids:
            raise SuiteError(f"--cases {cases!r} selects no scenario")
        return ids

    def scenario(self, name: str) -> Scenario:
        folder = self.root / "scenarios" / name
        with _reading(path := folder / "inputlayer-seed.iql"):
            lines = [line.strip() for line in path.read_text(encoding="utf-8-sig").split("\n")]
            seed = merge_bulk_inserts([line for line in lines if line.startswith("+")])
            if not seed:
                raise ValueError("no line starts with +")
        with _reading(path := folder / "queries.json"):
            questions = _by_name(_field(json.loads(path.read_bytes()), "queries", list), "name", "sql", str)
        steps: dict[str, tuple[str | None, dict[str, str]]] = {INITIAL: (None, questions)}
        with _reading(path := folder / "mutations.json"):
            for mutation in _field({"mutations": json.loads(path.read_bytes())}, "mutations", list):
                label = _field(mutation, "label", str)
                if label in steps:
                    raise ValueError(f"the label {label} comes twice")
                own = _field({"queries": []} | mutation, "queries", list)
                questions = questions | _by_name(own, "name", "sql", str)
                steps[label] = (_field(mutation, "sql", str), questions)
        with _reading(path := self.root / "private" / "scenarios" / name / "expected.json"):
            checks = _by_name(_field(json.loads(path.read_bytes()), "phases", list), "phase", "checks", list)
            if strays := [label for label in checks if label not in steps]:
                raise ValueError(f"the phase {strays[0]} is neither {INITIAL} nor the label of a mutation")
            phases = [Phase(label, *steps[label], _expected_rows(checks.get(label, []))) for label in steps]
        return Scenario(name, self.category_of[name], seed, phases)
