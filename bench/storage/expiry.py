"""What a million pending expiries cost an idle server, how late a delta comes, and what a flood holds up."""

import argparse
import random
import sys
import time

from measures import fresh_server, idle_share, judge, now_ms, resident_bytes, summary

from kit import Client

ROWS_PER_WRITE = 10_000
HOUR_MS = 3_600_000
IDLE_LIMIT = 0.005  # Of a core.
PROBES_PER_SEC = 200
LATENESS_LIMIT_MS = 10
STALL_LIMIT_MS = 100


def load(client: Client, pending: int) -> None:
    dice = random.Random(1)
    start = int(now_ms()) + HOUR_MS
    for first in range(0, pending, ROWS_PER_WRITE):
        jobs = range(first, min(first + ROWS_PER_WRITE, pending))
        client.execute(f"+lease[{','.join(f'({job},{start + dice.randrange(HOUR_MS)})' for job in jobs)}]")


def time_expiries(client: Client, pending: int, secs: int) -> list[float]:
    """Some of the pending leases are cut short, to end at random times."""
    dice = random.Random(2)
    jobs = dice.sample(range(pending), min(pending, secs * PROBES_PER_SEC))
    client.execute(f"+watched[{','.join(map(str, jobs))}]\n+free(Job) <- watched(Job), !lease(Job, _)")
    client.subscribe("free", "?free(Job)")
    start = int(now_ms()) + 1000
    due = {job: start + dice.randrange(secs * 1000) for job in jobs}
    client.execute(f"+lease[{','.join(f'({job},{until})' for job, until in due.items())}]")
    lateness: list[float] = []
    while due:
        delta = client.push("free")
        came = now_ms()
        if delta["retracted"] or any(job not in due or came < due[job] for (job,) in delta["inserted"]):
            sys.exit(f"FAILED: a wrong or early delta: {delta}")
        lateness.extend(came - due.pop(job) for (job,) in delta["inserted"])
    client.execute(".unsubscribe free")
    return lateness


def time_write(client: Client, number: int) -> float:
    began = time.monotonic()
    client.execute(f"-pulse({number - 1})\n+pulse({number})")
    return (time.monotonic() - began) * 1000


def time_flood(client: Client, lead_secs: float) -> tuple[float, list[float]]:
    """Moves every lease to one instant, and times small writes from then until the last has gone."""
    due = int(now_ms() + lead_secs * 1000)
    client.execute(f"insert lease(Job, {due}) <- lease(Job, _)")
    client.execute(".compact")
    if now_ms() > due:
        sys.exit("FAILED: the flood began before it was set up")
    time.sleep((due - now_ms()) / 1000)
    writes: list[float] = []
    while "tuples: 0)" not in next(line for line in client.messages(".rel") if " lease " in line):
        writes.append(time_write(client, len(writes)))
    return (now_ms() - due) / 1000, writes or [0]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pending", type=int, default=1_000_000)
    parser.add_argument("--secs", type=int, default=10, help="how long expiries are timed")
    options = parser.parse_args()
    with fresh_server({}) as server:
        client = server.connect(notify="none")
        client.execute("+lease(job: int, until: timestamp)\n.key lease(job)\n.expire lease until")
        empty, empty_bytes = idle_share(server), resident_bytes(server)
        began = time.monotonic()
        load(client, options.pending)
        load_secs = time.monotonic() - began
        idle = idle_share(server)
        each = (resident_bytes(server) - empty_bytes) / options.pending
        print(f"{options.pending} pending: loaded in {load_secs:.1f} s, {each:.0f} bytes each")
        holds = judge(f"idle: {idle:.2%} of a core, and {empty:.2%} with none pending", idle < IDLE_LIMIT)

        print(f"a plain write, for scale: {summary([time_write(client, n) for n in range(1000)])[1]}")
        p99, text = summary(time_expiries(client, options.pending, options.secs))
        holds &= judge(f"from a row's time to its delta: {text}", p99 < LATENESS_LIMIT_MS)

        secs, writes = time_flood(client, 2 + load_secs)
        p99, text = summary(writes)
        holds &= judge(f"all at once: gone in {secs:.1f} s; a write meanwhile: {text}", p99 < STALL_LIMIT_MS)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
