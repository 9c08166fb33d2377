"""The HTTP routes, and the API's documents held against what the server really sends."""

import json
import re
import socket

import jsonschema
import pytest
import yaml
from gates import (
    CATCH_UP,
    FALL_BEHIND,
    LAGGARD,
    LAGGARD_RULES,
    PAD,
    WIDE,
    cancel,
    execute,
    load_gates,
    metric,
    wait_for_metric,
)

from kit import ROOT, Agent, StartFailedError, wait_until

METRICS = """uptime_seconds queries_total memory_usage_bytes query_memory_bytes query_parse_seconds
query_optimize_seconds query_execute_seconds query_total_seconds knowledge_graphs relations_total views_total
tuples_total kg_relations kg_tuples kg_views kg_sessions sessions_total sessions_clean sessions_dirty
ephemeral_facts ephemeral_rules subscriptions_active subscription_views subscription_evaluations_total
wal_size_bytes store_read_only ws_connections ws_connections_unauthenticated ws_send_timeouts_total
ws_errors_total ws_notices_total http_responses_total auth_failures_total rejections_total commit_seconds
sync_seconds write_to_delta_seconds lagging_views view_rows"""


def document(server, name):
    response = server.http(f"/api/{name}.yaml")
    assert response.headers["Content-Type"] == "text/yaml; charset=utf-8"
    assert response.text == (ROOT / "docs" / "api" / f"{name}.yaml").read_text()
    return yaml.safe_load(response.text)


