"""Relations as classes, the patterns that match their rows, and the queries that start with one."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, ClassVar, Generic, Self, TypeAlias

import pydantic
from typing_extensions import TypeVar

from entaildb._results import Row
from entaildb._schema import Column, Schema, column_of, mentions
from entaildb._terms import ANY, Call, Condition, Order, Term, Variable, as_conditions, write_terms
from entaildb._text import Writer
from entaildb._values import EPOCH, MILLISECOND, Value, encode, encode_vector, json_text, relation_name, whole
from entaildb.errors import CompileError, DecodeError

T = TypeVar("T", default=Row)
R = TypeVar("R", bound="Relation")
# What one of these becomes depends on its column.
_BY_COLUMN = (list, tuple, dict, Decimal)


class Relation(pydantic.BaseModel):
    """A relation is a subclass, its columns are the fields, and its rows are the instances.

    The class takes `name` (by default its own, in snake case), `key`, `version` and `expires`.
    """

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", populate_by_name=True)
    __schema__: ClassVar[Schema]

    def __init_subclass__(
        cls,
        *,
        name: str | None = None,
        key: str | Sequence[str] = (),
        version: str | None = None,
        expires: str | None = None,
    ) -> None:
        super().__init_subclass__()

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", cls.__name__).lower()
        key = options.get("key", ())
        schema = cls.__schema__ = Schema(
            relation_name(options.get("name") or snake_case),
            tuple(column_of(name, field) for name, field in cls.model_fields.items()),
            (key,) if isinstance(key, str) else tuple(key),
            options.get("version"),
            options.get("expires"),
        )
        for column in filter(None, (*schema.key, schema.version, schema.expires)):
            schema.position(column)
        if schema.version and not schema.key:
            raise CompileError(f"'{schema.name}' has a version, so it needs a key")

    @classmethod
    def match(cls, /, **columns: object) -> Pattern[Self]:
        """The rows that have these values or terms. A column that is left out may hold anything."""
        schema, fields = cls.__schema__, list(cls.model_fields)
        terms: list[object] = [ANY] * len(fields)
        for name, term in columns.items():
            position = fields.index(name) if name in fields else schema.position(name)
            column = schema.columns[position]
            if type(term) is int and column.type.startswith("float"):
                term = float(term)
            terms[position] = cell_of(column, term) if isinstance(term, _BY_COLUMN) else term
        return Pattern(cls, tuple(terms))

    def __hash__(self) -> int:
        return hash(tuple(map(_frozen, self.__dict__.values())))


def _frozen(cell: object) -> object:
    if isinstance(cell, dict):
        return frozenset((key, _frozen(each)) for key, each in cell.items())
    return tuple(map(_frozen, cell)) if isinstance(cell, list) else cell


def cell_of(column: Column, value: object) -> Value:
    """It refuses what would come back from that column as something else."""
    if not isinstance(value, _BY_COLUMN):
        return encode(value)
    if column.is_json:
        return json_text(value)
    if isinstance(value, list | tuple):
        return encode_vector(value)
    if isinstance(value, Decimal) and column.type.startswith(("decimal", "float")):
        return encode(value)
    kind = type(value).__name__
    raise CompileError(
        f"A {kind} needs a field of that type, and {column.name!r} is of the type {column.type}"
    )


def values_of(row: Relation) -> list[Value]:
    values = []
    for name, column in zip(type(row).model_fields, row.__schema__.columns, strict=True):
        try:
            values.append(cell_of(column, getattr(row, name)))
        except CompileError as error:
            raise CompileError(f"{row.__schema__.name}.{name}: {error}") from None
    return values


def decode(relation: type[R], values: Sequence[Value]) -> R:
    schema = relation.__schema__
    if len(values) != len(schema.columns):
        raise DecodeError(f"{relation.__name__} has {len(schema.columns)} columns, and the row {len(values)}")
    try:
        fields: dict[str, object] = {}
        for column, value in zip(schema.columns, values, strict=True):
            if type(value) is int and column.type.startswith("timestamp"):
                fields[column.name] = EPOCH + value * MILLISECOND
            elif column.is_json and isinstance(value, str):
                fields[column.name] = _from_json(relation, column, value)
            else:
                fields[column.name] = value
        return relation.model_validate(fields)
    except (ValueError, OverflowError, RecursionError) as error:
        raise DecodeError(f"A row does not fit {relation.__name__}: {error}") from error


def _from_json(relation: type[Relation], column: Column, text: str) -> object:
    """`collect` writes decimals as numbers."""
    info = list(relation.model_fields.values())[relation.__schema__.columns.index(column)]
    return json.loads(text, parse_float=Decimal if mentions(info.annotation, Decimal) else None)


def name_of(relation: type[Relation] | str) -> str:
    return relation_name(relation) if isinstance(relation, str) else relation.__schema__.name


def schema_of(relation: type[Relation] | str) -> Schema:
    """A bare name declares no columns."""
    return Schema(name_of(relation), ()) if isinstance(relation, str) else relation.__schema__


@dataclass(frozen=True, eq=False)
class Atom(Condition):
    name: str
    terms: tuple[object, ...]
    prefix: str = ""
    schema: Schema | None = None

    def _write(self, writer: Writer) -> str:
        if self.schema is not None:
            writer.uses.classes[self.schema] = self.terms
        terms = (*self.terms, *[ANY] * self.lacking(writer))
        return f"{self.prefix}{self.name}({write_terms(terms, writer)})"

    def lacking(self, writer: Writer) -> int:
        """How many more columns the graph's relation has."""
        stored = writer.wider.get(self.schema) if writer.wider and self.schema else None
        return 0 if stored is None else len(stored.columns) - len(self.terms)


