"""What a request assumes of the graph's relations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from entaildb._schema import Schema
from entaildb._values import CutTime, Value, encode


@dataclass
class Uses:
    # Each class that is used, with the terms of one of its patterns.
    classes: dict[Schema, Sequence[object]] = field(default_factory=dict)
    inserted: set[Schema] = field(default_factory=set)
    defined: list[Schema] = field(default_factory=list)
    replaced: list[tuple[str, list[list[Value]]]] = field(default_factory=list)
    # Each relation and position that is given a time finer than a millisecond.
    cut_times: set[tuple[str, int]] = field(default_factory=set)

    def insert(self, schema: Schema, rows: Iterable[Sequence[object]] = ()) -> None:
        self.classes.setdefault(schema, ())
        self.inserted.add(schema)
        self.cut_times.update(
            (schema.name, position)
            for row in rows
            for position, cell in enumerate(row)
            if type(cell) is CutTime or (isinstance(cell, datetime) and type(encode(cell)) is CutTime)
        )

    def include(self, other: Uses) -> None:
        self.classes |= other.classes
        self.inserted |= other.inserted
        self.defined += other.defined
        self.replaced += other.replaced
        self.cut_times |= other.cut_times
