"""Columns by name: in writes, queries, rules, proofs and the patterns of restricted keys."""

import json

import pytest
from accounts import denial, fresh

from kit import Agent
from kit.proofs import children, root

TICKETS = """
+ticket(id: int, org: string, assignee: string?, title: string)
.key ticket(id)
+ticket[{id: 1, org: "acme", title: "Printer"},
        {title: "Login", assignee: "ann", id: 2, org: "acme"},
        {id: 3, org: "zeta", title: concat("Pay", "roll"), assignee: "bo",}]
+muted(ticket: int, why: string)
+muted{ticket: 3, why: "spam"}
+mine(U, T) <- ticket{id: T, assignee: U}, U != null, !muted{ticket: T}
"""
ALL = "?ticket(I:asc, O, A, T)"
ROWS = [[1, "acme", None, "Printer"], [2, "acme", "ann", "Login"], [3, "zeta", "bo", "Payroll"]]


@pytest.fixture
def client(client):
    client.execute(TICKETS)
    return client


def test_a_query_gives_just_its_variables_as_written(client):
    assert client.rows(ALL) == ROWS
    reply = client.execute('?ticket{title: Title:asc, org: "acme", id: Id, assignee: _}')
    assert (reply["columns"], reply["rows"]) == (["Title", "Id"], [["Login", 2], ["Printer", 1]])
    assert client.rows("?ticket{org: O:asc}") == [["acme"], ["zeta"]]
    assert client.rows("?ticket{title: T:desc, id: I:asc}, limit(1)") == [["Printer", 1]]
    assert client.rows("?muted(I, _), ticket{id: I, title: T}") == [[3, "spam", "Payroll"]]
    assert [client.rows(f"?ticket{{id: {number}}}") for number in (1, 9)] == [[[True]], []]
    assert client.read({"a": "?ticket{id: 1, org: O}"})["results"][0]["rows"] == [["acme"]]
    assert "probe ticket" in "\n".join(client.messages(".debug ?ticket{id: 1, org: O}"))


def test_a_query_with_no_variables_can_be_watched(client):
    agent = Agent(client, '?ticket{org: "zeta"}')
    assert agent.rows == [[True]]
    client.execute("-ticket{id: 3}")
    agent.expect([])


def test_writes_by_name(client):
    assert client.execute("-ticket{org: $org}", params={"org": "acme"})["statements"][0]["deleted"] == 2
    client.execute('insert ticket{id: I + 1, org: O, title: "Copy"} <- ticket{id: I, org: O}')
    client.execute("-muted{ticket: T}, +muted{ticket: T + 1, why: W} <- muted{ticket: T, why: W}")
    assert client.rows("?muted(T, W)") == [[4, "spam"]]
    client.execute("-ticket{id: I} <- !muted{ticket: I}")
    assert client.rows(ALL) == [[4, "zeta", None, "Copy"]]
    client.execute('-ticket[{id: 4, org: "zeta", assignee: null, title: "Copy"}]')
    assert client.rows(ALL) == []


def test_an_update_keeps_the_columns_that_it_leaves_out(client):
    client.execute('-ticket{id: I}, +ticket{id: I, title: "New"} <- ticket{id: I, org: "acme"}')
    assert client.rows(ALL) == [[1, "acme", None, "New"], [2, "acme", "ann", "New"], ROWS[2]]


def test_a_delete_by_name_leaves_a_tombstone(client):
    client.execute('+doc(id: int, v: int, text: string)\n.key doc(id) version v\n+doc(1, 5, "a")')
    client.execute("-doc{id: 1}")
    assert client.rows('+doc{id: 1, v: 5, text: "late"}\n?doc{id: I}') == []


def test_a_derived_relation_with_a_schema_has_names(client):
    client.execute("+mine(user: string?, ticket: int)")
    assert client.rows("?mine{ticket: T}") == [[2]]


def test_a_session_schema_has_names(client):
    assert client.rows(
        "pick(id: int, note: string?)\npick{id: 2}\n?pick{id: I}, ticket{id: I, title: T}"
    ) == [[2, "Login"]]


