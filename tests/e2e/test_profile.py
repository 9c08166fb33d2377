""".profile: where a graph's memory and CPU go, and why subscriptions lag."""

import random

import pytest
from accounts import make_user
from vectors import SCHEMA, draw, insert

from kit import wait_until

NUMBERS = f"+k[{', '.join(f'({i})' for i in range(1000))}]"
ENDLESS = "k(A), k(B), k(C), k(D), A + B + C + D < 0"


def profile(client, kind=None):
    reply = client.execute(".profile")
    parts = [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]
    return [part for part in parts if kind in (None, part["kind"])]


def only(parts, kind, name=None, detail=None):
    [part] = [
        part
        for part in parts
        if (part["kind"], part["name"]) == (kind, name) and detail in (None, part["detail"])
    ]
    return part


def metric(client, name):
    return dict(client.rows(".metrics"))[f'{name}{{kg="{client.hello["knowledge_graph"]}"}}']


def test_the_parts_account_for_the_memory_of_the_graph(client, connect):
    client.execute(f"{NUMBERS}\n+item(id: int, owner: int, name: string, until: int)\n.key item(name)")
    client.execute(".expire item until")
    client.execute(
        "insert item(I, O, S, 99999999999999) <- k(A), k(B), B < 30, I = A * 30 + B, O = I % 100, "
        'S = concat("item ", to_string(I))'
    )
    client.execute(
        "+owned(O, I) <- k(O), item(I, O, _, _)\n+most(O, max<I>) <- owned(O, I)\n+cold(X) <- k(X)"
    )
    rng = random.Random(1)
    client.execute(SCHEMA)
    insert(client, {key: draw(rng) for key in range(1100)})
    client.execute(".index create near on doc(v) metric l2 m 8 efc 10")
    watcher = connect()
    watcher.subscribe("all", "?most(O, I)")  # So the rules are kept whole, and not in slices.
    for owner in range(19):
        watcher.subscribe(f"s{owner}", f"?most({owner}, I)")
    client.execute("-k(5)")
    wait_until(lambda: not profile(client, "lagging"), "the views to catch up")

    parts = profile(client)
    total = sum(part["bytes"] for part in parts)
    assert total == pytest.approx(metric(client, "entail_kg_memory_bytes"), rel=0.01)
    assert abs(only(parts, "other")["bytes"]) < total / 100
    item = only(parts, "relation", "item")
    assert item["rows"] == 30_000
    assert 30_000 * 32 < item["bytes"] < 30_000 * 64
    for detail in ("key", "expiry"):
        assert only(parts, "index", "item", detail)["rows"] == 30_000
    assert only(parts, "rule", "owned")["rows"] == 29_700
    assert only(parts, "rule", "most")["rows"] == 99
    assert only(parts, "subscriptions")["rows"] == 20
    assert only(parts, "values")["bytes"] > 30_000 * 10
    [by_owner] = [part for part in parts if part["name"] == "item" and "by column" in (part["detail"] or "")]
    for part in (by_owner, only(parts, "rule", "owned"), only(parts, "index", "doc")):
        assert part["cpu_ms"] > 0
        assert part["bytes"] > 100_000
    assert not [part for part in parts if part["name"] == "cold"]


def test_small_commits_add_to_the_time_of_only_the_rules_that_they_concern(client):
    client.execute("+a(0)\n+b(0)\n+busy(X) <- a(X)\n+idle(X) <- b(X)")
    client.subscribe("busy", "?busy(X)")
    client.subscribe("idle", "?idle(X)")
    before = profile(client)
    for n in range(1, 50):
        client.execute(f"+a({n})")
    after = profile(client)
    assert only(after, "rule", "busy")["cpu_ms"] > only(before, "rule", "busy")["cpu_ms"]
    assert only(after, "rule", "idle") == only(before, "rule", "idle")


def test_it_shows_the_versions_that_a_running_query_keeps(client, connect):
    client.execute(f"{NUMBERS}\ninsert big(A, B) <- k(A), k(B), B < 100")
    held = only(profile(client), "relation", "big")["bytes"]
    connect().start("execute", program=f"?{ENDLESS}")
    wait_until(lambda: only(profile(client), "versions")["rows"] > 0, "the query to pin a snapshot")
    client.execute(".rel drop big")
    wait_until(lambda: only(profile(client), "versions")["bytes"] >= held, "the rows to be retired")


def test_a_lagging_subscription_is_listed_with_the_rule_to_blame(client, connect):
    client.execute(f"{NUMBERS}\n+on(0)\n+slow(A) <- on(1), {ENDLESS}\n+seen(A) <- slow(A)")
    for _ in range(2):
        connect().subscribe("s", "?seen(A)")
    connect().subscribe("s", "?k(A)")
    client.execute("+on(1)")
    [lagging] = profile(client, "lagging")
    assert (lagging["name"], lagging["rows"]) == ("?seen(A)", 2)
    assert lagging["behind_ms"] >= 0
    assert "commit_work_budget" in lagging["detail"]
    assert "'slow'" in lagging["detail"]
    assert only(profile(client), "rule", "slow")["cpu_ms"] > 0


def test_a_failed_subscription_and_one_that_waits_say_so(start_server):
    server = start_server({"storage.performance.max_result_rows": 100})
    client, watcher = server.connect(), server.connect()
    client.execute(f"{NUMBERS}\n+few(0)")
    watcher.subscribe("s", "?few(X)")
    client.execute("insert few(X) <- k(X)")
    watcher.start("execute", program=f".subscribe t ?{ENDLESS}")
    wait_until(lambda: len(profile(client, "lagging")) == 2, "both to be listed")
    failed, waiting = profile(client, "lagging")
    assert "max_result_rows" in failed["detail"]
    assert "first answer" in waiting["detail"]
    watcher.abort()


def test_only_an_owner_may_see_what_others_watch(client, connect):
    assert connect(login=make_user(client, grant="editor")).fails(".profile")["code"] == "access_denied"
    assert profile(connect(login=make_user(client, grant="owner")), "catalog")
