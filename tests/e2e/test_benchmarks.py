"""Each benchmark runs, at a small size and with no limit on time, and its checks can fail."""

import os
import re
import subprocess

import pytest

from kit import BINARY, ROOT

PACK = (ROOT / "examples/voice-agent/pack.iql").read_text()
SHORT_LOAD = "--sessions 5 --load-secs 1 --rate 10"


def bench(name, flags, *more):
    return subprocess.run(
        [BINARY.parent / f"bench-{name}", *flags.split(), *more],
        env=os.environ | {"ENTAIL_BINARY": str(BINARY)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.parametrize("notify", ["all", "none"])
def test_sessions_reports_each_size(notify):
    outcome = bench("sessions", f"--sessions 1,30 --load-secs 1 --rate 10 --notify {notify}")
    assert outcome.returncode == 0, outcome.stdout
    assert re.findall(r"^(\d+) sessions", outcome.stdout, re.MULTILINE) == ["1", "30"]
    for figure in ("bare sync +p50 .* p99", "server cores", "CPU per write", "KB for each session"):
        assert len(re.findall(figure, outcome.stdout)) == 2
    deltas, replies = (
        re.findall(rf"write to {what} .* of (\d+)", outcome.stdout) for what in ("delta", "reply")
    )
    assert deltas == replies and len(deltas) == 2
    (settings,) = re.findall("not the default: (.*)", outcome.stdout)
    assert ("notify=none" in settings) == (notify == "none")
    received = re.findall(r"notifications +(\d+) received", outcome.stdout)
    assert [count == "0" for count in received] == [notify == "none"] * 2


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (", !caller_speaking(S)", ", caller_speaking(S)", "missing delta"),
        ('+wanted(S, "trace_parcel", O) <- let_down(S, O, _)', "", "missing delta"),
        ("I have to correct myself. ", "Sorry. ", "a wrong delta"),
        ("+work(S, Tool, O, 1)", "+work(S, Tool, O, 0)", "a wrong delta"),
        ("+live(S)", '+work(S, "", "", N) <- played(S, N), N > 3\n+live(S)', "a (stray|wrong) delta"),
        (
            "count<N>) <- finished(S, N, _, _)",
            "count<N>) <- finished(S, N, _, _), N < 4",
            "has a history of 3",
        ),
    ],
)
def test_sessions_fails_on_a_pack_that_gives_other_deltas(tmp_path, old, new, complaint):
    assert PACK.count(old) == 1
    (tmp_path / "pack.iql").write_text(PACK.replace(old, new))
    patience = 2 if complaint == "missing delta" else 60
    outcome = bench("sessions", f"{SHORT_LOAD} --settle-secs {patience} --pack", tmp_path / "pack.iql")
    assert outcome.returncode == 1
    assert re.search(f"FAILED: .*{complaint}", outcome.stdout), outcome.stdout


def test_sessions_fails_on_a_delta_that_no_write_of_the_session_caused(tmp_path):
    """Session 0 is the one that makes no write before the load."""
    (tmp_path / "pack.iql").write_text(PACK + '+speech("s-0", "", "", "", "") <- played("s-2", 4)\n')
    outcome = bench("sessions", "--sessions 3 --load-secs 1 --notify none --pack", tmp_path / "pack.iql")
    assert outcome.returncode == 1
    assert "FAILED: a stray delta for session 0" in outcome.stdout


def test_sessions_judges_each_limit():
    outcome = bench(
        "sessions", f"{SHORT_LOAD} --max-delta-p99-ms 0.0001 --max-cores 1e-9 --max-over-sync-ms 1e6"
    )
    assert outcome.returncode == 1
    assert re.findall("FAILED: .* is over (.*)", outcome.stdout) == ["0.0001 ms", "1e-09 cores"]
    delta, sync = map(float, re.findall(r"(?:to delta|bare sync) .* p99 ([\d.]+)", outcome.stdout))
    (excess,) = re.findall(r"less the bare sync's, (-?[\d.]+) ms, is within", outcome.stdout)
    assert float(excess) == pytest.approx(delta - sync, abs=0.02)


def test_sessions_names_an_inherited_setting_and_hides_a_secret(monkeypatch):
    monkeypatch.setenv("ENTAIL_HTTP__RATE_LIMIT__SUBSCRIPTION_COALESCE_MS", "1")
    monkeypatch.setenv("ENTAIL_PACKS__REGISTRY_TOKEN", "hush")
    outcome = bench("sessions", "--sessions 5 --load-secs 0.5 --rate 10")
    assert "SUBSCRIPTION_COALESCE_MS=1" in outcome.stdout and "REGISTRY_TOKEN" in outcome.stdout
    assert "hush" not in outcome.stdout


@pytest.mark.parametrize(
    "flags", ["--sessions 10,x", "--sessions 0", "--rate=-1", "--load-secs nan", "--fast"]
)
def test_a_bad_flag_is_named(flags):
    outcome = bench("sessions", flags)
    assert outcome.returncode == 2
    assert re.match(r"--[\w-]+", flags)[0] in outcome.stdout


def test_recursion_agrees_with_a_graph_search():
    outcome = bench("recursion", "--nodes 100 --edges 200 --changes 20 --chain 2000 --enforce 0")
    assert outcome.returncode == 0, outcome.stdout
    assert "Every answer agreed with the search." in outcome.stdout


def test_vectors_races_hnswlib_at_equal_recall():
    outcome = bench("vectors", "--vectors 500 --dimension 16 --rank 8 --queries 20 --enforce 0")
    assert outcome.returncode == 0, outcome.stdout
    races = re.findall(r"entail .*recall ([\d.]+).* hnswlib .*recall ([\d.]+)", outcome.stdout)
    assert [float(ours) >= float(theirs) >= 0.95 for ours, theirs in races] == [True, True]
    assert len(re.findall(r"^replaced .* recall (0\.9|1\.0)", outcome.stdout, re.MULTILINE)) == 2


def test_interference_runs_and_holds_the_server_to_its_memory_limit():
    flags = "--nodes 300 --edges 600 --load-secs 0.5 --max-delta-p99-ms 0 --max-memory-mb 1"
    outcome = bench("interference", flags)
    assert outcome.returncode == 1
    assert re.search(r"edges change +p50 .*\nFAILED: \d+ MB is over 1 MB\n$", outcome.stdout), outcome.stdout
