"""A client cannot tell a follower from a server that runs alone."""

import json
import time

import pytest
from vectors import chosen, share_ids

from kit import BINARY, Agent, RequestFailedError, wait_until
from kit.loads import load_parts, part_counts
from kit.transcript import TRANSCRIPTS, play_script, recording_path


@pytest.mark.parametrize("script", sorted(TRANSCRIPTS.glob("*.iql")), ids=lambda script: script.stem)
def test_a_follower_gives_the_recorded_replies(pair, script):
    assert play_script(pair[1], script) == recording_path(script).read_text(encoding="utf-8")


def test_a_relation_that_is_emptied_keeps_its_declarations_on_a_follower(pair):
    writer, reader = pair[0].connect(), pair[1].connect()
    writer.execute("+doc(id: int, v: vector)\n.key doc(id)")
    writer.execute(".index create near on doc(v) metric l2")
    writer.execute(f"+doc[{', '.join(f'({n}, [{n}.0, 1.0])' for n in range(300))}]")
    wait_until(lambda: len(reader.rows("?doc(I, _)")) == 300, "the rows to arrive")
    watcher = Agent(pair[1].connect(), "?doc(I, _)")
    writer.execute("-doc(I, V) <- doc(I, V)")
    assert len(watcher.delta()["retracted"]) == 300
    told = watcher.client.notification()
    assert (told["operation"], told["count"]) == ("delete", 300)
    for listing in (".catalog", ".key", ".index list"):
        assert reader.rows(listing)[0][:3] == writer.rows(listing)[0][:3]
    writer.execute("+doc(1, [2.0, 2.0])")
    assert len(watcher.delta()["inserted"]) == 1


def test_all_nodes_tell_of_a_commit_alike(pair):
    writer = pair[1].connect()
    watchers = [Agent(node.connect(), "?edge(X, Y)") for node in pair]
    reply = writer.execute("+edge[(1, 2), (2, 3)]")
    for watcher in watchers:
        assert watcher.delta()["revision"] == reply["revision"]
        assert watcher.rows == [[1, 2], [2, 3]]
        told = watcher.client.notification()
        assert (told["relation"], told["operation"], told["count"]) == ("edge", "insert", 2)
        assert told["session_id"] == writer.hello["session_id"]
    assert [node.status()["role"] for node in pair] == ["leader", "follower"]
    assert "entail_cluster_forwarded_total 1\n" in pair[1].http("/metrics/prometheus", pair[1].api_key).text


def test_a_client_reads_its_own_writes_and_those_before_its_login(pair):
    client = pair[1].connect(notify="none")
    for number in range(100):
        client.start("execute", program=f"+seen({number})")
        client.start("execute", program=f"?seen({number})")
        assert [client.reply()["row_count"] for _ in range(2)] == [1, 1]
    other = pair[0].connect()
    for number in range(20):
        other.execute(f".kg create g{number}")
        other.execute("+first(1)")
        with pair[1].connect(f"g{number}") as newcomer:
            assert newcomer.rows("?first(X)") == [[1]]


def test_all_nodes_index_the_same_vector_for_an_id(make_cluster):
    cluster = make_cluster({"cluster.lease_ms": 8000})
    leader, follower = cluster.start(2)
    client = leader.connect()
    expected = share_ids(client)
    assert chosen(follower.connect()) == expected
    client.execute(".compact")
    (newcomer,) = cluster.start(1)
    assert chosen(newcomer.connect()) == expected


def test_a_write_is_sent_with_its_session_and_brings_that_back(pair):
    client = pair[1].connect()
    client.execute('mine("a", [1.0, 2.0], [3.0])')
    client.execute("both(X, N) <- mine(X, _, _), kept(N)")
    client.execute("+kept(1)")
    assert client.rows("+kept(2)\n?both(X, N)") == [["a", 1], ["a", 2]]
    assert client.rows("?mine(X, V, W)") == [["a", [1.0, 2.0], [3.0]]]
    assert client.execute(".kg create fresh")["switched_kg"] == "fresh"
    assert client.rows("?mine(X, V, W)") == []
    client.execute("+kept(3)")
    assert pair[0].connect("fresh").rows("?kept(N)") == [[3]]


