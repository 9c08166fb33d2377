"""Word that something was committed. Only those who ask hear it, on a socket of their own."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from entaildb._connection import Connection
from entaildb._results import Frame
from entaildb._socket import NOTIFICATIONS
from entaildb._stream import BACKLOG, Stream


@dataclass(frozen=True, kw_only=True)
class Notification:
    """`kind` is the frame's type, or `gap` where some were lost. `subject` is a relation, rule or graph."""

    kind: str
    operation: str | None = None
    subject: str | None = None
    count: int | None = None
    timestamp_ms: int | None = None


class Notifications(Stream[Frame, Notification]):
    """Resumes after a reconnect, if the server still has what was missed."""

    def __init__(self, connection: Connection, relations: Sequence[str]) -> None:
        super().__init__(connection)
        self._notify = ",".join(relations) or None
        self._last_seq: int | None = None

    async def _follow(self) -> None:
        connection, epoch = self._connection, None
        while True:
            resume = {} if self._last_seq is None else {"last_seq": self._last_seq, "epoch": epoch}
            socket = await connection.spare_socket({"notify": self._notify, **resume})
            if self._has_begun.is_set() and not resume:
                self._put({"type": "notice"})
            if socket.epoch != epoch:
                epoch, self._last_seq = socket.epoch, None
            inbox: asyncio.Queue[Frame | None] = asyncio.Queue()
            socket.listeners[NOTIFICATIONS] = inbox.put_nowait
            socket.start()
            self._has_begun.set()
            try:
                while (frame := await inbox.get()) is not None:
                    self._last_seq = frame.get("seq", self._last_seq)
                    if len(self._queue) >= BACKLOG:
                        self._queue.clear()
                        self._put({"type": "notice"})
                    self._put(frame)
            finally:
                connection.release(socket)
            await asyncio.sleep(connection.settings.reconnect._delay(1))

    def _deliver(self, item: Frame) -> Notification:
        if item["type"] == "notice":
            return Notification(kind="gap")
        subjects = (item.get(name) for name in ("relation", "rule_name", "entity", "knowledge_graph"))
        return Notification(
            kind=item["type"],
            operation=item.get("operation"),
            subject=next(filter(None, subjects), None),
            count=item.get("count"),
            timestamp_ms=item.get("timestamp_ms"),
        )
