"""The quiet tenants: a process that writes on a schedule, and keeps what comes back with its time.

While the clock runs it only sends and receives. Frames are parsed and checked afterwards.
"""

import gc
import json
import multiprocessing
import select
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from kit import TIMEOUT_SECS, Agent, Client, Frame, Row, Server, row_set

RULES = """+opened(org: int)
+member(user: int, org: int)
+ticket(id: int, org: int, at: int)
.key ticket(id)
+deny(user: int, ticket: int)
.key deny(user)
+inbox(U, T, At) <- member(U, Org), opened(Org), ticket(T, Org, At), !deny(U, T)"""
PAGE_ROWS = 20
TICKETS = 30
WARM_UP_SECS = 0.3


def inbox_query(user: int) -> str:
    return f"?inbox({user}, T, At:desc), limit({PAGE_ROWS})"


def tickets_query(org: int, after: int) -> str:
    return f"?ticket(T, {org}, At), At > {after}"


def enter_new_graph(client: Client, graph: str) -> None:
    client.execute(f".kg create {graph}")
    client.execute(RULES)


@dataclass
class Outcome:
    """Of the writes that were due while the noise lasted."""

    latencies_ms: list[float] = field(default_factory=list)
    sent_late_ms: list[float] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # Their codes.
    cores: float = 0  # What this process took.
    fault: str | None = None


class Model:
    """What one tenant must see. Write n makes a ticket the newest, and revokes the one before it."""

    def __init__(self, org: int) -> None:
        self.org = org
        self.user = -org  # The noisy tenant's users and tickets count up from 0.
        self.times = {self.ticket(n): n for n in range(1, TICKETS + 1)}
        self.denied: int | None = None

    def ticket(self, n: int) -> int:
        return -(self.org * TICKETS + n % TICKETS)

    def program(self, n: int) -> str:
        return f"+ticket({self.ticket(n)}, {self.org}, {n})\n+deny({self.user}, {self.ticket(n - 1)})"

    def apply(self, n: int) -> None:
        self.times[self.ticket(n)] = n
        self.denied = self.ticket(n - 1)

    def rows(self, subscription: str) -> list[Row]:
        newest = sorted(self.times.items(), key=lambda item: -item[1])
        if subscription == "tickets":
            return [[ticket, self.org, at] for ticket, at in newest]
        return [[self.user, ticket, at] for ticket, at in newest if ticket != self.denied][:PAGE_ROWS]


class Tenant:
    def __init__(self, server: Server, org: int, own_graph: bool) -> None:
        self.model = model = Model(org)
        self.client = server.connect(notify="none")
        if own_graph:
            enter_new_graph(self.client, f"tenant{org}")
        tickets = ",".join(f"({ticket},{org},{at})" for ticket, at in model.times.items())
        self.client.execute(f"+opened({org})\n+member({model.user}, {org})\n+ticket[{tickets}]")
        self.agents = [
            Agent(self.client, inbox_query(model.user), "inbox"),
            Agent(self.client, tickets_query(org, 0), "tickets"),
        ]
        self.writes: dict[int, tuple[float, float]] = {}  # When each was due, and when it was sent.
        self.texts: list[tuple[float, str]] = []
        self.replies: dict[int, Frame] = {}
        self.pushes: dict[str, list[tuple[float, Frame]]] = {agent.name: [] for agent in self.agents}

    def write(self, due: float) -> None:
        n = TICKETS + 1 + len(self.writes)
        self.writes[n] = due, time.monotonic()
        self.client.send({"type": "execute", "id": str(n), "program": self.model.program(n)})

    def read(self) -> None:
        with suppress(TimeoutError):
            while True:
                text = self.client.wire.receive(deadline=0)
                self.texts.append((time.monotonic(), text))

    def accepted(self) -> list[int]:
        replies = self.replies.items()
        return sorted(n for n, reply in replies if reply["type"] == "result" and not reply.get("errors"))

    def has_heard_all(self) -> bool:
        for came, text in self.texts:
            frame = json.loads(text)
            if "id" in frame:
                self.replies[int(frame["id"])] = frame
            else:
                assert frame["type"] == "subscription_delta", f"a quiet tenant was sent {text[:300]}"
                self.pushes[frame["subscription"]].append((came, frame))
        self.texts.clear()
        last = max((self.replies[n]["revision"] for n in self.accepted()), default=0)
        return len(self.replies) == len(self.writes) and all(
            (pushes[-1][1]["revision"] if pushes else 0) >= last for pushes in self.pushes.values()
        )

    def check_deltas(self) -> dict[int, float]:
        """When each accepted write had reached both subscriptions. A delta must be exact at its revision."""
        reached: dict[int, float] = {}
        for agent in self.agents:
            model, waiting = Model(self.model.org), self.accepted()
            for came, delta in self.pushes[agent.name]:
                agent.apply(delta)
                while waiting and self.replies[waiting[0]]["revision"] <= delta["revision"]:
                    n = waiting.pop(0)
                    model.apply(n)
                    reached[n] = max(reached.get(n, 0), came)
                assert row_set(agent.rows) == row_set(model.rows(agent.name)), f"a wrong delta: {delta}"
        return reached

    def report(self, began: float, ended: float, outcome: Outcome) -> None:
        reached = self.check_deltas()
        for n, (due, sent) in self.writes.items():
            if not began <= due <= ended:
                continue
            outcome.sent_late_ms.append((sent - due) * 1000)
            if n in reached:
                outcome.latencies_ms.append((reached[n] - due) * 1000)
            else:
                outcome.refusals.append((self.replies[n].get("errors") or [self.replies[n]])[0]["code"])


