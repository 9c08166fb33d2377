"""Runs one arm on one workload, reads what it prints, and compares the arms' answers."""

import math
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

UPDATE_KINDS = ("insert", "delete", "batch-delete", "batch-insert")


class ArmError(Exception):
    """An arm failed, or gave another answer than the rest."""


@dataclass
class Run:
    """Durations are in nanoseconds by kind of step, and memory in KiB by moment."""

    wall_ns: dict[str, list[int]] = field(default_factory=dict)
    cpu_ns: dict[str, list[int]] = field(default_factory=dict)
    resident_kib: dict[str, int] = field(default_factory=dict)
    peak_kib: dict[str, int] = field(default_factory=dict)
    # The count of rows and their checksum, by how many updates came before.
    answers: dict[int, tuple[int, int]] = field(default_factory=dict)


def percentile(samples: list[int], percent: float) -> int:
    """By nearest rank."""
    return sorted(samples)[max(1, math.ceil(len(samples) * percent / 100)) - 1]


def read_run(output: str) -> Run:
    run, updates = Run(), 0
    for line in output.splitlines():
        match line.split():
            case ["memory", moment, resident, peak]:
                run.resident_kib[moment], run.peak_kib[moment] = int(resident), int(peak)
            case [kind] if kind in UPDATE_KINDS:
                updates += 1
            case [kind, wall, cpu, rows, checksum]:
                updates += kind in UPDATE_KINDS
                run.wall_ns.setdefault(kind, []).append(int(wall))
                run.cpu_ns.setdefault(kind, []).append(int(cpu))
                if kind != "load":
                    run.answers[updates] = (int(rows), int(checksum))
            case _:
                raise ValueError(line)
    return run


def run_arm(arm: str, command: list[str | Path], core: int) -> Run:
    try:
        process = subprocess.run(
            command, capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, {core})
        )
    except OSError as error:
        raise ArmError(f"cannot start {arm}: {error}") from None
    if process.returncode != 0:
        raise ArmError(f"{arm} ended with status {process.returncode}: {process.stderr.strip()}")
    try:
        return read_run(process.stdout)
    except ValueError as error:
        raise ArmError(f"{arm} printed what is no result: {error}") from None


def compare_answers(runs: dict[str, Run], due: dict[str, set[int]]) -> int:
    """Each arm must have answered where `due` says. Returns how many answers two arms or more agreed on."""
    for arm, run in runs.items():
        if missing := due[arm] - run.answers.keys():
            raise ArmError(f"{arm} gave no answer after {min(missing)} updates")
    agreed = 0
    for updates in sorted(set().union(*(run.answers for run in runs.values()))):
        given = {arm: run.answers[updates] for arm, run in runs.items() if updates in run.answers}
        if len(set(given.values())) > 1:
            each = "; ".join(f"{arm} has {rows} rows, checksum {sum}" for arm, (rows, sum) in given.items())
            raise ArmError(f"the answers differ after {updates} updates: {each}")
        agreed += len(given) > 1
    return agreed
