"""Each fault strikes a healthy cluster, and mends what it broke before it returns."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from cluster_faults.history import History
from kit import wait_until
from kit.cluster import Cluster, Node
from kit.nats import NatsServer

PATIENCE_SECS = 90
MAX_SILENCE_MS = 6000


@dataclass
class Stage:
    cluster: Cluster
    history: History
    random: random.Random
    failover_secs: list[float] = field(default_factory=list)

    def await_write(self, after: float) -> float:
        """Waits until a write that was sent after that moment is acknowledged, and gives the time since."""

        def answered() -> float | None:
            recent = self.history.writes[-200:]
            return min(
                (w.answered for w in recent if w.sent > after and w.outcome == "acknowledged"), default=None
            )

        return wait_until(answered, "writes to resume", PATIENCE_SECS) - after

    def await_health(self) -> None:
        wait_until(
            lambda: all(node.is_ready() for node in self.cluster.nodes), "all to be ready", PATIENCE_SECS
        )
        self.await_write(time.monotonic())


def kill_leader(stage: Stage) -> None:
    leader = stage.cluster.leader()
    leader.kill()
    stage.failover_secs.append(stage.await_write(time.monotonic()))
    leader.start()


def pause_leader(stage: Stage) -> None:
    leader = stage.cluster.leader()
    leader.pause()
    stage.await_write(time.monotonic() + 0.2)
    time.sleep(stage.random.uniform(0, 1))
    leader.resume()


def kill_nats_server(stage: Stage) -> None:
    def leads_log(server: NatsServer) -> bool:
        about = server.streams().get("ENTAIL_main", {}).get("cluster", {})
        return bool(about.get("leader") == f"n{server.port}")

    servers = stage.cluster.nats
    victim = stage.random.choice([*servers, *filter(leads_log, servers), *filter(leads_log, servers)])
    victim.stop()
    stage.await_write(time.monotonic())
    victim.start()
    wait_until(victim.is_current, "NATS to catch up", PATIENCE_SECS)


def cut_off(stage: Stage, node: Node) -> None:
    node.cut_off()
    stage.await_write(time.monotonic() + 0.2)
    if stage.random.random() < 0.5:
        wait_until(lambda: not node.is_ready(), "a node that is cut off to stop serving")
    node.reconnect()


def cut_off_leader(stage: Stage) -> None:
    cut_off(stage, stage.cluster.leader())


def cut_off_follower(stage: Stage) -> None:
    leader = stage.cluster.leader()
    cut_off(stage, stage.random.choice([node for node in stage.cluster.nodes if node is not leader]))


def restart_everything(stage: Stage) -> None:
    cluster = stage.cluster
    stops: list[Callable[[], None]] = [
        *(node.kill for node in cluster.nodes),
        *(server.stop for server in cluster.nats),
    ]
    for stop in stage.random.sample(stops, len(stops)):
        stop()
    for server in cluster.nats:
        server.start()
    with ThreadPoolExecutor() as pool:
        list(pool.map(Node.start, cluster.nodes))
    for server in cluster.nats:
        wait_until(server.is_current, "NATS to catch up", PATIENCE_SECS)


FAULTS = [cut_off_leader, kill_leader, pause_leader, kill_nats_server, restart_everything, cut_off_follower]
