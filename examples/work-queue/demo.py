"""Three workers share a queue. One stalls with a job in hand, and another takes the job over."""

import argparse
import json
import os
import secrets
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

TASKS = ["resize", "transcode", "index", "notify", "archive", "invoice"]

CLAIM = """
insert lease(Job, $me, Until) <- next(Job), Until = time_now() + $lease_ms
?lease(Job, $me, _), job(Job, Task)
"""
# Only the holder can finish, so a worker that has lost its lease changes nothing.
FINISH = """
-lease(Job, Me, Until), +done(Job, Me, $result) <- lease(Job, Me, Until), Job = $job, Me = $me
"""


class Session:
    def __init__(self, socket: ClientConnection) -> None:
        self.socket = socket
        self.was_pushed = False
        self.request(type="authenticate", api_key=os.environ["ENTAIL_API_KEY"])

    def request(self, **fields: Any) -> Any:
        self.socket.send(json.dumps({"id": "request", **fields}))
        while "id" not in (frame := json.loads(self.socket.recv())):
            self.was_pushed = True
        if frame["type"] in ("error", "auth_error") or frame.get("errors"):
            raise RuntimeError(frame)
        for warning in frame.get("metadata", {}).get("warnings", []):
            print(f"warning: {warning}", file=sys.stderr)
        return frame

    def run(self, program: str, **params: Any) -> Any:
        return self.request(type="execute", program=program, params=params)

    def wait_for_push(self) -> None:
        if not self.was_pushed:
            self.socket.recv()
        self.was_pushed = False


class Worker:
    def __init__(self, session: Session, name: str, lease_ms: int) -> None:
        self.session, self.name, self.lease_ms = session, name, lease_ms

    def say(self, text: str) -> None:
        print(f"{self.name} {text}\n", end="", flush=True)

    def claim(self) -> tuple[int, str] | None:
        reply = self.session.run(CLAIM, me=self.name, lease_ms=self.lease_ms)
        if not reply["rows"]:
            return None
        job, *_, task = reply["rows"][0]
        self.say(f"takes job {job}")
        return job, task

    def finish(self, job: int, task: str) -> None:
        reply = self.session.run(FINISH, me=self.name, job=job, result=task.upper())
        self.say(f"finishes job {job}" if reply["statements"][0]["inserted"] else f"has lost job {job}")

    def work(self) -> None:
        """It never polls: an expired lease wakes it as a new job would."""
        self.session.run(".subscribe ready ?next(Job)")
        self.session.run(".subscribe unfinished ?unfinished(Job)")
        while self.session.run("?unfinished(Job), limit(1)")["rows"]:
            if claimed := self.claim():
                time.sleep(0.02)
                self.finish(*claimed)
            else:
                self.session.wait_for_push()


def run_worker(url: str, name: str, lease_ms: int) -> None:
    with connect(url) as socket:
        Worker(Session(socket), name, lease_ms).work()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080/ws")
    parser.add_argument("--lease-ms", type=int, default=1000)
    options = parser.parse_args()
    graph = f"work_queue_{secrets.token_hex(4)}"
    with connect(f"{options.url}?notify=none") as socket:
        session = Session(socket)
        session.run(f".kg create {graph}")
        session.run(Path(__file__).with_name("pack.iql").read_text())
        for job, task in enumerate(TASKS, 1):
            session.run("+job($job, $task)", job=job, task=task)

        staller = Worker(session, "ada", options.lease_ms)
        stalled = staller.claim()
        url = f"{options.url}?notify=none&kg={graph}"
        with ThreadPoolExecutor() as pool:
            for worker in [pool.submit(run_worker, url, name, options.lease_ms) for name in ("bo", "cy")]:
                worker.result()
        if stalled:
            staller.finish(*stalled)

        print(f"{len(session.run('?done(Job, Worker, Result)')['rows'])} of {len(TASKS)} jobs are done")
        session.run(f".kg use default\n.kg drop {graph}")


if __name__ == "__main__":
    main()
