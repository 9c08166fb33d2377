"""The gate's statistics, verdicts and bookkeeping, on samples that are made up. Nothing here is timed."""

import itertools
import json
import lzma
import math
import random
import subprocess
from fractions import Fraction

import pytest

from kit import ROOT
from perf_gate import InvalidError, builds, command
from perf_gate.verdicts import RISK, Pair, Verdict, interval_rank, judge, median_interval, overall, percentile

BASE = [1000] * 100


def scaled(ratios, fixture="a"):
    return [Pair(fixture, BASE, [round(ns * ratio) for ns in BASE]) for ratio in ratios]


def verdicts(pairs):
    return {finding.metric.name: finding.verdict.name for finding in judge(pairs)}


@pytest.mark.parametrize(("percent", "value"), [(0, 1), (50, 100), (99, 198), (100, 200)])
def test_a_percentile_is_by_nearest_rank(percent, value):
    assert percentile(range(200, 0, -1), percent) == value


@pytest.mark.parametrize(
    ("count", "rank"), [(0, 0), (5, 0), (6, 1), (8, 1), (9, 2), (12, 3), (20, 6), (30, 10), (100, 40)]
)
def test_the_interval_has_the_ranks_of_the_sign_test(count, rank):
    assert interval_rank(count, RISK) == rank


@pytest.mark.parametrize("count", [6, 9, 12])
def test_the_interval_is_the_narrowest_that_keeps_its_promise(count):
    """Tries every way in which the values can fall about a median of 0."""
    ways = list(itertools.product((-1, 1), repeat=count))
    misses = sum(not low < 0 < high for low, high in (median_interval(way, RISK) for way in ways))
    rank = interval_rank(count, RISK)
    narrower_misses = sum(not sorted(way)[rank] < 0 < sorted(way)[-rank - 1] for way in ways)
    assert Fraction(misses, len(ways)) <= RISK < Fraction(narrower_misses, len(ways))


def test_too_few_values_bound_nothing():
    assert median_interval([1, 2, 3, 4, 5], RISK) == (0, math.inf)


@pytest.mark.parametrize(
    ("ratios", "p50", "p99"),
    [
        ([1] * 20, "PASS", "PASS"),
        ([0.5] * 20, "PASS", "PASS"),
        ([1.05] * 20, "PASS", "PASS"),
        ([1.051] * 20, "FAIL", "PASS"),
        ([1.1] * 20, "FAIL", "PASS"),
        ([1.101] * 20, "FAIL", "FAIL"),
        ([0.8, 1.3] * 10, "INCONCLUSIVE", "INCONCLUSIVE"),
        ([1] * 15 + [50] * 5, "PASS", "PASS"),
        ([1] * 14 + [50] * 6, "INCONCLUSIVE", "INCONCLUSIVE"),
        ([2] * 16 + [0.1] * 4, "FAIL", "FAIL"),
        ([2] * 15 + [0.1] * 5, "INCONCLUSIVE", "INCONCLUSIVE"),
    ],
)
def test_each_metric_is_held_to_its_budget(ratios, p50, p99):
    assert verdicts(scaled(ratios)) == {"p50": p50, "p99": p99, "throughput": p50}


@pytest.mark.parametrize(
    ("candidate", "failing"),
    [
        ([1000] * 98 + [1200] * 2, "p99"),
        ([1000] * 99 + [9000], "throughput"),
        ([900] * 49 + [1090] * 51, "p50"),
    ],
)
def test_each_metric_sees_what_the_others_miss(candidate, failing):
    found = verdicts([Pair("a", BASE, candidate)] * 10)
    assert found == {"p50": "PASS", "p99": "PASS", "throughput": "PASS", failing: "FAIL"}


def test_a_drift_that_both_arms_meet_cancels():
    pairs = [Pair("a", [1000 * load] * 9, [1080 * load] * 9) for load in range(1, 21)]
    assert judge(pairs)[0].interval == (1.08, 1.08)


