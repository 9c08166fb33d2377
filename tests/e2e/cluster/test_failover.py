"""One fault at a time, and what a client sees of it."""

import shutil
import signal
import socket
import time

import pytest

from kit import Agent, UpgradeRefusedError, wait_until
from kit.relay import Relay


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_follower_takes_over_with_keys_expiry_and_guards(make_cluster, how):
    cluster = make_cluster()
    leader, follower = cluster.start(2)
    client = follower.connect()
    soon = int(time.time() * 1000) + 1000
    client.execute(
        "+stock(count: int, part: string)\n.key stock(part)\n+hold(until: int)\n.expire hold until"
    )
    before = client.execute(f'+stock(1, "bolt")\n+hold({soon})\n+other(1)')["revision"]
    client.execute("+other(2)")
    stock, holds = Agent(client, "?stock(N, P)"), Agent(client, "?hold(U)")
    leader.stop(how)
    assert cluster.leader() is follower
    after = client.execute('+stock(2, "bolt")', expect_revision=before, expect_relations=["stock"])[
        "revision"
    ]
    assert after > before
    assert (
        client.fails("+other(3)", expect_revision=before, expect_relations=["other"])["code"]
        == "precondition_failed"
    )
    stock.expect([[2, "bolt"]])
    holds.expect([])
    assert leader.start().connect().rows("?stock(N, P)") == [[2, "bolt"]]


@pytest.mark.parametrize("program", ["+owner(2)", "+gone(1)"], ids=["a change", "what seems none"])
def test_a_deposed_leader_acknowledges_nothing_that_is_not_so(make_cluster, program):
    cluster = make_cluster(relay=Relay)
    old, new = cluster.start(2)
    stale = old.connect()
    stale.execute("+gone(1)")
    for relay in old.relays:
        relay.to_client.clear()
    old.pause()
    cluster.leader([new])
    fresh = new.connect()
    fresh.execute("-gone(1)")
    stale.start("execute", program=program)
    old.resume()
    time.sleep(0.2)  # It cannot have heard of the new leader, and sends the write.
    old.reconnect()
    assert stale.reply()["code"] == "overloaded"
    assert fresh.rows("?owner(X)") == fresh.rows("?gone(X)") == []
    stale.execute(program)
    assert [stale.rows("?owner(X)"), stale.rows("?gone(X)")] in ([[[2]], []], [[], [[1]]])


def test_a_commit_whose_acknowledgement_is_lost_is_found(make_cluster):
    (node,) = make_cluster(relay=Relay).start(1)
    client = node.connect()
    node.relays[0].to_client.clear()
    client.start("execute", program="+once(1)")
    time.sleep(1.5)  # Past the wait for one acknowledgement.
    node.reconnect()
    assert client.reply()["statements"][0]["inserted"] == 1
    node.restart()
    assert node.connect().rows("?once(X)") == [[1]]


def test_a_commit_that_cannot_be_resolved_is_unknown_and_then_shows(make_cluster):
    (node,) = make_cluster({"cluster.max_silence_ms": 60000}, relay=Relay).start(1)
    client = node.connect()
    client.execute("+other(1)")
    watcher = Agent(client, "?once(X)")
    node.relays[0].to_client.clear()
    assert client.fails("+once(1)")["code"] == "outcome_unknown"
    assert client.rows("?once(X)") == []
    node.reconnect()
    watcher.expect([[1]])
    client.execute("+once(2)")


def test_a_write_that_a_silent_leader_has_is_unknown(make_cluster):
    leader, follower = make_cluster().start(2)
    client = follower.connect()
    leader.pause()
    assert client.fails("+first(1)")["code"] == "outcome_unknown"
    client.execute("+second(1)")


def test_a_write_that_waits_for_a_leader_can_be_cancelled(make_cluster):
    leader, follower = make_cluster({"cluster.lease_ms": 8000}, relay=Relay).start(2)
    client = follower.connect()
    follower.cut_off()
    wait_until(lambda: not follower.status()["connected"], "the connection to be given up")
    target = client.start("execute", program="+never(1)")
    client.start("cancel", target=target)
    assert client.reply()["code"] == "cancelled"
    assert client.reply()["outcome"] == "cancelled"
    follower.reconnect()
    client.execute("+later(1)")
    assert leader.connect().rows("?never(X)") == []


