"""A versioned row that leaves keeps older versions out. tests/unit/db/expiry.c tests for how long."""

import itertools
import signal

import pytest
from commandline import entail, environment
from test_loads import load

from kit import Agent, wait_until
from kit.loads import load_parts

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
    assert admits(client, 1)


EVENTS = ['+seat("ann", 1, 1, null)', '+seat("bo", 2, 1, null)', '-seat("bo", 2, 1, null)']


@pytest.mark.parametrize("later", [[], ['+seat("cy", 3, 1, null)']])
def test_every_order_of_inserts_and_deletes_ends_in_the_same_state(client, later):
    client.execute(DECLARE)
    for order in itertools.permutations(EVENTS + later):
        for event in order:
            client.execute(event)
        assert client.rows("?seat(W, V, Id, T)") == [["cy", 3, 1, None]] * len(later), order
        client.execute(".clear prefix seat")


def test_an_early_delete_in_a_load_or_an_update_leaves_one_too(client):
    client.execute(f'{DECLARE}\n+seat("ann", 1, 1, null)')
    reply = load_parts(client, ("delete", "seat", [["ann", 5, 1, None], ["bo", 5, 2, None]]))
    assert reply["statements"][0]["deleted"] == 1
    client.execute('+gone(5, 3)\n-seat("cy", V, Id, null), +done(Id) <- gone(V, Id)')
    for key in (1, 2, 3):
        assert [admits(client, version, key) for version in (5, 6)] == [False, True]


def test_a_delete_of_another_row_with_no_greater_version_changes_nothing(client):
    client.execute(f'{DECLARE}\n+seat[("ann", 5, 1, null), ("bo", 5, 2, null)]')
    client.execute('-seat[("x", 5, 1, null), ("ann", 4, 1, null), ("ann", "9", 1, null), ("bo", 5, 2, null)]')
    assert client.rows("?seat(W, V, Id, T)") == [["ann", 5, 1, None]]
    assert [row[:2] for row in client.rows("?tombstone seat(Id, Ver, Until)")] == [[2, 5]]


