"""A blocking client of the /ws protocol, for one thread at a time. It reads only while a call waits."""

import itertools
import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, Self

from kit.frames import NOTIFICATION_TYPES, PUSH_TYPES, ChunkJoiner, Frame, Row
from kit.waiting import deadline_after
from kit.wire import ConnectionClosedError, UpgradeRefusedError, Wire

__all__ = ["Client", "ConnectionClosedError", "RequestFailedError", "UpgradeRefusedError", "named_queries"]


class RequestFailedError(AssertionError):
    def __init__(self, reply: Frame) -> None:
        super().__init__(json.dumps(reply)[:2000])
        self.reply = reply


def named_queries(queries: Mapping[str, str]) -> list[Frame]:
    return [{"name": name, "query": query} for name, query in queries.items()]


class Client:
    """Whole frames are sorted into `replies`, `pushes`, `notifications` and `notices` as they are read.

    `texts` keeps every message as it came, chunks too, for tests of order and of bytes. Waits end in
    TimeoutError or ConnectionClosedError. `wire_options` are those of `Wire`.
    """

    def __init__(self, url: str, **wire_options: Any) -> None:
        self.wire = Wire(url, **wire_options)
        self.hello: Frame = {}  # The `authenticated` frame.
        self.texts: list[str] = []
        self.replies: deque[Frame] = deque()
        self.pushes: defaultdict[str, deque[Frame]] = defaultdict(deque)  # By subscription.
        self.notifications: deque[Frame] = deque()
        self.notices: deque[Frame] = deque()
        self._joiner = ChunkJoiner()
        self._ids = itertools.count(1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.wire.close()

    def abort(self) -> None:
        self.wire.abort()

    @property
    def frames(self) -> list[Frame]:
        """All that was read so far, in order, with chunks apart."""
        return [json.loads(text) for text in self.texts]

    def send(self, *frames: Frame | str | bytes) -> None:
        """Sends frames as they are, in one write: a dict as JSON, a str as text, bytes as binary."""
        self.wire.send(*(json.dumps(frame) if isinstance(frame, dict) else frame for frame in frames))

    def start(self, kind: str, **fields: Any) -> str:
        """Sends a request, with a fresh id unless one is given, and returns the id."""
        frame = {"type": kind, "id": f"r{next(self._ids)}", **fields}
        self.send(frame)
        return str(frame["id"])

    def receive(self, timeout: float | None = None) -> Frame:
        """Reads one more message, files it in its queue once it is whole, and returns it as it came."""
        text = self.wire.receive(deadline_after(timeout))
        self.texts.append(text)
        frame: Frame = json.loads(text)
        whole = self._joiner.feed(frame)
        if whole is not None:
            self._queue_for(whole).append(whole)
        return frame

    def _queue_for(self, frame: Frame) -> deque[Frame]:
        if frame["type"] in PUSH_TYPES:
            return self.pushes[frame["subscription"]]
        if frame["type"] in NOTIFICATION_TYPES:
            return self.notifications
        return self.notices if frame["type"] == "notice" else self.replies

    def receive_until(self, done: Callable[[], object], timeout: float | None = None) -> None:
        deadline = deadline_after(timeout)
        while not done():
            self.receive(deadline - time.monotonic())

    def _next(self, queue: deque[Frame], timeout: float | None) -> Frame:
        self.receive_until(lambda: queue, timeout)
        return queue.popleft()

    def reply(self, timeout: float | None = None) -> Frame:
        return self._next(self.replies, timeout)

    def push(self, subscription: str, timeout: float | None = None) -> Frame:
        return self._next(self.pushes[subscription], timeout)

    def notification(self, timeout: float | None = None) -> Frame:
        return self._next(self.notifications, timeout)

    def notice(self, timeout: float | None = None) -> Frame:
        return self._next(self.notices, timeout)

    def wait_closed(self, timeout: float | None = None) -> int | None:
        """Reads all that is left, and returns the code of the server's Close, or None if it sent none."""
        try:
            self.receive_until(lambda: False, timeout)
        except ConnectionClosedError:
            self.wire.abort()
        return self.wire.close_code

    def request(self, kind: str, **fields: Any) -> Frame:
        """Sends a request and returns its reply, good or bad. No earlier reply may be left to take."""
        request_id = self.start(kind, **fields)
        reply = self.reply()
        assert reply.get("id") == request_id, f"expected the reply to {request_id}, got {reply}"
        return reply

    def _succeed(self, expected: str, kind: str, **fields: Any) -> Frame:
        reply = self.request(kind, **fields)
        if reply["type"] != expected or reply.get("errors"):
            raise RequestFailedError(reply)
        return reply

    def login(self, username: str, password: str) -> Frame:
        self.hello = self._succeed("authenticated", "login", username=username, password=password)
        return self.hello

    def authenticate(self, api_key: str) -> Frame:
        self.hello = self._succeed("authenticated", "authenticate", api_key=api_key)
        return self.hello

    def ping(self) -> None:
        self._succeed("pong", "ping")

    def execute(self, program: str, **fields: Any) -> Frame:
        """The `result` of a program that must succeed."""
        return self._succeed("result", "execute", program=program, **fields)

    def fails(self, program: str, **fields: Any) -> Frame:
        """The `error` frame, or the first of `errors`, of a program that must fail."""
        reply = self.request("execute", program=program, **fields)
        failures: list[Frame] = [reply] if reply["type"] == "error" else reply.get("errors", [])
        assert failures, f"{program!r} did not fail: {reply}"
        return failures[0]

    def rows(self, program: str, **fields: Any) -> list[Row]:
        return list(self.execute(program, **fields)["rows"])

    def messages(self, program: str, **fields: Any) -> list[str]:
        return [message for (message,) in self.rows(program, **fields)]

    def read(self, queries: Mapping[str, str], **fields: Any) -> Frame:
        """The `snapshot` of queries given by name."""
        return self._succeed("snapshot", "read", queries=named_queries(queries), **fields)

    def subscribe(self, name: str, query: str | Mapping[str, str]) -> Frame:
        """Subscribes to one query, or to a group of them given by name, and returns the reply."""
        if isinstance(query, str):
            return self.execute(f".subscribe {name} {query}")
        return self._succeed("snapshot", "subscribe", subscription=name, queries=named_queries(query))
