"""Reads the order of an answer from its query's text, since a delta gives no positions."""

import re
from collections.abc import Sequence

from entaildb._text import closing_bracket, code_of, split_at_commas

_MARK = re.compile(r"(\w*)\s*:\s*(asc|desc)\b", re.IGNORECASE)
_PERCENTILE = re.compile(r"\bpercentile\s*<[^<>]*>", re.IGNORECASE)
_RANKING = re.compile(r"\b(?:top_k|top_k_threshold|within_radius)\s*<([^<>]*)>", re.IGNORECASE)


def sort_marks(query: str, columns: Sequence[str]) -> list[tuple[int, bool]]:
    """The position of each marked column in the answer, and whether it descends.

    The columns of a head, or of a first atom by position, may be named otherwise in the answer.
    """
    code = _RANKING.sub(_ranked_columns, _PERCENTILE.sub("_", code_of(query)))
    opening = re.match(r"[^({]*\(", code)
    end = closing_bracket(code, opening.end() - 1) if opening else 0
    leading = split_at_commas(code[opening.end() : end]) if opening else []
    marks = [(at, found[2]) for at, term in enumerate(leading) if (found := _MARK.search(term))]
    names = [*(term.partition(":")[0].strip() for term in leading), *columns[len(leading) :]]
    marks += [(names.index(name), order) for name, order in _MARK.findall(code[end:]) if name in names]
    return [(position, order.lower() == "desc") for position, order in marks]


def _ranked_columns(ranking: re.Match[str]) -> str:
    """Its own mark picks rows, and does not sort the answer."""
    return ", ".join(re.findall(r"(?<![\w$.])[A-Z_]\w*", ranking[1]))