@pytest.mark.parametrize(
    ("program", "forgets"),
    [
        (".rel drop seat", True),
        (".clear prefix sea", True),
        (".key seat off", True),
        (".key seat(who) version ver keep 0s", True),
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


@pytest.mark.parametrize("key", ["(id)", "(who)", "(who) version ver", "(id) version until"])
def test_another_key_is_refused_until_the_versioned_one_is_off(buried, key):
    error = buried.fails(f".key seat{key}")
    assert error["code"] == "conflict"
    assert ".key seat off" in error["message"]
    assert not admits(buried, 5)
    buried.execute(f".key seat off\n.key seat{key}")
    assert buried.messages(".key")[1:] == [f"  seat{key}"]


def test_with_no_tombstones_only_the_loss_of_the_version_is_refused(client):
    client.execute(f"{DECLARE}\n.key seat(who) version ver")
    assert "has no version" in client.fails(".key seat(who)")["message"]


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


def test_a_replacing_load_ends_with_the_files_winners_whatever_was_stored(client):
    rows = [["first", 2, 1, None], ["tied", 2, 1, None], ["new", 3, 2, None], ["old", 1, 2, None]]
    client.execute(DECLARE)
    for stored in ("", '("tied", 2, 1, null), ("old", 1, 2, null)', '("x", 9, 1, null), ("y", 9, 3, null)'):
        client.execute(".clear prefix seat")
        client.execute(f"+seat[{stored}]")
        load(client, "seat", rows, replace=True)
        assert sorted(client.rows("?seat(W, V, Id, T)")) == [rows[0], rows[2]]


@pytest.mark.parametrize("between", ["float", "any"])
def test_they_follow_a_key_column_from_float_to_int(client, between):
    client.execute(DECLARE.replace("id: int", "id: float"))
    client.execute(f'{BURY}\n+seat[("bo", 5, 2, null), ("cy", 5, 3, null)]')
    client.execute(f"+seat(who: string, ver: int, id: {between}, until: timestamp?)")
    client.execute(
        f'{DECLARE}\n-seat("bo", 5, 2.0, null)\n'
        "-seat(W, V, Id, T), +seat(W, V, Whole, T) <- seat(W, V, Id, T), Whole = to_int(Id)"
    )
    assert client.rows("?seat(W, V, Id, T)") == [["cy", 5, 3, None]]
    for key in (1, 2):
        assert [admits(client, version, key) for version in (5, 6)] == [False, True]


@pytest.mark.parametrize("column", ["id", "ver"])
def test_a_schema_that_they_do_not_fit_is_refused(buried, column):
    changed = DECLARE.replace(f"{column}: int", f"{column}: string")
    error = buried.fails(changed)
    assert error["code"] == "conflict"
    assert f"column '{column}' takes string" in error["message"]
    buried.execute(f".key seat off\n{changed}")


def test_they_can_be_read_watched_and_written(client):
    client.execute(f".strict on\n{DECLARE}")
    agent = Agent(client, "?tombstone seat(Id, Ver, Until)")
    client.execute("+tombstone seat[(1, 5, 4000000000000), (2, 5, 1000)]")
    assert agent.delta()["inserted"] == [[1, 5, 4000000000000]]
    assert [admits(client, 5, key) for key in (1, 2)] == [False, True]
    client.execute('+seat("ann", 1, 3, null)')
    client.execute("+tombstone seat[(1, 4, 5000000000000), (3, 5, 4000000000000)]")
    assert client.rows("?tombstone seat(Id, Ver, Until)") == [[1, 5, 4000000000000]]
    for program, cause in [
        ("?tombstone seats(Id, Ver, Until)", "no key with a version"),
        ("?tombstone seat(Id, Ver)", "has 3 values, not 2"),
        ("+tombstone seat(1, 5)", "has 3 values, not 2"),
        ('+tombstone seat("1", 5, 4000000000000)', "column 'id' takes int"),
        ("+tombstone seat(1, 5, null)", "milliseconds"),
        ("+tombstone seat(1, 5, 4000000000)", "milliseconds"),
    ]:
        assert cause in client.fails(program)["message"]


def test_a_dump_restores_them_with_their_times(start_server, tmp_path):
    server = start_server()
    client = server.connect()
    client.execute(f"{DECLARE} keep 7d\n{BURY}\n+tombstone(1)")
    client.execute('+pair[("a", 1, 2.5)]\n.key pair(3, 1) version 2\n-pair[("b", 2, 1), ("c", null, 1.0)]')
    assert "with 0 warning(s)" in entail("dump", "g.iql", cwd=tmp_path, env=environment(server)).stderr
    copy = server.connect()
    copy.execute(".kg create copy")
    entail("run", "g.iql", "--kg", "copy", cwd=tmp_path, env=environment(server))
    for query, count in [("?tombstone seat(Id, V, Until)", 1), ("?tombstone pair(A, C, V, Until)", 2)]:
        assert len(client.rows(query)) == count
        assert sorted(copy.rows(query)) == sorted(client.rows(query))
    assert [admits(copy, version) for version in (5, 6)] == [False, True]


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
        ("v9", "v10"),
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
    client.execute(
        f".key seat off\n.key seat(id, who) version ver\n{BURY.replace('ann', 'late').replace('5', '3')}"
    )
    client = restart()
    assert [admits(client, version) for version in (3, 4)] == [False, True]
    client.execute(".clear prefix seat")
    assert admits(restart(), 1)


def test_they_show_in_no_listing_count_or_notification(start_server):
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


@pytest.mark.parametrize(
    "rising",
    [
        ["v2", "v9", "v10", "v10a", "v11"],
        ["1.9.10", "1.10.0-rc9", "1.10.0-rc10", "1.10.0", "1.10.0.1"],
        ["9-fe", "10-ab"],
        ["2024-9-10", "2024-10-1"],
        ["0999", "12a3", "1a23", "a000"],
        ["1700000000.25", "1700000000.5", "1700000001.0"],
        ["a", "a-b", "ab", "b"],
    ],
)
def test_of_two_text_versions_the_later_wins_in_either_order(client, rising):
    client.execute("+doc(id: int, ver: string)\n.key doc(id) version ver")
    pairs = list(itertools.permutations(rising, 2))
    for turn in (0, 1):
        client.execute("\n".join(f'+doc({key}, "{pair[turn]}")' for key, pair in enumerate(pairs)))
    assert sorted(client.rows("?doc(Id, Ver)")) == [
        [key, max(pair, key=rising.index)] for key, pair in enumerate(pairs)
    ]