def test_a_node_that_is_out_of_touch_stops_serving_until_it_has_caught_up(make_cluster):
    leader, follower = make_cluster({"cluster.max_silence_ms": 2500}, relay=Relay).start(2)
    client = follower.connect()
    follower.cut_off()
    leader.connect().execute("+missed(1)")
    assert client.notice()["code"] == "out_of_touch"
    assert client.wait_closed() == 1001
    assert not follower.is_ready()
    assert follower.http("/live").status == 200
    with pytest.raises(UpgradeRefusedError, match="503"):
        follower.connect()
    follower.reconnect()
    wait_until(follower.is_ready, "the node to be ready")
    assert follower.connect().rows("?missed(X)") == [[1]]


def test_a_follower_that_is_cut_off_says_that_its_rows_are_stale(make_cluster):
    leader, follower = make_cluster({"cluster.lease_ms": 8000}, relay=Relay).start(2)
    client = follower.connect()
    client.execute(".subscribe s ?missed(X)", report_lag=True)
    follower.cut_off()
    leader.connect().execute("+missed(1)")
    assert client.push("s")["type"] == "subscription_stale"
    follower.reconnect()
    assert client.push("s")["inserted"] == [[1]]
    assert client.push("s")["type"] == "subscription_caught_up"


def test_a_node_that_the_log_was_trimmed_past_rejoins_on_its_port(make_cluster, start_nats):
    nats = start_nats()
    leader, follower = make_cluster(nats=nats).start(2)
    follower.pause()
    nats.stop()
    nats.start()  # So nothing waits in the follower's socket.
    client = leader.connect()
    for number in range(3):
        client.execute(f"+missed({number})")
        client.execute(".compact")
    follower.resume()
    wait_until(lambda: follower.log.count("Listening on") == 2, "the node to rejoin")
    assert "trimmed past" in follower.log
    assert follower.connect().rows("?missed(X)") == [[0], [1], [2]]


def test_a_deposed_leader_does_not_confirm_a_role_from_memory(make_cluster):
    cluster = make_cluster({"cluster.max_silence_ms": 60000}, relay=Relay)
    old, new = cluster.start(2)
    stale, current = old.connect(), new.connect()
    stale.execute(".user create ada ada-password-1 viewer")
    old.cut_off()
    cluster.leader([new])
    current.execute(".user role ada admin")
    stale.start("execute", program=".user role ada viewer")
    time.sleep(0.2)
    old.reconnect()
    reply = stale.reply()
    confirmed = reply["type"] == "result" and not reply.get("errors")
    assert (["ada", "viewer"] in [row[:2] for row in current.rows(".user list")]) == confirmed


def test_a_node_whose_lease_stands_still_is_out_of_touch(make_cluster):
    """That is all that shows of a NATS server which is cut off from its peers."""
    leader, follower = make_cluster({"cluster.lease_ms": 60000, "cluster.max_silence_ms": 2500}).start(2)
    client = follower.connect()
    leader.pause()
    assert client.notice()["code"] == "out_of_touch"
    leader.resume()
    wait_until(follower.is_ready, "the node to be ready")


def test_a_follower_takes_over_after_nats_has_lost_the_latest_leases(make_cluster, start_nats, tmp_path):
    nats = start_nats()
    cluster = make_cluster(nats=nats)
    leader, follower = cluster.start(2)
    store = nats.directory / "jetstream"
    nats.stop(signal.SIGINT)
    shutil.copytree(store, tmp_path / "earlier")
    nats.start()
    time.sleep(2)  # For some renewals.
    leader.kill()
    nats.stop()
    shutil.rmtree(store)
    shutil.copytree(tmp_path / "earlier", store)
    nats.start()
    cluster.leader([follower])
    follower.connect().execute("+a(1)")


def test_a_leader_stays_in_touch_through_a_long_upload(make_cluster):
    def trickle(sent):
        time.sleep(len(sent) / 2e6)
        return sent

    (node,) = make_cluster({"cluster.max_silence_ms": 2500}, relay=lambda port: Relay(port, trickle)).start(1)
    client = node.connect()
    client.request("load_begin", relation="text")
    for first in range(0, 10000, 500):
        client.request("load_rows", rows=[[f"{n:01000}"] for n in range(first, first + 500)])
    assert client.request("load_commit")["statements"][0]["inserted"] == 10000
    assert "out of touch" not in node.log


def test_a_stopping_leader_gives_way_before_its_clients_hang_up(make_cluster):
    leader, follower = make_cluster({"cluster.lease_ms": 4000}).start(2)
    with socket.create_connection(("127.0.0.1", leader.port)):
        leader.connect().execute("+a(1)")
        leader.stop()
    assert "Leaving the lead to another node" in leader.log
    follower.connect().execute("+a(2)")
