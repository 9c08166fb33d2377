"""From the rows of a pack's watched views to the findings of one conversation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from entaildb.extraction._pack import Watch
from entaildb.extraction._templates import Statement, bind, fill


@dataclass(frozen=True, order=True)
class Span:
    message: int
    surface: str


@dataclass(frozen=True)
class Finding:
    """`row` has the view's variables, with ids as the model wrote them. Execute `proof` to see why."""

    view: str
    title: str
    blocking: bool
    spans: Sequence[Span]
    row: Mapping[str, Any]
    proof: Statement | None

    def __str__(self) -> str:
        return "\n".join(
            [self.title, *(f"  message {span.message}: {span.surface!r}" for span in self.spans)]
        )


def query(watch: Watch, prefix: str) -> Statement:
    tests = (f"starts_with({variable}, $prefix) = true" for variable in watch.scope)
    return Statement(f"?{watch.view}, {', '.join(tests)}", {"prefix": prefix})


def findings_of(watch: Watch, prefix: str, rows: Iterable[Sequence[Any]]) -> list[Finding]:
    """In the order of their messages."""
    paired = {*watch.scope, *(name for span in watch.spans for name in span)}
    findings: dict[object, Finding] = {}
    for cells in sorted(rows, key=repr):
        stored = {term: cell for term, cell in zip(watch.terms, cells, strict=True) if term[0].isupper()}
        row = stored | {variable: stored[variable].removeprefix(prefix) for variable in watch.scope}
        spans = sorted({Span(row[message], row[quotation]) for message, quotation in watch.spans})
        ids = [row[variable] for variable in watch.scope]
        rest = [cell for variable, cell in row.items() if variable not in paired]
        key = repr((sorted(ids), rest, spans) if watch.symmetric_dedup else row)
        proof = bind(watch.proof, stored) if watch.proof else None
        findings.setdefault(
            key, Finding(watch.relation, fill(watch.title, row), watch.blocking, spans, row, proof)
        )
    return sorted(findings.values(), key=lambda finding: (finding.spans, finding.title))
