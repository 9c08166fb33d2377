"""What a request assumes of the graph's relations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from entaildb._schema import Schema
from entaildb._values import Value


@dataclass
class Uses:
    # Each class that is used, with the terms of one of its patterns.
    classes: dict[Schema, Sequence[object]] = field(default_factory=dict)
    inserted: set[Schema] = field(default_factory=set)
    defined: list[Schema] = field(default_factory=list)
    replaced: list[tuple[str, list[list[Value]]]] = field(default_factory=list)

    def insert(self, schema: Schema) -> None:
        self.classes.setdefault(schema, ())
        self.inserted.add(schema)

    def include(self, other: Uses) -> None:
        self.classes |= other.classes
        self.inserted |= other.inserted
        self.defined += other.defined
        self.replaced += other.replaced
