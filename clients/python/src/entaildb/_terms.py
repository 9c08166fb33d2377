"""Variables, and the expressions and conditions that are built from them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from entaildb._text import Writer
from entaildb._values import encode, identifier
from entaildb.errors import CompileError


class Condition(ABC):
    """One part of a body."""

    @abstractmethod
    def _write(self, writer: Writer) -> str: ...

    def __bool__(self) -> bool:
        raise CompileError(
            "Only the server can test a condition. List conditions in place of 'and', "
            "and use or_, if_ and in_ in place of 'or', 'if' and 'in'."
        )


class Term(ABC):
    """Stands for a value. Comparing one gives a condition, and arithmetic gives another term."""

    @abstractmethod
    def _write(self, writer: Writer) -> str: ...

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return Comparison(self, "=", other)

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return Comparison(self, "!=", other)

    def __lt__(self, other: object) -> Condition:
        return Comparison(self, "<", other)

    def __le__(self, other: object) -> Condition:
        return Comparison(self, "<=", other)

    def __gt__(self, other: object) -> Condition:
        return Comparison(self, ">", other)

    def __ge__(self, other: object) -> Condition:
        return Comparison(self, ">=", other)

    def __add__(self, other: object) -> Term:
        return Arithmetic(self, "+", other)

    def __radd__(self, other: object) -> Term:
        return Arithmetic(other, "+", self)

    def __sub__(self, other: object) -> Term:
        return Arithmetic(self, "-", other)

    def __rsub__(self, other: object) -> Term:
        return Arithmetic(other, "-", self)

    def __mul__(self, other: object) -> Term:
        return Arithmetic(self, "*", other)

    def __rmul__(self, other: object) -> Term:
        return Arithmetic(other, "*", self)

    def __truediv__(self, other: object) -> Term:
        return Arithmetic(self, "/", other)

    def __rtruediv__(self, other: object) -> Term:
        return Arithmetic(other, "/", self)

    def __mod__(self, other: object) -> Term:
        return Arithmetic(self, "%", other)

    def __rmod__(self, other: object) -> Term:
        return Arithmetic(other, "%", self)

    def __neg__(self) -> Term:
        return Arithmetic(-1, "*", self)

    def in_(self, items: Iterable[object] | Term) -> Condition:
        """Tests the term, or binds a variable to each item. A term stands for the text of a JSON array."""
        return Membership(self, "in", _listed(items))

    def not_in(self, items: Iterable[object] | Term) -> Condition:
        return Membership(self, "not in", _listed(items))


class Variable(Term):
    """Made by `variables`. Those of one name are the same variable."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._text = name[0].upper() + name[1:]

    def _write(self, writer: Writer) -> str:
        return self._text

    def asc(self) -> Order:
        return Order(self, descending=False)

    def desc(self) -> Order:
        return Order(self, descending=True)

    def __repr__(self) -> str:
        return f"Variable({self.name!r})"


class Wildcard(Term):
    def _write(self, writer: Writer) -> str:
        return "_"


ANY = Wildcard()


@dataclass(frozen=True, eq=False)
class Order(Term):
    """A variable with its sort mark."""

    variable: Variable
    descending: bool

    def _write(self, writer: Writer) -> str:
        return f"{self.variable._write(writer)}:{'desc' if self.descending else 'asc'}"


@dataclass(frozen=True, eq=False)
class Arithmetic(Term):
    left: object
    operator: str
    right: object

    def _write(self, writer: Writer) -> str:
        left, right = (
            f"({side._write(writer)})" if isinstance(side, Arithmetic) else write_operand(side, writer)
            for side in (self.left, self.right)
        )
        return f"{left} {self.operator} {right}"


@dataclass(frozen=True, eq=False)
class Call(Term):
    """A call of a built-in function. As a condition it holds if it gives true, and with `~` if not."""

    function: str
    arguments: tuple[object, ...]

    def _write(self, writer: Writer) -> str:
        return f"{self.function}({write_operands(self.arguments, writer)})"

    def __invert__(self) -> Condition:
        return Comparison(self, "!=", True)