def test_noise_at_the_edge_of_the_budget_seldom_fails_any_of_many_fixtures():
    """With a 95% interval for each, about one run in seven would fail."""
    noise = random.Random(1)

    def trial():
        costs = [(name, round(1050 * noise.lognormvariate(0, 0.3))) for name in "abcdefgh" for _ in range(20)]
        return overall(judge([Pair(name, [1000], [cost]) for name, cost in costs]))

    assert [trial() for _ in range(200)].count(Verdict.FAIL) <= 5


@pytest.mark.parametrize(
    ("other", "verdict"), [([1, 1], "PASS"), ([0.8, 1.3], "INCONCLUSIVE"), ([2, 2], "FAIL")]
)
def test_the_gravest_verdict_is_the_gates(other, verdict):
    assert overall(judge(scaled([1] * 10) + scaled(other * 5, "b"))).name == verdict


def test_a_failure_outweighs_a_doubt_and_nothing_is_no_pass():
    assert overall(judge(scaled([0.8, 1.3] * 5) + scaled([2] * 10, "b"))) == Verdict.FAIL
    assert overall([]) == Verdict.INVALID


@pytest.mark.parametrize(("fixtures", "least"), [(1, 7), (8, 10)])
def test_the_fewest_rounds_allowed_can_fail(fixtures, least):
    def rounds(count):
        return [pair for name in range(fixtures) for pair in scaled([2] * count, str(name))]

    assert overall(judge(rounds(least))) == Verdict.FAIL
    with pytest.raises(InvalidError, match=f"at least {least}"):
        judge(rounds(least - 1))


@pytest.mark.parametrize(("baseline", "candidate"), [([], []), ([5, 5], [5]), ([0], [5])])
def test_samples_that_cannot_be_right_are_invalid(baseline, candidate):
    with pytest.raises(InvalidError):
        judge([Pair("a", baseline, candidate)] * 10)


# Stands in for bench-fixtures. A "server" is a file of latencies, which its runs take in turn.
DRIVER = """#!/bin/sh
[ "$2" = list ] && exec echo one two
for turn in 1 2; do
    echo waiting
    read -r _ || exit 1
    echo "$1 $(basename "$ENTAIL_BINARY") $3" >> "$0.calls"
done
set -- "${5#*=}" $(cat "$ENTAIL_BINARY")
[ "$2" = wrong ] && { echo "FAILED: a stray delta" >&2; exit 1; }
echo $(($2 + ${1%.*} * 1000))
shift; first=$1; shift
echo "$@" "$first" > "$ENTAIL_BINARY"
"""


@pytest.fixture
def build(tmp_path):
    (tmp_path / "CMakeCache.txt").write_text(
        "CMAKE_BUILD_TYPE:STRING=Release\nCMAKE_C_COMPILER:FILEPATH=cc\n"
    )
    (tmp_path / "bench-fixtures").write_text(DRIVER)
    (tmp_path / "bench-fixtures").chmod(0o755)
    (tmp_path / "entail").write_text("12345")
    return tmp_path


def gate(build, flags):
    return subprocess.run(
        [ROOT / "scripts/perf-gate", "--no-build", "--build=.", "--rounds=8", *flags.split()],
        cwd=build,
        capture_output=True,
        text=True,
    )


def samples(directory):
    with lzma.open(directory / "samples.jsonl.xz", "rt") as file:
        return [json.loads(line) for line in file]


@pytest.mark.parametrize(
    ("latencies", "status", "last_line"),
    [
        ("12345", 0, "PASS (6 PASS)"),
        ("12345 20000", 1, "FAIL (3 FAIL, 3 PASS)"),
        ("9000 9000 20000 20000", 2, "INCONCLUSIVE (6 INCONCLUSIVE)"),
        ("12345 wrong", 3, "INVALID: two, against new: FAILED: a stray delta"),
        ("12345.5", 3, "INVALID: one, against new: "),
    ],
)
def test_the_verdict_is_the_exit_status(build, latencies, status, last_line):
    (build / "new").write_text(latencies)
    outcome = gate(build, "--baseline entail --candidate new")
    assert outcome.returncode == status
    assert (outcome.stdout + outcome.stderr).strip().splitlines()[-1].startswith(last_line)


