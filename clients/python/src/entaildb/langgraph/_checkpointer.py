"""LangGraph's checkpoint saver."""

import builtins
import secrets
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from entaildb._bridge import AnyGraph, Bridge
from entaildb._graph import Graph
from entaildb.errors import CompileError
from entaildb.langgraph import _checkpoints
from entaildb.langgraph._checkpoints import Key, Saved, Serialized, Write


class EntailCheckpointer(BaseCheckpointSaver[str]):
    """Keeps threads in the relations `langgraph_checkpoint` and `langgraph_write`, with state of any size.

    Values are serialized by the caller, before anything waits, since a node may go on to change them.
    """

    def __init__(self, graph: AnyGraph, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        self._bridge = Bridge(graph, _checkpoints.RELATIONS)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = self._bridge.run(_load, _key_of(config))
        return None if saved is None else self._tuple_of(saved)

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        saved = await self._bridge.arun(_load, _key_of(config))
        return None if saved is None else self._tuple_of(saved)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        for key in self._bridge.run(self._find, config, filter, before, limit):
            if (saved := self._bridge.run(_checkpoints.load, key)) is not None:
                yield self._tuple_of(saved)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        for key in await self._bridge.arun(self._find, config, filter, before, limit):
            if (saved := await self._bridge.arun(_checkpoints.load, key)) is not None:
                yield self._tuple_of(saved)

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        key = _key_of(config)._replace(id=checkpoint["id"])
        self._bridge.run(_checkpoints.put, key, *self._serialized(config, checkpoint, metadata))
        return _config_of(key)

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        key = _key_of(config)._replace(id=checkpoint["id"])
        await self._bridge.arun(_checkpoints.put, key, *self._serialized(config, checkpoint, metadata))
        return _config_of(key)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        serialized = self._writes(writes, task_id, task_path)
        self._bridge.run(_checkpoints.put_writes, _key_of(config), task_id, serialized)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        serialized = self._writes(writes, task_id, task_path)
        await self._bridge.arun(_checkpoints.put_writes, _key_of(config), task_id, serialized)

    def threads(self) -> builtins.list[str]:
        """The ids of those that have a checkpoint, sorted."""
        return self._bridge.run(_checkpoints.threads)

    async def athreads(self) -> builtins.list[str]:
        return await self._bridge.arun(_checkpoints.threads)

    def delete_thread(self, thread_id: str) -> None:
        self._bridge.run(_checkpoints.delete_thread, str(thread_id))

    async def adelete_thread(self, thread_id: str) -> None:
        await self._bridge.arun(_checkpoints.delete_thread, str(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        self._bridge.run(_delete_runs, run_ids)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await self._bridge.arun(_delete_runs, run_ids)

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        self._bridge.run(_checkpoints.copy_thread, str(source_thread_id), str(target_thread_id))

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await self._bridge.arun(_checkpoints.copy_thread, str(source_thread_id), str(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """`keep_latest` also keeps the ancestors from which a `DeltaChannel` is rebuilt."""
        self._bridge.run(self._prune, thread_ids, strategy)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await self._bridge.arun(self._prune, thread_ids, strategy)

    def get_next_version(self, current: str | None, channel: None) -> str:
        # The random part tells the versions of two forks apart.
        number = 0 if current is None else int(str(current).partition(".")[0])
        return f"{number + 1:016}.{secrets.token_hex(4)}"

    def _serialized(
        self, config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata
    ) -> tuple[str | None, Serialized, dict[str, Serialized]]:
        metadata, values = get_checkpoint_metadata(config, metadata), checkpoint["channel_values"]
        head = {
            "checkpoint": {**checkpoint, "channel_values": list(values)},
            "metadata": metadata,
            "parent": _key_of(config).id,
        }
        return (
            _text(metadata.get("run_id")),
            self.serde.dumps_typed(head),
            {channel: self.serde.dumps_typed(value) for channel, value in values.items()},
        )

    def _writes(self, writes: Sequence[tuple[str, Any]], task: str, path: str) -> Sequence[Write]:
        return [
            Write(path, task, WRITES_IDX_MAP.get(channel, position), channel, self.serde.dumps_typed(value))
            for position, (channel, value) in enumerate(writes)
        ]

    def _tuple_of(self, saved: Saved) -> CheckpointTuple:
        load = self.serde.loads_typed
        head = load(saved.head)
        checkpoint = head["checkpoint"]
        checkpoint["channel_values"] = {
            name: load(saved.values[name]) for name in checkpoint["channel_values"]
        }
        return CheckpointTuple(
            config=_config_of(saved.key),
            checkpoint=checkpoint,
            metadata=head["metadata"],
            parent_config=_config_of(saved.key._replace(id=head["parent"])) if head["parent"] else None,
            pending_writes=[(each.task, each.channel, load(each.value)) for each in saved.writes],
        )

    async def _head(self, graph: Graph, key: Key) -> Any:
        head = await _checkpoints.head_of(graph, key)
        return None if head is None else self.serde.loads_typed(head)

    async def _find(
        self,
        graph: Graph,
        config: RunnableConfig | None,
        filter: dict[str, Any] | None,
        before: RunnableConfig | None,
        limit: int | None,
    ) -> Sequence[Key]:
        given = (config or {}).get("configurable", {})
        keys = await _checkpoints.find(
            graph,
            thread=_text(given.get("thread_id")),
            namespace=given.get("checkpoint_ns"),
            id=given.get("checkpoint_id") or None,
            before=(before or {}).get("configurable", {}).get("checkpoint_id") or None,
            limit=None if filter else limit,
        )
        if not filter:
            return keys
        matching: builtins.list[Key] = []
        for key in keys:
            if len(matching) == limit:
                break
            head = await self._head(graph, key)
            if head and all(head["metadata"].get(name) == value for name, value in filter.items()):
                matching.append(key)
        return matching

    async def _prune(self, graph: Graph, threads: Sequence[str], strategy: str) -> None:
        if strategy not in ("keep_latest", "delete"):
            raise CompileError(f"The strategies are keep_latest and delete, not {strategy!r}")
        for thread in _texts(threads):
            if strategy == "delete":
                await _checkpoints.delete_thread(graph, thread)
                continue
            keys = await _checkpoints.find(graph, thread=thread)
            kept: set[Key] = set()
            for latest in {key.namespace: key for key in reversed(keys)}.values():
                kept |= await self._needed_by(graph, latest)
            await _checkpoints.delete(graph, [key for key in keys if key not in kept])

    async def _needed_by(self, graph: Graph, key: Key) -> set[Key]:
        """It, and its ancestors back to where each delta channel last had its whole value."""
        needed, head = {key}, await self._head(graph, key)
        channels = set(head["metadata"].get("counters_since_delta_snapshot") or ()) if head else set()
        while head and head["parent"] and (channels := channels - set(head["checkpoint"]["channel_values"])):
            key = key._replace(id=head["parent"])
            needed.add(key)
            head = await self._head(graph, key)
        return needed


async def _load(graph: Graph, key: Key) -> Saved | None:
    if key.id:
        return await _checkpoints.load(graph, key)
    return await _checkpoints.load_latest(graph, key.thread, key.namespace)


async def _delete_runs(graph: Graph, runs: Sequence[str]) -> None:
    for run in _texts(runs):
        await _checkpoints.delete(graph, await _checkpoints.find(graph, run=run))


def _key_of(config: RunnableConfig) -> Key:
    given = config.get("configurable", {})
    if given.get("thread_id") is None:
        raise CompileError('The config needs a thread, as in {"configurable": {"thread_id": "1"}}')
    return Key(str(given["thread_id"]), given.get("checkpoint_ns") or "", given.get("checkpoint_id") or "")


def _config_of(key: Key) -> RunnableConfig:
    return {
        "configurable": {"thread_id": key.thread, "checkpoint_ns": key.namespace, "checkpoint_id": key.id}
    }


def _text(id: object) -> str | None:
    return None if id is None else str(id)


def _texts(ids: Sequence[str]) -> list[str]:
    if isinstance(ids, str):
        raise CompileError("Give a list of ids")
    return [str(each) for each in ids]
