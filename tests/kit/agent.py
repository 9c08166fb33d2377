"""A subscriber that knows only its first answer and its deltas, and checks each against the protocol."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from kit.client import Client
from kit.frames import DELTA_TYPES, Frame, Row, row_set, row_text
from kit.waiting import deadline_after

_names = itertools.count(1)


class Agent:
    """Watches one query, or a group given by name. Several agents may share a client.

    A test that subscribed by itself passes the `reply`. A lone query is the member named "".
    """

    def __init__(
        self,
        client: Client,
        query: str | Mapping[str, str],
        name: str | None = None,
        *,
        reply: Frame | None = None,
    ) -> None:
        self.client = client
        self.queries = {"": query} if isinstance(query, str) else dict(query)
        self.is_group = not isinstance(query, str)
        self.reply = reply or client.subscribe(name or f"agent{next(_names)}", query)
        subscribed = self.reply["subscribed"]
        self.name: str = subscribed["subscription"]
        self.generation: int = subscribed["generation"]
        self.revision: int = subscribed["revision"]
        self.seq = 0
        self.errors: list[Frame] = []
        self.reset: Frame | None = None
        self._held: dict[str, dict[str, Row]] = {member: {} for member in self.queries}
        answers = self.reply["results"] if self.is_group else [self.reply]
        for member, answer in zip(self.queries, answers, strict=True):
            assert not answer["truncated"]
            self._change(member, answer["rows"], [])

    @property
    def rows(self) -> list[Row]:
        """The answer that a lone query holds now, in the order of the rows' JSON."""
        return self.member_rows("")

    def member_rows(self, member: str) -> list[Row]:
        return [row for _, row in sorted(self._held[member].items())]

    def step(self, timeout: float | None = None) -> Frame:
        """Waits for the next push of any kind, applies it and returns it."""
        push = self.client.push(self.name, timeout)
        self.apply(push)
        return push

    def delta(self, timeout: float | None = None) -> Frame:
        """As `step`, for a push that must be a delta."""
        push = self.step(timeout)
        assert push["type"] in DELTA_TYPES, f"expected a delta, got {push}"
        return push

    def drain(self) -> list[Frame]:
        """Applies the pushes that the client has read already."""
        return [self.step() for _ in range(len(self.client.pushes[self.name]))]

    def follow_until(self, done: Callable[[], object], timeout: float | None = None) -> None:
        deadline = deadline_after(timeout)
        while not done():
            assert self.reset is None, f"the subscription was reset: {self.reset}"
            self.step(deadline - time.monotonic())

    def expect(self, rows: Iterable[Sequence[Any]], member: str = "", timeout: float | None = None) -> None:
        """Applies pushes until it holds just these rows."""
        wanted, held = row_set(rows), self._held[member].keys()
        try:
            self.follow_until(lambda: held == wanted, timeout)
        except TimeoutError:
            missing, stray = sorted(wanted - held), sorted(held - wanted)
            raise AssertionError(
                f"{self.queries[member]} lacks {missing[:10]} and holds stray {stray[:10]} "
                f"at seq {self.seq}; errors: {self.errors}"
            ) from None

    def converge(self, reader: Client | None = None, timeout: float | None = None) -> None:
        """Once writes have stopped: applies pushes until it equals a fresh query, on `reader` if given."""
        fresh = [(reader or self.client).execute(query) for query in self.queries.values()]
        self.drain()
        for member, answer in zip(self.queries, fresh, strict=True):
            assert not answer["truncated"] or "limit(" in self.queries[member]
            self.expect(answer["rows"], member, timeout)

    def unsubscribe(self) -> None:
        self.client.execute(f".unsubscribe {self.name}")
        self.drain()

    def apply(self, push: Frame) -> None:
        assert self.reset is None, f"a push came after a reset: {push}"
        assert push["generation"] == self.generation, f"expected generation {self.generation}: {push}"
        assert "id" not in push
        if push["type"] == "subscription_error":
            self.errors.append(push)
            return
        if push["type"] == "subscription_reset":
            self.reset = push
            return
        assert push["type"] == DELTA_TYPES[self.is_group]
        assert push["seq"] == self.seq + 1, f"seq {push['seq']} followed {self.seq}"
        assert push["revision"] > self.revision, f"revision {push['revision']} followed {self.revision}"
        self.seq, self.revision = push["seq"], push["revision"]
        changes = push["members"] if self.is_group else [push]
        assert any(change["inserted"] or change["retracted"] for change in changes), "an empty delta"
        for member, change in zip(self.queries, changes, strict=True):
            if self.is_group:
                assert change["name"] == member
                assert change["unchanged"] == (not change["inserted"] and not change["retracted"])
            self._change(member, change["inserted"], change["retracted"])

    def _change(self, member: str, inserted: list[Row], retracted: list[Row]) -> None:
        held = self._held[member]
        entering, leaving = row_set(inserted), row_set(retracted)
        assert not (again := [text for text in entering if text in held]), f"inserted, but held: {again[:10]}"
        assert not (absent := leaving.difference(held)), f"retracted, but not held: {sorted(absent)[:10]}"
        for text in leaving:
            del held[text]
        held.update((row_text(row), row) for row in inserted)
