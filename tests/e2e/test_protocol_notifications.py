"""The notification stream. A last write of `end` shows that nothing else was on its way."""

import time

import pytest
from gates import SMALL_WINDOW, execute, load_gates, resume, stall, types

from kit import Agent

RING = "http.rate_limit.notification_buffer_size"


def subject(note):
    return note.get("relation") or note.get("rule_name") or note.get("entity") or note["knowledge_graph"]


def heard(listener, last="end"):
    """The notifications before the one about `last`."""
    notes = []
    while subject(note := listener.notification()) != last:
        notes.append(note)
    return notes


def subjects(listener):
    return [subject(note) for note in heard(listener)]


def write_each(client, names):
    for name in names:
        client.execute(f"+{name}({time.monotonic_ns()})")


def test_each_kind_has_its_fields(client, connect, graph):
    listener = connect()
    for program in (
        "+a[(1), (2)]",
        "+a(1)",
        "+a(3)\n-a(3)",
        "-a(1)\n+a[(4), (5)]",
        "-a(2)",
        "+r(X) <- a(X)\n+r(X) <- b(X)",
        ".rule remove r 1",
        ".rule drop r",
        ".rel drop a",
        "+end(1)",
    ):
        client.execute(program)
    client.fails('+t(v: int)\n+t(1)\n+t("x")')
    notes = heard(listener)
    assert [(note["type"], subject(note), note["operation"], note.get("count")) for note in notes] == [
        ("persistent_update", "a", "insert", 2),
        ("persistent_update", "a", "update", 3),
        ("persistent_update", "a", "delete", 1),
        ("rule_change", "r", "registered", None),
        ("rule_change", "r", "registered", None),
        ("rule_change", "r", "removed", None),
        ("rule_change", "r", "dropped", None),
        ("schema_change", "a", "dropped", None),
    ]
    assert notes[0]["session_id"] == client.hello["session_id"]
    assert {note["knowledge_graph"] for note in notes} == {graph}
    assert all(abs(note["timestamp_ms"] / 1000 - time.time()) < 600 for note in notes)
    assert heard(client) == notes


def test_one_order_over_all_graphs_and_each_hears_its_own(server):
    here, there = server.connect(), server.connect()
    there.execute(".kg create other")
    there.execute("+b(1)")
    here.execute("+a(1)")
    here.execute(".user create someone a-secret viewer")
    there.execute("+end(1)")
    here.execute("+end(1)")
    assert [(subject(note), note["seq"]) for note in heard(here)] == [("other", 1), ("a", 3)]
    assert [(subject(note), note["seq"]) for note in heard(there)] == [("other", 1), ("b", 2)]
    here.execute(".kg use other")
    write_each(server.connect(), ["a"])
    write_each(there, ["b", "end"])
    assert subjects(here) == ["b"]


def test_racing_writers_give_everyone_the_same_order(connect):
    writers = [connect() for _ in range(4)]
    for n, writer in enumerate(writers):
        writer.send(*(execute(f"+w{n}({k})") for k in range(100)))
    orders = [[writer.notification()["seq"] for _ in range(400)] for writer in writers]
    assert orders == [sorted(set(orders[0]))] * 4


def test_resuming_has_no_gap_and_no_repeat(client, connect):
    write_each(client, ["seen"])
    cursor = {"last_seq": client.notification()["seq"], "epoch": client.hello["stream_epoch"]}
    write_each(client, ["a", "b"])
    client.send(*(execute(f"+racing({n})") for n in range(200)), execute("+end(1)"))
    resumed, filtered = connect(**cursor), connect(notify="b,end", **cursor)
    assert heard(resumed) == heard(client)
    assert subjects(filtered) == ["b"]
    assert types(resumed)[0] == "authenticated"
    assert not resumed.notices


def test_cursor_that_cannot_be_served_gets_one_replay_gap(start_server):
    server = start_server({RING: 4})
    client = server.connect()
    epoch = client.hello["stream_epoch"]
    write_each(client, "abcdef")
    assert [client.notification()["seq"] for _ in range(6)] == [1, 2, 3, 4, 5, 6]
    lost = [
        server.connect(last_seq=last_seq, epoch=given)
        for last_seq, given in [(5, None), (5, "0" * 16), (1, epoch), (7, epoch)]
    ]
    oldest, newest = server.connect(last_seq=2, epoch=epoch), server.connect(last_seq=6, epoch=epoch)
    write_each(client, ["end"])
    assert (subjects(oldest), subjects(newest)) == (list("cdef"), [])
    for listener in lost:
        assert subjects(listener) == []
        assert types(listener) == ["authenticated", "notice", "persistent_update"]
        assert listener.notice()["code"] == "replay_gap"
    server.restart()
    assert server.connect().hello["stream_epoch"] != epoch


def test_filter_holds_across_graphs_and_spares_deltas(client, connect, graph):
    client.execute("+a(0)")
    muted, picky = connect(notify="none"), connect(notify="b,r,end")
    agent = Agent(muted, "?a(X)")
    write_each(client, ["a", "b", "bb"])
    client.execute("+r(X) <- a(X)")
    client.execute(f".kg create {graph}_b")
    assert [subject(note) for note in heard(picky, f"{graph}_b")] == ["b", "r"]
    picky.execute(f".kg use {graph}_b")
    write_each(client, ["a", "b", "end"])
    assert subjects(picky) == ["b"]
    agent.delta()
    muted.ping()
    assert not muted.notifications


def test_reader_that_keeps_up_misses_nothing_of_a_burst_larger_than_the_ring(start_server):
    server = start_server({RING: 4})
    listener = server.connect()
    server.connect(notify="none").execute("\n".join(f"+r{n}(1)" for n in range(50)))
    assert [listener.notification()["seq"] for _ in range(50)] == list(range(1, 51))
    assert not listener.notices


@pytest.fixture
def small_ring(start_server):
    server = start_server({RING: 8})
    load_gates(server.connect())
    return server


def write_and_hear(server, names):
    writer = server.connect()
    write_each(writer, [*names, "end"])
    heard(writer)


def test_overtaken_reader_is_told_and_keeps_its_deltas(small_ring):
    slow = small_ring.connect(receive_buffer=SMALL_WINDOW)
    agent = Agent(slow, "?digit(X), X > 1000")
    stall(slow)
    write_and_hear(small_ring, ["digit"] * 15)
    resume(slow)
    assert subjects(slow) == ["digit"] * 7
    assert [notice["code"] for notice in slow.notices] == ["notifications_missed"]
    agent.follow_until(lambda: len(agent.rows) == 15)

    stall(slow)
    write_and_hear(small_ring, ["digit"] * 8)
    slow.wait_closed()
    assert slow.frames[-1]["code"] == "slow_consumer"


def test_what_is_not_for_a_reader_does_not_count_as_missed(small_ring):
    slow = small_ring.connect(receive_buffer=SMALL_WINDOW, notify="wanted,end")
    stall(slow)
    write_and_hear(small_ring, ["other"] * 40 + ["wanted"])
    resume(slow)
    assert subjects(slow) == ["wanted"]
    assert not slow.notices
