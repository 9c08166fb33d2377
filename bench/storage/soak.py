"""Data of one size, under fresh strings, connections and subscriptions: memory and disk must not grow."""

import argparse
import sys
import time

from measures import disk_bytes, fresh_server, judge, resident_bytes

from kit import Client

TICKETS = 20_000
OWNERS = 200
REPLACED_PER_WRITE = 20
WRITES_PER_VISITOR = 10
GROWTH_LIMIT = 0.05

RULES = """
+load(Owner, count<Id>, max<Label>) <- ticket(Id, Owner, _), Label = upper(Id)
+above(A, B) <- reports(A, B)
+above(A, C) <- above(A, B), reports(B, C)
"""


def tickets(first: int, count: int) -> str:
    rows = (
        f'("ticket-{n:012}", {n % OWNERS}, "text of ticket {n:040}")' for n in range(first, first + count)
    )
    return f"ticket[{', '.join(rows)}]"


def visit(visitor: Client, number: int) -> None:
    """Each visitor brings a shape, constants and a session rule that nobody has used before."""
    owner = number % OWNERS
    visitor.subscribe("load", f'?load({owner}, N, Last), Last != "{number}"')
    visitor.subscribe("chain", f"?above({owner}, Boss), !never{number}(Boss)")
    visitor.execute(f'mine{number}(concat(Id, "/", {number})) <- ticket(Id, {owner}, _)')
    if len(visitor.rows(f"?mine{number}(X)")) != TICKETS // OWNERS:
        sys.exit("FAILED: a wrong answer")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--secs", type=float, default=1200)
    parser.add_argument("--rate", type=float, default=100, help="writes a second")
    options = parser.parse_args()

    # A quarter of the run is warm-up. Both figures rise and fall, so a quarter is judged by its peak.
    peaks = [[0, 0] for _ in range(4)]
    with fresh_server({"storage.persist.max_wal_size_bytes": 4 << 20}) as server:
        writer = server.connect(notify="none")
        writer.execute(RULES + "".join(f"+reports({n}, {n // 2})\n" for n in range(1, OWNERS)))
        for first in range(0, TICKETS, 5000):
            writer.execute(f"+{tickets(first, 5000)}")
        visitors: list[Client] = []
        began = time.monotonic()
        writes = 0
        while (elapsed := time.monotonic() - began) < options.secs:
            time.sleep(max(0.0, writes / options.rate - elapsed))
            oldest = writes * REPLACED_PER_WRITE
            writer.execute(
                f"-{tickets(oldest, REPLACED_PER_WRITE)}\n+{tickets(oldest + TICKETS, REPLACED_PER_WRITE)}"
            )
            writes += 1
            if writes % WRITES_PER_VISITOR != 0:
                continue
            visitors.append(server.connect(notify="none"))
            visit(visitors[-1], writes // WRITES_PER_VISITOR)
            if len(visitors) > 20:
                visitors.pop(0).close()
            peak = peaks[int(4 * elapsed / options.secs)]
            peak[:] = max(peak[0], resident_bytes(server)), max(peak[1], disk_bytes(server))

    print(
        f"{writes} writes, {2 * writes * REPLACED_PER_WRITE} fresh strings, "
        f"{writes // WRITES_PER_VISITOR} connections"
    )
    holds = True
    for index, name in enumerate(("memory", "disk")):
        growth = peaks[3][index] / peaks[1][index] - 1
        sizes = ", ".join(f"{peak[index] / 1e6:.1f}" for peak in peaks)
        holds &= judge(
            f"{name} peaks by quarter: {sizes} MB; growth after warm-up {growth:+.1%}", growth < GROWTH_LIMIT
        )
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
