"""A versioned row that leaves keeps older versions out. tests/unit/db/expiry.c tests for how long."""

import signal

import pytest
from commandline import entail, environment
from test_loads import load

from kit import Agent, wait_until

DECLARE = "+seat(who: string, ver: int, id: int, until: timestamp?)\n.key seat(id) version ver"
BURY = '+seat("ann", 5, 1, null)\n-seat("ann", 5, 1, null)'


def admits(client, version, key=1):
    """Whether a row of that version would be stored, which a what-if tells without storing it."""
    return client.rows(f'+seat("late", {version}, {key}, null)\n.whatif ?seat("late", V, Id, T)') != []


@pytest.fixture
def buried(client):
    """Seat 1 was deleted at version 5."""
    client.execute(f"{DECLARE}\n{BURY}")
    return client


@pytest.mark.parametrize(
    "removal",
    [
        '-seat("ann", 5, 1, null)',
        "-seat(W, V, 1, T) <- seat(W, V, 1, T)",
        "-seat(W, V, Id, T), +seat(W, V, 2, T) <- seat(W, V, Id, T)",
        ".expire seat ver\n.expire seat off",
    ],
)
def test_each_way_of_leaving_keeps_older_versions_out(client, removal):
    client.execute(f'{DECLARE}\n+seat("ann", 5, 1, null)')
    client.execute(removal)

    assert [admits(client, version) for version in (4, 5, 6)] == [False, False, True]
    assert admits(client, 1, key=3)


def test_a_row_that_expires_later_or_on_arrival_keeps_older_versions_out(client):
    client.execute(f"{DECLARE}\n.expire seat until")
    client.execute('+seat("bo", 2, 2, null)')
    client.execute('+seat("ann", 5, 1, time_now() + 50)\n+seat[("bo", 5, 2, 1000), ("cy", 5, 3, 1000)]')
    wait_until(lambda: not client.rows("?seat(W, V, Id, T)"), "the rows to expire")
    for key in (1, 2, 3):
        assert [admits(client, version, key) for version in (5, 6)] == [False, True]


def test_the_reply_counts_what_was_kept_out_and_nobody_hears_of_it(buried):
    agent = Agent(buried, "?seat(W, V, Id, T)")
    buried.execute(BURY.replace("1, null", "2, null"))
    late = [["a", 5, 1, None], ["b", 1, 2, None]]
    replies = [
        buried.execute('+seat[("a", 5, 1, null), ("b", 1, 2, null)]'),
        buried.execute('+old[(1, 5), (2, 1)]\ninsert seat("a", V, Id, null) <- old(Id, V)'),
        load(buried, "seat", late),
    ]
    for reply in replies:
        assert reply["statements"][-1]["inserted"] == 0
        assert "2 row(s) for 'seat' were kept out" in reply["metadata"]["warnings"][0]
    buried.execute('+seat("new", 6, 1, null)')
    assert agent.delta()["inserted"] == [["new", 6, 1, None]]


def test_a_tombstone_binds_only_later_transactions(client):
    client.execute(f'{DECLARE}\n+seat("ann", 5, 1, null)')
    client.execute('-seat(W, V, Id, T), +seat("bo", V, Id, T) <- seat(W, V, Id, T)')
    client.execute('-seat("bo", 5, 1, null)\n+seat("cy", 2, 1, null)')
    assert client.rows("?seat(W, V, Id, T)") == [["cy", 2, 1, None]]
    assert admits(client, 3)


def test_a_delete_that_is_not_committed_leaves_none(client):
    client.execute(DECLARE)
    client.execute(f"{BURY}\n.whatif ?seat(W, V, Id, T)")
    client.fails(f'{BURY}\n+seat("no")')
    client.execute('-seat("never stored", 5, 1, null)')
    assert admits(client, 1)


@pytest.mark.parametrize(
    ("program", "forgets"),
    [
        (".rel drop seat", True),
        (".clear prefix sea", True),
        (".key seat off", True),
        (".key seat(id)", True),
        (".key seat(who) version ver", True),
        (".key seat(id) version ver keep 0s", True),
        (".clear prefix other", False),
        (".key seat(id) version ver keep 1h", False),
        (".expire seat until", False),
        ("+seat(name: string?, ver: int, id: int, until: timestamp?)", False),
    ],
)
def test_what_forgets_tombstones(buried, program, forgets):
    buried.execute('+seat("bo", 5, 2, null)')
    buried.execute(program)
    buried.execute(DECLARE)
    assert admits(buried, 1) == forgets


def test_a_clear_forgets_those_of_an_empty_relation_and_leaves_none(buried):
    buried.execute(".clear prefix seat")
    assert admits(buried, 1)
    buried.execute('+seat("bo", 5, 1, null)')
    buried.execute(".clear prefix seat")
    assert admits(buried, 1)


