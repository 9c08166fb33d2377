"""Connecting, the form of frames and replies, and the limits of a connection."""

import json
import random
import re
import signal
import uuid

import pytest
from gates import (
    SMALL_WINDOW,
    execute,
    hold,
    load_gates,
    metric,
    release,
    stall,
    wait_for_metric,
    wait_until_read,
)

from kit import Client, ConnectionClosedError, UpgradeRefusedError


def test_login_is_answered_first_with_all_its_fields(shared_server, graph):
    client = shared_server.open({"kg": graph})
    client.send({"type": "login", "username": "admin", "password": shared_server.password}, execute(".kg"))
    hello = client.receive()
    assert uuid.UUID(hello.pop("session_id")).version == 4
    assert re.fullmatch("[0-9a-f]{16}", hello.pop("stream_epoch"))
    assert hello == {
        "type": "authenticated",
        "knowledge_graph": graph,
        "version": shared_server.http("/health").json()["data"]["version"],
        "role": "admin",
        "protocol_version": 5,
    }
    assert client.receive()["rows"] == [[f"Current knowledge graph: {graph}"]]


def test_sessions_have_their_own_ids_and_data(connect):
    first, second = connect(), connect()
    first.execute("mine(1)")
    second.execute("mine(2)")
    assert first.hello["session_id"] != second.hello["session_id"]
    reply = first.execute("?mine(X)")
    assert reply["rows"] == [[1]]
    assert reply["metadata"] == {"has_ephemeral": True, "ephemeral_sources": ["mine"]}
    assert len(reply["row_provenance"]) == 1


def test_every_frame_before_a_login_gets_an_auth_error(shared_server):
    client = shared_server.open()
    client.send({"type": "ping", "id": "p"}, execute("+a(1)"), "{", {"type": "login"}, b"binary")
    replies = [client.reply() for _ in range(4)]
    assert {reply["type"] for reply in replies} == {"auth_error"}
    assert replies[0]["id"] == "p"
    client.authenticate(shared_server.api_key)


def test_too_many_frames_before_a_login_close_the_socket(shared_server):
    client = shared_server.open()
    client.send(*[{"type": "ping"}] * 30)
    assert client.wait_closed() == 1008
    assert len(client.replies) == 21
    assert "Rate limit" in client.replies[-1]["message"]


def test_second_login_is_refused_and_changes_nothing(shared_server, client):
    assert client.request("authenticate", api_key=shared_server.api_key)["code"] == "invalid_request"
    client.ping()


@pytest.mark.parametrize("name", ["missing", "Not a name", "é", "x" * 300])
def test_missing_graph_passes_the_upgrade_and_fails_the_login(shared_server, name):
    client = shared_server.open({"kg": name})
    assert client.request("authenticate", api_key=shared_server.api_key)["type"] == "auth_error"
    assert client.wait_closed() == 1008


def test_graph_name_is_percent_decoded(shared_server, graph):
    client = Client(f"{shared_server.url}?x=1&kg=%67{graph[1:]}")
    with client:
        assert client.authenticate(shared_server.api_key)["knowledge_graph"] == graph


def test_graph_can_be_made_at_the_login(start_server):
    server = start_server({"storage.auto_create_knowledge_graphs": True})
    server.connect("fresh").execute("+a(1)")
    assert server.connect("fresh").rows("?a(X)") == [[1]]


MALFORMED = [
    ("", None),
    ("nonsense", None),
    ("[]", None),
    ('{"type":"ping"', None),
    ('{"type":"ping"} x', None),
    ('{"type":"ping",}', None),
    ('{"type":"ping","extra":tru}', None),
    ('{"type":"ping","extra":' + "[" * 100_000 + "]" * 100_000 + "}", None),
    ('{"id":"a"}', "a"),
    ('{"type":"dance","id":"a"}', "a"),
    ('{"type":"' + "é" * 2000 + '","id":"a"}', "a"),
    ('{"type":7,"id":"a"}', "a"),
    ('{"type":"ping","id":7}', None),
    ('{"type":"ping","id":""}', None),
    ('{"type":"ping","id":"' + "é" * 33 + '"}', None),
    ('{"type":"ping","id":"a","id":"b"}', None),
    ('{"type":"ping","id":"a","\\u0069d":"b"}', None),
    ('{"type":"ping","id":"a","program":nul}', "a"),
    ('{"type":"execute","id":"a"}', "a"),
    ('{"type":"execute","id":"a","program":["+a(1)"]}', "a"),
    ('{"type":"execute","id":"a","program":"+a(\\"\\ud800\\")"}', "a"),
    ('{"type":"execute","id":"a","program":"+a(1)\n"}', "a"),
    ('{"type":"execute","id":"a","program":"+a(1)","program":"+a(2)"}', "a"),
    ('{"type":"execute","id":"a","program":"+a(1)","timeout_ms":-1}', "a"),
    ('{"type":"execute","id":"a","program":"+a(1)","timeout_ms":1.5}', "a"),
    ('{"type":"execute","id":"a","program":"+a(1)","params":[1]}', "a"),
    ('{"type":"read","id":"a","queries":[]}', "a"),
    ('{"type":"read","id":"a","queries":["?a(X)"]}', "a"),
    ('{"type":"read","id":"a","queries":[{"name":"","query":"?a(X)"}]}', "a"),
    ('{"type":"read","id":"a","queries":[{"name":"q","query":"?a(X)"},{"name":"q","query":"?a(X)"}]}', "a"),
    ('{"type":"subscribe","id":"a","queries":[{"name":"q","query":"?a(X)"}]}', "a"),
    ('{"type":"cancel","id":"a"}', "a"),
]


