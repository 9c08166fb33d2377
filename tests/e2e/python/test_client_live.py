"""Subscriptions, notifications and connections, through restarts and changes of server."""

import asyncio
import random
import signal
import subprocess
import sys

import pytest
from gates import CATCH_UP, DIGITS, FALL_BEHIND, LAGGARD, LAGGARD_RULES, facts

import entaildb as e
from entaildb import Relation, Transaction, blocking


class Mail(Relation, key="id"):
    id: int
    to: str
    at: int = 0


class Seen(Relation):
    id: int


number, to, at = e.variables("number to at")
QUICK = e.Backoff(tries=None, first=0.01, longest=0.05)


def mail(number, to="ann", at=0):
    return Mail(id=number, to=to, at=at)


@pytest.fixture
def post(db):
    db.define(Mail, Seen)
    return db


@pytest.fixture
def steady(server):
    """A server that comes back on the same port."""
    server.args += ["--port", str(server.port)]
    return server


def open_client(*servers, **options):
    return blocking.Client(
        [each.url for each in servers], api_key=servers[0].api_key, reconnect=QUICK, **options
    )


def test_a_snapshot_and_then_deltas(post):
    post.insert(mail(1))
    with post.subscribe(Mail.match(id=number, to="ann").where(~Seen.match(id=number))) as unread:
        first = unread.next()
        assert (first.kind, first.inserted, first.verified) == ("snapshot", [mail(1)], True)
        with pytest.raises(TimeoutError):
            unread.next(0.01)
        written = post.commit(Transaction().insert([mail(2), mail(3, "bo"), Seen(id=1)]))
        delta = next(unread)
        assert (delta.kind, delta.inserted, delta.retracted) == ("delta", [mail(2)], [mail(1)])
        assert (delta.seq, delta.revision, unread.rows) == (1, written.revision, [mail(2)])
    assert (list(unread), unread.verified) == ([], False)


def test_rows_are_unverified_while_the_server_lags(db):
    db.execute(f"{facts('digit', range(DIGITS))}\n{LAGGARD_RULES}")
    assert "queue_us" in db.query(LAGGARD, timings=True).timings
    with db.subscribe(LAGGARD) as live:
        live.next()
        db.execute(f"{FALL_BEHIND}\n+item(2)")
        assert (live.next().reason, live.verified) == ("lagging", False)
        assert "queue_us" in db.execute(CATCH_UP, timings=True).timings
        assert (live.next().kind, len(live.rows), live.verified) == ("delta", 2, False)
        assert (live.next().kind, live.verified) == ("resync", True)


def test_a_selected_row_leaves_with_the_last_behind_it(post):
    post.insert([mail(1), mail(2)])
    with post.subscribe(Mail.match(to=to).select(to)) as people:
        assert people.next().inserted == [("ann",)]
        post.delete(mail(1))
        post.insert(mail(2, "bo"))
        change = people.next()
        assert (change.inserted, change.retracted) == ([("bo",)], [("ann",)])


@pytest.mark.parametrize(
    "query",
    [
        Mail.match(to=to, at=at).order_by(at.desc(), to).limit(4, skip=1),
        e.iql("?mail(I, T:desc, A:asc), limit(3)"),
    ],
)
def test_a_window_stays_in_the_servers_order(post, query):
    generator = random.Random(1)
    with post.subscribe(query) as page:
        page.next()
        for _ in range(60):
            post.insert(mail(generator.randrange(12), generator.choice("aéz😀"), generator.randrange(4)))
            expected = post.query(query).rows
            while set(page.rows) != set(expected):
                page.next(30)
            assert page.rows == expected


def test_a_group_moves_as_one(post):
    with post.subscribe_group({"mail": Mail.match(to='a"b'), "seen": Seen}) as group:
        assert group.next().kind == "snapshot"
        post.commit(Transaction().insert([mail(1, 'a"b'), Seen(id=1)]))
        change = group.next()
        assert (change["mail"].inserted, change["seen"].inserted) == ([mail(1, 'a"b')], [Seen(id=1)])
        assert group.rows == {"mail": [mail(1, 'a"b')], "seen": [Seen(id=1)]}


def test_answers_and_deltas_that_come_in_chunks(post):
    large = [mail(number, "x" * 2000) for number in range(1200)]
    with post.subscribe(Mail) as single, post.subscribe_group({"all": Mail}) as group:
        single.next(), group.next()
        post.insert(large)
        assert set(single.next().inserted) == set(group.next()["all"].inserted) == set(large)
    assert set(post.query(Mail)) == set(post.read({"all": Mail})["all"]) == set(large)


def test_a_subscription_that_fails_says_why(start_server):
    server = start_server({"storage.performance.max_result_rows": 2})
    with blocking.Client(server.url, api_key=server.api_key) as client:
        graph = client.graph()
        graph.execute("+n(1)")
        with graph.subscribe("?n(X)") as live:
            live.next(10)
            graph.execute("+n[(2), (3)]")
            change = live.next(10)
            assert change.reason == "subscription_error"
            assert "max_result_rows" in change.warnings[0]


def test_a_refusal_raises_on_entering(post):
    with pytest.raises(e.QueryError), post.subscribe(Mail.match().limit(3)):
        pass


def test_a_slow_consumer_is_resynced_by_difference(post, monkeypatch):
    monkeypatch.setattr("entaildb._subscription.BACKLOG", 3)
    with post.subscribe(Mail) as slow, post.subscribe(Mail) as quick:
        slow.next(), quick.next()
        for time in range(10):
            post.insert(mail(1, at=time))
            quick.next()
        stale, resync = slow.next(), slow.next()
        assert (stale.kind, stale.reason) == ("unverified", "slow_consumer")
        assert (resync.kind, resync.inserted, resync.retracted) == ("resync", [mail(1, at=9)], [])


