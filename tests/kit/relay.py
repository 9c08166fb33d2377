"""Carries TCP between two ports of loopback, so that a test can cut the line or change what is on it."""

import contextlib
import socket
import threading
from collections.abc import Callable


class Relay:
    """While `to_server` or `to_client` is cleared, that direction carries nothing and closes nothing, as a
    lost network does. What was held arrives once it is set again. While `intercept` is set, it is given
    each new connection, as the client's socket and the server's."""

    def __init__(
        self,
        port: int,
        change: Callable[[bytes], bytes] = bytes,
        change_reply: Callable[[bytes], bytes] = bytes,
    ) -> None:
        self.intercept: Callable[[socket.socket, socket.socket], None] | None = None
        self.to_server, self.to_client = threading.Event(), threading.Event()
        self.heal()
        self._target = port
        self._change, self._change_reply = change, change_reply
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self) -> None:
        self.to_server.clear()
        self.to_client.clear()

    def heal(self) -> None:
        self.to_server.set()
        self.to_client.set()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self.heal()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self._target)) as server,
        ):
            if intercept := self.intercept:
                intercept(client, server)
                return
            back = threading.Thread(
                target=_carry, args=[server, client, self.to_client, self._change_reply], daemon=True
            )
            back.start()
            _carry(client, server, self.to_server, self._change)
            back.join()


def _carry(
    source: socket.socket, sink: socket.socket, is_open: threading.Event, change: Callable[[bytes], bytes]
) -> None:
    with contextlib.suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            is_open.wait()
            sink.sendall(change(data))
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
