"""Replays the corpus and the reference extractions through the consistency pack, with no model call."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from kit.server import ROOT, Server
from vc_gate import corpus, cost
from vc_gate.gate import Gate
from vc_gate.replay import PACK_FOLDER, SERVER_CONFIG


def _check_mutants(gate: Gate) -> bool:
    unnoticed = total = 0
    for clause, report in gate.mutants():
        total, unnoticed = total + 1, unnoticed + report.passed
        first = next((f"{each.problem} in {each.where}" for each in report.failures + report.contract), None)
        print(f"{first or 'UNNOTICED':60} without {clause.text[:90]}", flush=True)
    print(f"The gate fails without {total - unnoticed} of the pack's {total} clauses.")
    return total > 0 and unnoticed == 0


def _run_gate(scratch: Path, options: argparse.Namespace) -> bool:
    options.output.mkdir(parents=True, exist_ok=True)
    corpus_file = options.output / "corpus.json"
    corpus_file.write_bytes(corpus.corpus_bytes())
    with Server(scratch, SERVER_CONFIG) as server:
        gate = Gate(server, corpus_file, options.pack.resolve())
        report = gate.run()
        (options.output / "report.json").write_text(json.dumps(report.as_json(), indent=1) + "\n")
        print(report, flush=True)
        return report.passed and (not options.mutants or _check_mutants(gate))


def _run_cost(scratch: Path, options: argparse.Namespace) -> bool:
    changed = ", ".join(f"{key}={value}" for key, value in SERVER_CONFIG.items())
    print(f"Settings that are not the default: {changed}, notify=none", flush=True)
    with Server(scratch / "tenth", SERVER_CONFIG) as tenth, Server(scratch / "whole", SERVER_CONFIG) as whole:
        ratio = cost.compare(tenth, whole, list(corpus.scenarios()), options.rounds)
    holds = ratio <= cost.MAX_RATIO
    print(f"whole / tenth: {ratio:.2f}, at most {cost.MAX_RATIO}: {'ok' if holds else 'MISSED'}")
    return holds


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m vc_gate", description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=ROOT / "build" / "vc-gate", help="for corpus and report"
    )
    parser.add_argument("--pack", type=Path, default=PACK_FOLDER, help="the folder of the pack to judge")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--mutants", action="store_true", help="then require a failure without each clause")
    mode.add_argument("--cost", action="store_true", help="time one more claim instead")
    parser.add_argument("--rounds", type=int, default=21, help="of --cost")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if (_run_cost if options.cost else _run_gate)(Path(scratch), options) else 1


if __name__ == "__main__":
    sys.exit(main())
