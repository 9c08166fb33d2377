"""Permission checks, lists and revocations in Entail and in OpenFGA, on the same data."""

import argparse
import math
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from measures import judge, process_cpu_secs

from kit.server import BINARY
from permissions import servers
from permissions.drive import Drive, Question

CHECK_TIMES, LIST_TIMES = 20, 200
CHECKS, LISTS, REVOCATIONS = 100_000, 300, 300
WARM_LISTS, REPEATED_CHECKS = 10, 50
FRESH_CHECKS = ("checks", "checks, 8 clients", "batches of 50, 2 clients")


@dataclass(frozen=True)
class Phase:
    name: str
    kind: str
    questions: list[Question]
    clients: int = 1
    batch: int = 1


@dataclass(frozen=True)
class Figures:
    latencies_ms: list[float]  # Of each request, in the order of the questions.
    per_sec: float


Results = Mapping[str, Figures]  # By the name of a phase.


def plan(drive: Drive) -> list[Phase]:
    """Each phase draws its own questions, so that a cache gains only what it would among many users."""
    lists = drive.draw_lists(WARM_LISTS + LISTS)
    return [
        Phase("warm-up checks", "check", drive.draw_checks(CHECKS // 10), clients=2),
        Phase("checks", "check", drive.draw_checks(CHECKS)),
        Phase("checks, 8 clients", "check", drive.draw_checks(CHECKS), clients=8),
        Phase("batches of 50, 2 clients", "check", drive.draw_checks(CHECKS), clients=2, batch=50),
        Phase("repeated checks", "check", drive.draw_checks(REPEATED_CHECKS) * (CHECKS // REPEATED_CHECKS)),
        Phase("warm-up lists", "list", lists[:WARM_LISTS]),
        Phase("lists", "list", lists[WARM_LISTS:]),
        Phase("revocations", "revoke", drive.draw_revocations(REVOCATIONS)),
    ]


def is_right(drive: Drive, kind: str, question: Question, answer: object) -> bool:
    if kind == "check":
        return answer is drive.may_read(question.user, question.document)
    if kind == "list":
        return isinstance(answer, list) and sorted(answer) == drive.readable(question.user)
    return answer == [True, False, True]


def measure(target: servers.Target, drive: Drive, phase: Phase, secs: float) -> Figures:
    questions = [question._asdict() for question in phase.questions]
    server_secs = -process_cpu_secs(target.pid)
    outcome = target.run(
        Kind=phase.kind, Questions=questions, Clients=phase.clients, Batch=phase.batch, Secs=secs
    )
    server_secs += process_cpu_secs(target.pid)
    answers, latencies_ms = outcome["Answers"], [latency / 1e6 for latency in outcome["LatenciesNs"]]
    asked = phase.questions[: len(latencies_ms) * phase.batch]
    if not asked or len(answers or ()) != len(asked):
        sys.exit(f"FAILED: {phase.name}: {len(answers or ())} answers to {len(asked)} questions")
    for question, answer in zip(asked, answers, strict=True):
        if not is_right(drive, phase.kind, question, answer):
            sys.exit(f"FAILED: {phase.name}: {target.server} answers {question} with {str(answer)[:300]}")

    figures = Figures(latencies_ms, len(asked) / outcome["Secs"])
    p99 = sorted(latencies_ms)[math.ceil(len(latencies_ms) * 0.99) - 1]
    print(
        f"  {phase.name:26}{len(asked):8}{statistics.median(latencies_ms):10.3f}{p99:10.3f}"
        f"{figures.per_sec:10.1f}{server_secs * 1000 / len(asked):12.3f}"
        f"{outcome['CPUSecs'] * 1000 / len(asked):12.3f}",
        flush=True,
    )
    return figures


def run_phases(target: servers.Target, drive: Drive, phases: list[Phase], secs: float) -> Results:
    print(f"  {'in ms':26}{'answers':>8}{'p50':>10}{'p99':>10}{'a second':>10}  server CPU  client CPU")
    return {phase.name: measure(target, drive, phase, secs) for phase in phases}


def by_latency(name: str) -> Callable[[Results, Results], float]:
    """Compares the medians of the questions that both had the time to answer."""

    def ratio(ours: Results, theirs: Results) -> float:
        our_ms, their_ms = zip(
            *zip(ours[name].latencies_ms, theirs[name].latencies_ms, strict=False), strict=True
        )
        return float(statistics.median(their_ms) / statistics.median(our_ms))

    return ratio


def compare(ours: Results, rivals: Mapping[str, Results]) -> bool:
    def best_rate(results: Results) -> float:
        return max(results[name].per_sec for name in FRESH_CHECKS)

    print("\nHow many times faster Entail is. A target is judged against OpenFGA's best setup.")
    holds = True
    for what, ratio, target in (
        ("one check, at the median", by_latency("checks"), CHECK_TIMES),
        ("checks a second, each at its best", lambda we, they: best_rate(we) / best_rate(they), CHECK_TIMES),
        ("one repeated check, at the median", by_latency("repeated checks"), None),
        ("one list, at the median", by_latency("lists"), LIST_TIMES),
        ("one revocation, at the median", by_latency("revocations"), None),
    ):
        ratios = {setup: ratio(ours, theirs) for setup, theirs in rivals.items()}
        text = f"{what}: {', '.join(f'{setup} {times:.1f}' for setup, times in ratios.items())}"
        if target is None:
            print(text)
        else:
            holds &= judge(f"{text}; target {target}", min(ratios.values()) >= target)
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="permissions", description=__doc__)
    add = parser.add_argument
    add("--documents", type=int, default=50_000, help="users, groups and folders grow with them")
    add("--secs", type=float, default=5, help="after which a phase starts no more requests")
    add("--setups", nargs="*", choices=servers.SETUPS, default=list(servers.SETUPS), help="of OpenFGA")
    add("--postgres", metavar="URI", help="a scratch database, for two more setups: without and with caches")
    add("--experimentals", help="OpenFGA's experimental features, with commas between")
    add("--tools", type=Path, default=BINARY.parent / "peers", help="where OpenFGA and the driver are built")
    options = parser.parse_args()
    if options.documents < 1000 or not options.secs > 0:
        parser.error("it takes 1,000 documents or more, and a time above 0")
    tools, drive = servers.install(options.tools), Drive(options.documents)
    phases = plan(drive)
    listed = statistics.median(len(drive.readable(user)) for user in drive.users[:LISTS])
    print(
        f"{len(drive.documents):,} documents, {len(drive.folders):,} folders, {len(drive.users):,} users and "
        f"{len(drive.grants):,} grants. The median user may read {listed:,.0f} documents.\n\nEntail"
    )
    with servers.entail(tools, drive) as target:
        ours = run_phases(target, drive, phases, options.secs)
    setups = {name: servers.SETUPS[name] for name in options.setups}
    if options.postgres:
        setups |= servers.postgres_setups(options.postgres)
    experimentals = [f"--experimentals={options.experimentals}"] if options.experimentals else []
    rivals = {}
    for setup, flags in setups.items():
        print(f"\nOpenFGA {servers.OPENFGA_RELEASE}, {setup}")
        with servers.openfga(tools, drive, flags + experimentals) as target:
            rivals[setup] = run_phases(target, drive, phases, options.secs)
    return 0 if not rivals or compare(ours, rivals) else 1


if __name__ == "__main__":
    sys.exit(main())
