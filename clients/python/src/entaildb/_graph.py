"""A handle on one graph."""

from __future__ import annotations

import asyncio
import itertools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from entaildb import _catalog, _load, _recipes
from entaildb._catalog import Grant, IndexInfo, RelationInfo
from entaildb._connection import Connection
from entaildb._fit import LOAD, Draft, Fit, expected_columns
from entaildb._notifications import Notifications
from entaildb._plan import (
    COUNT_SUFFIX,
    Plan,
    checked_parts,
    counting,
    parts_of,
    plan,
    plan_exact,
    plan_parts,
    with_total,
)
from entaildb._relation import (
    Iql,
    Pattern,
    Query,
    QueryLike,
    R,
    Relation,
    T,
    as_pattern,
    completed,
    decode,
    iql,
    name_of,
    schema_of,
)
from entaildb._results import (
    Claim,
    Frame,
    Hit,
    Proof,
    Result,
    Row,
    Snapshot,
    WhatIf,
    WhyNot,
    Written,
    raw_result_of,
    result_of,
    warnings_of,
    written_of,
)
from entaildb._rules import Definition, Index, Metric, flatten
from entaildb._subscription import GroupSubscription, Subscription
from entaildb._terms import Call, Condition, Variable, as_conditions
from entaildb._text import Writer, may_write, read_text, switches_graph
from entaildb._transaction import Conditions, Target, Transaction
from entaildb._uses import Uses, Wider
from entaildb._values import Duration, identifier, tagged_each, whole, word
from entaildb.errors import CompileError, ProtocolError, QueryError

# The relation that a proof gives to the head of a query.
_ANSWER = "?"


