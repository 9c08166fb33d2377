"""The tools that a model may call, for LangChain and MCP alike. Docstrings and fields are the prompt.

A model's text is not trusted. Only `Write` can change a graph, and nothing here can administer a server.
"""

import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated, Any, ClassVar, TypeAlias

import pydantic
from pydantic import Field

from entaildb._catalog import rule_names
from entaildb._graph import Graph
from entaildb._results import Result, Row
from entaildb._text import check_signed, code_of, has_limit, one_line, split_at_commas, statements_of
from entaildb.errors import CompileError, PreconditionFailedError

MAX_ROWS = 1000
Answer: TypeAlias = dict[str, Any]
Params = Annotated[
    dict[str, bool | int | float | str | list[bool | int | float | str | None] | None],
    Field(default_factory=dict, description="A value for each $name in the text. Use these for users' text."),
]
Limit = Annotated[int, Field(ge=1, le=MAX_ROWS, description="The most rows to give")]
QueryText = Annotated[str, Field(description='One query, such as ?stock(Part, N), N < 5, !held(Part, "qa")')]

_CHANGE_THE_CAUSE = "Change the facts or the rules behind it, which why shows."
_OTHER_COMMAND = re.compile(
    r"^\s*(\.(?!(?:rule\s+(?:drop|remove|clear)|key|expire)\b)[a-z]\w*)", re.MULTILINE | re.IGNORECASE
)


class Arguments(pydantic.BaseModel):
    """A subclass is a tool, and an instance is one call of it."""

    model_config = pydantic.ConfigDict(extra="forbid")
    tool_name: ClassVar[str]
    writes: ClassVar[bool] = False

    @classmethod
    def description(cls) -> str:
        return " ".join((cls.__doc__ or "").split())


class Tool(Arguments, ABC):
    @abstractmethod
    async def run(self, graph: Graph) -> Answer: ...


class Describe(Tool):
    """Lists the graph's stored relations, with their columns in order, and the Datalog rules that derive
    more. Call this before you write a query."""

    tool_name = "describe"

    async def run(self, graph: Graph) -> Answer:
        relations = {}
        for name, info in (await graph.relations()).items():
            settings = {"key": list(info.key), "version": info.version, "expires": info.expires}
            relations[name] = {
                "columns": [f"{column.name}: {column.type}" for column in info.columns],
                "stored_rows": info.row_count,
                **{setting: value for setting, value in settings.items() if value},
            }
        return {"graph": graph.name, "relations": relations, "rules": await graph.rules()}


class Query(Tool):
    """Answers a Datalog query over stored and derived relations. An atom has one argument for each column, in
    order: a Variable (capitalised), a "string", a number, a $parameter, or _ for anything. Commas mean and, a
    shared variable joins, and !atom(...) negates. Compare with = != < <= > >=, as in
    contains(lower(Title), "tax") = true, or S in ("a", "b"); (a or b) is either. stock{part: P} names just
    the columns that it needs. ?(Shop, sum<N>) <- stock(Shop, _, N) picks the answer's columns, and
    aggregates. Sort with Variable:asc or :desc inside an atom."""

    tool_name = "query"
    query: QueryText
    rules: list[str] = Field(
        default_factory=list,
        max_length=100,
        description="Clauses for this query alone. Two with one head mean or. A head may have count, sum, "
        "avg, min or max, as in total(Shop, sum<N>) <- stock(Shop, _, N)",
    )
    params: Params
    limit: Limit = 100

    async def run(self, graph: Graph) -> Answer:
        program = "\n".join([*map(_clause, self.rules), _limited(query_line(self.query), self.limit)])
        return table_of(await graph.execute(program, self.params), self.limit)


class Why(Tool):
    """Proves the rows of a query's first atom: which rules derive each, down to the stored facts."""

    tool_name = "why"
    query: QueryText
    params: Params
    limit: Limit = 5

    async def run(self, graph: Graph) -> Answer:
        result = await graph.execute(f".why {_limited(query_line(self.query), self.limit)}", self.params)
        return table_of(result, self.limit) | {
            "proofs": [str(proof) for proof in result.proofs[: self.limit]]
        }


class WhyNot(Tool):
    """Explains why a row is missing: what blocks each rule that could derive it."""

    tool_name = "why_not"
    fact: str = Field(description='The row, with no variables, such as may_read("ann", "budget")')
    params: Params

    async def run(self, graph: Graph) -> Answer:
        result = await graph.execute(f".why_not {one_line(self.fact).removeprefix('?')}", self.params)
        holds = result.proofs[0].kind != "why_not"
        explanation = str(result.proofs[0]) if holds else "\n".join(line for (line,) in result)
        return {"holds": holds, "explanation": explanation, **_warnings(result)}