def test_a_replacing_load_forgets_them_and_leaves_none(buried):
    buried.execute(BURY.replace("1, null", "3, null") + '\n+seat("bo", 5, 2, null)')
    load(buried, "seat", [["old", 1, 1, None]], replace=True)
    assert buried.rows("?seat(W, V, Id, T)") == [["old", 1, 1, None]]
    assert admits(buried, 1, key=2)
    assert admits(buried, 1, key=3)


def test_they_follow_a_key_column_that_becomes_float(buried):
    buried.execute("+seat(who: string, ver: int, id: float, until: timestamp?)")
    assert [admits(buried, version) for version in (5, 6)] == [False, True]


def test_keep_sets_their_time(client):
    client.execute(f"{DECLARE} keep 0s\n{BURY}")
    assert admits(client, 1)
    client.execute(f"{DECLARE} keep 1s\n{BURY}")
    assert client.messages(".key")[1:] == ["  seat(id) version ver keep 1s"]
    wait_until(lambda: admits(client, 1), "the tombstone to expire")


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2026-05-04T12:00:00+02:00", "2026-05-04T10:30:00Z"),
        ("2026-05-05T00:30:00Z", "2026-05-04T20:00:00-05:00"),
        ("2026-05-04T10:00:07.5Z", "2026-05-04T10:00:07.51Z"),
        ("2026-05-04T10:00:07.0001Z", "2026-05-04T10:00:07.0002Z"),
        ("2026-05-04T09:00:00Z", "2026-05-04 10:00:00Z"),
        ("v10", "v9"),
    ],
)
def test_versions_that_are_times_compare_as_times(client, earlier, later):
    client.execute("+event(id: int, at: string)\n.key event(id) version at")
    for rows in ("(1, $a), (1, $b), (2, $b), (2, $a)", "(3, $a), (4, $b)", "(3, $b), (4, $a)"):
        client.execute(f"+event[{rows}]", params={"a": earlier, "b": later})
    assert sorted(client.rows("?event(Id, At)")) == [[key, later] for key in (1, 2, 3, 4)]
    client.execute("-event(Id, At) <- event(Id, At)")
    assert client.rows("+event(1, $a)\n?event(Id, At)", params={"a": earlier}) == []


@pytest.mark.parametrize("compacts", [False, True], ids=["log", "checkpoint"])
def test_they_outlast_a_kill_and_so_does_their_end(server, compacts):
    def restart():
        if compacts:
            server.connect().execute(".compact")
        server.restart(signal.SIGKILL)
        return server.connect()

    server.connect().execute(f"{DECLARE} keep 7d\n{BURY}")
    client = restart()
    assert [admits(client, version) for version in (5, 6)] == [False, True]
    assert client.messages(".key")[1:] == ["  seat(id) version ver keep 7d"]
    client.execute(f".key seat(id, who) version ver\n{BURY.replace('ann', 'late').replace('5', '3')}")
    client = restart()
    assert [admits(client, version) for version in (3, 4)] == [False, True]
    client.execute(".clear prefix seat")
    assert admits(restart(), 1)


def test_they_show_in_no_listing_count_notification_or_dump(start_server, tmp_path):
    def all_that_shows(keep):
        server = start_server()
        client = server.connect()
        client.execute(
            f'{DECLARE} keep {keep}\n.expire seat until\n+seat[("a", 5, 1, null), ("b", 5, 2, null)]'
        )
        deleted = client.execute('-seat("a", 5, 1, null)')["statements"]
        listings = [".rel", ".catalog", ".key", ".expire", ".kg list", ".kg", ".rule", "?seat(W, V, Id, T)"]
        shown = [deleted, *map(client.rows, listings), client.execute("?seats(X)")["metadata"]["warnings"]]
        shown += [line for line in client.messages(".status") if "elation" in line or "act" in line]
        shown += [row for row in client.rows(".metrics") if "relations" in row[0] or "facts" in row[0]]
        shown.append(entail("dump", cwd=tmp_path, env=environment(server)).stdout)
        shown += [client.fails(name)["code"] for name in (".rel seat$", ".rel drop seat$", "?seat$(I, V, T)")]
        shown += map(client.rows, (".clear prefix s", BURY, ".rel drop seat", ".catalog"))
        client.execute("+last(1)")
        while (told := client.notification()).get("relation") != "last":
            shown.append([told.get(field) for field in ("type", "relation", "entity", "operation", "count")])
        return [str(item).replace(f"keep {keep}", "") for item in shown]

    assert all_that_shows("7d") == all_that_shows("0d")


def test_versions_that_are_texts_of_digits_compare_as_numbers(client):
    client.execute("+doc(id: int, ver: string)\n.key doc(id) version ver")
    for version in ("9", "10", "009", "2"):
        client.execute(f'+doc(1, "{version}")')
    assert client.rows("?doc(1, Ver)") == [[1, "10"]]
