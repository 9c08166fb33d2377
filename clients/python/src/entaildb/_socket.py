"""One WebSocket that has logged in: matches replies to requests, and hands pushes to their listeners.

One task reads at all times and never waits for a caller. Another writes, so that a frame can be posted
from code that cannot wait, and frames leave in the order in which they were posted.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import json
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed

from entaildb._chunks import Assembler
from entaildb._json import SOURCE, dumps
from entaildb._results import Frame
from entaildb._settings import Login, Settings, is_loopback
from entaildb._values import tagged_each
from entaildb.errors import AuthenticationError, CompileError, ConnectionLostError, EntailError, ProtocolError

# The server reads no further while 16 requests are unanswered. This leaves room for a `cancel`.
IN_FLIGHT = 15
KEEP_ALIVE_SECS = 20.0
OPEN_SECS = 10.0
MESSAGE_BYTES = 16 * 2**20
_CLOSE_SECS = 1.0
# A token is renewed when a third of its time is left, or this much.
_RENEWAL_MARGIN_SECS = 60.0
_RENEWAL_SOONEST_SECS = 0.1
_REPLY_TYPES = ("result", "snapshot", "error", "load_ack", "authenticated", "auth_error")
_NOTIFICATIONS = ("persistent_update", "rule_change", "schema_change", "kg_change")
_HARMLESS_NOTICES = ("replay_gap", "notifications_missed")
# A listener's name for notifications, which no subscription can have.
NOTIFICATIONS = ""

# It gets None when the socket has closed.
Listener = Callable[[Frame | None], None]


class _DirectConnect(connect):
    """Follows no redirect, which would hand the credential to a server that the user did not name."""

    def process_redirect(self, exc: Exception) -> Exception:
        return exc


@dataclass
class _Request:
    reply: asyncio.Future[Frame | None]
    assembler: Assembler = field(default_factory=Assembler)


class Socket:
    def __init__(self, wire: ClientConnection, url: str, welcome: Frame, login: Login) -> None:
        self.url = url
        self.epoch: str | None = welcome.get("stream_epoch")
        self.listeners: dict[str, Listener] = {}
        self.on_close: Callable[[Socket], None] | None = None
        self.is_open = True
        self.notice: Frame = {}
        self._fault: ProtocolError | None = None
        self._wire = wire
        self._login = login
        self._expires_at = _expiry(welcome)
        self._ids = itertools.count(1)
        self._requests: dict[str, _Request] = {}
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._tasks: list[asyncio.Task[None]] = []

    @classmethod
    async def open(cls, url: str, settings: Settings) -> Socket:
        """Logs in. Nothing more is read until `start`, so that listeners can be added first."""
        tls = settings.tls or True if url.startswith("wss:") else None
        async with asyncio.timeout(OPEN_SECS):
            wire = await _DirectConnect(
                url,
                ssl=tls,
                proxy=None if is_loopback(url) else True,
                compression=None,
                max_size=2 * MESSAGE_BYTES,
                close_timeout=_CLOSE_SECS,
            )
            try:
                await wire.send(json.dumps(await settings.login()))
                return cls(wire, url.partition("?")[0], _welcome(_parse(await wire.recv())), settings.login)
            except BaseException:
                wire.transport.abort()
                raise

    def start(self) -> None:
        jobs = (self._read, self._write, self._keep_alive, self._renew)
        self._tasks = [asyncio.create_task(job()) for job in jobs]

    async def close(self) -> None:
        self.on_close = None
        self._end()
        await self._wire.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def abort(self) -> None:
        self._end()
        self._wire.transport.abort()

    async def reserve(self) -> bool:
        """Waits for room for one `request`. False if the socket closes first."""
        await self._slots.acquire()
        if not self.is_open:
            self._slots.release()
        return self.is_open

    def request(self, frame: Frame) -> tuple[str, asyncio.Future[Frame | None]]:
        """Gives its id, and its whole reply or None if the socket closes. The reply frees its room."""
        request_id = str(next(self._ids))
        try:
            self.post({**frame, "id": request_id})
        except BaseException:
            self._slots.release()
            raise
        request = self._requests[request_id] = _Request(asyncio.get_running_loop().create_future())
        return request_id, request.reply

    def post(self, frame: Frame) -> None:
        """Sends a frame whose reply nobody waits for."""
        if "params" in frame:
            frame = frame | {"params": tagged_each(frame["params"])}
        try:
            message = dumps({"id": f"p{next(self._ids)}", **frame}).encode()
        except UnicodeEncodeError:
            raise CompileError("The request has a lone surrogate") from None
        if len(message) > MESSAGE_BYTES:
            raise CompileError(
                f"The request has {len(message)} bytes, and a message may have {MESSAGE_BYTES}"
            )
        self._outbox.put_nowait(message)

    def loss(self, *, writes: bool) -> ConnectionLostError | ProtocolError:
        """The error for a request that was sent, and that the close left unanswered."""
        risk = " The write may have been applied." if writes else ""
        error: ConnectionLostError | ProtocolError
        if self._fault is not None:
            error = ProtocolError(f"{self._fault}.{risk}")
        else:
            cause = f": {self.notice.get('message', '').rstrip('.')}" if self.notice else ""
            error = ConnectionLostError(
                f"The connection to {self.url} closed{cause}.{risk}", self.notice.get("code")
            )
        error.may_have_committed = writes
        return error

    async def _read(self) -> None:
        try:
            while True:
                self._route(_parse(await self._wire.recv()))
        except ConnectionClosed:
            pass
        except ProtocolError as fault:
            self._fault = fault
        finally:
            if self.is_open:
                self.abort()

    def _route(self, frame: Frame) -> None:
        kind = frame["type"]
        if kind.startswith("subscription_"):
            self._push(str(frame.get("subscription")), frame)
        elif kind in _NOTIFICATIONS or (kind == "notice" and frame.get("code") in _HARMLESS_NOTICES):
            self._push(NOTIFICATIONS, frame)
        elif kind == "notice":
            self.notice = frame
        elif kind.startswith(_REPLY_TYPES) and (request := self._requests.get(str(frame.get("id")))):
            reply = request.assembler.take(frame)
            if reply is not None:
                self._answer(str(frame["id"]), reply)

    def _push(self, name: str, frame: Frame) -> None:
        if listener := self.listeners.get(name):
            listener(frame)

    def _answer(self, request_id: str, reply: Frame | None) -> None:
        future = self._requests.pop(request_id).reply
        self._slots.release()
        if not future.done():
            future.set_result(reply)

    async def _write(self) -> None:
        # On a close the reader ends the socket, once it has read all that came before.
        with contextlib.suppress(ConnectionClosed):
            while True:
                await self._wire.send(await self._outbox.get(), text=True)

    async def _keep_alive(self) -> None:
        """The server counts neither pushes nor WebSocket pings against its idle timeout."""
        while True:
            await asyncio.sleep(KEEP_ALIVE_SECS)
            if not self._requests:
                self.post({"type": "ping"})

    async def _renew(self) -> None:
        """A renewal that fails is tried again while the old token lasts."""
        while self._expires_at is not None:
            left = self._expires_at - time.time()
            await asyncio.sleep(max(left - min(left / 3, _RENEWAL_MARGIN_SECS), _RENEWAL_SOONEST_SECS))
            try:
                frame = await self._login()
                reply = await self.request(frame)[1] if await self.reserve() else None
                self._expires_at = None if reply is None else _expiry(_welcome(reply))
            except (ConnectionError, EntailError) as error:
                # Such a token is for other rows than this socket reads, so it needs a socket of its own.
                if isinstance(error, AuthenticationError) and error.code == "access_denied":
                    self.abort()
                    return
                logging.getLogger("entaildb").warning("The token was not renewed: %s", error)

    def _end(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        for task in self._tasks:
            task.cancel()
        for request_id in list(self._requests):
            self._answer(request_id, None)
        for listener in list(self.listeners.values()):
            listener(None)
        if self.on_close is not None:
            self.on_close(self)


def _parse(message: str | bytes) -> Frame:
    try:
        frame = json.loads(message)
    except (ValueError, RecursionError):
        raise ProtocolError("The server sent a message that is not JSON") from None
    if not isinstance(frame, dict) or not isinstance(frame.get("type"), str):
        raise ProtocolError("The server sent a message that is no frame")
    frame[SOURCE] = message
    return frame


def _expiry(welcome: Frame) -> float | None:
    return time.time() + welcome["expires_in_ms"] / 1000 if "expires_in_ms" in welcome else None


def _welcome(frame: Frame) -> Frame:
    message = str(frame.get("message", frame["type"]))
    if frame["type"] == "auth_error":
        # The protocol gives no code to a graph that is missing or closed.
        is_missing = message.startswith("Knowledge graph") and "not found" in message
        code = "not_found" if is_missing else "access_denied" if message.startswith("Access denied") else None
        raise AuthenticationError(message, frame.get("code") or code)
    if frame["type"] != "authenticated":
        raise ProtocolError(f"The login was answered with: {message}")
    return frame
