"""What the adapters to agent frameworks share. Each writes its work once, for the async graph."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from entaildb import blocking
from entaildb._graph import Graph
from entaildb._relation import Relation
from entaildb._rules import Rule
from entaildb.errors import QueryError

P = ParamSpec("P")
Out = TypeVar("Out")
AnyGraph: TypeAlias = Graph | blocking.Graph


class Bridge:
    """A blocking graph serves `run`, and `arun` on any loop. An async one serves only `arun`, on its own.

    Before the first work, it defines those of `relations` and `rules` that the graph lacks. So once they are
    there, a credential needs no right to define.
    """

    def __init__(
        self, graph: AnyGraph, relations: Sequence[type[Relation]] = (), rules: Sequence[Rule] = ()
    ) -> None:
        if not isinstance(graph, Graph | blocking.Graph):
            raise TypeError(f"Expected a graph, as client.graph(name) gives, not a {type(graph).__name__}")
        self._graph, self._relations, self._rules = graph, relations, rules
        self._is_defined = not relations

    def run(
        self,
        work: Callable[Concatenate[Graph, P], Coroutine[Any, Any, Out]],
        /,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Out:
        graph = self._graph
        if isinstance(graph, Graph):
            raise TypeError("This call blocks, so it needs a graph of entaildb.blocking.Client")
        return graph._loop.run(
            lambda: self._do(graph._inner, lambda inner: work(inner, *arguments, **options))
        )

    async def arun(
        self,
        work: Callable[Concatenate[Graph, P], Coroutine[Any, Any, Out]],
        /,
        *arguments: P.args,
        **options: P.kwargs,
    ) -> Out:
        def bound(inner: Graph) -> Coroutine[Any, Any, Out]:
            return work(inner, *arguments, **options)

        graph = self._graph
        if isinstance(graph, Graph):
            return await self._do(graph, bound)
        return await asyncio.wrap_future(graph._loop.start(lambda: self._do(graph._inner, bound)))

    async def _do(self, graph: Graph, work: Callable[[Graph], Coroutine[Any, Any, Out]]) -> Out:
        if not self._is_defined:
            await self._define(graph)
            self._is_defined = True
        return await work(graph)

    async def _define(self, graph: Graph) -> None:
        stored, missing = await graph.relations(), []
        for relation in self._relations:
            schema = relation.__schema__
            found = stored.get(schema.name)
            if found is None:
                missing.append(relation)
            elif (found.columns, found.key) != (schema.columns, schema.key):
                raise QueryError(
                    f"The graph '{graph.name}' has a relation '{schema.name}' with other columns or another "
                    "key. Pass another name, or use another graph.",
                    "conflict",
                )
        heads = await graph.rules() if self._rules else {}
        rules = [rule for rule in self._rules if rule._head._atom.name not in heads]
        if missing or rules:
            await graph.define(missing, rules)