def test_async_iteration_shares_a_socket_and_unsubscribes_on_leaving(start_server):
    server = start_server({"http.rate_limit.ws_max_subscriptions": 1})

    async def main():
        async with e.Client(server.url, api_key=server.api_key) as client:
            post = client.graph("post")
            await post.define(Mail)
            await asyncio.gather(*(post.insert(mail(number)) for number in range(100)))
            for _ in range(3):
                async for change in post.subscribe(Mail):
                    assert len(change.inserted) == 100
                    break
                await post.query(Mail)
            slow = asyncio.create_task(
                post.query(
                    "?mail(A,_,_), mail(B,_,_), mail(C,_,_), mail(D,_,_), mail(E,_,_), A*B*C*D*E % 7 = 9"
                )
            )
            await asyncio.sleep(0.02)
            slow.cancel()
            assert (await post.insert(mail(100), timeout=20)).inserted == 1
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_is_told_and_repeats_nothing(steady, how):
    events = []
    with open_client(steady, on_event=events.append) as client:
        post = client.graph("post")
        post.define(Mail)
        post.insert([mail(1), mail(2)])
        epoch = post.epoch
        with post.subscribe(Mail) as single, post.subscribe_group({"all": Mail}) as group:
            single.next(), group.next()
            steady.stop(how)
            assert single.next().reason == group.next().reason == "connection_lost"
            assert (single.verified, len(single.rows)) == (False, 2)
            with pytest.raises(e.DeadlineExceededError):
                post.insert(mail(9), timeout=0.05)

            # It is changed on another port, where the client cannot see it.
            port, steady.args = steady.args, []
            steady.start().connect("post").execute('-mail(1, "ann", 0)\n+mail(3, "ann", 0)')
            steady.args = port
            steady.restart()

            resync = single.next(30)
            assert (resync.kind, resync.inserted, resync.retracted) == ("resync", [mail(3)], [mail(1)])
            assert group.next(30)["all"].inserted == [mail(3)]
            post.insert(mail(4))
            assert (single.next().inserted, single.verified) == ([mail(4)], True)
        assert post.epoch != epoch
    assert [event.kind for event in events] == ["disconnected", "reconnected"]


def test_a_subscription_fails_once_the_tries_are_spent(server):
    with blocking.Client(
        server.url, api_key=server.api_key, reconnect=e.Backoff(tries=2, first=0.01)
    ) as client:
        client.graph().define(Mail)
        changes = iter(client.graph().subscribe(Mail))
        next(changes)
        server.stop()
        assert next(changes).kind == "unverified"
        with pytest.raises(e.ConnectionFailedError):
            next(changes)


def test_the_next_url_is_tried_when_one_is_down_or_says_503(start_server):
    down, first, second = start_server(), start_server(), start_server()
    full = start_server({"http.rate_limit.max_ws_connections": 1})
    full.connect()
    down.stop()
    first.connect().execute("+seen(1)")
    second.connect().execute("+seen(2)")
    with open_client(down, full, first, second) as client, client.graph().subscribe(Seen) as seen:
        assert seen.next().inserted == [Seen(id=1)]
        first.kill()
        assert [seen.next().kind, seen.next().kind, seen.rows] == ["unverified", "resync", [Seen(id=2)]]
    with open_client(down) as client, pytest.raises(e.ConnectionFailedError, match=str(down.port)):
        client.status()
    with open_client(full) as client:
        with pytest.raises(e.DeadlineExceededError):
            client.graph().query("?seen(X)", timeout=0.1)
        full.close_clients()
        assert client.graph().insert(Seen(id=1)).inserted == 1


def test_a_client_that_only_listens_stays_connected(start_server, monkeypatch):
    monkeypatch.setattr("entaildb._socket.KEEP_ALIVE_SECS", 0.02)
    server = start_server({"http.ws_idle_timeout_ms": 1000})
    with open_client(server) as client:
        client.graph().define(Seen)
        with client.graph().subscribe(Seen) as seen:
            seen.next()
            with pytest.raises(TimeoutError):
                seen.next(1.5)


def test_notifications_name_what_is_listened_to_and_tell_of_a_gap(steady):
    with open_client(steady) as client:
        post = client.graph()
        post.define(Mail, Seen)
        with post.notifications(Seen) as news:
            post.insert(mail(1))
            post.insert([Seen(id=1), Seen(id=2)])
            heard = news.next(30)
            assert (heard.subject, heard.operation, heard.count) == ("seen", "insert", 2)
            steady.restart()
            assert news.next(30).kind == "gap"


def test_a_graph_that_is_dropped_under_a_subscription_stays_dropped(shared_server, entail, graph):
    with open_client(shared_server) as client:
        client.graph(graph).define(Seen)
        with client.graph(graph).subscribe(Seen) as seen:
            entail.drop_graph(graph)
            with pytest.raises(e.AuthenticationError) as failure:
                list(seen)
    assert failure.value.code == "not_found"
    assert graph not in entail.graphs()


def test_a_program_exits_with_its_loops_still_open(shared_server, post):
    program = f"""
from entaildb.blocking import Client

def changes():
    with Client({shared_server.url!r}, api_key={shared_server.api_key!r}) as client:
        with client.graph({post.name!r}).subscribe("?seen(X)") as seen:
            yield from seen

left_open = changes()
print(next(left_open).kind)
"""
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30)
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (0, "snapshot\n", "")