def test_a_guard_goes_by_the_followers_revision_and_epoch(pair):
    client = pair[1].connect()
    client.execute("+a(1)\n+b(1)")
    guard = {"expect_revision": client.read({"a": "?a(X)"})["revision"], "expect_relations": ["a"]}
    pair[0].connect().execute("+b(2)")
    client.execute("+a(2)", expect_epoch=client.hello["stream_epoch"], **guard)
    assert client.fails("+a(3)", **guard)["code"] == "precondition_failed"


def test_a_load_and_an_answer_larger_than_a_message_go_whole(pair):
    client = pair[1].connect()
    watcher = Agent(pair[1].connect(), "?size(N)")
    client.execute("+size(count<I>) <- text(I, _)")
    client.request("load_begin", relation="text")
    for start in range(0, 30000, 5000):
        rows = [[number, f"{number:0100}"] for number in range(start, start + 5000)]
        assert client.request("load_rows", rows=rows)["type"] == "load_ack"
    assert client.request("load_commit")["statements"][-1]["inserted"] == 30000
    assert watcher.delta()["inserted"] == [[30000]]
    assert len(client.rows('+text(-1, "")\n?text(I, T)')) == 30001


def test_a_follower_takes_a_load_of_several_parts(pair):
    client = pair[1].connect()
    client.execute('+text(k: int, v: string)\n+text(-1, "")\n+mark(-1)\n+marked(I) <- text(I, _), mark(I)')
    watchers = [Agent(node.connect(), "?marked(I)") for node in pair]
    texts = ("insert", "text", [[number, f"{number:01000}"] for number in range(20_000)])
    error = load_parts(client, ("replace", "mark", []), ("insert", "text", [[1, "a"], [2, 2]]))
    assert (error["code"], error["row"]) == ("validation", 2)
    reply = load_parts(client, texts, ("delete", "text", []), ("replace", "mark", [[1], [19_999]]))
    assert part_counts(reply) == [("insert", 20_000, 0), ("delete", 0, 0), ("update", 2, 1)]
    for watcher in watchers:
        assert watcher.delta()["revision"] == reply["revision"]
        assert sorted(watcher.rows) == [[1], [19_999]]
    assert part_counts(load_parts(client, ("delete", "mark", [[1]]))) == [("delete", 0, 1)]
    assert client.rows("?marked(I)") == [[19_999]]


def test_rights_hold_on_every_node(pair):
    admin = pair[1].connect()
    admin.execute(".user create ada ada-password-1 viewer")
    with pytest.raises(RequestFailedError, match="access_denied"):
        pair[1].connect(login=("ada", "ada-password-1"))
    admin.execute(".kg acl grant default ada viewer")
    ada = pair[1].connect(login=("ada", "ada-password-1"))
    assert ada.fails("+note(1)")["code"] == "access_denied"
    admin.execute(".kg acl grant default ada editor")
    ada.execute("+note(1)")
    admin.execute(".user role ada editor")
    ada.execute(".kg create adas")
    ada.execute("+note(2)")
    pair[0].connect().execute(".user password ada ada-password-2")
    assert ada.notice()["code"] == "credential_revoked"
    again = pair[1].connect("adas", login=("ada", "ada-password-2"))
    assert again.rows("?note(N)") == [[2]]
    admin.execute(".user drop ada")
    assert again.notice()["code"] == "credential_revoked"


@pytest.mark.parametrize(("command", "notice"), [("revoke agent", "revoked"), ("expire agent 1s", "expired")])
def test_a_key_ends_on_every_node(pair, command, notice):
    admin = pair[0].connect()
    made = admin.execute(".apikey create agent")
    key = made["rows"][0][made["columns"].index("api_key")]
    agents = [node.connect(api_key=key) for node in pair]
    agents[1].execute("+note(1)")
    admin.execute(f".apikey {command}")
    assert [agent.notice()["code"] for agent in agents] == [f"credential_{notice}"] * 2


def test_the_leader_learns_when_a_key_was_used_on_a_follower(pair):
    admin = pair[0].connect()
    made = admin.execute(".apikey create agent")
    pair[1].connect(api_key=made["rows"][0][made["columns"].index("api_key")]).close()
    pair[1].stop()

    def last_use():
        listed = admin.execute(".apikey list")
        return next(row for row in listed["rows"] if row[0] == "agent")[
            listed["columns"].index("last_used_at")
        ]

    assert wait_until(last_use, "the key's use to be known")


