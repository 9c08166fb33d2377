"""Streams that could lose commits, that are full, and that have lost some."""

import secrets
import shutil
import signal
from functools import partial

import pytest

from kit import wait_until
from kit.cluster import Cluster
from kit.nats import can_sync_each_message, nats_cluster, nats_version
from kit.relay import Relay

LOG, CHECKPOINTS, LEASES = "ENTAIL_main", "OBJ_entail_main", "KV_entail_main"
STREAMS = {
    LOG: {"subjects": ["entail.main.log"]},
    CHECKPOINTS: {"subjects": ["$O.entail_main.C.>", "$O.entail_main.M.>"], "allow_rollup_hdrs": True},
    LEASES: {"subjects": ["$KV.entail_main.>"], "max_msgs_per_subject": 1},
}


@pytest.fixture
def nats(start_nats):
    return start_nats()


@pytest.fixture
def cluster(make_cluster, nats):
    return make_cluster({"cluster.name": "main"}, nats=nats)


def create_stream(nats, name, **settings):
    nats.api(f"STREAM.CREATE.{name}", {"name": name, "discard": "new", **STREAMS[name], **settings})


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_in_memory_must_be_accepted(cluster, nats, stream):
    create_stream(nats, stream, storage="memory")
    node = cluster.make_node()
    assert f"the stream {stream} is kept in memory" in node.refusal()
    node.config["cluster.allow_memory_storage"] = True
    node.start().connect().execute("+a(1)")


@pytest.mark.skipif(nats_version() < (2, 12), reason="this NATS has no persist modes")
def test_a_stream_that_persists_later_must_be_accepted(cluster, nats):
    create_stream(nats, LOG, persist_mode="async")
    node = cluster.make_node()
    assert "persist mode 'async'" in node.refusal()
    node.config["cluster.allow_unsynced"] = True
    node.start().connect().execute("+a(1)")


def test_a_nats_that_cannot_sync_must_be_accepted(make_cluster):
    """A newer server is made to look like 2.9, whose descriptions of a stream have no time."""
    as_old = partial(Relay, change_reply=lambda reply: reply.replace(b'"ts":', b'"tx":'))
    node = make_cluster({"cluster.allow_unsynced": False}, relay=as_old).make_node()
    assert "older than 2.10" in node.refusal()
    assert "cluster.allow_unsynced = true" in node.log
    node.config["cluster.allow_unsynced"] = True
    node.start().connect().execute("+a(1)")


def test_too_few_replicas_must_be_accepted(tmp_path):
    with nats_cluster(tmp_path) as servers, Cluster(tmp_path, servers) as cluster:
        node = cluster.make_node()
        node.config["cluster.replicas"] = 1
        node.start().connect().execute("+a(1)")
        node.stop()
        del node.config["cluster.replicas"]
        for stream in STREAMS:
            assert f"the stream {stream} has 1 of the 3 replicas" in node.refusal()
            servers[0].change_stream(stream, num_replicas=3)
        assert node.start().connect().rows("?a(X)") == [[1]]


def test_a_stream_that_is_made_unsafe_takes_no_more(cluster, nats):
    (node,) = cluster.start(1)
    client = node.connect()
    nats.change_stream(CHECKPOINTS, max_age=10**15)
    assert f"{CHECKPOINTS} may drop messages" in client.fails(".compact")["message"]
    nats.change_stream(LOG, max_age=10**15)
    wait_until(lambda: "Writes are refused" in node.log, "the node to notice")
    assert f"{LOG} may drop messages" in client.fails("+a(1)")["message"]
    nats.change_stream(LOG, max_age=0)
    wait_until(lambda: "revision" in client.request("execute", program="+a(2)"), "writes to resume")
    assert client.rows("?a(X)") == [[2]]


