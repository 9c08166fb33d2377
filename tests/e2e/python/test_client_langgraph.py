"""LangGraph's own conformance suite for checkpointers, and real graphs."""

import operator
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.conformance.capabilities import Capability
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

import entaildb
from entaildb import CompileError, QueryError, Relation, Transaction, blocking
from entaildb.langgraph import EntailCheckpointer, EntailMemory, Turn, query_node, router, write_node

THREAD = {"configurable": {"thread_id": 'a "thread"\n'}}


def chain(state, *nodes, **options):
    builder = StateGraph(state).add_sequence([(f"n{place}", node) for place, node in enumerate(nodes)])
    return builder.add_edge(START, "n0").compile(**options)


@pytest.mark.parametrize("capability", [each.value for each in Capability])
async def test_the_checkpointer_conforms(shared_server, graph, capability):
    @checkpointer_test(name="Entail")
    async def saver():
        async with entaildb.Client(shared_server.url, api_key=shared_server.api_key) as client:
            yield EntailCheckpointer(client.graph(graph))

    result = (await validate(saver, capabilities={capability})).results[capability]
    assert result.failures == []
    assert result.tests_passed > 0


class Log(TypedDict):
    log: Annotated[list, operator.add]


def test_an_interrupted_subgraph_with_a_large_state_resumes_after_a_crash(server):
    large = random.Random(1).randbytes(1_500_000)

    def app(client):
        inner = chain(Log, lambda _: {"log": [interrupt("Sure?")]})
        saver = EntailCheckpointer(client.graph("agents"))
        return chain(Log, lambda _: {"log": [large]}, inner, checkpointer=saver)

    with blocking.Client(server.url, api_key=server.api_key) as client:
        assert app(client).invoke({"log": []}, THREAD)["__interrupt__"][0].value == "Sure?"
    server.kill()
    with blocking.Client(server.start().url, api_key=server.api_key) as client:
        assert app(client).invoke(Command(resume="yes"), THREAD)["log"] == [large, large, "yes"]


async def test_history_forks_copies_and_threads(db):
    saver = EntailCheckpointer(db)
    app = chain(Log, lambda _: {"log": [1]}, lambda _: {"log": [2]}, checkpointer=saver)
    await app.ainvoke({"log": [0]}, THREAD)
    history = list(app.get_state_history(THREAD))
    assert [each.values["log"] for each in history] == [[0, 1, 2], [0, 1], [0], []]
    assert app.invoke(None, app.update_state(history[1].config, {"log": [9]}))["log"] == [0, 1, 9, 2]
    assert app.get_state(history[0].config).values["log"] == [0, 1, 2]
    assert [each.metadata["step"] for each in saver.list(None, filter={"source": "loop"}, limit=2)] == [3, 2]

    saver.copy_thread(THREAD["configurable"]["thread_id"], 7)
    assert saver.threads() == ["7", THREAD["configurable"]["thread_id"]]
    assert app.get_state({"configurable": {"thread_id": 7}}).values["log"] == [0, 1, 9, 2]
    with pytest.raises(CompileError, match="list of ids"):
        saver.prune("77", strategy="delete")
    saver.prune(await saver.athreads(), strategy="delete")
    assert [info.row_count for info in db.relations().values()] == [0, 0]


def test_pruning_keeps_what_a_delta_channel_needs(db):
    def extend(log, writes):
        return [*log, *(item for write in writes for item in write)]

    class Deltas(TypedDict):
        log: Annotated[list, DeltaChannel(extend, snapshot_frequency=4)]

    saver = EntailCheckpointer(db)
    app = chain(Deltas, lambda _: {}, checkpointer=saver)
    for number in range(10):
        app.invoke({"log": [number]}, THREAD)
        saver.prune([THREAD["configurable"]["thread_id"]])
        assert app.get_state(THREAD).values["log"] == list(range(number + 1))
    assert len(list(saver.list(THREAD))) < 12


def test_a_tasks_first_write_stays_and_its_last_interrupt(db):
    saver = EntailCheckpointer(db)
    config = saver.put(THREAD, empty_checkpoint(), {}, {})
    for value in ("long" * 50_000, "short"):
        saver.put_writes(config, [("out", value[:4]), ("__interrupt__", value)], "task")
    assert saver.get_tuple(config).pending_writes == [
        ("task", "__interrupt__", "short"),
        ("task", "out", "long"),
    ]


