"""Runs a suite that is kept outside the project against a fresh server, and judges it by a list of the cases
that are expected to fail. A listed case that passes fails the run, so the list can only shrink."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from kit import Server


def read_expected(path: Path | None) -> set[str]:
    lines = [] if path is None else path.read_text(encoding="utf-8-sig").splitlines()
    return {name for line in lines if (name := line.partition("#")[0].strip())}


def judge(output: str, expected: set[str]) -> tuple[list[str], bool]:
    """The lines to print, and whether the run is good."""
    tally = re.search(r"^(\d+) passed, (\d+) failed\n\Z", output, re.MULTILINE)
    if tally is None:
        return [output, "FAIL the suite ended without its tally"], False
    passed, failed = int(tally[1]), int(tally[2])
    reports = {
        found[1]: found[0] for found in re.finditer(r"^FAIL ([^\s:]+).*(?:\n .*)*", output, re.MULTILINE)
    }
    lines = [report for name, report in reports.items() if name not in expected]
    stale = sorted(expected - reports.keys())
    lines += [f"FAIL {name} did not fail: take it off the list of expected failures" for name in stale]
    excused = len(expected) - len(stale)
    wrong = failed - excused + len(stale)
    lines.append(f"{passed} passed, {wrong} failed" + (f", {excused} skipped" if excused else ""))
    return lines, wrong == 0 and passed > 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", type=Path, help="the suite's `run` script")
    parser.add_argument("--expected-failures", type=Path, help="a file of case names, one on each line")
    options = parser.parse_args()
    expected = read_expected(options.expected_failures)
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        command = [
            sys.executable,
            "-B",
            str(options.runner),
            "--url",
            server.url,
            "--password",
            server.password,
        ]
        outcome = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        lines, good = judge(outcome.stdout, expected)
        print("\n".join(lines), flush=True)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
