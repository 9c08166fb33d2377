"""bench-socket, the gate's fixtures and the plot run at small sizes, and their checks can fail."""

import os
import re
import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from kit import BINARY, ROOT

SMALL = "--rows 10000 --rounds 2 --requests 5 --enforce 0"
FIXTURES = {
    "cheap-query": 20,
    "bound-recursion": 3,
    "single-insert": 5,
    "batched-insert": 2,
    "first-delta": 2,
    "single-delta": 5,
    "fan-out": 2,
    "interference": 3,
}


def run(*command, server=BINARY):
    environment = os.environ | {"ENTAIL_BINARY": str(server)}
    return subprocess.run(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def bench(name, flags, server=BINARY):
    return run(BINARY.parent / f"bench-{name}", *flags.split(), server=server)


@pytest.fixture
def wrap(tmp_path):
    """A server that first runs a line of shell, in its own directory."""

    def make(line):
        path = tmp_path / "wrapped"
        path.write_text(f'#!/bin/sh\n{line}\nexec {shlex.quote(str(BINARY))} "$@"\n')
        path.chmod(0o755)
        return path

    return make


# It runs in the wrapper, since only there is the benchmark's key known.
SEED = """
import os, pathlib, sys
from kit import Server
Server.api_key = os.environ["ENTAIL_BOOTSTRAP_API_KEY"]
with Server(pathlib.Path("seed").resolve()) as server, server.connect() as admin:
    admin.execute(sys.argv[1])
os.rename(server.data_dir, "data")
"""


@pytest.fixture
def server_with(wrap):
    """A server that starts with a program stored, and so gives other answers than a benchmark expects."""
    python = ["env", f"ENTAIL_BINARY={BINARY}", f"PYTHONPATH={ROOT / 'tests'}", sys.executable]
    return lambda program: wrap(shlex.join([*python, "-c", SEED, program]))


def test_socket_judges_each_target_by_its_ratio():
    outcome = bench("socket", SMALL)
    assert outcome.returncode == 0, outcome.stdout
    judged = re.findall(r"ratio ([\d.]+).* target at (most|least) ([\d.]+): (\w+)", outcome.stdout)
    assert len(judged) == 14
    assert len(re.findall("not the default: .*DURABILITY_MODE=async", outcome.stdout)) == 2
    for ratio, side, target, verdict in judged:
        if float(ratio) != float(target):
            assert (verdict == "MET") == ((float(ratio) < float(target)) == (side == "most"))


def test_socket_measures_the_server_that_it_is_given(wrap):
    outcome = bench("socket", f"--measure insert --server {wrap('echo not today; exit 1')}")
    assert outcome.returncode == 1
    assert "not today" in outcome.stdout


@pytest.mark.parametrize(
    ("name", "flags", "status", "complaint"),
    [
        ("socket", "--measure all,query", 2, "--measure takes"),
        ("socket", "--server-cores 0-", 1, "not a list of cores"),
        ("socket", "--client-cores 1023", 1, "core 1023"),
        ("fixtures", "--fixture cheap", 2, "--fixture takes"),
    ],
)
def test_a_bad_flag_is_named(name, flags, status, complaint):
    outcome = bench(name, flags)
    assert outcome.returncode == status
    assert complaint in outcome.stdout


def test_all_fixtures_are_listed():
    assert bench("fixtures", "--fixture list").stdout.split() == list(FIXTURES)


@pytest.mark.parametrize("fixture", FIXTURES)
def test_a_fixture_gives_a_latency_for_each_operation(fixture):
    outcome = bench("fixtures", f"--fixture {fixture} --scale 0.01")
    assert outcome.returncode == 0, outcome.stdout
    assert [int(word) > 0 for word in outcome.stdout.split()] == [True] * FIXTURES[fixture]


@pytest.mark.parametrize(
    ("fixture", "program", "complaint"),
    [
        ("cheap-query", f"+purchase[{','.join(f'({n},0,0)' for n in range(10000))}]", 'expected "rows"'),
        ("bound-recursion", "+edge(1, 300)", "other nodes are reached from 0"),
        ("single-insert", "+pair(0, 0)", 'expected "inserted":1'),
        ("batched-insert", "+pair(-1, -1)", 'expected "rows"'),
        ("first-delta", "+blocked(1)", r"expected \[1,"),
        ("interference", "+reading(9, 9) <- level(2)", 'expected "inserted"'),
    ],
    ids=lambda value: value[:20],
)
def test_a_fixture_fails_on_a_wrong_answer(server_with, fixture, program, complaint):
    outcome = bench("fixtures", f"--fixture {fixture} --scale 0.01", server_with(program))
    assert outcome.returncode == 1
    assert re.search(f"FAILED: {complaint}", outcome.stdout), outcome.stdout


def test_the_server_is_pinned_apart_from_the_client(wrap, tmp_path):
    first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    server = wrap(f"grep -h Cpus_allowed_list /proc/$$/status /proc/$PPID/status > {tmp_path}/cores")
    bench(
        "fixtures",
        f"--fixture single-insert --scale 0.01 --server-cores {last} --client-cores {first}",
        server,
    )
    assert (tmp_path / "cores").read_text().split()[1::2] == [str(last), str(first)]


def test_a_run_that_waits_holds_its_server_still(wrap, tmp_path):
    command = [BINARY.parent / "bench-fixtures", "--fixture=single-delta", "--scale=0.04", "--wait=1"]
    environment = os.environ | {"ENTAIL_BINARY": str(wrap(f"ln -s /proc/$$/status {tmp_path}/status"))}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pauses = 0
    with subprocess.Popen(command, env=environment, **pipes) as fixture:
        while (line := fixture.stdout.readline()) == "waiting\n":
            assert "T (stopped)" in (tmp_path / "status").read_text()
            pauses += 1
            print(file=fixture.stdin, flush=True)
    assert (fixture.returncode, pauses, len(line.split())) == (0, 12, 20)


def test_the_planted_slowdown_reaches_every_request(monkeypatch):
    """A floor, which no slowness of the machine can break."""
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0")
    outcome = bench("fixtures", "--fixture single-insert --scale 0.01 --slowdown-us 20000")
    assert outcome.returncode == 0, outcome.stdout
    assert min(map(int, outcome.stdout.split())) > 20_000_000


def plot(tmp_path, *flags):
    paths = ["--log", tmp_path / "log", "--output", tmp_path / "plot.svg"]
    return run(sys.executable, ROOT / "scripts/plot_sessions.py", *paths, *flags)


def plotted_lines(tmp_path):
    lines = ElementTree.parse(tmp_path / "plot.svg").findall("{*}polyline")
    return [[tuple(map(float, place.split(","))) for place in line.get("points").split()] for line in lines]


def test_the_plot_has_a_point_for_each_run_of_the_benchmark(tmp_path):
    flags = ["--none=10,20", "--all=10", "--load-secs=0.5"]
    outcome = plot(tmp_path, "--bench", BINARY.parent / "bench-sessions", *flags)
    assert outcome.returncode == 0, outcome.stdout
    assert [len(line) for line in plotted_lines(tmp_path)] == [2, 2, 1, 1]


def logged(sessions, p50, p99):
    return (
        f"{sessions} sessions, each writing 1 a second for 60 s, notify=none\n"
        f"  write to delta     p50 {p50} ms, p99 {p99} ms, worst 999 ms, of 1200\n"
        "  bare sync          p50 0.1 ms, p99 0.4 ms, worst 9 ms, of 12000\n"
        "  server cores       0.5\n  server memory      20.0 KB for each session\n"
    )


def test_the_plot_has_medians_on_logarithmic_axes(tmp_path):
    runs = [(100, 1, 10), (1000, 1, 10), (1000, 1, 3), (1000, 7, 80), (10000, 10, 100)]
    (tmp_path / "log").write_text("".join(logged(*figures) for figures in runs))
    row = "| 1,000 | none | 3 | 1.00 ms | 10.00 ms | 0.40 ms | 0.50 | 20 KB |"
    assert row in plot(tmp_path, "--redraw").stdout
    assert plotted_lines(tmp_path) == [
        [(70, 220), (400, 220), (730, 70)],
        [(70, 370), (400, 370), (730, 220)],
    ]


@pytest.mark.parametrize("log", ["", logged(100, 1, 2)[:-30], logged(100, 1, 2) + "FAILED\n"])
def test_a_run_that_did_not_finish_is_not_drawn(tmp_path, log):
    (tmp_path / "log").write_text(log)
    outcome = plot(tmp_path, "--redraw")
    assert outcome.returncode == 1
    assert outcome.stdout.startswith(f"{tmp_path}/log: ")
    assert not (tmp_path / "plot.svg").exists()
