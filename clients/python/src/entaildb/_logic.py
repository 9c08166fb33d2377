"""Choices, optional rows, and comparisons of several values at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from entaildb._relation import Pattern
from entaildb._terms import Call, Comparison, Condition, Term, as_conditions, write_operands
from entaildb._text import Writer
from entaildb.errors import CompileError


@dataclass(frozen=True, eq=False)
class Group(Condition):
    separator: str
    conditions: tuple[Condition, ...]

    def _write(self, writer: Writer) -> str:
        return f"({self.separator.join(each._write(writer) for each in self.conditions)})"


@dataclass(frozen=True, eq=False)
class If(Term):
    test: Condition
    values: tuple[object, object]

    def _write(self, writer: Writer) -> str:
        return f"if({Group(', ', (self.test,))._write(writer)}, {write_operands(self.values, writer)})"


@dataclass(frozen=True, eq=False)
class Values(Term):
    terms: tuple[object, ...]

    def _write(self, writer: Writer) -> str:
        return f"({write_operands(self.terms, writer)})"


class RowOfTerms:
    """Made by `row_of`. It compares with a tuple as an `order_by` sorts: from the left, with None least."""

    def __init__(self, terms: tuple[object, ...]) -> None:
        self._terms = terms

    def __lt__(self, other: "Sequence[object] | RowOfTerms") -> Condition:
        return self._compare("<", other)

    def __le__(self, other: "Sequence[object] | RowOfTerms") -> Condition:
        return self._compare("<=", other)

    def __gt__(self, other: "Sequence[object] | RowOfTerms") -> Condition:
        return self._compare(">", other)

    def __ge__(self, other: "Sequence[object] | RowOfTerms") -> Condition:
        return self._compare(">=", other)

    def _compare(self, operator: str, other: "Sequence[object] | RowOfTerms") -> Condition:
        terms = other._terms if isinstance(other, RowOfTerms) else other
        if not isinstance(terms, tuple | list) or len(terms) != len(self._terms):
            raise CompileError(f"This row compares with a tuple of {len(self._terms)} values")
        return Comparison(Values(self._terms), operator, Values(tuple(terms)))


def or_(first: Condition | Call, *others: Condition | Call) -> Condition:
    """Holds if any of them does. A solution that several give counts once."""
    return Group(" or ", as_conditions((first, *others)))


def and_(first: Condition | Call, *others: Condition | Call) -> Condition:
    """Several conditions as one, for `or_` and `if_`."""
    return Group(", ", as_conditions((first, *others)))


def if_(test: Condition | Call, then: object, otherwise: object) -> Term:
    """The test compares values. It cannot match rows."""
    return If(as_conditions([test])[0], (then, otherwise))


def optional(pattern: Pattern[Any]) -> Condition:
    """Always holds. If no row matches, the variables that only this pattern binds are None."""
    if not isinstance(pattern, Pattern):
        raise CompileError("optional takes a pattern, as in optional(Owner.match(task=task, name=name))")
    return replace(pattern._atom, prefix="optional ")


def row_of(first: object, second: object, *others: object) -> RowOfTerms:
    """For paging by a cursor, as in `row_of(due, id) > (last.due, last.id)`."""
    return RowOfTerms((first, second, *others))
