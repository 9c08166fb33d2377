"""Python's values as the server's, and the checks on the few words that must stand in a program's text."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import TypeAlias, TypeGuard
from uuid import UUID

import pydantic_core

from entaildb.errors import CompileError

Value: TypeAlias = int | float | Decimal | str | bool | list[float] | None
Duration: TypeAlias = float | timedelta

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
# The least double that rounds to infinity in 32 bits.
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103
_DECIMAL_DIGITS = 38
_ESCAPED = re.compile(r'["\\\x00-\x1f\x7f-\x9f\u2028\u2029]')


def encode(value: object) -> Value:
    """The value as a frame holds it. A list of numbers is a vector, and any other list is JSON text."""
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
        is_vector = all(type(each) is float or _is_number(unbox(each)) for each in value)
        return encode_vector(value) if is_vector else json_text(value)
    if isinstance(value, Decimal):
        return _encode_decimal(value)
    if isinstance(value, date):
        return (value - EPOCH.date()) // MILLISECOND
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return json_text(value)
    if (plain := unbox(value)) is not value:
        return encode(plain)
    raise CompileError(f"Entail has no type for a value of {type(value).__name__}")


def encode_vector(elements: Iterable[object]) -> list[float]:
    return [_encode_element(element) for element in elements]


def encode_items(items: object) -> list[Value]:
    """The list after an `in`. Unlike a vector's elements, its values stay as they are."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise CompileError(f"'in' takes a list of values, not a {type(items).__name__}")
    values = [encode(item) for item in items]
    if any(isinstance(value, list) for value in values):
        raise CompileError("The list after an 'in' cannot hold a vector")
    return values


def json_text(value: object) -> str:
    """Keys are sorted, so that equal dicts are equal text."""
    try:
        plain = pydantic_core.to_jsonable_python(value, fallback=unbox)
        text = json.dumps(plain, ensure_ascii=False, allow_nan=False, separators=(",", ":"), sort_keys=True)
    except (ValueError, pydantic_core.PydanticSerializationError) as error:
        raise CompileError(f"This {type(value).__name__} cannot be written as JSON: {error}") from None
    return _encode_string(text)


def _encode_decimal(number: Decimal) -> Decimal:
    if not number.is_finite():
        raise CompileError(f"A Decimal must be finite, not {number}. Write None for a missing value.")
    places = max(0, -int(number.as_tuple().exponent))
    if places + (max(0, number.adjusted() + 1) if number else 0) > _DECIMAL_DIGITS:
        raise CompileError(f"A Decimal may have {_DECIMAL_DIGITS} digits. Round it with quantize.")
    return number if number else number.copy_abs()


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


def _is_number(value: object) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _encode_element(element: object) -> float:
    number = element if isinstance(element, float) else unbox(element)
    if not _is_number(number):
        raise CompileError(f"A vector holds numbers, not a {type(element).__name__}")
    if not abs(number) < _FLOAT32_OVERFLOW:
        raise CompileError("A vector's elements must be finite as 32-bit floats")
    return float(number)


def literal(value: Value) -> str:
    if isinstance(value, str):
        return '"' + _ESCAPED.sub(_escape, value) + '"'
    if value is None or isinstance(value, bool):
        return {None: "null", True: "true", False: "false"}[value]
    if isinstance(value, Decimal):
        # Without an exponent, the server would take a whole number for an int that is too large.
        is_long = value.copy_abs() >= 2**63 and int(value.as_tuple().exponent) >= 0
        return f"{value:f}{'e0' if is_long else ''}"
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
