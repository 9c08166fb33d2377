"""One conversation in a graph. Its work is steps that yield programs, so both kinds of graph share it."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from entaildb import Graph, PreconditionFailedError, Result, TruncatedError, blocking
from entaildb.extraction import _steps as steps
from entaildb.extraction._errors import ExtractionError
from entaildb.extraction._findings import Finding, findings_of, query
from entaildb.extraction._pack import Pack
from entaildb.extraction._steps import Dropped, Extracted, Extraction, Messages
from entaildb.extraction._templates import Params, Statement

_T = TypeVar("_T")
_Work = Generator[Statement, Result[Any], _T]

MAX_NAME_LENGTH = 256


@dataclass(frozen=True)
class Outcome:
    """What a batch did. `findings` are all that the conversation now has, the earlier ones too."""

    kept: Sequence[Extracted]
    dropped: Sequence[Dropped]
    retracted: Sequence[str]
    findings: Sequence[Finding]


class DroppedRowsError(ExtractionError):
    """Some rows were not checked, so findings may be missing. The others are stored, as `outcome` tells."""

    def __init__(self, outcome: Outcome) -> None:
        first = outcome.dropped[0]
        super().__init__(
            f"{len(outcome.dropped)} row(s) were dropped and not checked, such as "
            f"{first.section}[{first.index}]: {first.reason}. The others are stored. "
            "Extract these again, or take this error's outcome as it is"
        )
        self.outcome = outcome


class _Conversation:
    def __init__(self, pack: Pack, name: str) -> None:
        # With a colon in it, one conversation's prefix could be the start of another's ids.
        if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or ":" in name:
            raise ExtractionError(
                f"a conversation's name has 1 to {MAX_NAME_LENGTH} characters and no colon: {name!r:.60}"
            )
        self.pack = pack
        self.prefix = f"{name}:"

    def _check_pin(self) -> _Work[None]:
        """A graph without the rules would take every fact and find nothing."""
        pin = yield Statement(".ontology list", {})
        versions = [version for name, version, _ in pin.rows if name == self.pack.name]
        if versions != [self.pack.version]:
            held, command = (f"has {versions[0]}", "upgrade") if versions else ("does not have it", "install")
            wanted = f"{self.pack.name}@{self.pack.version}"
            raise ExtractionError(f"this is {wanted}, and the graph {held}: run .ontology {command} {wanted}")

    def _stored(self, ids: set[str]) -> _Work[set[str]]:
        """Those of the ids that own a fact. Each is looked up, so other conversations cost nothing."""
        if not ids or not self.pack.owned:
            return set()
        params = Params()
        result = yield params.statement(
            *(f"extraction_asked({params(self.prefix + name)})" for name in sorted(ids)),
            *(
                f"extraction_found(Id) <- extraction_asked(Id), {owned.atom('Id')}"
                for owned in self.pack.owned
            ),
            "?extraction_found(Id)",
        )
        return {name.removeprefix(self.prefix) for (name,) in result}

    def _read_findings(self) -> _Work[list[Finding]]:
        findings: list[Finding] = []
        for watch in self.pack.watches:
            result = yield query(watch, self.prefix)
            findings += findings_of(watch, self.prefix, result)
        return findings

    def _findings(self) -> _Work[list[Finding]]:
        yield from self._check_pin()
        return (yield from self._read_findings())

    def _add(self, messages: Messages, extraction: Extraction) -> _Work[Outcome]:
        texts, items = steps.read_messages(messages), steps.read_rows(self.pack, extraction)
        yield from self._check_pin()
        stored = yield from self._stored(steps.named_ids(self.pack, items))
        kept, dropped = steps.validate(self.pack, texts, items, stored)
        facts = steps.map_rows(self.pack, self.prefix, kept)
        taken = steps.named_ids(self.pack, (item for item in kept if item.section != steps.RETRACTIONS))
        retracted = [name for name in steps.targets(self.pack, kept) if name in stored or name in taken]
        if facts or retracted:
            ids, gone = ([self.prefix + name for name in names] for names in (sorted(taken), retracted))
            yield steps.write(self.pack, ids, facts, gone)
        outcome = Outcome(kept, dropped, retracted, (yield from self._read_findings()))
        if dropped:
            raise DroppedRowsError(outcome)
        return outcome

    def _forget(self) -> _Work[int]:
        atoms = [owned.atom("Id") for owned in self.pack.owned]
        if not atoms:
            return 0
        deletes = (f"-{atom} <- starts_with(Id, $prefix) = true" for atom in atoms)
        return (yield Statement("\n".join(deletes), {"prefix": self.prefix})).deleted


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TruncatedError as error:
        raise ExtractionError(f"the findings or the ids in use cannot be read whole. {error}") from error
    except PreconditionFailedError as error:
        raise ExtractionError(
            "another batch of this conversation took one of these ids meanwhile, so nothing was written. "
            "Give the rows other ids, and add them again"
        ) from error


class Conversation(_Conversation):
    """Keeps no state of its own, so any process may carry on under the same name."""

    def __init__(self, graph: blocking.Graph, pack: Pack, name: str) -> None:
        if isinstance(graph, Graph):
            raise TypeError("this graph is async, so use AsyncConversation")
        super().__init__(pack, name)
        self._graph = graph

    def add(self, messages: Messages, extraction: Extraction) -> Outcome:
        """Applies a model's rows for these messages, in one transaction."""
        return self._run(self._add(messages, extraction))

    def findings(self) -> list[Finding]:
        return self._run(self._findings())

    def forget(self) -> int:
        """Deletes the facts that the conversation's ids own, and returns their number."""
        return self._run(self._forget())

    def _run(self, work: _Work[_T]) -> _T:
        try:
            statement = next(work)
            while True:
                with _explained():
                    result = self._graph.execute(statement.program, statement.params)
                statement = work.send(result)
        except StopIteration as done:
            value: _T = done.value
            return value


class AsyncConversation(_Conversation):
    """`Conversation`, for asyncio."""

    def __init__(self, graph: Graph, pack: Pack, name: str) -> None:
        if isinstance(graph, blocking.Graph):
            raise TypeError("this graph is blocking, so use Conversation")
        super().__init__(pack, name)
        self._graph = graph

    async def add(self, messages: Messages, extraction: Extraction) -> Outcome:
        return await self._run(self._add(messages, extraction))

    async def findings(self) -> list[Finding]:
        return await self._run(self._findings())

    async def forget(self) -> int:
        return await self._run(self._forget())

    async def _run(self, work: _Work[_T]) -> _T:
        try:
            statement = next(work)
            while True:
                with _explained():
                    result = await self._graph.execute(statement.program, statement.params)
                statement = work.send(result)
        except StopIteration as done:
            value: _T = done.value
            return value
