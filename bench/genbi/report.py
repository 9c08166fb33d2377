"""Judges the runs, and sums them up by category."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from genbi.play import Run

ALWAYS_FATAL = ("delta_divergence", "subscription_error")
TOTAL = "all"

_TIMES = {
    "reply": "ack_us",
    "insert": "delta_insert_us",
    "retract": "delta_retract_us",
    "ask again": "requery_us",
    "ask cold": "initial_query_us",
}


def failures(runs: Sequence[Run], strict: bool) -> Counter[str]:
    statuses = Counter(check.status for run in runs for check in run.checks)
    found = Counter({name: n for name, n in statuses.items() if strict or name in ALWAYS_FATAL})
    del found["pass"]
    found["bad_delta"] = sum(len(run.bad_deltas) for run in runs) if strict else 0
    found["nothing_checked"] = sum(not run.checks for run in runs) if strict else 0
    return +found


def _percentiles(samples: list[int]) -> dict[str, int]:
    ordered = sorted(samples)
    ranks = {f"p{share}": ordered[math.ceil(len(ordered) * share / 100) - 1] for share in (50, 95)}
    return {"n": len(ordered), **ranks, "max": ordered[-1]}


def _sum_up(runs: Sequence[Run]) -> dict[str, Any]:
    checks = [check for run in runs for check in run.checks]
    samples: defaultdict[str, list[int]] = defaultdict(list)
    for run in runs:
        for measure, values in run.samples.items():
            samples[measure] += values
        for measure, value in (run.memory | {"facts": run.facts}).items():
            samples[measure].append(value)
    return {
        "checks": Counter(check.status for check in checks),
        "checks_after_retraction": Counter(check.status for check in checks if check.after_retraction),
        "mutations": sum(run.mutations for run in runs),
        "converged_mutations": sum(run.converged_mutations for run in runs),
        "load_statements": sum(run.load_statements for run in runs),
        "measures": {measure: _percentiles(values) for measure, values in samples.items()},
    }


def summary(runs: Sequence[Run]) -> dict[str, Any]:
    categories = dict.fromkeys(run.category for run in runs)
    by_category = {each: _sum_up([run for run in runs if run.category == each]) for each in categories}
    return {"categories": by_category, TOTAL: _sum_up(runs)}


def _passed(statuses: Counter[str]) -> str:
    return f"{statuses['pass']}/{statuses.total()}"


def run_lines(run: Run) -> list[str]:
    lines = [f"{run.scenario:40}{_passed(Counter(check.status for check in run.checks)):>8} checks"]
    for check in run.checks:
        if check.status != "pass":
            lines.append(f"  {check.status} in {check.phase}, {check.name}: {check.detail}".rstrip(",: "))
    return lines + [f"  bad_delta: {text}" for text in run.bad_deltas]


def _cells(figures: Mapping[str, Any]) -> list[str]:
    def show(measure: str, rank: str, unit: int, digits: int) -> str:
        found = figures["measures"].get(measure)
        return f"{found[rank] / unit:,.{digits}f}" if found else "-"

    return [
        _passed(figures["checks"]),
        show("facts", "max", 1, 0),
        *(show(measure, "p50", 1000, 2) for measure in _TIMES.values()),
        show("rss_after_load_kb", "max", 1024, 0),
        show("peak_rss_kb", "max", 1024, 0),
    ]


def table(summed: Mapping[str, Any]) -> list[str]:
    total = summed[TOTAL]
    rows = [("category", ["checks", "facts", *_TIMES, "loaded MB", "peak MB"])]
    rows += [(name, _cells(each)) for name, each in [*summed["categories"].items(), (TOTAL, total)]]
    width = max(len(name) for name, _ in rows)
    lines = [name.ljust(width) + "".join(cell.rjust(10) for cell in cells) for name, cells in rows]
    lines.append("Medians in ms: from a write to its reply and its last delta, and of asking every question.")
    for title, measure in _TIMES.items():
        if found := total["measures"].get(measure):
            p95_ms, worst_ms = found["p95"] / 1000, found["max"] / 1000
            lines.append(f"{title}: {found['n']} samples, p95 {p95_ms:.2f}, worst {worst_ms:.2f}")
    lines.append(
        f"{total['converged_mutations']} of {total['mutations']} mutations converged; "
        f"{_passed(total['checks_after_retraction'])} checks passed after a loss of rows."
    )
    return lines
