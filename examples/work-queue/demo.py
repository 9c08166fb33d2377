"""Three workers share a queue. One stalls with a job in hand, and another takes the job over."""

import argparse
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from entaildb.blocking import Client, Graph

TASKS = ["resize", "transcode", "index", "notify", "archive", "invoice"]

CLAIM = """
insert lease(Job, $me, Until) <- next(Job), Until = time_now() + $lease_ms
?lease(Job, $me, _), job(Job, Task)
"""
# Only the holder can finish, so a worker that has lost its lease changes nothing.
FINISH = """
-lease(Job, Me, Until), +done(Job, Me, $result) <- lease(Job, Me, Until), Job = $job, Me = $me
"""


class Worker:
    def __init__(self, graph: Graph, name: str, lease_ms: int) -> None:
        self.graph, self.name, self.lease_ms = graph, name, lease_ms

    def say(self, text: str) -> None:
        print(f"{self.name} {text}\n", end="", flush=True)

    def claim(self) -> tuple[int, str] | None:
        row = self.graph.execute(CLAIM, {"me": self.name, "lease_ms": self.lease_ms}).first()
        if row is None:
            return None
        job, *_, task = row
        self.say(f"takes job {job}")
        return job, task

    def finish(self, job: int, task: str) -> None:
        written = self.graph.execute(FINISH, {"me": self.name, "job": job, "result": task.upper()})
        self.say(f"finishes job {job}" if written.inserted else f"has lost job {job}")

    def work(self) -> None:
        """It never polls: an expired lease wakes it as a new job would."""
        with self.graph.subscribe_group({"ready": "?next(Job)", "unfinished": "?unfinished(Job)"}) as queue:
            for _ in queue:
                if not queue.rows["unfinished"]:
                    return
                while claimed := self.claim():
                    time.sleep(0.02)
                    self.finish(*claimed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080/ws")
    parser.add_argument("--lease-ms", type=int, default=1000)
    options = parser.parse_args()
    with Client(options.url) as client:
        graph = client.graph(f"work_queue_{secrets.token_hex(4)}")
        graph.load(Path(__file__).with_name("pack.iql"))
        graph.insert("job", enumerate(TASKS, 1))

        staller, *others = (Worker(graph, name, options.lease_ms) for name in ("ada", "bo", "cy"))
        stalled = staller.claim()
        with ThreadPoolExecutor() as pool:
            list(pool.map(Worker.work, others))
        if stalled:
            staller.finish(*stalled)

        print(f"{len(graph.query('?done(Job, Worker, Result)'))} of {len(TASKS)} jobs are done")
        client.drop_graph(graph.name)


if __name__ == "__main__":
    main()
