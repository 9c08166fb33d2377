"""Tools for a LangChain agent. A failure goes back to the model as the tool's answer, for it to mend."""

import json
from collections.abc import Callable, Coroutine
from typing import Any

import pydantic
from langchain_core.tools import BaseTool, StructuredTool, ToolException

from entaildb._bridge import AnyGraph, Bridge
from entaildb._filters import check_filter
from entaildb._graph import Graph
from entaildb._relation import Relation
from entaildb._terms import Comparison, Condition, Variable, as_conditions, call
from entaildb._tools import Answer, Tool, graph_tool_types, invalid_arguments
from entaildb._transaction import Conditions
from entaildb._values import whole
from entaildb.errors import CompileError, QueryError

# By a column's type: the prefix or suffix of each further argument, and its test.
_RANGE = {"min_{}": ">=", "max_{}": "<="}
_TESTS = {
    "int": _RANGE,
    "float": _RANGE,
    "decimal": _RANGE,
    "timestamp": _RANGE,
    "string": {"{}_contains": "contains"},
}
_MEANINGS = {"=": "is exactly", ">=": "is at least", "<=": "is at most", "contains": "contains, in any case,"}
# LangChain passes its own arguments under these names, in place of the model's.
_TAKEN = ("config", "run_manager", "self")


def graph_tools(graph: AnyGraph, *, allow_writes: bool = False, prefix: str = "entail_") -> list[BaseTool]:
    """`describe`, `query`, `why`, `why_not` and `what_if`, and with `allow_writes` also `write`."""

    def made(kind: type[Tool]) -> BaseTool:
        async def work(inner: Graph, arguments: dict[str, Any]) -> Answer:
            return await kind(**arguments).run(inner)

        return _tool(graph, prefix + kind.tool_name, kind.description(), kind, work)

    return [made(kind) for kind in graph_tool_types(allow_writes=allow_writes)]


def search_tool(
    graph: AnyGraph,
    relation: type[Relation],
    *,
    where: Conditions = (),
    limit: int = 50,
    name: str | None = None,
    description: str | None = None,
) -> BaseTool:
    """Searches one relation by typed arguments, so the model writes no IQL. Vectors are left out.

    `where` holds for every search. In it, each column is the variable of its name.
    """
    schema, fixed = relation.__schema__, as_conditions(where)
    columns = dict(zip(relation.model_fields, schema.columns, strict=True))
    shown = [field for field, column in columns.items() if not column.type.startswith("vector")]
    pattern = relation.match(**{field: Variable(field) for field in columns})
    check_filter([pattern._atom], fixed, switches=False)
    tests = {
        f"{field}_is" if field in _TAKEN else field: (field, "=")
        for field in shown
        if not columns[field].is_json
    }
    for field in shown:
        for form, test in _TESTS.get(columns[field].type.rstrip("?"), {}).items():
            tests.setdefault(form.format(field), (field, test))
    fields: dict[str, Any] = {
        argument: (
            (str if test == "contains" else relation.model_fields[field].annotation or Any) | None,
            pydantic.Field(default=None, description=f"Only rows whose {field} {_MEANINGS[test]} this"),
        )
        for argument, (field, test) in tests.items()
    }
    model = pydantic.create_model(f"Search{relation.__name__}", __config__={"extra": "forbid"}, **fields)

    async def work(inner: Graph, arguments: dict[str, Any]) -> Answer:
        asked = [_condition(*tests[each], value) for each, value in arguments.items() if value is not None]
        result = await inner.query(pattern.where(*fixed, *asked).limit(whole(limit, "limit")))
        rows = [row.model_dump(mode="json", include=set(shown)) for row in result]
        return {"rows": rows, "total_count": result.total_count}

    summary = (
        f"Finds up to {limit} rows of {schema.name}. Every argument is optional. {relation.__doc__ or ''}"
    )
    return _tool(graph, name or f"search_{schema.name}", description or summary.strip(), model, work)


def _condition(field: str, test: str, value: object) -> Condition:
    if test == "contains":
        return Comparison(call("contains", call("lower", Variable(field)), call("lower", value)), "=", True)
    return Comparison(Variable(field), test, value)


def _tool(
    graph: AnyGraph,
    name: str,
    description: str,
    model: type[pydantic.BaseModel],
    work: Callable[[Graph, dict[str, Any]], Coroutine[Any, Any, Answer]],
) -> BaseTool:
    bridge = Bridge(graph)

    async def answer(inner: Graph, arguments: dict[str, Any]) -> str:
        try:
            return json.dumps(await work(inner, arguments), ensure_ascii=False)
        except (CompileError, QueryError) as error:
            raise ToolException(str(error)) from error

    def run(**arguments: Any) -> str:
        return bridge.run(answer, arguments)

    async def arun(**arguments: Any) -> str:
        return await bridge.arun(answer, arguments)

    return StructuredTool(
        name=name,
        description=description,
        args_schema=model,
        func=run,
        coroutine=arun,
        handle_tool_error=True,
        handle_validation_error=lambda error: (
            invalid_arguments(error) if isinstance(error, pydantic.ValidationError) else str(error)
        ),
    )
