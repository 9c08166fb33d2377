"""Turns a query into IQL, and the server's rows into the query's own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, cast

from entaildb._filters import check_filter, variables_in
from entaildb._relation import Atom, Iql, Pattern, Query, QueryLike, QueryParts, Relation, T, decode, iql
from entaildb._schema import check_order
from entaildb._terms import ANY, Condition, Order, Term, Variable, write_body, write_terms
from entaildb._text import Writer
from entaildb._values import Value
from entaildb.errors import CompileError

# The head of a rule that lasts for one program.
ANSWER = "entail_answer"


@dataclass(frozen=True)
class Plan(Generic[T]):
    text: str
    relation: type[Relation] | None = None
    positions: Sequence[int] | None = None
    names: Sequence[str] | None = None
    # Whether several of the server's rows may stand behind one of the query's.
    hides_columns: bool = False

    def check_columns(self, columns: Sequence[str]) -> None:
        """For `into`. Only a schema's names say what a column is, and not those of variables."""
        if self.relation is not None and self.positions is None and not any(c[:1].isupper() for c in columns):
            check_order(self.relation.__schema__, columns)

    def project(self, row: list[Value]) -> list[Value]:
        return row if self.positions is None else [row[position] for position in self.positions]

    def make(self, projected: list[Value]) -> T:
        return cast(T, tuple(projected) if self.relation is None else decode(self.relation, projected))

    def rows(self, rows: Sequence[list[Value]]) -> list[T]:
        if self.hides_columns:
            distinct = {identity(row): row for row in map(self.project, rows)}
            return [self.make(row) for row in distinct.values()]
        return [self.make(self.project(row)) for row in rows]


def identity(row: list[Value]) -> str:
    """Python holds 1, 1.0 and True equal. The server does not."""
    return repr(row)


def plan(query: QueryLike[T], writer: Writer, *, one_statement: bool = True) -> Plan[T]:
    """Unless it must be `one_statement`, a query may bring a rule of its own."""
    if isinstance(query, str):
        return Plan(iql(query)._write(writer))
    if isinstance(query, Iql):
        names = None if query._relation is None else list(query._relation.model_fields)
        return Plan(query._write(writer), query._relation, names=names)
    parts = checked_parts(query)
    if _is_plain(parts):
        return _plan_plain(parts, writer)
    if one_statement:
        raise CompileError(
            "Only query() can compute what it selects or sorts by, or select beside raw IQL. "
            "Define a rule for that, and ask for its head."
        )
    return plan_with_rule(parts, writer)


def plan_exact(query: QueryLike[T], writer: Writer) -> Plan[T]:
    """For a read or a subscription, which can neither bring a rule nor ask again."""
    planned = plan(query, writer)
    if planned.hides_columns and parts_of(query).limit not in (None, (0, 0), (1, 0)):
        raise CompileError(
            "Beside a join or a select, this limit would count each way in which a row matches, so a page "
            "could be short. Define a rule with just the columns that you want, and ask for its head."
        )
    return planned


def page_is_doubtful(query: QueryLike[T], planned: Plan[T], *, repeats: bool) -> bool:
    """Whether its limit may have counted a row more than once.

    The server counts solutions, of which a join or a `select` may give several for one row. Those in the page
    show as `repeats`, and those that it skipped cannot be seen.
    """
    limit = parts_of(query).limit if planned.hides_columns else None
    return limit is not None and (repeats or limit[1] > 0)


def is_whole(query: object) -> bool:
    """Whether it is one statement, whose rows are the server's one for one."""
    parts = parts_of(query)
    return _is_plain(parts) and not _plan_plain(parts, Writer()).hides_columns


def parts_of(query: object) -> QueryParts:
    if isinstance(query, type) and issubclass(query, Relation):
        query = query.match()
    if not isinstance(query, Query):
        raise CompileError(f"Expected a query, a pattern or a relation's class, not {query!r}")
    return query._parts


def checked_parts(query: object) -> QueryParts:
    parts = parts_of(query)
    shown = [*parts.orders, *(term for _, term in parts.selected or ())]
    check_filter([parts.first], parts.conditions, shown=shown)
    return parts


def named_columns(first: Atom, prefix: str = "_") -> Atom:
    """Gives each column that was left out a variable that no user can name."""
    terms = (Variable(f"{prefix}{at}") if term is ANY else term for at, term in enumerate(first.terms))
    return replace(first, terms=tuple(terms))


def _body(parts: QueryParts) -> list[Condition]:
    return [each._atom if isinstance(each, Pattern) else each for each in (parts.first, *parts.conditions)]


