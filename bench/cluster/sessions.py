"""Runs bench-sessions on one server, and then on a follower of a cluster that is all on this machine."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from kit.cluster import Cluster
from kit.nats import nats_cluster, nats_release


def cpu_secs(pids: Sequence[int]) -> float:
    ticks = 0
    for pid in pids:
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def run(command: Sequence[str], environment: Mapping[str, str]) -> bool:
    return subprocess.run(command, env={**os.environ, **environment}, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the bench-sessions program")
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--load-secs", type=int, default=30)
    parser.add_argument("--max-delta-p99-ms", type=float, default=50)
    options = parser.parse_args()
    command = [
        str(options.bench),
        f"--sessions={options.sessions}",
        f"--load-secs={options.load_secs}",
        "--notify=none",
    ]
    print("One server", flush=True)
    passed = run(command, {})
    with (
        tempfile.TemporaryDirectory(dir=options.bench.parent) as directory,
        nats_cluster(Path(directory)) as nats,
        Cluster(Path(directory), nats) as cluster,
    ):
        leader, idle = cluster.start(2)
        print(f"\nOne of two followers, on three of nats-server {nats_release()}", flush=True)
        others = {
            "the leader": [leader.process.pid],
            "the idle follower": [idle.process.pid],
            "NATS, all three": [server.process.pid for server in nats if server.process],
        }
        before = {name: cpu_secs(pids) for name, pids in others.items()}
        joined = {"ENTAIL_CLUSTER__URL": leader.args[1], "ENTAIL_BOOTSTRAP_API_KEY": leader.api_key}
        joined["ENTAIL_CLUSTER__ALLOW_UNSYNCED"] = str(cluster.config["cluster.allow_unsynced"])
        passed &= run([*command, f"--max-delta-p99-ms={options.max_delta_p99_ms}"], joined)
        writes = options.sessions * options.load_secs
        for name, pids in others.items():
            cost_us = (cpu_secs(pids) - before[name]) / writes * 1e6
            print(f"  {name:18} {cost_us:.0f} us of CPU per write, set-up included")
        print(f"  {'the log':18} {leader.status()['position']} messages")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
