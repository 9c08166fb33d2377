"""How soon quiet tenants get their deltas while one tenant does its worst."""

import argparse
import math
import resource
import sys
from collections import Counter

from measures import fresh_server

from kit import ConnectionClosedError
from tenants.noise import PHASES, Noisy, Phase
from tenants.quiet import RULES, Outcome, QuietTenants, enter_new_graph

LAYOUTS = {"shared": "in one graph", "apart": "in a graph each"}
TIMES_QUIET = 3


def percentile(samples: list[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1] if samples else math.inf


def measure(phase: Phase, shared: bool, options: argparse.Namespace) -> tuple[Outcome, float]:
    """Also gives what the phase's write takes with nothing watched."""
    config = {"http.rate_limit.ws_max_subscriptions": 0, **phase.config(options.scale)}
    with fresh_server(config) as server:
        with server.connect(notify="none") as admin:
            admin.execute(RULES)
            if not shared:
                enter_new_graph(admin, "noisy")
        tenants = QuietTenants(server, options.tenants - 1, not shared, options.rate)
        noisy = Noisy(server, "default" if shared else "noisy", options.secs, options.scale)
        noise, fault = phase.run(noisy), None
        next(noise)
        tenants.start()
        try:
            next(noise, None)
        except (AssertionError, TimeoutError, ConnectionClosedError) as error:
            fault = f"the noisy tenant: {str(error)[:300]}"
        outcome = tenants.stop()
        outcome.fault = outcome.fault or fault
        return outcome, noisy.unwatched_ms


def judge(name: str, outcome: Outcome, bound_ms: float, unwatched_ms: float, may_be_full: bool) -> bool:
    p50, p99, worst = (percentile(outcome.latencies_ms, percent) for percent in (50, 99, 100))
    refusals = Counter(outcome.refusals)
    notes = [f"{count} writes refused as {code}" for code, count in refusals.items()]
    if unwatched_ms > 0:
        needed = ", and needed" if p99 >= bound_ms else ""
        notes.append(f"{unwatched_ms:.0f} ms are allowed for the write itself{needed}")
    verdict = "ok" if p99 < bound_ms + unwatched_ms else "MISSED"
    if outcome.fault is not None or refusals.keys() - ({"resource_exhausted"} if may_be_full else set()):
        verdict = "FAILED"
        notes += [outcome.fault] if outcome.fault is not None else []
    print(
        f"{name:16}{len(outcome.latencies_ms):7}{p50:9.2f}{p99:9.2f}{worst:9.1f}"
        f"{bound_ms + unwatched_ms:8.1f}{percentile(outcome.sent_late_ms, 99):10.2f}{outcome.cores:7.2f}"
        f"  {'; '.join([verdict, *notes])}",
        flush=True,
    )
    return verdict == "ok"


def run_layout(layout: str, options: argparse.Namespace) -> bool:
    shared, holds, bound_ms = layout == "shared", True, options.bound_ms
    print(
        f"\n{options.tenants} tenants {LAYOUTS[layout]}: write to delta, and the generator's own delay, in ms"
    )
    print(f"{'phase':16}{'writes':>7}{'p50':>9}{'p99':>9}{'max':>9}{'bound':>8}{'late p99':>10}{'cores':>7}")
    for name, phase in PHASES.items():
        if name != "quiet" and name not in options.phases:
            continue
        outcome, unwatched_ms = measure(phase, shared, options)
        if name == "quiet" and outcome.latencies_ms:
            bound_ms = max(bound_ms, TIMES_QUIET * percentile(outcome.latencies_ms, 99))
        holds &= judge(name, outcome, bound_ms, unwatched_ms * shared, phase.fills_its_graph and shared)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="tenants", description=__doc__)
    parser.add_argument("--phases", nargs="+", choices=PHASES, default=PHASES, help="quiet always runs")
    parser.add_argument("--layout", choices=LAYOUTS, help="one graph, or a graph each; both by default")
    parser.add_argument("--tenants", type=int, default=100, help="the noisy one included")
    parser.add_argument("--rate", type=float, default=4, help="writes a second of each quiet tenant")
    parser.add_argument("--secs", type=float, default=5, help="how long each noise is repeated")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the noisy tenant's sizes")
    parser.add_argument("--bound-ms", type=float, default=25, help="unless 3 times the quiet p99 is more")
    options = parser.parse_args()
    if options.tenants < 2 or min(options.rate, options.secs) <= 0 or not 0.01 <= options.scale <= 2:
        parser.error("it takes 2 tenants or more, a rate and a time above 0, and a scale from 0.01 to 2")
    _, files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    verdicts = [run_layout(layout, options) for layout in LAYOUTS if options.layout in (None, layout)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
