"""The program that takes a graph from one state to another, in either direction."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from entaildb._rules import Index
from entaildb._schema import Column, Schema, declaration
from entaildb._text import code_of
from entaildb.migrations._columns import Alteration, variable
from entaildb.migrations._files import Migration, State

# No real value has this type.
_FENCE_TYPE = "vector(4093)"


@dataclass(frozen=True)
class Change:
    before: State
    after: State
    # For each relation, its new columns as IQL over the old ones, and the word for that in the file.
    fills: Mapping[str, Mapping[str, str]]
    fill_word: str
    program: str

    @classmethod
    def of(cls, migration: Migration, *, forward: bool) -> "Change":
        content, tables = migration.content, migration.content.relations
        if forward:
            fills = {name: table.fill for name, table in tables.items()}
            return cls(migration.before, migration.after, fills, "fill", content.forward or "")
        fills = {name: table.restore for name, table in tables.items()}
        return cls(migration.after, migration.before, fills, "restore", content.backward or "")

    @property
    def dropped(self) -> list[str]:
        return [name for name in self.before.relations if name not in self.after.relations]

    @cached_property
    def altered(self) -> dict[str, Alteration]:
        """The relations whose columns or values change."""
        return {
            name: Alteration(old, new, self.fills.get(name, {}))
            for name, old in self.before.relations.items()
            if (new := self.after.relations.get(name))
            and (old.columns != new.columns or self.fills.get(name))
        }

    @property
    def reshaped(self) -> list[str]:
        return [name for name, each in self.altered.items() if len(each.old.columns) != len(each.new.columns)]

    @property
    def old_indexes(self) -> list[Index]:
        return self._indexes(self.before, self.after)

    @property
    def new_indexes(self) -> list[Index]:
        return self._indexes(self.after, self.before)

    def _indexes(self, state: State, other: State) -> list[Index]:
        return [
            index
            for name, index in state.indexes.items()
            if other.indexes.get(name) != index or not self._keeps_columns(index)
        ]

    def _keeps_columns(self, index: Index) -> bool:
        """An index has its relation's first column as its ids."""
        each = self.altered.get(str(index.relation))
        if each is None:
            return True
        first = each.new.columns[0].name
        return each.staying.get(first) == each.old.columns[0] and all(
            name in each.terms and each.is_untouched(name) for name in (first, index.column)
        )

    def unfilled(self) -> Iterator[tuple[str, str]]:
        """Each relation and new column for which rows would have no value."""
        for name, each in self.altered.items():
            yield from ((name, column) for column, term in each.terms.items() if term is None)

    def losses(self) -> Iterator[tuple[str, str]]:
        """Each relation that loses something if it has rows, and what."""
        yield from ((name, f"the rows of '{name}'") for name in self.dropped)
        for name, each in self.altered.items():
            yield from ((name, f"the column {name}.{column.name}") for column in each.lost())
        for name, new in self.after.relations.items():
            if name in self.before.relations and new.expires not in (
                None,
                self.before.relations[name].expires,
            ):
                yield name, f"the rows of '{name}' whose {new.expires} has passed"

    def forgets_versions(self, live: Schema) -> bool:
        """Whether the relation lives on without its tombstones."""
        old, new = self.before.relations.get(live.name), self.after.relations.get(live.name)
        if not live.version or new is None or self._keeps_key(live.name):
            return False
        if old is None:
            return bool(new.key) and (new.key, new.version) != (live.key, live.version)
        return (old != new or live.name in self.altered) and bool(old.key or new.key)

    def _keeps_key(self, name: str) -> bool:
        """Whether the key can stay declared: its columns, and its version's, keep their types and values."""
        old, new = self.before.relations.get(name), self.after.relations[name]
        if old is None or not old.key or bool(old.version) != bool(new.version):
            return False
        each = self.altered.get(name) or Alteration(old, new, {})
        before, after = ([*schema.key, *filter(None, [schema.version])] for schema in (old, new))
        return all(map(each.is_untouched, after)) and [each.staying[name].name for name in after] == before

    def transaction(self, live_rules: Collection[str], filled: Collection[str]) -> list[str]:
        """The relations in `filled` have rows."""
        lines = [f".rule drop {head}" for head in self._heads() if head in live_rules]
        for name, new in self.after.relations.items():
            old = self.before.relations.get(name)
            if old is None:
                lines += declaration(new)
            elif old != new or name in self.altered:
                if self._keeps_key(name):
                    old, new = (replace(each, key=(), version=None) for each in (old, new))
                altering = (
                    self.altered[name].statements(has_rows=name in filled) if name in self.altered else []
                )
                # A new key comes last, so that rows which break it are refused and not replaced.
                lines += [*_released(old), *altering, *declaration(new)]
        return lines + self._closing()

    def unstaging(self, filled: Collection[str]) -> list[str]:
        """Finishes what release 0.1.0 left staged. The reshaped relations have been dropped."""
        lines = []
        for name in self.reshaped:
            new = self.after.relations[name]
            lines += declaration(new)
            if staging(name) in filled:
                staged = _atom(replace(new, name=staging(name)))
                lines.append(f"-{staged}, +{_atom(new)} <- {staged}")
        return lines + self._closing()

    def _closing(self) -> list[str]:
        rules = [f"+{clause}" for head in self._heads() for clause in self.after.rules.get(head, ())]
        return [*rules, self.program, *(_emptied(self.before.relations[name]) for name in self.dropped)]

    def _heads(self) -> list[str]:
        """The rules that are dropped and defined anew: those that change, and all derived from them."""
        old, new = self.before.rules, self.after.rules
        heads = list({**old, **new})
        touched = {head for head in heads if old.get(head) != new.get(head)} | set(self.altered)
        while more := {head for head in old if head not in touched and reads(old[head]) & touched}:
            touched |= more
        return [head for head in heads if head in touched]


def staging(name: str) -> str:
    return f"entail_staged_{name}"


def reads(clauses: list[str]) -> set[str]:
    """The relations that they name, and their functions."""
    return set(re.findall(r"(\w+)\s*[({]", code_of("\n".join(clauses))))


def _atom(schema: Schema) -> str:
    return f"{schema.name}({', '.join(map(variable, schema.columns))})"


def _released(schema: Schema) -> list[str]:
    commands = ((".key", schema.key), (".expire", schema.expires))
    return [f"{command} {schema.name} off" for command, is_declared in commands if is_declared]


def _emptied(schema: Schema) -> str:
    return f"-{_atom(schema)} <- {_atom(schema)}"


def fence(schema: Schema) -> str:
    """Makes a relation refuse every insert, since its drop would lose one."""
    columns = tuple(Column(f"being_migrated_{at}", _FENCE_TYPE) for at in range(len(schema.columns)))
    return "\n".join([*_released(schema), *declaration(Schema(schema.name, columns))])
