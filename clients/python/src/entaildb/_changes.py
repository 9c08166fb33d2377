"""Conditional writes. They keep the values of columns that a relation has gained and its class lacks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from entaildb._relation import Atom
from entaildb._schema import Schema
from entaildb._terms import ANY, Condition, Variable, write_body
from entaildb._text import Writer
from entaildb.errors import CompileError


def write_change(
    removed: Sequence[Atom], added: Sequence[Atom], conditions: Sequence[Condition], writer: Writer
) -> str:
    """Each of `removed` has a term for every column of its class, and is a condition too."""
    removed = [_widened(atom, _unknown(atom, f"_old{at}_", writer)) for at, atom in enumerate(removed)]
    body, targets = [*removed, *conditions], []
    for at, atom in enumerate(added):
        writer.uses.insert(cast(Schema, atom.schema))
        values, lookups = _kept_values(atom, removed, f"_kept{at}_", writer)
        targets.append(_widened(atom, values))
        body += lookups
    if not removed:
        return f"insert {write_body(targets, writer)} <- {write_body(body, writer)}"
    head = [f"-{atom._write(writer)}" for atom in removed] + [f"+{atom._write(writer)}" for atom in targets]
    return f"{', '.join(head)} <- {write_body(body, writer)}"


def _unknown(atom: Atom, prefix: str, writer: Writer) -> list[Variable]:
    return [Variable(f"{prefix}{at}") for at in range(atom.lacking(writer))]


def _widened(atom: Atom, terms: Sequence[object]) -> Atom:
    return replace(atom, terms=(*atom.terms, *terms))


def _kept_values(
    atom: Atom, removed: Sequence[Atom], prefix: str, writer: Writer
) -> tuple[Sequence[object], list[Condition]]:
    """Those of the row that `atom` takes the place of, and the conditions that find it."""
    unknown = _unknown(atom, prefix, writer)
    if not unknown:
        return (), []
    stored = writer.wider[cast(Schema, atom.schema)]
    former = [each for each in removed if each.name == atom.name]
    if len(former) == 1:
        return former[0].terms[len(atom.terms) :], []
    key = {stored.position(column) for column in stored.key}
    if key and max(key) < len(atom.terms):
        same_key = tuple(term if at in key else ANY for at, term in enumerate(atom.terms))
        return unknown, [replace(atom, terms=(*same_key, *unknown), prefix="optional ")]
    if former:
        raise CompileError(
            f"The class of '{atom.name}' lacks the column {stored.columns[len(atom.terms)].name!r}, "
            "whose values this update would lose. Add the field."
        )
    return [None] * len(unknown), []
