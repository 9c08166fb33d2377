"""Keys that read only their own rows."""

import json
import random
import re

import pytest
from accounts import assert_ended, denial, fresh, listed_keys, make_key, try_key
from gates import facts
from web import Issuer, post, with_token

from kit import Agent, RequestFailedError
from kit.client import named_queries

BOBS = 'visible("bob", _, _), folder(_, _)'
DRIVE = """
+share[("bob", 1, "f"), ("ann", 2, "f"), ("ann", 3, "g")]
+folder[("f", "Work"), ("g", "Home")]
+visible(U, D, F) <- share(U, D, F)
"""


@pytest.fixture
def restricted(client, connect, graph):
    client.execute(DRIVE)

    def open_with(patterns=BOBS, **params):
        [[_, key, _]] = client.rows(f".apikey create {fresh('k')} on {graph} reads {patterns}", params=params)
        return connect(api_key=key)

    return open_with


def test_covered_queries_are_answered_in_every_frame(client, restricted):
    bob = restricted()
    assert bob.hello["role"] == "viewer"
    assert bob.rows('?visible("bob", D, F), folder(F, N:asc), D < 5, limit(9)') == [["bob", 1, "f", "Work"]]
    assert bob.rows('?folder(F, _), !visible("bob", _, F)') == [["g", "Home"]]
    assert bob.rows("?folder(F, _)\n?visible($me, D, _)", params={"me": "bob"}) == [["bob", 1, "f"]]
    assert bob.read({"a": '?visible("bob", D, _)'})["results"][0]["rows"] == [["bob", 1, "f"]]
    bob.subscribe("one", '?visible("bob", D, _)')
    bob.subscribe("group", {"a": '?visible("bob", D, _)', "b": "?folder(F, N)"})
    client.execute('+share[("ann", 4, "g"), ("bob", 5, "g")]')
    assert bob.push("one")["inserted"] == bob.push("group")["members"][0]["inserted"] == [["bob", 5, "g"]]
    assert bob.messages(".unsubscribe one") == ["Unsubscribed 'one'."]
    assert not bob.notifications


UNCOVERED = [
    "?visible(U, D, F)",
    "?visible(_, D, F)",
    '?visible("ann", D, F)',
    '?visible("bob ", D, F)',
    '?visible(U, D, F), U = "bob"',
    '?visible(concat("b", "o", "b"), D, F)',
    '?visible("bob", D)',
    '?visible("bob", D, F, _)',
    '?share("bob", D, F)',
    "?tombstone folder(F, V, T)",
    '?folder(F, _), visible("ann", _, F)',
    '?folder(F, _), !visible("ann", _, F)',
    "?folder(F, _), !visible(_, _, F)",
    "?folder(F, _), !share(_, _, F)",
    '?folder(F, _), hnsw_nearest("i", [1.0], 1, I, D)',
]


def test_uncovered_query_is_refused_in_every_frame(restricted):
    bob = restricted()
    for query in UNCOVERED:
        for program in (query, f".subscribe s {query}", f"{query}\n?folder(F, _)"):
            assert denial(bob, program).startswith("Permission denied: the atom at line 1, column ")
        queries = named_queries({"good": "?folder(F, _)", "bad": query})
        for reply in (
            bob.request("read", queries=queries),
            bob.request("subscribe", subscription="s", queries=queries),
        ):
            assert reply["code"] == "access_denied"
            assert reply["message"].startswith("Query 'bad': Permission denied")
    assert bob.fails("?visible($me, D, _)", params={"me": "ann"})["code"] == "access_denied"
    assert denial(bob, "?share(U, D, F)") == denial(bob, "?shore(U, D, F)")


OTHER_STATEMENTS = """
+folder("x", "y"); -folder("f", "Work"); -folder(F, N) <- folder(F, N); insert folder(N, F) <- folder(F, N)
-folder(F, N), +folder(N, F) <- folder(F, N); +r(F) <- folder(F, _); r(F) <- folder(F, _); folder("x", "y")
+t(a: int); t(a: int); type Id: int; -folder; .kg; .kg list; .kg use {graph}; .kg create x; .kg drop {graph}
.kg acl list; .rel; .rel folder; .rel drop folder; .clear prefix f; .rule list; .rule folder
.rule def visible; .rule drop visible; .session; .session clear; .status; .compact; .backup status
.why ?folder(F, _); .why full ?folder(F, _); .why_not folder("x", "y"); .whatif ?folder(F, _); .index list
.index stats i; .key; .key folder(1); .expire; .expire folder 1; .strict; .strict on; .debug ?folder(F, _)
.ontology list; .user list; .apikey list; .apikey create k on {graph} reads share(_, _, _); .agent; .help
.load x; .profile
"""


