"""`entail export` and `entail dump`: all rows come out, and go back in."""

import csv
import gzip
import json
import subprocess
import threading
from subprocess import PIPE

import pytest
from commandline import entail, environment
from websockets.sync.server import serve

from kit import BINARY, TIMEOUT_SECS, row_set

TEXTS = ["plain", "", " padded ", 'a "b", c;\td\ne', "=1+1", "'=x", "+49 30", "-", "@SUM(A1)", "é😀", "007"]
TEXTS += ["\\N", "NULL", "#N/A"]


@pytest.fixture
def run(shared_server, graph, tmp_path):
    env = environment(shared_server)
    return lambda *words, **more: entail(*words, "--kg", graph, cwd=tmp_path, env=env, **more)


@pytest.mark.parametrize("name", ["f.csv", "f.tsv", "f.json", "f.jsonl", "f.csv.gz"])
def test_an_export_imports_as_the_same_rows(run, client, name):
    columns = "(n: int, text: string?, x: float, ok: bool, v: vector)"
    client.execute(f"+r{columns}\n+back{columns}\n+r(-9007199254740993, null, 1e300, false, [])")
    for n, text in enumerate(TEXTS):
        client.execute("+r($n, $text, 1.234, true, [1, 0.1])", params={"n": n, "text": text})
    run("export", "r", name)
    run("import", "back", name)
    assert row_set(client.rows(".rel back")) == row_set(client.rows(".rel r"))


def test_formulas_are_guarded_and_numbers_are_not(run, client, tmp_path):
    client.execute('+r[("=1+1", -5), (" @x", 1), ("b", 2)]')
    query = "?r(Text, N:asc), Text != $not"
    run("export", query, "out.csv.gz", "--bom", "-p", "not=b")
    lines = gzip.decompress((tmp_path / "out.csv.gz").read_bytes()).decode().splitlines()
    assert list(csv.reader(lines)) == [["\ufeffText", "N"], ["'=1+1", "-5"], ["' @x", "1"]]
    assert (
        run("export", query + ", limit(1)", "--raw-cells", "--no-header", "-p", 'not=")').stdout
        == "=1+1,-5\n"
    )


def test_a_failure_writes_nothing_and_leaves_the_old_file(run, client, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    for query, words in [("nope", "no relation"), ("+r(1)", "one query"), ("?r(X), Y > 1", "not bound")]:
        assert words in run("export", query, "out.csv", status=1).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}
    assert client.rows(".catalog") == []
    client.execute("+r(1)")
    assert "No space" in run("export", "?r(X)", "/dev/full", status=1).stderr


@pytest.mark.parametrize("count", [1, 9000])
def test_an_unknown_relation_is_not_exported(run, client, tmp_path, count):
    rows = [f'({n}, "{"x" * 200}")' for n in range(count)]
    for start in range(0, count, 3000):
        client.execute(f"+role[{', '.join(rows[start : start + 3000])}]")
    client.execute("+open(U) <- role(U, _), !barred(U)")
    (tmp_path / "out.csv").write_text("old")
    for query in ["?role(U, T), !barred(U)", "?totl(A, B)", "open"]:
        assert "Unknown relation" in run("export", query, "out.csv", status=1).stderr
        assert run("export", query, status=1).stdout == ""
    assert (tmp_path / "out.csv").read_text() == "old"


def test_an_export_shows_warnings(run, client):
    client.execute("+r(120)")
    assert "div(A, B)" in run("export", "?r(X), Y = X // 60", status=1).stderr
    client.execute(".restore on")
    client.execute("+both(Item) <- r(Item), r(Itme)")
    assert run("export", "both").stderr.count("in the stored rule 'both'") == 1


