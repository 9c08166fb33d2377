"""A graph's way to its servers: opens a socket when one is needed, and applies the error contract."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from websockets.exceptions import InvalidStatus, WebSocketException

from entaildb import errors
from entaildb._results import Frame, raw_result_of, warnings_of
from entaildb._settings import Event, Settings, with_query
from entaildb._socket import Socket
from entaildb._text import reads_session, session_effect
from entaildb._values import Duration, seconds

# How long after its deadline a request may still be answered.
GRACE_SECS = 2.0
RATE_LIMIT_PAUSE_SECS = 1.0
_SESSION_LOST = (
    "The session's facts and rules ended with an earlier socket, and this query would be answered without "
    "them. Make them again, or send .session clear."
)
_NOT_NOW = (429, 503)
_CLASSES: dict[str | None, type[errors.QueryError]] = {
    "deadline_exceeded": errors.DeadlineExceededError,
    "cancelled": errors.CancelledError,
    "precondition_failed": errors.PreconditionFailedError,
    "outcome_unknown": errors.OutcomeUnknownError,
    "rate_limited": errors.RateLimitedError,
}
log = logging.getLogger("entaildb")


class Connection:
    def __init__(self, settings: Settings, graph: str, create: Callable[[], Awaitable[None]] | None) -> None:
        self.settings, self.graph = settings, graph
        self.create = create
        self.is_closed = False
        self.epoch: str | None = None
        self.streams: set[asyncio.Task[None]] = set()
        self._socket: Socket | None = None
        self._opening: asyncio.Task[Socket] | None = None
        self._spares: set[Socket] = set()
        self._url_index = 0
        self._has_connected = False
        # The socket on which session facts or rules were last made.
        self._session_holder: Socket | None = None

    @property
    def shared_socket(self) -> Socket | None:
        """The latest, which may have closed."""
        return self._socket

    async def socket(self) -> Socket:
        """The shared socket. All who need it while it is closed wait for the same attempt to open it."""
        self.check_open()
        if self._socket is not None and self._socket.is_open:
            return self._socket
        if self._opening is None or self._opening.done():
            self._opening = asyncio.create_task(self._open_shared())
            # Its waiters may all have given up by the time that it fails.
            self._opening.add_done_callback(lambda task: task.cancelled() or task.exception())
        opening = self._opening
        await asyncio.wait([opening])
        self.check_open()
        return opening.result()

    async def spare_socket(self, query: Mapping[str, object] | None = None) -> Socket:
        """One more socket, not yet started. It is the caller's to `release`."""
        socket = await self._dial(query or {})
        self._spares.add(socket)
        if self.is_closed:
            self.release(socket)
            self.check_open()
        return socket

    @contextlib.asynccontextmanager
    async def own_socket(self, deadline: float) -> AsyncIterator[Socket]:
        """For requests that change their session."""
        async with unsent_by(deadline):
            socket = await self.spare_socket()
        try:
            socket.start()
            yield socket
        finally:
            self.release(socket)

    def release(self, socket: Socket) -> None:
        self._spares.discard(socket)
        socket.abort()

    async def close(self) -> None:
        self.is_closed = True
        tasks = [task for task in (self._opening, *self.streams) if task is not None]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for socket in filter(None, [self._socket, *self._spares]):
            await socket.close()

    def check_open(self) -> None:
        if self.is_closed:
            raise errors.ConnectionFailedError(f"The connection to the graph '{self.graph}' is closed")

    async def _open_shared(self) -> Socket:
        socket = await self._dial({})
        if self._socket is not None:
            self._tell(Event(kind="reconnected", graph=self.graph, url=socket.url))
        self._socket, self.epoch = socket, socket.epoch
        socket.on_close = self._lost
        socket.start()
        return socket

    def _lost(self, socket: Socket) -> None:
        self._url_index += 1
        self._tell(
            Event(kind="disconnected", graph=self.graph, url=socket.url, code=socket.notice.get("code"))
        )

    def _tell(self, event: Event) -> None:
        log.info("%s", event)
        if self.settings.on_event is not None:
            asyncio.get_running_loop().call_soon(self.settings.on_event, event)

    async def _dial(self, query: Mapping[str, object]) -> Socket:
        """The first connection tries each URL once, so that a wrong address is told at once.

        A server that says "not now" is the right address, as when a cluster is choosing its leader.
        """
        failures = 0
        while True:
            self.check_open()
            try:
                return await self._dial_each(query)
            except errors.ConnectionFailedError as error:
                failures += 1
                may_pass = self._has_connected or error.code == "unavailable"
                if not may_pass or self.settings.reconnect._is_spent(failures):
                    raise
            await asyncio.sleep(self.settings.reconnect._delay(failures))

    async def _dial_each(self, query: Mapping[str, object]) -> Socket:
        urls, faults, code = self.settings.urls, [], None
        first = self._url_index
        for index in range(first, first + len(urls)):
            url = urls[index % len(urls)]
            try:
                socket = await self._log_in(with_query(url, {"kg": self.graph, "notify": "none", **query}))
            except (OSError, EOFError, WebSocketException, errors.ProtocolError) as error:
                faults.append(f"{url}: {str(error) or 'no answer'}")
                if isinstance(error, InvalidStatus) and error.response.status_code in _NOT_NOW:
                    code = "unavailable"
            except errors.AuthenticationError as refusal:
                if refusal.code not in ("overloaded", "rate_limited"):
                    raise
                faults.append(f"{url}: {refusal}")
                code = "unavailable"
            else:
                self._url_index, self._has_connected = index, True
                return socket
        raise errors.ConnectionFailedError(f"Cannot connect to {'; '.join(faults)}", code)

    async def _log_in(self, url: str) -> Socket:
        try:
            return await Socket.open(url, self.settings)
        except errors.AuthenticationError as refusal:
            # Only an admin is told that a graph is missing. One dropped under a handle stays dropped.
            if (
                refusal.code not in ("not_found", "access_denied")
                or self.create is None
                or self._has_connected
            ):
                raise
            try:
                await self.create()
            except (errors.AuthenticationError, errors.QueryError) as error:
                if error.code == "access_denied":
                    raise refusal from error
                if error.code != "conflict":
                    raise
        return await Socket.open(url, self.settings)

    def deadline(self, timeout: Duration | None = None) -> float:
        return asyncio.get_running_loop().time() + seconds(
            self.settings.timeout if timeout is None else timeout
        )

    async def request(
        self, frame: Frame, deadline: float, *, writes: bool, socket: Socket | None = None, again: bool = True
    ) -> Frame:
        """Gives the reply, or raises. Without a `socket` it goes on the shared one, whenever that is open.

        `again` allows a second try after `rate_limited`, which puts the frame behind later ones.
        """
        try:
            reply = await self._exchange(frame, deadline, writes, socket)
            if again and reply.get("code") == "rate_limited" and _left(deadline) > RATE_LIMIT_PAUSE_SECS:
                await asyncio.sleep(RATE_LIMIT_PAUSE_SECS)
                reply = await self._exchange(frame, deadline, writes, socket)
            for warning in warnings_of(reply):
                self.warn(warning)
            raise_failure(reply, writes=writes)
        except errors.EntailError as error:
            program = frame.get("program")
            error.program = (
                None if str(program).lstrip().lower().startswith((".user", ".source", ".issuer")) else program
            )
            raise
        return reply

    def warn(self, warning: str) -> None:
        if self.settings.on_warning is not None:
            self.settings.on_warning(warning)
        else:
            warnings.warn_explicit(warning, errors.EntailWarning, f"graph {self.graph}", 0, "entaildb")

    async def _exchange(self, frame: Frame, deadline: float, writes: bool, pinned: Socket | None) -> Frame:
        socket = await self._room(frame, deadline, pinned)
        if frame["type"] in ("execute", "read", "load_commit"):
            frame = {**frame, "timeout_ms": max(1, round(_left(deadline) * 1000))}
        request_id, answer = socket.request(frame)
        try:
            await asyncio.wait([answer], timeout=_left(deadline))
        finally:
            was_late = not answer.done()
            if was_late:
                socket.post({"type": "cancel", "target": request_id})
        if was_late:
            await asyncio.wait([answer], timeout=GRACE_SECS)
        if not answer.done() and writes:
            message = "No reply came by the deadline. The write may have been applied."
            raise errors.OutcomeUnknownError(message, "outcome_unknown")
        if not answer.done():
            raise errors.DeadlineExceededError("No reply came by the deadline", "deadline_exceeded")
        reply = answer.result()
        if reply is None:
            raise socket.loss(writes=writes)
        if was_late and reply.get("code") == "cancelled":
            raise errors.DeadlineExceededError("The request was stopped at its deadline", "deadline_exceeded")
        if reply["type"] == "result" and (holds := session_effect(frame.get("program", ""))) is not None:
            self._session_holder = socket if holds else None
        return reply

    async def _room(self, frame: Frame, deadline: float, pinned: Socket | None) -> Socket:
        async with unsent_by(deadline):
            while True:
                socket = pinned or await self.socket()
                if self._session_holder not in (None, socket) and reads_session(frame.get("program", "")):
                    raise errors.ConnectionLostError(_SESSION_LOST, "session_lost")
                if await socket.reserve():
                    return socket
                if pinned is not None:
                    raise pinned.loss(writes=False)


