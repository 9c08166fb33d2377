"""The client for code that does not await. Its classes mirror `entaildb`'s, and any thread may use them.

Each client runs the async one on a thread of its own, so pushes are read and pings are sent while you work.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import ssl
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import entaildb
from entaildb._relation import QueryLike, Relation, T
from entaildb._settings import RECONNECT, Backoff, Event, TokenSource
from entaildb._stream import Stream
from entaildb._subscription import Watch
from entaildb._values import Duration
from entaildb.errors import ConnectionFailedError

__all__ = ["Client", "Graph", "GroupSubscription", "Notifications", "Subscription"]

P = ParamSpec("P")
Inner = TypeVar("Inner")
Out = TypeVar("Out")


class _Loop:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="entaildb", daemon=True)
        # Held to start a call and to close, so that no call is left on a loop that has stopped.
        self._lock = threading.Lock()
        self._calls: set[asyncio.Task[Any]] = set()
        self.is_closed = False
        self._thread.start()

    def run(self, call: Callable[[], Coroutine[Any, Any, Out]]) -> Out:
        future = self.start(call)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C, this cancels the request on the server.

    def start(self, call: Callable[[], Coroutine[Any, Any, Out]]) -> Future[Out]:
        self._check_thread()
        with self._lock:
            # At exit the thread runs no more.
            if self.is_closed or sys.is_finalizing():
                raise ConnectionFailedError("The client is closed")
            return asyncio.run_coroutine_threadsafe(self._track(call), self._loop)

    def post(self, call: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # The loop is closed.
            self._loop.call_soon_threadsafe(call)

    def close(self, last: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def finish() -> None:
            await last()
            await asyncio.gather(*self._calls, return_exceptions=True)
            await self._loop.shutdown_default_executor()

        self._check_thread()
        with self._lock:
            if self.is_closed or sys.is_finalizing():
                return
            self.is_closed = True
        asyncio.run_coroutine_threadsafe(finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _track(self, call: Callable[[], Coroutine[Any, Any, Out]]) -> Out:
        if (task := asyncio.current_task()) is not None:
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
        return await call()

    def _check_thread(self) -> None:
        if threading.current_thread() is self._thread:
            raise RuntimeError("on_event and on_warning run on the client's thread, so they cannot call it")


class _Twin(Generic[Inner]):
    def __init__(self, inner: Inner, loop: _Loop) -> None:
        self._inner, self._loop = inner, loop


def _blocking(
    method: Callable[Concatenate[Inner, P], Coroutine[Any, Any, Out]],
) -> Callable[Concatenate[_Twin[Inner], P], Out]:
    @functools.wraps(method)
    def call(self: _Twin[Inner], /, *arguments: Any, **options: Any) -> Out:
        listed = [_drained(each) for each in arguments]
        named = {name: _drained(each) for name, each in options.items()}
        return self._loop.run(functools.partial(method, self._inner, *listed, **named))

    return call


def _drained(argument: Any) -> Any:
    """An iterator may be bound to the caller's thread, as a SQLite cursor is, or may call the client."""
    return list(argument) if isinstance(argument, Iterator) else argument


