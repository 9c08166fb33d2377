"""Loads of several parts."""

from collections.abc import Sequence
from typing import Any

from kit.client import Client
from kit.frames import Frame

Part = tuple[str, str, Sequence[Sequence[Any]]]
FRAME_ROWS = 2000


def load_parts(client: Client, *parts: Part, **commit: Any) -> Frame:
    """Each part is a mode, a relation and rows. Gives the first error, or else the commit's reply."""
    replies = [client.request("load_begin")]
    for mode, relation, rows in parts:
        replies.append(client.request("load_part", relation=relation, mode=mode))
        for start in range(0, len(rows), FRAME_ROWS):
            replies.append(client.request("load_rows", rows=rows[start : start + FRAME_ROWS]))
    replies.append(client.request("load_commit", **commit))
    errors = [reply for reply in replies if reply["type"] == "error"]
    assert not errors or replies[-1]["type"] == "error"
    return errors[0] if errors else replies[-1]


def part_counts(reply: Frame) -> list[tuple[str, int, int]]:
    assert reply["type"] == "result", reply
    return [(each["kind"], each["inserted"], each["deleted"]) for each in reply["statements"]]
