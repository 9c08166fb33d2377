"""Compares Entail with Differential Dataflow, DuckDB and SQLite: the same inputs, and checked answers."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path

import install
import report
from arms import ArmError, Run, compare_answers, run_arm
from workloads import WORKLOADS, write_input

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"


def names_among(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for name in text.split(","):
            if name not in known:
                raise argparse.ArgumentTypeError(f"'{name}' is none of {', '.join(known)}")
        return [name for name in known if name in text.split(",")]

    return parse


def number_within(kind: type[float] | type[int], least: float, most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"{text} is not from {least:g} to {most:g}")
        return kind(text)

    return number


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    flag, cores = parser.add_argument, sorted(os.sched_getaffinity(0))
    flag("--workloads", type=names_among(WORKLOADS), default=",".join(WORKLOADS), help="which to run")
    flag("--arms", type=names_among(report.LABELS), default=",".join(report.LABELS), help="which to run")
    flag("--scale", type=number_within(float, 0.001, 10), default=1, help="multiplies the size of the inputs")
    flag("--updates", type=number_within(int, 0, 100_000), help="single inserts, and as many deletes")
    flag("--batches", type=number_within(int, 0, 1000), help="batches of deletes, and as many of inserts")
    flag("--clock", choices=("wall", "cpu"), default="wall", help="for the tables; the JSON has both")
    flag("--core", type=int, choices=cores, default=cores[-1], help="the core to which each arm is held")
    flag("--check-all", action="store_true", help="have DuckDB and SQLite evaluate again after every update")
    flag("--entail", type=Path, default=BUILD / "bench-peers", help="Entail's arm, as built")
    flag("--tools", type=Path, default=BUILD / "peers", help="where the peers are installed")
    flag("--output", type=Path, default=BUILD / "peers", help="for the inputs, results.md and results.json")
    return parser.parse_args()


def command_of(arm: str, workload: str, directory: Path, flags: argparse.Namespace) -> list[str | Path]:
    if arm == "differential":
        return [install.differential_program(flags.tools.resolve()), workload, directory]
    if arm in ("duckdb", "sqlite"):
        python = install.duckdb_python(flags.tools.resolve()) if arm == "duckdb" else sys.executable
        return [python, HERE / "sql_arm.py", arm, workload, directory, *["--check-all"] * flags.check_all]
    mode = "cold" if arm == "entail-cold" else "maintained"
    return [flags.entail.resolve(), "--mode", mode, "--input", directory]


def run_workload(name: str, flags: argparse.Namespace) -> tuple[dict[str, Run], str]:
    """Returns each arm's run, and a line about the workload's size and what was checked."""
    directory = flags.output / "inputs" / name
    commands = {arm: command_of(arm, name, directory, flags) for arm in flags.arms}
    updates = WORKLOADS[name].updates if flags.updates is None else flags.updates
    batches = WORKLOADS[name].batches if flags.batches is None else flags.batches
    facts = write_input(name, directory, flags.scale, updates, batches)
    runs = {arm: run_arm(arm, command, flags.core) for arm, command in commands.items()}

    last = 2 * (updates + batches)
    every = set(range(last + 1))
    due = dict.fromkeys(("duckdb", "sqlite"), every if flags.check_all else {0, last})
    agreed = compare_answers(runs, due | {"entail": every, "differential": every, "entail-cold": {0}})
    rows = next(iter(runs.values())).answers[0][0]
    size = f"{facts:,} facts give {rows:,} rows."
    return runs, f"{size} Two arms or more agreed on {agreed} of {last + 1} answers."


def compare(flags: argparse.Namespace) -> None:
    sections: list[str] = []

    def show(section: str) -> None:
        sections.append(section)
        print(section, end="\n\n", flush=True)

    clock = "CPU" if flags.clock == "cpu" else "wall-clock"
    versions = {arm: version for arm, version in install.versions().items() if arm in flags.arms}
    peers = "".join(f" {report.LABELS[arm]} {version}." for arm, version in versions.items())
    show(f"Scale {flags.scale:g}, one core, {clock} times.{peers}")
    show(
        "Entail's settings that are not the default: no disk, commit_work_budget=0, max_result_rows=0, "
        "query_timeout_ms=0."
    )
    raw, figures = {}, {}
    for name in flags.workloads:
        try:
            runs, summary = run_workload(name, flags)
        except ArmError as error:
            raise ArmError(f"{name}: {error}") from None
        raw[name] = {arm: asdict(run) for arm, run in runs.items()}
        figures[name] = {arm: report.figures_of(run, flags.clock) for arm, run in runs.items()}
        show(f"### {name}\n\n{summary}\n\n{report.workload_table(figures[name])}")
    if verdicts := report.verdicts(figures):
        show(f"### Targets, over {len(figures)} of {len(WORKLOADS)} workloads")
        show(report.verdict_table(verdicts))

    results = {
        "scale": flags.scale,
        "clock": flags.clock,
        "versions": versions,
        "verdicts": [asdict(verdict) for verdict in verdicts],
        "figures": figures,
        "runs": raw,
    }
    (flags.output / "results.json").write_text(json.dumps(results) + "\n")
    (flags.output / "results.md").write_text("\n\n".join(sections) + "\n", encoding="utf-8")
    print(f"Wrote results.md and results.json in {flags.output}")


if __name__ == "__main__":
    try:
        compare(parse_flags())
    except (ArmError, OSError) as failure:
        sys.exit(f"FAILED: {failure}")
