""".rel alter: what follows a column that is added, dropped or renamed."""

import json
import signal

import pytest
from accounts import denial, make_user
from commandline import entail, environment

from kit import Agent, wait_until

TASKS = """
+task(id: int, note: string?, title: string, team: string)
+task[(1, "x", "a", "red"), (2, null, "b", "blue")]
+listed(I, T) <- task(I, _, T, _)
+named(I, Team) <- task{id: I, team: Team}
+idle(Team) <- task{team: Team}, optional task(I, _, "a", Team), (I = null or !task(_, _, _, "blue"))
"""
ANSWERS = {
    "?listed(I:asc, T)": [[1, "a"], [2, "b"]],
    "?named(I:asc, T)": [[1, "red"], [2, "blue"]],
    "?idle(T)": [["blue"]],
}
ADD = ".rel alter task add due: timestamp?"
DROP = ".rel alter task drop note"
RENAME = ".rel alter task rename team crew"


@pytest.fixture
def client(client):
    client.execute(TASKS)
    return client


def answers(client):
    return {query: client.rows(query) for query in ANSWERS}


def definitions(client):
    return [row[:6] for row in client.rows(".catalog")], client.rows(".key"), client.rows(".expire")


def test_rows_and_rules_follow(client):
    assert client.messages(f"{ADD}\n{DROP}\n{RENAME}\n.rel alter task add cost: float = 2") == [
        "Column 'due' added to 'task'.",
        "Column 'note' dropped from 'task'.",
        "Column 'team' of 'task' renamed to 'crew'.",
        "Column 'cost' added to 'task'.",
    ]
    reply = client.execute("?task(I:asc, _, _, _, _)")
    assert reply["columns"] == ["id", "title", "crew", "due", "cost"]
    assert str(reply["rows"]) == str([[1, "a", "red", None, 2.0], [2, "b", "blue", None, 2.0]])
    assert answers(client) == ANSWERS
    assert "task(I, T, _, _, _)" in client.messages(".rule def listed")[0]
    assert "task{id: I, crew: Team}" in client.messages(".rule def named")[0]
    assert client.rows(".why ?named(1, T)") == [[1, "red"]]


def test_the_value_may_be_a_parameter(client):
    client.execute(".rel alter task add by: string = $by", params={"by": 'a"\nb'})
    assert client.rows("?task{by: B}") == [['a"\nb']]


@pytest.mark.parametrize(
    ("program", "code", "words"),
    [
        (".rel alter tsak add x: int?", "not_found", "'task'"),
        (".rel alter task add title: int?", "conflict", "already has"),
        (".rel alter task rename note title", "conflict", "already has"),
        (".rel alter task drop titel", "not_found", "Did you mean 'title'"),
        (".rel alter task add due: int", "validation", "need a value"),
        ('.rel alter task add due: int = "a"', "validation", "'due' takes int"),
        (".rel alter task add due: int(range(1, 3)) = 9", "validation", "'due'"),
        (".rel alter task add due: Missing?", "validation", "Missing"),
        (".rel alter task drop title", "conflict", "reads the column 'title'"),
        (".rel alter task drop team", "conflict", "reads the column 'team'"),
        (f"+total(count<_>) <- task{{note: _}}\n{DROP}", "conflict", "The rule 'total'"),
        (".rel alter listed add x: int?", "validation", "no schema"),
        (".rel alter task", "validation", "add"),
        ("+p(a: int, b: int)\n+p[(1, 1), (1, 2)]\n.rel alter p drop b", "conflict", "be lost"),
        ("+p(a: int)\n.rel alter p drop a", "validation", "only column"),
        ("+p(a: int, b: int)\n.key p(b)\n.rel alter p drop b", "conflict", "key"),
        ("+p(a: int, b: int)\n.key p(a) version b\n.rel alter p drop b", "conflict", "version"),
        ("+p(a: int, b: timestamp)\n.expire p b\n.rel alter p drop b", "conflict", "expiry"),
        (f"{ADD}\n{DROP}\n{RENAME}\nrequire task{{id: 9}}", "precondition_failed", "guard"),
        (f'{ADD}\n+task(3, null, "c", "red")', "validation", "5"),
    ],
)
def test_a_refusal_changes_nothing(client, program, code, words):
    before = definitions(client), client.rows(".rel task")
    error = client.fails(program)
    assert error["code"] == code and words in json.dumps(error), error
    assert (definitions(client), client.rows(".rel task")) == before
    assert answers(client) == ANSWERS