def test_rows_expire_and_the_clock_ticks_on_a_follower(make_cluster):
    follower = make_cluster({"subscriptions.clock_tick_ms": 50}).start(2)[1]
    client = follower.connect()
    client.execute(
        "+lease(id: int, until: int)\n.expire lease until\n+late(I) <- due(I, T), N = time_now(), N > T"
    )
    leases, late = Agent(client, "?lease(I, U)"), Agent(client, "?late(I)")
    soon = int(time.time() * 1000) + 300
    client.execute(f"+lease[(1, {soon}), (2, {soon * 2})]\n+due(1, {soon})")
    leases.expect([[2, soon * 2]])
    late.expect([[1]])


def test_a_follower_keeps_an_index_through_a_change_of_dimension(pair):
    client = pair[1].connect()
    client.execute("+doc(id: int, v: vector)\n+doc[(1, [1.0, 0.0]), (2, [0.0, 1.0])]")
    client.execute(".index create near on doc(v) metric l2")
    assert client.rows('?hnsw_nearest("near", [0.1, 0.9], 1, Id, _)')[0][3] == 2
    client.execute("-doc(I, V) <- doc(I, V)\n+doc[(0, [1.0, 1.0, 1.0]), (3, [0.0, 0.0, 1.0])]")
    assert client.rows('?hnsw_nearest("near", [0.0, 0.1, 0.9], 1, Id, _)')[0][3] == 3
    client.execute(".rel drop doc")
    assert client.messages(".index list") == ["No indexes."]


def test_a_graph_is_made_on_first_use_and_dropped_on_every_node(make_cluster):
    leader, follower = make_cluster({"storage.auto_create_knowledge_graphs": True}).start(2)
    client = follower.connect("by_login")
    assert client.execute(".kg use by_command")["switched_kg"] == "by_command"
    watcher = Agent(follower.connect("by_login"), "?a(X)")
    admin = leader.connect()
    assert "by_command" in json.dumps(admin.rows(".kg list"))
    admin.execute(".kg drop by_login")
    assert watcher.step()["type"] == "subscription_reset"


def test_types_and_tombstones_bind_on_a_follower_and_once_it_leads(make_cluster):
    cluster = make_cluster()
    leader, follower = cluster.start(2)
    client = follower.connect()
    client.execute("type Id: int(range(1, 9))\n+seat(id: Id, ver: int)\n.key seat(id) version ver")
    client.execute("+seat[(1, 5), (2, 5)]\n-seat(1, 5)")
    leader.connect().execute(".compact")
    client.execute("-seat(2, 5)")
    assert client.rows("+seat[(1, 4), (2, 5), (3, 1)]\n.whatif ?seat(Id, Ver)") == [["+", 3, 1]]
    assert [row[0] for row in client.rows(".catalog")] == ["seat"]
    client.receive_until(lambda: len(client.notifications) >= 2)
    assert {told.get("relation", "seat") for told in client.notifications} == {"seat"}

    leader.stop()
    client = cluster.leader([follower]).connect()
    assert client.rows("+seat[(1, 4), (2, 5), (3, 1)]\n?seat(Id, Ver)") == [[3, 1]]
    assert "takes Id" in client.fails("+seat(10, 1)")["message"]


@pytest.mark.skipif(b"libjemalloc" not in BINARY.read_bytes(), reason="a sanitizer's own memory would count")
def test_a_follower_takes_more_than_its_own_limits_allow(make_cluster):
    cluster = make_cluster({"cluster.lease_ms": 8000})
    [leader] = cluster.start(1)
    follower = cluster.make_node()
    follower.config |= {
        f"storage.performance.{key}": 1_000_000 for key in ("max_memory_bytes", "max_graph_memory_bytes")
    }
    follower.start()
    client = leader.connect()
    client.execute(".kg create late")
    client.execute(f"+k[{', '.join(f'({i})' for i in range(1000))}]")
    client.execute(f'insert doc(I, S) <- k(I), S = concat("{"x" * 4000}", to_string(I))')

    def facts():
        return follower.http("/metrics/prometheus", follower.api_key).text

    wait_until(lambda: 'entail_kg_tuples{kg="late"} 2000\n' in facts(), "the follower to have all facts")
