"""Starts three NATS servers and three Entail nodes on loopback, shows a failover, and serves until Ctrl-C."""

import argparse
import secrets
import signal
import sys
import tempfile
import time
from pathlib import Path

from kit import Agent
from kit.cluster import Cluster, Node
from kit.nats import nats_cluster, nats_release


def show_failover(cluster: Cluster) -> None:
    leader = cluster.leader()
    one, other = (node for node in cluster.nodes if node is not leader)
    with one.connect() as writer, other.connect() as reader:
        writer.execute("+reach(X, Y) <- road(X, Y)\n+reach(X, Z) <- reach(X, Y), road(Y, Z)")
        watcher = Agent(reader, '?reach("Oslo", Town)')
        print(f'A client of {other.directory.name} watches ?reach("Oslo", Town).')

        def write(program: str) -> None:
            writer.execute(program)
            delta = watcher.delta()
            towns = ", ".join(town for _, town in delta["inserted"])
            print(f"  {one.directory.name} is sent {program}")
            print(f"  The watcher gains {towns} at revision {delta['revision']}.")

        write('+road("Oslo", "Bergen")')
        leader.kill()
        killed = time.monotonic()
        successor = cluster.leader()
        print(f"The leader, {leader.directory.name}, is killed.")
        print(f"  {successor.directory.name} leads after {time.monotonic() - killed:.1f} s.")
        write('+road("Bergen", "Bodø")')
    leader.start()
    print(f"{leader.directory.name} is back, as a follower.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exit", action="store_true", help="stop after the failover")
    options = parser.parse_args()
    Node.password, Node.api_key = secrets.token_hex(12), secrets.token_hex(32)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting nats-server {nats_release()}.", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="entail-demo-") as directory,
        nats_cluster(Path(directory)) as nats,
        Cluster(Path(directory), nats) as cluster,
    ):
        cluster.start(3)
        show_failover(cluster)
        print()
        for node in cluster.nodes:
            print(f"{node.directory.name}  pid {node.process.pid}  {node.url}  {node.status()['role']}")
        print(f"\nexport ENTAIL_URL={','.join(node.url for node in cluster.nodes)}")
        print(f"export ENTAIL_API_KEY={Node.api_key}")
        print(f"\nIn a browser, log in as admin with the password {Node.password}.")
        print("Ctrl-C stops everything and removes the data.", flush=True)
        try:
            if not options.exit:
                signal.pause()
        except KeyboardInterrupt:
            pass
        for node in cluster.nodes:  # The user may have killed or paused any of them.
            node.process.kill()
            node.wait()
    return 0


if __name__ == "__main__":
    sys.exit(main())
