"""What the noisy tenant does. A phase sets itself up, yields, and then makes the noise that is timed."""

import itertools
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kit import Agent, Client, Frame, Server, wait_until
from tenants.quiet import PAGE_ROWS, inbox_query, tickets_query

ORG = 0
MB = 1_000_000
LOG_BYTES = 2 * MB
ENDLESS = "n(A), n(B), n(C), A + B + C < 0"  # Over 10,000 rows, it runs until its deadline.


@dataclass
class Noisy:
    server: Server
    graph: str
    secs: float
    scale: float
    # What its write takes with nothing watched, if the phase is one of writes that long.
    unwatched_ms: float = 0

    def __post_init__(self) -> None:
        self.client = self.connect()
        insert(self.client, "thousand", [(i,) for i in range(1000)])

    def connect(self) -> Client:
        return self.server.connect(self.graph, notify="none")

    def sized(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def rounds(self) -> Iterator[int]:
        """Counts from 1 until the time is up. A round that has begun is finished."""
        end = time.monotonic() + self.secs
        return itertools.takewhile(lambda n: n == 1 or time.monotonic() < end, itertools.count(1))

    def fill(self, head: str, count: int, more: str = "", first: int = 0) -> None:
        """One write, which stores `head` for `count` values of I."""
        blocks = f"thousand(Hi), Hi < {-(-count // 1000)}, thousand(Lo)"
        self.client.execute(
            f"insert {head} <- {blocks}, I = {first} + Hi * 1000 + Lo, I < {first + count}{more}"
        )

    def time_unwatched(self, write: Callable[[int], object]) -> None:
        def secs(n: int) -> float:
            began = time.monotonic()
            write(n)
            return time.monotonic() - began

        self.unwatched_ms = statistics.median(secs(n) for n in range(3)) * 1000

    def await_checkpoint(self) -> None:
        def has_ended() -> bool:
            time.sleep(0.02)
            metrics = self.client.rows(".metrics")
            return any(name == "entail_wal_size_bytes" and size < LOG_BYTES for name, size in metrics)

        wait_until(has_ended, "the checkpoint")


def insert(client: Client, relation: str, rows: Iterable[Sequence[int]]) -> None:
    client.execute(f"+{relation}[{','.join('(' + ','.join(map(str, row)) + ')' for row in rows)}]")


def expect_refusal(reply: Frame, code: str) -> None:
    failure = (reply.get("errors") or [reply])[0]
    assert failure.get("code") == code, f"expected {code}, got {str(reply)[:300]}"


def quiet(noisy: Noisy) -> Iterator[None]:
    yield
    time.sleep(noisy.secs)


def fan_out(noisy: Noisy) -> Iterator[None]:
    users, tickets = range(noisy.sized(100)), noisy.sized(20_000)
    insert(noisy.client, "member", [(user, ORG) for user in users])
    noisy.fill(f"ticket(I, {ORG}, I)", tickets)
    agents = [Agent(noisy.client, inbox_query(user)) for user in users]
    yield
    for n in noisy.rounds():
        noisy.client.execute(f"{'+' if n % 2 else '-'}opened({ORG})")
        page = range(tickets)[-PAGE_ROWS:] if n % 2 else ()
        for user, agent in enumerate(agents):
            agent.expect([user, ticket, ticket] for ticket in page)


def reads(noisy: Noisy) -> Iterator[None]:
    client, dice, nodes = noisy.client, random.Random(7), noisy.sized(1500)
    edges = list({(dice.randrange(nodes), dice.randrange(nodes)) for _ in range(2 * nodes)})
    insert(client, "edge", edges)
    client.execute(
        "+reach(X, Y) <- edge(X, Y)\n+reach(X, Z) <- reach(X, Y), edge(Y, Z)\n+pairs(count<X>) <- reach(X, _)"
    )
    agent = Agent(client, "?pairs(N)")
    whole = agent.rows
    yield
    for n in noisy.rounds():
        edge = edges[n % len(edges)]
        client.execute(f"-edge{edge}")
        client.execute(f"require pairs(N), N > 0\n+seen({n})" if n % 2 else "?pairs(N)")
        client.execute(f"+edge{edge}")
        assert client.rows("?pairs(N)") == whole, "a read after a write is wrong"
    agent.drain()
    agent.expect(whole)


def crowd(noisy: Noisy) -> Iterator[None]:
    each, tickets = 10, noisy.sized(200_000)
    noisy.fill(f"ticket(I, {ORG}, At)", tickets, ", At = I * 1000")
    newest = (tickets - 1) * 1000
    clients = [noisy.connect() for _ in range(noisy.sized(500))]
    yield
    for _ in noisy.rounds():
        clients = clients or [noisy.connect() for _ in range(noisy.sized(500))]
        for place, client in enumerate(clients):
            for k in range(place * each, (place + 1) * each):
                client.start("execute", program=f".subscribe s{k} {tickets_query(ORG, newest - 1 - k)}")
        for client in clients[4::5]:  # These give up.
            client.close()
        for place, client in enumerate(clients):
            for k in range(place * each, (place + 1) * each) if place % 5 != 4 else ():
                reply = client.reply()
                assert len(reply.get("rows", ())) == (k + 1000) // 1000, (
                    f"a subscriber got {str(reply)[:300]}"
                )
        while clients:
            clients.pop().close()
    time.sleep(noisy.secs / 10)  # For the server to see them off.


