"""A subscriber who asks is told when its rows are stale, and when they have caught up."""

import pytest
from gates import CATCH_UP, FALL_BEHIND, LAGGARD, LAGGARD_RULES, execute, load_gates, new_reader

from kit.client import named_queries

STALE, CAUGHT_UP = "subscription_stale", "subscription_caught_up"


def ask(client, query, name="s"):
    client.execute(f".subscribe {name} {query}", report_lag=True)
    return client


def pushes(client, count, name="s"):
    return [client.push(name)["type"] for _ in range(count)]


@pytest.mark.parametrize("changes_rows", [True, False])
def test_a_lagging_view_is_reported_with_no_further_commit(client, connect, graph, changes_rows):
    load_gates(client)
    client.execute(LAGGARD_RULES)
    [[_, key, _]] = client.rows(f".apikey create k{graph} on {graph} reads laggard(_)")
    single, restricted = ask(connect(), LAGGARD), ask(connect(api_key=key), LAGGARD)
    bystander, silent, group = ask(connect(), "?item(X)"), connect(), connect()
    silent.subscribe("s", LAGGARD)
    queries = named_queries({"quick": "?other(X)", "slow": LAGGARD})
    group.request("subscribe", subscription="s", queries=queries, report_lag=True)

    client.execute(FALL_BEHIND + "\n+item(2)" * changes_rows)
    for each in (single, restricted, group):
        assert each.push("s") == {"type": STALE, "subscription": "s", "generation": 1}
    client.execute(CATCH_UP)
    for each, delta in ((single, "delta"), (restricted, "delta"), (group, "group_delta")):
        assert pushes(each, 1 + changes_rows) == [f"subscription_{delta}"] * changes_rows + [CAUGHT_UP]

    client.execute("+item(3)")
    assert single.push("s")["seq"] == 1 + changes_rows
    for each in (bystander, silent):
        assert pushes(each, 1 + changes_rows) == ["subscription_delta"] * (1 + changes_rows)


def test_a_search_that_is_slow_to_run_again_is_reported(client, connect):
    load_gates(client)
    client.execute(f"{LAGGARD_RULES}\n+doc(id: int, v: vector)\n+doc(1, [1.0, 0.0])")
    client.execute(".index create near on doc(v)")
    watcher = ask(connect(), '?hnsw_nearest("near", [1.0, 0.0], 1, Id, D), laggard(X)')
    client.execute(FALL_BEHIND)
    assert pushes(watcher, 1) == [STALE]
    client.execute(CATCH_UP)
    assert pushes(watcher, 1) == [CAUGHT_UP]


def test_the_end_of_an_error_is_reported_though_no_row_changed(start_server):
    client = ask(start_server({"storage.performance.max_result_rows": 2}).connect(), "?n(X)")
    client.execute("+n[1, 2, 3]")
    assert pushes(client, 1) == ["subscription_error"]
    client.execute("-n(X) <- n(X)")
    assert pushes(client, 1) == [CAUGHT_UP]


def test_access_that_comes_back_is_reported_behind_the_delta(client, connect, graph):
    name, password = new_reader(client, graph)
    reader = ask(connect(login=(name, password)), "?n(X)")
    client.execute(f".kg acl revoke {graph} {name}")
    client.execute("+n(1)")
    assert reader.push("s")["code"] == "access_denied"
    client.execute(f".kg acl grant {graph} {name} viewer")
    assert pushes(reader, 2) == ["subscription_delta", CAUGHT_UP]


@pytest.mark.parametrize("field", ["report_lag", "timings"])
def test_a_switch_must_be_a_bool(client, field):
    client.send(execute(".subscribe s ?n(X)", **{field: "yes"}))
    assert client.reply()["message"] == f"Invalid message: '{field}' must be true or false"
