"""Agents that know only their first answers and their deltas, and the comparing of answers."""

import select
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kit.client import Client
from kit.frames import Frame, Row, row_text

FAULTS = {"drop-retractions": "retracted", "drop-inserts": "inserted"}
FLOAT_TOLERANCE = 1e-9


@dataclass
class Answer:
    rows: dict[str, Row]
    errors: list[str] = field(default_factory=list)
    withheld: bool = False  # A fault has kept part of a delta from it, so waiting will not mend it.


@dataclass(frozen=True)
class Arrival:
    at: float  # By `time.perf_counter`.
    inserted: int
    retracted: int


class Follower:
    """One connection. Unlike the tests' agent, it notes what is wrong and goes on."""

    def __init__(self, client: Client, fault: str | None) -> None:
        self.client = client
        self.answers: dict[str, Answer] = {}  # By query.
        self.arrivals: list[Arrival] = []
        self.bad_deltas: list[str] = []
        self._queries: dict[str, str] = {}  # By subscription.
        self._ignored_side = FAULTS[fault] if fault else None

    def subscribe(self, query: str) -> None:
        name = f"q{len(self._queries)}"
        rows = self.client.subscribe(name, query)["rows"]
        self._queries[name] = query
        self.answers[query] = Answer({row_text(row): row for row in rows})

    def apply(self, push: Frame, at: float) -> None:
        query = self._queries[push["subscription"]]
        answer = self.answers[query]
        if push["type"] != "subscription_delta":
            answer.errors.append(f"{push['type']}: {push.get('message', '')}")
            return
        self.arrivals.append(Arrival(at, len(push["inserted"]), len(push["retracted"])))
        if self._ignored_side and push[self._ignored_side]:
            answer.withheld = True
            push = push | {self._ignored_side: []}
        held = sum(row_text(row) in answer.rows for row in push["inserted"])
        absent = sum(answer.rows.pop(row_text(row), None) is None for row in push["retracted"])
        answer.rows.update((row_text(row), row) for row in push["inserted"])
        if held or absent:
            self.bad_deltas.append(
                f"{query} added {held} row(s) already held, and retracted {absent} not held"
            )


def listen(writer: Client, followers: Sequence[Follower], until: float) -> float | None:
    """Waits for frames and applies the pushes among them. Gives the time of the writer's reply, if it came.

    All that has come is read before any is applied, so that one agent's work is not another's latency.
    """
    clients: list[Client] = [writer, *(follower.client for follower in followers)]
    poller = select.poll()
    for client in clients:
        poller.register(client.wire.socket, select.POLLIN)
    ready = {descriptor for descriptor, _ in poller.poll(max(0.0, until - time.perf_counter()) * 1000)}
    replied = None
    pushes: list[tuple[Follower, Frame, float]] = []
    for client, follower in zip(clients, [None, *followers], strict=True):
        while client.wire.socket.fileno() in ready:
            try:
                name = client.receive(0).get("subscription", "")
            except TimeoutError:
                break
            if follower is None:
                replied = replied or (time.perf_counter() if client.replies else None)
            elif client.pushes[name]:
                pushes.append((follower, client.pushes[name].popleft(), time.perf_counter()))
        client.texts.clear()
    for follower, push, at in pushes:
        follower.apply(push, at)
    return replied


def _agree(expected: Any, got: Any) -> bool:
    if type(expected) is float and type(got) in (int, float):
        return bool(abs(expected - got) <= FLOAT_TOLERANCE)
    return type(expected) is type(got) and expected == got


def _without_numbers(row: Row) -> str:
    return row_text([0 if type(value) in (int, float) else value for value in row])


def difference(expected: Sequence[Row], got: Sequence[Row]) -> tuple[int, int]:
    """The numbers of missing and of extra rows, as multisets."""
    rows = {row_text(row): row for row in (*expected, *got)}
    wanted, held = Counter(map(row_text, expected)), Counter(map(row_text, got))
    extra: defaultdict[str, list[Row]] = defaultdict(list)
    for text in (held - wanted).elements():
        extra[_without_numbers(rows[text])].append(rows[text])
    missing = 0
    for row in (rows[text] for text in (wanted - held).elements()):
        candidates = extra[_without_numbers(row)] if float in map(type, row) else []
        near = next((at for at, other in enumerate(candidates) if all(map(_agree, row, other))), None)
        if near is None:
            missing += 1
        else:
            del candidates[near]
    return missing, sum(map(len, extra.values()))
