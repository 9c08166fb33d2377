"""The programs behind claims and vector searches."""

from dataclasses import replace
from typing import Any

from entaildb._changes import write_change
from entaildb._logic import if_, or_
from entaildb._plan import Plan, checked_parts, plan_parts, whole_row
from entaildb._relation import Atom, Pattern, Query, R, as_pattern, completed, decode, named_columns
from entaildb._results import Hit, Row
from entaildb._rules import Index, Metric
from entaildb._terms import ANY, Condition, Term, Variable, call, now
from entaildb._text import Writer
from entaildb._values import Duration, encode, milliseconds, whole
from entaildb.errors import CompileError, QueryError

_FUNCTIONS = {"cosine": "cosine", "l2": "euclidean", "l1": "manhattan", "dot": "dot"}


def claim_program(
    row: R | Pattern[R], when: tuple[Condition, ...], lease: Duration | None, writer: Writer
) -> str:
    """Inserts the row unless its key is held, and then asks who holds it."""
    pattern = as_pattern(row)
    schema = pattern._relation.__schema__
    if not schema.key:
        raise CompileError(f"A claim takes a key, and '{schema.name}' declares none")
    key = {column: pattern._atom.terms[schema.position(column)] for column in schema.key}
    if any(isinstance(term, Term) for term in key.values()):
        raise CompileError(f"A claim needs a value for each column of the key: {', '.join(schema.key)}")
    holder = pattern._relation.match(**key)
    if lease is not None:
        pattern = _with_expiry(pattern, now() + milliseconds(lease))
    change = write_change([], [completed(pattern)._atom], (~holder, *when), writer)
    return f"{change}\n?{holder._write(writer)}"


def renewal_program(row: R | Pattern[R], lease: Duration, writer: Writer) -> str:
    """Moves the expiry of the row if it is still there, and then asks whether it is."""
    held = _with_expiry(as_pattern(row), ANY)
    old = Pattern(held._relation, named_columns(held._atom).terms)
    new = _with_expiry(old, now() + milliseconds(lease))
    return f"{write_change([old._atom], [new._atom], (), writer)}\n?{held._write(writer)}"


def _with_expiry(pattern: Pattern[R], term: Term) -> Pattern[R]:
    schema = pattern._relation.__schema__
    if schema.expires is None:
        raise CompileError(f"A lease takes a column that expires, and '{schema.name}' declares none")
    terms = list(pattern._atom.terms)
    terms[schema.position(schema.expires)] = term
    return Pattern(pattern._relation, tuple(terms))


def search_plan(
    among: Query[Any] | type[Any],
    vector: object,
    *,
    k: int | None,
    radius: float | None,
    column: str | None,
    metric: Metric | None,
    index: Index | str | None,
) -> Plan[Row]:
    """Its rows are those of the first pattern, each followed by its distance. Read them with `hits_of`."""
    parts, target = checked_parts(among), encode(vector)
    if parts.orders or parts.limit or parts.selected:
        raise CompileError("A search has its own order, limit and columns, so its query may have none")
    if not isinstance(target, list):
        raise CompileError("A search takes a vector")
    (first, conditions), distance = whole_row(parts.first), Variable("_distance")
    conditions += parts.conditions
    is_near = distance != None if radius is None else distance <= radius  # noqa: E711
    if index is not None:
        if k is None:
            raise CompileError("A search through an index needs k")
        if metric is not None or column is not None:
            raise CompileError("An index has its own column and metric")
        name = index if isinstance(index, str) else index.name
        row_id = first.terms[0] if isinstance(first.terms[0], Variable) else Variable("_id")
        conditions.append(Atom("hnsw_nearest", (name, target, k, row_id, distance)))
        if row_id is not first.terms[0]:
            conditions.append(row_id == first.terms[0])
        conditions.append(is_near)
    else:
        metric = metric or "cosine"
        if metric == "cosine" and not any(target):
            raise CompileError("A vector of zeros has no direction, so nothing is near it by cosine")
        if metric not in _FUNCTIONS:
            raise CompileError(f"The metrics are {', '.join(_FUNCTIONS)}, not {metric!r}")
        stored = first.terms[parts.relation.__schema__.position(column or _vector_column(parts.relation))]
        measure = call(_FUNCTIONS[metric], stored, target)
        length = call("vec_dim", stored)
        # A row of another length stays, with a null distance, which sorts first.
        is_kept = if_(or_(is_near, length != len(target)), 1, 0) == 1
        conditions += [length > 0, distance == (-measure if metric == "dot" else measure), is_kept]
    cells = [(f"_{position}", term) for position, term in enumerate(first.terms)]
    ranked = replace(
        parts,
        first=first,
        conditions=tuple(conditions),
        orders=(distance.asc(),),
        limit=None if k is None else (whole(k, "k"), 0),
        selected=(*cells, (distance.name, distance)),
    )
    return plan_parts(ranked)


def hits_of(relation: type[Any], rows: list[Row]) -> list[Hit[Any]]:
    if rows and rows[0][-1] is None:
        raise QueryError(
            f"The search's vector has another length than that of the row {rows[0][0]!r:.60} of "
            f"'{relation.__schema__.name}'. Were they made by the same model?",
            "validation",
        )
    return [Hit(decode(relation, row[:-1]), row[-1]) for row in rows]


def _vector_column(relation: type[R]) -> str:
    schema = relation.__schema__
    names = [column.name for column in schema.columns if column.type.startswith("vector")]
    if len(names) != 1:
        raise CompileError(f"'{schema.name}' has {len(names)} vector columns, so name one with column=")
    return names[0]
