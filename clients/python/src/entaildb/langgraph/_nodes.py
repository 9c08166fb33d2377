"""Nodes and edges that ask or change a graph. In raw IQL, `$name` is that field of the state."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeAlias, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.constants import END

from entaildb._bridge import AnyGraph, Bridge
from entaildb._graph import Graph
from entaildb._relation import Iql, QueryLike, iql
from entaildb._text import parameter_names, with_limit
from entaildb._transaction import Transaction
from entaildb.errors import CompileError

Asked: TypeAlias = QueryLike[Any] | Callable[[Any], QueryLike[Any]]
Request = TypeVar("Request")
Out = TypeVar("Out")


def query_node(graph: AnyGraph, query: Asked, *, into: str) -> Runnable[Any, dict[str, Any]]:
    """Puts the answer's rows, as dicts, into that field. `query` may be a function of the state."""

    async def ask(inner: Graph, made: QueryLike[Any]) -> dict[str, Any]:
        return {into: (await inner.query(made)).to_dicts()}

    return step("entail_query", Bridge(graph), lambda state, _: _made(query, state), ask)


def write_node(
    graph: AnyGraph, changes: str | Transaction | Callable[[Any], Transaction | Iql[Any]]
) -> Runnable[Any, dict[str, Any]]:
    """Commits one transaction, and leaves the state as it is. `changes` may be a function of the state."""

    async def write(inner: Graph, made: Transaction | Iql[Any] | str) -> dict[str, Any]:
        await inner.commit(made if isinstance(made, Transaction) else Transaction().execute(made))
        return {}

    return step("entail_write", Bridge(graph), lambda state, _: _made(changes, state), write)


def router(graph: AnyGraph, routes: Mapping[str, Asked], *, default: str = END) -> Runnable[Any, str]:
    """For `add_conditional_edges`: the first node whose query has a row. All are asked at one revision."""
    if not routes:
        raise CompileError("A router needs a route")

    def queries(state: Any, _: RunnableConfig) -> dict[str, QueryLike[Any]]:
        return {node: _first_row(_made(query, state)) for node, query in routes.items()}

    async def choose(inner: Graph, made: dict[str, QueryLike[Any]]) -> str:
        snapshot = await inner.read(made)
        return next((node for node in made if snapshot[node].rows), default)

    return step("entail_router", Bridge(graph), queries, choose)


def step(
    name: str,
    bridge: Bridge,
    prepare: Callable[[Any, RunnableConfig], Request],
    work: Callable[[Graph, Request], Coroutine[Any, Any, Out]],
) -> Runnable[Any, Out]:
    """`prepare` may run the user's code, so it stays off the client's thread."""

    def run(state: Any, config: RunnableConfig) -> Out:
        return bridge.run(work, prepare(state, config))

    async def arun(state: Any, config: RunnableConfig) -> Out:
        return await bridge.arun(work, prepare(state, config))

    return RunnableLambda(run, afunc=arun, name=name)


def field_of(state: Any, name: str) -> Any:
    try:
        return state[name] if isinstance(state, Mapping) else getattr(state, name)
    except (KeyError, AttributeError):
        raise CompileError(f"The state has no field {name!r}") from None


def _made(given: Any, state: Any) -> Any:
    if isinstance(given, str):
        return iql(given, **{name: field_of(state, name) for name in parameter_names(given)})
    return given(state) if callable(given) and not isinstance(given, type) else given


def _first_row(query: QueryLike[Any]) -> QueryLike[Any]:
    if isinstance(query, str):
        return with_limit(query, 1)
    if isinstance(query, Iql):
        return iql(with_limit(query._text, 1), **query._params)
    whole = query.match() if isinstance(query, type) else query
    return whole if whole._parts.limit else whole.limit(1)
