"""The work queue with leases: its demo, and the statements that its README gives."""

import os
import re
import subprocess
import sys

from kit import ROOT, TIMEOUT_SECS, Agent

FOLDER = ROOT / "examples/work-queue"
SENDS = dict(re.findall(r"^\| (\w+) \| `(.*?)` \|", (FOLDER / "README.md").read_text(), re.MULTILINE))
HOUR_MS = 3_600_000


def test_the_demo_finishes_each_job_once_and_refuses_the_stalled_worker(server):
    demo = subprocess.run(
        [sys.executable, FOLDER / "demo.py", server.url],
        env={**os.environ, "ENTAIL_API_KEY": server.api_key},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECS,
    )
    assert demo.returncode == 0, demo.stderr
    lines = demo.stdout.splitlines()
    assert lines[0] == "ada takes job 1"
    assert lines[-2:] == ["ada has lost job 1", "6 of 6 jobs are done"]
    assert sorted(re.findall(r"finishes job (\d)", demo.stdout)) == list("123456")


def test_a_lease_is_taken_renewed_and_lost_as_the_readme_says(server):
    client = server.connect()
    client.execute((FOLDER / "pack.iql").read_text())
    client.execute('+job(1, "resize")')
    waiting = Agent(client, "?next(Job)", reply=client.execute(SENDS["waits"]))

    def inserted(action, me, **params):
        return client.execute(SENDS[action], params={"me": me, **params})["statements"][0]["inserted"]

    assert inserted("takes", "ada", lease_ms=HOUR_MS) == 1
    waiting.expect([])
    assert inserted("takes", "bo", lease_ms=HOUR_MS) == 0
    assert inserted("renews", "bo", job=1, lease_ms=HOUR_MS) == 0
    assert inserted("renews", "ada", job=1, lease_ms=2 * HOUR_MS) == 1
    assert len(client.rows("?lease(Job, Worker, Until)")) == 1

    inserted("renews", "ada", job=1, lease_ms=200)
    waiting.expect([[1]])
    assert inserted("renews", "ada", job=1, lease_ms=HOUR_MS) == 0
    assert inserted("takes", "bo", lease_ms=HOUR_MS) == 1
    assert inserted("finishes", "ada", job=1, result="late") == 0
    assert inserted("finishes", "bo", job=1, result="ok") == 1
    assert client.rows("?done(Job, Worker, Result)") == [[1, "bo", "ok"]]