@pytest.mark.parametrize("count", [7, 8, 100, 7500])
def test_an_answer_past_the_servers_cap_comes_whole(start_server, tmp_path, count):
    server = start_server({"storage.performance.max_result_rows": 7})
    server.connect().execute(f"+r[{', '.join(map(str, range(count)))}]\n+s(1)")
    where = {"cwd": tmp_path, "env": environment(server)}
    done = entail("export", "?r(N:desc)", "--no-header", **where)
    assert done.stdout.split() == [str(n) for n in reversed(range(count))]
    assert done.stderr == ""
    if count == 100:
        assert "max_result_rows" in entail("export", "?r(N), limit(8)", **where, status=1).stderr
        assert "Dumped 101 fact(s)" in entail("dump", "g.iql", **where).stderr


def test_a_write_between_two_pages_fails_the_export(start_server):
    server = start_server({"storage.performance.max_result_rows": 1})
    client = server.connect()
    client.execute(f"+r[{', '.join(f'({n}, {json.dumps(chr(120) * 200)})' for n in range(1100))}]")
    command = [BINARY, "export", "r"]
    with subprocess.Popen(command, env=environment(server), stdout=PIPE, stderr=PIPE, text=True) as export:
        export.stdout.readline()  # The rest is more than a pipe holds, so the export cannot end yet.
        client.execute('-r(0, X) <- r(0, X)\n+r(2000, "y")')
        assert "changed between two pages" in export.communicate(timeout=TIMEOUT_SECS)[1]
    assert export.returncode == 1


GRAPH = r"""
+mixed[(1, "a\nb\u0001\\ // \" $x"), (1.0, null), (-0.0, [1, 0.1]), (1e300, true), (-9223372036854775808, "")]
+loose("text")
+loose(n: int)
+lease(job: int, until: timestamp?, version: int)
.key lease(job) version version
.expire lease until
+lease[(1, null, 1), (2, 99999999999999, 1)]
+edge[(1, 2), (2, 3)]
+reach[(9, 9), (1, 2)]
+reach(X, Y) <- edge(X, Y)
+reach(X, Z) <- reach(X, Y), edge(Y, Z)
+alone(X, count<Y>) <- edge(X, Y), !reach(X, X), X != "a\nb"
+emptied(1, 2)
-emptied(1, 2)
"""


def test_a_dump_restores_the_graph(run, client, shared_server, graph, tmp_path):
    client.execute(".restore on")  # For the row that does not fit its schema.
    client.execute(GRAPH)
    client.execute(".restore off")
    client.execute(f"+many[{', '.join(map(str, range(10000)))}]\n+many[-1, -2]")
    client.execute(".strict on")
    assert "with 0 warning(s)" in run("dump", "g.iql").stderr
    copy = shared_server.connect()
    copy.execute(f".kg create {graph}_copy")
    entail("run", "g.iql", "--kg", f"{graph}_copy", cwd=tmp_path, env=environment(shared_server))
    names = [row[0] for row in client.rows(".catalog")]
    for command in [".catalog", ".key", ".expire", ".strict", *(f".rel {name}" for name in names)]:
        assert row_set(copy.rows(command)) == row_set(client.rows(command)), command


def test_a_dump_is_not_restored_over_its_relations(run, client, tmp_path):
    client.execute('+a(1)\n+may[("ann"), ("bo")]')
    run("dump", "g.iql")
    client.execute(".rel drop a")
    client.execute('-may("bo")')
    dump = (tmp_path / "g.iql").read_text()
    for command in [["run"], ["run", "--keep-going"], ["run", "--transaction"], ["query"]]:
        assert "has 'may' already" in run(*command, stdin=dump, status=1).stderr
    assert (len(client.rows(".catalog")), client.rows("?may(U)")) == (1, [["ann"]])
    client.execute(".rel drop may")
    client.execute("+other(1)")
    run("run", "g.iql")
    assert len(client.rows("?may(U)")) == 2


def test_a_dump_that_is_cut_short_writes_nothing(run, client):
    client.execute("+a(1)\n+b(2)\n+c(X) <- a(X)")
    lines = run("dump").stdout.splitlines(keepends=True)
    for command in [".rule drop c", ".rel drop a", ".rel drop b"]:
        client.execute(command)
    for count in range(1, len(lines)):
        assert "cut short" in run("run", "-k", stdin="".join(lines[:count]), status=1).stderr
    assert client.rows(".catalog") == []
    run("run", stdin="\ufeff" + "".join(lines).replace("\n", "\r\n"))
    assert client.rows("?c(X)") == [[1]]


