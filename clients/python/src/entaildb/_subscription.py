"""Standing queries.

The following task checks the server's frames and queues them. The consumer's rows change only as it takes
from that queue, so a resync is the difference from what it has really seen, however much was dropped.
"""

from __future__ import annotations

import asyncio
import itertools
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from entaildb._chunks import Assembler
from entaildb._connection import Connection
from entaildb._fit import Draft, Fit
from entaildb._order import sort_marks
from entaildb._plan import Plan, identity
from entaildb._results import Frame, warnings_of
from entaildb._socket import Socket
from entaildb._stream import BACKLOG, Out, Stream
from entaildb._text import Writer
from entaildb._values import Value, order_key
from entaildb.errors import ConnectionLostError, ProtocolError, QueryError

T = TypeVar("T")
Kind: TypeAlias = Literal["snapshot", "delta", "unverified", "resync"]
Reason: TypeAlias = Literal[
    "lagging",
    "connection_lost",
    "seq_gap",
    "broken_stream",
    "subscription_reset",
    "subscription_error",
    "slow_consumer",
]
Rows: TypeAlias = list[list[Value]]

_IS_STALE = {"subscription_stale": True, "subscription_caught_up": False}
_numbers = itertools.count(1)


@dataclass(frozen=True, kw_only=True)
class Difference(Generic[T]):
    inserted: list[T]
    retracted: list[T]


@dataclass(frozen=True, kw_only=True)
class _Head:
    kind: Kind
    revision: int
    seq: int
    reason: Reason | None
    warnings: Sequence[str]

    @property
    def verified(self) -> bool:
        """Whether the rows, with this change applied, are the answer at `revision` and are not stale."""
        return self.reason is None


@dataclass(frozen=True, kw_only=True)
class Change(_Head, Difference[T]):
    """Applying both lists is right for every kind."""


@dataclass(frozen=True, kw_only=True)
class GroupChange(_Head):
    """The changes of all the group's queries, at one revision."""

    members: Mapping[str, Difference[Any]]

    def __getitem__(self, name: str) -> Difference[Any]:
        return self.members[name]


@dataclass(frozen=True)
class _Update:
    """A whole answer or a delta, with a frame for each query in `parts`. With none, only `reason` is new."""

    revision: int = 0
    seq: int = 0
    parts: Sequence[Frame] = ()
    reason: Reason | None = None
    warnings: Sequence[str] = ()


@dataclass
class _Answer(Generic[T]):
    """One query's rows, as the consumer has seen them."""

    plan: Plan[T]
    columns: Sequence[str] = ()
    marks: list[tuple[int, bool]] = field(default_factory=list)
    # The server's rows. NaN and the infinities all arrive as null, so one may be there several times.
    held: dict[str, tuple[list[Value], int]] = field(default_factory=dict)
    # The query's own rows, each with the number of the server's that stand behind it.
    shown: dict[str, tuple[T, int]] = field(default_factory=dict)

    def reset(self, part: Frame) -> Difference[T]:
        self.columns = self.plan.names or part.get("columns", [])
        self.marks = sort_marks(self.plan.write(Writer()), part.get("columns", []))
        return self.apply(part["rows"], [row for row, count in self.held.values() for _ in range(count)])

    def apply(self, inserted: Rows, retracted: Rows) -> Difference[T]:
        steps: dict[str, tuple[list[Value], int]] = {}
        for rows, step in ((inserted, 1), (retracted, -1)):
            for row in rows:
                _count(self.held, identity(row), row, step)
                projected = self.plan.project(row)
                _count(steps, identity(projected), projected, step)
        difference: Difference[T] = Difference(inserted=[], retracted=[])
        for key, (projected, step) in steps.items():
            before = self.shown.get(key)
            made = self.plan.make(projected) if before is None else before[0]
            _count(self.shown, key, made, step)
            if before is None:
                difference.inserted.append(made)
            elif key not in self.shown:
                difference.retracted.append(made)
        return difference

    def rows(self) -> list[T]:
        if not self.marks:
            return [row for row, _ in self.shown.values()]
        page = sorted((row for row, _ in self.held.values()), key=lambda row: list(map(order_key, row)))
        for position, descending in reversed(self.marks):
            page.sort(key=lambda row: order_key(row[position]), reverse=descending)
        return [self.shown[key][0] for key in dict.fromkeys(identity(self.plan.project(row)) for row in page)]


