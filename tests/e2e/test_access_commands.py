"""The replies of `.user`, `.apikey` and `.kg acl`, to the byte."""

import re
import time

import pytest
from accounts import fresh, listed_keys, make_key, make_user, try_key, try_login
from commandline import entail, environment

from kit import ROOT


def now_ms():
    return time.time_ns() // 1_000_000


def test_user_commands(server):
    admin = server.connect()
    assert admin.messages(".user create zoe password Editor") == ["User 'zoe' created with role 'editor'."]
    assert admin.messages(".USER Create bob password VIEWER") == ["User 'bob' created with role 'viewer'."]
    listing = admin.execute(".user list")
    assert listing["columns"] == ["username", "role"]
    assert listing["rows"] == [["admin", "admin"], ["bob", "viewer"], ["zoe", "editor"]]
    assert admin.messages(".user password zoe other-one") == ["Password updated for 'zoe'."]
    assert admin.messages(".user role zoe admin") == ["Role updated to 'admin' for 'zoe'."]
    assert admin.messages(".user drop bob") == ["User 'bob' dropped."]
    assert admin.rows(".user list") == [["admin", "admin"], ["zoe", "admin"]]
    assert server.connect(login=("zoe", "other-one")).hello["role"] == "admin"


@pytest.mark.parametrize("text", ['a"),+user("x', "$p0", "é\\n//x/*", "%s%n", "(["])
def test_names_and_passwords_stay_text(client, connect, graph, text):
    name = fresh("u") + text
    client.execute(f".user create {name} longer-x{text} viewer")
    assert [name, "viewer"] in client.rows(".user list")
    client.execute(f".user role {name} admin")
    assert connect(login=(name, f"longer-x{text}")).hello["knowledge_graph"] == graph
    client.execute(f".user drop {name}")


def test_password_may_be_a_parameter_and_needs_eight_characters(client, connect):
    name = fresh("u")
    client.execute(f".user create {name} $p admin", params={"p": 'correct "horse" // battery'})
    connect(login=(name, 'correct "horse" // battery'))
    for program, params, words in [
        (f".user password {name} $p", {"p": "é" * 7}, "at least 8 characters"),
        (f".user password {name} seven77", {}, "at least 8 characters"),
        (f".user create {name}2 seven77 viewer", {}, "at least 8 characters"),
        (f".user password {name} $forgotten", {}, "parameter that was not given"),
        (f".user password {name} $p", {"p": 12345678}, "must be a string"),
        (f".user password {name} $p", {"p": "long enough\0 and more"}, "U+0000"),
        (".user password $p long-enough", {"p": name}, "only the password"),
    ]:
        assert words in str(client.fails(program, params=params)), program
    client.execute(f".user password {name} $p", params={"p": "$8 chars"})
    connect(login=(name, "$8 chars"))


def test_command_line_gives_a_password_from_a_variable(server, tmp_path):
    env = environment(server, WORDS="a few plain words")
    entail("run", "--param-env", "p=WORDS", cwd=tmp_path, env=env, stdin=".user create ann $p admin")
    server.connect(login=("ann", "a few plain words"))


def test_key_for_metrics_reads_them_and_nothing_else(server):
    admin = server.connect()
    owner = make_user(admin, "admin")
    label, key = make_key(server.connect(login=owner), "30d for metrics")
    server.restart()
    admin = server.connect()
    assert listed_keys(admin)[label]["scope"] == "metrics"
    assert [server.http(path, key).status for path in ("/metrics", "/metrics/prometheus")] == [200, 200]
    assert [try_key(server, key, graph)["code"] for graph in ("default", "_internal")] == [
        "access_denied"
    ] * 2
    admin.execute(f".user role {owner[0]} editor")
    assert server.http("/metrics", key).status == 403
    admin.execute(f".apikey revoke {label}")
    assert server.http("/metrics", key).status == 401


