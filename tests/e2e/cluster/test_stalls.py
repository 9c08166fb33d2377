"""A NATS that stops answering: the node must neither hang nor let in whom it cannot check."""

import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kit import ConnectionClosedError, wait_until
from kit.cluster import Cluster
from kit.nats import nats_cluster
from kit.relay import Relay


def stall_handshakes(relay, babble=b"", greeting=None):
    """New connections get the server's greeting, and then only `babble`. The event tells of the first."""
    stalled = threading.Event()

    def stall(client, server):
        client.sendall(greeting or server.recv(1 << 16))
        client.settimeout(0.5)
        stalled.set()
        while True:
            try:
                if not client.recv(1 << 16):
                    return
            except TimeoutError:
                client.sendall(babble)

    relay.intercept = stall
    return stalled


def stall_reconnect(nats, node, babble=b""):
    stalled = stall_handshakes(node.relays[0], babble)
    nats.stop()
    nats.start()
    wait_until(stalled.is_set, "the node to reconnect")


def test_a_reconnect_that_stalls_is_given_up(make_cluster, start_nats):
    nats = start_nats()
    (node,) = make_cluster(nats=nats, relay=Relay).start(1)
    client = node.connect()
    stall_reconnect(nats, node)
    node.relays[0].intercept = None
    client.execute("+a(1)")
    assert node.log.count("Listening on") == 1


@pytest.mark.parametrize("greeting", [None, b'INFO {"tls_required":true}\r\n'], ids=["plain", "TLS"])
def test_a_first_connection_that_stalls_is_given_up(make_cluster, greeting):
    node = make_cluster({"cluster.join_timeout_ms": 300}, relay=Relay).make_node()
    stall_handshakes(node.relays[0], greeting=greeting)
    assert "fell silent during the handshake" in node.refusal()


def test_a_node_stops_while_every_reconnect_stalls(make_cluster, start_nats):
    nats = start_nats()
    (node,) = make_cluster(nats=nats, relay=Relay).start(1)
    client = node.connect()
    stall_reconnect(nats, node)
    client.start("execute", program="+a(1)")
    node.open().start("authenticate", api_key=node.api_key)
    node.http("/live")  # By its answer, both requests have been read.
    node.stop()
    assert not node.is_running


def test_a_node_that_is_stuck_says_so_and_still_stops(make_cluster, start_nats):
    nats = start_nats()
    (node,) = make_cluster({"cluster.max_silence_ms": 2000}, nats=nats, relay=Relay).start(1)
    stall_reconnect(nats, node, babble=b" ")
    wait_until(lambda: node.http("/live").status == 503, "the node to admit that it is stuck")
    node.stop()


def assert_turned_away(node, key):
    client = node.open()
    with pytest.raises(ConnectionClosedError):
        client.authenticate(key)
    assert client.notice()["code"] == "out_of_touch"
    assert "could not confirm" in node.log


def test_a_revoked_key_does_not_get_in_through_a_node_that_is_cut_off(make_cluster):
    leader, follower = make_cluster({"cluster.max_silence_ms": 60000}, relay=Relay).start(2)
    admin = leader.connect()
    made = admin.execute(".apikey create agent")
    key = made["rows"][0][made["columns"].index("api_key")]
    follower.connect(api_key=key).close()
    follower.cut_off()
    admin.execute(".apikey revoke agent")
    assert_turned_away(follower, key)
    follower.reconnect()
    assert follower.open().request("authenticate", api_key=key)["type"] == "auth_error"


def test_a_revoked_key_reads_no_metrics_on_a_node_that_is_cut_off(make_cluster):
    leader, follower = make_cluster({"cluster.max_silence_ms": 60000}, relay=Relay).start(2)
    admin = leader.connect()
    made = admin.execute(".apikey create scraper for metrics")
    key = made["rows"][0][made["columns"].index("api_key")]
    routes = ["/metrics", "/metrics/prometheus"]
    assert [follower.http(route, key).status for route in routes] == [200, 200]
    follower.cut_off()
    admin.execute(".apikey revoke scraper")
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda route: follower.http(route, key).status, routes)) == [503, 503]
    follower.reconnect()
    assert [follower.http(route, key).status for route in routes] == [401, 401]


def test_a_node_stops_while_a_request_for_metrics_waits(make_cluster):
    (node,) = make_cluster({"cluster.max_silence_ms": 60000}, relay=Relay).start(1)
    node.cut_off()
    with socket.create_connection(("127.0.0.1", node.port)) as wire:
        wire.sendall(
            f"GET /metrics HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {node.api_key}\r\n\r\n".encode()
        )
        assert node.http("/live").status == 200
    node.stop()


def test_a_nats_server_with_no_quorum_confirms_no_login(tmp_path):
    """For some seconds it still takes itself for the log's leader, and answers."""
    with (
        nats_cluster(tmp_path) as nats,
        Cluster(tmp_path, nats, {"cluster.max_silence_ms": 60000}) as cluster,
    ):
        (node,) = cluster.start(1)
        name = nats[0].api("STREAM.INFO.ENTAIL_main")["cluster"]["leader"]
        (alone,) = (server for server in nats if name == f"n{server.port}")
        node.args = ["--cluster", alone.url]
        node.restart()
        node.connect().execute("+a(1)")
        for server in nats:
            if server is not alone:
                server.process.send_signal(signal.SIGSTOP)
        assert_turned_away(node, node.api_key)
