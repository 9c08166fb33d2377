"""Checks the classes of a request against what the graph has declared.

Values travel by position, and keys are the server's. So a class that disagrees with the graph would read and
write the wrong columns, or keep rows that it means to replace, and the server could not tell. Since
the declarations may change after they were read, each request also carries its columns' names.

A class may lack columns at the end. Its request is then written again, with a term for each of them.
"""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal

from entaildb import _catalog
from entaildb._connection import Connection, unsent_by
from entaildb._results import Frame, Result, Row, raw_result_of
from entaildb._schema import Column, Schema, check_order, extends, key_clause
from entaildb._socket import Socket
from entaildb._terms import ANY, Term, write_terms
from entaildb._text import Writer
from entaildb._uses import Uses, Wider
from entaildb._values import Value
from entaildb.errors import CompileError, QueryError

_DECLARATION = re.compile(
    r"^[ \t]*(?:\+(\w+)\(\s*\w+\s*:"
    r"|\.(?:key|expire|rel(?:ation)?[ \t]+(?:drop|alter))[ \t]+(\w+)|\.ontology\s)",
    re.M,
)
_RESHAPING = re.compile(r"^[ \t]*\.rel(?:ation)?[ \t]+(?:drop|alter)[ \t]+(\w+)", re.M)
LOAD = "A replace, a DataFrame or a large write"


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


class Draft:
    """A request that can be written again for wider relations. A mistake in it is raised at once."""

    def __init__(self, write: Callable[[Wider], tuple[Frame, Uses]]) -> None:
        self.write = write
        self.frame, self.uses = write({})

    @classmethod
    def of_program(cls, write: Callable[[Writer], str]) -> Draft:
        def whole(wider: Wider) -> tuple[Frame, Uses]:
            writer = Writer(wider)
            frame: Frame = {"type": "execute", "program": write(writer)}
            return frame | ({"params": writer.params} if writer.params else {}), writer.uses

        return cls(whole)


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

    async def request(
        self, draft: Draft, deadline: float, send: Callable[[Frame], Awaitable[Frame]]
    ) -> Frame:
        """If the server refuses it since a relation has gained or lost columns, it is fitted anew."""
        frame = await self.fitted(draft, deadline)
        try:
            return await send(frame)
        except QueryError as error:
            if error.code != "validation" or not any(schema.columns for schema in draft.uses.classes):
                raise
            self.forget()
            again = frame
            with contextlib.suppress(CompileError):
                again = await self.fitted(draft, deadline)
            if again == frame:
                raise
        return await send(again)

    async def fitted(self, draft: Draft, deadline: float) -> Frame:
        """Raises CompileError, or gives the frame to send."""
        uses, program = draft.uses, draft.frame.get("program", "")
        stored = await self.check(uses, deadline, program)
        wider = _wider(uses, stored, program)
        frame = (draft.write(wider)[0] if wider else draft.frame) | expected_columns(uses, program)
        if uses.defined:
            frame["program"] = _keeping_versions(frame["program"], uses.defined, stored)
        return frame

    async def check(self, uses: Uses, deadline: float, program: str = "") -> Mapping[str, Schema]:
        """Raises CompileError, or gives the declarations."""
        declared = _declared_in(program)
        async with contextlib.AsyncExitStack() as stack:
            async with unsent_by(deadline):
                await stack.enter_async_context(self._turn)
            if self._socket is None or not self._socket.is_open:
                self._stored = {}
            if not self._is_known_to_fit(uses, declared):
                await self._read(uses, deadline)
                self._compare(uses, declared)
            stored = self._stored
            if declared:
                self._stored = {}
        return stored

    async def checked_rows(
        self, schema: Schema, rows: Iterable[list[Value]], deadline: float, *, replace: bool
    ) -> Iterator[list[Value]]:
        """For the rows of a load, which are made as they are sent."""
        uses = Uses({schema: ()}, {schema}, needs_all_columns=LOAD)
        stored = (await self.check(uses, deadline)).get(schema.name, schema)
        if not schema.columns and not self._is_restricted:
            rows = _with_decimals_declared(stored, rows)
        return _unequal(schema.name, rows) if replace and not stored.key else iter(rows)

    def _is_known_to_fit(self, uses: Uses, declared: set[str]) -> bool:
        """Only a fresh catalog may refuse, or say that a relation is missing."""
        needed = {schema.name for schema in uses.classes} - declared
        if uses.defined or not needed <= self._stored.keys():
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
            if uses.needs_all_columns and extends(stored, schema):
                lacked = stored.columns[len(schema.columns)].name
                raise CompileError(
                    f"The class of '{schema.name}' lacks the column {lacked!r}. "
                    f"{uses.needs_all_columns} needs a field for every column."
                )
            # A restricted key cannot see the settings, and the server refuses its writes.
            if schema in uses.inserted and not self._is_restricted:
                _check_settings(schema, stored)
                for position, column in enumerate(schema.columns):
                    if column.type.startswith("decimal"):
                        _check_takes_decimal(stored, position)
        for name, rows in uses.untyped:
            if name not in declared and not self._is_restricted:
                list(_with_decimals_declared(self._stored.get(name, Schema(name, ())), rows))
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


def _wider(uses: Uses, stored: Mapping[str, Schema], program: str) -> Wider:
    if not uses.classes and not uses.defined:
        return {}
    own = {*uses.heads, *_RESHAPING.findall(program)}
    return {
        schema: stored[schema.name]
        for schema in (*uses.classes, *uses.defined)
        if schema.name in stored and schema.name not in own and extends(stored[schema.name], schema)
    }


def _check_takes_decimal(stored: Schema, position: int) -> None:
    """A named type may stand for `decimal`."""
    kind = stored.columns[position].type if position < len(stored.columns) else ""
    if not (kind.startswith("decimal") or kind[:1].isupper()):
        raise CompileError(
            f"Column {position + 1} of '{stored.name}' is not declared decimal in the graph, so it would "
            "round a Decimal to a float. Declare it first, or convert the value."
        )


def _with_decimals_declared(stored: Schema, rows: Iterable[list[Value]]) -> Iterator[list[Value]]:
    for row in rows:
        if Decimal in map(type, row):
            for position in (at for at, cell in enumerate(row) if isinstance(cell, Decimal)):
                _check_takes_decimal(stored, position)
        yield row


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
        if (earlier := first.setdefault(repr([*map(_unscaled, row)]), number)) != number:
            raise CompileError(
                f"Rows {earlier} and {number} for '{name}' are equal, and a relation holds a row once, so a "
                "total would miss one. Add a column that tells them apart, or remove the repeats."
            )
        yield row


def _unscaled(cell: Value) -> object:
    """Equal decimals are one value, whatever their scale."""
    return cell.as_integer_ratio() if isinstance(cell, Decimal) else cell
