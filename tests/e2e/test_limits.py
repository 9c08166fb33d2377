"""Each limit of docs/limits.md: what is at the limit passes, and one more is refused by name."""

import contextlib
import os
import re
import resource
import socket

import pytest
from accounts import fresh, fresh_address, make_user
from gates import wait_for_metric

from kit import ROOT, Agent, ConnectionClosedError, UpgradeRefusedError, wait_until

MANUAL = (ROOT / "docs" / "limits.md").read_text()
COUNTING = "n(0)\nn(Y) <- n(X), Y = X + 1{}\n?n(X), X < 0"


def joined(template, count, separator=", "):
    return separator.join(template.format(i) for i in range(count))


def numbers(count):
    return f"+n[{joined('{}', count)}]"


def refusal(client, kind="execute", **fields):
    """The code and all the text of a request that must fail, on a connection that must live on."""
    reply = client.request(kind, **fields)
    failure = reply if reply["type"] == "error" else (reply.get("errors") or [None])[0]
    assert failure, f"not refused: {str(reply)[:300]}"
    client.ping()
    return failure["code"], str(reply)


def wide_body(wildcards):
    full, rest = divmod(wildcards, 128)
    return ", ".join(f"w{count}({joined('_', count)})" for count in [128] * full + [rest] * (rest > 0))


# A program of any size, the largest size allowed, and what the refusal names.
PROGRAMS = {
    "program": (lambda n: "?a(X) //".ljust(n, "x"), 2**20, "max_query_size_bytes"),
    "rows": (numbers, 10_000, "max_insert_tuples"),
    "string": (lambda n: f'+s("{"x" * n}")', 2**16, "max_string_value_bytes"),
    "chain": (lambda n: f"?a(X), Y = {joined('X', n, ' + ')}", 128, "max_nesting_depth"),
    "columns of a fact": (lambda n: f"+wide({joined('{}', n)})", 255, "255 columns"),
    "columns of a schema": (lambda n: f"+wide({joined('c{}: int', n)})", 255, "255 columns"),
    "columns of a query": (lambda n: f"?wide({joined('X{}', n)})", 255, "255 columns"),
    "body": (lambda n: f"?{joined('a{}(X)', n)}", 256, "256 parts"),
    "variables": (lambda n: f"?a(X), {wide_body(n - 1)}", 4096, "4096 variables"),
    "relation's name": (lambda n: f"+{'r' * n}(1)", 256, "256 bytes"),
    "graph's name": (lambda n: f".kg create {fresh('g').ljust(n, 'g')}", 128, "128 bytes"),
    "subscription's name": (lambda n: f".subscribe {'s' * n} ?a(X)", 128, "128"),
    "session facts": (lambda n: joined("f({})", n, "\n") + "\n?f(0)", 100_000, "100000 session facts"),
    "session rules": (lambda n: joined("r{}(X) <- f(X)", n, "\n") + "\n?f(0)", 1000, "1000 session rules"),
    "session schemas": (lambda n: joined("s{}(n: int)", n, "\n"), 1000, "1000 session schemas"),
    "ranking": (lambda n: f"t(top_k<{n}, X:desc>) <- a(X)", 1_000_000, "1000000"),
    "probes": (lambda n: f"?a(X), P = lsh_probes(X, 62, {n})", 39_774, "39774 probes"),
    "user's name": (lambda n: f".user create {fresh('u').ljust(n, 'u')} password viewer", 128, "128 bytes"),
    "key's patterns": (
        lambda n: f".apikey create {fresh('k')} on default reads {joined('r{}(_)', n)}",
        256,
        "256 patterns",
    ),
    "password": (lambda n: f".user create {fresh('u')} {'p' * n} viewer", 1024, "1024 bytes"),
    "label": (lambda n: f".apikey create {fresh('k').ljust(n, 'k')}", 128, "128 bytes"),
    "ttl": (lambda n: f".apikey create {fresh('k')} {n}d", 365_000, "365000 days"),
    "scope": (
        lambda n: f".apikey create {fresh('k')} role writer on default relations {joined('r{}', n)}",
        4096,
        "4096 relations",
    ),
}


