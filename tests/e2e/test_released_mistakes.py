"""Version 0.1.0 stored rules and rows that are now refused. They open whole, and their dumps restore.

tests/released_data/0.1.0-mistakes and its dump were written by that release, and are never changed:
`ENTAIL_BINARY=RELEASED PYTHONPATH=tests .venv/bin/python tests/e2e/test_released_mistakes.py`.
"""

import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from commandline import entail, environment

from kit import ROOT, Agent, Server, row_set

FOLDER = ROOT / "tests" / "released_data" / "0.1.0-mistakes"
DUMP = FOLDER.with_name("0.1.0-mistakes.iql")
GRAPHS = ("default", "logged")  # One is in the checkpoint, and the other in the log alone.

# Each line is a program.
FACTS = """
+staff(name: string, unit: int?)
+file(id: int, unit: int?)
+staff[("ann", 7), ("guest", null)]
+file[(1, 7), (2, null)]
+blocked("guest")
+link[(1, 2, 5), (2, 3, 1)]
+price(id: int, amount: float)
+price[(1, 5), (2, 2.5), (3, 4), (3, 4.0), (4, 6), (4, 6.0)]
+zero[("both", 0.0), ("both", -0.0), ("plus", 0.0), ("plus", -0.0), ("minus", 0.0), ("minus", -0.0)]
+zero("vector", [-0.0, 1.0])
+rate(level: float, name: string)
.key rate(level)
+rate[(5, "int"), (5.0, "float"), (6, "alone")]
+misfit("text")
+misfit(n: int)
+task(id: int, priority: int(range(1, 4)), mail: string(pattern("@")))
+task(1, 99, "nobody")
+entry(id: int, amount: Moeny)
+entry(1, "free")
"""
# These come after the checkpoint, in both graphs.
DELETES = ['-zero("plus", -0.0)', '-zero("minus", 0.0)', "-price(4, 6)"]
ROWS = {
    "?price(Id, Amount)": [[1, 5.0], [2, 2.5], [3, 4.0], [4, 6.0]],
    "?zero(Name, Z)": [["both", 0.0], ["plus", 0.0], ["minus", 0.0], ["vector", [0.0, 1.0]]],
    "?rate(Level, Name)": [[5, "int"], [5.0, "float"], [6.0, "alone"]],
    "?misfit(N)": [["text"]],
    "?task(Id, Priority, Mail)": [[1, 99, "nobody"]],
    "?entry(Id, Amount)": [[1, "free"]],
    "?total(Sum)": [[6]],
    "?whole(X)": [[1.0], [2.0]],
}
SOUND_RULES = [
    "+total(sum<Km>) <- link(_, _, Km)",
    "+total(sum<Length>) <- link(_, _, Length)",
    "+whole(x: float)",
    "+whole(X) <- link(X, _, _)",
]
# By relation: its programs, its rows, and words of the warning.
RULES = {
    "slip": (["+slip(Id) <- link(Id, Next, _), link(Nxet, _, _), Next > 2"], [[2]], "'Nxet'"),
    "apart": (["+apart(Id) <- link(Id, A, _), blocked(B)"], [[1], [2]], "Nothing joins"),
    "admitted": (["+admitted(N) <- staff(N, _), !blokced(N)"], [["ann"], ["guest"]], "'blokced'"),
    "narrow": (
        ["+narrow(N) <- staff(N, _), !barred(N)", '+barred("guest", "spam")'],
        [["ann"], ["guest"]],
        "2 columns",
    ),
    "loose": (
        ["+loose(A) <- link(A, _, Km), Km > 0", "+loose(A) <- link(A, _, Km), Km > 3"],
        [[1], [2]],
        "adds nothing",
    ),
    "reads": (["+reads(F) <- staff(_, U), file(F, U)"], [[1], [2]], "U != null"),
    "never": (['+never(F) <- file(F, _), F > "1"'], [], "never holds"),
    "unmatched": (["+unmatched(N) <- staff(N, _), file(N, _)"], [], "never matches"),
    "invalid": (['+invalid(N) <- staff(N, _), regex_match(N, "(") = true'], [], "pattern is invalid"),
    "cost": (
        ["+cost(B, C) <- link(1, B, C)", "+cost(B, min<K>) <- cost(A, D), link(A, B, C), D > 2, K = D + C"],
        [[2, 5], [3, 6]],
        "can fail for a better value",
    ),
}
# The release read this literal as a float.
HUGE = "+huge(A) <- link(A, _, Km), Km < 14000000000000000001"


