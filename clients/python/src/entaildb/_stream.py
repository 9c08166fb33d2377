"""What subscriptions and notifications share: a task that follows the server, and the consumer's queue."""

import asyncio
import collections
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Generic, Self, TypeVar

from entaildb._connection import Connection
from entaildb._values import Duration, seconds

# A consumer that is further behind than this loses the queue, and is told.
BACKLOG = 1024

Item = TypeVar("Item")
Out = TypeVar("Out")


class Stream(ABC, Generic[Item, Out]):
    """An async iterator. It starts when it is entered or first read.

    Leaving `async with` closes it. Without one, leaving an `async for` does.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._queue: collections.deque[Item] = collections.deque()
        self._task: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self._is_entered = False
        self._is_closed = False
        self._has_news = asyncio.Event()
        self._is_drained = asyncio.Event()
        self._has_begun = asyncio.Event()

    @abstractmethod
    async def _follow(self) -> None:
        """Fills the queue until it is cancelled or fails. It sets `_has_begun` once the server has agreed."""

    @abstractmethod
    def _deliver(self, item: Item) -> Out | None:
        """Gives None for an item that the consumer need not see."""

    async def __aenter__(self) -> Self:
        self._is_entered = True
        self._start()
        try:
            await self._has_begun.wait()
            if not self._queue:
                self._raise_failure()
        except BaseException:
            self._stop()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[Out]:
        try:
            while True:
                try:
                    item = await self.next()
                except StopAsyncIteration:
                    return
                yield item
        finally:
            self._leave_loop()

    async def __anext__(self) -> Out:
        return await self.next()

    async def next(self, timeout: Duration | None = None) -> Out:
        """Raises TimeoutError if nothing comes in that time, which loses nothing."""
        self._start()
        async with asyncio.timeout(None if timeout is None else seconds(timeout)):
            while (out := self._take()) is None:
                self._raise_failure()
                if self._is_closed:
                    raise StopAsyncIteration
                self._has_news.clear()
                await self._has_news.wait()
        return out

    async def close(self) -> None:
        self._stop()
        if self._task is not None:
            await asyncio.wait([self._task])

    def _start(self) -> None:
        if self._task is None and not self._is_closed:
            self._connection.check_open()
            self._task = asyncio.create_task(self._run())
            self._connection.streams.add(self._task)
            self._task.add_done_callback(self._finish)

    async def _run(self) -> None:
        try:
            await self._follow()
        except Exception as error:
            self._failure = error

    def _finish(self, task: asyncio.Task[None]) -> None:
        self._connection.streams.discard(task)
        self._is_closed = True
        self._has_begun.set()
        self._has_news.set()

    def _put(self, item: Item) -> None:
        self._queue.append(item)
        self._is_drained.clear()
        self._has_news.set()

    def _take(self) -> Out | None:
        out = None
        try:
            while out is None and self._queue:
                out = self._deliver(self._queue.popleft())
        except Exception:
            # Going on without this item would leave the consumer with wrong rows.
            self._stop()
            raise
        if not self._queue:
            self._is_drained.set()
        return out

    def _raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure is not None:
            raise failure

    def _leave_loop(self) -> None:
        if not self._is_entered:
            self._stop()

    def _stop(self) -> None:
        self._is_closed = True
        self._queue.clear()
        self._has_begun.set()
        self._has_news.set()
        if self._task is not None:
            self._task.cancel()