def _count(counts: dict[str, tuple[T, int]], key: str, item: T, step: int) -> None:
    total = step + (counts[key][1] if key in counts else 0)
    if total == 0:
        del counts[key]
    else:
        counts[key] = (item, total)


class Watch(Stream[_Update, Out]):
    """Each life is one subscription on the server. When it ends, the next takes its place."""

    def __init__(
        self, connection: Connection, fit: Fit, plans: Mapping[str, Plan[Any]], draft: Draft
    ) -> None:
        super().__init__(connection)
        self._fit, self._draft = fit, draft
        self._name = f"s{next(_numbers)}"
        self._answers = {name: _Answer(plan) for name, plan in plans.items()}
        self._last: _Head | None = None
        # Lives in a row that brought no delta and soon ended. They set the pause before the next.
        self._short_lives = 0

    @property
    def verified(self) -> bool:
        """Whether `rows` are the answer at `revision`, and the subscription still runs and keeps up."""
        return self._last is not None and self._last.verified and not self._is_closed

    @property
    def revision(self) -> int | None:
        return self._last.revision if self._last else None

    @abstractmethod
    def _request(self, asking: Frame) -> Frame:
        """The frame that subscribes to what `asking` would ask once."""

    async def _follow(self) -> None:
        backoff, refusals = self._connection.settings.reconnect, 0
        loop = asyncio.get_running_loop()
        while True:
            began = loop.time()
            try:
                socket = await self._connection.socket()
                end = await self._live(socket)
            except (QueryError, ConnectionLostError, ProtocolError):
                refusals += 1
                if not self._has_begun.is_set() or backoff._is_spent(refusals):
                    raise
                await asyncio.sleep(backoff._delay(refusals))
                continue
            refusals = 0
            self._short_lives = self._short_lives + 1 if loop.time() - began < backoff.longest else 1
            if end.reason == "slow_consumer":
                self._queue.clear()
            if self._last is not None or self._queue:
                self._put(end)
            if end.reason == "slow_consumer" and self._queue:
                await self._is_drained.wait()
            elif self._short_lives > 1:
                await asyncio.sleep(backoff._delay(self._short_lives - 1))

    async def _live(self, socket: Socket) -> _Update:
        """Returns why this life ended."""
        inbox: asyncio.Queue[Frame | None] = asyncio.Queue()
        socket.listeners[self._name] = inbox.put_nowait
        connection, is_held = self._connection, False
        deadline = connection.deadline()

        async def subscribe(asking: Frame) -> Frame:
            nonlocal is_held
            is_held = True
            frame = self._request(asking) | {"report_lag": True}
            return await connection.request(frame, deadline, writes=False, socket=socket)

        try:
            reply = await self._fit.request(self._draft, deadline, subscribe)
            end = await self._take_pushes(reply, inbox)
            is_held = end.reason != "subscription_reset"
            return end
        finally:
            del socket.listeners[self._name]
            if is_held:
                socket.post({"type": "execute", "program": f".unsubscribe {self._name}"})

    async def _take_pushes(self, reply: Frame, inbox: asyncio.Queue[Frame | None]) -> _Update:
        parts = reply.get("results", [reply])
        try:
            generation, revision = reply["subscribed"]["generation"], reply["subscribed"]["revision"]
            held = [
                Counter(map(identity, part["rows"])) for part, _ in zip(parts, self._answers, strict=True)
            ]
        except (KeyError, TypeError, ValueError) as error:
            raise ProtocolError("The server's reply to a subscription is malformed") from error
        for part, answer in zip(parts, self._answers.values(), strict=True):
            answer.plan.check_columns(part.get("columns", []))
        self._put(_Update(revision, 0, parts, warnings=warnings_of(reply)))
        self._has_begun.set()
        assembler, seq = Assembler(parts), 0
        doubt: Reason | None = None
        while (frame := await inbox.get()) is not None:
            if frame.get("generation") != generation:
                continue
            if frame["type"] in ("subscription_error", "subscription_reset"):
                return _Update(
                    reason=frame["type"], warnings=[frame["message"]] if "message" in frame else []
                )
            if frame["type"] in _IS_STALE:
                if len(self._queue) >= BACKLOG:
                    return _Update(reason="slow_consumer")
                doubt = "lagging" if _IS_STALE[frame["type"]] else None
                self._put(_Update(reason=doubt))
            if "_delta" not in frame["type"]:
                continue
            try:
                if (delta := assembler.take(frame)) is None:
                    continue
                if delta["seq"] != seq + 1:
                    return _Update(reason="seq_gap")
                parts = delta.get("members", [delta])
                if delta["revision"] <= revision or not self._fits(held, parts):
                    return _Update(reason="broken_stream")
            except (ProtocolError, KeyError, TypeError):
                return _Update(reason="broken_stream")
            if len(self._queue) >= BACKLOG:
                return _Update(reason="slow_consumer")
            seq, revision, self._short_lives = delta["seq"], delta["revision"], 0
            self._put(_Update(revision, seq, parts, doubt))
        return _Update(reason="connection_lost")

    def _fits(self, held: list[Counter[str]], parts: Sequence[Frame]) -> bool:
        """Applies a delta, unless it is for other queries or retracts a row that is not there."""
        if [part.get("name", "") for part in parts] != list(self._answers):
            return False
        for counts, part in zip(held, parts, strict=True):
            for key in map(identity, part["retracted"]):
                if key not in counts:
                    return False
                counts[key] -= 1
                if not counts[key]:
                    del counts[key]
            for row in part["inserted"]:
                # Rows differ, but for NaN and the infinities, which arrive as null.
                if (key := identity(row)) in counts and "None" not in key:
                    return False
                counts[key] += 1
        return True

    def _advance(self, update: _Update) -> tuple[_Head, dict[str, Difference[Any]]]:
        kind: Kind
        pairs = zip(self._answers.items(), update.parts, strict=False)
        revision, seq = update.revision, update.seq
        if not update.parts and self._last is not None:
            kind = "resync" if update.reason is None else "unverified"
            revision, seq = self._last.revision, self._last.seq
            members = {name: answer.apply([], []) for name, answer in self._answers.items()}
        elif seq == 0:
            kind = "snapshot" if self._last is None else "resync"
            members = {name: answer.reset(part) for (name, answer), part in pairs}
        else:
            kind = "delta"
            members = {
                name: answer.apply(part["inserted"], part["retracted"]) for (name, answer), part in pairs
            }
        self._last = _Head(
            kind=kind, revision=revision, seq=seq, reason=update.reason, warnings=update.warnings
        )
        return self._last, members


