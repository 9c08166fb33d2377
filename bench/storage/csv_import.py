"""`entail import` beside the sqlite3 shell's `.import` into a table with a primary key."""

import argparse
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measures import fresh_server, judge

from kit.server import BINARY

NAMES = 100_000
TABLE = "CREATE TABLE sale(id INTEGER PRIMARY KEY, customer TEXT, amount REAL, count INTEGER)"

Sums = tuple[int, ...]


def write_file(path: Path, rows: int, *, scattered: bool) -> Sums:
    dice = random.Random(1)
    ids = list(range(rows))
    if scattered:
        dice.shuffle(ids)
    with path.open("w") as file:
        file.write("id,customer,amount,count\n")
        bits = dice.getrandbits
        file.writelines(f"{n},customer {bits(30) % NAMES},{bits(20) / 100:.2f},{n % 50}\n" for n in ids)
    return rows, sum(n % 50 for n in ids)


def timed(*command: str | Path, env: dict[str, str] | None = None) -> float:
    start = time.monotonic()
    subprocess.run(command, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - start


def run_entail(path: Path, *, keyed: bool) -> tuple[float, Sums]:
    with fresh_server({"storage.performance.query_timeout_ms": 0}, notify="all") as server:
        env = {"ENTAIL_URL": server.url, "ENTAIL_API_KEY": server.api_key}
        secs = timed(BINARY, "import", "sale", path, "--quiet", *(["--key", "id"] if keyed else []), env=env)
        client = server.connect()
        client.start("execute", program="sums(count<Id>, sum<N>) <- sale(Id, _, _, N)\n?sums(Rows, Total)")
        sums = tuple(client.reply(timeout=600)["rows"][0])
        server.kill()
    return secs, sums


def run_sqlite(path: Path) -> tuple[float, Sums]:
    database = path.with_suffix(".db")
    secs = timed("sqlite3", database, TABLE, f'.import --csv --skip 1 "{path}" sale')
    sums = subprocess.check_output(["sqlite3", database, "SELECT count(*), sum(count) FROM sale"], text=True)
    database.unlink()
    return secs, tuple(map(int, sums.split("|")))


def compare(path: Path, expected: Sums, rounds: int) -> list[float]:
    """The median seconds of sqlite3, Entail, and Entail with a key."""
    results = [
        [run_sqlite(path), run_entail(path, keyed=False), run_entail(path, keyed=True)] for _ in range(rounds)
    ]
    if any(sums != expected for result in results for _, sums in result):
        sys.exit(f"FAILED: the rows and their sum should be {expected}: {results}")
    return [statistics.median(secs for secs, _ in runs) for runs in zip(*results, strict=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    verdicts = []
    for order in ["rising", "scattered"]:
        with tempfile.TemporaryDirectory(dir=BINARY.parent) as directory:
            path = Path(directory) / "sales.csv"
            expected = write_file(path, options.rows, scattered=order == "scattered")
            sqlite, plain, keyed = compare(path, expected, options.rounds)
        print(f"{options.rows:,} rows, {order} ids: sqlite3 {sqlite:.2f} s")
        for name, secs in [("entail", plain), ("entail --key id", keyed)]:
            verdicts.append(
                judge(f"  {name} {secs:.2f} s, {secs / sqlite:.2f} times as long", secs <= sqlite)
            )
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