def write_and_watch(tenants: list[Tenant], writes_per_sec: float, pipe: Connection) -> Outcome:
    by_socket = {tenant.client.wire.socket.fileno(): tenant for tenant in tenants}
    sockets = select.epoll()
    for descriptor in by_socket:
        sockets.register(descriptor, select.EPOLLIN)
    start, cpu_before, sent = time.monotonic(), time.process_time(), 0
    while True:
        due = start + sent / writes_per_sec
        # epoll counts whole milliseconds, which is longer than a write takes.
        ready = select.select([sockets.fileno(), pipe.fileno()], [], [], max(0, due - time.monotonic()))[0]
        for descriptor, _ in sockets.poll(0):
            by_socket[descriptor].read()
        if due <= time.monotonic():
            tenants[sent % len(tenants)].write(due)
            sent += 1
        elif pipe.fileno() in ready:
            break
    outcome = Outcome(cores=(time.process_time() - cpu_before) / (time.monotonic() - start))
    waiting, give_up = set(tenants), time.monotonic() + TIMEOUT_SECS
    while waiting := {tenant for tenant in waiting if not tenant.has_heard_all()}:
        assert time.monotonic() < give_up, f"{len(waiting)} quiet tenants lack a reply or a delta"
        for descriptor, _ in sockets.poll(0.1):
            by_socket[descriptor].read()
    began, ended = pipe.recv()
    for tenant in tenants:
        tenant.report(began, ended, outcome)
    return outcome


def serve(server: Server, count: int, own_graphs: bool, rate: float, pipe: Connection) -> None:
    gc.disable()  # Its pauses would count as the server's.
    tenants = [Tenant(server, org, own_graphs) for org in range(1, count + 1)]
    pipe.send("ready")
    pipe.recv()
    try:
        pipe.send(write_and_watch(tenants, rate * count, pipe))
    except AssertionError as fault:
        pipe.send(Outcome(fault=str(fault)))


class QuietTenants:
    """Make it before any connection that must close, since the process inherits those that are open."""

    def __init__(self, server: Server, count: int, own_graphs: bool, rate: float) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(
            target=serve, args=(server, count, own_graphs, rate, theirs), daemon=True
        )
        self._process.start()
        theirs.close()
        self._pipe.recv()
        self._began = 0.0

    def start(self) -> None:
        self._pipe.send("start")
        time.sleep(WARM_UP_SECS)
        self._began = time.monotonic()

    def stop(self) -> Outcome:
        with suppress(BrokenPipeError):  # It has left a fault in the pipe.
            self._pipe.send((self._began, time.monotonic()))
        outcome: Outcome = self._pipe.recv()
        self._process.join()
        return outcome
