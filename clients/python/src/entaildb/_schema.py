"""What a relation's class declares, in the server's terms."""

import enum
import types
import typing
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias, Union
from uuid import UUID

from pydantic import AwareDatetime
from pydantic.fields import FieldInfo

from entaildb._values import identifier, whole
from entaildb.errors import CompileError

Vector: TypeAlias = list[float]

_SCALARS: dict[type, str] = {
    bool: "bool",
    int: "int",
    float: "float",
    str: "string",
    datetime: "timestamp",
    AwareDatetime: "timestamp",
    date: "timestamp",
    Decimal: "decimal",
    UUID: "string",
}


@dataclass(frozen=True)
class Dimension:
    """Fixes a vector's length, as in `Annotated[Vector, Dimension(384)]`."""

    length: int


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    """As IQL writes it, such as `timestamp?` or `vector(3)`."""
    is_json: bool = field(default=False, compare=False, repr=False)
    """Whether a class keeps a list or a dict in it, as text."""


@dataclass(frozen=True)
class Schema:
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()
    version: str | None = None
    expires: str | None = None

    def position(self, column: str) -> int:
        names = [each.name for each in self.columns]
        if column not in names:
            raise CompileError(f"'{self.name}' has no column {column!r}. It has {', '.join(names)}.")
        return names.index(column)


def declaration(schema: Schema) -> list[str]:
    columns = ", ".join(f"{column.name}: {column.type}" for column in schema.columns)
    statements = [f"+{schema.name}({columns})"]
    if schema.key:
        statements.append(f".key {key_clause(schema)}")
    if schema.expires:
        statements.append(f".expire {schema.name} {schema.expires}")
    return statements


def key_clause(schema: Schema) -> str:
    version = f" version {schema.version}" if schema.version else ""
    return f"{schema.name}({', '.join(schema.key)}){version}"


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def extends(stored: Schema, schema: Schema) -> bool:
    """Whether it has the columns of `schema`, by their names, and then more."""
    pairs = zip(stored.columns, schema.columns, strict=False)
    is_longer = len(stored.columns) > len(schema.columns) > 0
    return is_longer and all(_plain(theirs.name) == _plain(own.name) for theirs, own in pairs)


def check_order(schema: Schema, stored: Sequence[str]) -> None:
    """Other names for the same positions are fine. A name that stands elsewhere is not, whatever its case."""
    plain = [_plain(name) for name in stored]
    for position, column in enumerate(schema.columns):
        name = _plain(column.name)
        if name in plain and plain[position : position + 1] != [name]:
            raise CompileError(
                f"The class of '{schema.name}' has {column.name!r} as column {position + 1}, but the graph "
                f"has it as column {plain.index(name) + 1}, and values go by position. "
                f"Put the fields in this order: {', '.join(stored)}."
            )


def column_of(name: str, info: FieldInfo) -> Column:
    kind = _type_of(info.annotation, info.metadata)
    if kind is None:
        raise CompileError(
            f"The column {name!r} cannot be a {info.annotation}. Use int, float, Decimal, str, bool, "
            "datetime, date, UUID, Vector, list, dict, Any, an Enum or a Literal, or one of them | None."
        )
    return Column(identifier(info.alias or name, "a column"), kind.replace("json", "string"), "json" in kind)


def mentions(annotation: object, kind: type) -> bool:
    return annotation is kind or any(mentions(each, kind) for each in typing.get_args(annotation))


def _type_of(annotation: Any, metadata: Iterable[object]) -> str | None:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation is Any:
        return "any"
    if annotation is None or annotation is types.NoneType:
        return "null"
    if origin is Annotated:
        return _type_of(arguments[0], [*arguments[1:], *metadata])
    if origin in (Union, types.UnionType):
        return _union_of(_type_of(argument, metadata) for argument in arguments)
    if origin is Literal:
        return _union_of(_type_of(type(argument), ()) for argument in arguments)
    if origin is list and arguments == (float,):
        lengths = [each.length for each in metadata if isinstance(each, Dimension)]
        return f"vector({whole(lengths[0], 'A dimension')})" if lengths else "vector"
    if (origin or annotation) in (list, dict):
        return "json"
    if isinstance(annotation, enum.EnumMeta):
        return _union_of(_type_of(type(member.value), ()) for member in annotation.__members__.values())  # type: ignore[var-annotated]
    return _SCALARS.get(annotation)


def _union_of(members: Iterable[str | None]) -> str | None:
    kinds = set(members)
    present = {kind.rstrip("?") for kind in kinds if kind and kind != "null"}
    # An `any` column takes no decimal, and could not tell a time from an int, or JSON from a string.
    if None in kinds or not present or (present & {"timestamp", "json", "decimal"} and len(present) > 1):
        return None
    if len(present) > 1 or "any" in present:
        return "any"
    return present.pop() + ("?" if any(kind == "null" or str(kind).endswith("?") for kind in kinds) else "")
