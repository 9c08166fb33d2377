"""The gate's command line."""

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from perf_gate import ROOT, InvalidError, builds, records
from perf_gate.rounds import Arm, Plan, choose_fixtures, run_rounds
from perf_gate.verdicts import Pair, Verdict, judge, overall, require_rounds

APPROVED = ROOT / "bench" / "baseline"
ROUNDS = 32
SELF_CHECK_ROUNDS = 14
SELF_CHECK_SLOWDOWN_US = 20
# As bench/fixtures starts its servers.
SETTINGS = "Settings that are not the default: no query, send or idle timeout, and notify=none"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """The usual status, 2, would read as INCONCLUSIVE."""
        raise InvalidError(f"{message}; try --help")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = Parser(
        prog="perf-gate",
        description="Exits with 0 for PASS, 1 for FAIL, 2 for INCONCLUSIVE and 3 for INVALID.",
    )
    add = parser.add_argument
    add(
        "action",
        nargs="?",
        default="compare",
        choices=ACTIONS,
        help="compare (the default) judges the candidate against the baseline; self-check, against itself "
        "and then slowed down; approve makes a commit the baseline",
    )
    add("--commit", help="the baseline, if not the approved one; or the commit to approve, if not HEAD")
    add("--baseline", type=Path, metavar="BINARY", help="a ready server, in place of a commit")
    add("--candidate", type=Path, metavar="BINARY", help="a ready server, in place of the working tree")
    add("--rounds", type=int, help=f"{ROUNDS}, or {SELF_CHECK_ROUNDS} for each half of self-check")
    add("--fixtures", help="names with commas between; all by default")
    add("--scale", type=float, default=1, help="times the usual number of operations in a run")
    add("--server-cores", default="", help="pins the servers, like 0 or 0,2-3")
    add("--client-cores", default="", help="pins the client")
    add("--slowdown-us", type=float, help="that the candidate wastes each time its event loop wakes")
    add("--build", type=Path, default=ROOT / "build", metavar="DIRECTORY", help="of the working tree")
    add("--no-build", action="store_true", help="take that directory as it is")
    add("--output", type=Path, metavar="DIRECTORY", help="for each run's records; BUILD/perf-gate/runs")
    options = parser.parse_args(arguments)

    unused = {
        "compare": ["commit"] if options.baseline else [],
        "self-check": ["commit", "baseline"],
        "approve": ["baseline", "candidate", "slowdown_us", "fixtures"],
    }
    for name in unused[options.action]:
        if getattr(options, name) is not None:
            parser.error(f"--{name.replace('_', '-')} has no use with the other arguments")
    options.build = options.build.resolve()
    options.output = options.output or options.build / "perf-gate" / "runs"
    if options.rounds is None:
        options.rounds = SELF_CHECK_ROUNDS if options.action == "self-check" else ROUNDS
    return options


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    report: str
    host: dict[str, object]
    pairs: Sequence[Pair]


def measure(plan: Plan, baseline: Arm, candidate: Arm, output: Path) -> Outcome:
    slowed = f", slowed by {candidate.slowdown_us:g} us," if candidate.slowdown_us else ""
    heading = f"{candidate.label}{slowed} against {baseline.label}, in {plan.rounds} rounds"
    print(f"Measuring {heading}", flush=True)
    output.mkdir(parents=True, exist_ok=True)
    host, began = records.describe_host(plan), time.monotonic()
    pairs = list(run_rounds(plan, baseline, candidate))
    host |= {"load_after": round(os.getloadavg()[0], 2), "seconds": round(time.monotonic() - began)}
    findings = judge(pairs)
    report = records.format_report(f"{heading}\n{SETTINGS}", findings)
    directory = Path(tempfile.mkdtemp(dir=output, prefix=time.strftime("%Y%m%d-%H%M%S-")))
    records.write_run(directory, report, host, pairs)
    print(f"It took {host['seconds']} s. The samples and notes are in {directory}\n\n{report}", flush=True)
    return Outcome(overall(findings), report, host, pairs)


def commit_arm(commit: str, build: Path) -> Arm:
    return Arm(f"commit {commit[:12]}", builds.build_commit(ROOT, commit, build))


def candidate_arm(options: argparse.Namespace) -> Arm:
    if options.candidate:
        return Arm(str(options.candidate), options.candidate)
    return Arm("the working tree", options.build / "entail")


def approved_commit() -> str:
    try:
        return (APPROVED / "commit").read_text(encoding="utf-8-sig").strip()
    except FileNotFoundError:
        raise InvalidError("no baseline is approved; run `make perf-gate-approve`") from None


def compare(options: argparse.Namespace, plan: Plan) -> Verdict:
    if options.baseline:
        baseline = Arm(str(options.baseline), options.baseline)
    else:
        baseline = commit_arm(builds.resolve(ROOT, options.commit or approved_commit()), options.build)
    candidate = replace(candidate_arm(options), slowdown_us=options.slowdown_us or 0)
    return measure(plan, baseline, candidate, options.output).verdict


def self_check(options: argparse.Namespace, plan: Plan) -> Verdict:
    server = candidate_arm(options)
    slowed = replace(server, slowdown_us=options.slowdown_us or SELF_CHECK_SLOWDOWN_US)
    same = measure(plan, server, server, options.output).verdict
    planted = measure(plan, server, slowed, options.output).verdict
    verdict = Verdict.PASS if same != Verdict.FAIL and planted == Verdict.FAIL else Verdict.FAIL
    print(f"Against itself, which must not FAIL: {same.name}")
    print(f"With a planted slowdown, which must FAIL: {planted.name}")
    print(f"Self-check: {verdict.name}")
    return verdict


def approve(options: argparse.Namespace, plan: Plan) -> Verdict:
    """The commit is measured against itself, which shows that it runs every fixture, and the host's noise."""
    commit = builds.resolve(ROOT, options.commit or "HEAD")
    server = commit_arm(commit, options.build)
    outcome = measure(plan, server, server, options.output)
    if outcome.verdict == Verdict.FAIL:
        raise InvalidError("a build failed against itself, so this host's figures cannot be trusted")
    records.write_run(APPROVED, outcome.report, outcome.host, outcome.pairs, brief=True)
    (APPROVED / "commit").write_text(commit + "\n")
    print(f"{commit[:12]} is the baseline. Commit {APPROVED} to share it.")
    return Verdict.PASS


ACTIONS = {"compare": compare, "self-check": self_check, "approve": approve}


def run(options: argparse.Namespace) -> Verdict:
    if not options.no_build:
        print("Building the working tree", flush=True)
        builds.build_tree(ROOT, options.build)
    driver = options.build / "bench-fixtures"
    fixtures = choose_fixtures(driver, options.fixtures)
    require_rounds(options.rounds, len(fixtures))
    plan = Plan(driver, fixtures, options.rounds, options.scale, options.server_cores, options.client_cores)
    return ACTIONS[options.action](options, plan)


def main(arguments: Sequence[str]) -> Verdict:
    try:
        return run(parse(arguments))
    except (InvalidError, OSError) as error:
        print(f"INVALID: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("INVALID: interrupted", file=sys.stderr)
    except Exception:  # Python's own status, 1, would read as FAIL.
        print(f"{traceback.format_exc()}INVALID: a fault of the gate", file=sys.stderr)
    return Verdict.INVALID
