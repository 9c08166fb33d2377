"""The controls of machine.c: a real server's disk and clock."""

import mmap
import os
from contextlib import contextmanager

from kit import wait_until

DISK, CLOCK_AHEAD_SECS, STALLED_SYNCS = range(3)
SOUND, STALLED, FAILING, FULL, OVER_QUOTA = range(5)


class Machine:
    def __init__(self, library, path):
        path.write_bytes(bytes(24))
        with path.open("r+b") as file:
            self._controls = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.env = {
            "LD_PRELOAD": str(library),
            "TEST_MACHINE": str(path),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    def skip(self, seconds):
        self._controls[CLOCK_AHEAD_SECS] += seconds

    @contextmanager
    def _disk(self, state):
        self._controls[DISK] = state
        try:
            yield
        finally:
            self._controls[DISK] = SOUND

    def no_free_blocks(self):
        return self._disk(FULL)

    def over_quota(self):
        return self._disk(OVER_QUOTA)

    def failing_syncs(self):
        return self._disk(FAILING)

    @contextmanager
    def stalled_write(self, client, program):
        """Sends a write, and holds it in its sync."""
        before = self._controls[STALLED_SYNCS]
        with self._disk(STALLED):
            client.start("execute", program=program)
            wait_until(lambda: self._controls[STALLED_SYNCS] > before, "the write to reach its sync")
            yield
