"""Frames as JSON text, in which a decimal is a number that must not pass through a float."""

import json
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from entaildb._results import Frame
from entaildb._values import literal

# The field in which a frame keeps its text, until it is known whether its rows have decimals.
SOURCE = "#source"
# No text that can be sent has a lone surrogate, so one marks the strings that stand for numbers.
_MARKED = re.compile(r'"\ud800([-\d.e]+)"')


def dumps(frame: Frame) -> str:
    text = json.dumps(frame, ensure_ascii=False, separators=(",", ":"), default=_marked)
    return _MARKED.sub(r"\1", text) if "\ud800" in text else text


def _marked(value: object) -> str:
    if not isinstance(value, Decimal):
        raise TypeError(f"A frame cannot hold a {type(value).__name__}")
    return f"\ud800{literal(value)}"


def loads_digits(text: str | bytes) -> Any:
    """Each number with a point stays text."""
    return json.loads(text, parse_float=str)


def restore_decimals(rows: list[list[Any]], digits: list[list[Any]], positions: Sequence[int]) -> None:
    """`digits` are the same rows, from `loads_digits`."""
    for row, exact in zip(rows, digits, strict=True):
        for position in positions:
            if type(row[position]) in (int, float):
                row[position] = Decimal(exact[position])


def loads_proofs(text: str | bytes) -> Any:
    """A proof does not tell the types of its values. A number that no float is written as is a decimal."""
    return json.loads(text, parse_float=_float_or_decimal)


def _float_or_decimal(text: str) -> float | Decimal:
    number, exact = float(text), Decimal(text)
    is_padded = re.fullmatch(r"-?\d+\.\d+0", text)
    return exact if is_padded or exact not in (Decimal(repr(number)), Decimal.from_float(number)) else number
