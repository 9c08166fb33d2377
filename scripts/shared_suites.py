"""Runs a suite that is kept outside the project against a fresh server."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from kit import Server


def judge(output: str) -> tuple[list[str], bool]:
    """The lines to print, and whether the run is good."""
    tally = re.search(r"^(\d+) passed, (\d+) failed\n\Z", output, re.MULTILINE)
    if tally is None:
        return [output, "FAIL the suite ended without its tally"], False
    reports = re.findall(r"^FAIL .*(?:\n .*)*", output, re.MULTILINE)
    return [*reports, tally[0].strip()], int(tally[1]) > 0 and int(tally[2]) == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runner", help="the suite's `run` script")
    runner = parser.parse_args().runner
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        command = [sys.executable, "-B", runner, "--url", server.url, "--password", server.password]
        outcome = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        lines, good = judge(outcome.stdout)
        print("\n".join(lines), flush=True)
    return 0 if good else 1


if __name__ == "__main__":
    sys.exit(main())