def test_a_rule_is_listed_as_written_and_known_by_either_spelling(client):
    listed = client.messages(".rule def mine")
    assert "mine(U, T) <- ticket{id: T, assignee: U}, U != null, !muted{ticket: T}" in listed[-1]
    client.execute("+mine(A, B) <- ticket{assignee: A, id: B}, A != null, !muted(B, _)")
    assert client.messages(".rule def mine") == listed


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("?ticket{asignee: U}", "no column 'asignee'. Did you mean 'assignee'? (line 1, column 9)"),
        ("+r(T) <- ticket{id: T}, !muted{tiket: T}", "Did you mean 'ticket'?"),
        ('+ticket{id: 4, org: "a"}', "'title'"),
        ('+ticket[{id: 4, org: "a", title: "b"}, {id: 5, title: "b"}]', "'org'"),
        ('+ticket{title: 7, id: 4, org: "a"}', "column 'title' takes string"),
        ("insert ticket{id: 4, org: O} <- ticket{org: O}", "'title'"),
        ("?ticket{id: A, id: B}", "named twice"),
        ("?ticket{Id}", "a column's name"),
        ("-ticket{}", "a column's name"),
        ("-ticket{id: I}", "only constants"),
        ("-ticket{idd: 1}", "no column 'idd'"),
        ('-ticket{id: "1"}', "string"),
        ("-ticket[{id: 1}]", "whole rows"),
        ("?mine{user: U}", "has no schema"),
        ("?tickit{id: I}", "Did you mean 'ticket'?"),
        ("+r{id: T} <- ticket{id: T}", "in order"),
        ("?ticket{id: I, org: 7}", "'org'"),
        (".why_not ticket{id: 9}", "needs a value for 'org'"),
        (".rel drop ticket", "mine"),
    ],
)
def test_a_mistake_is_refused_by_the_columns_name(client, program, words):
    assert words in json.dumps(client.fails(program))
    assert client.rows(ALL) == ROWS


def test_proofs_use_the_names(client):
    (tree,) = client.execute('.why ?mine("ann", T)')["proof_trees"]
    assert "ticket{id: T, assignee: U}" in root(tree)["rule_id"]
    assert root(tree)["bindings"] == {"U": "ann", "T": 2}
    fact, negation = children(tree, root(tree))
    assert fact["conclusion"] == {"pred": "ticket", "args": ROWS[1]}
    assert fact["columns"] == ["id", "org", "assignee", "title"]
    assert negation["negation"] == {"pattern": "ticket: 2"}
    assert 'ticket{id: 1, assignee: "ann"}' in client.messages('.why_not mine("ann", 1)')[-1]
    assert 'muted{ticket: 3, why: "spam"}' in client.messages('.why_not mine("bo", 3)')[-1]
    reply = client.execute(".why ?ticket{title: T, id: 1}")
    assert reply["rows"] == [["Printer"]]
    assert ROWS[0] in [node["conclusion"]["args"] for node in reply["proof_trees"][0]["nodes"].values()]
    assert "NOT derived" in client.messages('.why_not muted{why: "spam", ticket: 1}')[0]


@pytest.fixture
def restricted(client, connect, graph):
    def open_with(patterns, **params):
        [[_, key, _]] = client.rows(f".apikey create {fresh('k')} on {graph} reads {patterns}", params=params)
        return connect(api_key=key)

    return open_with


