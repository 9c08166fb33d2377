"""The comparison with the peers, at a tiny scale: Entail agrees with SQLite, and the checks can fail."""

import json
import subprocess
import sys

import pytest

from kit import BINARY, ROOT

ARM = BINARY.parent / "bench-peers"
TINY = "--scale 0.005 --updates 6 --batches 1 --arms entail,entail-cold,sqlite"


def compare(tmp_path, flags, arm=ARM):
    command = [sys.executable, ROOT / "bench/peers/compare.py", "--entail", arm, "--output", tmp_path]
    return subprocess.run([*command, *flags.split()], capture_output=True, text=True)


def filtered_arm(tmp_path, awk):
    """Entail's arm, with its output passed through an awk program."""
    path = tmp_path / "arm"
    path.write_text(f"#!/bin/sh\n'{ARM}' \"$@\" | awk '{awk}'\n")
    path.chmod(0o755)
    return path


def test_entail_agrees_with_sqlite_after_every_update(tmp_path):
    outcome = compare(tmp_path, f"{TINY} --check-all")
    assert outcome.returncode == 0, outcome.stderr
    assert outcome.stdout.count("agreed on 15 of 15 answers") == 7
    assert outcome.stdout.startswith((tmp_path / "results.md").read_text())
    for runs in json.loads((tmp_path / "results.json").read_text())["runs"].values():
        answers = runs["entail"]["answers"]
        assert answers["0"][0] > 0
        assert answers["0"] != answers["14"]
        assert len(runs["entail"]["wall_ns"]["delete"]) == 6


@pytest.mark.parametrize(
    ("awk", "complaint"),
    [
        ('$1 == "first" { $4 = 1 } 1', "the answers differ after 0 updates: entail has 1 rows"),
        ('$1 == "batch-insert" { $5 = 7 } 1', "the answers differ after 14 updates"),
        ('$1 != "batch-insert"', "entail gave no answer after 14 updates"),
        ('{ print "hello" }', "entail printed what is no result: hello"),
        ("END { exit 3 }", "entail ended with status 3"),
    ],
)
def test_a_wrong_arm_fails_the_run(tmp_path, awk, complaint):
    outcome = compare(tmp_path, f"{TINY} --workloads closure", filtered_arm(tmp_path, awk))
    assert outcome.returncode == 1
    assert f"FAILED: closure: {complaint}" in outcome.stderr


@pytest.mark.parametrize(("first_ns", "met"), [(1, True), (10**12, False)])
def test_the_verdict_follows_the_times(tmp_path, first_ns, met):
    arm = filtered_arm(tmp_path, f'$1 == "first" {{ $2 = "{first_ns}" }} 1')
    outcome = compare(tmp_path, f"{TINY} --workloads closure", arm)
    assert ("| MISSED |" not in outcome.stdout) == met
    results = json.loads((tmp_path / "results.json").read_text())
    [verdict] = results["verdicts"]
    assert verdict["met"] == met
    assert verdict["ratio"] == pytest.approx(first_ns / results["figures"]["closure"]["sqlite"]["first"])


@pytest.mark.parametrize("flags", ["--workloads clojure", "--arms entail,", "--scale 0", "--updates 1.5"])
def test_a_bad_flag_is_named(tmp_path, flags):
    outcome = compare(tmp_path, flags)
    assert outcome.returncode == 2
    assert f"argument {flags.split()[0]}" in outcome.stderr
