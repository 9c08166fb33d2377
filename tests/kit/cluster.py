"""Entail nodes that share one log."""

import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from kit.nats import NatsServer, can_sync_each_message
from kit.relay import Relay
from kit.server import Server, StartFailedError
from kit.waiting import wait_until


class Node(Server):
    relays: Sequence[Relay] = ()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def status(self) -> dict[str, Any]:
        """Empty while it does not answer, as when it is rejoining."""
        try:
            return dict(self.http("/replication/status", self.api_key).json()["data"])
        except OSError:
            return {}

    def is_ready(self) -> bool:
        try:
            return self.http("/ready").status == 200
        except OSError:
            return False

    def refusal(self) -> str:
        """The log of a start that must fail."""
        try:
            self.start()
        except StartFailedError as failure:
            return failure.log
        raise AssertionError(f"the node started:\n{self.log}")

    def pause(self) -> None:
        self.process.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def cut_off(self) -> None:
        for relay in self.relays:
            relay.cut()

    def reconnect(self) -> None:
        for relay in self.relays:
            relay.heal()


class Cluster:
    """It borrows the NATS servers. With `relay`, each node reaches them through relays that it makes."""

    def __init__(
        self,
        directory: Path,
        nats: Sequence[NatsServer],
        config: Mapping[str, object] | None = None,
        *,
        relay: Callable[[int], Relay] | None = None,
    ) -> None:
        self.directory = directory
        self.nats = nats
        self.config = {
            "cluster.replicas": len(nats),
            "cluster.allow_unsynced": not can_sync_each_message(),
            **(config or {}),
        }
        self.nodes: list[Node] = []
        self._relay = relay
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def make_node(self) -> Node:
        """One that is not started yet."""
        node = Node(self.directory / f"node{len(self.nodes) + 1}", self.config)
        ports = [server.port for server in self.nats]
        if self._relay is not None:
            node.relays = [self._relay(port) for port in ports]
            ports = [relay.port for relay in node.relays]
        for relay in node.relays:
            self._cleanup.callback(relay.close)
        node.args = ["--cluster", ",".join(f"nats://127.0.0.1:{port}" for port in ports)]
        self._cleanup.callback(_close, node)
        self.nodes.append(node)
        return node

    def start(self, size: int) -> list[Node]:
        """Starts so many nodes. The first leads, if the cluster is new."""
        nodes = [self.make_node().start() for _ in range(size)]
        self.leader()
        return nodes

    def leader(self, among: Sequence[Node] | None = None) -> Node:
        """Waits until one of the nodes leads, and the others know of it. None of them may be paused."""
        running = [node for node in among or self.nodes if node.is_running]

        def agreed() -> Node | None:
            states = [node.status() for node in running]
            leaders = [
                node for node, state in zip(running, states, strict=True) if state.get("role") == "leader"
            ]
            return leaders[0] if len(leaders) == len({state.get("leader") for state in states}) == 1 else None

        return wait_until(agreed, "a leader")


def _close(node: Node) -> None:
    node.reconnect()
    if node.is_running:
        node.resume()
    node.close()
