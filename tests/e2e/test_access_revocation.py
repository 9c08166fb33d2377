"""The fence behind a credential that has ended, and the loss of a grant."""

import json
import time

import pytest
from accounts import assert_ended, listed_keys, make_key, make_user, try_key, try_login

from kit import Agent, ConnectionClosedError, wait_until

ENDLESS = "n(0)\nn(Y) <- n(X), Y = X + 1\n?n(X), X < 0"


@pytest.mark.parametrize(
    ("command", "ended", "code"),
    [
        (".apikey revoke {label}", {"key"}, "credential_revoked"),
        (".apikey expire {label} 0s", {"key"}, "credential_expired"),
        (".user password {name} now-changed", {"password"}, "credential_revoked"),
        (".user drop {name}", {"key", "other key", "password"}, "credential_revoked"),
        (".user role {name} editor", set(), None),
    ],
)
def test_event_ends_just_its_own_credentials(shared_server, client, connect, graph, command, ended, code):
    name, password = make_user(client, "admin", "viewer")
    connections = {"password": connect(login=(name, password))}
    label, key = make_key(connections["password"])
    connections["key"] = connect(api_key=key)
    connections["other key"] = connect(api_key=make_key(connections["password"])[1])
    agents = {kind: Agent(connection, "?a(X)") for kind, connection in connections.items()}

    client.execute(command.format(label=label, name=name))
    client.execute("+a(1)")
    for kind, connection in connections.items():
        if kind in ended:
            assert_ended(connection, code)
            assert not connection.pushes[agents[kind].name]
            assert not connection.notifications
        else:
            agents[kind].expect([[1]])
            assert not connection.notices
    assert (try_key(shared_server, key, graph)["type"] == "auth_error") == ("key" in ended)
    assert (try_login(shared_server, name, password, graph)["type"] == "auth_error") == ("password" in ended)
    assert (shared_server.http("/metrics", key).status == 401) == ("key" in ended)
    assert (label in listed_keys(client)) == (" revoke " not in command and " drop " not in command)


def test_idle_connection_ends_when_its_key_expires(shared_server, client, connect):
    label, key = make_key(client, "1h")
    idle = connect(api_key=key)
    client.execute(f".apikey expire {label} 200ms")
    assert_ended(idle, "credential_expired")
    assert time.time() * 1000 >= listed_keys(client)[label]["expires_at"]
    assert try_key(shared_server, key)["message"] == "API key expired"


def test_expiry_holds_from_its_instant(client, connect):
    label, key = make_key(client)
    late = connect(api_key=key)
    client.execute(f".apikey expire {label} 20ms")
    wait_until(lambda: listed_keys(client)[label]["status"] == "expired", "the key to expire")
    late.start("execute", program="+late(1)")
    assert_ended(late, "credential_expired")
    assert client.rows("?late(X)") == []


def test_running_request_is_withheld_and_those_behind_it_never_run(client, connect):
    label, key = make_key(client)
    doomed, watcher = connect(api_key=key), Agent(client, "?done(X)")
    doomed.send(*({"type": "execute", "program": text} for text in ("+done(1)", ENDLESS, "+done(2)")))
    assert doomed.reply()["type"] == "result"
    client.execute(f".apikey revoke {label}")
    assert_ended(doomed)
    assert not doomed.replies
    client.execute("+done(3)")
    watcher.expect([[1], [3]])


def test_revoking_ones_own_key_gets_the_notice_and_no_reply(client, connect):
    label, key = make_key(client)
    own = connect(api_key=key)
    own.start("execute", program=f".apikey revoke {label}")
    assert_ended(own)
    assert not own.replies


def test_frames_queued_for_a_slow_reader_are_not_sent(client, connect):
    label, key = make_key(client)
    client.execute("+n[" + ", ".join(map(str, range(150))) + "]\n+pad($text)", params={"text": "x" * 1000})
    slow = connect(api_key=key, receive_buffer=4096)
    slow.start("execute", program="?n(A), n(B), pad(P)")  # 22 MB, far more than the kernel holds.
    assert slow.receive()["type"] == "result_start"
    client.execute(f".apikey revoke {label}")
    with pytest.raises(ConnectionClosedError):
        slow.reply()
    assert sum(map(len, slow.texts)) < 11_000_000
    assert json.loads(slow.texts[-1])["code"] == "credential_revoked"


def test_new_user_of_an_old_name_revives_nothing(shared_server, client, connect, graph):
    name, password = make_user(client, "admin")
    _, key = make_key(connect(login=(name, password)))
    client.execute(f".user drop {name}")
    client.execute(f".user create {name} {password} admin")
    assert try_key(shared_server, key, graph)["message"] == "Invalid API key"


def test_lost_grant_stops_pushes_and_a_new_one_resumes_them(client, connect, graph):
    login = make_user(client, grant="viewer")
    user = connect(login=login)
    agent = Agent(user, "?a(X)")
    client.execute("+a(1)")
    agent.expect([[1]])
    assert user.notification()["relation"] == "a"

    client.execute(f".kg acl revoke {graph} {login[0]}")
    client.execute("+a(2)\n-a(1)\n+hidden(1)")
    error = agent.step()
    assert (error["type"], error["code"]) == ("subscription_error", "access_denied")
    while client.notification()["relation"] != "hidden":  # Access is checked when a notification is sent.
        continue
    user.ping()
    assert not user.notifications

    client.execute(f".kg acl grant {graph} {login[0]} viewer")
    client.execute("+a(3)")
    agent.expect([[2], [3]])  # The agent fails on a gap in seq.
    assert user.notification()["relation"] == "a"
    assert "hidden" not in "".join(user.texts)


def test_demoted_admin_stops_hearing_of_graphs(client, connect, graph):
    login = make_user(client, "admin", "viewer")
    user = connect(login=login)
    client.execute(f".kg create {graph}_seen")
    while user.notification()["knowledge_graph"] != f"{graph}_seen":
        continue
    client.execute(f".user role {login[0]} viewer")
    client.execute(f".kg create {graph}_unseen")
    connect().execute("+marker(1)")
    assert user.notification()["relation"] == "marker"


def test_replay_shows_only_the_graph_that_may_be_read(shared_server, client, connect, graph):
    login = make_user(client, grant="viewer")
    client.execute("+first(1)")
    cursor = client.notification()["seq"]
    shared_server.connect().execute(f".kg create {graph}_other")
    shared_server.connect(f"{graph}_other").execute("+hidden(1)")
    client.execute("+second(1)")
    resumed = connect(login=login, last_seq=cursor, epoch=client.hello["stream_epoch"])
    assert resumed.notification()["relation"] == "second"
