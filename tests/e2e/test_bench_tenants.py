"""The benchmark of tenants runs at a small size with no bound on time, and its checks can fail."""

import os
import subprocess
import sys

import pytest

from kit import BINARY, ROOT
from tenants.noise import PHASES
from tenants.quiet import RULES, Outcome, Tenant


def bench(flags):
    path = os.pathsep.join(str(ROOT / folder) for folder in ("tests", "bench", "bench/storage"))
    return subprocess.run(
        [sys.executable, "-m", "tenants", *f"--tenants 3 --rate 50 --secs 0.05 --scale 0.01 {flags}".split()],
        env=os.environ | {"ENTAIL_BINARY": str(BINARY), "PYTHONPATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


@pytest.mark.parametrize(("layout", "phases"), [("shared", list(PHASES)), ("apart", ["quiet", "fan-out"])])
def test_each_phase_runs(layout, phases):
    outcome = bench(f"--layout {layout} --bound-ms inf --phases {' '.join(phases)}")
    assert outcome.returncode == 0, outcome.stdout
    assert [line.split()[0] for line in outcome.stdout.splitlines() if "  ok" in line] == phases


def test_a_wrong_delta_is_found(server):
    client = server.connect()
    client.execute(RULES)
    tenant = Tenant(server, 1, own_graph=False)
    client.execute(f"-member({tenant.model.user}, 1)")
    tenant.pushes["inbox"].append((0, tenant.client.push("inbox")))
    with pytest.raises(AssertionError, match="a wrong delta"):
        tenant.check_deltas()


def test_a_late_or_refused_write_fails_a_phase(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench/storage")
    from tenants.__main__ import judge

    late, full = Outcome([1] * 98 + [30] * 2), Outcome([1], refusals=["resource_exhausted"])
    assert not judge("late", late, bound_ms=25, unwatched_ms=0, may_be_full=False)
    assert judge("late", late, bound_ms=25, unwatched_ms=10, may_be_full=False)
    assert not judge("full", full, bound_ms=25, unwatched_ms=0, may_be_full=False)
    assert judge("full", full, bound_ms=25, unwatched_ms=0, may_be_full=True)