@pytest.mark.parametrize("what", PROGRAMS)
def test_program_limit(client, connect, what):
    program, most, name = PROGRAMS[what]
    code, text = refusal(client, program=program(most + 1))
    assert (code, name in text) == ("validation", True), text[:500]
    connect().execute(program(most))


@pytest.mark.parametrize(
    ("program", "name"),
    [
        ("?a(X), Y = " + "(" * 300_000, "max_nesting_depth"),
        ("?a(X), Y = " + "abs(" * 200_000, "max_nesting_depth"),
        ("?a(X), Y = " + "- " * 300_000 + "X", "max_nesting_depth"),
        ("+t(c: " + "list[" * 200_000, "max_nesting_depth"),
        ("?a(X), " + joined(f"w({joined('X + {}', 200)})", 20), "2048 conditions"),
    ],
    ids=["brackets", "calls", "signs", "types", "clause"],
)
def test_program_far_past_a_limit(client, program, name):
    code, text = refusal(client, program=program)
    assert (code, name in text) == ("validation", True), text[:500]


def test_parameters_count_too(client):
    assert "max_string_value_bytes" in refusal(client, program="+s($p)", params={"p": "x" * 65537})[1]
    params = {f"p{i}": "x" * 65536 for i in range(17)}
    assert "max_query_size_bytes" in refusal(client, program=f"+s({joined('$p{}', 17)})", params=params)[1]


def test_first_hundred_parse_errors_are_listed(client):
    assert len(client.fails("?)\n" * 100_000)["validation_errors"]) == 100


def test_functions_give_null_past_their_limits(client):
    client.execute("+s($x)", params={"x": "x" * 4096})
    grown = '?s(S), A = len(replace(S, "x", S)), B = replace(S, "x", concat(S, "x", ""))'
    assert client.rows(grown)[0][1:] == [2**24, None]
    client.execute("+v[(1, $a), (2, $b)]", params={"a": [1] * 16384, "b": [1] * 16385})
    buckets = client.rows("b(I, B) <- v(I, V), B = lsh_bucket(V, 0, 4)\n?b(I:asc, B)")
    assert [bucket is None for _, bucket in buckets] == [False, True]


def queries(count, name_bytes=8):
    return [{"name": f"q{i}".ljust(name_bytes, "q"), "query": "?a(X)"} for i in range(count)]


def nested(depth):
    return [] if depth == 1 else [nested(depth - 1)]


FRAMES = {
    "depth": (lambda n: {"type": "ping", "unknown": nested(n)}, 64),
    "id": (lambda n: {"type": "ping", "id": "i" * n}, 64),
    "parameter's name": (
        lambda n: {"type": "execute", "program": f"?a(${'p' * n})", "params": {"p" * n: 1}},
        64,
    ),
    "queries": (lambda n: {"type": "read", "queries": queries(n)}, 1024),
    "query's name": (lambda n: {"type": "read", "queries": queries(1, n)}, 256),
    "expected relations": (
        lambda n: {
            "type": "execute",
            "program": "+a(1)",
            "expect_revision": 1,
            "expect_relations": ["a"] * n,
        },
        4096,
    ),
}


@pytest.mark.parametrize("what", FRAMES)
def test_frame_limit(client, what):
    frame, most = FRAMES[what]
    client.send(frame(most + 1), frame(most))
    refused, taken = client.reply(), client.reply()
    assert refused["code"] == "invalid_request"
    assert str(most) in refused["message"]
    assert taken.get("code") != "invalid_request"


def test_message_of_over_16_mib_closes_the_connection(client):
    client.send('{"type":"ping"}'.ljust(2**24))
    assert client.reply()["type"] == "pong"
    with contextlib.suppress(ConnectionClosedError):
        client.send('{"type":"ping"}'.ljust(2**24 + 1))
    assert client.wait_closed() == 1009


