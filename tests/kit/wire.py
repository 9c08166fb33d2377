"""A WebSocket with no thread behind it: bytes are read only during a call, so a test decides when."""

import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Mapping

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from kit.waiting import TIMEOUT_SECS, deadline_after


class ConnectionClosedError(Exception):
    """The server closed the connection, and all that it sent before has been taken."""


class UpgradeRefusedError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"the upgrade was refused with {status}: {body}")
        self.status = status
        self.body = body


class Wire:
    """For frames that no client would send, call `protocol.send_*` and `flush`, or write to `socket`."""

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        receive_buffer: int | None = None,
        source: str | None = None,
    ) -> None:
        uri = parse_uri(url)
        self.protocol = ClientProtocol(uri, max_size=None)
        self.pongs: list[bytes] = []
        self.pings = 0
        self.response: Response | None = None
        self._messages: deque[str] = deque()
        self._fragments = bytearray()
        self._ended = False
        self.socket = socket.socket(socket.AF_INET6 if ":" in uri.host else socket.AF_INET)
        try:
            self.socket.settimeout(TIMEOUT_SECS)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if receive_buffer is not None:
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
            if source is not None:
                self.socket.bind((source, 0))
            self.socket.connect((uri.host, uri.port))
            if tls is not None:
                self.socket = tls.wrap_socket(self.socket, server_hostname=uri.host)
            self.socket.setblocking(False)
            self._upgrade(headers or {})
        except BaseException:
            self.socket.close()
            raise

    def _upgrade(self, headers: Mapping[str, str]) -> None:
        request = self.protocol.connect()
        for name, value in headers.items():
            request.headers.pop(name, None)
            request.headers[name] = value
        self.protocol.send_request(request)
        self.flush()
        deadline = deadline_after(None)
        while self.response is None:
            self._read(deadline)
        if self.response.status_code != 101:
            raise UpgradeRefusedError(self.response.status_code, bytes(self.response.body).decode())
        if self.protocol.handshake_exc is not None:
            raise self.protocol.handshake_exc

    @property
    def close_code(self) -> int | None:
        """That of the server's Close message, once one has been read."""
        return None if self.protocol.close_rcvd is None else self.protocol.close_rcvd.code

    def send(self, *messages: str | bytes, timeout: float | None = None) -> None:
        """Sends text, or bytes as binary, all in one write."""
        if self.protocol.state is not State.OPEN:
            raise ConnectionClosedError(f"closed with code {self.close_code}")
        for message in messages:
            if isinstance(message, str):
                self.protocol.send_text(message.encode())
            else:
                self.protocol.send_binary(message)
        self.flush(timeout)

    def flush(self, timeout: float | None = None) -> None:
        """Reads only while the write is blocked, since the server may be waiting for that."""
        deadline = deadline_after(timeout)
        pending = memoryview(b"".join(self.protocol.data_to_send()))
        while pending:
            try:
                pending = pending[self.socket.send(pending) :]
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                self._wait(select.POLLOUT | (0 if self._ended else select.POLLIN), deadline)
                self._take_bytes()
            except (ConnectionError, ssl.SSLEOFError) as error:
                raise ConnectionClosedError(str(error)) from error

    def receive(self, deadline: float) -> str:
        while not self._messages:
            self._read(deadline)
        return self._messages.popleft()

    def _read(self, deadline: float) -> None:
        if self._ended or self.protocol.close_rcvd is not None:
            raise ConnectionClosedError(f"closed with code {self.close_code}")
        while not self._take_bytes():
            self._wait(select.POLLIN, deadline)
        try:
            self.flush()  # Pongs, and the echo of a Close.
        except ConnectionClosedError:
            return  # What the server sent before it left is still to be read.

    def _wait(self, events: int, deadline: float) -> None:
        poller = select.poll()
        poller.register(self.socket, events)
        if not poller.poll(max(0.0, deadline - time.monotonic()) * 1000):
            raise TimeoutError("timed out waiting for the server")

    def _take_bytes(self) -> bool:
        if self._ended:
            return False
        try:
            data = self.socket.recv(1 << 16)
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            return False
        except (ConnectionError, ssl.SSLEOFError):
            data = b""
        if data:
            self.protocol.receive_data(data)
            assert self.protocol.parser_exc is None, f"bad WebSocket bytes: {self.protocol.parser_exc}"
        else:
            self._ended = True
            self.protocol.receive_eof()
        for event in self.protocol.events_received():
            self._take_event(event)
        return True

    def _take_event(self, event: object) -> None:
        if isinstance(event, Response):
            self.response = event
        elif isinstance(event, Frame) and event.opcode is Opcode.PING:
            self.pings += 1
        elif isinstance(event, Frame) and event.opcode is Opcode.PONG:
            self.pongs.append(bytes(event.data))
        elif isinstance(event, Frame) and event.opcode in (Opcode.TEXT, Opcode.CONT):
            self._fragments += event.data
            if event.fin:
                self._messages.append(self._fragments.decode())
                self._fragments.clear()

    def close(self) -> None:
        """Sends a Close, and does not wait for its echo."""
        if self.socket.fileno() != -1 and self.protocol.state is State.OPEN:
            self.protocol.send_close(1000)
            try:
                self.socket.send(b"".join(self.protocol.data_to_send()))
            except OSError:
                self.abort()
        self.socket.close()

    def abort(self) -> None:
        """Vanishes, as a process that crashed does."""
        self.socket.close()
