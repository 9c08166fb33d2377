"""`entail apply` and `entail test`."""

import gzip
from contextlib import closing

import pytest
from commandline import entail, environment
from packing import files_of, write_folder

from kit import row_set
from kit.relay import Relay

TASK = "+task(id: int, title: string)\n.key task(id)\n"
OPEN = "+open(I) <- task{id: I}, !done(I)\n+done(id: int)\n"
ROWS = '+task[(1, "a"), (2, "b")]\n+done(2)'


def definitions(client):
    return [[*row[:3], sorted((row[4] or "").split("\n")), row[9]] for row in client.rows(".catalog")]


def state(client):
    return definitions(client), [row_set(client.rows(f".rel {row[0]}")) for row in client.rows(".catalog")]


@pytest.fixture
def apply(tmp_path, shared_server, graph, client):
    """Applies a text. A refusal or a dry run must change nothing, and nor must applying it again."""

    def run(text, *flags, status=0):
        (tmp_path / "m.iql").write_text(text)
        command = ("apply", "m.iql", "--kg", graph, *flags)
        before = state(client)
        done = entail(*command, cwd=tmp_path, env=environment(shared_server), status=status)
        if status != 0 or "--dry-run" in flags:
            assert state(client) == before
        else:
            again = entail(*command, cwd=tmp_path, env=environment(shared_server))
            assert again.stdout == f"Nothing to change in '{graph}'.\n"
        return done.stdout + done.stderr

    return run


@pytest.fixture
def desk(apply, client):
    apply(TASK + OPEN)
    client.execute(ROWS)


def test_a_graph_becomes_what_a_new_one_would(apply, client, shared_server, graph, tmp_path):
    versions = [
        "+a(x: int, y: int)\n.key a(y)\n+r(X) <- a(X, _)\n+r(Y) <- a(Y, _)\n+s(X) <- r(X)\n+gone(n: int)",
        "+s(X) <- r(X, _)\n+r(X, Y) <- a{x: X, y: Y}\n+a(t: T, y: int, x: float)\ntype T: timestamp\n"
        ".key a(2)\n.expire a t\n+s(n: float)\n.strict on",
        "+a(y: int, v: int)\n.key a(y) version v keep 1h\n+s(n: int, m: int)\n+s(X, X) <- a(X, _)\n"
        "+doc(id: int, e: vector)\n.index create ix on doc(e) m 8\n"
        '+n(I) <- hnsw_nearest("ix", [1.0], 1, I, _)',
        "+a(y: int, v: int)\n.key a(y) version v\n+doc(id: int, e: vector)\n.index create ix on doc(e) m 9",
        "+doc(id: int, e: vector)",
    ]
    for number, text in enumerate(versions):
        assert "Would apply" in apply(text, "--dry-run")
        apply(text)
        new = f"{graph}_{number}"
        entail("apply", "m.iql", "--kg", new, "--create", cwd=tmp_path, env=environment(shared_server))
        assert definitions(client) == definitions(shared_server.connect(new)), text


def test_subscribers_hear_only_of_rows_that_change(desk, apply, client, connect):
    watcher = connect()
    queries = {"open": "?open(I)", "all": "?task(I, T)", "named": "?task{title: T}"}
    for name, query in queries.items():
        watcher.subscribe(name, query)
    wider = "+task(id: int, name: string, due: int?, state: string)\n.key task(id)\n+done(id: int)\n"
    apply(
        wider + "+open(T) <- task(T, _, _, _), T > 0, !done(T)",
        *("--rename", "task.title=name", "--fill", "task.state=it's new"),
    )
    assert row_set(client.rows("?task(I, N, D, S)")) == row_set(
        [[1, "a", None, "it's new"], [2, "b", None, "it's new"]]
    )
    client.execute('+task(3, "c", 5, "new")')
    pushes = [watcher.push(name) for name in queries]
    assert [(push["inserted"], push["retracted"]) for push in pushes] == [
        ([[3]], []),
        ([[3, "c"]], []),
        ([["c"]], []),
    ]


@pytest.mark.parametrize(
    ("text", "cause", "query", "rows"),
    [
        ("+task(id: int)\n" + OPEN, "column 'title' of 'task'", "?task(I:asc)", [[1], [2]]),
        (TASK, "do not declare 'done'", "?done(I)", []),
        (TASK + OPEN + ".expire done id", "start to expire", "?done(I)", []),
        (TASK + OPEN + '+task(1, "z")', "would replace 1 row(s)", "?task(1, T)", [[1, "z"]]),
    ],
)
def test_data_goes_only_when_that_is_allowed(desk, apply, client, text, cause, query, rows):
    for flags in [(), ("--dry-run",)]:
        said = apply(text, *flags, status=1)
        assert cause in said and "--allow-data-loss" in said
    apply(text, "--allow-data-loss")
    assert client.rows(query) == rows


