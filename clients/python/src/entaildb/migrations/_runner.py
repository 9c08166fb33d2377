"""Runs migrations, one migrator at a time, and records each transaction in that same transaction."""

import asyncio
import contextlib
import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal, TypeAlias

from entaildb._catalog import RelationInfo
from entaildb._graph import Graph
from entaildb._relation import Relation
from entaildb._rules import Index
from entaildb._terms import now
from entaildb._text import check_signed
from entaildb._transaction import Transaction
from entaildb._values import Duration, seconds
from entaildb.errors import CompileError, EntailError, MigrationError, QueryError
from entaildb.migrations._change import Change, fence, reads, staging
from entaildb.migrations._files import Migration, read_migrations

Direction: TypeAlias = Literal["apply", "revert"]
# `committed`: only drops and indexes are left. `staged`: release 0.1.0 moved the rows of the reshaped
# relations out, and was cut short before it brought them back.
Phase: TypeAlias = Literal["staged", "committed", "done"]

_LEASE_MARGIN_SECS = 5.0
_LOCK_PAUSE_SECS = 0.1


class Record(Relation, name="entail_migration", key="name"):
    name: str
    digest: str
    direction: Direction
    phase: Phase
    at: datetime


class Lock(Relation, name="entail_migration_lock", key="id", expires="until"):
    id: int
    holder: str
    until: datetime


@dataclass(frozen=True)
class MigrationStatus:
    """`applying` and `reverting` are under way, or were cut short and go on when they are run again.

    A `changed` file was edited after it was applied, and a `missing` one is applied but not there.
    """

    name: str
    state: Literal["pending", "applied", "applying", "reverting", "changed", "missing"]
    at: datetime | None = None


async def status(graph: Graph, directory: str | os.PathLike[str] = "migrations") -> list[MigrationStatus]:
    return await _status(graph, read_migrations(Path(directory)))


async def apply(
    graph: Graph,
    directory: str | os.PathLike[str] = "migrations",
    *,
    to: str | None = None,
    allow_data_loss: bool = False,
    timeout: Duration = 30.0,
    on_done: Callable[[str], object] | None = None,
) -> list[str]:
    """Runs the pending migrations, up to and including `to`, and gives their names."""
    migrations = read_migrations(Path(directory))
    wanted = migrations if to is None else migrations[: _count_through(migrations, to)]
    return await _Run(graph, "apply", allow_data_loss, seconds(timeout)).all(migrations, wanted, on_done)


async def revert(
    graph: Graph,
    directory: str | os.PathLike[str] = "migrations",
    *,
    to: str,
    allow_data_loss: bool = False,
    timeout: Duration = 30.0,
    on_done: Callable[[str], object] | None = None,
) -> list[str]:
    """Undoes the migrations after `to`, or with "0" all, and gives their names."""
    migrations = read_migrations(Path(directory))
    wanted = migrations[_count_through(migrations, to) :][::-1]
    return await _Run(graph, "revert", allow_data_loss, seconds(timeout)).all(migrations, wanted, on_done)


def _count_through(migrations: list[Migration], name: str) -> int:
    names = [migration.name for migration in migrations]
    if name in names:
        return names.index(name) + 1
    if name.isdecimal() and len(name) <= 4 and int(name) <= len(names):
        return int(name)
    raise MigrationError(f"There is no migration {name!r}. Give a file's name or its number.")


async def _status(graph: Graph, migrations: list[Migration]) -> list[MigrationStatus]:
    has_records = Record.__schema__.name in await graph.relations()
    records = {record.name: record for record in await graph.query(Record)} if has_records else {}
    found = []
    for migration in migrations:
        record = records.pop(migration.name, None)
        if record is None:
            found.append(MigrationStatus(migration.name, "pending"))
        elif record.phase != "done":
            is_forward = record.direction == "apply"
            found.append(MigrationStatus(record.name, "applying" if is_forward else "reverting", record.at))
        else:
            is_same = record.digest == migration.digest
            found.append(MigrationStatus(record.name, "applied" if is_same else "changed", record.at))
    return found + [MigrationStatus(name, "missing", records[name].at) for name in sorted(records)]


