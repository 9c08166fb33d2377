"""How checkpoints lie in a graph. Later releases must read this layout.

A value is its serializer's type, a colon and its bytes in base64, cut into rows that a string's limit allows.
All that is saved together is in one relation, so that one load of any size commits it whole. A value that
replaces a longer one leaves that one's last rows behind: `parts`, in row 0, says how many count.

A checkpoint is a `head`, and a `value` for each channel. Since the server keeps equal strings once, a channel
that has not changed takes rows but no more text.
"""

import base64
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from entaildb._graph import Graph
from entaildb._relation import Relation
from entaildb._terms import Term, variables
from entaildb._transaction import Transaction

Serialized: TypeAlias = tuple[str, bytes]

_PART_CHARACTERS = 60_000
_DELETES_IN_A_REQUEST = 256


class Key(NamedTuple):
    thread: str
    namespace: str
    id: str


class CheckpointPart(
    Relation, name="langgraph_checkpoint", key=("thread", "namespace", "kind", "id", "channel", "part")
):
    thread: str
    namespace: str
    kind: Literal["head", "value"]
    id: str
    channel: str
    part: int
    parts: int
    run: str | None
    data: str


class WritePart(
    Relation, name="langgraph_write", key=("thread", "namespace", "id", "task", "position", "part")
):
    thread: str
    namespace: str
    id: str
    task: str
    position: int
    part: int
    parts: int
    path: str
    channel: str
    data: str


class Write(NamedTuple):
    path: str
    task: str
    position: int
    channel: str
    value: Serialized


class Saved(NamedTuple):
    key: Key
    head: Serialized
    values: dict[str, Serialized]
    writes: list[Write]


RELATIONS: list[type[Relation]] = [CheckpointPart, WritePart]
Part = TypeVar("Part", CheckpointPart, WritePart)


async def put(
    graph: Graph, key: Key, run: str | None, head: Serialized, values: dict[str, Serialized]
) -> None:
    named = [("head", "", head), *(("value", channel, value) for channel, value in values.items())]
    rows = [
        {**key._asdict(), "kind": kind, "channel": channel, "run": run, **part}
        for kind, channel, value in named
        for part in _cut(value)
    ]
    await graph.insert(CheckpointPart, rows)


async def put_writes(graph: Graph, key: Key, task: str, writes: Sequence[Write]) -> None:
    """A task's first write at a position stays. At a negative one, such as an interrupt's, its last does."""
    (position,) = variables("position")
    stored = WritePart.match(**key._asdict(), task=task, position=position, part=0).where(position >= 0)
    taken = {each for (each,) in await graph.query(stored.select(position))}
    rows = [
        {**key._asdict(), "task": task, "position": each.position, "path": each.path, "channel": each.channel}
        | part
        for each in writes
        if each.position not in taken
        for part in _cut(each.value)
    ]
    if rows:
        await graph.insert(WritePart, rows)


async def find(
    graph: Graph,
    *,
    thread: str | None = None,
    namespace: str | None = None,
    id: str | None = None,
    run: str | None = None,
    before: str | None = None,
    limit: int | None = None,
) -> list[Key]:
    """The latest first. What is None may be anything."""
    given = {"thread": thread, "namespace": namespace, "id": id, "run": run}
    params: dict[str, object] = {name: value for name, value in given.items() if value is not None}
    thread_term, namespace_term, id_term, run_term = (
        f"${name}" if name in params else f"_{name}" for name in given
    )
    clause = (
        f"entail_found({id_term}, {thread_term}, {namespace_term}) <- "
        f'langgraph_checkpoint({thread_term}, {namespace_term}, "head", {id_term}, "", 0, _, {run_term}, _)'
    )
    query = "?entail_found(Id:desc, Thread, Namespace)"
    if before is not None:
        query, params["before"] = f"{query}, Id < $before", before
    result = await graph.execute(f"{clause}\n{query}{'' if limit is None else f', limit({limit:d})'}", params)
    return [Key(thread, namespace, id) for id, thread, namespace in result]


async def threads(graph: Graph) -> list[str]:
    clause = 'entail_thread(Thread) <- langgraph_checkpoint(Thread, _, "head", _, _, _, _, _, _)'
    return [thread for (thread,) in await graph.execute(f"{clause}\n?entail_thread(Thread:asc)")]


async def head_of(graph: Graph, key: Key) -> Serialized | None:
    rows = await graph.query(CheckpointPart.match(**key._asdict(), kind="head"))
    return _joined(rows) if rows else None


async def load(graph: Graph, key: Key) -> Saved | None:
    snapshot = await graph.read(
        {
            "head": CheckpointPart.match(**key._asdict(), kind="head"),
            "values": CheckpointPart.match(**key._asdict(), kind="value"),
            "writes": WritePart.match(**key._asdict()),
        }
    )
    if not snapshot["head"].rows:
        return None
    values, writes = defaultdict(list), defaultdict(list)
    for row in snapshot["values"]:
        values[row.channel].append(row)
    for row in sorted(snapshot["writes"], key=lambda row: row.part):
        writes[row.task, row.position].append(row)
    return Saved(
        key,
        _joined(snapshot["head"]),
        {channel: _joined(rows) for channel, rows in values.items()},
        sorted(Write(rows[0].path, *place, rows[0].channel, _joined(rows)) for place, rows in writes.items()),
    )


async def load_latest(graph: Graph, thread: str, namespace: str) -> Saved | None:
    # One that is deleted between the two requests is no longer the latest.
    while keys := await find(graph, thread=thread, namespace=namespace, limit=1):
        if (saved := await load(graph, keys[0])) is not None:
            return saved
    return None


async def delete(graph: Graph, keys: Sequence[Key]) -> None:
    for start in range(0, len(keys), _DELETES_IN_A_REQUEST):
        transaction = Transaction()
        for key in keys[start : start + _DELETES_IN_A_REQUEST]:
            for kind in ("head", "value"):
                transaction.delete(CheckpointPart.match(**key._asdict(), kind=kind))
            transaction.delete(WritePart.match(**key._asdict()))
        await graph.commit(transaction)


async def delete_thread(graph: Graph, thread: str) -> None:
    await graph.commit(
        Transaction().delete(CheckpointPart.match(thread=thread)).delete(WritePart.match(thread=thread))
    )


async def copy_thread(graph: Graph, source: str, target: str) -> None:
    transaction = Transaction()
    for relation in RELATIONS:
        rest: dict[str, Term] = {
            name: variables(name)[0] for name in relation.model_fields if name != "thread"
        }
        transaction.update(
            insert=relation.match(thread=target, **rest), where=relation.match(thread=source, **rest)
        )
    await graph.commit(transaction)


def _cut(value: Serialized) -> list[dict[str, Any]]:
    text = f"{value[0]}:{base64.b64encode(value[1]).decode()}"
    starts = range(0, len(text), _PART_CHARACTERS)
    return [
        {"part": part, "parts": len(starts), "data": text[start : start + _PART_CHARACTERS]}
        for part, start in enumerate(starts)
    ]


def _joined(rows: Iterable[Part]) -> Serialized:
    ordered = sorted(rows, key=lambda row: row.part)
    kind, _, text = "".join(row.data for row in ordered[: ordered[0].parts]).rpartition(":")
    return kind, base64.b64decode(text)
