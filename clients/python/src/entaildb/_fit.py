"""Checks the classes of a request against what the graph has declared.

Values travel by position, and keys are the server's. So a class that disagrees with the graph would read and
write the wrong columns, or keep rows that it means to replace, and the server could not tell. Since
the declarations may change after they were read, each request also carries its columns' names.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from entaildb import _catalog
from entaildb._connection import Connection, unsent_by
from entaildb._results import Frame, Result, Row, raw_result_of
from entaildb._schema import Column, Schema, check_order, key_clause
from entaildb._socket import Socket
from entaildb._terms import ANY, Term, write_terms
from entaildb._text import Writer
from entaildb._uses import Uses
from entaildb._values import Value
from entaildb.errors import CompileError, QueryError

_DECLARATION = re.compile(
    r"^[ \t]*(?:\+(\w+)\(\s*\w+\s*:|\.(?:key|expire|rel(?:ation)?[ \t]+drop)[ \t]+(\w+)|\.ontology\s)", re.M
)


def _declared_in(program: str) -> set[str]:
    return {each[1] or each[2] for each in _DECLARATION.finditer(program)}


def expected_columns(uses: Uses, program: str = "") -> Frame:
    """The field with which the server refuses a request whose columns have been moved."""
    declared = _declared_in(program)
    columns = {
        schema.name: [column.name for column in schema.columns]
        for schema in uses.classes
        if schema.columns and schema.name not in declared
    }
    return {"expect_columns": columns} if columns else {}


class Fit:
    """Holds the graph's declarations as they were read on the present socket."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # Every request passes it, so none overtakes one that waits for the catalog.
        self._turn = asyncio.Lock()
        self._socket: Socket | None = None
        self._stored: dict[str, Schema] = {}
        self._is_restricted = False

    def forget(self) -> None:
        self._socket = None

    async def check(self, uses: Uses, deadline: float, program: str = "") -> str:
        """Raises CompileError, or gives the program to send."""
        declared = _declared_in(program)
        async with contextlib.AsyncExitStack() as stack:
            async with unsent_by(deadline):
                await stack.enter_async_context(self._turn)
            if self._socket is None or not self._socket.is_open:
                self._stored = {}
            if not self._is_known_to_fit(uses, declared):
                await self._read(uses, deadline)
                self._compare(uses, declared)
                program = _keeping_versions(program, uses.defined, self._stored)
            if declared:
                self._stored = {}
        return program

    async def checked_rows(
        self, schema: Schema, rows: Iterable[list[Value]], deadline: float, *, replace: bool
    ) -> Iterator[list[Value]]:
        """For rows that are made as they are sent."""
        await self.check(Uses({schema: ()}, {schema}), deadline)
        stored = self._stored.get(schema.name, schema)
        return _unequal(schema.name, rows) if replace and not stored.key else iter(rows)

    def _is_known_to_fit(self, uses: Uses, declared: set[str]) -> bool:
        """Only a fresh catalog may refuse, or say that a relation is missing."""
        needed = {schema.name for schema in uses.classes} - declared
        if any(schema.key for schema in uses.defined) or not needed <= self._stored.keys():
            return False
        try:
            self._compare(uses, declared)
        except CompileError:
            return False
        return True

    def _compare(self, uses: Uses, declared: set[str]) -> None:
        """What the program's raw IQL declares is its author's to get right."""
        defined = {schema.name: schema for schema in uses.defined}
        for schema in uses.classes:
            if schema in uses.defined or (schema.name in declared and schema.name not in defined):
                continue
            stored = defined.get(schema.name) or self._stored.get(schema.name) or Schema(schema.name, ())
            check_order(schema, [column.name for column in stored.columns])
            # A restricted key cannot see the settings, and the server refuses its writes.
            if schema in uses.inserted and not self._is_restricted:
                _check_settings(schema, stored)
        for name, rows in uses.replaced:
            if name not in self._stored or not self._stored[name].key:
                list(_unequal(name, rows))

    async def _read(self, uses: Uses, deadline: float) -> None:
        try:
            catalog = await self._ask(".catalog", {}, deadline)
            self._stored = _catalog.schemas_of(catalog, await self._ask(".key\n.expire", {}, deadline))
            self._is_restricted = False
        except QueryError as error:
            if error.code != "access_denied":
                raise
            self._is_restricted = True
            for schema, terms in uses.classes.items():
                await self._read_names(schema.name, terms, deadline)
        self._socket = self._connection.shared_socket

    async def _read_names(self, name: str, terms: Sequence[object], deadline: float) -> None:
        """A restricted key learns them from an empty answer, which it may have with its own constants."""
        if not terms:
            return
        writer = Writer()
        constants = write_terms((ANY if isinstance(term, Term) else term for term in terms), writer)
        try:
            names = (await self._ask(f"?{name}({constants}), limit(0)", writer.params, deadline)).columns
        except QueryError as error:
            if error.code != "access_denied":  # The request itself is then refused too.
                raise
        else:
            self._stored[name] = Schema(name, tuple(Column(column, "any") for column in names))

    async def _ask(self, program: str, params: Mapping[str, object], deadline: float) -> Result[Row]:
        frame = {"type": "execute", "program": program, **({"params": params} if params else {})}
        return raw_result_of(await self._connection.request(frame, deadline, writes=False))


