"""The Markdown tables of a run: one for each workload, and the targets."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from arms import Run, percentile

LABELS = {
    "entail": "Entail, maintained",
    "differential": "Differential Dataflow",
    "entail-cold": "Entail, cold",
    "duckdb": "DuckDB",
    "sqlite": "SQLite",
}

# Figures by name: times in nanoseconds, memory in KiB.
Figures = dict[str, float]
TIMES = (
    "load",
    "first",
    "insert p50",
    "insert p99",
    "delete p50",
    "delete p99",
    "batch insert",
    "batch delete",
)
SIZES = ("held", "peak")


def figures_of(run: Run, clock: str) -> Figures:
    times = run.cpu_ns if clock == "cpu" else run.wall_ns
    figures: Figures = {"load": sum(times["load"]), "first": times["first"][0]}
    for kind in ("insert", "delete"):
        if kind in times:
            figures |= {f"{kind} p{percent}": percentile(times[kind], percent) for percent in (50, 99)}
        if f"batch-{kind}" in times:
            figures[f"batch {kind}"] = percentile(times[f"batch-{kind}"], 50)
    # The floor of one page keeps the ratios of a tiny run finite.
    empty = run.resident_kib["empty"]
    figures["peak"] = max(4, max(run.peak_kib.values()) - empty)
    if "updated" in run.resident_kib:
        figures["held"] = max(4, run.resident_kib["updated"] - empty)
    return figures


def duration(ns: float) -> str:
    for size, unit in ((1e3, "µs"), (1e6, "ms")):
        if ns < 999.5 * size:
            return f"{ns / size:.3g} {unit}"
    return f"{ns / 1e9:.3g} s"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def workload_table(arms: dict[str, Figures]) -> str:
    rows = [
        [LABELS[arm]]
        + [duration(figures[name]) if name in figures else "" for name in TIMES]
        + [f"{figures[name] / 1024:.1f} MB" if name in figures else "" for name in SIZES]
        for arm, figures in arms.items()
    ]
    return table(["Arm", *TIMES, *SIZES], rows)


@dataclass(frozen=True)
class Target:
    measure: str
    ours: str
    theirs: str
    figures: tuple[str, ...]
    combine: Callable[[list[float]], float]
    limit: float


P50, P99 = ("insert p50", "delete p50"), ("insert p99", "delete p99")
TARGETS = (
    Target("First evaluation, geometric mean", "entail-cold", "duckdb", ("first",), geometric_mean, 1),
    Target("First evaluation, geometric mean", "entail", "differential", ("first",), geometric_mean, 1),
    Target("First evaluation, geometric mean", "entail-cold", "sqlite", ("first",), geometric_mean, 1),
    Target("Single updates, geometric mean of p50", "entail", "differential", P50, geometric_mean, 0.5),
    Target("Single updates, worst p50 or p99", "entail", "differential", P50 + P99, max, 2),
    Target("Memory held, geometric mean", "entail", "differential", ("held",), geometric_mean, 0.5),
    Target("Peak memory, geometric mean", "entail", "differential", ("peak",), geometric_mean, 0.5),
)


@dataclass(frozen=True)
class Verdict:
    measure: str
    against: str
    ratio: float
    limit: float
    met: bool
    worst: str
    worst_ratio: float


def verdicts(workloads: dict[str, dict[str, Figures]]) -> list[Verdict]:
    """Of the targets whose two arms ran."""
    found = []
    for target in TARGETS:
        ratios = {
            f"{workload}, {name}": arms[target.ours][name] / arms[target.theirs][name]
            for workload, arms in workloads.items()
            for name in target.figures
            if name in arms.get(target.ours, {}) and name in arms.get(target.theirs, {})
        }
        if ratios:
            ratio, worst = target.combine(list(ratios.values())), max(ratios, key=ratios.__getitem__)
            met = ratio <= target.limit
            found.append(
                Verdict(target.measure, target.theirs, ratio, target.limit, met, worst, ratios[worst])
            )
    return found


def verdict_table(found: list[Verdict]) -> str:
    rows = [
        [
            verdict.measure,
            LABELS[verdict.against],
            f"{verdict.ratio:.2f}",
            f"at most {verdict.limit:g}",
            "met" if verdict.met else "MISSED",
            f"{verdict.worst}: {verdict.worst_ratio:.2f}",
        ]
        for verdict in found
    ]
    return table(["Measure", "Peer", "Entail / peer", "Target", "Verdict", "Worst"], rows)