def test_key_commands(client, connect, graph):
    label, start = fresh("k"), now_ms()
    created = client.execute(f".apikey create {label}")
    assert created["columns"] == ["label", "api_key", "expires_at"]
    [[shown, key, expires_at]] = created["rows"]
    assert (shown, expires_at) == (label, None)
    assert re.fullmatch("[0-9a-f]{64}", key)

    listing = client.execute(".apikey list")
    assert " ".join(listing["columns"]) == "label owner created_at expires_at last_used_at status scope"
    assert key not in str(listing)
    [row] = [row for row in listing["rows"] if row[0] == label]
    assert start <= row[2] <= now_ms()
    assert row == [label, "admin", row[2], None, None, "active", None]

    assert connect(api_key=key).hello["role"] == "admin"
    assert row[2] <= listed_keys(client)[label]["last_used_at"] <= now_ms()

    assert client.messages(f".apikey expire {label} 2h") == [f"API key '{label}' expires in 2h."]
    assert client.fails(f".apikey expire {label} 3h")["code"] == "validation"
    assert start <= listed_keys(client)[label]["expires_at"] - 7_200_000 <= now_ms()
    assert client.messages(f".apikey expire {label} 0s") == [f"API key '{label}' expired."]
    assert listed_keys(client)[label]["status"] == "expired"
    assert client.messages(f".apikey revoke {label}") == [f"API key '{label}' revoked."]
    assert label not in listed_keys(client)


def test_http_request_counts_as_a_use(shared_server, client):
    label, key = make_key(client)
    assert shared_server.http("/metrics", key).status == 200
    assert listed_keys(client)[label]["last_used_at"] is not None


@pytest.mark.parametrize(
    ("options", "ttl_ms", "scope"),
    [
        ("90000ms", 90_000, None),
        ("90s", 90_000, None),
        ("5m", 300_000, None),
        ("role viewer on {g}", None, "viewer on {g}"),
        ("2h role Writer on {g} relations b, a,b , c", 7_200_000, "writer on {g} (relations a, b, c)"),
        ("role decider on {g} relations a 3d", 259_200_000, "decider on {g} (relations a)"),
    ],
)
def test_ttl_and_scope_in_either_order(client, graph, options, ttl_ms, scope):
    start = now_ms()
    [[label, _, expires_at]] = client.rows(f".apikey create {fresh('k')} {options.format(g=graph)}")
    assert expires_at is None if ttl_ms is None else start <= expires_at - ttl_ms <= now_ms()
    listed = listed_keys(client)[label]
    assert (listed["expires_at"], listed["scope"]) == (expires_at, scope and scope.format(g=graph))


def test_grant_commands(client, graph):
    ann, bob = sorted(make_user(client)[0] for _ in range(2))
    nobody = [f"No ACL entries for '{graph}'. Admins have implicit owner access."]
    assert client.messages(".kg acl list") == nobody
    assert client.messages(f".kg acl grant {graph} {bob} OWNER") == [
        f"Granted 'owner' access on '{graph}' to '{bob}'."
    ]
    client.execute(f".kg acl grant {graph} {ann} writer relations b, a")
    assert client.messages(f".kg acl list {graph}") == [
        f"ACL entries for '{graph}':\n  {ann}: writer (relations a, b)\n  {bob}: owner"
    ]
    client.execute(f".kg acl grant {graph} {ann} writer")
    assert client.messages(f".kg acl revoke {graph} {bob}") == [f"Revoked access on '{graph}' from '{bob}'."]
    assert client.messages(".kg acl list") == [f"ACL entries for '{graph}':\n  {ann}: writer"]
    client.execute(f".user drop {ann}")
    client.execute(f".user create {ann} once-again viewer")
    assert client.messages(".kg acl list") == nobody


