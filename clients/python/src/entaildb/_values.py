"""Python's values as the server's, and the checks on the few words that must stand in a program's text."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from enum import Enum
from typing import TypeAlias

from entaildb.errors import CompileError

Value: TypeAlias = int | float | str | bool | list[float] | None
Duration: TypeAlias = float | timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# The least double that rounds to infinity in 32 bits.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_ESCAPED = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]')


def encode(value: object) -> Value:
    """The value as JSON holds it."""
    if isinstance(value, Enum):
        return encode(value.value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _encode_string(value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise CompileError(f"An int must fit in 64 bits, and this one needs {value.bit_length() + 1}")
        return int(value)
    if isinstance(value, float):
        if not math.isfinite(value):
            raise CompileError(f"A float must be finite, not {value}. Write None for a missing value.")
        return float(value)
    if isinstance(value, datetime):
        if value.tzinfo is None or value.utcoffset() is None:
            raise CompileError(f"The time {value} has no time zone")
        return (value - EPOCH) // MILLISECOND
    if isinstance(value, timedelta):
        return value // MILLISECOND
    if isinstance(value, list | tuple):
        return [_encode_element(element) for element in value]
    if (plain := unbox(value)) is not value:
        return encode(plain)
    raise CompileError(f"Entail has no type for a value of {type(value).__name__}")


def tagged(value: object) -> object:
    """The server refuses to guess the type of a bare -0.0, or of a whole float that no int could hold."""
    return {"float": value} if isinstance(value, float) and not 0 < abs(value) < 2.0**63 else value


def tagged_each(params: Mapping[str, object]) -> dict[str, object]:
    return {name: tagged(value) for name, value in params.items()}


def unbox(value: object) -> object:
    """NumPy's arrays and scalars as Python's."""
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", None) in ("M", "m"):
        # `tolist` would give some of these as bare nanoseconds.
        raise CompileError(f"Convert NumPy's {dtype} to a datetime with a time zone, or a timedelta")
    return value.tolist() if hasattr(value, "tolist") else value


def _encode_string(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise CompileError(f"A string has a lone surrogate at index {error.start}") from None
    return text


def _encode_element(element: object) -> float:
    number = element if isinstance(element, float) else unbox(element)
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise CompileError(f"A vector holds numbers, not a {type(element).__name__}")
    if not abs(number) < _FLOAT32_OVERFLOW:
        raise CompileError("A vector's elements must be finite as 32-bit floats")
    return float(number)


def literal(value: Value) -> str:
    if isinstance(value, str):
        return '"' + _ESCAPED.sub(_escape, value) + '"'
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    return repr(value)


def _escape(found: re.Match[str]) -> str:
    return "\\" + found[0] if found[0] in '"\\' else f"\\u{ord(found[0]):04x}"


def order_key(value: Value) -> tuple[object, ...]:
    """Sorts as the server does. Code points and the bytes of UTF-8 have the same order."""
    if value is None:
        return (0,)
    if isinstance(value, bool):
        return (1, value)
    if isinstance(value, str):
        return (3, value)
    if isinstance(value, list):
        return (
            4,
            len(value),
            [(element, math.copysign(1, element)) for element in value if element is not None],
        )
    return (2, value, isinstance(value, float), math.copysign(1, value))


def seconds(duration: Duration) -> float:
    length = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not 0 <= length < math.inf:
        raise CompileError(f"A duration must be finite and not negative, not {duration}")
    return length


def milliseconds(duration: Duration) -> int:
    return round(seconds(duration) * 1000)


def whole(number: int, what: str) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or number < 0:
        raise CompileError(f"{what} must be a whole number, not {number!r}")
    return int(number)


def identifier(name: str, what: str) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise CompileError(f"{name!r} cannot name {what}: use a letter, and then letters, digits and _")
    return name


def relation_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][A-Za-z0-9_]*", name):
        raise CompileError(
            f"{name!r} cannot name a relation: use a lower-case letter, and then letters, digits and _"
        )
    return name


def graph_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,127}", name):
        raise CompileError(
            f"{name!r} cannot name a graph: use a lower-case letter, and up to 127 more, digits and _"
        )
    return name


def word(text: str, what: str) -> str:
    """An argument of a dot command, which has neither quoting nor parameters. It may be a secret."""
    if not text or not text.isprintable() or " " in text or text.startswith(("//", "/*", "$")):
        raise CompileError(f"{what} must be one printable word that does not start with //, /* or $")
    return text
