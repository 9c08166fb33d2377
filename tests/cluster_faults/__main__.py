"""Injects faults into a cluster under load, and checks what its clients were told."""

import argparse
import contextlib
import itertools
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from cluster_faults.faults import FAULTS, MAX_SILENCE_MS, Stage
from cluster_faults.history import History, violations
from cluster_faults.workload import SCHEMA, Subscriber, Writer, fresh_state, once_served
from kit import wait_until
from kit.cluster import Cluster
from kit.nats import nats_cluster, nats_release
from kit.relay import Relay

CONFIG = {
    "cluster.max_silence_ms": MAX_SILENCE_MS,
    "storage.persist.max_wal_size_bytes": 1000000,  # So that checkpoints and trimming meet the faults.
    "storage.performance.max_result_rows": 0,
    "http.ws_idle_timeout_ms": 0,
}


def without_fence(sent: bytes) -> bytes:
    """NATS ignores a header that it does not know, so the server needs no switch for this."""
    return sent.replace(b"Nats-Expected-Last-Sequence", b"Test-Expected-Last-Sequence")


def inject(stage: Stage, count: int) -> None:
    """The first round is in order, so that a short run has each kind."""
    rounds = itertools.chain([FAULTS], (stage.random.sample(FAULTS, len(FAULTS)) for _ in itertools.count()))
    for number, fault in enumerate(itertools.islice(itertools.chain.from_iterable(rounds), count), 1):
        stage.await_health()
        time.sleep(stage.random.uniform(0.2, 1))
        began = time.monotonic()
        fault(stage)
        stage.await_health()
        print(
            f"{number:4} {fault.__name__.replace('_', ' '):20} {time.monotonic() - began:5.1f} s", flush=True
        )
        for node in stage.cluster.nodes:
            node.check_health()


def run(stage: Stage, count: int) -> list[str]:
    nodes, history = stage.cluster.start(3), stage.history
    with nodes[0].connect() as admin:
        admin.execute(SCHEMA)
    writers = [Writer(node, history) for node in nodes for _ in range(2)]
    subscribers = {f"the subscriber on {node.directory.name}": Subscriber(node, history) for node in nodes}
    for worker in [*writers, *subscribers.values()]:
        worker.start()
    inject(stage, count)
    for writer in writers:
        writer.stop()
    # No write that is still in doubt can be stored after this one.
    once_served(stage.cluster.leader(), lambda admin: admin.execute("+ended(1)"))
    fresh = {node.directory.name: fresh_state(node) for node in nodes}
    with contextlib.suppress(TimeoutError):
        wait_until(
            lambda: all(each.state() in fresh.values() for each in subscribers.values()), "the last deltas"
        )
    for subscriber in subscribers.values():
        subscriber.stop()
    return violations(history, fresh, {name: subscriber.state() for name, subscriber in subscribers.items()})


def report(stage: Stage, found: list[str]) -> None:
    history = stage.history
    outcomes = Counter(write.outcome for write in history.writes)
    print("Writes:", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))
    print(f"Claims won: {sum(write.won for write in history.writes)}. Deltas: {len(history.sightings)}.")
    if secs := stage.failover_secs:
        print(f"Writes resumed {min(secs):.1f} to {max(secs):.1f} s after a leader's death.")
    for violation in found[:20]:
        print(f"FAIL {violation}")
    print(f"{len(found)} violation(s)")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=10)
    parser.add_argument(
        "--seed", type=int, default=1, help="of the faults' order; their timing is the machine's"
    )
    parser.add_argument(
        "--no-fence", action="store_true", help="hide the expected sequence from NATS; the run must fail"
    )
    options = parser.parse_args()
    print(f"nats-server {nats_release()}; seed {options.seed}")
    directory = Path(tempfile.mkdtemp(prefix="entail-faults-"))
    print(f"If the run fails, its logs stay in {directory}", flush=True)
    relay = partial(Relay, change=without_fence) if options.no_fence else Relay
    with (
        nats_cluster(directory, "max_payload: 32KB") as nats,
        Cluster(directory, nats, CONFIG, relay=relay) as cluster,
    ):
        stage = Stage(cluster, History(), random.Random(options.seed))
        found = run(stage, options.faults)
        report(stage, found)
    if not found:
        shutil.rmtree(directory)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
