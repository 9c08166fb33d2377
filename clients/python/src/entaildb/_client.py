"""The way in: handles on graphs, and the administration of the server."""

from __future__ import annotations

import ssl
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self

from entaildb import _catalog
from entaildb._catalog import KeyInfo, Status
from entaildb._connection import Connection
from entaildb._graph import Graph, relations_clause
from entaildb._relation import Iql, Pattern, Relation
from entaildb._results import Result, Row
from entaildb._settings import RECONNECT, Backoff, Event, Settings, TokenSource, login_source, socket_urls
from entaildb._text import Writer
from entaildb._values import Duration, graph_name, identifier, milliseconds, seconds, word
from entaildb.errors import CompileError, ConnectionFailedError


class Client:
    """It opens a socket for each graph when that is first used. Use it on one event loop.

    `url` may be several, of which the next is tried when one fails. `home` is the graph from which the server
    is administered, so the credential must be allowed on it for the methods of this class. `token` gives a
    token of your identity provider. It is called at each login, and again before a token expires.
    """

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
        self._settings = Settings(
            urls=socket_urls(url, secure=tls is not None),
            login=login_source(api_key, username, password, token),
            timeout=seconds(timeout),
            reconnect=reconnect,
            tls=tls,
            on_warning=on_warning,
            on_event=on_event,
        )
        self._home = Graph(Connection(self._settings, graph_name(home), None))
        self._graphs: dict[str, Graph] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Ends all its sockets and subscriptions."""
        for graph in [self._home, *self._graphs.values()]:
            await graph._connection.close()

    def graph(self, name: str = "default", *, create: bool = True) -> Graph:
        """The one handle on that graph. With `create`, its first use makes the graph if it is missing."""
        if self._home._connection.is_closed:
            raise ConnectionFailedError("The client is closed")
        if name not in self._graphs:
            self._graphs[name] = Graph(Connection(self._settings, graph_name(name), None))
        if create:
            self._graphs[name]._connection.create = partial(self.create_graph, name)
        return self._graphs[name]

    async def graphs(self) -> list[str]:
        """Those that the credential may use."""
        return [each[1] for each in _catalog.matches(r"  (\w+)(?: \*)?", await self._run(".kg list"))]

    async def create_graph(self, name: str) -> None:
        """Fails with `conflict` if it exists."""
        # The command moves its session to the new graph, so it gets a socket of its own.
        frame = {"type": "execute", "program": f".kg create {graph_name(name)}"}
        connection = self._home._connection
        deadline = connection.deadline()
        async with connection.own_socket(deadline) as socket:
            await connection.request(frame, deadline, writes=True, socket=socket)

    async def drop_graph(self, name: str) -> None:
        """Closes this client's handle on the graph, and deletes it with all its data."""
        if graph_name(name) in ("default", self._home.name):
            raise CompileError(
                f"'{name}' is the default graph or this client's home, so it cannot be dropped"
            )
        if (graph := self._graphs.pop(name, None)) is not None:
            await graph._connection.close()
        await self._run(f".kg drop {name}")

    async def status(self) -> Status:
        return _catalog.status_of(await self._run(".status"))

    async def compact(self, *, timeout: Duration | None = None) -> None:
        """Writes a checkpoint, so that the log before it can go."""
        await self._home.execute(".compact", timeout=timeout)

    async def users(self) -> dict[str, str]:
        """The global role of each."""
        return {each["username"]: each["role"] for each in (await self._run(".user list")).to_dicts()}

    async def create_user(self, name: str, password: str, role: str = "viewer") -> None:
        command = f".user create {_user(name)} $password {identifier(role, 'a role')}"
        await self._home.execute(command, {"password": password})

    async def set_password(self, name: str, password: str) -> None:
        await self._home.execute(f".user password {_user(name)} $password", {"password": password})

    async def set_role(self, name: str, role: str) -> None:
        await self._run(f".user role {_user(name)} {identifier(role, 'a role')}")

    async def drop_user(self, name: str) -> None:
        await self._run(f".user drop {_user(name)}")

    async def keys(self) -> list[KeyInfo]:
        return _catalog.keys_of(await self._run(".apikey list"))

    async def create_key(
        self,
        label: str,
        *,
        ttl: Duration | None = None,
        graph: str | None = None,
        role: str | None = None,
        relations: Iterable[type[Relation] | str] | None = None,
        reads: Iterable[Pattern[Any] | Iql[Any]] | None = None,
        writes: Iterable[Pattern[Any] | Iql[Any]] | None = None,
    ) -> str:
        """Gives the secret, which is shown this once.

        A key for one `graph` has a `role`, which `relations` may narrow, or else patterns of the rows that it
        `reads` and `writes`.
        """
        writer = Writer()
        command = f".apikey create {_label(label)}{'' if ttl is None else f' {milliseconds(ttl)}ms'}"
        patterns = {verb: each for verb, each in (("reads", reads), ("writes", writes)) if each is not None}
        if graph is not None and role is not None and not patterns:
            command += (
                f" role {identifier(role, 'a role')} on {graph_name(graph)}{relations_clause(relations)}"
            )
        elif graph is not None and patterns and role is None and relations is None:
            command += f" on {graph_name(graph)}"
            for verb, listed in patterns.items():
                command += f" {verb} {', '.join(each._write(writer) for each in listed)}"
        elif patterns or (graph, role, relations) != (None, None, None):
            raise CompileError(
                "A key's scope is a graph with either a role, and perhaps relations, or reads and writes"
            )
        if graph is not None and writer.uses.classes:
            handle = self.graph(graph, create=False)
            handle._fit.forget()
            writer.uses.needs_all_columns = "A key that reads it"
            await handle._fit.check(writer.uses, handle._connection.deadline())
        key: str = (await self._home.execute(command, writer.params)).to_dicts()[0]["api_key"]
        return key

    async def expire_key(self, label: str, ttl: Duration = 0) -> None:
        """Brings its end nearer. The key stays listed."""
        await self._run(f".apikey expire {_label(label)} {milliseconds(ttl)}ms")

    async def revoke_key(self, label: str) -> None:
        await self._run(f".apikey revoke {_label(label)}")

    async def _run(self, command: str) -> Result[Row]:
        return await self._home.execute(command)


def _user(name: str) -> str:
    return word(name, "A user's name")


def _label(label: str) -> str:
    return word(label, "A key's label")