def test_a_column_goes_with_the_rules_that_read_it(client):
    client.execute("-listed\n-idle\n.rel alter task drop title\n+listed(I) <- task{id: I}")
    assert client.rows("?listed(I:asc)") == [[1], [2]]


def test_a_rule_that_only_names_a_column_follows_its_drop(client):
    client.execute("+ids(I) <- task{id: I, note: _Unused}")
    client.execute(DROP)
    assert client.rows("?ids(I:asc)") == [[1], [2]]


def test_it_needs_an_editor(client, connect):
    writer = connect(login=make_user(client, grant="writer"))
    denial(writer, ADD)
    connect(login=make_user(client, grant="editor")).execute(ADD)


def test_it_is_notified_and_fails_preconditions(client, connect):
    listener = connect()
    revision = client.execute(ADD)["revision"]
    listener.receive_until(lambda: any(note["type"] == "schema_change" for note in listener.notifications))
    heard = [(note["operation"], note["entity"]) for note in listener.notifications if "entity" in note]
    assert heard[-1] == ("altered", "task")
    client.execute(RENAME)
    assert client.fails("+other(1)", expect_revision=revision)["code"] == "precondition_failed"


def test_it_can_be_tried(client):
    tried = f'{ADD}\n{DROP}\n{RENAME}\n+task(3, "c", "red", 5)\n.whatif '
    assert client.rows(tried + "?listed(I, T)") == [["+", 3, "c"]]
    assert client.rows(tried + "?task{id: I, crew: C}") == [["+", 3, "red"]]
    assert client.rows(f"{ADD}\n.whatif ?task{{id: I:asc, due: D}}")[0] == ["+", 1, None]
    assert len(client.execute(".rel task")["columns"]) == 4


@pytest.mark.parametrize(
    ("local", "titles"),
    [
        ("titles(T) <- task{title: T}", "ab"),
        ("titles(T) <- task(_, _, T, _)", "ab"),
        ('task(9, null, "z", "red")', "abz"),
    ],
)
@pytest.mark.parametrize("change", [ADD, f"{DROP}\n.rel alter task add more: string?"])
def test_session_data_is_never_read_against_other_columns(client, connect, local, titles, change):
    session = connect()
    session.execute(local)
    client.execute(change)
    reply = session.request("execute", program="?titles(T:asc)" if "<-" in local else "?task{title: T:asc}")
    if reply["type"] == "error":
        assert ".session clear" in reply["message"]
    else:
        assert reply["rows"] == [[title] for title in titles]
    session.execute(".session clear")
    assert answers(session) == ANSWERS


def test_subscribers_hear_only_of_rows_and_keep_their_columns(client, connect):
    entering = {
        "?listed(I, T)": [3, "c"],
        "?named(I, T)": [3, "red"],
        "?task{id: I, team: T}": [3, "red"],
        '?(count<I>) <- task(I, _, _, "red")': [2],
        "?(I:desc, T) <- task(I, _, T, _), limit(1)": [3, "c"],
        "?named(I, _), task(I, _, T, _)": [3, "red", "c"],
    }
    watcher = connect()
    agents = [Agent(watcher, query) for query in entering]
    group = Agent(watcher, {str(i): query for i, query in enumerate(entering)})
    for change in (ADD, RENAME, DROP, ".rel alter task add team: int = 7", ".rel alter task drop due"):
        client.execute(change)
    client.execute('+task{id: 3, title: "c", crew: "red", team: 8}')
    for agent, row in zip(agents, entering.values(), strict=True):
        delta = agent.delta()
        assert (delta["inserted"], delta["columns"]) == ([row], agent.reply["columns"])
    assert [member["inserted"] for member in group.delta()["members"]] == [[row] for row in entering.values()]
    assert Agent(watcher, "?task{id: I, team: T}").rows == [[1, 7], [2, 7], [3, 8]]


def test_a_subscriber_by_position_sees_rows_that_differ_in_a_new_column_once(client):
    agent = Agent(client, "?task(I, N, T, Team)")
    client.execute(f'{ADD}\n+task(1, "x", "a", "red", 5)')
    client.execute("-task{id: 1, due: null}")
    client.execute("-task{id: 2}")
    assert agent.delta()["retracted"] == [[2, None, "b", "blue"]]
    assert agent.rows == [[1, "x", "a", "red"]]


