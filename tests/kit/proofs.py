"""Proof trees, for tests to read."""

import json
from collections.abc import Iterator
from typing import Any

from kit.frames import Frame


def root(tree: Frame) -> Frame:
    (name,) = tree["roots"]
    return dict(tree["nodes"][name])


def children(tree: Frame, node: Frame) -> list[Frame]:
    return [tree["nodes"][name] for name in node.get("children", [])]


def _text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _node_line(node: Frame) -> str:
    parts = [node["kind"], node["conclusion"]["pred"] + _text(node["conclusion"]["args"])]
    if "rule_id" in node:
        parts.append(f"by {node['rule_id']}")
    if "source" in node:
        parts.append(f"({node['source']})")
    if node["kind"] in node:
        details = node[node["kind"]]
        parts.append(_text(details.get("blocker", details)))
    return " ".join(parts)


def outline(tree: Frame, node: Frame | None = None, depth: int = 0) -> Iterator[str]:
    """A line for each node, with shared ones repeated."""
    node = node or root(tree)
    yield "  " * depth + _node_line(node)
    for child in children(tree, node):
        yield from outline(tree, child, depth + 1)