def test_all_else_is_refused(restricted, graph):
    bob = restricted()
    for statement in OTHER_STATEMENTS.format(graph=graph).strip().replace("\n", "; ").split("; "):
        assert "may only query and subscribe" in denial(bob, statement)
        denial(bob, f"?folder(F, _)\n{statement}")
    denial(bob, '+folder("x", "y")\n.whatif ?folder(F, _)')


def test_other_graphs_and_routes_are_closed(shared_server, client, graph):
    _, key = make_key(client, f"on {graph} reads r(_)")
    for other in ("default", "missing", "_internal"):
        assert try_key(shared_server, key, other)["code"] == "access_denied"
    for path in ("/metrics", "/metrics/prometheus", "/replication/status", "/v1/replication/status"):
        assert shared_server.http(path, key).status == 403


def test_notifications_are_not_replayed(client, connect, graph):
    _, key = make_key(client, f"on {graph} reads r(_)")
    client.execute("+r(1)")
    seq = client.notification()["seq"]
    for cursor in (seq - 1, seq + 10**9):
        reader = connect(api_key=key, last_seq=cursor, epoch=client.hello["stream_epoch"], notify="r")
        client.execute(f"+r({cursor + 2})")
        client.notification()
        reader.ping()
        assert [frame["type"] for frame in reader.frames] == ["authenticated", "pong"]


def test_constants_must_be_alike(client, restricted):
    client.execute("+n[(1, 1), (2, 2), (-3, 3), (true, 4), ([1.0], 5), (0.5, 6)]")
    reader = restricted("n(1, _), n(-3, _), n(true, _), n([1.0], _), n(0.5, _), n(_, 2)")
    for value, found in (("1", 1), ("-3", 3), ("true", 4), ("[1.0]", 5), ("0.5", 6)):
        assert [row[1] for row in reader.rows(f"?n({value}, X)")] == [found]
    assert reader.rows("?n(X, 2)") == [[2, 2]]
    for value in ("1.0", "3", "false", "[2.0]", "0.25", '"1"', "0 + 1", "2"):
        denial(reader, f"?n({value}, X)")


def test_errors_name_nothing_else(start_server):
    server = start_server(
        {"storage.performance.max_recursion_iterations": 3, "storage.performance.max_result_rows": 2}
    )
    admin = server.connect()
    admin.execute("+secret(0)\n+secret(N + 1) <- secret(N)\n+mine(N) <- secret(N)\n+many[(1), (2), (3)]")
    admin.execute("+doc(id: int, v: vector(1))\n+doc(1, [1.0])")
    admin.execute(".index create secret_index on doc(v)")
    admin.execute('+near(I) <- hnsw_nearest("secret_index", [1.0], 1, I, _), doc(I, _)')
    reader = server.connect(api_key=make_key(admin, "on default reads mine(_), many(_), near(_)")[1])
    assert reader.subscribe("near", "?near(I)")["rows"] == [[1]]
    admin.subscribe("near", "?near(I)")
    for change in (".index drop secret_index", "+doc(2, [2.0])", "+doc(3, [3.0])"):
        admin.execute(change)
        assert "secret_index" in admin.push("near")["message"]
    assert reader.push("near")["type"] == "subscription_error"
    assert "secret_index" in admin.fails("?near(I)")["message"]
    for query in ("?mine(N)", "?near(I)"):
        for program in (query, f"?many(N)\n{query}", f".subscribe s {query}"):
            assert reader.fails(program)["code"] == admin.fails(program)["code"]
        assert reader.request("read", queries=named_queries({"q": query}))["type"] == "error"
    assert "max_result_rows" in reader.fails(".subscribe s ?many(N)")["message"]
    for program in ("?many(N), M > 1", ".subscribe s ?many(N), M > 1"):
        assert reader.fails(program)["message"] == admin.fails(program)["message"]
    assert not reader.pushes["near"]
    assert not re.search("secret|recursion", "".join(reader.texts))


def test_failed_subscription_does_not_hear_of_other_rows(start_server):
    server = start_server({"storage.performance.max_result_rows": 2})
    admin = server.connect()
    admin.execute('+r[("bob", 1), ("bob", 2)]\n+mine(U, N) <- r(U, N)')
    bob = server.connect(api_key=make_key(admin, 'on default reads mine("bob", _)')[1])
    agent, ann = Agent(bob, '?mine("bob", N)'), Agent(admin, '?mine("ann", N)')
    admin.execute('+r("bob", 3)')
    assert "max_result_rows" in agent.step()["message"]
    for number in range(3):
        admin.execute(f'+r("ann", {number})')
        ann.step()
        bob.ping()
    admin.execute('-r("bob", 1)')
    assert agent.delta()["retracted"] == [["bob", 1]]