class WhatIf(Tool):
    """Tries changes without making them, and gives the rows that would enter (+) and leave (-) the answer
    of a query."""

    tool_name = "what_if"
    changes: str = Field(description='A statement on each line: +stock("bolt", 3) inserts, and - deletes')
    query: QueryText
    params: Params
    limit: Limit = 100

    async def run(self, graph: Graph) -> Answer:
        program = f"{_statements(self.changes)}\n.whatif {query_line(self.query)}"
        result = await graph.execute(program, self.params)
        return table_of(result, self.limit) | {"revision": result.revision}


class Write(Tool):
    """Changes the graph in one transaction, with a statement on each line. +stock("bolt", 3) inserts;
    -stock("bolt", 3) deletes; -stock(P, N) <- N = 0 deletes what matches;
    -stock(P, N), +stock(P, N + 1) <- stock(P, N) updates; +low(P) <- stock(P, N), N < 5 adds a rule;
    +stock(part: string, count: int) declares a relation."""

    tool_name = "write"
    writes = True
    changes: str = Field(description="The statements")
    params: Params
    expect_revision: int | None = Field(
        default=None, ge=0, description="Commit only if nothing has changed since this revision of what_if"
    )

    async def run(self, graph: Graph) -> Answer:
        changes = _statements(self.changes)
        guards = await _guards_of_deletes(graph, changes)
        # A guard makes it a transaction whatever it holds, in which the server refuses to administer.
        program = "\n".join([changes, *(guards or ["require 0 = 0"])])
        try:
            result = await graph.execute(program, self.params, expect_revision=self.expect_revision)
        except PreconditionFailedError as error:
            if not guards:
                raise
            message = f"{error}\nA row that a rule derives cannot be deleted. {_CHANGE_THE_CAUSE}"
            raise PreconditionFailedError(message, error.code) from error
        counts = {"inserted": result.inserted, "deleted": result.deleted, "revision": result.revision}
        return counts | _warnings(result)


def graph_tool_types(*, allow_writes: bool) -> list[type[Tool]]:
    every: list[type[Tool]] = [Describe, Query, Why, WhyNot, WhatIf, Write]
    return [tool for tool in every if allow_writes or not tool.writes]


def query_line(text: str) -> str:
    return "?" + one_line(text).removeprefix("?")


def json_rows(rows: Iterable[Row]) -> list[list[Any]]:
    """A decimal is text, since a reader of JSON would round a number."""
    return [[f"{cell:f}" if isinstance(cell, Decimal) else cell for cell in row] for row in rows]


def table_of(result: Result[Row], limit: int) -> Answer:
    table = {
        "columns": list(result.columns),
        "rows": json_rows(result.rows[:limit]),
        "total_count": result.total_count,
    }
    return table | _warnings(result)


def invalid_arguments(error: pydantic.ValidationError) -> str:
    faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return f"Invalid arguments. {'; '.join(faults)}"


def _limited(query: str, limit: int) -> str:
    return query if has_limit(query) else f"{query}, limit({limit})"


def _clause(text: str) -> str:
    line = one_line(text)
    if not re.match(r"[a-z]\w*\(.*<-", line):
        raise CompileError(
            f"A rule here has the form head(X) <- body, with no sign before it, unlike: {line}"
        )
    return line


def _statements(text: str) -> str:
    if command := _OTHER_COMMAND.search(code_of(text)):
        raise CompileError(
            f"Only facts, rules, schemas, keys and expiries may change here, so no {command[1]}"
        )
    check_signed(text)
    statements = statements_of(text)
    if not statements or any(statement.startswith("?") for statement in statements):
        raise CompileError("Give one or more changes, and no query")
    return textwrap.dedent(text.replace("\r\n", "\n"))


async def _guards_of_deletes(graph: Graph, changes: str) -> list[str]:
    """The server deletes only stored facts. These fail the transaction if a rule keeps a deleted row."""
    deletes = [
        (statement, target[1])
        for statement in statements_of(changes)
        for each in split_at_commas(code_of(statement).partition("<-")[0])
        if (target := re.match(r"-\s*(\w+)\s*[(\[{]", each))
    ]
    heads = rule_names(await graph.execute(".rule list")) if deletes else []
    guards = []
    for statement, name in deletes:
        if name not in heads:
            continue
        code = code_of(statement)
        if "<-" in code or not re.match(r"-\s*\w+\s*\(", code):
            raise CompileError(
                f"Rules derive '{name}', and a derived row cannot be deleted. {_CHANGE_THE_CAUSE} "
                "If it also has stored facts, delete those one by one."
            )
        guards.append(f"require !{one_line(statement[1:])}")
    return guards


def _warnings(result: Result[Row]) -> Answer:
    return {"warnings": list(result.warnings)} if result.warnings else {}
