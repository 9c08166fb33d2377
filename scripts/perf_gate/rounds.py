"""Runs the fixtures against two servers, in rounds."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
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


class Run:
    """One fixture against one server. It waits before each of its turns, and after the last."""

    def __init__(self, plan: Plan, fixture: str, arm: Arm, cleanup: ExitStack) -> None:
        flags = {
            "fixture": fixture,
            "scale": plan.scale,
            "server-cores": plan.server_cores,
            "client-cores": plan.client_cores,
            "slowdown-us": arm.slowdown_us,
            "wait": 1,
        }
        # Leaving closes its input, upon which it removes its server and ends.
        self._process = cleanup.enter_context(
            subprocess.Popen(
                [plan.driver, *(f"--{name}={value}" for name, value in flags.items())],
                env=os.environ | {"ENTAIL_BINARY": str(arm.server)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                errors="replace",
            )
        )
        self._name = f"{fixture}, against {arm.label}"
        self.latencies: list[int] | None = None

    def await_pause(self) -> None:
        """Returns when the run waits or has ended."""
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if line == "waiting\n":
            return
        _, complaint = self._process.communicate()
        if self._process.returncode != 0:
            raise InvalidError(f"{self._name}: {complaint.strip() or f'status {self._process.returncode}'}")
        self.latencies = [int(word) for word in line.split()]

    def take_turn(self) -> None:
        print(file=self._process.stdin, flush=True)
        self.await_pause()


def run_in_turns(plan: Plan, fixture: str, arms: Sequence[Arm]) -> dict[Arm, list[int]]:
    with ExitStack() as cleanup:
        runs = {arm: Run(plan, fixture, arm, cleanup) for arm in arms}
        for run in runs.values():
            run.await_pause()
        while unfinished := [run for run in runs.values() if run.latencies is None]:
            for run in unfinished:
                run.take_turn()
    return {arm: run.latencies or [] for arm, run in runs.items()}


def run_rounds(plan: Plan, baseline: Arm, candidate: Arm) -> Iterator[Pair]:
    """A machine's speed can change within a tenth of a second, so the arms alternate faster than that."""
    # Copies, so that a build during the run changes neither arm.
    with tempfile.TemporaryDirectory(dir=plan.driver.parent, prefix="gate-arms-") as scratch:
        old = replace(baseline, server=Path(shutil.copy(baseline.server, Path(scratch, "old"))))
        new = replace(candidate, server=Path(shutil.copy(candidate.server, Path(scratch, "new"))))
        for number in range(plan.rounds):
            if sys.stderr.isatty():
                print(f"round {number + 1} of {plan.rounds}", end="\r", file=sys.stderr)
            for fixture in plan.fixtures:
                order = (old, new) if number % 2 == 0 else (new, old)
                latencies = run_in_turns(plan, fixture, order)
                yield Pair(fixture, latencies[old], latencies[new])