def test_each_malformed_frame_gets_one_refusal_and_runs_nothing(client):
    client.execute("+a(0)")
    for text, request_id in MALFORMED:
        client.send(text)
        reply = client.reply()
        assert (reply["type"], reply["code"], reply.get("id")) == ("error", "invalid_request", request_id), (
            text
        )
    assert client.rows("?a(X)") == [[0]]


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def test_decoder_agrees_with_pythons_on_damaged_frames(client):
    dice = random.Random(1)
    ping = '{"type": "ping", "x": [1, -2.5e3, {"k": "a\\"b\\n"}, true], "y": null, "program": "z", "": 0}'
    program = json.dumps(execute("?a($p, $q, $r)", params={"p": [1, 0.5], "q": {"int": "7"}, "r": -1}))
    for _ in range(3000):
        whole = dice.choice([ping, program])
        at = dice.randrange(len(whole))
        text = whole[:at] + dice.choice(["", *'{}[]",:\\ \t0-.eé']) + whole[at + dice.randrange(3) :]
        client.send(text)
        reply = client.reply()
        if not is_json(text):
            assert reply.get("code") == "invalid_request", text
        elif json.loads(text).get("type") == "ping":
            assert reply == {"type": "pong"}, text


@pytest.mark.parametrize(
    "field", ["expectRevision", "expect_revison", "expected_revision", "dryRun", "dry_run"]
)
def test_write_whose_condition_is_not_understood_is_refused(client, field):
    refusal = client.fails("+a(1)", **{field: True})
    assert refusal["code"] == "invalid_request" and field in refusal["message"]
    assert client.rows(".catalog") == []


def test_unknown_fields_nulls_and_binary_messages_are_ignored(client):
    client.send(
        b'{"type":"ping"}',
        ' {\r\n"future" : {"a":[1e3,"}\\"",99999999999999999999]}, "id":null, "params":null, "target":5,'
        '"\\u0074ype":"execute", "program":"+a(1)"\t} ',
    )
    reply = client.reply()
    assert "id" not in reply
    assert reply["errors"] == []


@pytest.mark.parametrize("request_id", ["x" * 64, "é" * 32, '"\\\n\x00</script>'])
def test_id_comes_back_as_it_was(client, request_id):
    assert client.request("ping", id=request_id) == {"type": "pong", "id": request_id}


def test_id_is_taken_until_it_is_answered(client):
    load_gates(client)
    hold(client)
    client.send(execute("+never(1)", "gate"))
    release(client)
    assert client.reply()["code"] == "invalid_request"
    assert client.reply()["outcome"] == "cancelled"
    assert "never" not in str(client.execute(".rel", id="gate")["rows"])


def test_result_has_its_fields_and_no_nulls(client):
    reply = client.execute("+stock($sku, 4)\n?stock(S, N)", params={"sku": "bolt"}, id="7")
    timing = reply.pop("timing_breakdown")
    stages = ["total", "parse", "sip", "magic_sets", "ir_build", "optimize", "shared_views"]
    assert set(timing) == {f"{stage}_us" for stage in stages}
    assert isinstance(reply.pop("execution_time_ms"), int)
    assert reply.pop("revision") > 0
    assert reply == {
        "type": "result",
        "id": "7",
        "columns": ["S", "N"],
        "rows": [["bolt", 4]],
        "row_count": 1,
        "total_count": 1,
        "truncated": False,
        "errors": [],
        "statements": [{"index": 0, "kind": "insert", "inserted": 1, "deleted": 0}],
    }
    assert not {"statements", "revision", "metadata", "switched_kg"} & set(client.execute("?stock(S, N)"))


def test_timing_can_be_turned_off(start_server):
    client = start_server({"storage.performance.timing_mode": "off"}).connect()
    assert "timing_breakdown" not in client.execute("+a(1)")


