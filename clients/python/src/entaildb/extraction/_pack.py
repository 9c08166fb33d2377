"""Reads the tables of a pack's manifest that the server skips: extraction, validate, map and report."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from entaildb.extraction._errors import ManifestError
from entaildb.extraction._templates import Insert, Mirror, OneOf, fields_of, parse_condition, split_atom

MAX_FILE_BYTES = 1 << 20
ID_FIELD = "id"

_T = TypeVar("_T")
_Table = Mapping[str, Any]
_KINDS = {str: "a string", list: "a list", dict: "a table", bool: "true or false"}


@dataclass(frozen=True)
class Entry:
    when: OneOf | Mirror | None
    inserts: tuple[Insert, ...]
    extras: tuple["Entry", ...]


@dataclass(frozen=True)
class Watch:
    view: str
    relation: str
    terms: tuple[str, ...]
    title: str
    proof: str
    spans: tuple[tuple[str, str], ...]
    scope: tuple[str, ...]
    blocking: bool
    symmetric_dedup: bool


@dataclass(frozen=True, order=True)
class Owned:
    """A relation whose rows each belong to the id in one of its columns."""

    relation: str
    arity: int
    column: int

    def atom(self, owner: str, other: str | None = None) -> str:
        terms = (owner if at == self.column else other or f"V{at}" for at in range(self.arity))
        return f"{self.relation}({', '.join(terms)})"


@contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise ManifestError(f"{place}: {error.strerror if isinstance(error, OSError) else error}") from None


def _get(table: _Table, key: str, kind: type[_T], default: _T | None = None) -> _T:
    value = table.get(key, default)
    if not isinstance(value, kind):
        raise ValueError(f"'{key}' is missing" if value is None else f"'{key}' must be {_KINDS[kind]}")
    return value


def _list(table: _Table, key: str, kind: type[_T]) -> tuple[_T, ...]:
    items = _get(table, key, list, [])
    if not all(isinstance(item, kind) for item in items):
        raise ValueError(f"each item of '{key}' must be {_KINDS[kind]}")
    return tuple(items)


def _read(folder: Path, name: str) -> str:
    with _at(name):
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise ValueError("the path leaves the pack")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"the file has over {MAX_FILE_BYTES} bytes")
        return path.read_text(encoding="utf-8-sig")


def _entries(table: _Table, key: str) -> Iterator[Entry]:
    for number, entry in enumerate(_list(table, key, dict), 1):
        with _at(f"entry {number} of '{key}'"):
            when = parse_condition(_get(entry, "when", str)) if "when" in entry else None
            inserts = tuple(Insert.parse(text) for text in _list(entry, "insert", str))
            if not inserts:
                raise ValueError("'insert' is missing or empty")
            parsed = Entry(when, inserts, tuple(_entries(entry, "extra")))
        yield parsed


def _inserts(entries: tuple[Entry, ...]) -> Iterator[Insert]:
    for entry in entries:
        yield from entry.inserts
        yield from _inserts(entry.extras)


def _watch(table: _Table) -> Watch:
    view = _get(table, "view", str)
    with _at(f"the watch of {view}"):
        relation, terms = split_atom(view)
        title, proof = _get(table, "title", str, relation), _get(table, "proof", str, "")
        spans, scope = _list(table, "spans", list), _list(table, "scope", str)
        if any(len(span) != 2 for span in spans):
            raise ValueError("each of 'spans' must name a message and a quotation")
        if not scope:
            raise ValueError("'scope' must name a variable, to tell whose a finding is")
        for variable in (*scope, *fields_of(title + proof), *(name for span in spans for name in span)):
            if variable not in terms:
                raise ValueError(f"the view has no variable {variable}")
        flags = _get(table, "blocking", bool, False), _get(table, "symmetric_dedup", bool, False)
        pairs = tuple((message, quotation) for message, quotation in spans)
        return Watch(view.strip(), relation, tuple(terms), title, proof, pairs, scope, *flags)


def _choices(schema: _Table) -> dict[str, dict[str, tuple[Any, ...]]]:
    """By section and field, the values that the schema's `enum` allows."""
    sections, choices = _get(schema, "properties", dict, {}), {}
    for section in sections:
        fields = _get(_get(_get(sections, section, dict), "items", dict, {}), "properties", dict, {})
        listed = [name for name in fields if "enum" in _get(fields, name, dict)]
        choices[section] = {name: _list(fields[name], "enum", object) for name in listed}
    return choices


class Pack:
    """A pack's folder, read for extraction. Give a model `prompt` and `schema`.

    Raises ManifestError, which names the file and the key.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        with _at(folder):
            self._load(Path(folder))

    def _load(self, folder: Path) -> None:
        text = _read(folder, "ontology.toml")
        with _at("ontology.toml"):
            manifest = tomllib.loads(text)
            ontology, extraction = _get(manifest, "ontology", dict), _get(manifest, "extraction", dict)
            self.name: str = _get(ontology, "name", str)
            self.version: str = _get(ontology, "version", str)
            self.model: str | None = _get(extraction, "model", str, "") or None
            schema, prompt = _get(extraction, "schema", str), _get(extraction, "prompt", str)
            self._read_tables(manifest, extraction)
        self.prompt: str = _read(folder, prompt)
        text = _read(folder, schema)
        with _at(schema):
            self.schema: dict[str, Any] = _get({"the schema": json.loads(text)}, "the schema", dict)
            self.choices = _choices(self.schema)

    def _read_tables(self, manifest: _Table, extraction: _Table) -> None:
        identifiers = _get(extraction, "identifier_fields", dict)
        references = _get(extraction, "reference_fields", dict, {})
        self.identifier_fields = {section: _list(identifiers, section, str) for section in identifiers}
        self.reference_fields = {section: _list(references, section, str) for section in references}
        self.retract_by = _get(extraction, "retract_by", str, "target")

        validate = _get(manifest, "validate", dict)
        quote = _get(validate, "quote", dict)
        self.quote_field, self.message_field = _get(quote, "field", str), _get(quote, "within", str)

        sections = _get(manifest, "map", dict)
        self.entries = {section: tuple(_entries(sections, section)) for section in sections}
        protected, owner = _list(validate, "protected_seeds", str), f'"{{{ID_FIELD}}}"'

        def owned_by(inserts: Iterable[Insert]) -> list[Owned]:
            return [
                Owned(insert.relation, len(insert.terms), insert.terms.index(owner))
                for insert in inserts
                if owner in insert.terms and insert.relation not in protected
            ]

        entries = tuple(entry for section in self.entries.values() for entry in section)
        self.owned = sorted(set(owned_by(_inserts(entries))))
        # An id that owns any fact owns one in these: an entry writes all its own inserts, or none.
        self.witnesses = sorted(
            {
                each
                for entry in entries
                for each in owned_by(entry.inserts)[-1:] or owned_by(_inserts(entry.extras))
            }
        )
        self.watches = tuple(map(_watch, _list(_get(manifest, "report", dict, {}), "watch", dict)))
