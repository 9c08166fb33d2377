"""A source of Postgres: its first copy, a backlog, the time to a delta, and large transactions."""

import argparse
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from measures import cpu_secs, fresh_server, judge, resident_bytes, summary

from kit import BINARY, Client, Server, wait_until
from kit.postgres import Postgres, Sql, lose_slots, postgres_program, source_of

TABLE = """DROP TABLE IF EXISTS tickets; CREATE TABLE tickets (id bigint PRIMARY KEY, owner int NOT NULL,
    state text NOT NULL, title text NOT NULL, changed timestamptz NOT NULL)"""
FILL = """INSERT INTO tickets SELECT n, n % 5000, (ARRAY['new', 'open', 'done'])[n % 3 + 1], 'Ticket ' || n,
    now() - n * interval '1.001 ms' FROM generate_series(1, {rows}) n"""
CREATE = ".source create app postgres $url tables tickets"
STREAM_ROWS = 100_000
LONG_SECS = 600
SETTLE_SECS = 8  # The allocator gives back free pages within about five.


@dataclass
class Bench:
    sql: Sql
    server: Server
    client: Client
    scratch: Path

    def catch_up(self, position: str) -> None:
        self.client.start("execute", program="?source_status(S, _, _, _)", wait_for={"app": position})
        reply = self.client.reply(LONG_SECS)
        assert reply["type"] == "result", reply

    def follow(self) -> None:
        self.client.execute(CREATE, params={"url": self.sql.url})
        self.catch_up("0/1")

    def count(self) -> int:
        return int(next(row[3] for row in self.client.rows(".catalog") if row[0] == "tickets"))


@contextmanager
def prepared(postgres: Postgres, rows: int) -> Iterator[Bench]:
    config = {"storage.performance.query_timeout_ms": 0}
    with postgres.connect() as sql, tempfile.TemporaryDirectory(dir=BINARY.parent) as scratch:
        sql.run(f"{TABLE}; {FILL.format(rows=rows)}")
        sql.run("VACUUM FREEZE tickets")
        sql.run("CHECKPOINT")
        with fresh_server(config) as server:
            yield Bench(sql, server, server.connect(notify="none"), Path(scratch))
        lose_slots(sql)


def timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def run(program: str, *arguments: object) -> None:
    subprocess.run([str(postgres_program(program)), *map(str, arguments)], check=True, capture_output=True)


def first_copy(postgres: Postgres, options: argparse.Namespace) -> bool:
    with prepared(postgres, options.rows) as bench:
        command = f"\\copy tickets to '{bench.scratch / 'tickets'}'"
        plain = min(timed(lambda: run("psql", bench.sql.url, "-c", command)) for _ in range(2))
        with bench.server.connect(notify="none") as admin:
            began = time.monotonic()
            admin.start("execute", program=CREATE, params={"url": bench.sql.url})
            wait_until(lambda: bench.client.rows(".source list"), "the source")
            bench.catch_up("0/1")
            ours = time.monotonic() - began
        assert bench.count() == options.rows
        print(f"{options.rows} rows: COPY to a file {plain:.2f} s, the first copy {ours:.2f} s", end="")
        print(f" with {cpu_secs(bench.server):.2f} s of the server's CPU")
    return judge(f"The first copy takes {ours / plain:.2f} times as long, of at most 2", ours <= 2 * plain)


def backlog(postgres: Postgres, options: argparse.Namespace) -> bool:
    with prepared(postgres, STREAM_ROWS) as bench:
        sql, server = bench.sql, bench.server
        bench.follow()
        slot = source_of(bench.client)["slot"]
        server.stop()
        sql.run(f"SELECT pg_copy_logical_replication_slot('{slot}', 'plain')")
        sql.run("SET synchronous_commit = off")
        sql.run(
            f"DO $$ BEGIN FOR n IN 1..{options.transactions} LOOP UPDATE tickets SET owner = n % 5000, "
            f"changed = clock_timestamp() WHERE id = n::bigint * 7919 % {STREAM_ROWS} + 1; COMMIT; "
            "END LOOP; END $$"
        )
        sql.run("CHECKPOINT")
        end = sql.position()
        reading = ("-d", sql.url, "-S", "plain", "--start", "-E", end, "-f", "/dev/null", "-F", 0)
        plain = timed(
            lambda: run("pg_recvlogical", *reading, "-oproto_version=1", f"-opublication_names={slot}")
        )
        began = time.monotonic()  # With the server's start.
        bench.client = server.start().connect(notify="none")
        bench.catch_up(end)
        ours = time.monotonic() - began
        assert "copies its tables" not in server.log
        rate, plain_rate = options.transactions / ours, options.transactions / plain
        print(
            f"Of {options.transactions} transactions, pg_recvlogical reads {plain_rate:.0f} a second",
            end="",
        )
        print(f", and Entail applies {rate:.0f} with {cpu_secs(server):.2f} s of CPU")
    return judge(f"That is {plain / ours:.2f} of its rate, of at least 0.8", plain / ours >= 0.8)


