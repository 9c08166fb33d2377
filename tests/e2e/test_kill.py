"""SIGKILL under concurrent writes: every acknowledged commit is there afterwards, and each is whole.

KILLS sets the number of kills for each durability mode, and KILL_SEED their timing.
"""

import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kit import ConnectionClosedError, wait_until

KILLS = int(os.environ.get("KILLS", "4"))
SEED = int(os.environ.get("KILL_SEED", "1"))
GRAPHS = ["default", "default", "default", "other", "other"]
KEPT = 20  # Each commit deletes an old entry, so the data stays small and checkpoints keep coming.
PIPELINE = 4
SCHEMA = """
+debit(writer: int, n: int, memo: string)
+credit(writer: int, n: int)
+latest(writer: int, n: int)
+total(W, count<N>) <- debit(W, N, _), credit(W, N)
"""


def memo(n):
    return f"{n:x}." * (1 + n * 37 % 400)


def program(writer, n):
    old = n - KEPT
    return f"""
+debit({writer}, {n}, "{memo(n)}")
-debit({writer}, {old}, M) <- debit({writer}, {old}, M)
-latest({writer}, N) <- latest({writer}, N)
+latest({writer}, {n})
-credit({writer}, {old})
+credit({writer}, {n})
"""


class Writer:
    """Commits numbered from 1, several in flight at once."""

    def __init__(self, number):
        self.number = number
        self.graph = GRAPHS[number]
        self.acknowledged = self.sent = self.revision = 0

    def write_until_closed(self, client):
        try:
            while True:
                while self.sent < self.acknowledged + PIPELINE:
                    self.sent += 1
                    client.start("execute", program=program(self.number, self.sent))
                reply = client.reply()
                assert reply["type"] == "result", reply
                assert not reply.get("errors"), reply
                assert reply["revision"] > self.revision
                self.revision = reply["revision"]
                self.acknowledged += 1
        except (ConnectionClosedError, ConnectionError):
            pass

    def check_and_resume(self, client):
        def rows(relation, columns):
            return sorted(row[1:] for row in client.rows(f"?{relation}(W, {columns}), W = {self.number}"))

        [[latest]] = rows("latest", "N")
        assert self.acknowledged <= latest <= self.sent
        kept = range(max(1, latest - KEPT + 1), latest + 1)
        assert rows("debit", "N, M") == [[n, memo(n)] for n in kept]
        assert rows("credit", "N") == [[n] for n in kept]
        assert rows("total", "N") == [[len(kept)]]
        self.acknowledged = self.sent = latest


def kill_under_load(server, writers, chance):
    goals = [writer.acknowledged + 1 for writer in writers]
    clients = [server.connect(writer.graph, notify="none") for writer in writers]
    clients[0].subscribe("totals", "?total(W, N)")
    with ThreadPoolExecutor(len(writers)) as pool:
        running = [pool.submit(w.write_until_closed, c) for w, c in zip(writers, clients, strict=True)]
        try:
            wait_until(
                lambda: (
                    all(w.acknowledged >= goal for w, goal in zip(writers, goals, strict=True))
                    or any(job.done() for job in running)
                ),
                "each writer to commit",
            )
            threading.Event().wait(chance.uniform(0, 0.1))
            ended_early = [job for job in running if job.done()]
        finally:
            server.stop(signal.SIGKILL)
        for job in running:
            job.result()
        assert not ended_early
    server.close_clients()


# The system keeps what a killed process wrote, so batched mode loses nothing either.
@pytest.mark.parametrize("mode", ["immediate", "batched"])
def test_sigkill_loses_no_acknowledged_commit(start_server, mode):
    chance = random.Random(SEED)
    server = start_server(
        {
            "storage.persist.durability_mode": mode,
            "storage.persist.max_wal_size_bytes": 65536,
            "http.rate_limit.ws_max_messages_per_sec": 0,
        }
    )
    with server.connect() as admin:
        admin.execute(SCHEMA)
        admin.execute(".kg create other")
        admin.execute(SCHEMA)
    writers = [Writer(number) for number in range(len(GRAPHS))]
    for _ in range(KILLS):
        kill_under_load(server, writers, chance)
        server.start()
        for writer in writers:
            with server.connect(writer.graph) as client:
                writer.check_and_resume(client)
