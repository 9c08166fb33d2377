"""A migration's file lists what it changes. The files before it give the state that it starts from."""

import hashlib
import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, TypeVar

import pydantic

from entaildb._rules import Index, Metric
from entaildb._schema import Column, Schema
from entaildb._text import read_text
from entaildb._values import identifier, relation_name
from entaildb.errors import CompileError, MigrationError

V = TypeVar("V")
RelationName = Annotated[str, pydantic.AfterValidator(relation_name)]
ColumnName = Annotated[str, pydantic.AfterValidator(lambda name: identifier(name, "a column"))]
FILE_NAME = re.compile(r"(\d{4})_\w+", re.ASCII)


class _Table(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid")


class RelationTable(_Table):
    columns: dict[ColumnName, str] = pydantic.Field(min_length=1)
    key: list[ColumnName] = []
    version: ColumnName | None = None
    expires: ColumnName | None = None
    fill: dict[ColumnName, str] = {}
    restore: dict[ColumnName, str] = {}

    def schema_of(self, name: str) -> Schema:
        columns = tuple(Column(*each) for each in self.columns.items())
        return Schema(name, columns, tuple(self.key), self.version, self.expires)


class IndexTable(_Table):
    relation: RelationName
    column: ColumnName
    metric: Metric = Index.metric
    m: int = Index.m
    ef_construction: int = Index.ef_construction
    ef_search: int = Index.ef_search


class Content(_Table):
    forward: str | None = None
    backward: str | None = None
    drop_relations: list[RelationName] = []
    drop_rules: list[RelationName] = []
    drop_indexes: list[str] = []
    relations: dict[RelationName, RelationTable] = {}
    rules: dict[RelationName, Annotated[list[str], pydantic.Field(min_length=1)]] = {}
    indexes: dict[str, IndexTable] = {}


@dataclass(frozen=True)
class State:
    relations: Mapping[str, Schema] = field(default_factory=dict)
    rules: Mapping[str, list[str]] = field(default_factory=dict)
    indexes: Mapping[str, Index] = field(default_factory=dict)


@dataclass(frozen=True)
class Migration:
    name: str
    content: Content
    before: State
    after: State

    @property
    def digest(self) -> str:
        """Of what it defines. How rows get there and back may be edited at any time."""
        ways = {"forward": True, "backward": True, "relations": {"__all__": {"fill", "restore"}}}
        defined = self.content.model_dump(exclude=ways, exclude_defaults=True)  # type: ignore[arg-type]
        return hashlib.sha256(json.dumps(defined).encode()).hexdigest()[:16]


def read_migrations(directory: Path) -> list[Migration]:
    if not directory.is_dir():
        raise MigrationError(f"There is no directory {directory}")
    migrations: list[Migration] = []
    for path in sorted(directory.glob("[!.]*.[tT][oO][mM][lL]")):
        named = FILE_NAME.fullmatch(path.stem)
        if named is None:
            raise MigrationError(f"{path}: a migration's name is four digits, _ and a word, as in 0001_start")
        if migrations and migrations[-1].name.startswith(named[1]):
            raise MigrationError(
                f"{migrations[-1].name} and {path.stem} have one number. "
                "Delete the one that is applied nowhere, and generate it again."
            )
        if int(named[1]) != len(migrations) + 1:
            raise MigrationError(f"{path}: the migration {len(migrations) + 1:04} before it is missing")
        before = migrations[-1].after if migrations else State()
        try:
            content = Content.model_validate(tomllib.loads(read_text(path)))
            if not content.model_fields_set:
                raise MigrationError(f"{path} is empty")
            migrations.append(Migration(path.stem, content, before, _after(before, content)))
        except pydantic.ValidationError as error:
            faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise MigrationError(f"{path}: {'; '.join(faults)}") from None
        except (tomllib.TOMLDecodeError, CompileError, RecursionError, OSError) as error:
            raise MigrationError(f"{path}: {error}") from None
    return migrations


def _after(before: State, content: Content) -> State:
    schemas = {name: table.schema_of(name) for name, table in content.relations.items()}
    for name, table in content.relations.items():
        for column in filter(None, (*table.key, table.version, table.expires, *table.fill)):
            schemas[name].position(column)
        for column in table.restore:
            before.relations.get(name, schemas[name]).position(column)
    indexes = {name: Index(name, **table.model_dump()) for name, table in content.indexes.items()}
    for index in indexes.values():
        index._command()
    return State(
        _overlaid(before.relations, content.drop_relations, schemas),
        _overlaid(before.rules, content.drop_rules, content.rules),
        _overlaid(before.indexes, content.drop_indexes, indexes),
    )


def _overlaid(before: Mapping[str, V], dropped: list[str], changed: Mapping[str, V]) -> dict[str, V]:
    for name in dropped:
        if name not in before or name in changed:
            raise CompileError(f"it drops '{name}', which no earlier migration defines, or this one does too")
    return {name: each for name, each in {**before, **changed}.items() if name not in dropped}
