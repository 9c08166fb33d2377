"""Checks that agents which apply only deltas hold the right answers to business questions, and how soon.

The suite is the one in GENBI_TRUST_DIR if that is set, and otherwise our own.
"""

import argparse
import gc
import hashlib
import json
import os
import platform
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from genbi import generate, report
from genbi.follower import FAULTS
from genbi.play import SERVER_CONFIG, Player, Run, Settings
from genbi.suite import Scenario, Suite, SuiteError
from kit.server import BINARY, Server


def _between(least: int, most: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"expected a whole number from {least} to {most}")
        return int(text)

    return whole_number


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m genbi", description=__doc__)
    add = parser.add_argument
    add("--cases", default="all", help="all, priority, representative, or ids with commas between them")
    add("--repeat", type=_between(1, 1000), default=1, help="runs of each scenario (1)")
    add("--agents", type=_between(1, 1000), default=1, help="connections that watch every question (1)")
    add("--quiet-ms", type=_between(0, 60_000), default=150, help="the silence that ends a write (150)")
    add("--deadline-ms", type=_between(0, 240_000), default=5000, help="from a write to agreement (5000)")
    add("--strict", action="store_true", help="fail on any check that does not pass")
    add("--fault", choices=FAULTS, help="have the agents ignore that half of each delta; the run must fail")
    add(
        "--size",
        type=_between(generate.MIN_SIZE, 200_000),
        default=generate.DEFAULT_SIZE,
        help="of our own suite: a scenario has about five times as many facts (%(default)s)",
    )
    add("--output", type=Path, default=BINARY.parent / "genbi", help="for result.json and our own suite")
    return parser.parse_args()


def _play(scenario: Scenario, settings: Settings, scratch: Path) -> Run:
    """The data is not in /tmp, which may be memory. Python's collector is kept out of the timings."""
    with tempfile.TemporaryDirectory(dir=scratch) as data, Server(Path(data), SERVER_CONFIG) as server:
        gc.disable()
        try:
            return Player(server, scenario, settings).play()
        finally:
            gc.enable()


def _bench(options: argparse.Namespace) -> bool:
    options.output = options.output.resolve()
    options.output.mkdir(parents=True, exist_ok=True)
    result_file = options.output / "result.json"
    result_file.unlink(missing_ok=True)
    directory = Path(os.environ.get("GENBI_TRUST_DIR") or options.output / f"suite-{options.size}")
    if not os.environ.get("GENBI_TRUST_DIR"):
        generate.ensure_suite(directory, options.size)
    suite = Suite(directory)
    settings = Settings(options.agents, options.quiet_ms, options.deadline_ms, options.fault)
    changed = ", ".join(f"{key}={value}" for key, value in SERVER_CONFIG.items())
    print(f"Settings that are not the default: {changed}, notify=none")
    runs = []
    for scenario in map(suite.scenario, suite.select(options.cases)):
        for _ in range(options.repeat):
            runs.append(_play(scenario, settings, options.output))
            print(*report.run_lines(runs[-1]), sep="\n", flush=True)
    failures, summary = report.failures(runs, options.strict), report.summary(runs)
    if options.fault and not failures["delta_divergence"]:
        failures["fault_unnoticed"] = 1
    result = {
        "passed": not failures,
        "failures": failures,
        "host": {"system": platform.platform(), "cores": os.cpu_count(), "load": os.getloadavg()},
        "server_sha256": hashlib.sha256(BINARY.read_bytes()).hexdigest(),
        "suite": {"version": suite.version, "categories": suite.categories},
        "settings": asdict(settings) | {"strict": options.strict, "cases": options.cases},
        "summary": summary,
        "runs": [asdict(run) for run in runs],
    }
    result_file.write_text(json.dumps(result, indent=1) + "\n")
    print("", *report.table(summary), f"The samples are in {result_file}", sep="\n")
    print(f"FAILED: {', '.join(f'{n} {name}' for name, n in failures.items())}" if failures else "PASSED")
    return not failures


def main() -> int:
    try:
        return 0 if _bench(_options()) else 1
    except SuiteError as error:
        print(f"genbi: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