def test_tombstones_are_data(apply, client):
    schema = "+order(id: int, ver: int)\n"
    apply(schema + ".key order(id) version ver")
    client.execute("-order(1, 5)")
    apply("+order(id: int, ver: int, note: string?)\n.key order(id) version ver keep 9d")
    for text in [schema, schema + ".key order(id) version ver keep 0s", "+other(n: int)"]:
        assert "tombstones" in apply(text, status=1)
    assert len(client.rows("?tombstone order(I, V, U)")) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n+task(id: int, title: string, n: int)", "m.iql:2:1: error: the 2 row(s) of 'task' need a value"),
        ("+task(id: int, n: int?, title: string)", "'n' cannot come before 'title'"),
        ("+task(key: int, title: string)", "add --rename task.id=key"),
        ("+task(id: int, title: int)", "m.iql:1:1: error: The rows of 'task' do not fit"),
        (TASK + "+task(id: int)", "m.iql:3:1: error: m.iql:1 declares this otherwise"),
        (TASK + "+r(I) <-\n  task{idd: I}", "m.iql:4:8: error: 'task' has no column 'idd'"),
        (TASK + "+r(I, J) <- task(I, _)", "m.iql:3:"),
        (TASK + "+r(I) <- task(I, _), I == 1", "m.iql:3:24: error: Equality"),
        (TASK + '-task(1, "a")', "m.iql:3:1: error: a file of definitions may not hold a delete"),
        (TASK + "r(I) <- task(I, _)", "start it with +"),
        (TASK + "+seen(time_now())", "time_now()"),
        (TASK + ".index create ix on task(title)", "no schema gives 'task' a column 'title' of vectors"),
        (TASK + '+pack_item("a", "b", "c")', "reserved"),
    ],
)
def test_a_refusal_names_its_place_and_cause(desk, apply, text, said):
    assert said in apply(text + "\n" + OPEN, status=1)


def test_slips_are_not_applied(desk, apply):
    assert "declare nothing" in apply("// To do", "--allow-data-loss", status=1)
    assert "no column 'nme'" in apply(TASK + OPEN, "--rename", "task.title=nme", status=2)
    assert "RELATION.COLUMN=VALUE" in apply(TASK + OPEN, "--fill", "task", status=2)
    wider = "+task(id: int, title: string, n: int)\n" + OPEN
    assert "is not a value" in apply(wider, "--fill", "task.n=1\n-done(2)", status=1)
    positional = "+titled(T) <- task(_, T)\n"
    apply(TASK + OPEN + positional)
    assert "m.iql:4:15: error: Arity mismatch" in apply(wider + positional, "--fill", "task.n=1", status=1)


def test_a_dry_run_shows_the_rows_of_each_rule_that_changes(desk, apply, client):
    client.execute("+titled(T) <- task(_, T)\n+pair(I) <- done(I)\n+load(count<I>) <- open(I)\n.strict on")
    text = TASK + "+done(id: int)\n+open(I) <- task{id: I}\n+load(count<I>) <- open(I)\n"
    said = apply(text + "+pair(I, I) <- done(I)\n+new(I) <- task(I, _)", "--dry-run", "--limit", "1")
    assert said[said.index("open: ") : said.index("Would")].splitlines() == [
        *("open: 0 row(s) would leave, and 1 enter", "  + (2)"),
        *("load: 1 row(s) would leave, and 1 enter", "  - (1)", "  + (2)"),
        *("pair: 1 row(s) would leave, and 1 enter", "  - (2)", "  + (2, 2)"),
        *("new: 0 row(s) would leave, and 2 enter", "  + (1)", "  + and 1 more"),
        *("titled: 2 row(s) would leave, and 0 enter", '  - ("a")', "  - and 1 more"),
    ]


def test_what_the_files_do_not_declare_can_stay(desk, apply, client):
    client.execute("+plain(1)")
    apply("+mine(I) <- done(I)", "--keep-others")
    assert client.rows("?open(I)") == [[1]]
    assert "keeps its schema" in apply(OPEN + "+plain(n: int, note: string?)")
    assert [row[0] for row in definitions(client)] == ["done", "open", "plain", "task"]
    assert client.messages(".key")[1:] == ["  task(id)"]
    assert client.rows("?plain(N, Note)") == [[1, None]]


def test_what_a_pack_owns_stays(apply, client, tmp_path):
    client.execute(f'.ontology install "{write_folder(tmp_path, files_of())}"')
    apply('+item(name: string, n: int, note: string?)\n+big(X) <- item{name: X, note: "big"}')
    assert "belongs to the pack 'shop'" in apply("+item(name: string)", "--allow-data-loss", status=1)
    apply("+mine(n: int)", "--allow-data-loss")
    assert {row[0]: row[4] for row in client.rows(".catalog")}["big"] == "big(X) <- item(X, N, _), N > 1"
    assert client.rows("?big(X)") == [["b"]]