def latency(postgres: Postgres, options: argparse.Namespace) -> bool:
    """From just before each commit, by Postgres's clock, until the subscriber has read the row."""
    with prepared(postgres, STREAM_ROWS) as bench:
        bench.follow()
        client, script = bench.client, bench.scratch / "update.sql"
        client.execute('+reopened(I, At) <- tickets{id: I, state: "reopened", changed: At}')
        client.subscribe("s", "?reopened(I, At)")
        script.write_text(
            f"\\set id random(1, {STREAM_ROWS})\n"
            "UPDATE tickets SET state = 'reopened', changed = clock_timestamp() WHERE id = :id\n"
        )
        load = (
            "-n",
            "-M",
            "prepared",
            "-c",
            4,
            "-R",
            options.rate,
            "-T",
            options.secs,
            "-f",
            script,
            bench.sql.url,
        )
        writer = threading.Thread(target=run, args=("pgbench", *load))
        samples: list[float] = []
        cpu = cpu_secs(bench.server)
        writer.start()
        while writer.is_alive():
            try:
                rows = client.push("s", 0.5)["inserted"]
            except TimeoutError:
                continue
            now_ms = time.time() * 1000
            samples += [now_ms - changed for _, changed in rows]
        assert len(samples) > 0.9 * options.rate * options.secs, f"only {len(samples)} rows came"
        p99, text = summary(samples)
        share = (cpu_secs(bench.server) - cpu) / options.secs
        print(f"At {options.rate} a second, from an UPDATE to its delta: {text}, on {share:.2f} cores")
    return judge("p99 under 10 ms", p99 < 10)


def large_transaction(bench: Bench, what: str, statement: str) -> bool:
    """What the rows take is the size at which the server settles afterwards."""
    server, process = bench.server, Path(f"/proc/{bench.server.process.pid}")
    other = server.connect("other", notify="none")
    (process / "clear_refs").write_text("5")  # Resets the peak.
    bench.sql.run(statement)
    applying = threading.Thread(target=bench.catch_up, args=[bench.sql.position()])
    began = time.monotonic()
    waits: list[float] = []
    applying.start()
    while applying.is_alive():
        waits.append(1000 * timed(lambda: other.execute(f"+beat({time.time_ns()})")))
        time.sleep(0.005)
    took = time.monotonic() - began
    time.sleep(SETTLE_SECS)
    peak = int((process / "status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    stored = resident_bytes(server)
    assert server.log.count("copies its tables") == 1
    print(
        f"One {what} of {bench.count()} rows took {took:.1f} s. The server had at most {peak / 1e6:.0f} MB,"
    )
    print(f"and then {stored / 1e6:.0f} MB. Another graph's writes meanwhile: {summary(waits)[1]}")
    return judge(f"{(peak - stored) / 1e6:.0f} MB beyond the rows, of at most 256", peak - stored <= 256e6)


def large(postgres: Postgres, options: argparse.Namespace) -> bool:
    with prepared(postgres, 0) as bench:
        bench.follow()
        bench.server.connect().execute(".kg create other")
        inserted = large_transaction(bench, "INSERT", FILL.format(rows=options.rows))
        assert bench.count() == options.rows
        return large_transaction(bench, "UPDATE", "UPDATE tickets SET owner = owner + 1") and inserted


def main() -> int:
    parts = {"copy": first_copy, "backlog": backlog, "latency": latency, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--transactions", type=int, default=300_000)
    parser.add_argument("--rate", type=int, default=1000)
    parser.add_argument("--secs", type=int, default=20)
    options = parser.parse_args()
    with Postgres(fsync="on", shared_buffers="256MB", max_wal_size="4GB", autovacuum="off") as postgres:
        verdicts = [parts[name](postgres, options) for name in options.only or parts]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