PATTERNS = ["ticket{org: $org}", "ticket(_, $org, _, _)"]
UNCOVERED = [
    "?ticket{id: I}",
    '?ticket{id: I, org: "zeta"}',
    '?ticket{id: I, title: "acme"}',
    '?ticket{title: T, assignee: "acme", id: I, org: O}',
    '?ticket(I, O, "acme", T)',
    '?ticket{id: I, org: O}, O in ("acme")',
    "?(count<I>) <- ticket{id: I}",
    '?(I) <- (ticket{id: I, org: "acme"} or ticket{id: I})',
    '?ticket{id: I, org: "acme"}, optional ticket{id: I + 2, title: T}',
    '?ticket{id: I, org: "acme"}, !ticket{id: I + 2}',
    '?ticket{id: I, org: "acme"}, (I = 1 or muted{ticket: I})',
    '?ticket{org: "acme", nothing: X}',
    "?muted{tiket: T}",
    "?nowhere{id: I}",
]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_pattern_covers_either_spelling_and_nothing_else(client, restricted, pattern):
    acme = restricted(pattern, org="acme")
    assert acme.rows('?ticket(I, "acme", A, T)') == ROWS[:2]
    agent = Agent(
        acme, '?(count<I>) <- ticket{id: I, org: "acme", assignee: A}, (A = null or I in (2, 4, 5))'
    )
    client.execute('+ticket[(4, "zeta", null, "a"), (5, "acme", null, "b")]')
    assert agent.delta()["inserted"] == [[3]]
    for query in UNCOVERED:
        for program in (query, f".subscribe s {query}"):
            assert "Did you mean" not in denial(acme, program)
        reply = acme.request("read", queries=[{"name": "a", "query": query}])
        assert reply["code"] == "access_denied", query
    assert denial(acme, "?muted{why: W}").replace("muted", "other") == denial(acme, "?other{why: W}")


def test_a_named_pattern_outlasts_new_columns(client, restricted):
    acme = restricted('ticket{org: "acme"}')
    agent = Agent(acme, '?ticket{id: I, org: "acme"}')
    client.execute('.rel alter ticket add due: int?\n+ticket{id: 4, org: "acme", title: "a"}')
    assert agent.delta()["inserted"] == [[4]]
    assert acme.rows('?ticket{id: 4, org: "acme", due: D}') == [[None]]


def test_a_subscriber_by_position_does_not_see_a_new_column(client, restricted):
    acme = restricted('ticket(_, "acme", _, _)')
    agent = Agent(acme, '?ticket(I, "acme", A, T)')
    client.execute('.rel alter ticket add secret: int = 7\n+ticket(4, "acme", null, "a", 8)')
    assert agent.delta()["inserted"] == [[4, "acme", None, "a"]]
    denial(acme, '?ticket{org: "acme", secret: S}')
    assert acme.rows('?ticket(4, "acme", A, T)') == [[4, "acme", None, "a"]]
    assert sorted(Agent(acme, '?ticket(I, "acme", A, T)').rows, key=str) == sorted(agent.rows, key=str)


def test_a_key_that_is_older_than_its_relation_stops_when_the_columns_change_places(client, restricted):
    acme = restricted('note("acme", _)')
    for _ in range(2):
        client.execute('+note(org: string, text: string)\n+note("acme", "a")')
        assert acme.rows('?note("acme", T)') == [["acme", "a"]]
        client.execute(".rel drop note")
    for _ in range(2):
        client.execute('+note(text: string, org: string)\n+note("acme", "zeta")')
        assert acme.request("execute", program='?note("acme", T)')["code"] == "access_denied"
        client.execute(".rel drop note")


SWAPS = [
    ".rel alter note rename org old\n.rel alter note rename text org",
    '.rel alter note drop org\n.rel alter note add org: string = "acme"',
    ".rel alter note drop org\n.rel alter note add more: int?",
    "+note(id: int, a: string, b: string)\n+note(id: int, text: string, org: string)",
    '.rel drop note\n+note(id: int, text: string, org: string)\n+note(777, "acme", "zeta")',
]


@pytest.mark.parametrize("swap", SWAPS)
@pytest.mark.parametrize("pattern", ['note{org: "acme"}', 'note(_, "acme", _)'])
def test_no_change_of_columns_shows_a_key_other_rows(client, restricted, pattern, swap):
    client.execute(
        '+note(id: int, org: string, text: string)\n+note[(1, "acme", "a"), (777, "zeta", "acme")]'
    )
    acme = restricted(pattern)
    queries = [
        '?note{id: I, org: "acme"}',
        '?note(I, "acme", _)',
        '?note(I, _, "acme")',
        '?note{id: I, text: "acme"}',
    ]
    agents = [Agent(acme, query) for query in queries[:2]]
    client.execute(swap)
    client.execute("-note{id: 1}")
    for query in queries:
        assert [777] not in [row[:1] for row in acme.request("execute", program=query).get("rows", [])], query
    for agent in agents:
        agent.step()
        assert [777] not in [row[:1] for row in agent.rows]