@pytest.mark.parametrize(
    ("meanwhile", "status", "commits", "left"),
    [
        ("+busy(1)", 0, 1, ["busy", "r"]),
        ("+late(X) <- busy(X)", 0, 2, ["busy", "r"]),
        ("+idle(1)", 1, 1, ["busy", "idle"]),
    ],
)
def test_a_change_just_before_the_commit_is_seen(
    client, shared_server, graph, tmp_path, meanwhile, status, commits, left
):
    client.execute("+busy(n: int)\n+idle(n: int)")
    seen = []

    def interfere(data):
        start = 4 if data[1] & 127 == 126 else 2  # Of a WebSocket frame's mask.
        text = bytes(byte ^ data[start + i % 4] for i, byte in enumerate(data[start + 4 :]))
        if b"expect_revision" in text:
            if not seen:
                client.execute(meanwhile)
            seen.append(text)
        return data

    with closing(Relay(shared_server.port, interfere)) as relay:
        env = environment(shared_server, ENTAIL_URL=f"ws://127.0.0.1:{relay.port}/ws")
        text = "+busy(n: int)\n+r(X) <- busy(X)"
        entail("apply", "-", "--kg", graph, cwd=tmp_path, stdin=text, env=env, status=status)
    assert (len(seen), [row[0] for row in definitions(client)]) == (commits, left)


def test_a_folder_is_read_as_people_save_it(tmp_path):
    (tmp_path / "m" / "deep").mkdir(parents=True)
    (tmp_path / "m" / "a.IQL").write_bytes(TASK.replace("\n", "\r\n").encode("utf-16"))
    (tmp_path / "m" / "deep" / "b.iql.gz").write_bytes(gzip.compress(OPEN.encode("utf-8-sig")))
    for skipped in [".#a.iql", "notes.txt", "a.test.iql"]:
        (tmp_path / "m" / skipped).write_text("?")
    assert "Applied 4 change(s)" in entail("apply", "m", "--data-dir", "db", cwd=tmp_path).stdout
    assert "none.iql" in entail("apply", "m", "none.iql", "--data-dir", "db", cwd=tmp_path, status=1).stderr
    entail("apply", "m", "--dry-run", "--data-dir", "elsewhere", cwd=tmp_path, status=2)


def test_tests_run_apart_and_show_each_difference(tmp_path, shared_server):
    def test(*more, status=0):
        return entail("test", ".", *more, cwd=tmp_path, env=environment(shared_server), status=status)

    pack = write_folder(tmp_path / ".packs", files_of())
    (tmp_path / "m.iql").write_text(TASK + OPEN)
    assert "no test" in test(status=2).stderr
    (tmp_path / "a.test.iql").write_text(ROWS + "\n\n?open(I)\n\n?done(I)\n\n?(count<I>) <- open(I)")
    (tmp_path / "b.test.iql").write_text("?open(I)\n\n?big(X)")
    assert "--record" in test(status=1).stderr
    test("--record", "--pack", str(pack))
    golden = tmp_path / "b.test.iql.out"
    assert golden.read_text() == '> ?open(I)\n(0 rows)\n\n> ?big(X)\ncolumns: X\n["b"]\n(1 row)\n'
    golden.write_bytes(golden.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert test("--pack", str(pack)).stdout.endswith("2 passed, 0 failed\n")

    (tmp_path / "m.iql").write_text(TASK + OPEN.replace(", !done(I)", ""))
    (tmp_path / "a.test.iql").write_text(ROWS + "\n\n?done(2)\n\n?open(I)\n\n?(count<I>) <- open(I)")
    done = test("--pack", str(pack), status=1)
    assert done.stdout == "FAILED ./a.test.iql\npassed ./b.test.iql\n1 passed, 1 failed\n"
    assert [line.split(".out:")[1] for line in done.stderr.splitlines() if ".out:" in line] == [
        "6: no reply is recorded for this program",
        "9: the reply differs",
        "11: the script does not have this program here",
        "18: the reply differs",
    ]
    (tmp_path / "m.iql").write_text(TASK + "+open(I) <- task(I)")
    assert "m.iql:3:" in test(status=1).stderr


def test_a_proof_is_drawn_with_the_names_of_columns(tmp_path):
    script = TASK + OPEN.replace("done(I)", "done{id: I}").replace("+open", "+done(id: int)\n+open")
    drawn = entail("run", cwd=tmp_path, stdin=f"{script}{ROWS}\n.why ?open(1)").stdout
    assert '├─ task{id: 1, title: "a"}  stored\n└─ !done{id: 1}  no such row' in drawn