@pytest.mark.parametrize(("limit", "most"), [("max_bytes", 4000), ("max_msgs", 20), ("max_msg_size", 1000)])
def test_a_full_stream_is_named(cluster, nats, limit, most):
    leader, follower = cluster.start(2)
    client = follower.connect()
    nats.change_stream(LOG, **{limit: most})
    for number in range(30):
        reply = client.request("execute", program=f'+a({number}, "{"x" * 100 * number}")')
        if "revision" not in reply:
            break
    failure = reply["errors"][0] if reply.get("errors") else reply
    assert failure["code"] == "resource_exhausted"
    for text in (failure["message"], leader.log):
        assert f"storing a commit in {LOG}" in text
        assert "is full" in text
    nats.change_stream(LOG, **{limit: -1})
    assert len(client.rows('+a(-1, "")\n?a(N, T)')) == number + 1


def test_a_stream_too_full_for_a_new_leader_is_named(cluster, nats):
    leader, follower = cluster.start(2)
    client = follower.connect()
    nats.change_stream(LOG, max_msgs=nats.streams()[LOG]["state"]["messages"])
    leader.stop()
    failure = client.fails("+a(1)")
    assert failure["code"] == "overloaded"
    assert f"storing a commit in {LOG}: maximum messages exceeded" in failure["message"]
    assert follower.log.count("Cannot take the lead") == 1
    nats.change_stream(LOG, max_msgs=-1)
    client.execute("+a(1)")


@pytest.mark.parametrize(
    ("store", "limits"),
    [
        ("max_file_store: 256KB", {}),
        ("", {"max_bytes": 200_000}),
        ("", {"max_bytes": 20_000}),
        ("", {"max_msgs": 20}),
    ],
)
def test_a_commit_that_does_not_fit_gives_its_room_back(make_cluster, start_nats, store, limits):
    nats = start_nats("max_payload: 16KB", jetstream=store)
    cluster = make_cluster({"cluster.name": "main"}, nats=nats, relay=Relay)
    leader, follower, absent = cluster.start(3)
    client = follower.connect()
    nats.change_stream(LOG, **limits)
    rows = ", ".join(f'({number}, "{number:0100}")' for number in range(5000))
    absent.cut_off()
    for number in range(2):
        # With the log trimmed to nothing, the gap is at its start.
        for _ in range(2 * number):
            client.execute(".compact")
        assert client.fails(f"+text[{rows}]")["code"] == "resource_exhausted"
        assert nats.api(f"STREAM.INFO.{LOG}")["state"]["bytes"] < 2000
        client.execute(f'+text({number}, "{"x" * 9000}")' if number else '+text(0, "")')
        absent.reconnect()
        wait_until(lambda: absent.status()["position"] == leader.status()["position"], "the node to catch up")
    (late,) = cluster.start(1)
    for node in cluster.nodes:
        assert [row[0] for row in node.connect().rows("?text(I, _)")] == [0, 1]
        assert "Rejoining" not in node.log
    for node in (leader, follower, absent):
        node.stop()
    assert len(late.connect().rows('+text(2, "")\n?text(I, _)')) == 3


def test_a_replicated_stream_gives_the_room_back_too(tmp_path):
    with nats_cluster(tmp_path, "max_payload: 16KB") as nats, Cluster(tmp_path, nats) as cluster:
        leader, follower = cluster.start(2)
        nats[0].change_stream(LOG, max_bytes=200_000)
        rows = ", ".join(f'({number}, "{number:0100}")' for number in range(5000))
        assert leader.connect().fails(f"+text[{rows}]")["code"] == "resource_exhausted"
        leader.connect().execute(f'+text(1, "{"x" * 60_000}")')
        assert len(follower.connect().rows("?text(I, T)")) == 1


def test_a_full_store_is_named_for_the_lease(make_cluster, start_nats):
    nats = start_nats(jetstream="max_file_store: 256KB")
    (leader,) = make_cluster(nats=nats).start(1)
    client = leader.connect()
    for size in (50_000, 5000, 500, 50, 5):
        while "revision" in client.request("execute", program=f'+text("{secrets.token_hex(size)}")'):
            pass
    wait_until(lambda: "writing to the bucket" in leader.log, "the lease's trouble to be logged")


