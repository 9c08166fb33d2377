"""Programs, reads and subscriptions over plain HTTP."""

import json
import re
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import schemathesis
from accounts import make_key
from gates import facts, wait_for_metric
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi import checks
from web import Issuer, keep_alive, post, watch

from kit import ROOT, TIMEOUT_SECS, wait_until

COUNTER = "+hits(page: string, n: int)\n.key hits(page)"
INCREMENT = "-hits(P, N), +hits(P, M) <- hits(P, N), M = N + 1"


def head(server, graph, *lines):
    start = [
        f"POST /v1/graphs/{graph}/execute HTTP/1.1",
        "Host: h",
        f"Authorization: Bearer {server.api_key}",
    ]
    return "\r\n".join([*start, *lines, "", ""]).encode()


def statuses(server, data):
    """Of all the responses to `data`, up to the server's close."""
    with socket.create_connection(("127.0.0.1", server.port), TIMEOUT_SECS) as raw:
        raw.sendall(data)
        with raw.makefile("rb") as received:
            return [int(status) for status in re.findall(rb"^HTTP/1.1 (\d+)", received.read(), re.MULTILINE)]


def test_the_replies_are_those_of_the_websocket(shared_server, client, graph):
    written = post(shared_server, graph, program="+a($x, 1.5)", params={"x": "é\n"})
    assert (written.status, written.json()["statements"][0]["inserted"]) == (200, 1)
    for route, body in [
        ("execute", {"program": "?a(X, Y)"}),
        ("execute", {"program": "?a("}),
        ("read", {"queries": [{"name": "a", "query": "?a(X, _)"}]}),
    ]:
        varies = {"id": None, "execution_time_ms": None, "timing_breakdown": None}
        assert (
            post(shared_server, graph, route=route, **body).json() | varies
            == client.request(route, **body) | varies
        )


def test_a_failure_has_the_status_of_its_code(shared_server, client, graph):
    client.execute("+a(x: int)\n+a(1)")
    viewer = make_key(client, f"role viewer on {graph}")[1]
    for status, where, key, body in [
        (400, graph, None, {"query": "?a(X)"}),
        (401, graph, "0" * 64, {"program": "?a(X)"}),
        (403, graph, viewer, {"program": "+a(2)"}),
        (403, "default", viewer, {"program": "?a(X)"}),
        (404, "missing", None, {"program": "?a(X)"}),
        (412, graph, None, {"program": "+a(2)", "expect_revision": 0}),
        (422, graph, None, {"program": "?a("}),
        (422, graph, None, {"program": '+a(2)\n+a("two")'}),
        (422, graph, None, {"program": ".subscribe s ?a(X)"}),
    ]:
        assert post(shared_server, where, key, **body).status == status, body
    assert shared_server.http(f"/v1/graphs/{graph}/execute", method="POST").status == 401
    assert shared_server.http(f"/v1/graphs/{graph}/execute").headers["Allow"] == "POST, OPTIONS"
    assert client.rows("?a(X)") == [[1]]


def test_requests_share_a_socket_and_no_session(shared_server, client, graph):
    label, key = make_key(client)
    with closing(keep_alive(shared_server.port)) as connection:

        def ask(program, chunked=False):
            body = json.dumps({"program": program}).encode()
            sent = iter([b"\xef\xbb\xbf", body[:5], body[5:]]) if chunked else body
            connection.request(
                "POST", f"/v1/graphs/{graph}/execute", sent, {"Authorization": f"Bearer {key}"}
            )
            response = connection.getresponse()
            return response.status, json.load(response).get("rows")

        assert ask("+a(1)\n?a(X)", chunked=True) == (200, [[1]])
        first = connection.sock
        assert sorted(ask("a(2)\n?a(X)")[1]) == [[1], [2]]
        assert ask("-a(1)\na(2)")[0] == 422  # The + is missing.
        assert ask("?a(")[0] == 422
        assert ask("?a(X)") == (200, [[1]])
        assert connection.sock is first
        client.execute(f".apikey revoke {label}")
        assert ask("?a(X)")[0] == 401


def test_pipelined_requests_are_answered_in_order(shared_server, client, graph):
    bodies = [b'{"program":"+a(1)"}', b'{"program":"?a(X,"}', b'{"program":"?a(X)"}']
    data = b"".join(head(shared_server, graph, "Content-Length: 19") + body for body in bodies)
    last = head(shared_server, graph, "Content-Length: 19", "Connection: close") + bodies[0]
    assert statuses(shared_server, data + last) == [200, 422, 200, 200]