@pytest.mark.parametrize(
    "scope",
    [
        "on {} reads",
        "on {} reads r",
        "on {} reads r(Hunter2)",
        "on {} reads r(hunter2)",
        "on {} reads r(1 + 1)",
        "on {} reads r(count<X>)",
        "on {} reads r($hunter2)",
        "on {} reads !r(_)",
        "on {} reads r(_),",
        "on {} reads r(_) 1h",
        "on {} reads hnsw_nearest(_, _, _, _, _)",
        "on {}",
        "on {} /* */ reads r(_)",
        "role viewer on {} reads r(_)",
        "role reader on {}",
        "0s on {} reads r(_)",
    ],
)
def test_malformed_scope_makes_no_key(client, graph, scope):
    label = fresh("k")
    reply = client.request("execute", program=f".apikey create {label} {scope.format(graph)}")
    assert reply["code"] == "validation"
    assert "unter2" not in json.dumps(reply)
    assert label not in listed_keys(client)


def test_key_survives_restarts_with_any_text_and_ends_with_its_graph(server):
    name = 'a  "b" // c /* d */ \\ \n \0 é), secret(_'
    admin = server.connect()
    assert admin.fails(".apikey create k on missing reads r(_)")["code"] == "not_found"
    denial(admin, ".apikey create k on _internal reads user(_, _, _)")
    admin.execute(".kg create g")
    admin.execute('+r[($name), ("x  // y")]\n+secret(1)', params={"name": name})
    [[_, key, expiry]] = admin.rows(
        '.APIKEY create k 1h ON g\n  reads r($name), // and\nr("x  // y") // too',
        params={"name": name},
    )
    assert expiry is not None
    scope = listed_keys(admin)["k"]["scope"]
    assert scope.startswith('reader on g (reads r("a  ') and scope.endswith('r("x  // y"))')
    for command in (".apikey expire k 30m", ".compact"):
        server.connect().execute(command)
        server.restart()
        reader = server.connect("g", api_key=key)
        assert reader.rows('?r($name), r("x  // y")', params={"name": name}) == [[name]]
        denial(reader, "?secret(X)")
        assert listed_keys(server.connect())["k"]["scope"] == scope
    server.connect().execute(".kg drop g")
    assert_ended(reader)
    server.restart()
    assert "k" not in listed_keys(server.connect())


# Two servers get the same changes inside these patterns, and one gets others too.
PATTERNS = 'see("bob", _), total("bob", _), note(_, "bob"), tag(_), maybe("bob", _), wide("bob", _)'
PATTERNS += ', own("bob", _, _) writes own("bob", _, _), note(_, "bob"), ticket("bob", _)'
RULES = """
+member(user: string, group: int)
+nested(group: int, within: int)
+granted(group: int, doc: int)
+banned(user: string, doc: int)
+note(doc: any, user: any)
+tag(tag: any)
+own(user: string, id: int, n: int)
+ticket(user: string, id: int)
+within(U, G) <- member(U, G)
+within(U, H) <- within(U, G), nested(G, H)
+see(U, D) <- within(U, G), granted(G, D), !banned(U, D)
+total(U, count<D>) <- see(U, D)
"""
ARITIES = {"see": 2, "total": 2, "note": 2, "tag": 1, "maybe": 2, "wide": 2}
OUTSIDE_NAMES = ["member", "secret", "sees", "notes", "tags", "maybee"]


def random_fact(rng, user, groups):
    group, other, doc = rng.choice(groups), rng.choice(groups), rng.randrange(4)
    choices = [f'member("{user}", {group})', f"nested({group}, {other})", f"granted({group}, {doc})"] * 2
    return rng.choice("+++-") + rng.choice([*choices, f'banned("{user}", {doc})', f'note({doc}, "{user}")'])


def change_inside(rng):
    return (
        f"{rng.choice('+-')}tag({rng.randrange(4)})"
        if rng.random() < 0.2
        else random_fact(rng, "bob", [1, 2, 3])
    )


def change_outside(rng):
    name = rng.choice(OUTSIDE_NAMES[1:])
    return rng.choice(
        [random_fact(rng, rng.choice(["ann", "Bob", ""]), [4, 5, 6]) for _ in range(8)]
        + [f"+{name}(1, 2)", f".rel drop {name}", f"+{name}(X, Y) <- note(X, Y)"]
        + ['+maybe("ann", 1)', '+maybe("bob", 1, 2)', "+maybe(a: any, b: any, c: any)", ".rel drop maybe"]
        + [".rel drop maybe", ".strict on", ".strict off"]
        + [f'{sign}own("ann", {rng.randrange(4)}, 1)' for sign in "++-"]
        + [f'{sign}ticket("ann", {rng.randrange(4)})' for sign in "+-"]
    )


