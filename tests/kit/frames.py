"""Frames and rows as the protocol has them, and the joining of chunked payloads."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

Frame = dict[str, Any]
Row = list[Any]

DELTA_TYPES = ("subscription_delta", "subscription_group_delta")
LAG_TYPES = ("subscription_stale", "subscription_caught_up")
PUSH_TYPES = (*DELTA_TYPES, *LAG_TYPES, "subscription_error", "subscription_reset")
NOTIFICATION_TYPES = ("persistent_update", "rule_change", "schema_change", "kg_change")
CHUNKED_TYPES = ("result", "snapshot", *DELTA_TYPES)
MAX_CHUNK_ROWS = 500


def row_text(row: Sequence[Any]) -> str:
    """A row's identity. Python takes 1, 1.0 and True for equal; the protocol does not."""
    return json.dumps(row, separators=(",", ":"), ensure_ascii=False)


def row_set(rows: Iterable[Sequence[Any]]) -> set[str]:
    texts = [row_text(row) for row in rows]
    assert len(set(texts)) == len(texts), f"a row is repeated among {texts[:20]}"
    return set(texts)


class ChunkJoiner:
    """Turns a start, chunks and an end into the one frame that they stand for, with `chunk_count` added."""

    def __init__(self) -> None:
        self._open: dict[str | None, list[Frame]] = {}  # By subscription; None is the reply.

    def feed(self, frame: Frame) -> Frame | None:
        """The whole frame that `frame` is or completes, if any."""
        kind, _, part = frame["type"].rpartition("_")
        stream = frame.get("subscription")
        if frame["type"] in ("error", "subscription_reset"):
            self._open.pop(stream, None)
        assert stream is None or None not in self._open, f"a push fell inside a chunked reply: {frame}"
        if kind not in CHUNKED_TYPES or part not in ("start", "chunk", "end"):
            assert frame["type"] not in CHUNKED_TYPES or stream not in self._open, "an end is missing"
            return frame
        if part == "start":
            assert stream not in self._open, "a payload started inside another"
            self._open[stream] = [frame]
            return None
        assert stream in self._open, f"{frame['type']} came with no start"
        start = self._open[stream][0]
        for field in ("id", "generation", "seq"):
            assert frame.get(field) == start.get(field), f"{field} changed within a payload"
        if part == "chunk":
            self._open[stream].append(frame)
            return None
        return _join(kind, start, self._open.pop(stream)[1:], frame)


def _join(kind: str, start: Frame, chunks: list[Frame], end: Frame) -> Frame:
    assert [chunk["chunk_index"] for chunk in chunks] == list(range(end["chunk_count"]))
    whole = {**start, "type": kind, "chunk_count": end["chunk_count"]}
    if kind == "result":
        whole["rows"] = _gather(chunks, "rows", end["row_count"])
        whole["row_count"] = end["row_count"]
        if any("row_provenance" in chunk for chunk in chunks):
            whole["row_provenance"] = _gather(chunks, "row_provenance", end["row_count"])
    elif kind == "snapshot":
        whole["results"] = _join_parts(start["results"], chunks, "result", {"rows": "row_count"})
    elif kind == "subscription_delta":
        for side in ("inserted", "retracted"):
            whole[side] = _gather(chunks, side, end[f"{side}_count"])
    else:
        counts = {"inserted": "inserted_count", "retracted": "retracted_count"}
        whole["members"] = _join_parts(start["members"], chunks, "member", counts)
    for chunk in chunks:
        size = sum(len(chunk.get(field, [])) for field in ("rows", "inserted", "retracted"))
        assert size == 0 if "proof_text" in chunk else 1 <= size <= MAX_CHUNK_ROWS, (
            f"a chunk holds {size} rows"
        )
    return whole


def _join_parts(
    parts: list[Frame], chunks: list[Frame], position: str, counts: dict[str, str]
) -> list[Frame]:
    positions = [chunk[position] for chunk in chunks]
    assert positions == sorted(positions), f"`{position}` went back"
    joined = []
    for index, part in enumerate(parts):
        own = [chunk for chunk in chunks if chunk[position] == index]
        rest = {key: value for key, value in part.items() if key not in counts.values()}
        joined.append(rest | {field: _gather(own, field, part[count]) for field, count in counts.items()})
    return joined


def _gather(chunks: list[Frame], field: str, announced: int) -> list[Any]:
    items = [item for chunk in chunks for item in chunk.get(field, [])]
    assert len(items) == announced, f"{announced} `{field}` were announced and {len(items)} came"
    return items
