"""How a client reaches its servers."""

import asyncio
import inspect
import os
import random
import re
import ssl
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlencode, urlsplit

from entaildb._results import Frame
from entaildb.errors import CompileError

DEFAULT_ADDRESS = "127.0.0.1:8080"
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}

TokenSource = Callable[[], str | Awaitable[str]]
Login = Callable[[], Awaitable[Frame]]


@dataclass(frozen=True, kw_only=True)
class Backoff:
    """Waits `first` seconds, and twice as long each time up to `longest`. With `tries=None` it never ends."""

    tries: int | None = 10
    first: float = 1.0
    longest: float = 30.0

    def _delay(self, failures: int) -> float:
        # Jitter keeps the clients of a server that restarts from coming back all at once.
        return min(self.longest, self.first * 2.0 ** min(failures - 1, 64)) * random.uniform(0.5, 1)

    def _is_spent(self, failures: int) -> bool:
        return self.tries is not None and failures >= self.tries


RECONNECT = Backoff()


@dataclass(frozen=True, kw_only=True)
class Event:
    """Session facts and rules end with their socket, so make them again after `reconnected`."""

    kind: Literal["disconnected", "reconnected"]
    graph: str
    url: str
    code: str | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    urls: Sequence[str]
    login: Login = field(repr=False)
    timeout: float
    reconnect: Backoff
    tls: ssl.SSLContext | None
    on_warning: Callable[[str], object] | None
    on_event: Callable[[Event], object] | None


def socket_urls(given: str | Sequence[str] | None, *, secure: bool) -> list[str]:
    """With `secure`, a bare address means `wss`, and a URL that is not encrypted is refused."""
    if given is None:
        given = os.environ.get("ENTAIL_URL") or DEFAULT_ADDRESS
    urls = [url.strip() for url in (given.split(",") if isinstance(given, str) else given) if url.strip()]
    if not urls:
        raise CompileError("No URL was given")
    return [_socket_url(url, secure) for url in urls]


def _socket_url(url: str, secure: bool) -> str:
    try:
        parts = urlsplit(url if "://" in url else f"{'wss' if secure else 'ws'}://{url}")
        is_valid = parts.scheme in _SCHEMES and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if is_valid and (parts.username or parts.query or parts.fragment):
        raise CompileError("A URL takes no credential and no parameters. Pass those to Client and graph.")
    if not is_valid:
        raise CompileError(f"{url!r} is no URL such as ws://{DEFAULT_ADDRESS}/ws")
    if secure and _SCHEMES[parts.scheme] != "wss":
        raise CompileError(f"tls was given, but {url!r} is not encrypted. Start it with wss://.")
    return f"{_SCHEMES[parts.scheme]}://{parts.netloc}{parts.path.rstrip('/') or '/ws'}"


def is_loopback(url: str) -> bool:
    """Such an address means another machine to a proxy."""
    return bool(re.fullmatch(r"localhost|127(\.\d+){3}|::1", urlsplit(url).hostname or ""))


def with_query(url: str, query: Mapping[str, object]) -> str:
    return f"{url}?{urlencode({name: value for name, value in query.items() if value is not None}, safe=',')}"


def login_source(
    api_key: str | None, username: str | None, password: str | None, token: TokenSource | None
) -> Login:
    """Gives the function that makes the frame of each login."""
    if token is None:
        frame = _login_frame(api_key, username, password)
        return lambda: asyncio.sleep(0, frame)
    if not callable(token):
        raise CompileError("token must be a function that gives a token")
    if (api_key, username, password) != (None, None, None):
        raise CompileError("Give token with no other credential")
    return lambda: _token_frame(token)


async def _token_frame(source: TokenSource) -> Frame:
    try:
        # A plain function may wait for the network, which must not hold up the loop.
        token = await asyncio.to_thread(source)
        return {"type": "authenticate", "token": await token if inspect.isawaitable(token) else token}
    except Exception as error:
        raise ConnectionError(f"there is no token: {error!r}") from error


def _login_frame(api_key: str | None, username: str | None, password: str | None) -> Frame:
    if username is not None or password is not None:
        if username is None or password is None or api_key is not None:
            raise CompileError("Give either api_key, or both username and password")
        return {"type": "login", "username": username, "password": password}
    key = (os.environ.get("ENTAIL_API_KEY", "") if api_key is None else api_key).strip()
    if not key:
        raise CompileError("Give api_key, token, or username and password, or set ENTAIL_API_KEY")
    return {"type": "authenticate", "api_key": key}