@pytest.mark.parametrize("query", ["?task(I, N, T, Team)", "?task{id: I, note: N}"])
def test_a_subscriber_whose_column_is_dropped_is_told(client, query):
    agent = Agent(client, query)
    client.execute(f"{DROP}\n.rel alter task add other: string?")
    assert "no longer has the column 'note'" in agent.step()["message"]


def test_a_new_schema_that_renames_leaves_no_rule_behind(client):
    renamed = "+task(id: int, note: string?, title: string, crew: string)"
    assert "must change first" in client.fails(renamed)["message"]
    client.execute(f"-named\n-idle\n{renamed}")


def test_a_load_that_spans_it_is_refused(client, connect):
    loader = connect()
    loader.request("load_begin", relation="task")
    loader.request("load_rows", rows=[[3, None, "c", "red"]])
    client.execute(ADD)
    assert loader.request("load_commit")["type"] == "error"


DOCS = """
+doc(id: int, junk: int, sku: string, v: int, until: timestamp?, e: vector(2))
.key doc(sku) version v
.expire doc until
+doc[(1, 0, "a", 1, null, [0, 0]), (2, 0, "b", 1, null, [5, 5]), (3, 0, "c", 4, null, [9, 9])]
-doc{sku: "c"}
+skus(S) <- doc{sku: S}
+near(I) <- hnsw_nearest("by_e", [6, 6], 1, I, _)
"""
CHANGES = """
.rel alter doc drop junk
.rel alter doc rename sku code
.rel alter doc rename e embedding
.rel alter doc add tag: string = "old"
"""


def check_settings(client):
    """Of DOCS after CHANGES. It leaves the rows as they were."""
    assert client.rows("?doc(I:asc, C, V, U, E, T)") == [
        [1, "a", 1, None, [0, 0], "old"],
        [2, "b", 1, None, [5, 5], "old"],
    ]
    assert client.rows("?near(I)") == [[2]]
    assert client.rows('+doc(3, "c", 4, null, [9, 9], "late")\n.whatif ?skus(S)') == []
    assert client.rows('+doc(7, "a", 2, null, [6, 6], "new")\n.whatif ?doc{id: I:asc}') == [
        ["-", 1],
        ["+", 7],
    ]
    client.execute('+doc(8, "d", time_now(), time_now() + 20, [6, 6], "brief")')
    wait_until(lambda: client.rows("?skus(S:asc)") == [["a"], ["b"]], "the row to expire")
    assert client.rows("?near(I)") == [[2]]


def make_docs(client):
    schema, _, rest = DOCS.strip().partition("\n")
    client.execute(schema)
    client.execute(".index create by_e on doc(e) metric l2")
    client.execute(rest)


def test_keys_expiries_tombstones_and_indexes_follow(client):
    make_docs(client)
    assert "vector index" in client.fails(".rel alter doc drop e")["message"]
    agent = Agent(client, "?near(I)")
    client.execute(CHANGES)
    check_settings(client)
    client.execute('+doc(9, "n", 1, null, [6, 6], "new")')
    agent.expect([[9]])
    assert not agent.errors


@pytest.mark.parametrize("checkpoint", ["never", "before", "after"])
def test_it_survives_a_crash(server, checkpoint):
    client = server.connect()
    client.execute(TASKS)
    make_docs(client)
    if checkpoint == "before":
        client.execute(".compact")
    client.execute(f"{ADD}\n{RENAME}{CHANGES}")
    client.execute(DROP)
    if checkpoint == "after":
        client.execute(".compact")
    before = definitions(client)
    server.restart(signal.SIGKILL)
    client = server.connect()
    assert (definitions(client), answers(client)) == (before, ANSWERS)
    check_settings(client)
    client.execute(".rel alter task rename crew squad\n.rel alter task drop due")
    assert answers(client) == ANSWERS


def test_an_altered_graph_is_dumped_and_restored(client, shared_server, graph, tmp_path):
    make_docs(client)
    client.execute(f"{ADD}\n{RENAME}\n{DROP}{CHANGES}")
    copy = shared_server.connect()
    copy.execute(f".kg create {graph}_copy")
    entail("dump", "g.iql", "--kg", graph, cwd=tmp_path, env=environment(shared_server))
    entail("run", "g.iql", "--kg", f"{graph}_copy", cwd=tmp_path, env=environment(shared_server))
    assert (definitions(copy), answers(copy)) == (definitions(client), ANSWERS)
    check_settings(copy)