class _Run:
    def __init__(self, graph: Graph, direction: Direction, allow_data_loss: bool, timeout: float) -> None:
        self._graph, self._direction = graph, direction
        self._allow_data_loss, self._timeout = allow_data_loss, timeout
        self._lock = Lock.match(id=0, holder=secrets.token_hex(8))
        self._lease = timeout + _LEASE_MARGIN_SECS

    async def all(
        self, migrations: list[Migration], wanted: list[Migration], on_done: Callable[[str], object] | None
    ) -> list[str]:
        done = []
        async with self._locked():
            states = {each.name: each.state for each in await _status(self._graph, migrations)}
            self._check_history(states)
            due = ("pending", "applying") if self._direction == "apply" else ("applied", "reverting")
            for migration in (each for each in wanted if states[each.name] in due):
                try:
                    await self._one(migration)
                except QueryError as error:
                    failure = MigrationError(f"{migration.name}: {error}", error.code)
                    failure.program = error.program
                    raise failure from error
                done.append(migration.name)
                if on_done is not None:
                    on_done(migration.name)
        return done

    def _check_history(self, states: Mapping[str, str]) -> None:
        faults = {
            "changed": "was edited after it was applied. Put it back, and write a new one.",
            "missing": "is applied to this graph, but its file is not there.",
            "reverting" if self._direction == "apply" else "applying": "was cut short. Finish that first.",
        }
        for name, state in states.items():
            if state in faults:
                raise MigrationError(f"{name} {faults[state]}")

    @contextlib.asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        """A drop takes no precondition, so only a lock keeps a late migrator from repeating one."""
        await self._graph.define(Record, Lock)
        while not await self._graph.claim(self._lock, lease=self._lease):
            await asyncio.sleep(_LOCK_PAUSE_SECS)
        try:
            yield
        finally:
            # Failing this, the lease runs out.
            with contextlib.suppress(EntailError):
                await self._graph.delete(self._lock, timeout=_LEASE_MARGIN_SECS)

    async def _one(self, migration: Migration) -> None:
        is_forward = self._direction == "apply"
        content = migration.content
        if not is_forward and content.forward and content.forward.strip() and content.backward is None:
            raise MigrationError(f"{migration.name} has `forward`, so to revert it needs `backward`, or ''")
        change = Change.of(migration, forward=is_forward)
        try:
            check_signed(change.program)
        except CompileError as error:
            raise MigrationError(
                f"{migration.name}, {'forward' if is_forward else 'backward'}: {error}"
            ) from None
        record = (await self._graph.query(Record.match(name=migration.name))).first()
        phase = (
            await self._open(migration, change) if record is None or record.phase == "done" else record.phase
        )
        if phase == "staged":
            await self._drop_emptied(change.reshaped)
            await self._commit(migration, change.unstaging(await self._filled()), "committed")
        if phase != "done":
            staged = (await self._graph.relations()).keys() & map(staging, change.altered)
            await self._drop_emptied([*change.dropped, *staged])
            await self._create_indexes(change.new_indexes)
            await self._commit(migration, [], "done")

    async def _open(self, migration: Migration, change: Change) -> Phase:
        """The transaction that changes all schemas, rules and rows."""
        revision = (await self._graph.read({"records": Record})).revision
        relations, rules = await self._graph.relations(), await self._graph.rules()
        filled = [name for name, relation in relations.items() if relation.row_count]
        self._check_change(migration.name, change, relations, rules)
        # What was judged harmless for having no rows must still have none.
        watched = {*change.altered, *(name for name, _ in change.losses())}
        empty = sorted(watched.intersection(relations).difference(filled))
        lines = change.transaction(rules, filled)
        phase: Phase = "committed" if change.dropped or change.new_indexes else "done"
        live_indexes = await self._graph.indexes()
        dropped_indexes = [index for index in change.old_indexes if index.name in live_indexes]
        try:
            for index in dropped_indexes:
                await self._command(f".index drop {index.name}")
            await self._commit(migration, lines, phase, (revision, empty) if empty else None)
        except QueryError as error:
            if error.code != "outcome_unknown":
                await self._create_indexes(dropped_indexes)
            raise
        return phase

    def _check_change(
        self, name: str, change: Change, relations: Mapping[str, RelationInfo], rules: dict[str, list[str]]
    ) -> None:
        filled = [relation.name for relation in relations.values() if relation.row_count]
        for relation, column in change.unfilled():
            if relation in filled:
                raise MigrationError(
                    f"{name}: the rows of '{relation}' need a value for {column}. "
                    f"Add {change.fill_word}.{column} = '...' under [relations.{relation}]."
                )
        losses = [what for relation, what in change.losses() if relation in filled]
        # The listing has each relation that has ever had a row, and so may have tombstones.
        losses += [
            f"the versions of the rows that were deleted from '{relation.name}' (a replayed event could then "
            "bring such a row back)"
            for relation in relations.values()
            if change.forgets_versions(relation)
        ]
        if losses and not self._allow_data_loss:
            message = (
                f"{name} would delete {', '.join(losses)}. To go on, allow data loss (--allow-data-loss)."
            )
            raise MigrationError(message, "data_loss")
        for head, clauses in rules.items():
            is_foreign = head not in change.before.rules and head not in change.after.rules
            if is_foreign and (read := reads(clauses).intersection(change.dropped)):
                raise MigrationError(f"{name}: the rule '{head}' reads '{min(read)}', and is in no migration")

    async def _filled(self) -> list[str]:
        return [name for name, relation in (await self._graph.relations()).items() if relation.row_count]

    async def _drop_emptied(self, names: Iterable[str]) -> None:
        for name in names:
            if (relation := (await self._graph.relations()).get(name)) is not None:
                try:
                    await self._command(fence(relation))
                except QueryError:
                    # No row fits the fence, so one that has slipped in gets it refused.
                    if name not in await self._filled():
                        raise
            if name in await self._filled():
                raise MigrationError(
                    f"'{name}' was written to in mid-migration. Save and delete its rows, and run again."
                )
            await self._command(f".rel drop {name}", unless="not_found")

    async def _create_indexes(self, indexes: Iterable[Index]) -> None:
        for index in indexes:
            await self._command(index._command(), unless="conflict")

    async def _command(self, command: str, unless: str = "") -> None:
        await self._renew()
        try:
            await self._graph.execute(command, timeout=self._timeout)
        except QueryError as error:
            if error.code != unless:
                raise

    async def _commit(
        self,
        migration: Migration,
        lines: list[str],
        phase: Phase,
        expected: tuple[int, list[str]] | None = None,
    ) -> None:
        transaction = Transaction().execute("\n".join(lines))
        record = Record.match(
            name=migration.name, digest=migration.digest, direction=self._direction, phase=phase, at=now()
        )
        if (self._direction, phase) == ("revert", "done"):
            transaction.delete(Record.match(name=migration.name))
        else:
            transaction.update(insert=record)
        revision, relations = expected or (None, [])
        await self._renew()
        await self._graph.commit(
            transaction, timeout=self._timeout, expect_revision=revision, expect_relations=relations
        )

    async def _renew(self) -> None:
        """The lease then outlasts the deadline of the next request."""
        if not await self._graph.renew(self._lock, self._lease):
            raise MigrationError("The lock on migrations has run out. Run again.")