def write_sample():
    rules = [program for programs, _, _ in RULES.values() for program in programs]
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        client = server.connect()
        for then in ([".compact", *DELETES, ".kg create logged"], DELETES):
            for program in [*FACTS.strip().splitlines(), *SOUND_RULES, *rules, HUGE, *then]:
                client.execute(program)
        entail("dump", DUMP, cwd=scratch, env=environment(server))
        server.stop()
        FOLDER.mkdir()
        for path in [server.data_dir / "checkpoint", *server.data_dir.glob("*.wal")]:
            shutil.copyfile(path, FOLDER / path.name)


def check_whole(client):
    for query, rows in (ROWS | {"?huge(A)": [[1], [2]]}).items():
        assert row_set(client.rows(query)) == row_set(rows), query
    for name, (_, rows, words) in RULES.items():
        query = f"?{name}(A, B)" if name == "cost" else f"?{name}(A)"
        for reply in (client.execute(query), Agent(client, query).reply):
            assert row_set(reply["rows"]) == row_set(rows), name
            assert words in str(reply.get("metadata", {}).get("warnings")), name


@pytest.fixture
def upgraded(make_server):
    server = make_server()
    shutil.copytree(FOLDER, server.data_dir)
    return server.start()


@pytest.mark.parametrize("graph", GRAPHS)
def test_it_opens_whole_and_replies_warn(upgraded, graph):
    check_whole(upgraded.connect(graph))
    assert "'rate'" in upgraded.log


@pytest.mark.parametrize("graph", GRAPHS)
def test_what_is_stored_may_be_sent_again_and_written_to(upgraded, graph):
    client = upgraded.connect(graph)
    catalog = client.rows(".catalog")
    for programs, _, _ in RULES.values():
        for program in programs:
            client.execute(program)
    client.execute("\n".join([*SOUND_RULES, "+entry(id: int, amount: Moeny)", "+misfit(n: int)"]))
    assert client.rows(".catalog") == catalog
    client.execute('+task(2, 99, "")')  # The release stored no refinements.
    client.execute('-misfit("text")\n-rate(5, "int")\n-price(1, 5)\n-zero("minus", -0.0)\n+entry(2, 2)')
    assert client.rows("?misfit(N)") == client.rows("?price(1, A)") == client.rows('?zero("minus", Z)') == []
    assert row_set(client.rows("?rate(Level, Name)")) == row_set([[5.0, "float"], [6.0, "alone"]])


@pytest.mark.parametrize("compacts", [False, True], ids=["log", "checkpoint"])
def test_the_conversion_is_logged_and_happens_once(upgraded, compacts):
    def mentions(folder):
        log = b"".join(path.read_bytes() for path in folder.glob("*.wal"))
        return [log.count(name) for name in (b"price", b"zero", b"rate")]

    assert all(now > then for now, then in zip(mentions(upgraded.data_dir), mentions(FOLDER), strict=True))
    if compacts:
        upgraded.connect().execute(".compact")
    before = mentions(upgraded.data_dir)
    for _ in range(2):
        upgraded.restart(signal.SIGKILL)
        for graph in GRAPHS:
            check_whole(upgraded.connect(graph))
        assert mentions(upgraded.data_dir) == before


def test_its_dump_restores(upgraded, tmp_path):
    where = {"cwd": tmp_path, "env": environment(upgraded)}
    entail("dump", "g.iql", **where)
    copy = upgraded.connect()
    copy.execute(".kg create copy")
    entail("run", "g.iql", "--kg", "copy", **where)
    check_whole(copy)


def test_the_releases_own_dump_restores(server, tmp_path):
    entail("run", DUMP, cwd=tmp_path, env=environment(server))
    check_whole(server.connect())


if __name__ == "__main__":
    write_sample()