def bulk(noisy: Noisy) -> Iterator[None]:
    rows = noisy.sized(500_000)

    def write(relation: str, n: int) -> None:
        noisy.fill(f"{relation}(I, G)", rows, ", G = I * 7919 % 1000003", first=n * rows)

    noisy.time_unwatched(lambda n: write("plain", n))
    noisy.client.execute(".rel drop plain")
    noisy.client.execute(".compact")
    rules = [f"+v{k}(G, I) <- big(I, G), I != {k}\n+total{k}(count<I>) <- v{k}(_, I)" for k in range(12)]
    noisy.client.execute("\n".join(["+big(-1, -1)", *rules]))
    agents = [Agent(noisy.client, f"?total{k}(N)") for k in range(12)]
    yield
    write("big", 0)
    for agent in agents:
        agent.expect([[rows]])
    noisy.await_checkpoint()


def run_out_the_clock(noisy: Noisy, clients: Sequence[Client], program: str) -> None:
    for client in clients:
        client.start("execute", program=program, timeout_ms=round(noisy.secs * 1000))
    for client in clients:
        expect_refusal(client.reply(noisy.secs + 30), "deadline_exceeded")


def slow_queries(noisy: Noisy) -> Iterator[None]:
    noisy.fill("n(I)", 10_000)
    yield
    run_out_the_clock(noisy, [noisy.client] * 8, f"?{ENDLESS}")


def slow_writes(noisy: Noisy) -> Iterator[None]:
    clients = [noisy.connect() for _ in range(8)]
    for k, client in enumerate(clients):
        client.execute(f".kg create slow{k}")
        insert(client, "n", [(i,) for i in range(10_000)])
    yield
    run_out_the_clock(noisy, clients, f"-n(A) <- {ENDLESS}")


def slow_write_here(noisy: Noisy) -> Iterator[None]:
    noisy.fill("n(I)", noisy.sized(2000))

    def write(n: int) -> None:
        noisy.client.execute(f"-n(A) <- n(A), n(B), (A * B) % 1000003 + {n} < 0")

    yield
    for n in noisy.rounds():
        write(n)


def view_cap(noisy: Noisy) -> Iterator[None]:
    clients = [noisy.connect() for _ in range(12)]
    for k in range(len(clients)):
        noisy.fill(f"r{k}(J)", 20_000, ", J = I * 7919 % 1000003")
        noisy.client.execute(f"+spread{k}(count_distinct<S>) <- r{k}(A), r{k}(B), S = A * 1000003 + B")
    noisy.client.execute("+grown(-1)\n+spread(count_distinct<S>) <- grown(A), grown(B), S = A * 1000003 + B")
    live = Agent(noisy.client, "?spread(N)")
    yield
    noisy.fill("grown(I)", 20_000)
    for n in noisy.rounds():
        for k, client in enumerate(clients):
            client.start("execute", program=f".subscribe s ?spread{k}(N)")
        for k, client in enumerate(clients):
            expect_refusal(client.reply(), "resource_exhausted")
            noisy.client.execute(f"+grown({-n * len(clients) - k})")
    expect_refusal(live.step(), "resource_exhausted")


def warmed(noisy: Noisy) -> Iterator[None]:
    client, reader, rows = noisy.client, noisy.connect(), noisy.sized(3000)
    noisy.fill("u(I)", rows)
    rules = [f"+t{k}(sum<X>) <- u(I), rate(1, R), X = I * R + {k}" for k in range(64)]
    client.execute("\n".join(["+rate(1, 0)\n.key rate(1)", *rules]))
    yield
    for k in [*range(64)] * 3:
        assert reader.rows(f"?t{k}(X)") == [[k * rows]], "a sum is wrong"
    reader.close()
    for n in noisy.rounds():
        client.execute(f"+rate(1, {n})")
        time.sleep(0.01)


def graph_cap(noisy: Noisy) -> Iterator[None]:
    def store(n: int) -> Frame:
        text = f'concat("{"x" * 1000}", to_string(I))'
        program = f"insert doc(I, S) <- thousand(L), L < 200, I = {n * 200} + L, S = {text}"
        return noisy.client.request("execute", program=program)

    def is_stored(reply: Frame) -> bool:
        return reply["type"] == "result" and not reply.get("errors")

    yield
    writes = itertools.count()
    for _ in noisy.rounds():
        expect_refusal(next(itertools.dropwhile(is_stored, map(store, writes))), "resource_exhausted")
        noisy.client.execute(".rel drop doc")
        wait_until(lambda: is_stored(store(next(writes))), "room in the emptied graph", timeout=10)


@dataclass(frozen=True)
class Phase:
    run: Callable[[Noisy], Iterator[None]]
    config: Callable[[float], Mapping[str, object]] = field(default=lambda _: {})  # By the scale.
    fills_its_graph: bool = False


def cap(name: str, megabytes: int) -> Callable[[float], Mapping[str, object]]:
    return lambda scale: {f"storage.performance.{name}": max(10 * MB, round(megabytes * MB * scale))}


PHASES = {
    "quiet": Phase(quiet),
    "fan-out": Phase(fan_out),
    "reads": Phase(reads),
    "crowd": Phase(crowd),
    "bulk": Phase(bulk, lambda _: {"storage.persist.max_wal_size_bytes": LOG_BYTES}),
    "slow-queries": Phase(slow_queries),
    "slow-writes": Phase(slow_writes),
    "slow-write-here": Phase(slow_write_here),
    "view-cap": Phase(view_cap, cap("max_view_memory_bytes", 100)),
    "warmed": Phase(warmed),
    "graph-cap": Phase(graph_cap, cap("max_graph_memory_bytes", 100), fills_its_graph=True),
}
