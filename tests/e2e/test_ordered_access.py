"""Sorted indexes and the exact clock, where they meet the rest of the server."""

import time


def name(number):
    return f"a name that is long enough to be worth collecting {number:07}"


def test_a_sorted_index_outlives_the_strings_that_parted_its_leaves(server):
    """Deleted strings stay in the index's branches, which a collection must not free."""
    client = server.connect(notify="none")
    client.execute("+item(id: int, name: string)")
    client.subscribe("page", f'?item(Id, Name:asc), Name > "{name(0)}", limit(3)')
    for turn in range(12):
        rows = ", ".join(f'({turn}, "{name(n * 12 + turn)}")' for n in range(1, 4000))
        client.execute(f"+item[{rows}]")
        client.execute(f'-item(Id, Name) <- Id = {turn}, ends_with(Name, "7") = false')
    kept = sorted(name(n) for n in range(12, 48000) if n % 10 == 7)
    for start in (0, 1000, 4790):
        rows = client.rows("?item(Id, Name:asc), Name >= $start, limit(5)", params={"start": kept[start]})
        assert [row[1] for row in rows] == kept[start : start + 5]


def test_a_row_comes_due_between_ticks(start_server):
    client = start_server({"subscriptions.clock_tick_ms": 3_600_000}).connect(notify="none")
    client.execute("+task(id: int, due: timestamp)\n+late(Id) <- task(Id, Due), Due < time_now()")
    client.subscribe("late", "?late(Id)")
    due = int(time.time() * 1000) + 200
    client.execute(f"+task[(1, {due}), (2, {due + 3_600_000})]")
    assert client.push("late")["inserted"] == [[1]]
    assert time.time() * 1000 > due


def test_subscribers_with_windows_of_their_own_fall_back_to_ticks(start_server):
    config = {"subscriptions.clock_tick_ms": 50, "http.rate_limit.ws_max_subscriptions": 0}
    client = start_server(config).connect(notify="none")
    client.execute("+event(at: timestamp, id: int)\n+event[(0, -1), (1, -2)]")
    for window in range(3000):
        client.subscribe(f"s{window}", f"?event(At, Id), At > time_now() - {1000 + window}")
    client.execute("+event(time_now(), 1)")
    assert [row[1] for row in client.push("s0")["inserted"]] == [1]
    assert [row[1] for row in client.push("s0")["retracted"]] == [1]


def test_a_negative_factor_stops_a_min_recursion_until_it_is_gone(server):
    client = server.connect(notify="none")
    client.execute("+rate[(1, 2, 5), (1, 3, 1), (3, 2, 1)]\n+cost(B, F) <- rate(1, B, F)")
    client.execute("+cost(B, min<K * F>) <- cost(A, K), rate(A, B, F)")
    client.subscribe("cost", "?cost(B, K)")
    client.execute("+rate(2, 4, -1)")
    assert "negative" in client.push("cost")["message"]
    assert "negative" in str(client.fails("?cost(B, K)"))
    client.execute("-rate(2, 4, -1)\n+rate(2, 4, 3)")
    assert client.push("cost")["inserted"] == [[4, 3]]


def test_a_factor_that_a_test_leaves_out_may_be_negative(server):
    client = server.connect(notify="none")
    client.execute("+rate[(1, 2, 5), (2, 3, 2), (2, 4, -1)]\n+cost(B, F) <- rate(1, B, F)")
    client.execute("+cost(B, min<M>) <- cost(A, K), rate(A, B, F), M = K * F, F >= 0")
    assert client.rows("?cost(B, K)") == [[2, 5], [3, 10]]
