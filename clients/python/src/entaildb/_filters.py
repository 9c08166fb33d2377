"""Refuses a `where` that does not narrow its rows.

A condition that shares no variable with a row holds for all rows or for none. With a misspelt variable, a
test of permissions then lets every row through, and a delete takes them all.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from entaildb._relation import Atom
from entaildb._terms import ANY, Condition, Term, write_terms
from entaildb._text import Writer, closing_bracket, code_of, split_at_commas
from entaildb.errors import CompileError

_VARIABLE = re.compile(r"(?<![\w$.])(?:[A-Z]\w*|_\w+)", re.ASCII)
_WILDCARD = re.compile(r"(?<![\w$])_(?!\w)")


def variables_in(conditions: Iterable[Condition]) -> set[str]:
    return {name for each in conditions for name in _VARIABLE.findall(code_of(each._write(Writer())))}


def _literals(code: str) -> Iterator[str]:
    """Those in the branches of an `or` too, where a misspelt variable does as much harm."""
    for part in filter(None, split_at_commas(code, and_at_or=True)):
        is_group = part.startswith("(") and closing_bracket(part, 0) == len(part) - 1
        yield from _literals(part[1:-1]) if is_group else [part]


def check_filter(
    rows: Sequence[Atom],
    conditions: Sequence[Condition],
    *,
    shown: Iterable[object] = (),
    switches: bool = True,
) -> None:
    """`rows` are the patterns that are matched, and `shown` the other terms of the answer or the write.

    With `switches`, conditions that are plainly about something else may stand alone: those with no variable,
    and any beside a pattern that picks its rows by a value.
    """
    if not conditions:
        return
    terms = [term for row in rows for term in row.terms]
    own = set(_VARIABLE.findall(write_terms((t for t in (*terms, *shown) if isinstance(t, Term)), Writer())))
    if not own and not any(term is ANY for term in terms):
        return
    parts = [part for each in conditions for part in _literals(code_of(each._write(Writer())))]
    loose = [_VARIABLE.findall(part) for part in parts]
    joined = set(own)
    while reached := [names for names in loose if joined.intersection(names)]:
        loose = [names for names in loose if not joined.intersection(names)]
        joined.update(*reached)
    uses = Counter(name for names in loose for name in names)
    strays = [name for name, count in uses.items() if count == 1 and not name.startswith("_")]
    has_wildcard = any(_WILDCARD.search(part) and not part.startswith("!") for part in parts)
    picks_by_value = not all(isinstance(term, Term) for term in terms)
    is_switch = switches and (picks_by_value or not (uses or has_wildcard))
    if strays or (len(loose) == len(parts) and not is_switch):
        named = ", ".join(sorted(name for name in own if not name.startswith("_")))
        fault = f"The condition on {strays[0]}" if strays else "The where"
        remedy = f"Use a variable of the row: {named}" if named else "Give the pattern a variable, and use it"
        raise CompileError(
            f"{fault} never mentions the row, so it would hold for every row or for none. {remedy}."
        )
