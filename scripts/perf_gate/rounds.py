"""Runs the fixtures against two servers, in rounds."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from perf_gate import InvalidError
from perf_gate.builds import output_of
from perf_gate.verdicts import Pair


@dataclass(frozen=True)
class Arm:
    label: str
    server: Path
    slowdown_us: float = 0


@dataclass(frozen=True)
class Plan:
    driver: Path  # bench-fixtures
    fixtures: Sequence[str]
    rounds: int
    scale: float = 1
    server_cores: str = ""
    client_cores: str = ""


def choose_fixtures(driver: Path, names: str | None) -> list[str]:
    known = output_of(driver, "--fixture", "list").split()
    chosen = known if names is None else list(dict.fromkeys(name.strip() for name in names.split(",")))
    for name in chosen:
        if name not in known:
            raise InvalidError(f"there is no fixture {name!r}; there are {', '.join(known)}")
    return chosen


def run_once(plan: Plan, fixture: str, arm: Arm) -> list[int]:
    flags = {
        "fixture": fixture,
        "scale": plan.scale,
        "server-cores": plan.server_cores,
        "client-cores": plan.client_cores,
        "slowdown-us": arm.slowdown_us,
    }
    done = subprocess.run(
        [plan.driver, *(f"--{name}={value}" for name, value in flags.items())],
        env=os.environ | {"ENTAIL_BINARY": str(arm.server)},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        raise InvalidError(f"{fixture}, against {arm.label}: {done.stderr.strip() or done.returncode}")
    return [int(word) for word in done.stdout.split()]


def run_rounds(plan: Plan, baseline: Arm, candidate: Arm) -> Iterator[Pair]:
    """A fixture's two runs are back to back, to meet the same machine. They take turns to go first."""
    # Copies, so that a build during the run changes neither arm.
    with tempfile.TemporaryDirectory(dir=plan.driver.parent, prefix="gate-arms-") as scratch:
        old = replace(baseline, server=Path(shutil.copy(baseline.server, Path(scratch, "old"))))
        new = replace(candidate, server=Path(shutil.copy(candidate.server, Path(scratch, "new"))))
        for number in range(plan.rounds):
            if sys.stderr.isatty():
                print(f"round {number + 1} of {plan.rounds}", end="\r", file=sys.stderr)
            for fixture in plan.fixtures:
                order = (old, new) if number % 2 == 0 else (new, old)
                latencies = {arm: run_once(plan, fixture, arm) for arm in order}
                yield Pair(fixture, latencies[old], latencies[new])
