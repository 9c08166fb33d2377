"""Real NATS servers with JetStream, on loopback."""

import contextlib
import functools
import json
import os
import random
import re
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kit.server import ROOT
from kit.waiting import TIMEOUT_SECS, wait_until

NATS_SERVER = Path(os.environ.get("NATS_SERVER", ROOT / "build" / "tools" / "nats-server"))

_handed_out: set[int] = set()


@functools.cache
def nats_version() -> tuple[int, ...]:
    printed = subprocess.run([NATS_SERVER, "--version"], check=True, capture_output=True, text=True).stdout
    return tuple(int(number) for number in re.findall(r"\d+", printed)[:3])


def can_sync_each_message() -> bool:
    return nats_version() >= (2, 10)


def nats_release() -> str:
    sync = "syncs each message" if can_sync_each_message() else "acknowledges before it syncs"
    return f"{'.'.join(map(str, nats_version()))}, which {sync}"


def lasting_port() -> int:
    """A free port below those that the system hands out, so that it is still free after a restart."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _handed_out:
            _handed_out.add(port)
            return port


class NatsServer:
    """`settings` are further lines of its configuration, and `jetstream` of that block."""

    def __init__(self, directory: Path, settings: str = "", jetstream: str = "") -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.port, self.route_port, self.monitor_port = lasting_port(), lasting_port(), lasting_port()
        self.settings = settings
        self.jetstream = jetstream
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"nats://127.0.0.1:{self.port}"

    def start(self) -> None:
        config, log = self.directory / "nats.conf", self.directory / "nats.log"
        sync = "sync_interval: always" if can_sync_each_message() else ""
        config.write_text(
            f"server_name: n{self.port}\nlisten: 127.0.0.1:{self.port}\nhttp: 127.0.0.1:{self.monitor_port}\n"
            f"jetstream {{\nstore_dir: {json.dumps(str(self.directory))}\n{sync}\n{self.jetstream}\n}}\n"
            f"{self.settings}\n"
        )
        with log.open("ab") as output:
            start = output.tell()
            process = self.process = subprocess.Popen(
                [NATS_SERVER, "--config", config], stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        wait_until(lambda: b"Server is ready" in log.read_bytes()[start:] or process.poll(), "NATS to listen")
        assert process.poll() is None, f"NATS did not start:\n{log.read_text()[-2000:]}"

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(TIMEOUT_SECS)
        self.process = None

    def api(self, operation: str, request: object = None) -> dict[str, Any]:
        """Calls JetStream's API, as in api("STREAM.INFO.name"). The call must succeed."""
        body = b"" if request is None else json.dumps(request).encode()
        with (
            socket.create_connection(("127.0.0.1", self.port), TIMEOUT_SECS) as wire,
            wire.makefile("rb") as lines,
        ):
            wire.sendall(
                b'CONNECT {"verbose":false}\r\nSUB reply 1\r\nPUB $JS.API.%b reply %d\r\n%b\r\n'
                % (operation.encode(), len(body), body)
            )
            head = next(line for line in lines if line.startswith(b"MSG "))
            reply: dict[str, Any] = json.loads(lines.read(int(head.split()[-1])))
        assert "error" not in reply, reply
        return reply

    def change_stream(self, name: str, **settings: object) -> None:
        self.api(f"STREAM.UPDATE.{name}", self.api(f"STREAM.INFO.{name}")["config"] | settings)

    def _monitor(self, path: str) -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{self.monitor_port}{path}", timeout=TIMEOUT_SECS) as reply:
            return json.load(reply)

    def is_current(self) -> bool:
        """Whether it has caught up with its peers."""
        try:
            return bool(self._monitor("/healthz")["status"] == "ok")
        except OSError:
            return False

    def streams(self) -> dict[str, Any]:
        """What this server knows of each stream, by name."""
        accounts = self._monitor("/jsz?streams=true").get("account_details", [])
        return {stream["name"]: stream for account in accounts for stream in account.get("stream_detail", [])}


@contextlib.contextmanager
def nats_cluster(directory: Path, settings: str = "") -> Iterator[list[NatsServer]]:
    """Three servers. They tell no client of each other, so none goes round a relay."""
    servers = [NatsServer(directory / f"nats{number + 1}") for number in range(3)]
    routes = ", ".join(f"nats://127.0.0.1:{server.route_port}" for server in servers)
    for server in servers:
        server.settings = (
            f"cluster {{\nname: entail\nlisten: 127.0.0.1:{server.route_port}\n"
            f"no_advertise: true\nroutes: [{routes}]\n}}\n{settings}"
        )
    try:
        for server in servers:
            server.start()
        wait_until(lambda: all(server.is_current() for server in servers), "NATS to elect a leader")
        yield servers
    finally:
        for server in servers:
            server.stop()