def random_write(rng):
    user, number, sign = rng.choice(['"bob"'] * 5 + ['"ann"']), rng.randrange(4), rng.choice("++-")
    return rng.choice(
        [
            f"{sign}own({user}, {number}, {rng.randrange(2)})\n?own({user}, I, N)",
            f"{sign}note({number}, {user})",
            f"{sign}ticket({user}, {number})",
            f'+own({user}, {number}, "text")',
            f"-own({user}, X, N) <- own({user}, X, N), {random_atom(rng)}",
            f"-own({user}, X, N), +own({user}, X, M) <- own({user}, X, N), M = N + 1",
            f"?(count<X>, sum<N>) <- own({user}, X, N)",
        ]
    )


def random_atom(rng):
    name = rng.choice([*ARITIES] * 6 + OUTSIDE_NAMES)
    terms = [rng.choice(["X", "X", "Y", "_", "1"]) for _ in range(ARITIES.get(name, 2))]
    if name != "tag" and rng.random() < 0.93:
        terms[name == "note"] = '"bob"'
    if name == "wide":
        terms[1] = '"w7"'
    return f"{name}({', '.join(terms + ['_'] * (rng.random() < 0.03))})"


def random_query(rng):
    extras = [random_atom(rng), random_atom(rng), "!" + random_atom(rng), "X < 3", "Z = X * 2", "limit(2)"]
    first = random_atom(rng).replace("X", rng.choice(["X", "X:asc", "X:desc"]), 1)
    return "?" + ", ".join([first, *rng.sample(extras, rng.randrange(3))])


def without_revisions(value):
    if isinstance(value, dict):
        return {key: without_revisions(item) for key, item in value.items() if key != "revision"}
    return [without_revisions(item) for item in value] if isinstance(value, list) else value


def observe(server, seed, login, disturbed):
    """All that the key or token receives, by subscription and over HTTP."""
    rng, outside = random.Random(seed), random.Random(-seed)
    admin = server.connect()
    admin.execute(".kg create g")
    admin.execute(RULES)
    admin.execute(".key own(user, id)")
    admin.execute(".key ticket(id)")
    words = [f'"w{i}"' for i in range(1100)]
    if disturbed:
        admin.execute(facts("wide", [f'"ann", {word}' for word in outside.sample(words, 600)]))
    admin.execute(facts("wide", [f'"bob", {word}' for word in words]))
    if login == "token":
        credential = Issuer(server.connect("g"), "reads " + PATTERNS.replace('"bob"', 'claim("sub")')).token()
        bob = with_token(server, "g", credential)
    else:
        credential = make_key(admin, f"on g reads {PATTERNS}")[1]
        bob = server.connect("g", api_key=credential)
    received = {"http": []}
    bob.execute('?wide("bob", W)')
    agents = []
    for step in range(180):
        for _ in range(3 * disturbed):
            admin.request("execute", program=change_outside(outside))
        if step % 3 == 0:
            admin.execute(change_inside(rng))
        elif step % 3 == 1:
            bob.request("execute", program=random_write(rng))
        else:
            response = post(server, "g", credential, program=random_write(rng))
            received["http"].append([response.status, response.json()])
        response = post(server, "g", credential, "read", queries=named_queries({"a": random_query(rng)}))
        received["http"].append([response.status, response.json()])
        for agent in agents:
            for member, query in agent.queries.items():
                agent.expect(bob.rows(query), member)
        bob.request("execute", program="\n".join(random_query(rng) for _ in range(rng.choice([1, 1, 2]))))
        bob.request("read", queries=named_queries({"a": random_query(rng), "b": random_query(rng)}))
        query = random_query(rng) if step % 3 else {"a": random_query(rng), "b": random_query(rng)}
        try:
            agents.append(Agent(bob, query, f"s{step}"))
        except RequestFailedError:
            continue
        if len(agents) > 6:
            bob.execute(f".unsubscribe {agents.pop(0).name}")
    for frame in bob.frames[1:]:
        received.setdefault("" if "id" in frame else frame.get("subscription"), []).append(frame)
    return without_revisions(received)


@pytest.mark.parametrize(("seed", "login"), [(1, "key"), (2, "token"), (3, "key"), (4, "token")])
def test_rows_outside_the_patterns_change_nothing_that_is_received(start_server, seed, login):
    config = {"storage.persist.durability_mode": "batched"}
    quiet, disturbed = (observe(start_server(config), seed, login, disturbed) for disturbed in (False, True))
    assert quiet.keys() == disturbed.keys()
    for stream, frames in quiet.items():
        for expected, frame in zip(frames, disturbed[stream], strict=True):
            assert frame == expected
    assert {status for status, _ in quiet["http"]} >= {200, 403, 422}
    assert len(quiet) > 4, "too few subscriptions had a delta"
    assert {frame.get("code") for frame in quiet[""]} >= {None, "access_denied", "validation"}
