"""What the storage benchmarks read off a server."""

import ctypes
import functools
import os
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from kit.server import BINARY, Server


@functools.cache
def _print_once(line: str) -> None:
    print(line, flush=True)


def print_settings(config: Mapping[str, object], notify: str) -> None:
    """The same settings are printed once in a run. `notify` is what the benchmark's connections ask for."""
    changed = {**config, "notify": notify} if notify != "all" else config
    if changed:
        listed = ", ".join(f"{key}={value}" for key, value in changed.items())
        _print_once(f"Settings that are not the default: {listed}")


@contextmanager
def fresh_server(config: Mapping[str, object], notify: str = "none") -> Iterator[Server]:
    """Its data is beside the binary, since /tmp may be memory. `notify` is only printed."""
    print_settings(config, notify)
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


def now_ms() -> float:
    return time.time() * 1000


def cpu_secs(server: Server) -> float:
    return process_cpu_secs(server.process.pid)


def process_cpu_secs(pid: int) -> float:
    """By the process's own clock, since /proc counts in steps of 10 ms."""
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        sys.exit("FAILED: the server's CPU clock cannot be read")
    return time.clock_gettime(clock.value)


def idle_share(server: Server, secs: float = 5) -> float:
    time.sleep(1)  # For what the last writes set off in the background.
    before = cpu_secs(server)
    time.sleep(secs)
    return (cpu_secs(server) - before) / secs


def summary(samples_ms: list[float]) -> tuple[float, str]:
    ordered = sorted(samples_ms)
    p99 = ordered[len(ordered) * 99 // 100]
    return p99, f"median {ordered[len(ordered) // 2]:.2f} ms, p99 {p99:.2f} ms, worst {ordered[-1]:.2f} ms"