@dataclass(frozen=True, eq=False)
class Aggregate(Term):
    function: str
    variable: Variable | Wildcard
    percent: float | None = None

    def _write(self, writer: Writer) -> str:
        if not isinstance(self.variable, Variable | Wildcard):
            raise CompileError(f"{self.function} takes a variable. Bind one first, as in total == a * b.")
        percent = "" if self.percent is None else f"{self.percent}, "
        return f"{self.function}<{percent}{self.variable._write(writer)}>"


@dataclass(frozen=True, eq=False)
class Comparison(Condition):
    left: object
    operator: str
    right: object

    def _write(self, writer: Writer) -> str:
        return f"{write_operand(self.left, writer)} {self.operator} {write_operand(self.right, writer)}"


@dataclass(frozen=True, eq=False)
class Membership(Condition):
    term: Term
    operator: str
    items: tuple[object, ...] | Term

    def _write(self, writer: Writer) -> str:
        if isinstance(self.items, Term):
            items = f"json_items({self.items._write(writer)})"
        elif any(isinstance(item, Term) for item in self.items):
            items = f"({write_operands(self.items, writer)})"
        else:
            items = writer.items(self.items)
        return f"{self.term._write(writer)} {self.operator} {items}"


def _listed(items: Iterable[object] | Term) -> tuple[object, ...] | Term:
    if isinstance(items, str | bytes) or not isinstance(items, Iterable | Term):
        raise CompileError(f"in_ and not_in take a list or a term, not a {type(items).__name__}")
    return items if isinstance(items, Term) else tuple(items)


def write_operand(term: object, writer: Writer) -> str:
    """A bare number is a decimal only beside another, so a Decimal says what it is."""
    if isinstance(term, Decimal):
        return f"to_decimal({writer.value(format(encode(term), 'f'))})"
    return write_term(term, writer)


def write_operands(terms: Iterable[object], writer: Writer) -> str:
    return ", ".join(write_operand(term, writer) for term in terms)


def write_term(term: object, writer: Writer) -> str:
    return term._write(writer) if isinstance(term, Term) else writer.value(term)


def write_terms(terms: Iterable[object], writer: Writer) -> str:
    return ", ".join(write_term(term, writer) for term in terms)


def as_conditions(conditions: Iterable[Condition | Call] | Condition | Call) -> tuple[Condition, ...]:
    listed = [conditions] if isinstance(conditions, Condition | Call) else list(conditions)
    for condition in listed:
        if not isinstance(condition, Condition | Call):
            raise CompileError(f"Expected a pattern, a comparison or iql(...), not {condition!r}")
    return tuple(Comparison(each, "=", True) if isinstance(each, Call) else each for each in listed)


def write_body(conditions: Iterable[Condition], writer: Writer) -> str:
    """IQL has no empty body, so that one is a test that always holds."""
    return ", ".join(condition._write(writer) for condition in conditions) or "0 = 0"


def variables(names: str) -> tuple[Variable, ...]:
    """One for each name, as in `job, task = variables("job task")`."""
    return tuple(Variable(identifier(name, "a variable")) for name in names.replace(",", " ").split())


def call(function: str, *arguments: object) -> Call:
    """Any of the server's functions, as in `call("lower", title)`."""
    return Call(identifier(function, "a function"), arguments)


def now() -> Term:
    """The time on the server's clock. A `timedelta` may be added to it."""
    return call("time_now")


def count() -> Term:
    return Aggregate("count", ANY)


def count_distinct(variable: Variable) -> Term:
    return Aggregate("count_distinct", variable)


def sum_(variable: Variable) -> Term:
    return Aggregate("sum", variable)


def avg(variable: Variable) -> Term:
    return Aggregate("avg", variable)


def min_(variable: Variable) -> Term:
    return Aggregate("min", variable)


def max_(variable: Variable) -> Term:
    return Aggregate("max", variable)


def median(variable: Variable) -> Term:
    return Aggregate("median", variable)


def percentile(percent: float, variable: Variable) -> Term:
    """The least value that `percent` of all are at or below."""
    if isinstance(percent, bool) or not isinstance(percent, int | float) or not 0 <= percent <= 100:
        raise CompileError(f"A percentile is from 0 to 100, not {percent!r}")
    return Aggregate("percentile", variable, float(percent))


def collect(variable: Variable) -> Term:
    """The values in order, as the text of a JSON array."""
    return Aggregate("collect", variable)