def test_a_dump_defines_each_rule_before_it_is_read(run, client, tmp_path):
    for pack in ["consistency", "permissions", "work-queue"]:
        client.execute(f".ontology install {pack}")
    run("dump", "g.iql")
    assert entail("run", "-q", "g.iql", "--data-dir", "copy", cwd=tmp_path).stderr == ""


def test_a_dump_that_would_lose_data_fails_unless_that_is_allowed(run, client, tmp_path):
    client.execute(
        "insert big(X) <- X = 1e308 * 10.0\n+big(null)\ninsert q(X) <- X = quantize_linear([1, 2])"
    )
    client.execute("+doc(id: int, v: vector)\n+doc(1, [1, 2])")
    client.execute(".index create near on doc(v) metric l2 m 8")
    assert "--allow-loss" in run("dump", "g.iql", status=1).stderr
    assert not (tmp_path / "g.iql").exists()
    done = run("dump", "--allow-loss")
    for words in ["'big' has 1 value(s) that are NaN or infinite", "'q' has 1 quantized", "index 'near'"]:
        assert words in done.stderr and words in done.stdout
    restored = entail("run", "-", cwd=tmp_path, stdin=done.stdout + ".index list\n")
    assert "Index 'near' on doc.v (type: hnsw, metric: l2, vectors: 1)" in restored.stdout


# A stand-in for InputLayer, which knows these programs alone, and cuts an answer at two rows.
LISTINGS = {
    ".rel": [
        "Relations:",
        "  edge (arity: 2, columns: [col0: any, col1: any], tuples: 3)",
        "  town (arity: 1, columns: [name: string], tuples: 1)",
    ],
    ".rule list": ["Rules:", "  hop (2 clause(s))"],
    ".rule def hop": [
        "Rule: hop\nClauses:\n  1. hop(X, Y+1) <- edge(X, Y)\n  2. hop(X, Y) <- edge(X, ???)\n"
    ],
    ".index list": ["No indexes."],
}
ANSWERS = {
    "?edge(C1:asc, C2:asc)": ([[2, 3], [1, 2]], 3),
    "?edge(C1:asc, C2:asc), limit(2, 0)": ([[1, 2], [2, 3]], 3),
    "?edge(C1:asc, C2:asc), limit(2, 2)": ([[3, 4]], 3),
    "?town(C1:asc)": ([["Oslo"]], 1),
}


def answer_as_the_peer(socket):
    for text in socket:
        program = json.loads(text).get("program")
        if program is None:
            reply = {"type": "authenticated", "knowledge_graph": "default"}
        elif program in LISTINGS:
            reply = {"type": "result", "columns": ["message"], "rows": [[line] for line in LISTINGS[program]]}
        elif program in ANSWERS:
            rows, total = ANSWERS[program]
            reply = {"type": "result", "rows": rows, "row_count": len(rows), "total_count": total}
        else:
            reply = {"type": "error", "message": "Unknown meta command"}
        socket.send(json.dumps(reply))


def test_a_dump_needs_only_the_commands_of_inputlayer(tmp_path):
    with serve(answer_as_the_peer, "127.0.0.1", 0) as peer:
        threading.Thread(target=peer.serve_forever).start()
        url = f"ws://127.0.0.1:{peer.socket.getsockname()[1]}/ws"
        done = entail("dump", "--url", url, "--api-key", "k", "--allow-loss", cwd=tmp_path)
    assert "left out: +hop(X, Y) <- edge(X, ???)" in done.stderr
    entail("run", "-", "--data-dir", "d", cwd=tmp_path, stdin=done.stdout)
    assert entail("export", "?hop(X, Y)", "--data-dir", "d", cwd=tmp_path).stdout == "X,Y\n1,3\n2,4\n3,5\n"
    assert entail("export", "town", "--data-dir", "d", cwd=tmp_path).stdout == "name\nOslo\n"