class Graph:
    """Made by `Client.graph`. It has a socket of its own, which any number of tasks may share."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._fit = Fit(connection)

    @property
    def name(self) -> str:
        return self._connection.graph

    @property
    def epoch(self) -> str | None:
        """The run of the server that last answered, for `expect_epoch`."""
        return self._connection.epoch

    async def execute(
        self,
        program: str,
        params: Mapping[str, object] | None = None,
        *,
        timeout: Duration | None = None,
        expect_revision: int | None = None,
        expect_relations: Iterable[type[Relation] | str] = (),
        expect_epoch: str | None = None,
        timings: bool = False,
        wait_for: Mapping[str, str] | None = None,
    ) -> Result[Row]:
        """Runs raw IQL. `params` has a value for each `$name`. `timings` asks for the result's in full.

        `wait_for` gives sources the positions in Postgres's log that they must reach first.
        """

        def write(writer: Writer) -> str:
            writer.given(program, params or {})
            return program

        fields = _expectation(expect_revision, expect_relations, expect_epoch) | _timings_field(timings)
        fields |= _wait_field(wait_for)
        return raw_result_of(await self._run(write, self._connection.deadline(timeout), fields))

    async def load(self, path: str | os.PathLike[str], *, timeout: Duration | None = None) -> Result[Row]:
        """Runs a local file of IQL as one program."""
        return await self.execute(await asyncio.to_thread(read_text, Path(path)), timeout=timeout)

    async def query(
        self,
        query: QueryLike[T],
        *,
        timeout: Duration | None = None,
        timings: bool = False,
        wait_for: Mapping[str, str] | None = None,
    ) -> Result[T]:
        planned, fields = plan(query), _timings_field(timings) | _wait_field(wait_for)
        deadline = self._connection.deadline(timeout)
        reply = await self._run(planned.write, deadline, fields)
        planned.check_columns(reply["columns"])
        rows = planned.rows(reply["rows"])
        if reply.get("truncated") and planned.hides_columns:
            return await self._distinct_page(cast(Query[T], query), reply, deadline, fields)
        return result_of(
            with_total(reply, rows, len(rows)) if planned.hides_columns else reply, rows, planned.names
        )

    async def _distinct_page(
        self, query: Query[T], reply: Frame, deadline: float, fields: Frame
    ) -> Result[T]:
        """Several of the server's rows may stand behind one, so ever more are read from the start."""
        count, skip = query._parts.limit or (0, 0)
        planned, window = plan(query), count + skip
        if skip > 0:
            reply = await self._run(plan(query.limit(window)).write, deadline, fields)
        while len(rows := planned.rows(reply["rows"])) < count + skip and reply.get("truncated"):
            window *= 2
            reply = await self._run(plan(query.limit(window)).write, deadline, fields)
        total = len(rows)
        if reply.get("truncated") and (counter := counting(query)):
            total = (await self._run(plan(counter).write, deadline, {}))["total_count"]
        page = rows[skip : skip + count]
        return result_of(with_total(reply, page, total), page, planned.names)

    async def read(
        self,
        queries: Mapping[str, QueryLike[Any]],
        *,
        timeout: Duration | None = None,
        wait_for: Mapping[str, str] | None = None,
    ) -> Snapshot:
        """Answers several queries at one revision."""
        counts = {name + COUNT_SUFFIX: count for name, query in queries.items() if (count := counting(query))}
        plans, draft = _plan_each({**queries, **counts})
        deadline = self._connection.deadline(timeout)
        reply = await self._fit.request(
            draft,
            deadline,
            lambda frame: self._connection.request(frame | _wait_field(wait_for), deadline, writes=False),
        )
        answers = {answer.get("name"): answer for answer in reply.get("results", ())}
        if list(answers) != list(plans) or "revision" not in reply:
            raise ProtocolError("The server's snapshot does not answer the queries that were asked")
        results = {}
        for name in queries:
            planned, answer = plans[name], reply | answers[name]
            planned.check_columns(answer.get("columns", []))
            rows = planned.rows(answer["rows"])
            if planned.hides_columns:
                answer = with_total(
                    answer, rows, answers.get(name + COUNT_SUFFIX, {}).get("total_count", len(rows))
                )
            results[name] = result_of(answer, rows, planned.names)
        return Snapshot(revision=reply["revision"], results=results, warnings=warnings_of(reply))

    async def search(
        self,
        among: Query[R] | type[R],
        vector: Iterable[float],
        *,
        k: int | None = 10,
        radius: float | None = None,
        metric: Metric | None = None,
        column: str | None = None,
        index: Index | str | None = None,
        timeout: Duration | None = None,
    ) -> list[Hit[R]]:
        """The nearest rows first. It is exact and by cosine, unless given a `metric` or an `index`."""
        planned = _recipes.search_plan(
            among, vector, k=k, radius=radius, column=column, metric=metric, index=index
        )
        reply = await self._run(planned.write, self._connection.deadline(timeout))
        return _recipes.hits_of(parts_of(among).relation, planned.rows(reply["rows"]))

    def subscribe(self, query: QueryLike[T]) -> Subscription[T]:
        """With an order and a limit, it follows that window of the answer."""
        return Subscription(self._connection, self._fit, plan_exact(query))

    def subscribe_group(self, queries: Mapping[str, QueryLike[Any]]) -> GroupSubscription:
        return GroupSubscription(self._connection, self._fit, *_plan_each(queries))

    def notifications(self, *relations: type[Relation] | str) -> Notifications:
        """For these relations, or for all."""
        return Notifications(self._connection, [name_of(relation) for relation in relations])

    async def insert(
        self,
        target: Relation | Iterable[Relation] | type[Relation] | str,
        /,
        rows: Iterable[Any] | None = None,
        *,
        replace: bool = False,
        timeout: Duration | None = None,
    ) -> Written:
        """Inserts any number of rows of one relation, in one transaction.

        Give a row or several, or else a relation and its `rows`: dicts, tuples or a DataFrame. With
        `replace`, the relation ends with just these rows.
        """
        relation, given = _relation_and_rows(target, rows, replace)
        if relation is None:
            return written_of({})
        schema = schema_of(relation)
        encoded, deadline = _load.encode_rows(relation, given), self._connection.deadline(timeout)
        batches = _load.batches(encoded)
        ahead = list(itertools.islice(batches, 2))
        if len(ahead) < 2 and not replace and not _load.is_data_frame(given):
            few = Transaction()._rows(schema, "insert", ahead[0] if ahead else [])
            return await self.commit(few, timeout=timeout)
        every = itertools.chain.from_iterable(itertools.chain(ahead, batches))
        checked = await self._fit.checked_rows(schema, every, deadline, replace=replace)
        part = _load.Part(schema, "replace" if replace else "insert", _load.batches(checked))
        expected = expected_columns(Uses({schema: ()}))
        return written_of(await _load.load(self._connection, [part], timeout, expected))

    async def delete(
        self, rows: Target | Iterable[Relation], *where: Condition | Call, timeout: Duration | None = None
    ) -> Written:
        """Deletes these rows, or all that match a pattern and `where`."""
        return await self.commit(Transaction().delete(rows, *where), timeout=timeout)

    async def update(
        self,
        *,
        insert: Target | Iterable[Target],
        delete: Target | Iterable[Target] = (),
        where: Conditions = (),
        timeout: Duration | None = None,
    ) -> Written:
        """For each way in which `delete` and `where` match, deletes those rows and inserts `insert`."""
        return await self.commit(
            Transaction().update(insert=insert, delete=delete, where=where), timeout=timeout
        )

    async def commit(
        self,
        transaction: Transaction,
        *,
        timeout: Duration | None = None,
        expect_revision: int | None = None,
        expect_relations: Iterable[type[Relation] | str] = (),
        expect_epoch: str | None = None,
    ) -> Written:
        """Applies all of it or none. A guard that does not hold raises PreconditionFailedError.

        It may be of any size if it only inserts, deletes and replaces given rows.
        """
        expected = _expectation(expect_revision, expect_relations, expect_epoch)
        deadline = self._connection.deadline(timeout)
        if parts := transaction._as_load():
            await self._fit.check(replace(transaction._uses, needs_all_columns=LOAD), deadline)
            expected |= expected_columns(transaction._uses)
            return written_of(await _load.load(self._connection, parts, timeout, expected))
        return written_of(await self._run(await self._writing(transaction, deadline), deadline, expected))

    async def claim(
        self,
        row: R | Pattern[R],
        *,
        when: Conditions = (),
        lease: Duration | None = None,
        timeout: Duration | None = None,
    ) -> Claim[R]:
        """Inserts the row if `when` holds and no row has its key. Of racing claims, one wins.

        With `lease`, the column that expires is set that far ahead on the server's clock.
        """
        conditions = as_conditions(when)
        reply = await self._run(
            lambda writer: _recipes.claim_program(row, conditions, lease, writer),
            self._connection.deadline(timeout),
        )
        written, relation = written_of(reply), as_pattern(row)._relation
        holder = decode(relation, reply["rows"][0][: len(relation.model_fields)]) if reply["rows"] else None
        return Claim(
            won=written.inserted > 0, holder=holder, revision=written.revision, warnings=written.warnings
        )

    async def renew(self, row: R | Pattern[R], lease: Duration, *, timeout: Duration | None = None) -> bool:
        """Gives a claimed row a new lease from now. False if it has run out or was deleted."""
        reply = await self._run(
            lambda writer: _recipes.renewal_program(row, lease, writer), self._connection.deadline(timeout)
        )
        return bool(reply["rows"])

    async def what_if(
        self, transaction: Transaction, query: QueryLike[T], *, timeout: Duration | None = None
    ) -> WhatIf[T]:
        """How the answer would change. Nothing is committed."""
        deadline, planned = self._connection.deadline(timeout), plan(query)
        if planned.hides_columns:
            raise CompileError("what_if can sort only by what the query selects")
        writes = await self._writing(transaction, deadline)
        reply = await self._run(lambda writer: f"{writes(writer)}\n.whatif {planned.write(writer)}", deadline)
        planned.check_columns(reply["columns"][1:])
        inserted, retracted = ([row[1:] for row in reply["rows"] if row[0] == sign] for sign in "+-")
        return WhatIf(
            inserted=planned.rows(inserted),
            retracted=planned.rows(retracted),
            revision=reply["revision"],
            scope=tuple(reply.get("scope", ())),
            warnings=warnings_of(reply),
        )

    async def why(
        self, query: QueryLike[Any] | Relation, *, full: bool = False, timeout: Duration | None = None
    ) -> Sequence[Proof]:
        """A proof for each row of the answer. With `full`, an aggregate lists all its inputs."""
        asked = as_pattern(query) if isinstance(query, Relation) else query
        parts = None if isinstance(asked, Iql | str) else checked_parts(asked)
        # Unless it computes its columns, the rows to prove are those of the first pattern.
        if parts is not None and not all(isinstance(term, Variable) for _, term in parts.selected or ()):
            parts = None
        planned = plan(asked) if parts is None else plan_parts(replace(parts, selected=None))
        reply = await self._run(
            lambda writer: f".why {'full ' if full else ''}{planned.write(writer)}",
            self._connection.deadline(timeout),
        )
        proofs = raw_result_of(reply).proofs
        if parts is None:
            return proofs
        return tuple(proof.children[0] if proof.relation == _ANSWER else proof for proof in proofs)

    async def why_not(self, row: Target | Iql[Any] | str, *, timeout: Duration | None = None) -> WhyNot:
        """What keeps each clause from giving this row."""
        fact = (
            iql(row) if isinstance(row, str) else row if isinstance(row, Iql) else completed(as_pattern(row))
        )
        deadline = self._connection.deadline(timeout)
        result = raw_result_of(await self._run(lambda writer: f".why_not {fact._write(writer)}", deadline))
        root = result.proofs[0]
        holds = root.kind != "why_not"
        last_nodes = [] if holds else [[clause, *clause.children][-1] for clause in root.children]
        return WhyNot(
            holds=holds,
            text="\n".join(line for (line,) in result),
            blockers=[node.details["why_not"]["blocker"] for node in last_nodes if "why_not" in node.details],
            proof=root,
            warnings=result.warnings,
        )

    async def define(self, *definitions: Definition | Iterable[Definition]) -> Written:
        """Declares relations and rules in one transaction, and then makes the indexes that are missing.

        It is safe to repeat. The clauses given for a head replace those that it had.
        """
        flat = flatten(definitions)
        written = await self.commit(
            Transaction().define([each for each in flat if not isinstance(each, Index)])
        )
        for index in (each for each in flat if isinstance(each, Index)):
            try:
                await self.create_index(index)
            except QueryError as error:
                if error.code != "conflict" or not index._is((await self.indexes()).get(index.name)):
                    raise
        return written

    async def relations(self) -> dict[str, RelationInfo]:
        """The stored relations, by name."""
        return _catalog.relations_of(
            *[await self.execute(command) for command in (".rel", ".key", ".expire")]
        )

    async def rules(self) -> dict[str, list[str]]:
        """The clauses of each rule, as IQL."""
        names = _catalog.rule_names(await self.execute(".rule list"))
        return _catalog.clauses_of(await self.execute("\n".join(f".rule def {name}" for name in names)))

    async def drop_relation(self, relation: type[Relation] | str) -> None:
        """Deletes its rows, schema, clauses, key, expiry and indexes."""
        await self.execute(f".rel drop {name_of(relation)}")

    async def drop_rule(self, head: type[Relation] | str) -> None:
        await self.execute(f"-{name_of(head)}")

    async def create_index(self, index: Index, *, timeout: Duration | None = None) -> None:
        await self.execute(index._command(), timeout=timeout)

    async def indexes(self) -> dict[str, IndexInfo]:
        return _catalog.indexes_of(await self.execute(".index list"))

    async def rebuild_index(self, name: str, *, timeout: Duration | None = None) -> None:
        await self.execute(f".index rebuild {word(name, 'The name of an index')}", timeout=timeout)

    async def drop_index(self, name: str) -> None:
        await self.execute(f".index drop {word(name, 'The name of an index')}")

    async def grant(
        self, user: str, role: str, *, relations: Iterable[type[Relation] | str] | None = None
    ) -> None:
        """Replaces the user's grant on this graph. `relations` limits what a writer or a decider writes."""
        user, role = word(user, "A user's name"), identifier(role, "a role")
        await self.execute(f".kg acl grant {self.name} {user} {role}{relations_clause(relations)}")

    async def revoke(self, user: str) -> None:
        user = word(user, "A user's name")
        await self.execute(f".kg acl revoke {self.name} {user}")

    async def grants(self) -> list[Grant]:
        return _catalog.grants_of(await self.execute(f".kg acl list {self.name}"))

    async def _run(
        self, write: Callable[[Writer], str], deadline: float, fields: Frame | None = None
    ) -> Frame:
        draft = Draft.of_program(write)
        return await self._fit.request(
            draft, deadline, lambda frame: self._send(frame | (fields or {}), deadline)
        )

    async def _send(self, frame: Frame, deadline: float) -> Frame:
        program = frame["program"]
        if switches_graph(program):
            raise CompileError(
                "A handle stays on its graph. Use Client.graph, and not .kg use or .kg create."
            )
        if ".why" in program.lower():
            frame["chunk_proofs"] = True
        reply = await self._connection.request(frame, deadline, writes=may_write(program))
        if reply["type"] != "result":
            raise ProtocolError(f"The server answered a program with '{reply['type']}'")
        return reply

    async def _writing(self, transaction: Transaction, deadline: float) -> Callable[[Writer], str]:
        stored = []
        if transaction._heads:
            stored = _catalog.rule_names(raw_result_of(await self._run(lambda _: ".rule list", deadline)))
        return lambda writer: transaction._write(writer, stored)


