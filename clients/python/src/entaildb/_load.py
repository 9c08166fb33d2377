"""Rows in the shapes that users have them, and the staged load that takes any number in one transaction."""

import asyncio
import collections
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import pydantic

from entaildb._connection import Connection
from entaildb._relation import Relation, values_of
from entaildb._results import Frame
from entaildb._schema import Schema
from entaildb._values import Duration, Value, encode, tagged, unbox
from entaildb.errors import CompileError, QueryError

BATCH_BYTES = 256 * 1024
_PROGRAM_BYTES = 1024 * 1024
_MOST_PARTS = 100_000
_BATCHES_IN_FLIGHT = 4
_FRAME_SLICE_ROWS = 10_000

Batch = list[list[Value]]
Mode = Literal["insert", "delete", "replace"]


class Part(NamedTuple):
    schema: Schema
    mode: Mode
    batches: Iterable[Batch]


def is_data_frame(rows: object) -> bool:
    return hasattr(rows, "itertuples") and hasattr(rows, "iloc")


def encode_rows(relation: type[Relation] | str, rows: Iterable[Any]) -> Iterator[list[Value]]:
    if isinstance(rows, Mapping | str | bytes | Relation):
        raise CompileError("Expected several rows. Put a single one in a list.")
    if is_data_frame(rows):
        rows = _frame_rows(rows, by_name=not isinstance(relation, str))
    for number, row in enumerate(rows, 1):
        try:
            yield _encode_row(relation, row)
        except (CompileError, pydantic.ValidationError) as error:
            raise CompileError(f"Row {number}: {error}") from error


def _frame_rows(frame: Any, *, by_name: bool) -> Iterator[object]:
    """All that pandas holds for missing becomes None."""
    for start in range(0, len(frame), _FRAME_SLICE_ROWS):
        part = frame.iloc[start : start + _FRAME_SLICE_ROWS]
        for cells, gaps in zip(part.astype(object).to_numpy(), part.isna().to_numpy(), strict=True):
            row = [None if is_missing else cell for cell, is_missing in zip(cells, gaps, strict=True)]
            yield dict(zip(frame.columns, row, strict=True)) if by_name else row


def _encode_row(relation: type[Relation] | str, row: object) -> list[Value]:
    row = unbox(row)
    if isinstance(relation, str):
        if not isinstance(row, list | tuple):
            raise CompileError(
                f"without a Relation class a row is a list or a tuple, not a {type(row).__name__}"
            )
        return [encode(cell) for cell in row]
    if isinstance(row, list | tuple):
        if len(row) != len(relation.model_fields):
            raise CompileError(f"it has {len(row)} values for {len(relation.model_fields)} columns")
        row = dict(zip(relation.model_fields, row, strict=True))
    if isinstance(row, Mapping):
        row = relation.model_validate({name: unbox(cell) for name, cell in row.items()})
    if not isinstance(row, Relation) or row.__schema__ != relation.__schema__:
        raise CompileError(
            f"expected a {relation.__name__}, not a {type(row).__name__}. For several, use a Transaction."
        )
    return values_of(row)


def batches(rows: Iterable[list[Value]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for row in rows:
        row_size = sum(map(size_of, row))
        if batch and size + row_size > BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(row)
        size += row_size
    if batch:
        yield batch


def size_of(value: Value) -> int:
    """About the most that it takes in a request, with its parameter's name."""
    if isinstance(value, str):
        return 32 + len(value) * (1 if value.isascii() else 4)
    if isinstance(value, Decimal):
        return 64
    return 32 + (24 * len(value) if isinstance(value, list) else 0)


def fits_program(parts: Iterable[Part]) -> bool:
    """Whether it is sure to be within a server's default `max_query_size_bytes`."""
    size = 0
    for part in parts:
        for batch in part.batches:
            size += len(part.schema.name) + 8 + sum(size_of(value) for row in batch for value in row)
            if size > _PROGRAM_BYTES:
                return False
    return True


def joined(parts: Iterable[Part]) -> list[Part]:
    """The same writes in the fewest parts. Their order matters only within a relation."""
    runs: list[tuple[Part, Batch]] = []
    latest: dict[str, int] = {}
    for part in parts:
        at = latest.get(part.schema.name)
        if at is None or part.mode == "replace" or part.mode != runs[at][0].mode:
            at = latest[part.schema.name] = len(runs)
            runs.append((part, []))
        runs[at][1].extend(itertools.chain.from_iterable(part.batches))
    if len(runs) > _MOST_PARTS:
        raise CompileError(
            f"A transaction may have {_MOST_PARTS} runs of inserts or deletes, and this has {len(runs)}. "
            "Put the deletes of a relation together, and its inserts."
        )
    return [first._replace(batches=batches(rows)) for first, rows in runs]


async def load(
    connection: Connection, parts: Sequence[Part], timeout: Duration | None, expected: Frame
) -> Frame:
    """A socket holds one load, and its close discards it. So each load has a socket of its own."""
    sent: collections.deque[asyncio.Task[Frame]] = collections.deque()
    starts: list[int] = []  # For each part, the count of the rows before it.

    def send(frame: Frame, *, writes: bool = False) -> None:
        deadline = connection.deadline(timeout)
        request = connection.request(frame, deadline, writes=writes, socket=socket, again=False)
        sent.append(asyncio.create_task(request))

    try:
        async with connection.own_socket(connection.deadline(timeout)) as socket:
            for frame in _frames(parts, starts):
                send(frame)
                await (sent.popleft() if len(sent) > _BATCHES_IN_FLIGHT else asyncio.sleep(0))
            while sent:
                await sent.popleft()
            send({"type": "load_commit", **expected}, writes=True)
            return await sent.popleft()
    except QueryError as error:
        if error.row is not None:
            error.row -= max(start for start in starts if start < error.row)
        raise
    finally:
        await asyncio.gather(*sent, return_exceptions=True)


def _frames(parts: Sequence[Part], starts: list[int]) -> Iterator[Frame]:
    count = 0
    for schema, mode, staged in parts:
        if not starts and mode != "delete":
            yield {"type": "load_begin", "relation": schema.name, "replace": mode == "replace"}
        else:
            # A server that knows no parts refuses these frames. It would ignore a `mode` in `load_begin`.
            if not starts:
                yield {"type": "load_begin"}
            yield {"type": "load_part", "relation": schema.name, "mode": mode}
        starts.append(count)
        for batch in staged:
            count += len(batch)
            yield {"type": "load_rows", "rows": [list(map(tagged, row)) for row in batch]}
