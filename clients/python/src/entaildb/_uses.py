"""What a request assumes of the graph's relations."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from entaildb._schema import Schema
from entaildb._values import Value

# For each class whose relation has gained columns, what the graph has declared.
Wider: TypeAlias = Mapping[Schema, Schema]


@dataclass
class Uses:
    # Each class that is used, with the terms of one of its patterns.
    classes: dict[Schema, Sequence[object]] = field(default_factory=dict)
    inserted: set[Schema] = field(default_factory=set)
    defined: list[Schema] = field(default_factory=list)
    heads: set[str] = field(default_factory=set)
    replaced: list[tuple[str, list[list[Value]]]] = field(default_factory=list)
    # The rows for relations that were given by name, with no class.
    untyped: list[tuple[str, list[list[Value]]]] = field(default_factory=list)
    # If the request cannot be fitted to columns that a class lacks, what it is.
    needs_all_columns: str | None = None

    def insert(self, schema: Schema) -> None:
        self.classes.setdefault(schema, ())
        self.inserted.add(schema)

    def include(self, other: Uses) -> None:
        self.classes |= other.classes
        self.inserted |= other.inserted
        self.defined += other.defined
        self.heads |= other.heads
        self.untyped += other.untyped
        self.replaced += other.replaced
