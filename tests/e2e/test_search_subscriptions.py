"""Subscriptions that ask a vector index. The kit's Agent checks seq, revision and exactness."""

import random
import threading

import pytest
from gates import facts, metric, wait_for_metric
from vectors import SCHEMA, draw, insert, search_text

from kit import Agent

pytestmark = pytest.mark.reactive

CREATE = ".index create near on doc(v) metric l2 m 8 efc 40"
SEARCHING = '+pick(Who, Id) <- asks(Who, Q), hnsw_nearest("near", Q, 2, Id, _)'
PLAIN = "+pick(Who, Id) <- chose(Who, Id)"


def prepare(client):
    client.execute(f'{SCHEMA}\n+doc[(1, [1.0]), (2, [2.0]), (3, [9.0])]\n+asks[("a", [0.0]), ("b", [10.0])]')
    client.execute(CREATE)
    return client


def ids(agent, column=3):
    return sorted(row[column] for row in agent.rows)


def test_it_follows_what_it_reads_and_nothing_else(server):
    client = prepare(server.connect())
    agent = Agent(server.connect(), search_text([0.0], 2))
    assert ids(agent) == [1, 2]
    evaluations = metric(server, "subscription_evaluations_total")
    client.execute('+asks("c", [1.0])')
    client.execute("+other(X) <- asks(X, _)")
    written = client.execute("+doc(4, [0.5])")
    assert agent.delta()["revision"] == written["revision"]
    assert ids(agent) == [1, 4]
    assert metric(server, "subscription_evaluations_total") == evaluations + 1
    client.execute("+doc(5, [50.0])")
    client.execute("-doc(1, [1.0])")
    agent.delta()
    assert ids(agent) == [2, 4]
    agent.unsubscribe()
    wait_for_metric(server, "subscriptions_active", 0)


def test_a_group_moves_as_one(client, connect):
    prepare(client).execute(SEARCHING)
    agent = Agent(connect(), {"all": "?doc(Id, _)", "picked": '?pick("a", Id)', "who": "?asks(Who, _)"})
    client.execute("+doc(4, [0.5])")
    assert [member["unchanged"] for member in agent.delta()["members"]] == [False, False, True]
    client.execute('+asks("c", [5.0])')
    assert [member["unchanged"] for member in agent.delta()["members"]] == [True, True, False]
    agent.converge(client)
    client.execute('+asks("a", [1.0, 2.0])')
    message = agent.step()["message"]
    assert "picked" in message and "has dimension 1, but the query has dimension 2" in message


def test_a_page_with_parameters_comes_in_its_order(client, connect):
    prepare(client)
    watcher = connect()
    query = '?hnsw_nearest("near", $q, 9, Id, D:desc), limit(2)'
    reply = watcher.execute(f".subscribe far {query}", params={"q": [0.0]})
    assert [row[3] for row in reply["rows"]] == [3, 2]
    agent = Agent(watcher, query, reply=reply)
    client.execute("+doc(4, [5.0])")
    agent.delta()
    assert ids(agent) == [3, 4]


def test_an_error_keeps_the_answer_and_the_next_commit_tries_again(client, connect):
    prepare(client).execute(SEARCHING)
    watcher = connect()
    refusal = watcher.fails(f".subscribe wide {search_text([0.0, 0.0], 1)}")
    assert (refusal["code"], "dimension 2" in refusal["message"]) == ("validation", True)
    agent = Agent(watcher, '?pick("a", Id)')
    client.execute(".index drop near")
    error = agent.step()
    assert (error["code"], "'near' not found" in error["message"]) == ("not_found", True)
    assert "'near' not found" in watcher.fails('.subscribe late ?pick("a", Id)')["message"]
    client.execute("+doc(4, [0.5])")
    client.execute(CREATE)
    agent.delta()
    assert ids(agent, 1) == [1, 4]


def test_the_cap_fails_closed(start_server):
    client = prepare(start_server({"storage.performance.max_result_rows": 3}).connect())
    agent = Agent(client, search_text([0.0], 9))
    client.execute("+doc(4, [4.0])")
    assert "max_result_rows" in agent.step()["message"]
    assert client.fails(f".subscribe late {search_text([0.0], 9)}")["code"] == "resource_exhausted"
    client.execute("-doc(1, [1.0])")
    agent.delta()
    assert ids(agent) == [2, 3, 4]