class Subscription(Watch[Change[T]]):
    """The changes of one query's answer. The first is a `snapshot`."""

    def __init__(self, connection: Connection, fit: Fit, plan: Plan[T]) -> None:
        super().__init__(connection, fit, {"": plan}, Draft.of_program(plan.write))

    @property
    def rows(self) -> list[T]:
        """The whole answer, as of the last change that was taken. It is sorted if the query has an order."""
        return self._answers[""].rows()

    @property
    def columns(self) -> Sequence[str]:
        """Their names, once the first change was taken."""
        return self._answers[""].columns

    def _request(self, asking: Frame) -> Frame:
        return asking | {"program": f".subscribe {self._name} {asking['program']}"}

    def _deliver(self, item: _Update) -> Change[T] | None:
        head, members = self._advance(item)
        return Change(**vars(head), **vars(members[""])) if _tells_something(head, members) else None


class GroupSubscription(Watch[GroupChange]):
    """The changes of several queries that move as one."""

    @property
    def rows(self) -> dict[str, list[Any]]:
        """Each query's whole answer, as of the last change that was taken."""
        return {name: answer.rows() for name, answer in self._answers.items()}

    def _request(self, asking: Frame) -> Frame:
        return asking | {"type": "subscribe", "subscription": self._name}

    def _deliver(self, item: _Update) -> GroupChange | None:
        head, members = self._advance(item)
        return GroupChange(**vars(head), members=members) if _tells_something(head, members) else None


def _tells_something(head: _Head, members: Mapping[str, Difference[Any]]) -> bool:
    """A delta may touch only columns that the query does not select."""
    return head.kind != "delta" or any(each.inserted or each.retracted for each in members.values())