REFUSALS = {
    "conflict": [".user create {u} password viewer", ".apikey create {k}"],
    "not_found": [
        ".user password nobody password",
        ".user role nobody viewer",
        ".user drop nobody",
        ".apikey expire nothing 1s",
        ".apikey revoke nothing",
        ".apikey create new role viewer on nowhere",
        ".kg acl list nowhere",
        ".kg acl grant nowhere {u} viewer",
        ".kg acl grant {g} nobody viewer",
        ".kg acl revoke {g} {u}",
    ],
    "validation": [
        ".user create new password owner",
        ".user create new password",
        ".user create new\x01 password viewer",
        ".user role admin viewer",
        ".user drop admin",
        *(
            f".apikey create new {ttl}"
            for ttl in ("5", "h", "1.5h", "-1s", "1w", "0s", "1h 2h", "9" * 30 + "d")
        ),
        ".apikey create new role owner on {g}",
        ".apikey create new role admin on {g}",
        ".apikey create new role viewer",
        ".apikey create new role decider on {g}",
        ".apikey expire {k} soon",
        ".kg acl grant {g} {u} admin",
        ".kg acl grant {g} {u} decider",
        *(f".kg acl grant {{g}} {{u}} {role} relations a" for role in ("viewer", "editor", "owner")),
        *(
            f".kg acl grant {{g}} {{u}} writer relations {names}"
            for names in ("", "a,", "a b", ",a", "A", "a;b")
        ),
        ".kg acl grant {g} {u} writer a",
    ],
    "unsupported": [".user list\n.user list", "+r(1)\n.apikey create new", "?r(X)\n.kg acl list"],
}


def test_refusals_have_their_code_and_change_nothing(client, graph):
    names = {"u": make_user(client)[0], "k": make_key(client)[0], "g": graph}

    def state():
        return [client.rows(listing) for listing in (".user list", ".apikey list", ".kg acl list", "?r(X)")]

    before = state()
    for code, commands in REFUSALS.items():
        for command in commands:
            assert client.fails(command.format(**names))["code"] == code, command
    assert state() == before


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_secrets_reach_no_log_and_no_error(start_server, log_format):
    server = start_server(
        {"logging.level": "trace", "logging.format": log_format, "storage.performance.slow_query_log_ms": 1}
    )
    admin = server.connect(login=("admin", server.password))
    admin.execute(".user create ann SECRET-1 admin")
    admin.execute(".user password ann SECRET-2")
    admin.execute("+r($p)", params={"p": "SECRET3"})
    _, key = make_key(admin)
    server.connect(api_key=key)
    server.http("/metrics", "SECRET4")
    replies = [
        admin.request("execute", program=program)
        for program in (
            ".user create bob viewer SECRET",
            ".user create bob SECRET",
            ".user create bob SECRET SECRET viewer",
            ".user password SECRET ann",
            ".user SECRET",
            ".usr create bob SECRET viewer",
            ".user create bob SECRET viewer\n+r(",
            "+r(1)\n.user create bob SECRET viewer",
            ".apikey revoke SECRET",
            ".apikey create k SECRET",
        )
    ]
    replies += [try_login(server, "ann", "SECRET5"), server.open().request("authenticate", api_key="SECRET6")]
    assert all(reply["type"] != "result" or reply["errors"] for reply in replies)
    server.stop()
    for secret in ("SECRET", key, server.password, server.api_key):
        assert secret not in server.log
        assert secret not in str(replies)


def test_manuals_example(server):
    manual = (ROOT / "docs" / "access.md").read_text()
    examples = re.findall("```iql\n(.*?)```", manual, re.DOTALL)
    admin = server.connect()
    keys = {row[0]: row[1] for example in examples for row in admin.rows(example) if len(row) == 3}
    server.connect("shop", login=("ann", "correct-horse")).execute("+order(1)\n+note(1)")
    assert server.connect("shop", api_key=keys["picker"]).rows("+picked(1)\n?order(X)") == [[1]]
    bob = server.connect("drive", api_key=keys["bob"])
    verdicts = re.findall(r"^\| `(\?.*)` \| (allowed|refused)", manual, re.MULTILINE)
    assert len(verdicts) == 6
    for query, verdict in verdicts:
        assert bob.request("execute", program=query).get("code") == {"refused": "access_denied"}.get(verdict)