def named_columns(atom: Atom, prefix: str = "_") -> Atom:
    """Gives each column that was left out a variable that no user can name."""
    terms = (Variable(f"{prefix}{at}") if term is ANY else term for at, term in enumerate(atom.terms))
    return replace(atom, terms=tuple(terms))


class Query(Generic[T]):
    """A pattern with more conditions, an order, a limit or chosen columns. Each method gives a new query."""

    def __init__(self, parts: QueryParts) -> None:
        self._parts = parts

    def where(self, *conditions: Condition | Call) -> Query[T]:
        return Query(replace(self._parts, conditions=self._parts.conditions + as_conditions(conditions)))

    def order_by(self, *orders: Order | Variable) -> Query[T]:
        """The first counts most, and a bare variable ascends."""
        if not all(isinstance(order, Order | Variable) for order in orders):
            raise CompileError("order_by takes variables, as in order_by(at.desc(), id)")
        marked = tuple(order.asc() if isinstance(order, Variable) else order for order in orders)
        return Query(replace(self._parts, orders=marked))

    def limit(self, count: int, skip: int = 0) -> Query[T]:
        return Query(replace(self._parts, limit=(whole(count, "A limit"), whole(skip, "skip"))))

    def select(self, *terms: Variable, **named: Term) -> Query[Row]:
        """Gives tuples of these in place of the first pattern's rows. Aggregates group by all the rest."""
        if not all(isinstance(term, Variable) for term in terms) or not (terms or named):
            raise CompileError(
                "select takes variables, and other terms by name, as in select(who, n=count())"
            )
        return Query(replace(self._parts, selected=(*((term.name, term) for term in terms), *named.items())))


@dataclass(frozen=True, eq=False)
class QueryParts:
    relation: type[Relation]
    first: Atom
    conditions: tuple[Condition, ...] = ()
    orders: tuple[Order, ...] = ()
    limit: tuple[int, int] | None = None
    selected: tuple[tuple[str, object], ...] | None = None


class Pattern(Query[R], Condition):
    """Made by `Relation.match`. It is a query or a condition. With `~`, it holds if no row matches."""

    def __init__(self, relation: type[R], terms: tuple[object, ...]) -> None:
        self._relation = relation
        self._atom = Atom(relation.__schema__.name, terms, schema=relation.__schema__)
        super().__init__(QueryParts(relation, self._atom))

    def __invert__(self) -> Condition:
        return replace(self._atom, prefix="!")

    def _write(self, writer: Writer) -> str:
        return self._atom._write(writer)


def as_pattern(target: R | Pattern[R]) -> Pattern[R]:
    if isinstance(target, Pattern):
        return target
    if not isinstance(target, Relation):
        raise CompileError(f"Expected a row or a pattern, not a {type(target).__name__}")
    return Pattern(type(target), tuple(values_of(target)))


def completed(pattern: Pattern[R]) -> Pattern[R]:
    """For a pattern that makes or names one row: a column that was left out gets its default."""
    terms = list(pattern._atom.terms)
    for position, (name, field) in enumerate(pattern._relation.model_fields.items()):
        if terms[position] is ANY:
            if field.is_required():
                raise CompileError(f"'{pattern._atom.name}' needs a value for {name!r} here")
            terms[position] = field.get_default(call_default_factory=True)
    return pattern._relation.match(**dict(zip(pattern._relation.model_fields, terms, strict=True)))


class Iql(Condition, Generic[T]):
    """Made by `iql`."""

    def __init__(self, text: str, params: Mapping[str, object], relation: type[Relation] | None) -> None:
        self._text, self._params, self._relation = text, params, relation

    def into(self, relation: type[R]) -> Iql[R]:
        """Reads the rows of this query into a class that has as many columns."""
        return Iql(self._text, self._params, relation)

    def _write(self, writer: Writer) -> str:
        return writer.raw(self._text, self._params)


def iql(text: str, /, **params: object) -> Iql[Row]:
    """Raw IQL with its parameters, for wherever a query, a condition or a statement may stand."""
    return Iql(text, params, None)


QueryLike: TypeAlias = Query[T] | Iql[T] | type[T] | str
