"""Memory, load time and restart time at two sizes, and what a checkpoint does to a delta's latency."""

import argparse
import sys
import time
from dataclasses import dataclass

from measures import fresh_server, judge, resident_bytes

from kit import Client
from kit.server import Server

ROWS_PER_WRITE = 10_000
GROWTH_LIMIT = 12
PROBES = 3000


@dataclass
class Figures:
    memory: float
    load_secs: float
    restart_secs: float


def load(client: Client, facts: int, ordered: bool) -> float:
    """Only the server's time counts."""
    stride = 1 if ordered else 48271
    secs = 0.0
    for first in range(0, facts, ROWS_PER_WRITE):
        rows = ",".join(f"({n * stride % 2147483647},{n})" for n in range(first, first + ROWS_PER_WRITE))
        began = time.monotonic()
        client.execute(f"+pair[{rows}]")
        secs += time.monotonic() - began
    return secs


def probe(client: Client, number: int) -> float:
    began = time.monotonic()
    client.execute(f"-pulse({number - 1})\n+pulse({number})")
    if client.push("pulse")["inserted"] != [[number]]:
        sys.exit("FAILED: a wrong delta")
    return time.monotonic() - began


def p99_ms(samples: list[float]) -> float:
    return sorted(samples)[len(samples) * 99 // 100] * 1000


def checkpoint_spares_deltas(server: Server) -> bool:
    """Spells with and without a checkpoint take turns, so that the machine's noise falls on both."""
    client = server.connect(notify="none")
    admin = server.connect(notify="none")
    client.subscribe("pulse", "?pulse(N)")
    quiet: list[float] = []
    busy: list[float] = []
    while len(busy) < PROBES:
        admin.start("execute", program=".compact")
        while True:
            busy.extend([probe(client, len(quiet) + len(busy) + n) for n in range(50)])
            try:
                admin.reply(timeout=0.0001)
                break
            except TimeoutError:
                continue
        quiet.extend([probe(client, len(quiet) + len(busy) + n) for n in range(len(busy) - len(quiet))])
    return judge(
        f"write-to-delta p99: {p99_ms(quiet):.2f} ms, and {p99_ms(busy):.2f} ms during a checkpoint",
        p99_ms(busy) < 2 * p99_ms(quiet),
    )


def measure(server: Server, facts: int, ordered: bool) -> Figures:
    empty = resident_bytes(server)
    client = server.connect(notify="none")
    load_secs = load(client, facts, ordered)
    client.execute(".compact")
    loaded = resident_bytes(server) - empty
    server.stop()
    began = time.monotonic()
    server.start()
    restart_secs = time.monotonic() - began
    if f"tuples: {facts})" not in server.connect().messages(".rel")[1]:
        sys.exit("FAILED: facts are missing")
    restarted = resident_bytes(server) - empty
    print(
        f"{facts} facts: loaded in {load_secs:.2f} s, restarted in {restart_secs:.2f} s; "
        f"{loaded / facts:.1f} bytes each after the load, {restarted / facts:.1f} after the restart"
    )
    return Figures(loaded, load_secs, restart_secs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--facts", type=int, default=10_000_000, help="the larger size; the other is a tenth")
    parser.add_argument("--ordered", action="store_true", help="load rising keys, not scattered ones")
    args = parser.parse_args()
    facts = args.facts
    with fresh_server({}) as server:
        small = measure(server, facts // 10, args.ordered)
    with fresh_server({}) as server:
        large = measure(server, facts, args.ordered)
        holds = checkpoint_spares_deltas(server)
    for name in ("memory", "load_secs", "restart_secs"):
        growth = getattr(large, name) / getattr(small, name)
        holds &= judge(f"{name} grows {growth:.1f} times", growth <= GROWTH_LIMIT)
    holds &= judge(f"{large.memory / facts:.1f} bytes a fact", large.memory / facts < 32)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