@contextlib.asynccontextmanager
async def unsent_by(deadline: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout_at(deadline):
            yield
    except TimeoutError:
        message = "The deadline passed before the request could be sent"
        raise errors.DeadlineExceededError(message, "deadline_exceeded") from None


def _left(deadline: float) -> float:
    return max(0.0, deadline - asyncio.get_running_loop().time())


def raise_failure(reply: Frame, *, writes: bool) -> None:
    if reply["type"] == "error":
        faults = tuple(
            errors.ParseFailure(
                each["line"], each.get("column", 0), each.get("statement_index", 0), each["error"]
            )
            for each in reply.get("validation_errors") or ()
        )
        message = "\n".join([reply.get("message", ""), *(fault.message for fault in faults)])
        error = _CLASSES.get(reply.get("code"), errors.QueryError)(message, reply.get("code"))
        error.validation_errors, error.row = faults, reply.get("row")
        raise error
    if reply.get("errors"):
        failures = tuple(
            errors.StatementFailure(each["index"], each["code"], each["message"]) for each in reply["errors"]
        )
        failed = errors.StatementFailedError("\n".join(each.message for each in failures), failures[0].code)
        failed.errors, failed.result = failures, raw_result_of(reply)
        raise failed
    for answer in reply.get("results", [reply]):
        if answer.get("capped"):
            raise _truncation(reply | answer, writes)


def _truncation(answer: Frame, writes: bool) -> errors.TruncatedError:
    message = (
        f"The server's max_result_rows cut the answer to {len(answer['rows'])} of {answer['total_count']} "
        "rows. Narrow the query, read it in pages with a limit, or raise that setting."
    )
    if writes and "revision" in answer:
        message += f" The writes were committed, at revision {answer['revision']}."
    error = errors.TruncatedError(message, "resource_exhausted")
    error.result = raw_result_of(answer)
    return error
