"""From a model's rows to one program: validate, prefix, map and retract. Nothing here talks to a server."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from entaildb.extraction._errors import ExtractionError
from entaildb.extraction._pack import ID_FIELD, Entry, Pack
from entaildb.extraction._templates import Fact, Params, Row, Statement, text_field

Messages = Sequence[str | Mapping[str, Any]] | Mapping[int, str | Mapping[str, Any]]
Extraction = str | bytes | Mapping[str, Any]

MAX_ROWS = 2000
RETRACTIONS = "retractions"
# Laws hold for the whole graph, so those that a model proposes for one conversation are never applied.
_PROPOSED_LAWS = "ontology"


@dataclass(frozen=True)
class Extracted:
    """A row as the model wrote it. `index` is its place in its section, from 0."""

    section: str
    index: int
    row: Row


@dataclass(frozen=True)
class Dropped(Extracted):
    reason: str


@contextmanager
def _at(item: Extracted) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ExtractionError(f"{item.section}[{item.index}]: {error}") from None


def _content(number: int, message: object) -> str:
    content = message.get("content") if isinstance(message, Mapping) else message
    if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
        return "\n".join(part["text"] for part in content if isinstance(part.get("text"), str))
    if content is None or isinstance(content, str):
        return content or ""
    raise ExtractionError(f"message {number} must be text, or have text or a list of parts as its 'content'")


def read_messages(messages: Messages) -> dict[int, str]:
    """The texts by number: a mapping's keys, else a message's `idx`, else its place from 0."""
    if isinstance(messages, str | bytes):
        raise ExtractionError("the messages must be a list, or a mapping from their numbers")
    texts: dict[int, str] = {}
    for place, message in messages.items() if isinstance(messages, Mapping) else enumerate(messages):
        listed = isinstance(message, Mapping) and not isinstance(messages, Mapping)
        number = message.get("idx", place) if listed and isinstance(message, Mapping) else place
        if type(number) is not int or number in texts:
            raise ExtractionError(f"each message needs an int of its own as its number, not {number!r:.60}")
        texts[number] = _content(number, message)
    return texts


def read_rows(pack: Pack, extraction: Extraction) -> list[Extracted]:
    try:
        sections = json.loads(extraction) if isinstance(extraction, str | bytes) else extraction
    except (ValueError, RecursionError) as error:
        raise ExtractionError(f"the extraction is not JSON: {error}") from None
    if not isinstance(sections, Mapping):
        raise ExtractionError("the extraction must be an object of sections")
    known, items = [*pack.entries, RETRACTIONS], []
    for section, rows in sections.items():
        if section not in known:
            if section == _PROPOSED_LAWS or section in pack.choices:
                continue
            raise ExtractionError(f"unknown section {section!r:.60}; {pack.name} has {', '.join(known)}")
        if not isinstance(rows, list | tuple | None) or not all(
            isinstance(row, Mapping) for row in rows or ()
        ):
            raise ExtractionError(f"the section '{section}' must be a list of objects")
        items += [Extracted(section, index, row) for index, row in enumerate(rows or ())]
    if len(items) > MAX_ROWS:
        raise ExtractionError(f"the extraction has {len(items)} rows, and the limit is {MAX_ROWS}")
    return items


def named_ids(pack: Pack, items: Iterable[Extracted]) -> set[str]:
    """The ids that the rows take or retract, with no prefix."""
    names = (item.row.get(pack.retract_by if item.section == RETRACTIONS else ID_FIELD) for item in items)
    return {name for name in names if isinstance(name, str)}


def _fault(pack: Pack, texts: Mapping[int, str], item: Extracted) -> str | None:
    number, words = item.row.get(pack.message_field), item.row.get(pack.quote_field)
    if type(number) is not int or number not in texts:
        return f"message {number!r:.60} is not in this batch"
    if not isinstance(words, str) or not words.strip():
        return "it quotes nothing"
    if words not in texts[number]:
        return f"its quotation is not in message {number}"
    for name, choices in pack.choices.get(item.section, {}).items():
        if name in item.row and item.row[name] not in choices:
            return f"unknown {name} {item.row[name]!r:.60}"
    return None


def validate(
    pack: Pack, texts: Mapping[int, str], items: Iterable[Extracted], stored_ids: Collection[str]
) -> tuple[list[Extracted], list[Dropped]]:
    """The rows to keep, and the others. Of those with one id, the first sound one is kept."""
    kept, dropped, taken = [], [], set(stored_ids)
    for item in items:
        fault, name = _fault(pack, texts, item), item.row.get(ID_FIELD)
        if fault is None and item.section != RETRACTIONS and isinstance(name, str):
            fault = f"the id {name!r:.60} is taken" if name in taken else None
            taken.add(name)
        if fault is None:
            kept.append(item)
        else:
            dropped.append(Dropped(item.section, item.index, item.row, fault))
    return kept, dropped


def _prefixed(pack: Pack, prefix: str, items: Sequence[Extracted]) -> Iterator[Row]:
    identifiers = set()
    for item in items:
        with _at(item):
            identifiers |= {
                text_field(item.row, name) for name in pack.identifier_fields.get(item.section, ())
            }
    for item in items:
        references = [
            name
            for name in pack.reference_fields.get(item.section, ())
            if isinstance(item.row.get(name), str) and item.row[name] in identifiers
        ]
        names = [*pack.identifier_fields.get(item.section, ()), *references]
        yield {**item.row, **{name: prefix + item.row[name] for name in names}}


def _entry_facts(entry: Entry, written: Row, prefixed: Row) -> list[Fact] | None:
    # Conditions read the row as it was written, or a conversation named like a date would give a number.
    given = {} if entry.when is None else entry.when.test(written)
    if given is None:
        return None
    row = {**prefixed, **given}
    facts = [insert.fact(row) for insert in entry.inserts]
    return facts + [fact for extra in entry.extras for fact in _entry_facts(extra, written, row) or ()]


def map_rows(pack: Pack, prefix: str, items: Sequence[Extracted]) -> list[Fact]:
    facts: list[Fact] = []
    for item, prefixed in zip(items, list(_prefixed(pack, prefix, items)), strict=True):
        if item.section == RETRACTIONS:
            continue
        with _at(item):
            tried = (_entry_facts(entry, item.row, prefixed) for entry in pack.entries[item.section])
            found = next((each for each in tried if each is not None), None)
            if found is None:
                raise ValueError(f"no entry of map.{item.section} fits {dict(item.row)!r:.300}")
        facts += found
    return facts


def targets(pack: Pack, items: Iterable[Extracted]) -> list[str]:
    names = []
    for item in items:
        if item.section == RETRACTIONS:
            with _at(item):
                names.append(text_field(item.row, pack.retract_by))
    return list(dict.fromkeys(names))


def write(pack: Pack, taken: Iterable[str], facts: Iterable[Fact], retracted: Iterable[str]) -> Statement:
    """One transaction, which fails unless the ids that it has `taken` are still free.

    The deletes come last, since a batch may take back what it has just said.
    """
    params, rows = Params(), defaultdict(list)
    guards = [
        f"require {', '.join('!' + owned.atom(params(name), '_') for owned in pack.witnesses)}"
        for name in taken
        if pack.witnesses
    ]
    for fact in facts:
        rows[fact.relation].append(f"({', '.join(map(params, fact.values))})")
    inserts = [f"+{relation}[{', '.join(listed)}]" for relation, listed in rows.items()]
    deletes = [f"-{owned.atom('Id')} <- Id = {params(name)}" for name in retracted for owned in pack.owned]
    return params.statement(*guards, *inserts, *deletes)
