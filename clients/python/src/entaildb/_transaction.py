"""Writes that commit together, or not at all."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable
from typing import Any, Self, TypeAlias

from entaildb._changes import write_change
from entaildb._filters import check_filter
from entaildb._load import Batch, Mode, Part, encode_rows, fits_program, joined
from entaildb._relation import (
    Atom,
    Iql,
    Pattern,
    Relation,
    as_pattern,
    completed,
    iql,
    named_columns,
    schema_of,
    values_of,
)
from entaildb._rules import Definition, Index, Rule, flatten
from entaildb._schema import Schema, declaration
from entaildb._terms import Call, Condition, as_conditions, write_body, write_terms
from entaildb._text import Writer, check_signed
from entaildb._uses import Uses
from entaildb.errors import CompileError

Conditions: TypeAlias = Iterable[Condition | Call] | Condition | Call
Target: TypeAlias = Relation | Pattern[Any]

_STATEMENT_ROWS = 1000


class Transaction:
    """Gathers statements for `Graph.commit` or `Graph.what_if`. Each sees those before it."""

    def __init__(self) -> None:
        self._statements: list[Callable[[Writer], str] | Part] = []
        self._guard: tuple[Condition, ...] = ()
        self._uses = Uses()
        # For each rule that is defined here, the place of the statement that clears its former clauses.
        self._heads: dict[str, int] = {}

    def insert(self, rows: Relation | Iterable[Relation]) -> Self:
        return self._facts("insert", rows)

    def replace(self, relation: type[Relation] | str, rows: Iterable[Any]) -> Self:
        """The relation ends with just these rows: instances, dicts, tuples or a DataFrame."""
        schema, values = schema_of(relation), list(encode_rows(relation, rows))
        self._uses.replaced.append((schema.name, values))
        return self._rows(schema, "replace", values)

    def delete(self, rows: Target | Iterable[Relation], *where: Condition | Call) -> Self:
        """Deletes these rows, or all that match a pattern and `where`."""
        if not isinstance(rows, Pattern):
            if where:
                raise CompileError("To delete by a condition, give a pattern such as Job.match(id=job)")
            return self._facts("delete", rows)
        pattern, body = rows, as_conditions(where)
        check_filter([pattern._atom], body)
        self._statements.append(lambda writer: f"-{pattern._write(writer)} <- {write_body(body, writer)}")
        return self

    def update(
        self,
        *,
        insert: Target | Iterable[Target],
        delete: Target | Iterable[Target] = (),
        where: Conditions = (),
    ) -> Self:
        """For each way in which `delete` and `where` match, deletes those rows and inserts `insert`."""
        added = [completed(as_pattern(target))._atom for target in _targets(insert)]
        if not added:
            raise CompileError("An update needs something to insert. Use delete otherwise.")
        removed = [
            named_columns(as_pattern(target)._atom, f"_{number}_")
            for number, target in enumerate(_targets(delete))
        ]
        conditions = as_conditions(where)
        check_filter(removed, conditions, shown=(term for atom in added for term in atom.terms))
        self._statements.append(functools.partial(write_change, removed, added, conditions))
        return self

    def define(self, *definitions: Definition | Iterable[Definition]) -> Self:
        """Declares relations and rules. The clauses given for a head replace those that it had."""
        flat = flatten(definitions)
        if any(isinstance(each, Index) for each in flat):
            raise CompileError("An index cannot be made inside a transaction. Use Graph.define.")
        rules = [each for each in flat if isinstance(each, Rule)]
        relations = [each for each in flat if isinstance(each, type)]
        for each in rules:
            self._heads.setdefault(each._head._atom.name, len(self._statements))
            self._uses.heads.add(each._head._atom.name)
        for relation in dict.fromkeys([*relations, *(each._head._relation for each in rules)]):
            self._statements.append(functools.partial(_write_declaration, relation.__schema__))
            self._uses.defined.append(relation.__schema__)
        self._statements += [each._write for each in rules]
        return self

    def execute(self, statements: Iql[Any] | str) -> Self:
        """Adds raw IQL."""
        raw = iql(statements) if isinstance(statements, str) else statements
        check_signed(raw._text)
        self._statements.append(raw._write)
        return self

    def when(self, *conditions: Condition | Call) -> Self:
        """Commits only if these hold together just before it. Their variables are the guard's own."""
        self._guard += as_conditions(conditions)
        return self

    def _facts(self, mode: Mode, rows: Relation | Iterable[Relation]) -> Self:
        for relation, run in itertools.groupby([rows] if isinstance(rows, Relation) else rows, type):
            if not issubclass(relation, Relation):
                raise CompileError(f"Expected rows of a Relation, not a {relation.__name__}")
            self._rows(relation.__schema__, mode, [values_of(row) for row in run])
        return self

    def _rows(self, schema: Schema, mode: Mode, values: Batch) -> Self:
        self._uses.classes[schema] = ()
        if mode != "delete":
            self._uses.insert(schema)
        if not schema.columns:
            self._uses.untyped.append((schema.name, values))
        self._statements.append(Part(schema, mode, [values]))
        return self

    def _as_load(self) -> list[Part] | None:
        """Its parts, if a load can carry it and a program may not."""
        parts = [each for each in self._statements if isinstance(each, Part)]
        if self._guard or len(parts) < len(self._statements):
            return None
        return (
            None if all(part.mode != "replace" for part in parts) and fits_program(parts) else joined(parts)
        )

    def _write(self, writer: Writer, stored_rules: Collection[str]) -> str:
        writer.uses.include(self._uses)
        lines = [f"require {write_body(self._guard, writer)}"] if self._guard else []
        for place, statement in enumerate(self._statements):
            lines += [
                f".rule clear {head}"
                for head, at in self._heads.items()
                if at == place and head in stored_rules
            ]
            lines.append(
                _write_facts(statement, writer) if isinstance(statement, Part) else statement(writer)
            )
        return "\n".join(lines)


def _write_declaration(schema: Schema, writer: Writer) -> str:
    """The columns that the relation has gained stay."""
    gained = writer.wider.get(schema, schema).columns[len(schema.columns) :]
    return "\n".join(declaration(dataclasses.replace(schema, columns=schema.columns + gained)))


def _write_facts(part: Part, writer: Writer) -> str:
    if part.mode == "replace":
        raise CompileError("A replace can only be committed, and only with inserts and deletes of given rows")
    if part.schema in writer.wider:
        atoms = [
            Atom(part.schema.name, tuple(row), schema=part.schema) for rows in part.batches for row in rows
        ]
        if part.mode == "insert":
            return "\n".join(write_change([], [atom], (), writer) for atom in atoms)
        return "\n".join(f"-{atom._write(writer)} <- {write_body((), writer)}" for atom in atoms)
    head = f"{'+' if part.mode == 'insert' else '-'}{part.schema.name}"
    tuples = [f"({write_terms(row, writer)})" for batch in part.batches for row in batch]
    return "\n".join(
        f"{head}[{', '.join(tuples[start : start + _STATEMENT_ROWS])}]"
        for start in range(0, len(tuples), _STATEMENT_ROWS)
    )


def _targets(targets: Target | Iterable[Target]) -> list[Target]:
    return [targets] if isinstance(targets, Relation | Pattern) else list(targets)
