"""Agents that know only their deltas must end equal to a fresh query. Each test has a server of its own.

Tests that time deltas write their samples to reactive-latencies/<scenario>.json beside the binary, in the
form that `save_latencies` gives. They are a record, and no test judges them.
"""

import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from gates import (
    SMALL_WINDOW,
    WIDE,
    execute,
    facts,
    hold,
    load_gates,
    release,
    stall,
    types,
    wait_for_metric,
)

from kit import BINARY, Agent, ConnectionClosedError, row_set

pytestmark = pytest.mark.reactive

RULES = """+edge(0, 1)
+closed(-1)
+path(X, Y) <- edge(X, Y)
+path(X, Z) <- path(X, Y), edge(Y, Z)
+open(X, Y) <- path(X, Y), !closed(Y)
+fanout(X, count<Y>) <- open(X, Y)"""
QUERIES = ["?path(0, Y)", "?open(X, Y)", "?fanout(X, N)", {"p": "?path(1, Y)", "f": "?fanout(1, N)"}]


def save_latencies(scenario, subscribers, samples_us):
    directory = BINARY.parent / "reactive-latencies"
    directory.mkdir(exist_ok=True)
    record = {
        "format": "entail-latencies",
        "version": 1,
        "scenario": scenario,
        "subscribers": subscribers,
        "method": "from the write's send until the delta is applied; one thread reads all agents in turn",
        "samples_us": samples_us,
    }
    (directory / f"{scenario}.json").write_text(json.dumps(record) + "\n")


def random_write(dice):
    if dice.random() < 0.2:
        return f"{dice.choice('+-')}closed({dice.randrange(10)})"
    return f"{dice.choice('+--')}edge({dice.randrange(10)}, {dice.randrange(10)})"


def start_writes(writer, seed, count):
    dice = random.Random(seed)
    writer.send(*(execute(random_write(dice)) for _ in range(count)))


def finish_writes(writer, count):
    assert [writer.reply().get("errors") for _ in range(count)] == [[]] * count


def settle(writer, agents):
    """An answer may equal the last one by chance, so a last write that every query sees marks the end."""
    writer.execute(f"+edge(0, 1)\n+edge(1, {time.monotonic_ns()})")
    for agent in agents:
        agent.converge(writer)
        assert not agent.errors


@pytest.fixture
def writer(server):
    client = server.connect(notify="none")
    client.execute(RULES)
    return client