class Client(_Twin[entaildb.Client]):
    """Takes the arguments of `entaildb.Client`."""

    def __init__(
        self,
        url: str | Sequence[str] | None = None,
        *,
        api_key: str | None = None,
        username: str | None = None,
        password: str | None = None,
        token: TokenSource | None = None,
        home: str = "default",
        timeout: Duration = 30.0,
        reconnect: Backoff = RECONNECT,
        tls: ssl.SSLContext | None = None,
        on_warning: Callable[[str], object] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        inner = entaildb.Client(
            url,
            api_key=api_key,
            username=username,
            password=password,
            token=token,
            home=home,
            timeout=timeout,
            reconnect=reconnect,
            tls=tls,
            on_warning=on_warning,
            on_event=on_event,
        )
        super().__init__(inner, _Loop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._loop.close(self._inner.close)

    def graph(self, name: str = "default", *, create: bool = True) -> Graph:
        async def handle() -> entaildb.Graph:
            return self._inner.graph(name, create=create)

        return Graph(self._loop.run(handle), self._loop)

    graphs = _blocking(entaildb.Client.graphs)
    create_graph = _blocking(entaildb.Client.create_graph)
    drop_graph = _blocking(entaildb.Client.drop_graph)
    status = _blocking(entaildb.Client.status)
    compact = _blocking(entaildb.Client.compact)
    users = _blocking(entaildb.Client.users)
    create_user = _blocking(entaildb.Client.create_user)
    set_password = _blocking(entaildb.Client.set_password)
    set_role = _blocking(entaildb.Client.set_role)
    drop_user = _blocking(entaildb.Client.drop_user)
    keys = _blocking(entaildb.Client.keys)
    create_key = _blocking(entaildb.Client.create_key)
    expire_key = _blocking(entaildb.Client.expire_key)
    revoke_key = _blocking(entaildb.Client.revoke_key)


class Graph(_Twin[entaildb.Graph]):
    @property
    def name(self) -> str:
        return self._inner.name

    @property
    def epoch(self) -> str | None:
        return self._inner.epoch

    def subscribe(self, query: QueryLike[T]) -> Subscription[T]:
        return Subscription(self._inner.subscribe(query), self._loop)

    def subscribe_group(self, queries: Mapping[str, QueryLike[Any]]) -> GroupSubscription:
        return GroupSubscription(self._inner.subscribe_group(queries), self._loop)

    def notifications(self, *relations: type[Relation] | str) -> Notifications:
        return Notifications(self._inner.notifications(*relations), self._loop)

    execute = _blocking(entaildb.Graph.execute)
    load = _blocking(entaildb.Graph.load)
    query = _blocking(entaildb.Graph.query)
    read = _blocking(entaildb.Graph.read)
    search = _blocking(entaildb.Graph.search)
    insert = _blocking(entaildb.Graph.insert)
    delete = _blocking(entaildb.Graph.delete)
    update = _blocking(entaildb.Graph.update)
    commit = _blocking(entaildb.Graph.commit)
    claim = _blocking(entaildb.Graph.claim)
    renew = _blocking(entaildb.Graph.renew)
    what_if = _blocking(entaildb.Graph.what_if)
    why = _blocking(entaildb.Graph.why)
    why_not = _blocking(entaildb.Graph.why_not)
    define = _blocking(entaildb.Graph.define)
    relations = _blocking(entaildb.Graph.relations)
    rules = _blocking(entaildb.Graph.rules)
    drop_relation = _blocking(entaildb.Graph.drop_relation)
    drop_rule = _blocking(entaildb.Graph.drop_rule)
    create_index = _blocking(entaildb.Graph.create_index)
    indexes = _blocking(entaildb.Graph.indexes)
    rebuild_index = _blocking(entaildb.Graph.rebuild_index)
    drop_index = _blocking(entaildb.Graph.drop_index)
    grant = _blocking(entaildb.Graph.grant)
    revoke = _blocking(entaildb.Graph.revoke)
    grants = _blocking(entaildb.Graph.grants)


class _Stream(Generic[Out]):
    """Leaving `with` closes it. Without one, leaving a `for` does."""

    _inner: Stream[Any, Out]

    def __init__(self, inner: Stream[Any, Out], loop: _Loop) -> None:
        self._inner, self._loop = inner, loop

    def __enter__(self) -> Self:
        self._loop.run(self._inner.__aenter__)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Out]:
        try:
            while True:
                try:
                    item = self.next()
                except StopIteration:
                    return
                yield item
        finally:
            # The collector may run this on any thread, or at exit, so it must not wait.
            self._loop.post(self._inner._leave_loop)

    def __next__(self) -> Out:
        return self.next()

    def next(self, timeout: Duration | None = None) -> Out:
        """Raises TimeoutError if nothing comes in that time, which loses nothing."""
        if self._loop.is_closed:
            raise StopIteration
        try:
            return self._loop.run(lambda: self._inner.next(timeout))
        except StopAsyncIteration:
            raise StopIteration from None

    def close(self) -> None:
        # Closing the client has closed its streams.
        with contextlib.suppress(ConnectionFailedError):
            self._loop.run(self._inner.close)


class Notifications(_Stream[entaildb.Notification]):
    pass


class _Watch(_Stream[Out]):
    _inner: Watch[Out]

    @property
    def verified(self) -> bool:
        return self._inner.verified

    @property
    def revision(self) -> int | None:
        return self._inner.revision


class Subscription(_Watch[entaildb.Change[T]]):
    _inner: entaildb.Subscription[T]

    @property
    def rows(self) -> list[T]:
        return self._inner.rows

    @property
    def columns(self) -> Sequence[str]:
        return self._inner.columns


class GroupSubscription(_Watch[entaildb.GroupChange]):
    _inner: entaildb.GroupSubscription

    @property
    def rows(self) -> dict[str, list[Any]]:
        return self._inner.rows
