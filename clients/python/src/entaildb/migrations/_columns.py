"""Takes a relation's rows from one set of columns to another, with `.rel alter`.

The server adds a column only at the end. So a new schema starts with columns that stay where they are, and
each of the rest is added, given its values, and named once the old ones are gone.
"""

import re
from collections.abc import Mapping

from entaildb._schema import Column, Schema, declaration
from entaildb._text import code_of

_CONSTANT = re.compile(r'null|true|false|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|"(?:[^"\\]|\\.)*"')


def variable(column: Column) -> str:
    return column.name[0].upper() + column.name[1:]


class Alteration:
    def __init__(self, old: Schema, new: Schema, fills: Mapping[str, str]) -> None:
        self.old, self.new = old, new
        terms = {column.name: variable(column) for column in old.columns} | dict(fills)
        # Each new column as IQL over the old ones.
        self.terms = {column.name: terms.get(column.name) for column in new.columns}
        # For each new column that stays, the old one that it is.
        self.staying: dict[str, Column] = {}
        candidates = list(old.columns)
        for column in new.columns:
            former = next((each for each in candidates if self._continues(each, column)), None)
            if former is None:
                break
            self.staying[column.name] = former
            del candidates[: candidates.index(former) + 1]

    def _continues(self, former: Column, column: Column) -> bool:
        """Values change in place only within a type, since a fill must read them as what they were."""
        is_unchanged = self.terms[column.name] == variable(former)
        if former.name != column.name:
            return is_unchanged and former.name not in self.terms
        return is_unchanged or former.type.rstrip("?") == column.type.rstrip("?")

    def is_untouched(self, name: str) -> bool:
        """Whether that new column is an old one, with its type and values."""
        former = self.staying.get(name)
        kind = self.new.columns[self.new.position(name)].type
        return former is not None and former.type == kind and self.terms[name] == variable(former)

    def lost(self) -> list[Column]:
        read = set(re.findall(r"\w+", code_of(" ".join(filter(None, self.terms.values())))))
        return [column for column in self.old.columns if variable(column) not in read]

    def statements(self, *, has_rows: bool) -> list[str]:
        """The schema that they leave has the new names. Its types are the caller's to declare."""
        alter = f".rel alter {self.old.name}"
        going = [column for column in self.old.columns if column not in self.staying.values()]
        names = {former.name: name for name, former in self.staying.items()}
        values = {former.name: self.terms[name] for name, former in self.staying.items()}
        lines, columns = [], list(self.old.columns)
        for column in self.new.columns[len(self.staying) :]:
            is_taken = any(column.name == each.name for each in self.old.columns)
            name, term = f"entail_new_{column.name}" if is_taken else column.name, self.terms[column.name]
            names[name] = column.name
            if not has_rows or _CONSTANT.fullmatch(term or ""):
                lines.append(f"{alter} add {name}: {column.type}{f' = {term}' if has_rows else ''}")
                columns.append(Column(name, column.type))
            else:
                columns.append(_nullable(Column(name, column.type)))
                lines.append(f"{alter} add {name}: {columns[-1].type}")
                values[name] = term
        # Rows that differ only in what goes become one here. The server would refuse to drop that.
        if not self.old.key or any(column.name in self.old.key for column in going):
            values |= {column.name: "null" for column in going}
        if has_rows:
            lines += self._update(columns, values)
        lines += [f"{alter} drop {column.name}" for column in going]
        return lines + [f"{alter} rename {name} {final}" for name, final in names.items() if name != final]

    def _update(self, columns: list[Column], values: Mapping[str, str | None]) -> list[str]:
        before = [variable(each) if each in self.old.columns else f"_{each.name}" for each in columns]
        after = [values.get(each.name) or term for each, term in zip(columns, before, strict=True)]
        if after == before:
            return []
        loose = [
            each if a == b else _nullable(each) for each, a, b in zip(columns, before, after, strict=True)
        ]
        old, new = (f"{self.old.name}({', '.join(terms)})" for terms in (before, after))
        return [*declaration(Schema(self.old.name, tuple(loose))), f"-{old}, +{new} <- {old}"]


def _nullable(column: Column) -> Column:
    return column if column.type == "any" else Column(column.name, column.type.rstrip("?") + "?")
