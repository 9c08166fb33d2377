"""The workloads: their rules, and the files that every arm reads. README.md gives the formats."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import inputs
from inputs import Database, Row

ROWS_PER_LOAD = 10_000
ROWS_PER_BATCH = 1000

# A row's hash is the product of its columns, each plus its offset, modulo a prime.
OFFSETS = (1_000_003, 998_244_353, 754_974_721)
MODULUS = 2_147_483_647


@dataclass(frozen=True)
class Workload:
    generate: inputs.Generator
    rules: str
    result: str  # A body, of which each solution is a row of the result.
    columns: tuple[str, ...]
    updates: int = 1000  # Single inserts, and as many deletes.
    batches: int = 5  # Of deletes, and as many of inserts.


WORKLOADS = {
    "closure": Workload(
        inputs.closure,
        """
+reach(X, Y) <- edge(X, Y)
+reach(X, Z) <- reach(X, Y), edge(Y, Z)
""",
        "reach(X, Y)",
        ("X", "Y"),
        updates=200,
        batches=1,
    ),
    "same-generation": Workload(
        inputs.same_generation,
        """
+same(X, Y) <- parent(P, X), parent(P, Y), X != Y
+same(X, Y) <- parent(A, X), same(A, B), parent(B, Y)
""",
        "same(X, Y)",
        ("X", "Y"),
    ),
    "shortest-paths": Workload(
        inputs.shortest_paths,
        """
+distance(S, S, 0) <- source(S)
+distance(S, B, min<D>) <- distance(S, A, Before), road(A, B, Length), D = Before + Length
""",
        "distance(S, N, D)",
        ("S", "N", "D"),
    ),
    "points-to": Workload(
        inputs.points_to,
        """
+points(V, O) <- address(V, O)
+points(V, O) <- assign(V, W), points(W, O)
+points(V, O) <- load(V, P), points(P, Q), points(Q, O)
+points(Q, O) <- store(P, W), points(P, Q), points(W, O)
""",
        "points(V, O)",
        ("V", "O"),
    ),
    "triangles": Workload(inputs.triangles, "", "edge(A, B), edge(B, C), edge(A, C)", ("A", "B", "C")),
    "revenue": Workload(
        inputs.revenue,
        """
+revenue(Region, Category, sum<Amount>) <- sale(_, C, P, Amount), customer(C, Region), product(P, Category)
""",
        "revenue(Region, Category, Total)",
        ("Region", "Category", "Total"),
    ),
    "permissions": Workload(
        inputs.permissions,
        """
+within(U, G) <- member(U, G)
+within(U, P) <- within(U, G), subgroup(G, P)
+denied(U, D) <- within(U, G), deny(G, D)
+may_read(U, D) <- within(U, G), allow(G, D), !denied(U, D)
""",
        "may_read(U, D)",
        ("U", "D"),
    ),
}


def row_hash(columns: tuple[str, ...]) -> str:
    """An expression that IQL and SQL read alike."""
    first, *others = (f"({column} + {offset})" for column, offset in zip(columns, OFFSETS, strict=False))
    return first + "".join(f" * {factor} % {MODULUS}" for factor in others)


def step(kind: str, sign: str, relation: str, rows: list[Row]) -> str:
    return f"{kind} {sign}{relation} " + " ".join(",".join(map(str, row)) for row in rows)


def move(rng: random.Random, count: int, source: list[Row], target: list[Row]) -> list[Row]:
    moved = []
    for _ in range(count):
        k = rng.randrange(len(source))
        source[k], source[-1] = source[-1], source[k]
        moved.append(source.pop())
    target += moved
    return moved


def steps(rng: random.Random, database: Database, updates: int, batches: int) -> Iterator[str]:
    """Every insert is of a row that is absent, and every delete of one that is present."""
    yield "memory empty"
    for relation, facts in database.items():
        for start in range(0, len(facts.loaded), ROWS_PER_LOAD):
            yield step("load", "+", relation, facts.loaded[start : start + ROWS_PER_LOAD])
    yield "memory loaded"
    yield "first"
    yield "memory evaluated"

    changing = [relation for relation, facts in database.items() if facts.spare]
    sizes = [len(database[relation].loaded) for relation in changing]
    for relation in rng.choices(changing, sizes, k=updates):
        facts = database[relation]
        yield step("insert", "+", relation, move(rng, 1, facts.spare, facts.loaded))
        yield step("delete", "-", relation, move(rng, 1, facts.loaded, facts.spare))
    yield "memory updated"

    largest = changing[sizes.index(max(sizes))]
    facts = database[largest]
    count = min(ROWS_PER_BATCH, len(facts.loaded) // 4)
    for _ in range(batches):
        yield step("batch-delete", "-", largest, move(rng, count, facts.loaded, facts.spare))
        yield step("batch-insert", "+", largest, move(rng, count, facts.spare, facts.loaded))
    yield "memory finished"


def write_input(name: str, directory: Path, scale: float, updates: int, batches: int) -> int:
    """Returns the number of facts that are loaded."""
    workload, rng = WORKLOADS[name], random.Random(name)
    database = workload.generate(rng, scale)
    directory.mkdir(parents=True, exist_ok=True)
    digest = f"+digest(count<Hash>, sum<Hash>) <- {workload.result}, Hash = {row_hash(workload.columns)}\n"
    (directory / "rules.iql").write_text(workload.rules.lstrip() + digest)
    with (directory / "steps.txt").open("w") as file:
        file.writelines(line + "\n" for line in steps(rng, database, updates, batches))
    return sum(len(facts.loaded) for facts in database.values())
