"""Builds OpenFGA and the driver, and starts each server on loopback with the drive loaded."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from measures import fresh_server

from kit.server import BINARY
from kit.waiting import wait_until
from permissions.drive import Drive

HERE = Path(__file__).resolve().parent
OPENFGA_RELEASE = "v1.23.0"
ROWS_PER_WRITE = 5000

# By default it listens on every address, logs each request, and cuts a list at 1,000 objects or 3 seconds.
OPENFGA_FLAGS = [
    "--http-enabled=false",
    "--metrics-enabled=false",
    "--playground-enabled=false",
    "--profiler-enabled=false",
    "--trace-enabled=false",
    "--log-level=warn",
    "--listObjects-max-results=0",
    "--listObjects-deadline=10m",
    "--request-timeout=10m",
]
SQLITE_FLAGS = ["--datastore-engine=sqlite", "--datastore-uri=file:openfga.db"]
CACHE_FLAGS = [
    "--check-query-cache-enabled",
    "--check-iterator-cache-enabled",
    "--list-objects-iterator-cache-enabled",
    "--check-cache-limit=1000000",
]
SETUPS = {"memory": [], "sqlite": SQLITE_FLAGS, "cached": SQLITE_FLAGS + CACHE_FLAGS}


def postgres_setups(uri: str) -> dict[str, list[str]]:
    flags = ["--datastore-engine=postgres", f"--datastore-uri={uri}"]
    return {"postgres": flags, "postgres cached": flags + CACHE_FLAGS}


@dataclass(frozen=True)
class Tools:
    openfga: Path
    driver: Path


@dataclass(frozen=True)
class Target:
    """A server that is running."""

    driver: Path
    pid: int
    server: str
    address: str
    key: str = ""  # Entail's API key, or the id of OpenFGA's store.

    def run(self, **job: object) -> Any:
        text = json.dumps({"Server": self.server, "Address": self.address, "Key": self.key} | job)
        done = subprocess.run([self.driver], input=text, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"FAILED: the driver could not finish with {self.server}")
        return json.loads(done.stdout)


def install(directory: Path) -> Tools:
    """A release of OpenFGA that is there already is kept."""
    if shutil.which("go") is None:
        sys.exit("OpenFGA and the driver are built with Go 1.26 or later, and there is no go.")
    release = directory.resolve() / f"openfga-{OPENFGA_RELEASE}"
    tools = Tools(release / "openfga", release / "driver")
    commands = [["go", "build", "-o", str(tools.driver), "."]]
    if not tools.openfga.exists():
        print(f"Building OpenFGA {OPENFGA_RELEASE}, which takes some minutes", file=sys.stderr)
        commands.append(["go", "install", f"github.com/openfga/openfga/cmd/openfga@{OPENFGA_RELEASE}"])
    for command in commands:
        if subprocess.run(command, cwd=HERE / "driver", env=os.environ | {"GOBIN": str(release)}).returncode:
            sys.exit(f"FAILED: {' '.join(command)}")
    return tools


@contextmanager
def entail(tools: Tools, drive: Drive) -> Iterator[Target]:
    facts: dict[str, Sequence[Sequence[str | None]]] = {
        "implies": [("write", "read")],
        "member": drive.members,
        "inside": drive.inside,
        "grant": [(*grant, None) for grant in drive.grants],
    }
    with fresh_server({}) as server:
        with server.connect(notify="none") as client:
            client.execute(".ontology install permissions")
            for relation, rows in facts.items():
                for first in range(0, len(rows), ROWS_PER_WRITE):
                    texts = (f"({json.dumps(row)[1:-1]})" for row in rows[first : first + ROWS_PER_WRITE])
                    client.execute(f"+{relation}[{','.join(texts)}]")
        yield Target(tools.driver, server.process.pid, "entail", server.url, server.api_key)


def tuples(drive: Drive) -> list[tuple[str, str, str]]:
    def holder(who: str) -> str:
        return f"{who}#member" if who.startswith("group:") else who

    relations = {"read": "reader", "write": "editor"}
    return [
        *((holder(who), "member", group) for who, group in drive.members),
        *((holder(who), relations[action], item) for who, action, item in drive.grants),
        *((parent, "parent", item) for item, parent in drive.inside),
    ]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def openfga(tools: Tools, drive: Drive, flags: Sequence[str]) -> Iterator[Target]:
    shown = (flag for flag in [*flags, *OPENFGA_FLAGS] if not flag.startswith("--datastore-uri"))
    print(f"Its flags: {' '.join(shown)}", flush=True)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    address = f"127.0.0.1:{port}"
    with tempfile.TemporaryDirectory(dir=BINARY.parent) as directory:
        # It would take settings from the environment, and from a file in the home directory.
        environment = {"HOME": directory}
        if store := [flag for flag in flags if flag.startswith("--datastore-")]:
            migrate = [str(tools.openfga), "migrate", "--log-level=warn", "--timeout=10s", *store]
            if subprocess.run(migrate, cwd=directory, env=environment).returncode != 0:
                sys.exit("FAILED: OpenFGA could not make its tables")
        command = [str(tools.openfga), "run", *flags, *OPENFGA_FLAGS, f"--grpc-addr={address}"]
        log = Path(directory, "log")
        with (
            log.open("wb") as output,
            subprocess.Popen(
                command, cwd=directory, env=environment, stdout=output, stderr=output
            ) as process,
        ):
            try:
                wait_until(lambda: process.poll() is not None or is_listening(port), "OpenFGA to listen")
                if process.poll() is not None:
                    sys.exit(f"FAILED: OpenFGA did not start:\n{log.read_text()[-2000:]}")
                target = Target(tools.driver, process.pid, "openfga", address)
                model = (HERE / "model.fga").read_text()
                (store_id,) = target.run(Kind="load", Model=model, Tuples=tuples(drive))["Answers"]
                yield replace(target, key=store_id)
            finally:
                process.kill()
