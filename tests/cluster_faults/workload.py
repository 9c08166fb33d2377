"""Writers and subscribers. Each keeps to one node, so that a node in trouble is still asked to serve."""

import itertools
import json
import threading
import time
from collections.abc import Callable, Iterable

from cluster_faults.history import History, Outcome, Sighting, State, Write
from kit import (
    Agent,
    Client,
    ConnectionClosedError,
    Frame,
    RequestFailedError,
    Row,
    UpgradeRefusedError,
    wait_until,
)
from kit.cluster import Node

SCHEMA = """
+first(token: int)
+last(token: int)
+claim(job: int, token: int)
+ballast(token: int, part: int, text: string)
"""
QUERIES = {"first": "?first(T)", "last": "?last(T)", "claims": "?claim(J, T)"}

WRITE_EVERY_SECS = 0.05
JOBS_PER_SEC = 5
LARGE_EVERY = 40  # Of the writes, these span several messages of the log.

_AWAY = (OSError, ConnectionClosedError, UpgradeRefusedError)
_tokens = itertools.count(1)


def _state(first: Iterable[Row], last: Iterable[Row], claims: Iterable[Row]) -> State:
    return State(
        frozenset(token for (token,) in first),
        frozenset(token for (token,) in last),
        frozenset((job, token) for job, token in claims),
    )


def once_served(node: Node, ask: Callable[[Client], Frame]) -> Frame:
    """A node that was cut off may be ready for a moment, and then have to rejoin."""

    def attempt() -> Frame | None:
        try:
            with node.connect(notify="none") as client:
                return ask(client)
        except _AWAY:
            return None

    return wait_until(attempt, f"{node.directory.name} to serve")


def fresh_state(node: Node) -> State:
    return _state(
        *(answer["rows"] for answer in once_served(node, lambda client: client.read(QUERIES))["results"])
    )


def _program(token: int, job: int) -> str:
    ballast = ""
    if token % LARGE_EVERY == 0:
        rows = ", ".join(f'({token}, {part}, "{part:01000}")' for part in range(100))
        ballast = f"-ballast(T, P, X) <- ballast(T, P, X)\n+ballast[{rows}]\n"
    return f"insert claim({job}, {token}) <- !claim({job}, _)\n+first({token})\n{ballast}+last({token})"


class Worker(threading.Thread):
    """Connects again whenever its node goes away. Anything else that goes wrong is a breach."""

    def __init__(self, node: Node, history: History) -> None:
        super().__init__(daemon=True)
        self.node = node
        self.history = history
        self.stopping = threading.Event()

    def work(self, client: Client) -> None:
        raise NotImplementedError

    def run(self) -> None:
        while not self.stopping.wait(0.05):
            try:
                with Client(f"{self.node.url}?notify=none") as client:
                    client.authenticate(self.node.api_key)
                    self.work(client)
            except _AWAY:
                continue
            except AssertionError as failure:
                if not (
                    isinstance(failure, RequestFailedError)
                    and failure.reply.get("code") in ("overloaded", "cancelled")
                ):
                    self.history.breaches.append(f"{self.node.directory.name}: {failure}")

    def stop(self) -> None:
        self.stopping.set()
        self.join()


class Writer(Worker):
    def work(self, client: Client) -> None:
        while not self.stopping.wait(WRITE_EVERY_SECS):
            write = self._write(client)
            if write.outcome == "acknowledged":
                assert client.rows(f"?last({write.token})"), f"it cannot read its own {write}"

    def _write(self, client: Client) -> Write:
        token, sent = next(_tokens), time.monotonic()
        job = int(sent * JOBS_PER_SEC)
        reply: Frame = {"code": "outcome_unknown"}
        try:
            reply = client.request("execute", program=_program(token, job))
        finally:
            failure = next(iter(reply.get("errors", [])), reply).get("code")
            outcomes: dict[str | None, Outcome] = {None: "acknowledged", "outcome_unknown": "unknown"}
            won = failure is None and reply["statements"][0]["inserted"] == 1
            write = Write(
                token,
                job,
                sent,
                time.monotonic(),
                outcomes.get(failure, "refused"),
                reply.get("revision", 0),
                won,
            )
            self.history.writes.append(write)
        assert failure in (None, "outcome_unknown", "overloaded", "cancelled"), json.dumps(reply)[:500]
        return write


def _digest(member: str, rows: Iterable[Row]) -> int:
    return sum(hash((member, *row)) for row in rows)


class Subscriber(Worker):
    def __init__(self, node: Node, history: History) -> None:
        super().__init__(node, history)
        self._agent: Agent | None = None
        self._lock = threading.Lock()

    def state(self) -> State:
        with self._lock:
            agent = self._agent
            return _state(*(agent.member_rows(member) if agent else [] for member in QUERIES))

    def work(self, client: Client) -> None:
        agent = Agent(client, QUERIES)
        assert self._agent is None or agent.revision >= self._agent.revision, "it went back in time"
        self._agent = agent
        digest = sum(_digest(member, agent.member_rows(member)) for member in QUERIES)
        self.history.sightings.append(Sighting(agent.revision, digest, 0, frozenset()))
        while not self.stopping.is_set():
            try:
                push = client.push(agent.name, 0.1)
            except TimeoutError:
                continue
            since = agent.revision
            with self._lock:
                agent.apply(push)
            first, last, _ = members = push["members"]
            assert sorted(first["inserted"]) == sorted(last["inserted"]), "half of a transaction was pushed"
            for change in members:
                digest += _digest(change["name"], change["inserted"]) - _digest(
                    change["name"], change["retracted"]
                )
            entered = frozenset(token for (token,) in first["inserted"])
            self.history.sightings.append(Sighting(agent.revision, digest, since, entered))
