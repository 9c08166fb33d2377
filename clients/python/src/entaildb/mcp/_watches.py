"""Standing queries, each a resource, and the tools with which a model starts and ends its own."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from pydantic import Field

from entaildb._graph import Graph
from entaildb._relation import iql
from entaildb._results import Row
from entaildb._subscription import Subscription
from entaildb._tools import MAX_ROWS, Answer, Arguments, Params, QueryText, json_rows, query_line
from entaildb.errors import CompileError, EntailError


class Watch(Arguments):
    """Keeps a query's answer up to date as a resource, which announces changes. Gives its URI and rows."""

    tool_name = "watch"
    name: str = Field(description="Letters, digits, _ and -")
    query: QueryText
    params: Params


class Unwatch(Arguments):
    """Ends a standing query that watch started."""

    tool_name = "unwatch"
    name: str


@dataclass
class Standing:
    name: str
    uri: str
    query: str
    subscription: Subscription[Row]
    is_fixed: bool
    warnings: tuple[str, ...] = ()
    error: str | None = None

    def answer(self) -> Answer:
        rows = self.subscription.rows
        notes = {"warnings": self.warnings, "error": self.error}
        return {
            "uri": self.uri,
            "query": self.query,
            "columns": list(self.subscription.columns),
            "rows": json_rows(rows[:MAX_ROWS]),
            "total_count": len(rows),
            "revision": self.subscription.revision,
            "verified": self.subscription.verified,
            **{name: note for name, note in notes.items() if note},
        }


class Watches:
    """`announce` gets the URI of each whose answer has changed, or can no longer be trusted."""

    def __init__(self, graph: Graph, announce: Callable[[str], Awaitable[None]]) -> None:
        self._graph, self._announce = graph, announce
        self.by_uri: dict[str, Standing] = {}
        self._followers: set[asyncio.Task[None]] = set()
        self._starting = asyncio.Lock()

    async def start(
        self, name: str, query: str, params: Mapping[str, object], *, is_fixed: bool = False
    ) -> Standing:
        """One that `is_fixed` is the operator's, and no tool ends it."""
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise CompileError(
                f"{name!r} cannot name a standing query: use up to 64 letters, digits, _ and -"
            )
        uri, line = self._uri(name), query_line(query)
        async with self._starting:
            if uri in self.by_uri:
                raise CompileError(f"There is a standing query named {name!r} already")
            subscription = self._graph.subscribe(iql(line, **params))
            try:
                snapshot = await subscription.next(self._graph._connection.settings.timeout)
            except BaseException as error:
                await subscription.close()
                if isinstance(error, TimeoutError):
                    raise EntailError("The server did not answer in time", "deadline_exceeded") from None
                raise
            standing = self.by_uri[uri] = Standing(
                name, uri, line, subscription, is_fixed, tuple(snapshot.warnings)
            )
        follower = asyncio.create_task(self._follow(standing))
        self._followers.add(follower)
        follower.add_done_callback(self._followers.discard)
        return standing

    async def end(self, name: str) -> None:
        standing = self.by_uri.get(self._uri(name))
        if standing is None or standing.is_fixed:
            raise CompileError(f"watch has started no standing query named {name!r}")
        del self.by_uri[standing.uri]
        await standing.subscription.close()

    async def close(self) -> None:
        for follower in self._followers:
            follower.cancel()
        await asyncio.gather(*self._followers, return_exceptions=True)

    def _uri(self, name: str) -> str:
        return f"entail://{self._graph.name}/watch/{name}"

    async def _follow(self, standing: Standing) -> None:
        try:
            async for _ in standing.subscription:
                await self._announce(standing.uri)
        except EntailError as error:
            standing.error = str(error)
            await self._announce(standing.uri)
