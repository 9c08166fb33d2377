"""Puts a payload together from its `_start`, `_chunk` and `_end` frames, and checks that it is whole."""

from collections.abc import Sequence

from entaildb._json import SOURCE, loads_digits, loads_proofs, restore_decimals
from entaildb._results import Frame
from entaildb.errors import ProtocolError

# For each payload: the field that lists its parts, a chunk's field for its part, and the lists of rows.
_SHAPES = {
    "result": (None, None, ("rows",)),
    "snapshot": ("results", "result", ("rows",)),
    "subscription_delta": (None, None, ("inserted", "retracted")),
    "subscription_group_delta": ("members", "member", ("inserted", "retracted")),
}
_TOTALS = {"rows": "row_count", "inserted": "inserted_count", "retracted": "retracted_count"}


class Assembler:
    """For the frames of one request, or of one life of a subscription."""

    def __init__(self, answers: Sequence[Frame] | None = None) -> None:
        """A subscription gives its first `answers`, since deltas do not say which columns have decimals."""
        self._decimals = None if answers is None else _decimal_columns(answers)
        self._payload: Frame | None = None
        self._chunk_count = 0
        self._position = 0

    def take(self, frame: Frame) -> Frame | None:
        """Gives the payload once it is complete. A frame that is no part of one is complete as it stands."""
        try:
            return self._take(frame)
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise ProtocolError(f"The server's '{frame['type']}' frame is malformed: {error!r}") from error

    def _take(self, frame: Frame) -> Frame | None:
        kind, _, stage = frame["type"].rpartition("_")
        source = frame.pop(SOURCE)
        if kind not in _SHAPES or stage not in ("start", "chunk", "end"):
            if frame["type"] in _SHAPES:
                _require(self._payload is None, "a whole payload came amid the chunks of another")
                return self._whole(_checked(frame), source)
            self._payload = None
            return frame
        if stage == "start":
            _require(self._payload is None, "a payload began amid the chunks of another")
            self._payload, self._chunk_count, self._position = {**frame, "type": kind}, 0, 0
            for part in _parts(self._payload):
                part.update({rows: [] for rows in _SHAPES[kind][2]})
            return None
        payload = self._payload
        if payload is None or payload["type"] != kind or payload.get("seq") != frame.get("seq"):
            raise ProtocolError(f"The server's '{frame['type']}' frame belongs to no payload")
        if stage == "chunk":
            self._add(payload, frame, source)
            return None
        self._payload = None
        _require(frame["chunk_count"] == self._chunk_count, "chunks are missing")
        for part in _parts(payload):
            totals = frame if part is payload else part
            for rows in _SHAPES[kind][2]:
                _require(len(part[rows]) == totals[_TOTALS[rows]], "the rows do not add up to their count")
        if "proof_text" in payload:
            payload["proof_trees"] = loads_proofs("".join(payload.pop("proof_text")))
        return _checked(payload)

    def _whole(self, frame: Frame, source: str | bytes) -> Frame:
        decimals = self._decimals or _decimal_columns(_parts(frame))
        if any(decimals):
            digits = _parts(loads_digits(source))
            for part, exact, positions in zip(_parts(frame), digits, decimals, strict=True):
                for rows in _SHAPES[frame["type"]][2]:
                    restore_decimals(part[rows], exact[rows], positions)
        if frame.get("proof_trees"):
            frame["proof_trees"] = loads_proofs(source)["proof_trees"]
        return frame

    def _add(self, payload: Frame, chunk: Frame, source: str | bytes) -> None:
        _require(chunk["chunk_index"] == self._chunk_count, "a chunk is out of order")
        self._chunk_count += 1
        _, position_field, lists = _SHAPES[payload["type"]]
        parts = _parts(payload)
        position = chunk[position_field] if position_field else 0
        _require(self._position <= position < len(parts), "a chunk names a query out of order")
        self._position = position
        if positions := (self._decimals or _decimal_columns(parts))[position]:
            exact = loads_digits(source)
            for rows in lists:
                restore_decimals(chunk[rows], exact[rows], positions)
        for rows in lists:
            parts[position][rows] += chunk[rows]
        if "proof_text" in chunk:
            payload.setdefault("proof_text", []).append(chunk["proof_text"])
        if chunk.get("row_provenance"):
            payload.setdefault("row_provenance", []).extend(chunk["row_provenance"])


def _parts(payload: Frame) -> list[Frame]:
    field = _SHAPES[payload["type"]][0]
    return payload[field] if field else [payload]


def _decimal_columns(answers: Sequence[Frame]) -> list[Sequence[int]]:
    return [answer.get("decimal_columns", ()) for answer in answers]


def _checked(payload: Frame) -> Frame:
    for part in _parts(payload):
        for rows in _SHAPES[payload["type"]][2]:
            well_formed = isinstance(part[rows], list) and all(isinstance(row, list) for row in part[rows])
            _require(well_formed, f"'{rows}' is no list of rows")
    return payload


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ProtocolError(f"The server's frames are broken: {fault}")