def test_a_large_answer_is_one_document_or_lines(shared_server, client, graph):
    client.execute(facts("n", numbers := range(10_000, 10_300)) + "\n+pair(X, Y) <- n(X), n(Y)")
    whole = post(shared_server, graph, program="?pair(X:asc, Y)").json()["rows"]
    assert whole == [[x, y] for x in numbers for y in numbers]
    lines = post(shared_server, graph, headers={"Accept": "application/x-ndjson"}, program="?pair(X:asc, Y)")
    first, *chunks, last = map(json.loads, lines.text.splitlines())
    assert (first["type"], last["type"]) == ("result_start", "result_end")
    assert [row for chunk in chunks for row in chunk["rows"]] == whole
    capped = post(shared_server, graph, program="+a(1)\n?pair(X, Y), n(Z), Z < 10002")
    assert (capped.status, capped.json()["capped"]) == (422, True)
    assert "revision" in capped.json()


def test_bad_and_slow_bodies_are_refused(start_server, shared_server):
    hasty = start_server({"http.body_timeout_ms": 100})
    assert statuses(hasty, head(hasty, "default", "Content-Length: 9") + b"{") == [408]
    for status, lines, body in [
        (413, [f"Content-Length: {2**24 + 1}"], b""),
        (413, ["Transfer-Encoding: chunked"], b"1000001\r\n" + b" " * (2**24 + 1)),
        (415, ["Content-Length: 2", "Content-Encoding: gzip"], b"{}"),
        (400, ["Content-Length: 2", "Transfer-Encoding: chunked"], b"0\r\n\r\n"),
        (400, ["Transfer-Encoding: chunked"], b"no size\r\n"),
    ]:
        assert statuses(shared_server, head(shared_server, "default", *lines) + body) == [status], lines


def test_origins_and_plain_text_follow_the_rules_of_the_websocket(start_server):
    page = "https://app.example"
    server = start_server({"http.cors_origins": [page], "http.trusted_proxies": ["127.0.0.1"]})
    asks = {"Origin": page, "Access-Control-Request-Method": "POST"}
    asks["Access-Control-Request-Headers"] = "authorization, idempotency-key"
    preflight = server.http("/v1/graphs/default/execute", method="OPTIONS", headers=asks)
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (200, page)
    assert "idempotency-key" in preflight.headers["Access-Control-Allow-Headers"].lower()
    allowed = post(server, "default", headers={"Origin": page}, program="+a(1)")
    assert (allowed.status, allowed.headers["Access-Control-Allow-Origin"]) == (200, page)
    for headers in (
        {"Origin": "https://other.example"},
        {"X-Forwarded-For": "203.0.113.9", "X-Forwarded-Proto": "http"},
    ):
        assert post(server, "default", headers=headers, program="+a(2)").status == 403
        assert (
            server.http("/v1/graphs/default/watch?query=?a(X)", server.api_key, headers=headers).status == 403
        )
    assert server.connect().rows("?a(X)") == [[1]]


def test_a_write_with_an_idempotency_key_is_applied_once(server):
    admin = server.connect()
    for program in (*COUNTER.splitlines(), '+hits("/", 0)'):
        admin.execute(program)
    other = make_key(admin)[1]

    def send(program=INCREMENT, name="one", key=None):
        return post(server, "default", key, headers={"Idempotency-Key": name}, program=program)

    assert send('+hits("/", "many")').status == 422
    with ThreadPoolExecutor(8) as pool:
        replies = [response.json() for response in pool.map(lambda _: send(), range(8))]
    [first] = [reply for reply in replies if "replayed" not in reply]
    for how in (signal.SIGKILL, signal.SIGTERM):
        server.restart(how)
        replies.append(send().json())
        server.connect().execute(".compact")
    for reply in replies:
        assert (reply["revision"], reply["statements"]) == (first["revision"], first["statements"])
    assert send('+hits("/", 9)').status == 409
    assert server.connect().rows("?hits(_, N)") == [["/", 1]]
    assert [send(name="two").status, send(key=other).status] == [200, 200]
    assert server.connect().rows("?hits(_, N)") == [["/", 3]]
    for listing in (".rel", ".catalog", ".key", ".expire"):
        assert "receipts" not in str(server.connect().execute(listing))


def test_an_idempotency_key_outlasts_the_unloading_of_its_graph(start_server):
    server = start_server({"storage.unload_idle_after_secs": 1})
    assert post(server, "default", program=".kg create g").status == 200
    first = post(server, "g", headers={"Idempotency-Key": "k"}, program="+a(1)").json()
    wait_for_metric(server, "knowledge_graphs_loaded", 1)
    again = post(server, "g", headers={"Idempotency-Key": "k"}, program="+a(1)").json()
    assert (again["replayed"], again["revision"]) == (True, first["revision"])