def test_the_arms_alternate_and_each_goes_first_in_half_of_the_rounds(build):
    gate(build, "--baseline entail --server-cores 1")
    orders = ["old", "new"] * 2, ["new", "old"] * 2
    turns = [(fixture, arm) for order in orders for fixture in ("one", "two") for arm in order]
    calls = (build / "bench-fixtures.calls").read_text().splitlines()
    assert calls == [f"--fixture={fixture} {arm} --server-cores=1" for fixture, arm in turns] * 4


def test_a_run_keeps_its_samples_and_notes(build):
    outcome = gate(build, "--baseline entail --fixtures two --slowdown-us 1")
    [directory] = (build / "perf-gate/runs").iterdir()
    assert (directory / "report.txt").read_text() in outcome.stdout
    assert json.loads((directory / "host.json").read_text())["build_type"] == "Release"
    assert samples(directory) == [
        {"fixture": "two", "round": number, "arm": arm, "ns": [ns]}
        for number in range(1, 9)
        for arm, ns in (("baseline", 12345), ("candidate", 13345))
    ]


@pytest.mark.parametrize(("latency", "status"), [("12345", 0), ("999999999", 1)])
def test_the_self_check_fails_if_the_planted_slowdown_is_missed(build, latency, status):
    (build / "entail").write_text(latency)
    assert gate(build, "self-check").returncode == status


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--fast", "--fast"),
        ("--rounds 7", "at least 8"),
        ("--fixtures three", "no fixture 'three'"),
        ("--baseline absent", "absent"),
        ("--commit no-such-commit", "no commit 'no-such-commit'"),
        ("approve --candidate entail", "--candidate has no use"),
    ],
)
def test_a_mistake_is_invalid_and_named(build, flags, complaint):
    outcome = gate(build, flags)
    assert outcome.returncode == 3
    assert complaint in outcome.stderr


def test_the_approved_commit_is_built_once_and_is_what_the_tree_is_held_to(build, monkeypatch, capsys):
    repository, approved = build / "repository", build / "approved"
    repository.mkdir()
    monkeypatch.setattr(command, "ROOT", repository)
    monkeypatch.setattr(command, "APPROVED", approved)
    (repository / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p NONE)\n"
        "add_custom_target(entail cp ${CMAKE_SOURCE_DIR}/${CMAKE_BUILD_TYPE} entail)\n"
    )
    (repository / "scripts").mkdir()
    (repository / "scripts/install-packages").write_text("#!/bin/sh\n")
    (repository / "scripts/install-packages").chmod(0o755)
    (repository / "Release").write_text("10123")
    (repository / "Debug").write_text("50000")
    for words in ("init", "add .", "-c user.name=t -c user.email=t@localhost commit -m one"):
        builds.output_of("git", "-C", repository, *words.split())
    flags = ["--no-build", f"--build={build}", "--rounds=8"]

    assert command.main(flags) == Verdict.INVALID
    assert command.main(["approve", *flags]) == Verdict.PASS
    assert (approved / "commit").read_text() == builds.resolve(repository, "HEAD") + "\n"
    assert [run["ns"] for run in samples(approved)] == [[10100]] * 16
    assert command.main(flags) == Verdict.FAIL
    assert capsys.readouterr().out.count("Building") == 1

    cache = build / "CMakeCache.txt"
    cache.write_text(cache.read_text().replace("Release", "Debug"))
    assert command.main(flags) == Verdict.PASS
    assert capsys.readouterr().out.count("Building") == 1