def test_values_are_written_exactly(client):
    client.execute('+v(9007199254740993, 2.0, 1e21, "é\\"", true, [0.1])')
    client.execute("?v(A, B, C, D, E, F), G = sqrt(0 - B)")
    text = next(text for text in reversed(client.texts) if json.loads(text)["type"] == "result")
    assert '[[9007199254740993,2.0,1e21,"é\\"",true,[0.10000000149011612],null]]' in text


def test_rate_limit_refuses_in_turn_and_keeps_the_connection(start_server):
    server = start_server({"http.rate_limit.ws_max_messages_per_sec": 5})
    client = server.connect()
    client.send(*({"type": "ping", "id": str(n)} for n in range(12)))
    replies = [client.reply() for _ in range(12)]
    assert [reply["id"] for reply in replies] == [str(n) for n in range(12)]
    refused = [reply for reply in replies if reply.get("code") == "rate_limited"]
    assert len(refused) in (7, 8)  # The login counts, unless its second is over.
    assert metric(server, 'rejections_total{reason="ws_rate_limit"}') == len(refused)
    with pytest.raises(TimeoutError):
        client.reply(1.1)
    client.ping()


def test_program_and_parameters_count_toward_the_size_limit(start_server):
    client = start_server({"storage.performance.max_query_size_bytes": 100}).connect()
    client.execute("+a($s)", params={"s": "x" * 80})
    for refusal in (client.fails("+a($s)", params={"s": "x" * 100}), client.fails(f'+a("{"x" * 100}")')):
        assert refusal["code"] == "validation"
        assert "max_query_size_bytes" in refusal["message"]


def refusal_status(server, query=None):
    with pytest.raises(UpgradeRefusedError) as refused:
        server.open(query)
    return refused.value.status


def test_connection_limits(start_server):
    server = start_server(
        {"http.rate_limit.max_ws_connections": 3, "http.rate_limit.ws_max_preauth_per_ip": 2}
    )
    first, _ = server.open(), server.open()
    assert refusal_status(server) == 429
    first.authenticate(server.api_key)
    server.connect()
    assert refusal_status(server) == 503
    first.abort()
    wait_for_metric(server, "ws_connections", 2)
    server.connect().ping()


@pytest.mark.parametrize(
    "query", [{"notify": ""}, {"notify": "a,,b"}, {"notify": "a b"}, {"last_seq": "-1"}, {"kg": "a\x00"}]
)
def test_malformed_url_parameter_fails_the_upgrade(shared_server, query):
    assert refusal_status(shared_server, query) == 400


def last_notice(client):
    client.wait_closed()
    assert client.frames[-1]["type"] == "notice"
    return client.frames[-1]["code"]


def test_socket_that_does_not_log_in_times_out(start_server):
    server = start_server({"http.ws_auth_timeout_ms": 500})
    inside = server.connect()
    assert last_notice(server.open()) == "auth_timeout"
    inside.ping()


def test_only_requests_keep_a_connection_from_idling(start_server):
    server = start_server({"http.ws_idle_timeout_ms": 700})
    writer, busy = server.connect(), server.connect()
    load_gates(writer)
    hold(busy)
    listener = server.connect()
    listener.subscribe("s", "?digit(X)")
    with pytest.raises(ConnectionClosedError):
        for n in range(1000, 1_000_000):
            writer.execute(f"+digit({n})")
            wait_until_read(listener)
    assert last_notice(listener) == "idle_timeout"
    release(busy)


def test_lifetime_ends_even_a_busy_connection(start_server):
    client = start_server({"http.rate_limit.ws_max_lifetime_secs": 1}).connect()
    with pytest.raises(ConnectionClosedError):
        while True:
            client.ping()
    assert last_notice(client) == "lifetime_exceeded"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_shutdown_stops_queries_tells_everyone_and_waits_for_nobody(server, how):
    idle, busy, anonymous = server.connect(), server.connect(), server.open()
    load_gates(idle)
    stall(server.connect(receive_buffer=SMALL_WINDOW, notify="none"))
    hold(busy)
    busy.send(execute("+never(1)"))
    wait_until_read(busy)
    server.stop(how)
    for client in (idle, busy, anonymous):
        assert last_notice(client) == "server_shutdown"
        assert client.wire.close_code == 1001
    assert [reply["code"] for reply in busy.replies] == ["cancelled", "cancelled"]
    assert "never" not in str(server.start().connect().rows(".rel"))


def test_shutdown_answers_exactly_the_writes_that_it_applied(server):
    client = server.connect(notify="none")
    client.execute("+a(0)")
    client.send(*(execute(f"+a({n})", str(n)) for n in range(1, 500)))
    client.receive()
    server.stop()
    assert last_notice(client) == "server_shutdown"
    applied = {int(reply["id"]) for reply in client.replies if reply["type"] == "result"}
    assert {n for (n,) in server.start().connect().rows("?a(X)")} == {0} | applied
