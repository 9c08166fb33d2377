"""Adds a column to a million rows under 100 subscribers, none of whom may hear of it."""

import argparse
import sys
import time

from measures import fresh_server, resident_bytes

from kit import Agent, Client

ROWS_PER_WRITE = 10_000
OWNERS = 5_000
QUERIES = (
    "?ticket(I, {n}, D, T)",
    "?ticket{{id: I, owner: {n}}}",
    "?open({n}, I)",
    "?load({n}, N)",
    "?(D:desc, I) <- ticket{{id: I, owner: {n}, due: D}}, limit(20)",
)


def load(client: Client, rows: int) -> None:
    client.execute("+ticket(id: int, owner: int, due: int, title: string)\n.key ticket(id)")
    for first in range(0, rows, ROWS_PER_WRITE):
        ids = range(first, min(first + ROWS_PER_WRITE, rows))
        listed = ",".join(f'({i},{i % OWNERS},{i * 7919 % 10**6},"t{i % 1000}")' for i in ids)
        client.execute(f"+ticket[{listed}]")
    client.execute("+open(O, I) <- ticket(I, O, D, _), D > 1000\n+load(O, count<I>) <- open(O, I)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--subscribers", type=int, default=100)
    arguments = parser.parse_args()
    with fresh_server({}, notify="all") as server:
        client = server.connect()
        load(client, arguments.rows)
        agents = [
            Agent(server.connect(), QUERIES[n % len(QUERIES)].format(n=n))
            for n in range(arguments.subscribers)
        ]
        began = time.monotonic()
        client.execute(".rel alter ticket add note: string?")
        committed = time.monotonic() - began
        # Each subscriber's first push must be for these rows alone.
        fresh = ",".join(f'({arguments.rows + n},{n},{10**6},"new",null)' for n in range(len(agents)))
        client.execute(f"+ticket[{fresh}]")
        for agent in agents:
            push = agent.step(60)
            if (
                push["type"] != "subscription_delta"
                or len(push["inserted"]) != 1
                or len(push["retracted"]) > 1
            ):
                sys.exit(f"FAILED: a subscriber heard of the column: {push}")
        print(f"The column took {committed:.2f} s to commit.")
        print(f"All {len(agents)} subscribers had the next write after {time.monotonic() - began:.2f} s.")
        print(f"The server holds {resident_bytes(server) / 1e6:.0f} MB.")


if __name__ == "__main__":
    main()