def _marked(parts: QueryParts) -> list[Condition] | None:
    """The body with its sort marks, or None if an order's variable is no argument of a positive atom.

    The mark that is written first counts most. Where the atoms have the variables in another order, an atom
    is repeated at the end to bear the mark. It matches whenever the first does, so it changes no row.
    """
    body = _body(parts)
    last = (0, -1)
    for order in parts.orders:
        places = [
            (index, position)
            for index, atom in enumerate(body)
            if isinstance(atom, Atom) and not atom.negated
            for position, term in enumerate(atom.terms)
            if isinstance(term, Variable) and term._text == order.variable._text
        ]
        if not places:
            return None
        later = [place for place in places if place > last]
        if not later:
            body.append(_body(parts)[places[0][0]])
            later = [(len(body) - 1, places[0][1])]
        index, position = last = later[0]
        atom = cast(Atom, body[index])
        body[index] = replace(atom, terms=(*atom.terms[:position], order, *atom.terms[position + 1 :]))
    return body


def _is_plain(parts: QueryParts) -> bool:
    if parts.selected is not None:
        # Where raw IQL brings variables, their places in the answer are not known.
        has_raw = any(isinstance(condition, Iql) for condition in parts.conditions)
        if has_raw or not all(isinstance(term, Variable) for _, term in parts.selected):
            return False
    return _marked(parts) is not None


def _limit(parts: QueryParts) -> str:
    return "" if parts.limit is None else ", limit({}, {})".format(*parts.limit)


def _shaped(text: str, parts: QueryParts, positions: Sequence[int]) -> Plan[Any]:
    if parts.selected is None:
        return Plan(text, parts.relation, positions, list(parts.relation.model_fields))
    return Plan(text, None, positions, [name for name, _ in parts.selected])


def _plan_plain(parts: QueryParts, writer: Writer) -> Plan[Any]:
    writer.variables.clear()
    text = f"?{write_body(_marked(parts) or (), writer)}{_limit(parts)}"
    # The answer has the first atom's columns, and then each further variable as it was first written.
    columns = [term._text if isinstance(term, Variable) else None for term in parts.first.terms]
    columns += [name for name in writer.variables if name not in columns]
    if parts.selected is None:
        hides = not variables_in(parts.conditions) <= variables_in([parts.first])
        return replace(_shaped(text, parts, range(len(parts.first.terms))), hides_columns=hides)
    names = [cast(Variable, term)._text for _, term in parts.selected]
    if missing := [name for name in names if name not in columns]:
        raise CompileError(f"The selected variable {missing[0]} is not in the query")
    hides = any(term is ANY for term in parts.first.terms) or not writer.variables.keys() <= set(names)
    return replace(_shaped(text, parts, [columns.index(name) for name in names]), hides_columns=hides)


def plan_with_rule(
    parts: QueryParts, writer: Writer, other_conditions: Sequence[Condition] = ()
) -> Plan[Any]:
    """With `other_conditions`, the answer also has the rows that meet those in place of the query's own."""
    first = named_columns(parts.first) if parts.selected is None else parts.first
    head: list[object] = list(first.terms) if parts.selected is None else [term for _, term in parts.selected]
    names = [Variable(name)._text for name, _ in parts.selected or ()]
    shown = len(head)
    # The sorted columns stand first in the head, since the first mark counts most.
    sorted_positions = []
    for order in parts.orders:
        text = order.variable._text
        known = (
            names if text in names else [term._text if isinstance(term, Variable) else "" for term in head]
        )
        if text not in known:
            head.append(order.variable)
        sorted_positions.append(known.index(text) if text in known else len(head) - 1)
    layout = list(dict.fromkeys([*sorted_positions, *range(len(head))]))
    asked: list[Term] = [Variable(f"_{position}") for position in layout]
    for order, position in reversed(list(zip(parts.orders, sorted_positions, strict=True))):
        asked[layout.index(position)] = Order(Variable(f"_{position}"), order.descending)
    answer = f"{ANSWER}({write_terms((head[position] for position in layout), writer)})"
    bodies = [parts.conditions, other_conditions] if other_conditions else [parts.conditions]
    clauses = "\n".join(f"{answer} <- {write_body((first, *body), writer)}" for body in bodies)
    text = f"{clauses}\n?{ANSWER}({write_terms(asked, writer)}){_limit(parts)}"
    positions = [layout.index(position) for position in range(shown)]
    return replace(_shaped(text, parts, positions), hides_columns=shown < len(head))