def closed(schema):
    """The schema, allowing no field that it does not describe."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    copy = {key: closed(value) for key, value in schema.items()}
    return copy | {"additionalProperties": False} if "properties" in copy else copy


def validate(value, schema, whole):
    jsonschema.Draft202012Validator(closed(schema | {"components": whole["components"]})).validate(value)


def test_every_route_for_operators_answers_as_openapi_says(shared_server):
    api = document(shared_server, "openapi")
    failure = api["components"]["responses"]["Failure"]["content"]["application/json"]["schema"]
    version = shared_server.http("/health").json()["data"]["version"]
    for prefix in ("", "/v1"):
        for path, route in api["paths"].items():
            if path.startswith("/graphs/"):
                continue
            bare = shared_server.http(prefix + path)
            assert bare.headers["X-API-Version"] == f"v{version}"
            assert bare.status == (400 if path == "/ws" else 401 if "security" in route["get"] else 200)
            if bare.status != 200:
                validate(bare.json(), failure, api)
            if path == "/ws":
                continue
            response = shared_server.http(prefix + path, shared_server.api_key)
            content = route["get"]["responses"][str(response.status)].get("content", {})
            assert bool(response.text) == bool(content)
            for kind, described in content.items():
                assert response.headers.get_content_type() == kind
                validate(response.json() if "json" in kind else response.text, described["schema"], api)


def test_asyncapi_describes_every_frame_and_nothing_else(start_server):
    server = start_server({"storage.performance.max_result_rows": 250})
    api = document(server, "asyncapi")
    client, guest, sent = server.open({"last_seq": 9}), server.open(), []
    group = [{"name": "wide", "query": WIDE}, {"name": "a", "query": "?a(X)"}]

    def ask(frame):
        sent.append(frame)
        client.send(frame)
        client.reply()

    ask({"type": "login", "username": "admin", "password": "wrong"})
    ask({"type": "authenticate", "api_key": server.api_key})
    guest.authenticate(server.api_key)
    guest.execute(".kg create other")
    ask(execute(".kg use other"))
    load_gates(client)
    ask(execute("+a($p)\n+r(X) <- a(X)\n+gone(1)", "write", params={"p": {"int": "1"}}, timeout_ms=60_000))
    ask(execute("+a(2)", expect_revision=0, expect_relations=["a"], expect_epoch="stale"))
    for program in ("?(", "a(5)", "?a(X)", ".rel drop gone", ".rule def x\n.kg", WIDE):
        ask(execute(program))
    ask({"type": "read", "queries": group[1:], "timings": True})
    client.execute(LAGGARD_RULES)
    ask(execute(f".subscribe late {LAGGARD}", report_lag=True))
    for change in (FALL_BEHIND, CATCH_UP):
        client.execute(change)
        client.push("late")
    ask({"type": "subscribe", "subscription": "group", "queries": group})
    ask({"type": "ping"})
    ask(cancel("nobody"))
    for rows in ([[1, {"float": 2}]], [[1], []]):
        ask({"type": "load_begin", "relation": "loaded", "replace": True})
        ask({"type": "load_rows", "rows": rows})
        ask({"type": "load_commit", "dry_run": True})
    ask({"type": "load_begin"})
    ask({"type": "load_part", "relation": "loaded", "mode": "delete"})
    ask({"type": "load_abort"})
    agent = Agent(client, WIDE)
    for change in ("+a(3)", "+digit(-1)", f'-pad("{PAD}")'):
        client.execute(change)
        client.push("group")
    client.execute("+pad[(1), (2)]")
    agent.follow_until(lambda: agent.errors)
    client.receive_until(lambda: "schema_change" in {note["type"] for note in client.notifications})
    server.connect().execute(".kg drop other")
    client.wait_closed()

    for operation, frames in (("publish", sent), ("subscribe", client.frames)):
        listed = api["channels"]["/ws"][operation]["message"]["oneOf"]
        assert {frame["type"] for frame in frames} == {ref["$ref"].rpartition("/")[2] for ref in listed}
        for frame in frames:
            validate(frame, api["components"]["messages"][frame["type"]]["payload"], api)


def test_manuals_conversation(server):
    manual = (ROOT / "docs" / "protocol.md").read_text()
    client = server.open({"notify": "none"})
    lines = re.findall(r"^([<>]) (\{.*)$", manual.replace("YOUR_KEY", server.api_key), re.MULTILINE)
    assert len(lines) > 10

    def shown_part(real, shown):
        return (
            {key: shown_part(real[key], part) for key, part in shown.items()}
            if isinstance(shown, dict)
            else real
        )

    for direction, text in lines:
        if direction == ">":
            client.send(text)
        else:
            assert shown_part(client.receive(), json.loads(text)) == json.loads(text)
    page = server.http("/api/ws-docs").text
    assert "<h2>Subscriptions</h2>" in page
    assert ".subscribe &lt;name&gt;" in page
    assert '.md"' not in page and ".md#" not in page and "<a>guard</a>" in page


@pytest.mark.parametrize(
    "path", ["/v1", "/health/x", "/replication/stream", "/sessions/1/ws", "/../etc/passwd"]
)
def test_other_paths_are_not_found(shared_server, path):
    response = shared_server.http(path, shared_server.api_key)
    assert (response.status, response.json()["error"]["code"]) == (404, "NOT_FOUND")


def test_metrics_need_an_admins_key(shared_server, client, graph):
    scoped = client.rows(f".apikey create {graph} role viewer on {graph}")[0][1]
    statuses = [
        shared_server.http("/metrics", key).status for key in ("wrong", scoped, shared_server.api_key)
    ]
    assert statuses == [401, 403, 200]
    assert shared_server.http("/replication/status", scoped).status == 200


def test_metrics_count_what_happened(server):
    client = server.connect()
    client.execute("+a[(1), (2)]\n+r(X) <- a(X)")
    client.execute("mine(1)")
    agent = Agent(client, "?r(X)")
    client.execute("+a(3)")
    agent.delta()
    client.fails("?(")
    server.open().request("authenticate", api_key="wrong")
    for name, value in {
        "tuples_total": 3,
        'kg_tuples{kg="default"}': 3,
        "views_total": 1,
        "sessions_dirty": 1,
        "ephemeral_facts": 1,
        "subscriptions_active": 1,
        "ws_connections": 2,
        "ws_connections_unauthenticated": 1,
        'ws_errors_total{code="validation"}': 1,
        'auth_failures_total{method="api_key"}': 1,
        'http_responses_total{code="101"}': 2,
        'write_to_delta_seconds_bucket{le="+Inf"}': 1,
    }.items():
        wait_for_metric(server, name, value)
    assert metric(server, "sync_seconds_count") >= 2
    data = server.http("/metrics", server.api_key).json()["data"]
    assert (data["knowledge_graphs"], data["relations"], data["sessions"]["total"]) == (1, 1, 1)

    response = server.http("/metrics/prometheus", server.api_key)
    assert response.headers["Content-Type"] == "text/plain; version=0.0.4; charset=utf-8"
    declared = re.findall(r"^# TYPE entail_(\w+) ", response.text, re.MULTILINE)
    assert set(METRICS.split()) <= set(declared)
    assert len(declared) == len(set(declared))
    for line in response.text.splitlines():
        assert re.fullmatch(r'# (HELP|TYPE) entail_\w+ .+|entail_\w+(\{\w+="[^"]+"\})? [\d.]+', line)


def test_requests_are_limited_by_address(start_server):
    server = start_server({"http.rate_limit.per_ip_max_rps": 3})
    assert 429 in [server.http("/live").status for _ in range(20)]
    server.open(source="127.0.0.2")
    wait_until(lambda: server.http("/live").status == 200, "the next second")


def test_requests_being_served_are_limited(start_server):
    server = start_server({"http.rate_limit.max_connections": 1})
    client = server.connect()
    with socket.create_connection(("127.0.0.1", server.port)):
        assert server.http("/live").status == 503
        client.ping()
    wait_until(lambda: server.http("/live").status == 200, "the slot to be free")


def test_preflight_is_allowed_for_a_listed_origin_only(start_server):
    server = start_server({"http.cors_origins": ["https://app.example"]})
    for origin, allowed in [("https://app.example", "authorization"), ("https://other.example", None)]:
        headers = {"Origin": origin, "Access-Control-Request-Headers": "authorization"}
        response = server.http("/metrics", method="OPTIONS", headers=headers)
        assert response.headers["Access-Control-Allow-Headers"] == allowed


def test_port_in_use_stops_the_start(shared_server, make_server):
    with pytest.raises(StartFailedError) as failed:
        make_server(args=["--port", str(shared_server.port)]).start()
    assert f"port {shared_server.port}: address already in use" in failed.value.log