def _positions(schema: Schema, *columns: str | None) -> set[int]:
    return {schema.position(column) for column in columns if column}


def _has_key_of(stored: Schema, schema: Schema) -> bool:
    """A class that names no version agrees with any."""
    return _positions(stored, *stored.key) == _positions(schema, *schema.key) and (
        not schema.version or _positions(stored, stored.version) == _positions(schema, schema.version)
    )


def _check_settings(schema: Schema, stored: Schema) -> None:
    if schema.key and not _has_key_of(stored, schema):
        wanted, found = f"the key {key_clause(schema)}", key_clause(stored) if stored.key else "none"
    elif schema.expires and _positions(stored, stored.expires) != _positions(schema, schema.expires):
        wanted, found = (
            f"an expiry by {schema.expires}",
            f"one by {stored.expires}" if stored.expires else "none",
        )
    else:
        return
    raise CompileError(
        f"The class of '{schema.name}' has {wanted}, but the graph has {found}, so it would keep other rows "
        "than the class says. Have an editor define or migrate the class first, or make the class agree."
    )


def _keeping_versions(program: str, defined: Iterable[Schema], stored: Mapping[str, Schema]) -> str:
    """A `.key` replaces the version, its tombstones and its `keep`, so none is sent over a version."""
    versioned = {name: schema for name, schema in stored.items() if schema.version}
    for schema in defined:
        if not schema.key or re.search(rf"^\s*\.key\s+{schema.name}\s+off\b", program, re.M):
            continue
        if (former := versioned.get(schema.name)) is None:
            versioned |= {schema.name: schema} if schema.version else {}
        elif _has_key_of(former, schema):
            before, _, after = f"{program}\n".rpartition(f"\n.key {key_clause(schema)}\n")
            program = f"{before}\n{after}".removesuffix("\n")
        else:
            raise CompileError(
                f"The graph has the key {key_clause(former)}. Defining {key_clause(schema)} would forget its "
                "versions, so a late event could replace or bring back a row. Make the class agree, or to "
                f"change the key, first run .key {schema.name} off."
            )
    return program


def _unequal(name: str, rows: Iterable[list[Value]]) -> Iterator[list[Value]]:
    """A replace counts only what differs from before, so its reply cannot show that rows were merged."""
    first: dict[str, int] = {}
    for number, row in enumerate(rows, 1):
        if (earlier := first.setdefault(repr(row), number)) != number:
            raise CompileError(
                f"Rows {earlier} and {number} for '{name}' are equal, and a relation holds a row once, so a "
                "total would miss one. Add a column that tells them apart, or remove the repeats."
            )
        yield row
