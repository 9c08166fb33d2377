"""The programs that take a graph from one state to another, in either direction.

A relation must be dropped and declared again to change its number of columns. Meanwhile, in the same
transaction, its rows wait in a staging relation, which has the new schema and checks them.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from entaildb._rules import Index
from entaildb._schema import Column, Schema, declaration
from entaildb._text import code_of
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

    @property
    def rewritten(self) -> list[str]:
        """The relations whose rows pass through a new schema."""
        return [
            name
            for name, old in self.before.relations.items()
            if name in self.after.relations
            and (old.columns != self.after.relations[name].columns or self.fills.get(name))
        ]

    @property
    def reshaped(self) -> list[str]:
        old, new = self.before.relations, self.after.relations
        return [name for name in self.rewritten if len(old[name].columns) != len(new[name].columns)]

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
            if other.indexes.get(name) != index or index.relation in self.rewritten
        ]

    def unfilled(self) -> Iterator[tuple[str, str]]:
        """Each relation and new column for which rows would have no value."""
        for name in self.rewritten:
            yield from ((name, column) for column, term in self._terms(name).items() if term is None)

    def losses(self) -> Iterator[tuple[str, str]]:
        """Each relation that loses something if it has rows, and what."""
        yield from ((name, f"the rows of '{name}'") for name in self.dropped)
        for name in self.rewritten:
            read = self._variables_read(name)
            lost = (column for column in self.before.relations[name].columns if _variable(column) not in read)
            yield from ((name, f"the column {name}.{column.name}") for column in lost)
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
        is_changed = old != new or live.name in self.rewritten
        return live.name in self.reshaped or (is_changed and bool(old.key or new.key))

    def _keeps_key(self, name: str) -> bool:
        """Whether a versioned key can stay declared: its columns keep their places, types and values."""
        old, new = self.before.relations.get(name), self.after.relations[name]
        if old is None or not old.version or not new.version or name in self.reshaped:
            return False
        places = [old.position(column) for column in (*old.key, old.version)]
        terms = list(self._terms(name).values())
        return places == [new.position(column) for column in (*new.key, new.version)] and all(
            old.columns[at].type == new.columns[at].type and terms[at] == _variable(old.columns[at])
            for at in places
        )

    def transaction(self, live_rules: Collection[str], filled: Collection[str]) -> list[str]:
        """The relations in `filled` have rows."""
        lines = [f".rule drop {head}" for head in self._heads() if head in live_rules]
        for name, new in self.after.relations.items():
            old = self.before.relations.get(name)
            if old is not None and self._keeps_key(name):
                old, new = (replace(each, key=(), version=None) for each in (old, new))
            if old is None:
                lines += declaration(new)
            elif name in self.reshaped:
                lines += self._staged(old, new) if name in filled else []
                lines.append(f".rel drop {name}")
            elif name in self.rewritten and name in filled:
                lines += self._rewritten_in_place(old, new)
            elif old != new:
                lines += [*_released(old), *declaration(new)]
        return lines + self.closing([staging(name) for name in filled])

    def closing(self, filled: Collection[str]) -> list[str]:
        """What follows the drop of the reshaped relations. The staging relations in `filled` have rows."""
        lines = []
        for name in self.reshaped:
            new = self.after.relations[name]
            lines += declaration(new)
            if staging(name) in filled:
                staged = _atom(replace(new, name=staging(name)))
                lines.append(f"-{staged}, +{_atom(new)} <- {staged}")
        lines += [f"+{clause}" for head in self._heads() for clause in self.after.rules.get(head, ())]
        return [*lines, self.program, *(_emptied(self.before.relations[name]) for name in self.dropped)]

    def _rewritten_in_place(self, old: Schema, new: Schema) -> list[str]:
        """The server checks types against a transaction's last schema, so the old rows wait as `any`."""
        holding = Schema(staging(old.name), tuple(Column(column.name, "any") for column in old.columns))
        untyped = _atom(holding)
        columns, *constraints = declaration(new)
        moved_out = f"-{_atom(old)}, +{untyped} <- {_atom(old)}"
        moved_back = f"-{untyped}, +{self._head(new.name, new.name)} <- {untyped}"
        return [*_released(old), *declaration(holding), moved_out, columns, moved_back, *constraints]

    def _staged(self, old: Schema, new: Schema) -> list[str]:
        # The key comes last, so that rows which break it are refused and not replaced.
        columns, *constraints = declaration(replace(new, name=staging(new.name)))
        read = self._variables_read(new.name)
        terms = (name if name in read else "_" for name in map(_variable, old.columns))
        moved = f"insert {self._head(new.name, staging(new.name))} <- {old.name}({', '.join(terms)})"
        return [columns, moved, *constraints]

    def _terms(self, name: str) -> dict[str, str | None]:
        kept = {column.name: _variable(column) for column in self.before.relations[name].columns}
        terms = kept | dict(self.fills.get(name, {}))
        return {column.name: terms.get(column.name) for column in self.after.relations[name].columns}

    def _variables_read(self, name: str) -> set[str]:
        return set(re.findall(r"\w+", code_of(" ".join(filter(None, self._terms(name).values())))))

    def _head(self, name: str, target: str) -> str:
        return f"{target}({', '.join(map(str, self._terms(name).values()))})"

    def _heads(self) -> list[str]:
        """The rules that are dropped and defined anew: those that change, and all derived from them."""
        old, new = self.before.rules, self.after.rules
        heads = list({**old, **new})
        touched = {head for head in heads if old.get(head) != new.get(head)} | set(self.rewritten)
        while more := {head for head in old if head not in touched and reads(old[head]) & touched}:
            touched |= more
        return [head for head in heads if head in touched]


def staging(name: str) -> str:
    return f"entail_staged_{name}"


def reads(clauses: list[str]) -> set[str]:
    """The relations that they name, and their functions."""
    return set(re.findall(r"(\w+)\s*\(", code_of("\n".join(clauses))))


def _variable(column: Column) -> str:
    return column.name[0].upper() + column.name[1:]


def _atom(schema: Schema) -> str:
    return f"{schema.name}({', '.join(map(_variable, schema.columns))})"


def _released(schema: Schema) -> list[str]:
    commands = ((".key", schema.key), (".expire", schema.expires))
    return [f"{command} {schema.name} off" for command, is_declared in commands if is_declared]


def _emptied(schema: Schema) -> str:
    return f"-{_atom(schema)} <- {_atom(schema)}"


def fence(schema: Schema) -> str:
    """Makes a relation refuse every insert, since its drop would lose one."""
    columns = tuple(Column(f"being_migrated_{at}", _FENCE_TYPE) for at in range(len(schema.columns)))
    return "\n".join([*_released(schema), *declaration(Schema(schema.name, columns))])