def test_rows_in_the_released_layout_load(db):
    saver = EntailCheckpointer(db)
    assert saver.threads() == []
    head = "msgpack:g6pjaGVja3BvaW50gqJpZKEyrmNoYW5uZWxfdmFsdWVzkaFhqG1ldGFkYXRhgaRzdGVwAaZwYXJl"
    rows = [
        ("head", "2", "", 0, 2, None, head),
        ("head", "2", "", 1, 2, None, "bnShMQ=="),
        ("value", "2", "a", 0, 1, None, "bytes:aGk="),
    ]
    db.insert("langgraph_checkpoint", [("t", "", *row) for row in rows])
    db.insert("langgraph_write", [("t", "", "2", "task", 0, 0, 1, "", "b", "null:")])
    saved = saver.get_tuple({"configurable": {"thread_id": "t"}})
    assert (saved.checkpoint, saved.metadata) == ({"id": "2", "channel_values": {"a": b"hi"}}, {"step": 1})
    assert saved.parent_config["configurable"]["checkpoint_id"] == "1"
    assert saved.pending_writes == [("task", "b", None)]


def test_a_checkpoint_that_the_server_cuts_short_is_not_loaded(start_server):
    server = start_server({"storage.performance.max_result_rows": 2})
    with blocking.Client(server.url, api_key=server.api_key, on_warning=lambda _: None) as client:
        saver = EntailCheckpointer(client.graph())
        saver.put(THREAD, empty_checkpoint() | {"channel_values": {"big": bytes(200_000)}}, {}, {})
        with pytest.raises(QueryError, match="max_result_rows"):
            saver.get_tuple(THREAD)


class Refund(Relation):
    customer: str
    amount: int


@dataclass
class Case:
    customer: str
    amount: int
    refunds: list = field(default_factory=list)


async def test_nodes_write_ask_and_route(db):
    db.define(Refund)
    db.execute("+owed(Who, sum<N>) <- refund(Who, N)")

    def record(case):
        return Transaction().insert(Refund(customer=case.customer, amount=case.amount))

    builder = StateGraph(Case)
    builder.add_node("record", write_node(db, record))
    builder.add_node("review", query_node(db, "?refund($customer, N:asc)", into="refunds"))
    builder.add_node("undo", write_node(db, "-refund($customer, $amount)"))
    routes = {
        "undo": lambda case: Refund.match(customer=case.customer, amount=0),
        "review": "?owed($customer, Total), Total > 100",
    }
    builder.add_edge(START, "record").add_conditional_edges("record", router(db, routes), [*routes, END])
    app, who = builder.compile(), 'a", 1)'

    assert not app.invoke(Case(who, 70))["refunds"]
    assert (await app.ainvoke(Case(who, 40)))["refunds"] == [{"customer": who, "amount": n} for n in (40, 70)]
    assert not app.invoke(Case(who, 0))["refunds"]
    assert len(db.query(Refund)) == 2
    with pytest.raises(CompileError, match="no field 'nobody'"):
        query_node(db, "?refund($nobody, N)", into="refunds").invoke({})


TALK = ["My parcel went to Lyon", "The invoice is wrong", "Sorry", "Okay", "Is the parcel still in Lyon?"]


async def test_memory_recalls_by_shared_topics(db):
    memory = EntailMemory(db)
    for text in [*TALK, TALK[0]]:
        memory.store("ann", "user", text, id=text)
    await memory.astore("bob", "user", "Another parcel")
    recalled = memory.recall("ann", k=2)
    assert recalled.topics == ["lyon", "okay", "parcel", "sorry", "still"]
    assert recalled.turns == [Turn(5, "user", TALK[4]), Turn(1, "user", TALK[0])]
    assert (await memory.arecall("ann", "What about my INVOICE?")).turns == [Turn(2, "user", TALK[1])]
    assert memory.recall("ann", "the").turns == []
    memory.forget("ann")
    assert [len(memory.recall(who).turns) for who in ("ann", "bob")] == [0, 1]


def test_memory_numbers_racing_turns_and_keeps_your_rules(db):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: EntailMemory(db).store("t", "user", f"word{n}"), range(12)))
    db.execute(".rule clear memory_active_topic\n+memory_active_topic(T, Topic) <- memory_topic(T, Topic, _)")
    assert [turn.number for turn in EntailMemory(db).recall("t", k=99).turns] == list(range(12, 0, -1))


def test_memory_nodes_span_the_threads_of_a_user(db):
    class Chat(MessagesState):
        memory: dict

    def answer(state):
        return {"messages": [AIMessage(f"Seen {len(state['memory']['turns'])}")]}

    memory = EntailMemory(db, scope="user_id")
    app = chain(Chat, memory.store_node(), memory.recall_node(), answer, memory.store_node())
    config = {"configurable": {"user_id": 1}}
    replies = [app.invoke({"messages": [text]}, config)["messages"][-1].text for text in TALK[::4]]
    assert replies == ["Seen 1", "Seen 3"]
    with pytest.raises(CompileError, match="user_id"):
        app.invoke({"messages": ["Hello"]})