@pytest.mark.parametrize("subscribers", [1, 64])
def test_each_subscriber_gets_each_change(server, writer, subscribers):
    agents = [Agent(server.connect(), "?path(0, Y)") for _ in range(subscribers)]
    samples_us = []
    for n in range(1, 31):
        sent_ns = time.monotonic_ns()
        writer.send(execute(f"+edge({n}, {n + 1})"))
        for agent in agents:
            assert agent.delta()["inserted"] == [[0, n + 1]]
            samples_us.append((time.monotonic_ns() - sent_ns) // 1000)
        assert {agent.revision for agent in agents} == {writer.reply()["revision"]}
    save_latencies(f"{subscribers}-subscribers", subscribers, samples_us)
    settle(writer, agents)


def test_unrelated_writes_push_nothing(server, writer):
    agent = Agent(server.connect(), "?path(0, Y)")
    for n in range(100, 150):
        writer.execute(f"+elsewhere({n})\n+edge({n}, {n + 1})")
    writer.execute("+edge(1, 2)")
    assert (agent.delta()["seq"], agent.rows) == (1, [[0, 1], [0, 2]])


def test_every_delta_of_a_burst_is_exact_at_its_revision(server, writer):
    writer.execute("+n(-1)")
    agent = Agent(server.connect(), "?n(X)")
    writers = [server.connect(notify="none") for _ in range(4)]
    for k, each in enumerate(writers):
        each.send(*(execute(f"+n({k * 1000 + n})", str(k * 1000 + n)) for n in range(150)))
    revisions = {
        int(reply["id"]): reply["revision"]
        for each in writers
        for reply in (each.reply() for _ in range(150))
    }
    while agent.revision < max(revisions.values()):
        agent.delta()
        assert {n for (n,) in agent.rows} == {-1} | {n for n, at in revisions.items() if at <= agent.revision}


@pytest.mark.parametrize("budget", [None, 1], ids=["in the commit", "catching up"])
def test_rule_changes_under_writes(start_server, budget):
    server = start_server({"storage.performance.commit_work_budget": budget} if budget else None)
    writer, author = server.connect(notify="none"), server.connect(notify="none")
    writer.execute(RULES)
    agents = [Agent(server.connect(), query) for query in QUERIES]
    for seed, change in enumerate(
        [
            "+path(Y, X) <- edge(X, Y)",
            ".rule remove path 2",
            ".rule drop open\n+open(X, Y) <- path(X, Y), X < Y",
            ".rule clear path\n+path(X, Y) <- edge(X, Y)\n+path(X, Z) <- path(X, Y), path(Y, Z)",
        ]
    ):
        start_writes(writer, seed, 60)
        author.execute(change)
        finish_writes(writer, 60)
        settle(writer, agents)


def test_commits_that_race_a_subscribe_are_not_lost(server, writer):
    watcher, agents = server.connect(notify="none"), []
    for seed in range(12):
        start_writes(writer, seed, 40)
        agents += [Agent(watcher, query) for query in QUERIES]
        finish_writes(writer, 40)
    settle(writer, agents)


def test_commits_during_a_large_first_answer_arrive_and_other_pushes_go_on(server, writer):
    writer.execute(facts("edge", (f"{n}, {n + 1}" for n in range(1, 300))) + "\n+tick(0)")
    watcher = server.connect(notify="none")
    ticks = Agent(watcher, "?tick(N)")
    watcher.send(execute(".subscribe all ?path(X, Y)"))
    n = 0
    while not watcher.replies:
        n += 1
        writer.execute(f"+tick({n})\n+edge({-n}, {-n})")
        ticks.delta()
    settle(writer, [Agent(watcher, "?path(X, Y)", reply=watcher.reply())])


def test_reconnect_starts_from_a_whole_answer(server, writer):
    for seed in range(5):
        agents = [Agent(client, query) for client in [server.connect()] for query in QUERIES]
        start_writes(writer, seed, 50)
        finish_writes(writer, 50)
        settle(writer, agents)
        start_writes(writer, -seed, 50)
        agents[0].client.abort()
        finish_writes(writer, 50)
    wait_for_metric(server, "subscriptions_active", 0)


def test_nothing_that_was_pushed_or_acknowledged_is_lost_in_a_crash(server, writer):
    writer.execute("+left(0)\n+right(0)")
    agent = Agent(server.connect(), "?left(N)")
    writer.send(*(execute(f"+left({n})\n+right({n})", str(n)) for n in range(1, 1000)))
    agent.follow_until(lambda: len(agent.rows) > 50)
    server.restart(signal.SIGKILL)
    for client in (writer, agent.client):
        client.wait_closed()
    agent.drain()

    again = server.connect()
    reborn = Agent(again, {"left": "?left(N)", "right": "?right(N)"})
    kept = row_set(reborn.member_rows("left"))
    assert kept == row_set(reborn.member_rows("right"))
    assert kept >= row_set(agent.rows) | row_set([int(reply["id"])] for reply in writer.replies)
    assert again.execute("+left(-1)")["revision"] > agent.revision
    reborn.delta()
    settle(again, [Agent(again, query) for query in QUERIES])


def test_subscriber_held_at_the_cap_and_then_revoked_gets_no_more_rows(start_server):
    server = start_server({"storage.performance.max_result_rows": 3})
    admin = server.connect()
    admin.execute("+a(1)")
    held = server.connect(api_key=admin.rows(".apikey create held")[0][1], notify="none")
    agent, other = Agent(held, "?a(X)"), Agent(admin, "?a(X)")
    admin.execute("+a[(2), (3), (4)]")
    assert agent.step()["type"] == "subscription_error"
    admin.execute(".apikey revoke held")
    admin.execute("-a(1)")
    other.expect([[2], [3], [4]])
    held.wait_closed()
    assert types(held)[-2:] == ["subscription_error", "notice"]
    assert held.notice()["code"] == "credential_revoked"


def test_subscriber_that_lags_and_is_then_revoked_gets_no_delta(server, writer):
    load_gates(writer)
    key = writer.rows(".apikey create slow")[0][1]
    slow = server.connect(api_key=key, receive_buffer=SMALL_WINDOW, notify="none")
    agent = Agent(slow, "?path(0, Y)")
    stall(slow)
    writer.execute("+edge(1, 2)")
    writer.execute(".apikey revoke slow")
    wait_for_metric(server, "subscriptions_active", 0)
    with pytest.raises(ConnectionClosedError):
        agent.step()
    assert "result_end" not in types(slow)
    assert slow.notice()["code"] == "credential_revoked"


def test_saturated_mixed_traffic(server, writer):
    load_gates(writer)
    agents = [Agent(server.connect(), query) for query in QUERIES * 2]
    busy, slow = agents[0].client, server.connect(receive_buffer=SMALL_WINDOW, notify="none")
    agents.append(Agent(slow, "?open(X, Y)"))
    hold(busy)
    stall(slow)

    def write(seed):
        client = server.connect()
        start_writes(client, seed, 250)
        finish_writes(client, 250)

    def read():
        client = server.connect(notify="none")
        for _ in range(8):
            client.execute(WIDE)
            opened, counts = client.read({"open": "?open(X, Y)", "fanout": "?fanout(X, N)"})["results"]
            assert len(opened["rows"]) == sum(count for _, count in counts["rows"])

    def churn():
        for turn in range(20):
            client = server.connect()
            agent = Agent(client, QUERIES[turn % len(QUERIES)])
            if turn % 2:
                agent.unsubscribe()
            client.abort()

    with ThreadPoolExecutor(6) as pool:
        for task in [*(pool.submit(write, seed) for seed in range(4)), pool.submit(read), pool.submit(churn)]:
            task.result()
    release(busy)
    settle(writer, agents)
