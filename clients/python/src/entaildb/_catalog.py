"""Reads the server's listings, whose texts are part of its protocol."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from entaildb._results import Result, Row
from entaildb._schema import Column, Schema
from entaildb._values import EPOCH, MILLISECOND


@dataclass(frozen=True)
class RelationInfo(Schema):
    """A stored relation. One with no schema has columns `col0`, `col1` and so on, of the type `any`."""

    row_count: int = 0


@dataclass(frozen=True, kw_only=True)
class IndexInfo:
    name: str
    relation: str
    column: str
    metric: str
    vectors: int


@dataclass(frozen=True, kw_only=True)
class Grant:
    """With no `relations`, the role covers all."""

    user: str
    role: str
    relations: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class KeyInfo:
    label: str
    owner: str
    created_at: datetime | None
    expires_at: datetime | None
    last_used_at: datetime | None
    status: str
    scope: str | None


@dataclass(frozen=True, kw_only=True)
class Status:
    health: str
    version: str
    uptime_secs: int
    graph_count: int


def matches(pattern: str, listing: Result[Row]) -> Iterable[re.Match[str]]:
    lines = (line for row in listing for line in row[0].split("\n"))
    return filter(None, (re.fullmatch(pattern, line) for line in lines))


def relations_of(relations: Result[Row], keys: Result[Row], expiries: Result[Row]) -> dict[str, RelationInfo]:
    key, expires = _keys(keys), _expiries(expiries)
    return {
        name: RelationInfo(
            name,
            _columns(columns),
            *key.get(name, ((), None)),
            expires.get(name),
            int(count),
        )
        for name, columns, count in (
            each.groups()
            for each in matches(r"  (\w+) \(arity: \d+, columns: \[(.*)\], tuples: (\d+)\)", relations)
        )
    }


def schemas_of(catalog: Result[Row], settings: Result[Row]) -> dict[str, Schema]:
    """From `.catalog`, which has empty and derived relations too, and from `.key` and `.expire`."""
    key, expires = _keys(settings), _expiries(settings)
    schemas = {}
    for name, arity, declared, *_ in catalog:
        lines = declared.split("\n") if declared else [f"col{position}: any" for position in range(arity)]
        columns = tuple(_column(line) for line in lines)
        schemas[name] = Schema(name, columns, *key.get(name, ((), None)), expires.get(name))
    return schemas


def _keys(listing: Result[Row]) -> dict[str, tuple[tuple[str, ...], str | None]]:
    """Each with its version."""
    found = matches(r"  (\w+)\((.*)\)(?: version (\S+)(?: keep .*)?)?", listing)
    return {each[1]: (tuple(each[2].split(", ")), each[3]) for each in found}


def _expiries(listing: Result[Row]) -> dict[str, str]:
    return {each[1]: each[2] for each in matches(r"  (\w+) (\S+)", listing)}


def _columns(text: str) -> tuple[Column, ...]:
    """A type may have commas between brackets."""
    parts: list[str] = []
    for piece in text.split(", "):
        if parts and sum(map(parts[-1].count, "([{")) > sum(map(parts[-1].count, ")]}")):
            parts[-1] += f", {piece}"
        else:
            parts.append(piece)
    return tuple(_column(part) for part in parts if part)


def _column(text: str) -> Column:
    name, _, kind = text.partition(": ")
    return Column(name, kind)


def rule_names(listing: Result[Row]) -> list[str]:
    return [each[1] for each in matches(r"  (\w+) \(\d+ clause\(s\)\)", listing)]


def clauses_of(listing: Result[Row]) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    clauses: list[str] = []
    for each in matches(r"Rule: (\w+)|  \d+\. (.*)", listing):
        if each[1]:
            clauses = rules[each[1]] = []
        else:
            clauses.append(each[2])
    return rules


def indexes_of(listing: Result[Row]) -> dict[str, IndexInfo]:
    pattern = r"Index '(.*)' on (\w+)\.(\w+) \(type: \w+, metric: (\w+), vectors: (\d+).*"
    return {
        each[1]: IndexInfo(
            name=each[1], relation=each[2], column=each[3], metric=each[4], vectors=int(each[5])
        )
        for each in matches(pattern, listing)
    }


def grants_of(listing: Result[Row]) -> list[Grant]:
    return [
        Grant(user=each[1], role=each[2], relations=tuple(each[3].split(", ")) if each[3] else ())
        for each in matches(r"  (\S+): (\w+)(?: \(relations (.*)\))?", listing)
    ]


def keys_of(listing: Result[Row]) -> list[KeyInfo]:
    def time(milliseconds: int | None) -> datetime | None:
        return None if milliseconds is None else EPOCH + milliseconds * MILLISECOND

    return [
        KeyInfo(
            label=key["label"],
            owner=key["owner"],
            created_at=time(key["created_at"]),
            expires_at=time(key["expires_at"]),
            last_used_at=time(key["last_used_at"]),
            status=key["status"],
            scope=key["scope"],
        )
        for key in listing.to_dicts()
    ]


def status_of(listing: Result[Row]) -> Status:
    lines = {each[1]: each[2] for each in matches(r"  ([\w ]+): (\S+).*", listing)}
    return Status(
        health=lines["Health"],
        version=lines["Version"],
        uptime_secs=int(lines["Uptime"]),
        graph_count=int(lines["Knowledge graphs"]),
    )
