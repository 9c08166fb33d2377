"""The CPU that analytic queries cost Entail, asked once and first watched, over that of one DuckDB thread."""

import argparse
import importlib
import math
import resource
import site
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from install import duckdb_python
from measures import cpu_secs, fresh_server, judge, resident_bytes

from analytics.questions import QUESTIONS, Question
from analytics.tables import MACROS, Table, tables
from kit import Client, Server
from kit.server import BINARY

T = TypeVar("T")
Rows = Sequence[Sequence[object]]

ASKED_TIMES, WATCHED_TIMES, WORST_TIMES = 1.5, 3, 3
RESIDENT_TIMES, IMPORT_TIMES = 1, 2
DUCKDB_RUNS = 3
TIMEOUT_SECS = 600
SETTINGS = {"storage.performance.query_timeout_ms": 0}


def open_duckdb(tools: Path) -> Any:
    (packages,) = duckdb_python(tools).parents[1].glob("lib/*/site-packages")
    site.addsitedir(str(packages))
    return importlib.import_module("duckdb").connect(config={"threads": 1})


def own_cpu(work: Callable[[], T]) -> tuple[float, T]:
    before = time.process_time()
    result = work()
    return time.process_time() - before, result


def await_idle(server: Server) -> float:
    """Gives the server's CPU time, once what the last request set off has ended."""
    after = cpu_secs(server)
    while True:
        time.sleep(0.02)
        before, after = after, cpu_secs(server)
        if after - before < 0.001:
            return after


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def load(duck: Any, server: Server, client: Client, schema: list[Table], folder: Path) -> bool:
    duck.execute(MACROS)
    env = {"ENTAIL_URL": server.url, "ENTAIL_API_KEY": server.api_key}
    empty_bytes, csv_bytes, theirs, ours = resident_bytes(server), 0, 0.0, 0.0
    for table in schema:
        path = folder / f"{table.name}.csv"
        duck.execute(f"COPY ({table.rows_sql}) TO '{path}'")
        duck.execute(table.create_sql)
        client.execute(table.declaration)
        csv_bytes += path.stat().st_size
        theirs -= time.process_time()
        duck.execute(f"COPY {table.name} FROM '{path}' (HEADER)")
        theirs += time.process_time()
        ours -= await_idle(server) + children_cpu()
        subprocess.run([BINARY, "import", table.name, path, "--quiet"], env=env, check=True)
        ours += await_idle(server) + children_cpu()
    time.sleep(5)  # The allocator takes that long to give back what it has freed.
    resident = (resident_bytes(server) - empty_bytes) / csv_bytes
    print(f"\n{schema[-1].rows:,} sales, and {csv_bytes / 1e6:.0f} MB of CSV in all")
    holds = judge(f"resident, over the CSV: {resident:.2f}", resident <= RESIDENT_TIMES)
    return holds & judge(
        f"importing, {ours:.2f} s of CPU over DuckDB's {theirs:.2f}: {ours / theirs:.1f}",
        ours <= IMPORT_TIMES * theirs,
    )


def comparable(rows: Rows) -> list[list[object]]:
    """JSON gives a decimal as a float, and the two engines round a mean differently."""
    plain = [[float(cell) if isinstance(cell, int | Decimal) else cell for cell in row] for row in rows]
    return sorted(
        plain, key=lambda row: [f"{cell:.9e}" if isinstance(cell, float) else str(cell) for cell in row]
    )


def check(question: Question, rows: Rows, expected: Rows) -> None:
    def agree(ours: object, theirs: object) -> bool:
        if isinstance(ours, float) and isinstance(theirs, float):
            return math.isclose(ours, theirs, rel_tol=1e-12)
        return ours == theirs

    pairs = zip(comparable(rows), comparable(expected), strict=False)
    if len(rows) != len(expected) or not all(all(map(agree, ours, theirs)) for ours, theirs in pairs):
        sys.exit(
            f"FAILED: {question.name} gives {comparable(rows)[:3]}, and DuckDB {comparable(expected)[:3]}"
        )


def cost(server: Server, client: Client, program: str) -> tuple[float, Rows]:
    before = await_idle(server)
    client.start("execute", program=program)
    reply = client.reply(TIMEOUT_SECS)
    if "rows" not in reply or reply.get("errors"):
        sys.exit(f"FAILED: {program} gives {reply}")
    return await_idle(server) - before, reply["rows"]


def ask(duck: Any, server: Server, client: Client, question: Question) -> tuple[float, float]:
    theirs, expected = min(own_cpu(lambda: duck.execute(question.sql).fetchall()) for _ in range(DUCKDB_RUNS))
    if question.rules:
        client.execute(question.rules.replace("\n        +", "\n+"))
    asked, rows = cost(server, client, question.query)
    check(question, rows, expected)
    watched, rows = cost(server, client, f".subscribe s {question.query}")
    check(question, rows, expected)
    client.execute(".unsubscribe s")
    print(
        f"{question.name:40}{len(expected):6}{theirs * 1000:9.1f}{asked * 1000:9.1f}{asked / theirs:7.1f}"
        f"{watched * 1000:9.1f}{watched / theirs:7.1f}",
        flush=True,
    )
    return asked / theirs, watched / theirs


def judge_ratios(what: str, ratios: Sequence[float], target: float) -> bool:
    mean = statistics.geometric_mean(ratios)
    return judge(
        f"{what}: a geometric mean of {mean:.2f}, and at worst {max(ratios):.1f}",
        mean <= target and max(ratios) <= WORST_TIMES * target,
    )


def run_size(sales: int, questions: list[Question], tools: Path) -> bool:
    with (
        open_duckdb(tools) as duck,
        fresh_server(SETTINGS) as server,
        server.connect(notify="none") as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        holds = load(duck, server, client, tables(sales), Path(folder))
        print(f"{'CPU, in ms':40}{'rows':>6}{'DuckDB':>9}{'asked':>9}{'times':>7}{'watched':>9}{'times':>7}")
        asked, watched = zip(*(ask(duck, server, client, question) for question in questions), strict=True)
        server.kill()
    return (
        holds
        & judge_ratios("asked once", asked, ASKED_TIMES)
        & judge_ratios("first watched", watched, WATCHED_TIMES)
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="analytics", description=__doc__)
    parser.add_argument(
        "--sales", type=int, nargs="+", default=[60_000, 600_000], help="rows of the widest table"
    )
    parser.add_argument("--questions", default="", help="only those whose names have this text")
    parser.add_argument(
        "--tools", type=Path, default=BINARY.parent / "peers", help="where DuckDB is installed"
    )
    options = parser.parse_args()
    questions = [question for question in QUESTIONS if options.questions in question.name]
    if not questions or min(options.sales) < 6000:
        parser.error("it takes a question's name, and 6,000 sales or more")
    verdicts = [run_size(sales, questions, options.tools) for sales in options.sales]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
