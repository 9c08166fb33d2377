"""A conversation's turns and their topics as facts, with rules for what bears on it now."""

import contextlib
import re
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig

from entaildb._bridge import AnyGraph, Bridge
from entaildb._graph import Graph
from entaildb._relation import Relation
from entaildb._rules import rule
from entaildb._terms import variables
from entaildb._transaction import Target, Transaction
from entaildb._values import whole
from entaildb.errors import CompileError, PreconditionFailedError
from entaildb.langgraph._nodes import field_of, step

_ACTIVE_TURNS = 3
_MAX_TOPICS = 256
_COMMON_WORDS = frozenset(
    re.findall(
        r"\w+",
        """about after again all also and any are because been before but can could did does don for from get
        had has have her here him his how into its just like may more much need not now one only our out
        please she should some than thank thanks that the their them then there these they this those too very
        want was were what when where which who why will with would yes you your""",
    )
)


class MemoryThread(Relation, key="thread"):
    thread: str
    turns: int


class MemoryTurn(Relation, key=("thread", "id")):
    thread: str
    id: str
    number: int
    role: str
    text: str


class MemoryTopic(Relation):
    thread: str
    topic: str
    number: int


class MemoryActiveTopic(Relation):
    thread: str
    topic: str


class MemoryRelevantTurn(Relation):
    thread: str
    number: int
    topic: str


_thread, _topic, _number, _turns = variables("thread topic number turns")
_RULES = [
    rule(
        MemoryActiveTopic.match(thread=_thread, topic=_topic),
        MemoryThread.match(thread=_thread, turns=_turns),
        MemoryTopic.match(thread=_thread, topic=_topic, number=_number),
        _number > _turns - _ACTIVE_TURNS,
    ),
    rule(
        MemoryRelevantTurn.match(thread=_thread, number=_number, topic=_topic),
        MemoryActiveTopic.match(thread=_thread, topic=_topic),
        MemoryTopic.match(thread=_thread, topic=_topic, number=_number),
    ),
]
_RANKING = """
entail_score(Number, count<Topic>) <- {}
entail_ranked(Score, Number, Role, Text) <-
    entail_score(Number, Score), memory_turn($thread, _, Number, Role, Text)
?entail_ranked(Score:desc, Number:desc, Role, Text), limit({})"""


@dataclass(frozen=True)
class Turn:
    number: int
    role: str
    text: str


@dataclass(frozen=True)
class Recall:
    """`turns` has first those that share the most of `topics`, and of those the latest."""

    topics: list[str]
    turns: list[Turn]


class _NewTurn(NamedTuple):
    id: str
    role: str
    text: str
    topics: Sequence[str]


def keywords(text: str) -> list[str]:
    """Its words of three letters or more, less common English ones. The most frequent are first."""
    words = Counter(word for word in re.findall(r"\w{3,64}", text.casefold()) if word not in _COMMON_WORDS)
    return [word for word, _ in words.most_common()]


