"""Rules and vector indexes, which a graph defines beside its relations."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from entaildb._catalog import IndexInfo
from entaildb._relation import Pattern, Relation, completed, name_of
from entaildb._terms import Call, Condition, Order, Variable, as_conditions, write_body, write_term
from entaildb._text import Writer
from entaildb._values import identifier, whole, word
from entaildb.errors import CompileError

Metric: TypeAlias = Literal["cosine", "l2", "l1", "dot"]


class Rule:
    """One clause, made by `rule`. Several with one head give the union of their rows."""

    def __init__(self, head: Pattern[Any], body: tuple[Condition, ...]) -> None:
        self._head, self._body = head, body
        self._ranking: tuple[int, Order, set[str]] | None = None

    def top(self, k: int, by: Order, *, per: Sequence[Variable] = ()) -> Rule:
        """Keeps the first `k` rows in that order, for each value of the variables in `per`."""
        ranked = Rule(self._head, self._body)
        ranked._ranking = (whole(k, "k"), by, {variable._text for variable in per})
        return ranked

    def _write(self, writer: Writer) -> str:
        terms = [write_term(term, writer) for term in self._head._atom.terms]
        if self._ranking is not None:
            k, by, group = self._ranking
            ranked = [
                position
                for position, term in enumerate(self._head._atom.terms)
                if isinstance(term, Variable) and term._text not in group
            ]
            if by.variable._text not in (terms[position] for position in ranked):
                raise CompileError(f"{by.variable.name!r} ranks the rows, so it must be a column of the head")
            if ranked[-1] - ranked[0] >= len(ranked):
                raise CompileError("The head's variables that are not in `per` must stand side by side")
            terms[terms.index(by.variable._text)] = by._write(writer)
            span = slice(ranked[0], ranked[-1] + 1)
            terms[span] = [f"top_k<{k}, {', '.join(terms[span])}>"]
        return f"+{self._head._atom.name}({', '.join(terms)}) <- {write_body(self._body, writer)}"


def rule(head: Pattern[Any], *body: Condition | Call) -> Rule:
    """`head` holds wherever all of `body` does."""
    if not isinstance(head, Pattern) or not body:
        raise CompileError("A rule takes a pattern as its head, and then at least one condition")
    return Rule(completed(head), as_conditions(body))


@dataclass(frozen=True)
class Index:
    """A nearest-neighbour index on a vector column. The relation's first column must be an int."""

    name: str
    relation: type[Relation] | str
    column: str
    _: KW_ONLY
    metric: Metric = "cosine"
    m: int = 16
    ef_construction: int = 200
    ef_search: int = 50

    def _is(self, stored: IndexInfo | None) -> bool:
        """Whether a search through that one measures the same thing."""
        wanted = (name_of(self.relation), self.column, self.metric)
        return stored is not None and (stored.relation, stored.column, stored.metric) == wanted

    def _command(self) -> str:
        return (
            f".index create {word(self.name, 'The name of an index')} "
            f"on {name_of(self.relation)}({identifier(self.column, 'a column')}) "
            f"metric {identifier(self.metric, 'a metric')} m {whole(self.m, 'm')} "
            f"ef_construction {whole(self.ef_construction, 'ef_construction')} "
            f"ef_search {whole(self.ef_search, 'ef_search')}"
        )


Definition: TypeAlias = type[Relation] | Rule | Index


def flatten(definitions: Iterable[Definition | Iterable[Definition]]) -> list[Definition]:
    flat: list[Definition] = []
    for each in definitions:
        if isinstance(each, Rule | Index) or (isinstance(each, type) and issubclass(each, Relation)):
            flat.append(each)
        elif isinstance(each, list | tuple):
            flat += flatten(each)
        else:
            raise CompileError(
                f"Expected a relation's class, a rule, an index or a list of them, not {each!r}"
            )
    return flat