def test_a_change_of_rules_moves_a_query_off_its_view_and_back(server):
    client = prepare(server.connect())
    client.execute(f'{PLAIN}\n+chose[("a", 1), ("a", 7), ("b", 8)]')
    watcher = server.connect()
    agents = [Agent(watcher, f'?pick("{who}", Id)') for who in "aab"]
    agents.append(Agent(watcher, {"picked": '?pick("b", Id)', "all": "?doc(Id, _)"}))
    reply = watcher.execute(".subscribe given ?pick($who, Id)", params={"who": "c"})
    agents.append(Agent(watcher, '?pick("c", Id)', reply=reply))
    for step, (program, views) in enumerate(
        [
            (SEARCHING, 0),
            (".rule remove pick 2", 2),
            (f".rule drop pick\n{SEARCHING}", 0),
            (f"-pick\n{PLAIN}", 2),
        ]
    ):
        for write in (program, f'+doc({10 + step}, [0.{9 - step}])\n+chose("c", {step})\n+asks("c", [3.0])'):
            client.execute(write)
            for agent in agents:
                agent.converge(client)
        wait_for_metric(server, "subscription_views", views)
    assert [agent.errors for agent in agents] == [[]] * len(agents)
    watcher.close()
    wait_for_metric(server, "subscription_views", 0)
    wait_for_metric(server, "subscriptions_active", 0)


def test_a_query_over_the_cap_can_change_sides(start_server):
    client = prepare(start_server({"storage.performance.max_result_rows": 3}).connect())
    client.execute(f'{PLAIN}\n+chose("a", 7)')
    agent = Agent(client, '?pick("a", Id)')
    client.execute('+chose[("a", 4), ("a", 5), ("a", 6)]')
    assert "max_result_rows" in agent.step()["message"]
    client.execute(f"-pick\n{SEARCHING}")
    assert agent.delta()["retracted"] == [["a", 7]]
    client.execute(f"-pick\n{PLAIN}")
    assert "max_result_rows" in agent.step()["message"]
    client.execute('-chose("a", 4)')
    agent.expect([["a", 5], ["a", 6], ["a", 7]])


def test_one_that_reads_the_time_is_evaluated_on_each_tick(start_server):
    client = prepare(start_server({"subscriptions.clock_tick_ms": 20}).connect())
    agent = Agent(client, f"{search_text([0.0], 1)}, Now = time_now()")
    times = [agent.delta()["inserted"][0][-1] for _ in range(2)]
    assert times[0] < times[1]


def test_a_dropped_graph_resets_it(shared_server, graph, client):
    agent = Agent(prepare(client), search_text([0.0], 1))
    shared_server.connect().execute(f".kg drop {graph}")
    assert agent.step()["type"] == "subscription_reset"


@pytest.mark.parametrize("budget", [20000, 1])
def test_agents_converge_while_vectors_and_rules_change(start_server, budget):
    """With no budget to speak of, views lag, so queries change sides while they catch up."""
    rng = random.Random(budget)
    server = start_server({"storage.performance.commit_work_budget": budget})
    client, watcher = server.connect(), server.connect()
    client.execute(f"{SCHEMA}\n.key doc(id)\n{PLAIN}\n+pick(Who, Id) <- asks(Who, _), doc(Id, _), Id < 700")
    client.execute(facts("asks", [f"{who}, {draw(rng)}" for who in range(3)]))
    insert(client, {key: draw(rng) for key in range(1100)})
    client.execute(CREATE)
    # As wide as the index, so that the answer does not depend on how far the graph has caught up.
    searching = SEARCHING.replace("2, Id, _", "20, Id, _, 2000")
    programs = [
        rng.choice([f"{searching}\n.rule remove pick 3", searching, f"+chose({step % 3}, {step + 2000})"])
        if step % 3 == 0
        else f"+doc({rng.randrange(1200)}, {draw(rng)})"
        for step in range(120)
    ]
    thread = threading.Thread(target=lambda: [client.execute(program) for program in programs])
    thread.start()
    agents = [Agent(watcher, f"?pick({who % 3}, Id)") for who in range(5)]
    agents.append(Agent(watcher, {"picked": "?pick(1, Id)", "chosen": "?chose(Who, Id)"}))
    agents.pop(0).unsubscribe()
    thread.join()
    client.execute("+chose[(0, -1), (1, -1), (2, -1)]")
    for agent in agents:
        agent.converge(client)
        assert not agent.errors