def lose_commits(nats, node):
    """Leaves NATS with the relation `kept`, and only the node with `lost`."""
    store, earlier = nats.directory / "jetstream", nats.directory / "earlier"
    client = node.connect()
    client.execute("+kept(1)")
    nats.stop(signal.SIGINT)
    shutil.copytree(store, earlier)
    nats.start()
    for number in range(5):
        client.execute(f"+lost({number})")
    nats.stop()
    shutil.rmtree(store)
    earlier.rename(store)
    nats.start()


def test_a_node_gives_up_what_nats_has_lost_if_that_is_accepted(cluster, nats):
    cluster.config["cluster.allow_unsynced"] = True
    (node,) = cluster.start(1)
    lose_commits(nats, node)
    wait_until(lambda: node.log.count("Listening on") == 2, "the node to rejoin")
    assert "NATS has lost data" in node.log
    client = node.connect()
    assert (client.rows("?kept(X)"), client.rows("?lost(X)")) == ([[1]], [])
    client.execute("+kept(2)")


def lose_the_log(nats, node):
    node.connect().execute("+lost[(0,), (1,), (2,), (3,), (4,)]")
    nats.api(f"STREAM.DELETE.{LOG}")


@pytest.mark.skipif(not can_sync_each_message(), reason="this NATS runs only with the loss accepted")
@pytest.mark.parametrize("lose", [lose_commits, lose_the_log])
def test_a_node_saves_what_nats_has_lost_and_stops(cluster, nats, make_cluster, lose):
    (node,) = cluster.start(1)
    lose(nats, node)
    assert node.wait() == 1
    rescued = node.data_dir / "rescued"
    assert f"saved all that it had as the data directory {rescued}" in node.refusal()
    heir = make_cluster(nats=nats).make_node()
    rescued.rename(heir.data_dir)
    assert len(heir.start().connect().rows("?lost(X)")) == 5


@pytest.mark.skipif(not can_sync_each_message(), reason="this NATS runs only with the loss accepted")
def test_a_node_saves_commits_whose_places_others_have_taken(make_cluster, nats):
    cluster = make_cluster({"cluster.max_silence_ms": 60000}, nats=nats, relay=Relay)
    (node,) = cluster.start(1)
    lose_commits(nats, node)
    node.cut_off()
    client = cluster.make_node().start().connect()
    for number in range(10):
        client.execute(f"+other({number})")
    node.reconnect()
    assert node.wait() == 1
    assert "does not follow the one that this node has" in node.log
    assert (node.data_dir / "rescued" / "checkpoint").exists()


@pytest.mark.skipif(not can_sync_each_message(), reason="this NATS runs only with the loss accepted")
@pytest.mark.parametrize("later_writes", [0, 10])
def test_a_node_that_was_down_too_notices_what_nats_has_lost(cluster, nats, later_writes):
    store, earlier = nats.directory / "jetstream", nats.directory / "earlier"
    (node,) = cluster.start(1)
    node.connect().execute("+kept(1)")
    nats.stop(signal.SIGINT)
    shutil.copytree(store, earlier)
    nats.start()
    node.connect().execute("+lost(1)")
    record, position = node.data_dir / "cluster.position", node.status()["position"]
    wait_until(lambda: record.exists() and int(record.read_text().split()[1], 16) >= position, "the record")
    node.kill()
    nats.stop()
    shutil.rmtree(store)
    earlier.rename(store)
    nats.start()
    if later_writes:
        client = cluster.make_node().start().connect()
        for number in range(later_writes):
            client.execute(f"+other({number})")
    node.config["cluster.join_timeout_ms"] = 500
    assert f"To go on without those commits, delete {record}" in node.refusal()
    record.unlink()
    assert node.start().connect().rows("?kept(X)") == [[1]]


@pytest.mark.skipif(not can_sync_each_message(), reason="this NATS runs only with the loss accepted")
def test_a_node_goes_on_once_its_rescued_data_is_moved_away(cluster, nats, tmp_path):
    (node,) = cluster.start(1)
    lose_commits(nats, node)
    assert node.wait() == 1
    (node.data_dir / "rescued").rename(tmp_path / "saved")
    assert node.start().connect().rows("?kept(X)") == [[1]]