class EntailMemory:
    """`topics` gives those of a text. The nodes take the thread from the config's field `scope`."""

    def __init__(
        self, graph: AnyGraph, *, topics: Callable[[str], Iterable[str]] = keywords, scope: str = "thread_id"
    ) -> None:
        self._bridge = Bridge(graph, [MemoryThread, MemoryTurn, MemoryTopic], _RULES)
        self._find_topics, self._scope = topics, scope

    def store(self, thread: str, role: str, text: str, *, id: str | None = None) -> None:
        """Adds a turn, unless the thread has one with this `id`."""
        self._bridge.run(_store, str(thread), [self._new_turn(role, text, id)])

    async def astore(self, thread: str, role: str, text: str, *, id: str | None = None) -> None:
        await self._bridge.arun(_store, str(thread), [self._new_turn(role, text, id)])

    def recall(self, thread: str, about: str | None = None, *, k: int = 5) -> Recall:
        """The turns that share topics with the text `about`, or else those that the rules find relevant."""
        return self._bridge.run(_recall, str(thread), None if about is None else self._topics(about), k)

    async def arecall(self, thread: str, about: str | None = None, *, k: int = 5) -> Recall:
        return await self._bridge.arun(
            _recall, str(thread), None if about is None else self._topics(about), k
        )

    def forget(self, thread: str) -> None:
        self._bridge.run(_forget, str(thread))

    async def aforget(self, thread: str) -> None:
        await self._bridge.arun(_forget, str(thread))

    def store_node(self, *, messages: str = "messages") -> Runnable[Any, dict[str, Any]]:
        """Stores the last message in that field, if it is a person's or a model's text."""

        def prepare(state: Any, config: RunnableConfig) -> tuple[str, list[_NewTurn]]:
            return self._thread_of(config), [
                self._new_turn("user" if isinstance(each, HumanMessage) else "assistant", each.text, each.id)
                for each in convert_to_messages(field_of(state, messages)[-1:])
                if isinstance(each, HumanMessage | AIMessage) and each.text
            ]

        async def store(graph: Graph, request: tuple[str, list[_NewTurn]]) -> dict[str, Any]:
            await _store(graph, *request)
            return {}

        return step("entail_store", self._bridge, prepare, store)

    def recall_node(self, *, into: str = "memory", k: int = 5) -> Runnable[Any, dict[str, Any]]:
        """Puts what `recall` gives, as a dict, into that field."""

        async def recall(graph: Graph, thread: str) -> dict[str, Any]:
            return {into: asdict(await _recall(graph, thread, None, k))}

        return step("entail_recall", self._bridge, lambda _, config: self._thread_of(config), recall)

    def _new_turn(self, role: str, text: str, id: str | None) -> _NewTurn:
        return _NewTurn(str(id or uuid.uuid4()), role, str(text), self._topics(str(text)))

    def _topics(self, text: str) -> list[str]:
        return list(dict.fromkeys(self._find_topics(text)))[:_MAX_TOPICS]

    def _thread_of(self, config: RunnableConfig) -> str:
        if (thread := config.get("configurable", {}).get(self._scope)) is None:
            raise CompileError(f'The config needs {{"configurable": {{"{self._scope}": ...}}}}')
        return str(thread)


async def _store(graph: Graph, thread: str, turns: Sequence[_NewTurn]) -> None:
    counter = MemoryThread.match(thread=thread, turns=_number)
    for turn in turns:
        rows: list[Target] = [
            MemoryTurn.match(thread=thread, id=turn.id, number=_number, role=turn.role, text=turn.text),
            *(MemoryTopic.match(thread=thread, topic=topic, number=_number) for topic in turn.topics),
        ]
        transaction = (
            Transaction()
            .when(~MemoryTurn.match(thread=thread, id=turn.id))
            .update(insert=MemoryThread(thread=thread, turns=0), where=~MemoryThread.match(thread=thread))
            .update(insert=MemoryThread.match(thread=thread, turns=_number + 1), delete=counter)
        )
        for row in rows:
            transaction.update(insert=row, where=counter)
        with contextlib.suppress(PreconditionFailedError):
            await graph.commit(transaction)


async def _recall(graph: Graph, thread: str, topics: list[str] | None, k: int) -> Recall:
    params = {"thread": thread}
    if topics is None:
        topics = [row.topic for row in await graph.query(MemoryActiveTopic.match(thread=thread))]
        clauses, shared = [], "memory_relevant_turn($thread, Number, Topic)"
    elif not topics:
        return Recall([], [])
    else:
        params |= {f"t{place}": topic for place, topic in enumerate(topics)}
        clauses = [
            f"entail_shared(Number, $t{place}) <- memory_topic($thread, $t{place}, Number)"
            for place in range(len(topics))
        ]
        shared = "entail_shared(Number, Topic)"
    result = await graph.execute("\n".join(clauses) + _RANKING.format(shared, whole(k, "k")), params)
    return Recall(sorted(topics), [Turn(*row[1:]) for row in result])


async def _forget(graph: Graph, thread: str) -> None:
    transaction = Transaction()
    for relation in (MemoryThread, MemoryTurn, MemoryTopic):
        transaction.delete(relation.match(thread=thread))
    await graph.commit(transaction)
