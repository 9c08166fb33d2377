"""How long the kit waits. A timeout only turns a hang into a failure; it never measures speed."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

TIMEOUT_SECS = float(os.environ.get("ENTAIL_TEST_TIMEOUT_SECS", "30"))

T = TypeVar("T")


def deadline_after(timeout: float | None) -> float:
    return time.monotonic() + (TIMEOUT_SECS if timeout is None else timeout)


def wait_until(probe: Callable[[], T | None], what: str, timeout: float | None = None) -> T:
    """Polls until `probe` gives something true, and returns that."""
    deadline = deadline_after(timeout)
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out waiting for {what}")
        time.sleep(0.005)
    return found
