"""The small languages of a manifest: atoms with `{field}` in them, and the conditions under `when`.

A template is taken apart once, when its pack is loaded. From then on a row's text is only ever a value.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from entaildb.extraction._numbers import INT_RANGE, numeric_mirror

Row = Mapping[str, Any]
Scalar = str | int | float | bool

_FIELD = re.compile(r"\{(\w+)\}")
_STRING = r'"(?:[^"\\]|\\.)*"'
_TERM = rf"{_STRING}|\{{\w+\}}|[\w.+-]+"
_ATOM = re.compile(rf"([a-z]\w*)\(\s*((?:{_TERM})(?:\s*,\s*(?:{_TERM}))*)\s*\)", re.ASCII)
_ONE_OF = re.compile(rf"(\w+)\s+in\s+(\[\s*{_STRING}(?:\s*,\s*{_STRING})*\s*\])")
_MIRROR = re.compile(r"numeric_mirror\(\s*(\w+)\s*,\s*(\w+)\s*\)")


def _field(row: Row, name: str) -> Any:
    if name not in row:
        raise ValueError(f"the field '{name}' is missing")
    return row[name]


def text_field(row: Row, name: str) -> str:
    value = _field(row, name)
    if not isinstance(value, str):
        raise ValueError(f"the field '{name}' must be a string, not {value!r:.60}")
    return value


def _int_field(row: Row, name: str) -> int:
    value = _field(row, name)
    if type(value) is not int or value not in INT_RANGE:
        raise ValueError(f"the field '{name}' must be an int of 64 bits, not {value!r:.60}")
    return value


def fields_of(template: str) -> list[str]:
    return _FIELD.findall(template)


def fill(template: str, row: Row) -> str:
    """For text that is shown, never for a program."""
    return _FIELD.sub(lambda field: str(row[field[1]]), template)


def split_atom(text: str) -> tuple[str, list[str]]:
    """The relation of an atom, and its terms as they are written."""
    atom = _ATOM.fullmatch(text.strip())
    if atom is None:
        raise ValueError(f'{text!r} is not one atom, such as r("{{name}}", {{number}})')
    return atom[1], re.findall(_TERM, atom[2])


def _literal(term: str) -> Scalar:
    try:
        value = json.loads(term)
    except ValueError:
        value = None
    if not isinstance(value, str | int | float):
        raise ValueError(f"{term} is not a string, a number, a bool or a {{field}}")
    return value


def _value(term: str, row: Row) -> Scalar:
    if bare := _FIELD.fullmatch(term):
        return _int_field(row, bare[1])
    value = _literal(term)
    return _FIELD.sub(lambda field: text_field(row, field[1]), value) if isinstance(value, str) else value


@dataclass(frozen=True)
class Statement:
    """A program and its parameters, to be executed as they are."""

    program: str
    params: dict[str, Scalar]


class Params:
    """Collects the values of one program, and gives each a name."""

    def __init__(self) -> None:
        self._names: dict[tuple[type, Scalar], str] = {}

    def __call__(self, value: Scalar) -> str:
        return "$" + self._names.setdefault((type(value), value), f"p{len(self._names)}")

    def statement(self, *lines: str) -> Statement:
        return Statement("\n".join(lines), {name: value for (_, value), name in self._names.items()})


def bind(template: str, row: Row) -> Statement:
    """A whole statement, with a parameter for each string and each bare `{field}`."""
    params = Params()
    return params.statement(
        re.sub(rf"{_STRING}|\{{\w+\}}", lambda term: params(_value(term[0], row)), template)
    )


@dataclass(frozen=True)
class Fact:
    relation: str
    values: tuple[Scalar, ...]


@dataclass(frozen=True)
class Insert:
    relation: str
    terms: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Insert":
        if not text.lstrip().startswith("+"):
            raise ValueError(f"{text!r} is not an insert, which starts with +")
        relation, terms = split_atom(text.lstrip()[1:])
        for term in terms:
            if not _FIELD.fullmatch(term):
                _literal(term)
        return cls(relation, tuple(terms))

    def fact(self, row: Row) -> Fact:
        return Fact(self.relation, tuple(_value(term, row) for term in self.terms))


@dataclass(frozen=True)
class OneOf:
    field: str
    choices: tuple[str, ...]

    def test(self, row: Row) -> Row | None:
        return {} if text_field(row, self.field) in self.choices else None


@dataclass(frozen=True)
class Mirror:
    attribute: str
    value: str

    def test(self, row: Row) -> Row | None:
        number = numeric_mirror(text_field(row, self.attribute), text_field(row, self.value))
        return None if number is None else {"num": number}


def parse_condition(text: str) -> OneOf | Mirror:
    """Its `test` gives the fields that it sets, or None if it does not hold."""
    if one_of := _ONE_OF.fullmatch(text.strip()):
        return OneOf(one_of[1], tuple(json.loads(one_of[2])))
    if mirror := _MIRROR.fullmatch(text.strip()):
        return Mirror(mirror[1], mirror[2])
    raise ValueError(f"{text!r} is neither 'FIELD in [\"...\"]' nor 'numeric_mirror(FIELD, FIELD)'")