def test_watch_sends_the_frames_of_a_subscription_until_its_key_ends(shared_server, client, graph):
    client.execute('+a[("x", 1), ("y", 2)]')
    label, key = make_key(client)
    events = watch(shared_server.port, graph, key, query="?a($k, N)", params='{"k": "x"}')
    assert next(events)["rows"] == [["x", 1]]
    client.execute('+a[("x", 3), ("y", 4)]')
    delta = next(events)
    assert (delta["type"], delta["seq"], delta["inserted"]) == ("subscription_delta", 1, [["x", 3]])
    client.execute(f".apikey revoke {label}")
    assert [frame["code"] for frame in events] == ["credential_revoked"]


def test_watch_takes_a_token_in_its_url_and_nothing_but_a_query(shared_server, client, graph):
    client.execute('+a("bob")')
    token = Issuer(client, 'reads a(claim("sub"))').token()
    with closing(watch(shared_server.port, graph, query='?a("bob")', access_token=token)) as events:
        assert next(events)["rows"] == [["bob"]]
    path, key = f"/v1/graphs/{graph}/watch?", shared_server.api_key
    assert shared_server.http(f"{path}query=?a(X)&access_token={key}").status == 403
    for query in ("", "query=?a(", "query=?a(X)%0A%2Ba(1)", "query=?a(X)&params={},%22program%22:%22%22"):
        assert shared_server.http(path + query, key).status in (400, 422), query
    assert client.rows("?a(X)") == [["bob"]]
    assert token not in shared_server.log


@pytest.mark.parametrize("route", ["execute", "read", "watch"])
def test_generated_requests_are_answered_as_openapi_says(server, route):
    api = schemathesis.openapi.from_path(ROOT / "docs" / "api" / "openapi.yaml")
    operation = api[f"/graphs/{{graph}}/{route}"]["GET" if route == "watch" else "POST"]
    server.connect().execute('+stock("bolt", 3)')
    seen = set()

    def check(case):
        case.path_parameters = {"graph": "default"}
        response = case.call(
            f"http://127.0.0.1:{server.port}/v1", headers={"Authorization": f"Bearer {server.api_key}"}
        )
        conforms = [
            checks.status_code_conformance,
            checks.content_type_conformance,
            checks.response_schema_conformance,
        ]
        case.validate_response(response, checks=[schemathesis.checks.not_a_server_error, *conforms])
        seen.add(response.status_code)

    for mode in schemathesis.GenerationMode:
        quickly = settings(
            max_examples=20,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            database=None,
            suppress_health_check=list(HealthCheck),
        )
        quickly(given(operation.as_strategy(generation_mode=mode))(lambda case: check(case)))()
    if route != "watch":
        check(
            operation.Case(
                body=operation.definition.raw["requestBody"]["content"]["application/json"]["example"]
            )
        )
        assert 200 in seen
    assert seen & {400, 422}


def test_the_documented_nginx_passes_everything(start_server, tmp_path):
    server = start_server({"http.trusted_proxies": ["127.0.0.1"]})
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = re.search("```nginx\n(.*?)```", (ROOT / "docs" / "access.md").read_text(), re.DOTALL)[1]
    site = re.sub(r"ssl_certificate.*", "", site).replace("443 ssl", f"127.0.0.1:{port}")
    folders = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        "daemon off; master_process off; pid pid; events {} "
        f"http {{ access_log off; {folders} {site.replace(':8080', f':{server.port}')} }}"
    )
    command = ["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as nginx:
        try:
            wait_until((tmp_path / "pid").exists, "nginx to listen")
            direct, server.url = server.url, f"ws://127.0.0.1:{port}/ws"
            own = {"Origin": f"http://127.0.0.1:{port}"}
            server.connect(headers=own).execute("+a(1)")
            with closing(watch(port, "default", server.api_key, query="?a(X)")) as events:
                assert next(events)["rows"] == [[1]]
                path, body = "/v1/graphs/default/execute", b'{"program": "+a(2)"}' + b" " * 2**21
                assert server.http(path, server.api_key, method="POST", headers=own, body=body).status == 200
                assert next(events)["inserted"] == [[2]]
            assert (
                post(server, "default", headers={"Origin": "https://other.example"}, program="?a(X)").status
                == 403
            )
            server.url = direct
        finally:
            nginx.terminate()
