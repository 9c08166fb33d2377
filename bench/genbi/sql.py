"""Turns the SQL that a suite may hold into IQL, exactly, and refuses all other SQL."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import sqlglot
from sqlglot import exp

from kit.frames import Row

logging.getLogger("sqlglot").setLevel(logging.ERROR)  # What it cannot parse is reported as unsupported.

Value = int | float | str | bool
Bound = Mapping[int, Value]  # By the column's position.
Node = TypeVar("Node", bound=exp.Expr)

_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | {ord("\\"): "\\\\", ord('"'): '\\"'}
_ROWS_PER_STATEMENT = 10_000  # The server's default limit.


class UnsupportedError(Exception):
    pass


def literal(value: Value | None) -> str:
    if isinstance(value, str):
        return f'"{value.translate(_ESCAPES)}"'
    return "null" if value is None else repr(value).lower()


def fact_lists(sign: str, relation: str, rows: Sequence[Row]) -> Iterator[str]:
    for start in range(0, len(rows), _ROWS_PER_STATEMENT):
        tuples = (f"({', '.join(map(literal, row))})" for row in rows[start : start + _ROWS_PER_STATEMENT])
        yield f"{sign}{relation}[{', '.join(tuples)}]"


@dataclass(frozen=True)
class Relation:
    name: str
    columns: tuple[str, ...]
    types: tuple[str, ...]

    def position(self, column: str) -> int:
        """SQL's names ignore case."""
        names = [name.lower() for name in self.columns]
        if column.lower() not in names:
            raise UnsupportedError(f"{self.name} has no column {column}")
        return names.index(column.lower())

    def atom(self, bound: Bound) -> str:
        terms = (literal(bound[at]) if at in bound else f"C{at}" for at in range(len(self.columns)))
        return f"{self.name}({', '.join(terms)})"


Catalog = Mapping[str, Relation]  # By the name in lower case.


@dataclass(frozen=True)
class Question:
    query: str
    projection: tuple[int, ...]


def _only(node: object, kind: type[Node], *parts: str) -> Node:
    """Naming the parts that are understood keeps a LIMIT or a JOIN from being passed over."""
    if not isinstance(node, kind) or any(value for part, value in node.args.items() if part not in parts):
        raise UnsupportedError(node.sql("sqlite")[:200] if isinstance(node, exp.Expr) else "a missing part")
    return node


def _parse(sql: str) -> list[exp.Expr]:
    try:
        parsed = sqlglot.parse(sql, read="sqlite")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise UnsupportedError(str(error).splitlines()[0]) from None
    return [each for each in parsed if each is not None and not isinstance(each, exp.Semicolon)]


def _relation(table: object, catalog: Catalog) -> Relation:
    name = _only(table, exp.Table, "this", "alias").name
    if name.lower() not in catalog:
        raise UnsupportedError(f"the seed gives {name} no schema")
    return catalog[name.lower()]


def _column(node: object, relation: Relation) -> int:
    return relation.position(_only(node, exp.Column, "this", "table").name)


def _constant(node: exp.Expr) -> Value:
    if isinstance(node, exp.Boolean):
        return int(node.this)  # As in SQLite.
    if node.is_string:
        return node.name
    negative = isinstance(node, exp.Neg)
    digits = _only(node.this if negative else node, exp.Literal, "this").name
    number = (int(digits) if digits.isdigit() else float(digits)) * (-1 if negative else 1)
    if not (math.isfinite(number) if isinstance(number, float) else -(2**63) <= number < 2**63):
        raise UnsupportedError(f"{digits} is out of range")
    return number


def _value(node: exp.Expr, relation: Relation, position: int) -> Value:
    """SQL would convert between text and numbers here, and IQL would find no match, so that is refused."""
    value, kind = _constant(node), relation.types[position].rstrip("?")
    if kind == "bool" and value in (0, 1):
        return bool(value)
    if kind == "float" and not isinstance(value, str):
        return float(value)
    if kind == "any" or type(value) is {"int": int, "timestamp": int, "string": str}.get(kind):
        return value
    raise UnsupportedError(f"{node.sql('sqlite')} for {relation.columns[position]}, which is {kind}")


