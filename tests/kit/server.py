"""A real server process on loopback, with its own directory and a captured log."""

import http.client
import json
import os
import re
import signal
import ssl
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode, urlsplit

from kit.client import Client
from kit.waiting import TIMEOUT_SECS, wait_until

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("ENTAIL_BINARY", ROOT / "build" / "entail")).resolve()

_LISTENING = re.compile(r"Listening on (wss?://\S+)\n")
_SANITIZER_REPORT = re.compile(r"(?:ERROR|WARNING|FATAL): \w+Sanitizer|:\d+: runtime error: ")
_LOG_TAIL = 8000


class StartFailedError(AssertionError):
    def __init__(self, status: int, log: str) -> None:
        super().__init__(f"the server exited with status {status} before it listened:\n{log[-_LOG_TAIL:]}")
        self.status = status
        self.log = log


@dataclass(frozen=True)
class HttpResponse:
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self) -> Any:
        return json.loads(self.text)


class Server:
    """Runs in `directory`, with its data in `data_dir` below it.

    `config` maps dotted keys to values, as {"http.rate_limit.ws_max_subscriptions": 2}, and goes in by the
    environment. In `env`, None unsets a variable. `args` follow the usual flags, and `tls` is for clients.
    All may be changed between starts. A sanitizer's report, or an exit that was not asked for, fails `stop`.
    """

    password = "test-admin-password"
    api_key = "0123456789abcdef" * 4

    def __init__(
        self,
        directory: Path,
        config: Mapping[str, object] | None = None,
        *,
        env: Mapping[str, str | None] | None = None,
        args: Sequence[str] = (),
        tls: ssl.SSLContext | None = None,
        binary: Path = BINARY,
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.data_dir = directory / "data"
        self.config = dict(config or {})
        self.env = dict(env or {})
        self.args = list(args)
        self.tls = tls
        self.binary = binary
        self.url = ""
        self._process: subprocess.Popen[bytes] | None = None
        self._log_path = directory / "server.log"
        self._clients: list[Client] = []

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def log(self) -> str:
        """What the latest run has written to stdout and stderr."""
        return self._log_path.read_text(errors="replace")

    @property
    def port(self) -> int:
        return urlsplit(self.url).port or 0

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, "the server is not running"
        return self._process

    def environment(self) -> dict[str, str]:
        variables: dict[str, str | None] = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("ENTAIL_", "INPUTLAYER_"))
        }
        variables |= {"ENTAIL_ADMIN_PASSWORD": self.password, "ENTAIL_BOOTSTRAP_API_KEY": self.api_key}
        for key, setting in self.config.items():
            text = str(setting) if isinstance(setting, str | Path) else json.dumps(setting)
            variables["ENTAIL_" + key.upper().replace(".", "__")] = text
        return {name: value for name, value in (variables | self.env).items() if value is not None}

    def start(self) -> Self:
        """Starts on a free port and waits until it listens, or raises StartFailedError."""
        assert self._process is None, "the server is running already"
        with self._log_path.open("wb") as log:
            process = self._process = subprocess.Popen(
                [str(self.binary), "serve", "--port", "0", "--data-dir", str(self.data_dir), *self.args],
                cwd=self.directory,
                env=self.environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_until(
                lambda: _LISTENING.search(self.log) or process.poll() is not None, "the server to listen"
            )
        except TimeoutError:
            self.kill()
            raise
        listening = _LISTENING.search(self.log)
        if listening is None:
            raise StartFailedError(self.wait(), self.log)
        self.url = listening[1]
        return self

    def wait(self) -> int:
        """Waits for the process to end, and returns its status."""
        process = self.process
        self._process = None
        try:
            status = process.wait(TIMEOUT_SECS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            raise AssertionError(f"the server did not stop:\n{self.log[-_LOG_TAIL:]}") from None
        self._check_sanitizers()
        return status

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Signals the process and requires the exit that goes with it. Its clients stay open."""
        self.process.send_signal(how)
        status = self.wait()
        expected = -how if how == signal.SIGKILL else 0
        assert status == expected, f"the server exited with status {status}:\n{self.log[-_LOG_TAIL:]}"

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Stops, and starts again on the same data and a new port."""
        self.stop(how)
        self.start()

    def close(self) -> None:
        self.close_clients()
        if self._process is not None:
            self.stop()

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()

    def check_health(self) -> None:
        self._check_sanitizers()
        status = self.process.poll()
        assert status is None, f"the server died with status {status}:\n{self.log[-_LOG_TAIL:]}"

    def _check_sanitizers(self) -> None:
        log = self.log
        report = _SANITIZER_REPORT.search(log)
        assert report is None, log[log.rfind("\n", 0, report.start()) + 1 :][:_LOG_TAIL]

    def open(self, query: Mapping[str, object] | None = None, **wire_options: Any) -> Client:
        """A connection that has not logged in. `query` holds the URL's parameters."""
        url = f"{self.url}?{urlencode(query, safe=',')}" if query else self.url
        client = Client(url, **({"tls": self.tls} | wire_options))
        self._clients.append(client)
        return client

    def connect(
        self,
        kg: str | None = None,
        *,
        login: tuple[str, str] | None = None,
        api_key: str | None = None,
        notify: str | None = None,
        last_seq: int | None = None,
        epoch: str | None = None,
        **wire_options: Any,
    ) -> Client:
        """A connection that is logged in: as the admin, unless a name and password or a key is given."""
        query = {"kg": kg, "notify": notify, "last_seq": last_seq, "epoch": epoch}
        client = self.open(
            {name: value for name, value in query.items() if value is not None}, **wire_options
        )
        if login is not None:
            client.login(*login)
        else:
            client.authenticate(api_key or self.api_key)
        return client

    def http(
        self,
        path: str,
        api_key: str | None = None,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> HttpResponse:
        address = urlsplit(self.url).netloc
        connection = (
            http.client.HTTPConnection(address, timeout=TIMEOUT_SECS)
            if self.tls is None
            else http.client.HTTPSConnection(address, timeout=TIMEOUT_SECS, context=self.tls)
        )
        bearer = {} if api_key is None else {"Authorization": f"Bearer {api_key}"}
        try:
            connection.request(method, path, body, headers={**bearer, **(headers or {})})
            response = connection.getresponse()
            return HttpResponse(response.status, response.headers, response.read().decode())
        finally:
            connection.close()
