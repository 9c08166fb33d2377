"""Turns a query into IQL, and the server's rows into the query's own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, cast

from entaildb._filters import check_filter, variables_in
from entaildb._relation import (
    Atom,
    Iql,
    Query,
    QueryLike,
    QueryParts,
    Relation,
    T,
    decode,
    iql,
    named_columns,
)
from entaildb._schema import check_order
from entaildb._terms import Condition, Order, Term, Variable, write_body, write_operand
from entaildb._text import Writer
from entaildb._values import Value
from entaildb.errors import CompileError


@dataclass(frozen=True)
class Plan(Generic[T]):
    write: Callable[[Writer], str]
    relation: type[Relation] | None = None
    positions: Sequence[int] | None = None
    names: Sequence[str] | None = None
    # Whether it sorts by what it does not show. Several of the server's rows may then stand behind one.
    hides_columns: bool = False

    def check_columns(self, columns: Sequence[str]) -> None:
        """For `into`. Only a schema's names say what a column is, and not those of variables."""
        if self.relation is not None and self.positions is None and not any(c[:1].isupper() for c in columns):
            check_order(self.relation.__schema__, columns)

    def project(self, row: list[Value]) -> list[Value]:
        return row if self.positions is None else [row[position] for position in self.positions]

    def make(self, projected: list[Value]) -> T:
        return cast(T, tuple(projected) if self.relation is None else decode(self.relation, projected))

    def rows(self, rows: Sequence[list[Value]]) -> list[T]:
        if self.hides_columns:
            distinct = {identity(row): row for row in map(self.project, rows)}
            return [self.make(row) for row in distinct.values()]
        return [self.make(self.project(row)) for row in rows]


def identity(row: list[Value]) -> str:
    """Python holds 1, 1.0 and True equal. The server does not."""
    return repr(row)


def plan(query: QueryLike[T]) -> Plan[T]:
    if isinstance(query, str):
        return Plan(iql(query)._write)
    if isinstance(query, Iql):
        names = None if query._relation is None else list(query._relation.model_fields)
        return Plan(query._write, query._relation, names=names)
    return plan_parts(checked_parts(query))


def plan_exact(query: QueryLike[T]) -> Plan[T]:
    """For a read or a subscription, which cannot ask again."""
    planned = plan(query)
    if planned.hides_columns and parts_of(query).limit not in (None, (0, 0), (1, 0)):
        raise CompileError(
            "This limit would count a row once for each value that it is sorted by, so a page could be "
            "short. Select what you sort by."
        )
    return planned


COUNT_SUFFIX = " (count)"


def counting(query: QueryLike[T]) -> Query[T] | None:
    """For a page that sorts by what it does not show: a query whose total counts each of its rows once."""
    if isinstance(query, Query) and query._parts.limit is not None and plan(query).hides_columns:
        return query.order_by().limit(0)
    return None


def with_total(answer: dict[str, Any], rows: Sequence[object], total: int) -> dict[str, Any]:
    return answer | {"total_count": total, "truncated": len(rows) < total}


def parts_of(query: object) -> QueryParts:
    if isinstance(query, type) and issubclass(query, Relation):
        query = query.match()
    if not isinstance(query, Query):
        raise CompileError(f"Expected a query, a pattern or a relation's class, not {query!r}")
    return query._parts


def checked_parts(query: object) -> QueryParts:
    parts = parts_of(query)
    selected = [term for _, term in parts.selected or ()]
    check_filter([parts.first], parts.conditions, shown=[*parts.orders, *selected])
    names = [term._text for term in selected if isinstance(term, Variable)]
    if names and (missing := set(names) - variables_in([parts.first, *parts.conditions])):
        raise CompileError(f"The selected variable {min(missing)} is not in the query")
    return parts


def whole_row(first: Atom) -> tuple[Atom, list[Condition]]:
    """The atom with a term for each column that gives the stored value, and the tests that this needs.

    A decimal matches an equal number of any scale, so that number cannot stand for it.
    """
    terms, tests = list(named_columns(first).terms), []
    for position, column in enumerate(first.schema.columns if first.schema else ()):
        if column.type.startswith("decimal") and not isinstance(terms[position], Variable | None):
            stored = Variable(f"_{position}")
            tests.append(stored == terms[position])
            terms[position] = stored
    return replace(first, terms=tuple(terms)), tests


def plan_parts(parts: QueryParts) -> Plan[Any]:
    first, tests = whole_row(parts.first) if parts.selected is None else (parts.first, [])
    head = list(first.terms) if parts.selected is None else [term for _, term in parts.selected]
    shown = len(head)
    marks: dict[int, str] = {}
    for order in parts.orders:
        marks.setdefault(_sorted_column(parts, head, order), ":desc" if order.descending else ":asc")
    # The mark that is written first counts most.
    is_in_order = list(marks) == sorted(marks)
    layout = list(range(len(head)) if is_in_order else dict.fromkeys([*marks, *range(len(head))]))
    is_plain = parts.selected is None and is_in_order and len(head) == shown and _adds_no_column(parts)
    limit = "" if parts.limit is None else ", limit({}, {})".format(*parts.limit)

    def write(writer: Writer) -> str:
        if is_plain and not first.lacking(writer):
            terms = list(parts.first.terms)
            for position, mark in marks.items():
                terms[position] = Order(cast(Variable, terms[position]), mark == ":desc")
            return f"?{write_body((replace(first, terms=tuple(terms)), *parts.conditions), writer)}{limit}"
        columns = ", ".join(write_operand(head[at], writer) + marks.get(at, "") for at in layout)
        return f"?({columns}) <- {write_body((first, *tests, *parts.conditions), writer)}{limit}"

    positions = [layout.index(position) for position in range(shown)]
    if parts.selected is None:
        return Plan(write, parts.relation, positions, list(parts.relation.model_fields), shown < len(head))
    return Plan(write, None, positions, [name for name, _ in parts.selected], shown < len(head))


def _adds_no_column(parts: QueryParts) -> bool:
    """Whether the answer of the bare body has just the columns of its first atom."""
    own = {term._text for term in parts.first.terms if isinstance(term, Variable)}
    return variables_in(parts.conditions) <= own


def _sorted_column(parts: QueryParts, head: list[object], order: Order) -> int:
    """Its place in the head, which gains a column if need be. A name in the select may stand for it."""
    name = order.variable._text
    for position, (alias, term) in enumerate(parts.selected or ()):
        if Variable(alias)._text == name and (
            (isinstance(term, Term) and not isinstance(term, Variable))
            or name not in variables_in([parts.first, *parts.conditions])
        ):
            return position
    for position, term in enumerate(head):
        if isinstance(term, Variable) and term._text == name:
            return position
    head.append(order.variable)
    return len(head) - 1
