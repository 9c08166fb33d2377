"""What the storage benchmarks read off a server."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kit.server import BINARY, Server


@contextmanager
def fresh_server(config: Mapping[str, object]) -> Iterator[Server]:
    """Its data is beside the binary, since /tmp may be memory."""
    with (
        tempfile.TemporaryDirectory(dir=BINARY.parent) as directory,
        Server(Path(directory), config) as server,
    ):
        yield server


def resident_bytes(server: Server) -> int:
    pages = Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]
    return int(pages) * os.sysconf("SC_PAGE_SIZE")


def disk_bytes(server: Server) -> int:
    total = 0
    for path in server.data_dir.iterdir():
        try:
            total += path.stat().st_size
        except FileNotFoundError:  # A checkpoint has just replaced it.
            continue
    return total


def judge(what: str, holds: bool) -> bool:
    print(f"{what}: {'ok' if holds else 'MISSED'}", flush=True)
    return holds
