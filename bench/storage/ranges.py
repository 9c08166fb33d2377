"""What repeated queries by range, prefix and order cost, and how late a delta on the clock comes."""

import argparse
import random
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from measures import cpu_secs, fresh_server, idle_share, judge, now_ms, summary

from kit import Client
from kit.server import Server

ROWS_PER_WRITE = 5000
EPOCH_MS = 1_700_000_000_000
ROUNDS, ASKS_PER_ROUND = 7, 300
RATIO_LIMIT = 3
LATENESS_LIMIT_MS = 10
IDLE_LIMIT = 0.005  # Of a core.

Params = dict[str, int | float | str]
Row = tuple[int | float | str | None, ...]


class Query(NamedTuple):
    name: str
    iql: str
    sql: str  # Empty if SQLite is not asked.
    draw: Callable[[], Params]


def insert(client: Client, relation: str, rows: list[Row]) -> None:
    for first in range(0, len(rows), ROWS_PER_WRITE):
        text = ",".join(map(repr, rows[first : first + ROWS_PER_WRITE]))
        client.execute(f"+{relation}[{text}]".replace("'", '"').replace("None", "null"))


def post_queries(size: int, dice: random.Random) -> list[Query]:
    def span(start: int, step: int) -> Params:
        low = start + step * dice.randrange(size - 20)
        return {"a": low, "b": low + 20 * step}

    def query(name: str, iql: str, sql: str, draw: Callable[[], Params] = dict) -> Query:
        return Query(name, f"?post({iql}", f"SELECT * FROM post {sql}", draw)

    each = "Id, Thread, At, Rank, Name)"
    return [
        query("by key", "$a, Thread, At, Rank, Name)", "WHERE id = :a", lambda: {"a": dice.randrange(size)}),
        query(
            "by another column",
            "Id, $a, At, Rank, Name)",
            "WHERE thread = :a",
            lambda: {"a": dice.randrange(size // 20)},
        ),
        query(
            "a range of ids", f"{each}, Id >= $a, Id < $b", "WHERE id >= :a AND id < :b", lambda: span(0, 1)
        ),
        query(
            "a range of times",
            f"{each}, At >= $a, At < $b",
            "WHERE at >= :a AND at < :b",
            lambda: span(EPOCH_MS, 1000),
        ),
        query(
            "a prefix",
            f"{each}, starts_with(Name, $a) = true",
            "WHERE name >= :a AND name < :a || '~'",
            lambda: {"a": f"n{dice.randrange(size // 20):07}-"},
        ),
        query("the newest 20", "Id, Thread, At:desc, Rank, Name), limit(20)", "ORDER BY at DESC LIMIT 20"),
        query(
            "the first 20 of many ties",
            "Id, Thread, At, Rank:desc, Name), limit(20)",
            "ORDER BY rank DESC, id LIMIT 20",
        ),
        query(
            "20 names after a cursor",
            "Id, Thread, At, Rank, Name:asc), Name > $a, limit(20)",
            "WHERE name > :a ORDER BY name LIMIT 20",
            lambda: {"a": f"n{dice.randrange(size // 40):07}"},
        ),
    ]


def load_posts(client: Client, size: int, dice: random.Random) -> sqlite3.Connection:
    times, names = dice.sample(range(size), size), dice.sample(range(size), size)
    rows: list[Row] = [
        (
            i,
            names[i] % (size // 20),
            EPOCH_MS + 1000 * times[i],
            i % 5,
            f"n{names[i] // 20:07}-{names[i] % 20}",
        )
        for i in range(size)
    ]
    insert(client, "post", rows)
    rival = sqlite3.connect(":memory:")
    rival.execute("CREATE TABLE post (id INTEGER PRIMARY KEY, thread, at, rank, name)")
    rival.executemany("INSERT INTO post VALUES (?, ?, ?, ?, ?)", rows)
    for number, columns in enumerate(["thread", "at", "name", "rank DESC, id"]):
        rival.execute(f"CREATE INDEX post_{number} ON post ({columns})")
    return rival


def load_permissions(client: Client, dice: random.Random) -> list[Query]:
    """Groups nest four deep and folders five, over 5,000 users and 52,000 items."""
    client.execute(".ontology install permissions")
    members: list[Row] = [(f"u{i}", f"t{dice.randrange(400)}") for i in range(5000) for _ in range(2)]
    members += [(f"t{i}", f"d{i % 40}") for i in range(400)] + [(f"d{i}", f"o{i % 4}") for i in range(40)]
    insert(client, "member", members + [(f"o{i}", "all") for i in range(4)])
    folders: list[Row] = [(f"f{i}", f"f{i // 6}") for i in range(1, 2000)]
    insert(client, "inside", folders + [(f"i{i}", f"f{i % 2000}") for i in range(50_000)])
    insert(client, "implies", [("write", "read"), ("own", "write")])
    grants: list[Row] = [
        (f"t{i % 400}", dice.choice(["read", "write"]), f"f{dice.randrange(2000)}", None) for i in range(3000)
    ]
    insert(client, "grant", [*grants, ("all", "read", "f1", None), ("o1", "own", "f2", None)])
    insert(client, "deny", [(f"u{i * 16}", "read", f"f{dice.randrange(2000)}", None) for i in range(300)])

    def draw() -> Params:
        return {"who": f"u{dice.randrange(5000)}", "item": f"i{dice.randrange(50_000)}"}

    return [Query("a permission check", '?can($who, "read", $item)', "", draw)]


def repeat_until_indexed(client: Client, query: Query) -> None:
    for _ in range(4):
        client.execute(query.iql, params=query.draw())
    time.sleep(0.2)
    while dict(client.rows(".metrics")).get("lagging_views"):
        time.sleep(0.05)


def time_round(server: Server, client: Client, query: Query) -> tuple[float, float]:
    """The server's CPU time and the round trip, in microseconds for each query."""
    draws = [query.draw() for _ in range(ASKS_PER_ROUND)]
    cpu, began = cpu_secs(server), time.perf_counter()
    for params in draws:
        client.execute(query.iql, params=params)
    return (cpu_secs(server) - cpu) * 1e6 / len(draws), (time.perf_counter() - began) * 1e6 / len(draws)


def time_rival(client: Client, rival: sqlite3.Connection, query: Query) -> float:
    draws = [query.draw() for _ in range(ASKS_PER_ROUND)]
    began = time.perf_counter()
    answers = [rival.execute(query.sql, params).fetchall() for params in draws]
    micros = (time.perf_counter() - began) * 1e6 / len(draws)
    if sorted(map(tuple, client.rows(query.iql, params=draws[0]))) != sorted(answers[0]):
        sys.exit(f"FAILED: {query.name} does not give SQLite's rows")
    return micros


def time_queries(server: Server, client: Client, size: int) -> bool:
    dice = random.Random(1)
    rival = load_posts(client, size, dice)
    queries = post_queries(size, dice) + load_permissions(client, dice)
    for query in queries:
        repeat_until_indexed(client, query)
    rounds = [[time_round(server, client, query) for query in queries] for _ in range(ROUNDS)]
    holds = True
    for at, query in enumerate(queries):
        cpu, trip = (statistics.median(each[at][part] for each in rounds) for part in range(2))
        ratio = statistics.median(each[at][0] / each[0][0] for each in rounds)
        beside = f"; SQLite in process {time_rival(client, rival, query):.0f} us" if query.sql else ""
        text = (
            f"{query.name}: {cpu:.0f} us of CPU, {ratio:.2f} times by key; round trip {trip:.0f} us{beside}"
        )
        holds &= judge(text, ratio <= RATIO_LIMIT)
    return holds


def time_clock(server: Server, client: Client, secs: int) -> bool:
    """Every post is long past, and a few more come due at random times."""
    dice = random.Random(2)
    client.execute("+due(Id) <- post(Id, _, At, _, _), within_last(At, time_now(), 60000)")
    client.subscribe("due", "?due(Id)")
    idle = idle_share(server)
    holds = judge(f"idle while the last minute is watched: {idle:.2%} of a core", idle < IDLE_LIMIT)
    start = int(now_ms()) + 1000
    due = {-number: start + dice.randrange(secs * 1000) for number in range(1, secs * 100)}
    insert(client, "post", [(post, 0, at, 0, "") for post, at in due.items()])
    lateness: list[float] = []
    while due:
        delta = client.push("due")
        came = now_ms()
        if delta["retracted"] or any(post not in due or came < due[post] for (post,) in delta["inserted"]):
            sys.exit(f"FAILED: a wrong or early delta: {delta}")
        lateness.extend(came - due.pop(post) for (post,) in delta["inserted"])
    p99, text = summary(lateness)
    return judge(f"from a row's time to its delta: {text}", p99 < LATENESS_LIMIT_MS) and holds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--secs", type=int, default=10, help="how long the clock is timed")
    options = parser.parse_args()
    with fresh_server({}) as server:
        client = server.connect(notify="none")
        holds = time_queries(server, client, options.rows)
        holds &= time_clock(server, client, options.secs)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
