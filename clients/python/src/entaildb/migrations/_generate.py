"""Writes the file that takes the last migration's state to the definitions that a program has now."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from entaildb._relation import Relation, cell_of, name_of
from entaildb._rules import Definition, Index, Rule, flatten
from entaildb._schema import Schema
from entaildb._text import Writer
from entaildb._values import literal
from entaildb.errors import MigrationError
from entaildb.migrations._files import State, read_migrations


def definitions_in(module: ModuleType) -> list[Definition]:
    """The relations, rules and indexes among its globals, and in those that are lists or tuples."""
    found: list[Definition] = []
    for value in vars(module).values():
        for each in value if isinstance(value, list | tuple) else [value]:
            is_relation = isinstance(each, type) and issubclass(each, Relation) and bool(each.model_fields)
            if is_relation or isinstance(each, Rule | Index):
                found.append(each)
    return found


def generate(
    definitions: Iterable[Definition | Iterable[Definition]],
    directory: str | os.PathLike[str] = "migrations",
    *,
    name: str = "changes",
    empty: bool = False,
) -> Path | None:
    """Gives the new file, or None if nothing changed. `empty` writes one anyway, for IQL of your own."""
    if not re.fullmatch(r"\w+", name, re.ASCII):
        raise MigrationError(f"{name!r} cannot name a migration: use letters, digits and _")
    directory = Path(directory)
    migrations = read_migrations(directory) if directory.exists() else []
    classes, now = _state_of(flatten(definitions))
    tables = _tables(migrations[-1].after if migrations else State(), now, classes)
    if empty:
        tables.insert(0, "forward = '''\n'''\nbackward = '''\n'''")
    if not tables:
        return None
    directory.mkdir(parents=True, exist_ok=True)
    path = directory / f"{len(migrations) + 1:04}_{name}.toml"
    with path.open("x", encoding="utf-8", newline="\n") as file:
        file.write("\n\n".join(tables) + "\n")
    return path


def _state_of(definitions: list[Definition]) -> tuple[dict[str, type[Relation]], State]:
    classes: dict[str, type[Relation]] = {}
    rules: dict[str, list[str]] = {}
    indexes: dict[str, Index] = {}
    for each in definitions:
        if isinstance(each, Index):
            named = replace(each, relation=name_of(each.relation))
            if indexes.setdefault(each.name, named) != named:
                raise MigrationError(f"Two indexes are named '{each.name}'")
            continue
        relation = each._head._relation if isinstance(each, Rule) else each
        if classes.setdefault(name_of(relation), relation).__schema__ != relation.__schema__:
            raise MigrationError(f"Two classes declare the relation '{name_of(relation)}', and they differ")
        if isinstance(each, Rule):
            clause = each._write(Writer(inline=True)).removeprefix("+")
            if clause not in rules.setdefault(name_of(relation), []):
                rules[name_of(relation)].append(clause)
    return classes, State({name: each.__schema__ for name, each in classes.items()}, rules, indexes)


def _tables(before: State, now: State, classes: Mapping[str, type[Relation]]) -> list[str]:
    dropped = {
        f"drop_{kind}": sorted(getattr(before, kind).keys() - getattr(now, kind).keys())
        for kind in ("relations", "rules", "indexes")
    }
    tables = [_pairs(dropped)]
    for name, schema in now.relations.items():
        former = before.relations.get(name)
        if former != schema:
            tables.append(_relation_table(former if name not in before.rules else None, classes[name]))
    rules = [
        f"{head} = [\n" + "".join(f"    {_toml(clause)},\n" for clause in clauses) + "]"
        for head, clauses in now.rules.items()
        if sorted(before.rules.get(head, ())) != sorted(clauses)
    ]
    if rules:
        tables.append("\n".join(["[rules]", *rules]))
    for name, index in now.indexes.items():
        if before.indexes.get(name) != index:
            tables.append(f"[indexes.{_toml(name)}]\n{_pairs(asdict(index) | {'name': None})}")
    return [table for table in tables if table]


def _relation_table(former: Schema | None, relation: type[Relation]) -> str:
    """With a `former` schema, it says how the rows get their new columns, or asks for that."""
    schema = relation.__schema__
    columns = {column.name: column.type for column in schema.columns}
    declared = {"columns": columns, "key": schema.key, "version": schema.version, "expires": schema.expires}
    lines = [f"[relations.{schema.name}]", _pairs(declared)]
    if former is None:
        return "\n".join(lines)
    old = {column.name: column.type for column in former.columns}
    for column, field in zip(schema.columns, relation.model_fields.values(), strict=True):
        if (name := column.name) in old:
            continue
        if field.is_required() or field.default_factory is not None:
            lines.append(f"# Rows that exist need a value, such as 0 or an old column: fill.{name} = '...'")
        else:
            lines.append(f"fill.{name} = {_toml(literal(cell_of(column, field.default)))}")
    for name in (name for name in old if name not in columns):
        lines.append(f"# The values of {name} are lost, unless a fill reads {name[0].upper() + name[1:]}.")
        if old[name].endswith("?") or old[name] == "any":
            lines.append(f"restore.{name} = 'null'")
        else:
            lines.append(f"# To revert, rows need a value: restore.{name} = '...'")
    return "\n".join(lines)


def _pairs(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{name} = {_toml(value)}" for name, value in values.items() if value)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {_toml(each)}" for name, each in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return literal(value)  # IQL's escapes are TOML's too.