def _equations(nodes: Sequence[exp.Expr], relation: Relation) -> Bound:
    bound: dict[int, Value] = {}
    for node in nodes:
        equation = _only(node, exp.EQ, "this", "expression")
        position = _column(equation.this, relation)
        value = _value(equation.expression, relation, position)
        if bound.setdefault(position, value) != value:
            raise UnsupportedError(f"two values for {relation.columns[position]}")
    return bound


def _conjuncts(node: exp.Expr) -> list[exp.Expr]:
    node = node.unnest()
    return _conjuncts(node.this) + _conjuncts(node.expression) if isinstance(node, exp.And) else [node]


def _where(statement: exp.Expr, relation: Relation) -> Bound:
    where = statement.args.get("where")
    return _equations(_conjuncts(where.this), relation) if where else {}


def question(sql: str, catalog: Catalog) -> Question:
    statements = _parse(sql)
    if len(statements) != 1:
        raise UnsupportedError(f"a question of {len(statements)} statements")
    select = _only(statements[0], exp.Select, "expressions", "from_", "where", "order")
    relation = _relation(_only(select.args.get("from_"), exp.From, "this").this, catalog)
    projection: list[int] = []
    for node in select.expressions:
        if isinstance(node, exp.Star):
            _only(node, exp.Star)
            projection += range(len(relation.columns))
        else:
            projection.append(_column(node.unalias(), relation))
    return Question(f"?{relation.atom(_where(select, relation))}", tuple(projection))


def _matches(row: Row, bound: Bound) -> bool:
    return all(row[position] == value for position, value in bound.items())


class Mutation:
    """Builds one program. `read` answers a query on the state before it."""

    def __init__(self, catalog: Catalog, read: Callable[[str], list[Row]]) -> None:
        self._catalog = catalog
        self._read = read
        self._lines: list[str] = []
        # What each statement so far deletes and then inserts, for an UPDATE must see it.
        self._effects: list[tuple[Relation, Bound | None, list[Row]]] = []

    def program(self, sql: str) -> str:
        for statement in _parse(sql):
            if isinstance(statement, exp.Insert):
                self._insert(statement)
            elif isinstance(statement, exp.Delete):
                self._delete(statement)
            elif not isinstance(statement, exp.Transaction | exp.Commit):  # A program is one anyway.
                self._update(statement)
        return "\n".join(self._lines)

    def _insert(self, node: exp.Insert) -> None:
        ignores = str(node.args.get("alternative")).lower() == "ignore"
        target = _only(node, exp.Insert, "this", "expression", "alternative" if ignores else "").this
        named = isinstance(target, exp.Schema)
        relation = _relation(target.this if named else target, self._catalog)
        every = list(range(len(relation.columns)))
        positions = [relation.position(column.name) for column in target.expressions] if named else every
        rows = []
        for each in _only(node.expression, exp.Values, "expressions").expressions:
            if sorted(positions) != every or len(each.expressions) != len(every):
                raise UnsupportedError(f"an insert that does not fill each column of {relation.name}")
            values: dict[int, Any] = dict(zip(positions, each.expressions, strict=True))
            rows.append([_value(values[position], relation, position) for position in every])
        self._lines += fact_lists("+", relation.name, rows)
        self._effects.append((relation, None, rows))

    def _delete(self, node: exp.Delete) -> None:
        relation = _relation(_only(node, exp.Delete, "this", "where").this, self._catalog)
        bound = _where(node, relation)
        atom = relation.atom(bound)
        # A plain delete goes by identity, and a float column may hold 2 where the SQL says 2.0.
        plain = len(bound) == len(relation.columns) and float not in map(type, bound.values())
        self._lines.append(f"-{atom}" if plain else f"-{atom} <- {atom}")
        self._effects.append((relation, bound, []))

    def _update(self, node: exp.Expr) -> None:
        relation = _relation(_only(node, exp.Update, "this", "expressions", "where").this, self._catalog)
        bound, assigned = _where(node, relation), _equations(node.expressions, relation)
        old = self._read(f"?{relation.atom(bound)}")
        for written, deleted, inserted in self._effects:
            if written == relation:
                old = [row for row in old if deleted is None or not _matches(row, deleted)]
                old += [row for row in inserted if _matches(row, bound)]
        new = [[assigned.get(position, value) for position, value in enumerate(row)] for row in old]
        self._lines += [*fact_lists("-", relation.name, old), *fact_lists("+", relation.name, new)]
        self._effects.append((relation, bound, new))
