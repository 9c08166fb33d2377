"""What the server's replies become."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import pydantic

from entaildb.errors import DecodeError

if TYPE_CHECKING:
    import pandas

Row: TypeAlias = tuple[Any, ...]
Frame: TypeAlias = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True)
class StatementCount:
    index: int
    kind: str
    inserted: int
    deleted: int


@dataclass(frozen=True, kw_only=True)
class Written:
    """The rows that really changed, and the revision at which that shows."""

    inserted: int
    deleted: int
    revision: int | None
    statements: Sequence[StatementCount]
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Result(Written, Generic[T]):
    """An answer. `total_count` is the rows that there were before the query's limit cut them."""

    columns: Sequence[str]
    rows: list[T]
    total_count: int
    truncated: bool
    execution_time_ms: int
    timings: Mapping[str, Any]
    provenance: Sequence[str]
    proofs: Sequence[Proof]

    def __iter__(self) -> Iterator[T]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def first(self) -> T | None:
        return self.rows[0] if self.rows else None

    def scalar(self) -> Any:
        """The value of an answer that has one row and one column."""
        if len(self.rows) != 1 or len(self.columns) != 1:
            raise DecodeError(f"Expected one value, not {len(self.rows)} row(s) of {len(self.columns)}")
        return _cells(self.rows[0])[0]

    def to_dicts(self) -> list[dict[str, Any]]:
        """A column whose name is taken, as a second `_` is, gets its position as a suffix."""
        names = [
            f"{name}_{position}" if name in self.columns[:position] else name
            for position, name in enumerate(self.columns)
        ]
        return [dict(zip(names, _cells(row), strict=True)) for row in self.rows]

    def to_df(self) -> pandas.DataFrame:
        import pandas

        rows = [_cells(row) for row in self.rows]
        series = {}
        for position in range(len(self.columns)):
            cells = [row[position] for row in rows]
            kinds = set(map(type, cells))
            # Left to itself, pandas turns the ints of a mixed column into floats, which loses digits.
            dtype = "Int64" if kinds == {int, type(None)} else object if {int, float} <= kinds else None
            series[position] = pandas.Series(cells, dtype=dtype)
        return pandas.DataFrame(series).set_axis(list(self.columns), axis="columns")


def _cells(row: Any) -> Sequence[Any]:
    return (
        [getattr(row, name) for name in type(row).model_fields]
        if isinstance(row, pydantic.BaseModel)
        else row
    )


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """Several answers from one state of the graph."""

    revision: int
    results: Mapping[str, Result[Any]]
    warnings: Sequence[str]

    def __getitem__(self, name: str) -> Result[Any]:
        return self.results[name]


@dataclass(frozen=True, kw_only=True)
class WhatIf(Generic[T]):
    """The rows that would enter and leave.

    To act on what you saw, pass `revision` as `expect_revision`, and `scope` as `expect_relations`.
    """

    inserted: list[T]
    retracted: list[T]
    revision: int
    scope: Sequence[str]
    warnings: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Claim(Generic[T]):
    """`holder` is the row that has the key now: yours, another's, or None if `when` did not hold."""

    won: bool
    holder: T | None
    revision: int | None
    warnings: Sequence[str]

    def __bool__(self) -> bool:
        return self.won


@dataclass(frozen=True)
class Hit(Generic[T]):
    row: T
    distance: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Proof:
    """A node of a proof tree. `details` has the fields of its `kind`, as the server gave them."""

    kind: str
    relation: str
    values: Row
    rule: str | None
    children: Sequence[Proof] = field(repr=False)
    details: Mapping[str, Any] = field(repr=False)

    def __str__(self) -> str:
        """An outline. A node with several parents shows its children once."""
        lines, seen, waiting = [], set(), [(self, 0)]
        while waiting:
            node, depth = waiting.pop()
            reason = f" by {node.rule}" if node.rule else ""
            names = node.details.get("columns", ())
            row = (
                dict(zip(names, node.values, strict=True))
                if 0 < len(names) == len(node.values)
                else [*node.values]
            )
            lines.append(f"{'  ' * depth}{node.kind} {node.relation}{row}{reason}")
            if node not in seen:
                seen.add(node)
                waiting += [(child, depth + 1) for child in reversed(node.children)]
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True)
class WhyNot:
    """If the row `holds` after all, `proof` is its proof. Otherwise each clause has one of `blockers`."""

    holds: bool
    text: str
    blockers: Sequence[Mapping[str, Any]]
    proof: Proof
    warnings: Sequence[str]


def warnings_of(frame: Frame) -> tuple[str, ...]:
    return tuple((frame.get("metadata") or {}).get("warnings") or ())


def written_of(frame: Frame) -> Written:
    statements = tuple(
        StatementCount(each["index"], each["kind"], each["inserted"], each["deleted"])
        for each in frame.get("statements") or ()
    )
    return Written(
        inserted=sum(each.inserted for each in statements),
        deleted=sum(each.deleted for each in statements),
        revision=frame.get("revision"),
        statements=statements,
        warnings=warnings_of(frame),
    )


def result_of(frame: Frame, rows: list[T], columns: Sequence[str] | None = None) -> Result[T]:
    return Result(
        **vars(written_of(frame)),
        columns=columns or frame.get("columns", []),
        rows=rows,
        total_count=frame.get("total_count", len(rows)),
        truncated=frame.get("truncated", False),
        execution_time_ms=frame.get("execution_time_ms", 0),
        timings=frame.get("timing_breakdown") or {},
        provenance=frame.get("row_provenance") or (),
        proofs=tuple(_proof_of(tree, tree["roots"][0], {}) for tree in frame.get("proof_trees") or ()),
    )


def raw_result_of(frame: Frame) -> Result[Row]:
    return result_of(frame, [tuple(row) for row in frame["rows"]])


def _proof_of(tree: Frame, name: str, made: dict[str, Proof]) -> Proof:
    if name not in made:
        node = tree["nodes"][name]
        made[name] = Proof(
            kind=node["kind"],
            relation=node["conclusion"]["pred"],
            values=tuple(node["conclusion"]["args"]),
            rule=node.get("rule_id"),
            children=tuple(_proof_of(tree, child, made) for child in node.get("children", ())),
            details={
                key: value
                for key, value in node.items()
                if key not in ("kind", "conclusion", "rule_id", "children")
            },
        )
    return made[name]