def test_row_too_large_to_send(client):
    client.execute("+s($x)", params={"x": "x" * 4096})
    code, text = refusal(client, program='?s(S), A = replace(S, "x", S)')
    assert (code, "16 MiB" in text) == ("internal", True)


def test_subscriptions(client):
    client.request("subscribe", subscription="many", queries=queries(64))
    code, text = refusal(client, program=".subscribe more ?a(X)")
    assert (code, "ws_max_subscriptions" in text) == ("resource_exhausted", True)


def test_result_rows(client):
    client.execute(numbers(317))
    reply = client.execute("?n(A), n(B)")
    assert (len(reply["rows"]), reply["total_count"], reply["truncated"]) == (100_000, 317**2, True)
    code, text = refusal(client, program=".subscribe s ?n(A), n(B)")
    assert (code, "max_result_rows" in text) == ("resource_exhausted", True)


@pytest.mark.parametrize(
    ("key", "value", "program", "code", "name"),
    [
        ("query_timeout_ms", 50, COUNTING.format(""), "deadline_exceeded", "Deadline"),
        ("max_recursion_iterations", 50, COUNTING.format(""), "validation", None),
        ("max_query_memory_bytes", 2**20, COUNTING.format(""), "resource_exhausted", None),
        ("max_total_query_memory_bytes", 2**20, COUNTING.format(""), "resource_exhausted", None),
        ("max_view_memory_bytes", 2**20, ".subscribe s ?cube(C)", "resource_exhausted", None),
        (
            "max_graph_memory_bytes",
            2**20,
            "-none(0), +big(A, B, C) <- n(A), n(B), n(C)",
            "resource_exhausted",
            None,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and value.islower() and "(" not in value else "",
)
def test_work_limit(start_server, key, value, program, code, name):
    client = start_server({f"storage.performance.{key}": value}).connect()
    client.execute(numbers(70) + "\n+all(A, B, C) <- n(A), n(B), n(C)\n+cube(count<A>) <- all(A, _, _)")
    got, text = refusal(client, program=program)
    assert (got, (name or key) in text) == (code, True), text
    assert client.rows("-n(0)\n?n(X), X < 2") == [[1]]


def test_backups_name(start_server, tmp_path):
    client = start_server({"storage.backup_dir": tmp_path}).connect()
    code, text = refusal(client, program=f".backup {'b' * 129}")
    assert (code, "128" in text) == ("validation", True)
    client.execute(f".backup {'b' * 128}")


def test_graphs(start_server):
    client = start_server({"storage.max_knowledge_graphs": 2}).connect()
    client.execute(".kg create second")
    code, text = refusal(client, program=".kg create third")
    assert (code, "max_knowledge_graphs" in text) == ("resource_exhausted", True)


@pytest.mark.parametrize(("key", "value"), [("interactive.max_queued", 1), ("max_wait_ms", 20)])
def test_waiting_for_a_thread(start_server, key, value):
    server = start_server(
        {"storage.performance.num_threads": 1, f"storage.performance.admission.{key}": value}
    )
    client = server.connect()
    client.execute(numbers(1000))
    for _ in range(6):
        client.start("execute", program="?n(A), n(B), n(C), n(D), A + B + C + D < 0", timeout_ms=300)
    refused = [reply for reply in (client.reply() for _ in range(6)) if reply["code"] == "overloaded"]
    assert refused
    assert key.split(".")[-1] in refused[0]["message"]


def test_message_rates(start_server):
    server = start_server({"http.rate_limit.ws_max_messages_per_sec": 30})
    client, stranger = server.connect(), server.open()
    client.send(*[{"type": "ping"}] * 61)
    limited = [reply for reply in (client.reply() for _ in range(61)) if reply["type"] == "error"]
    assert (limited[0]["code"], "ws_max_messages_per_sec" in limited[0]["message"]) == ("rate_limited", True)

    stranger.send(*[{"type": "ping"}] * 30)
    stranger.wait_closed()
    assert len(stranger.replies) == 21
    assert "Rate limit" in stranger.replies[-1]["message"]


def test_frame_before_login(shared_server):
    stranger = shared_server.open()
    stranger.send({"type": "login", "username": "admin", "password": "x" * 8192})
    assert "8 KiB" in stranger.reply()["message"]


def header(first_byte, length):
    return bytes([first_byte, 0x80 | 126]) + length.to_bytes(2) + bytes(4)


UNFINISHED = {
    "text": header(0x81, 8193) + b" ",
    "binary": header(0x82, 8193) + b" ",
    "fragments": header(0x01, 5000) + b" " * 5000 + b"\x89\x80\0\0\0\0" + header(0x00, 5000) + b" ",
}


@pytest.mark.parametrize("message", UNFINISHED)
@pytest.mark.parametrize("behind_a_login", [False, True])
def test_frame_before_login_is_refused_before_it_has_arrived(shared_server, message, behind_a_login):
    stranger = shared_server.open(source=fresh_address())
    if behind_a_login:
        stranger.send({"type": "login", "username": fresh("u"), "password": "wrong"})
    stranger.wire.socket.sendall(UNFINISHED[message])
    stranger.wait_closed()
    assert [reply["type"] for reply in stranger.replies] == ["auth_error"] * (1 + behind_a_login)
    assert "8 KiB" in stranger.replies[-1]["message"]


@pytest.mark.parametrize("size", [9000, 900_000])
def test_large_frame_may_follow_right_behind_a_login(shared_server, size):
    client = shared_server.open(source=fresh_address())
    login = {"type": "login", "username": "admin", "password": shared_server.password}
    client.send(login, {"type": "execute", "program": ".kg" + " " * size})
    assert [client.reply()["type"] for _ in range(2)] == ["authenticated", "result"]


def test_longest_name_and_password_can_log_in(shared_server, client):
    name, password = fresh("u").ljust(128, "u"), "é" * 512
    client.execute(f".user create {name} {password} admin")
    assert shared_server.connect(login=(name, password)).hello["role"] == "admin"


def refused_upgrade(server, query=None):
    with pytest.raises(UpgradeRefusedError) as refused:
        server.open(query)
    return refused.value


def test_sockets(start_server):
    server = start_server({"http.rate_limit.max_ws_connections": 17})
    strangers = [server.open() for _ in range(16)]
    refused = refused_upgrade(server)
    assert (refused.status, "ws_max_preauth_per_ip" in refused.body) == (429, True)
    strangers[0].authenticate(server.api_key)
    server.connect()
    refused = refused_upgrade(server)
    assert (refused.status, "max_ws_connections" in refused.body) == (503, True)


def test_http_requests_being_read(start_server):
    server = start_server({"http.rate_limit.max_connections": 1})
    with socket.create_connection(("127.0.0.1", server.port)):
        response = server.http("/live")
        assert (response.status, "max_connections" in response.text) == (503, True)
    wait_until(lambda: server.http("/live").status == 200, "the slot to be free")


def test_http_rate(start_server):
    server = start_server({"http.rate_limit.per_ip_max_rps": 2})
    responses = [server.http("/live") for _ in range(8)]
    assert [response.status for response in responses[:2]] == [200, 200]
    assert "per_ip_max_rps" in next(response for response in responses if response.status == 429).text


@pytest.mark.parametrize("headers", [{"X-Long": "x" * 2**15}, {f"X-{i}": "x" for i in range(101)}])
def test_http_head(shared_server, headers):
    response = shared_server.http("/live", headers=headers)
    assert (response.status, "100 headers and 32 KiB" in response.text) == (431, True)


def test_notify_names(shared_server):
    shared_server.connect(notify=joined("r{}", 256, ","))
    refused = refused_upgrade(shared_server, {"notify": joined("r{}", 257, ",")})
    assert (refused.status, "256" in refused.body) == (400, True)


@pytest.mark.parametrize(
    ("key", "value", "code"),
    [
        ("http.ws_auth_timeout_ms", 100, "auth_timeout"),
        ("http.ws_idle_timeout_ms", 100, "idle_timeout"),
        ("http.rate_limit.ws_max_lifetime_secs", 1, "lifetime_exceeded"),
    ],
)
def test_time_limit(start_server, key, value, code):
    server = start_server({key: value})
    client = server.open() if code == "auth_timeout" else server.connect()
    client.wait_closed()
    assert [notice["code"] for notice in client.notices] == [code]


def test_unread_frame(start_server):
    server = start_server({"http.ws_send_timeout_ms": 100})
    slow = server.connect(receive_buffer=4096)
    slow.execute(numbers(300))
    slow.start("execute", program="?n(A), n(B)")
    wait_until(lambda: "ws_send_timeout_ms" in server.log, "the reader to be cut off")
    with pytest.raises(ConnectionClosedError):
        slow.reply()


def test_notifications_kept(start_server):
    server = start_server({"http.rate_limit.notification_buffer_size": 2})
    writer = server.connect()
    for number in range(4):
        writer.execute(f"+a({number})")
        writer.notification()
    assert server.connect(last_seq=1, epoch=writer.hello["stream_epoch"]).notice()["code"] == "replay_gap"


def test_running_out_of_file_descriptors(start_server):
    server = start_server({"storage.persist.max_wal_size_bytes": 20_000})
    client = server.connect()
    agent = Agent(client, "?a(X, _), X = 0")
    most = len(os.listdir(f"/proc/{server.process.pid}/fd")) + 40
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (most, most))

    crowd = []
    with pytest.raises((ConnectionClosedError, UpgradeRefusedError, ConnectionError)):
        crowd.extend(server.connect() for _ in range(most))
    for number in range(100):  # Enough to call for new log files and checkpoints.
        client.execute("+a($n, $pad)", params={"n": number, "pad": "x" * 1000})
    agent.expect([[0, "x" * 1000]])
    client.execute(".compact")
    login = make_user(client, "admin")

    for member in crowd:
        member.close()

    def connects():
        with contextlib.suppress(ConnectionClosedError, UpgradeRefusedError, ConnectionError):
            return server.connect(login=login)

    wait_until(connects, "descriptors to be free").execute(".compact")
    server.kill()
    assert len(server.start().connect().rows("?a(X, _)")) == 100


def test_manual_names_only_keys_that_exist_and_every_limit_among_them():
    keys = re.findall(
        r"^\| `[\w.]*?(\w+)` \|", (ROOT / "docs" / "configuration.md").read_text(), re.MULTILINE
    )
    limits = {key for key in keys if "max_" in key} - {"max_wal_size_bytes"}
    assert limits == set(re.findall(r"`(\w*max_\w+)`", MANUAL))


def test_an_idle_graph_leaves_memory_and_a_damaged_file_of_it_loses_nothing(start_server):
    server = start_server({"storage.unload_idle_after_secs": 1})
    admin = server.connect()
    for graph in ("sound", "damaged"):
        admin.execute(f".kg create {graph}")
        admin.execute(f'+name("{graph}")')
    admin.execute(".kg use default")
    wait_for_metric(server, "knowledge_graphs_loaded", 1)
    assert server.connect(kg="sound").rows("?name(N)") == [["sound"]]

    damaged = max(server.data_dir.glob("*.idle"))
    damaged.write_bytes(damaged.read_bytes().replace(b"damaged", b"dAmaged"))
    for client, program in ((server.connect(kg="damaged"), "?name(N)"), (admin, ".compact")):
        reply = client.request("execute", program=program)
        assert "fails its checksum" in str(reply), reply
    server.restart()
    assert not list(server.data_dir.glob("*.idle"))
    assert server.connect(kg="damaged").rows("?name(N)") == [["damaged"]]