def relations_clause(relations: Iterable[type[Relation] | str] | None) -> str:
    if relations is None:
        return ""
    names = _names(relations)
    if not names:
        raise CompileError("An empty list of relations would allow all of them. Pass None to mean that.")
    return f" relations {', '.join(names)}"


def _names(relations: Iterable[type[Relation] | str]) -> list[str]:
    return [name_of(relation) for relation in ([relations] if isinstance(relations, str) else relations)]


def _timings_field(is_wanted: bool) -> Frame:
    return {"timings": True} if is_wanted else {}


def _wait_field(positions: Mapping[str, str] | None) -> Frame:
    return {"wait_for": dict(positions)} if positions else {}


def _expectation(revision: int | None, relations: Iterable[type[Relation] | str], epoch: str | None) -> Frame:
    fields = {
        "expect_revision": None if revision is None else whole(revision, "expect_revision"),
        "expect_relations": _names(relations) or None,
        "expect_epoch": epoch,
    }
    return {name: value for name, value in fields.items() if value is not None}


def _plan_each(queries: Mapping[str, QueryLike[Any]]) -> tuple[dict[str, Plan[Any]], Draft]:
    plans: dict[str, Plan[Any]] = {name: plan_exact(query) for name, query in queries.items()}

    def write(wider: Wider) -> tuple[Frame, Uses]:
        named, uses = [], Uses()
        for name, planned in plans.items():
            writer = Writer(wider)
            named.append({"name": name, "query": planned.write(writer), "params": tagged_each(writer.params)})
            uses.include(writer.uses)
        return {"type": "read", "queries": named}, uses

    return plans, Draft(write)


def _relation_and_rows(
    target: Relation | Iterable[Relation] | type[Relation] | str, rows: Iterable[Any] | None, replace: bool
) -> tuple[type[Relation] | str | None, Iterable[Any]]:
    if isinstance(target, type | str) != (rows is not None):
        raise CompileError("insert takes rows, or a relation and then its rows")
    if isinstance(target, type | str):
        return target, () if rows is None else rows
    remaining = iter([target] if isinstance(target, Relation) else target)
    ahead = list(itertools.islice(remaining, 1))
    if (replace and not ahead) or (ahead and not isinstance(ahead[0], Relation)):
        raise CompileError("Name the relation first, as in insert(Job, rows)")
    return type(ahead[0]) if ahead else None, itertools.chain(ahead, remaining)
