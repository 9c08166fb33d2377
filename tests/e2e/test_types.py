"""Named types are stored with their graph."""

import signal

import pytest
from commandline import entail, environment
from test_loads import load

# In the alphabet, each comes before the one that it stands for.
TYPES = """type Score: int(range(0, 10))
type Mark: Score
type Label: string(not_empty)?
+exam(mark: Mark, label: Label)
+exam[(0, "none"), (10, null)]"""


def check_enforced(client):
    assert "Mark" in client.fails('+exam(11, "a")')["message"]
    assert "Label" in client.fails('+exam(1, "")')["message"]
    assert "Mark" in load(client, "exam", [[-1, "a"]])["message"]
    assert sorted(client.rows("?exam(M, L)")) == [[0, "none"], [10, None]]


@pytest.mark.parametrize("compacts", [False, True], ids=["log", "checkpoint"])
def test_types_and_their_changes_outlast_a_kill(server, compacts):
    def restart():
        if compacts:
            server.connect().execute(".compact")
        server.restart(signal.SIGKILL)
        return server.connect()

    server.connect().execute(TYPES)
    server.connect().execute("type Unused: bool")
    listed = server.connect().messages(".type")
    client = restart()
    assert client.messages(".type") == listed
    assert len(listed) == 5
    check_enforced(client)
    client.execute("type Score: float(range(0, 20))\n+exam(11, null)")
    client = restart()
    assert repr(client.rows("+exam(20, null)\n?exam(M:asc, null)")) == repr(
        [[m, None] for m in (10.0, 11.0, 20.0)]
    )
    assert "Mark" in client.fails("+exam(21, null)")["message"]


def test_a_type_may_change_only_so_that_the_rows_fit(client):
    revision = client.execute(TYPES)["revision"]
    assert client.execute(TYPES)["revision"] == revision
    for change in ("type Score: int(range(1, 10))", "type Mark: string", "type Label: string"):
        assert "The rows of 'exam' do not fit" in client.fails(change)["message"]
    check_enforced(client)
    client.execute('type Score: int(range(1, 10))\n-exam(0, "none")')
    assert "Mark" in client.fails('+exam(0, "none")')["message"]


def test_a_type_belongs_to_its_graph_and_its_transaction(client, graph):
    client.fails("type Lost: int\n+a(1)\n+a(1, 2)")
    client.execute("type Lost: int\n+a(n: Lost)\n.whatif ?a(N)")
    assert "Lost" in client.fails("+a(n: Lost)")["message"]
    client.execute(TYPES)
    client.execute(f".kg create {graph}_other")
    assert "Mark" in client.fails("+a(n: Mark)")["message"]


def test_a_dump_restores_types(client, shared_server, graph, tmp_path):
    client.execute(TYPES)
    client.execute("type Whole: int(range(0, 10))\ntype Score: Whole")
    where = {"cwd": tmp_path, "env": environment(shared_server)}
    entail("dump", "g.iql", "--kg", graph, **where)
    copy = shared_server.connect()
    copy.execute(f".kg create {graph}_copy")
    entail("run", "g.iql", "--kg", f"{graph}_copy", **where)
    assert sorted(copy.messages(".type")) == sorted(client.messages(".type"))
    assert copy.rows(".catalog") == client.rows(".catalog")
    check_enforced(copy)


def test_a_derived_schema_is_not_believed_where_the_rules_leave_the_type_open(client):
    client.execute("+label(text: string)\n+label(T) <- scrap(T)\n+scrap(4)\n+size(n: int)\n+size(2)")
    client.execute("+half(H) <- label(T), H = T / 2")
    assert client.rows("?half(H), size(H)") == [[2]]
    assert client.rows("?label(4)") == [[4]]


def test_a_session_fact_follows_its_schema_whenever_that_comes(client):
    for program in ("level(1)", "level(1.0)", "+level(x: float)", "level(2)", "+mark(x: float)\n+mark[1, 2]"):
        client.execute(program)
    assert repr(client.rows("?level(X:asc), mark(X)")) == "[[1.0], [2.0]]"
    assert client.rows("n(count<X>) <- level(X)\n?n(N)") == [[2]]


def test_stored_ints_under_a_sessions_float_schema_join_floats(client):
    for program in ("level(x: float)", "+level[1, 2.0]", "+mark(x: float)\n+mark[1, 2]"):
        client.execute(program)
    assert client.rows("?level(X:asc), mark(X)") == [[1], [2]]
