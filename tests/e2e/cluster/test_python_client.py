"""The Python client, given the URLs of a cluster's nodes."""

from entaildb import Backoff, blocking
from kit.waiting import TIMEOUT_SECS


def test_the_client_goes_on_when_its_node_is_killed(make_cluster):
    cluster = make_cluster()
    nodes = cluster.start(2)
    leader = cluster.leader()
    (follower,) = (node for node in nodes if node is not leader)
    events, quickly = [], Backoff(tries=None, first=0.02, longest=0.2)
    with blocking.Client(
        [leader.url, follower.url], api_key=leader.api_key, reconnect=quickly, on_event=events.append
    ) as client:
        shop = client.graph("shop")
        shop.insert("sold", [(1,)])
        with shop.subscribe("?sold(N)") as sold:
            assert sold.next(TIMEOUT_SECS).inserted == [(1,)]
            leader.kill()
            assert sold.next(TIMEOUT_SECS).reason == "connection_lost"
            resync = sold.next(TIMEOUT_SECS)
            assert (resync.kind, resync.inserted, resync.retracted) == ("resync", [], [])
            cluster.leader()
            assert shop.insert("sold", [(2,)]).inserted == 1
            assert sold.next(TIMEOUT_SECS).inserted == [(2,)]
    assert [(event.kind, event.url.partition("?")[0]) for event in events[:2]] == [
        ("disconnected", leader.url),
        ("reconnected", follower.url),
    ]
