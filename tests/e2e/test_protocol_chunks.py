"""Payloads over 1 MiB. The kit checks each one's order, counts and ids as it joins them."""

import json

import pytest
from gates import DIGITS, MIB, PAD, SMALL_WINDOW, WIDE, load_gates, new_reader, types

from kit import Agent, row_set

NO_SIZE_LIMITS = {
    "storage.performance.max_query_size_bytes": 0,
    "storage.performance.max_string_value_bytes": 0,
}
MANY = "?digit(A), digit(B), tag(T)"


@pytest.fixture
def client(client):
    load_gates(client)
    client.execute('+tag("a row of some forty bytes, or so")')
    yield client
    assert max(len(text.encode()) for text in client.texts) <= MIB


@pytest.fixture
def roomy(start_server):
    return start_server(NO_SIZE_LIMITS).connect(notify="none")


@pytest.mark.parametrize(("query", "count"), [(WIDE, DIGITS), (MANY, DIGITS**2)])
def test_large_result_comes_in_chunks(client, query, count):
    reply = client.execute(f"+a(1)\n{query}")
    assert reply["chunk_count"] > 1
    assert len(row_set(reply["rows"])) == reply["row_count"] == reply["total_count"] == count
    assert reply["statements"][0]["inserted"] == 1
    assert "timing_breakdown" in reply


def test_chunks_carry_provenance(client):
    client.execute("digit(-1)")
    reply = client.execute(WIDE.replace("(N)", "(N:desc)"))
    assert reply["row_provenance"] == ["ephemeral" if n < 0 else "persistent" for n, _ in reply["rows"]]
    assert len(reply["rows"]) == DIGITS + 1


def test_large_snapshot_comes_in_chunks(client):
    reply = client.read({"wide": WIDE, "empty": "?digit(-1)", "few": "?digit(X), X < 3", "many": MANY})
    assert [len(result["rows"]) for result in reply["results"]] == [DIGITS, 0, 3, DIGITS**2]
    assert {frame["result"] for frame in client.frames if frame["type"] == "snapshot_chunk"} == {0, 2, 3}


@pytest.mark.reactive
@pytest.mark.parametrize("query", [WIDE, {"wide": WIDE, "still": "?tag(T)", "pad": "?pad(S)"}])
def test_large_first_answer_and_delta_come_in_chunks(client, query):
    agent = Agent(client, query)
    assert agent.reply["chunk_count"] > 1
    client.execute("-pad($old)\n+pad($new)", params={"old": PAD, "new": PAD + "q"})
    assert agent.delta()["chunk_count"] > 2
    agent.converge()


def test_frames_split_just_past_the_limit(roomy):
    roomy.execute('+s(0, "")\n+digit[(1), (2)]')
    agent = Agent(roomy, "?s(1, S), digit(N)")
    for half in range(MIB // 2 - 200, MIB // 2 - 40, 8):
        roomy.execute("-s(1, S) <- s(1, S)")
        agent.expect([])
        roomy.execute("+s(1, $s)", params={"s": "x" * half})
        agent.converge()
    for kind in ("result", "subscription_delta"):
        sizes = [len(text) for text in roomy.texts if json.loads(text)["type"] == kind]
        assert MIB - 32 <= max(sizes) <= MIB
        assert f"{kind}_end" in types(roomy)


def test_row_over_a_chunk_goes_alone(roomy):
    roomy.execute('+s[("a"), ($s), ("z")]', params={"s": "m" * 2 * MIB})
    roomy.execute("?s(S:asc)")
    assert [len(frame["rows"]) for frame in roomy.frames if frame["type"] == "result_chunk"] == [1, 1, 1]


@pytest.mark.reactive
def test_row_over_a_message_is_found_before_anything_is_sent(roomy):
    pair = "?s(A), s(B)"
    roomy.execute('+s("a")')
    agent, bystander = Agent(roomy, pair, "pair"), Agent(roomy, "?s(A), N = len(A), N < 9")
    roomy.execute('+s[("b"), ($s)]', params={"s": "m" * 9 * MIB})
    assert agent.step()["type"] == "subscription_reset"
    bystander.expect([["a", 1], ["b", 1]])
    assert roomy.fails(pair)["code"] == roomy.fails(f".subscribe pair {pair}")["code"] == "internal"
    assert "Committed at revision" in roomy.fails(f"+t(1)\n{pair}")["message"]
    assert not [kind for kind in types(roomy) if kind.endswith("_start")]
    roomy.subscribe("pair", "?t(X)")


@pytest.mark.reactive
def test_access_lost_within_a_delta_voids_it(client, connect, graph):
    login = new_reader(client, graph)
    slow = connect(login=login, receive_buffer=SMALL_WINDOW, notify="none")
    agent = Agent(slow, f'{WIDE}, S != "{PAD}"')
    client.execute("+pad[($a), ($b)]", params={"a": PAD + "a", "b": PAD + "b"})
    assert slow.receive()["type"] == "subscription_delta_start"
    client.execute(f".kg acl revoke {graph} {login[0]}")
    assert agent.step()["type"] == "subscription_reset"
    assert types(slow).count("subscription_delta_chunk") == 1


def test_answers_text_counts_toward_the_memory_limit(start_server):
    client = start_server({"storage.performance.max_query_memory_bytes": 32 * MIB}).connect()
    load_gates(client)
    assert client.fails(f"{WIDE}, digit(M), M < 50")["code"] == "resource_exhausted"
    after_a_write = client.fails(f"+a(1)\n{WIDE}, digit(M), M < 50")
    assert (after_a_write["code"], client.rows("?a(X)")) == ("internal", [[1]])
    assert client.execute(WIDE)["row_count"] == DIGITS
