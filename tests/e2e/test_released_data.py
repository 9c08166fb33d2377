"""Data that a release stored opens whole in every later one.

Each folder of tests/released_data was written by the release that starts its name, and is never changed.
All but the first also hold keys, an expiry, a vector index and strict mode. The one with mistakes is
tested in test_released_mistakes.py. To add this build's:
`PYTHONPATH=tests .venv/bin/python tests/e2e/test_released_data.py VERSION`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from kit import ROOT, Server, row_set, wait_until

RELEASED = ROOT / "tests" / "released_data"
SAMPLES = sorted(path.name for path in RELEASED.glob("*") if "mistakes" not in path.name)
# Each graph gets these. One is then in the checkpoint, and the other in the log alone.
PROGRAMS = [
    "+road(from: string, to: string, km: int)",
    '+road[("a", "b", 4), ("b", "c", 3), ("c", "gone", 1)]',
    '-road("c", "gone", 1)',
    "+trip(A, B, Km) <- road(A, B, Km)",
    "+trip(A, C, min<Km>) <- trip(A, B, K1), road(B, C, K2), Km = K1 + K2",
    '+value[(-7), (9007199254740993), (2.0), (-0.0), (1e-300), ("två\\n"), (""), (true), ([0.5, -2])]',
    "+scrap(1)",
    ".rel drop scrap",
]
FAR = 9_000_000_000_000
SETTINGS = [
    "+page(id: int, url: string, ver: int, until: timestamp?, meaning: vector)",
    ".key page(url) version ver",
    ".expire page until",
    ".index create by_meaning on page(meaning) metric l2 m 8",
    f'+page[(1, "a", 1, null, [0, 0]), (2, "b", 5, {FAR}, [3, 4])]',
    '+page(1, "a", 2, null, [1, 0])',
    'insert page(3, "brief", 1, Until, [0, 0]) <- page(1, _, _, _, _), Until = time_now() + 200',
    ".strict on",
]
VALUES = [-7, 9007199254740993, 2.0, 0.0, 1e-300, "två\n", "", True, [0.5, -2.0]]
USER = ("reader", "a-released-password")


def write_sample(target):
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        client = server.connect()
        for then in ([".kg create dropped", ".compact", ".kg create logged"], []):
            for program in [*PROGRAMS, *SETTINGS]:
                client.execute(program)
            wait_until(lambda: not client.rows("?page(3, _, _, _, _)"), "a row to expire")
            for program in then:
                client.execute(program)
        client.execute(".kg drop dropped")
        client.execute(f".user create {' '.join(USER)} viewer")
        client.execute(f".kg acl grant logged {USER[0]} viewer")
        server.stop()
        target.mkdir(parents=True)
        for path in [server.data_dir / "checkpoint", *server.data_dir.glob("*.wal")]:
            shutil.copyfile(path, target / path.name)


def check_settings(client):
    assert client.messages(".key\n.expire\n.strict") == [
        "Keys:",
        "  page(url) version ver",
        "Expiring relations:",
        "  page until",
        "Strict mode is on.",
    ]
    assert "(type: hnsw, metric: l2" in client.messages(".index")[0]
    nearest = '?hnsw_nearest("by_meaning", [0, 0], 5, Id, Distance)'
    assert sorted(row[-2:] for row in client.rows(nearest)) == [[1, 1.0], [2, 5.0]]

    client.execute('+page[(1, "a", 1, null, [9, 9]), (4, "b", 6, null, [0, 2])]')
    assert sorted(client.rows("?page(Id, Url, Ver, Until, Meaning)")) == [
        [1, "a", 2, None, [1.0, 0.0]],
        [4, "b", 6, None, [0.0, 2.0]],
    ]
    assert sorted(row[-2:] for row in client.rows(nearest)) == [[1, 1.0], [4, 2.0]]


@pytest.mark.parametrize("release", SAMPLES)
def test_released_data_opens_whole(make_server, release):
    server = make_server()
    shutil.copytree(RELEASED / release, server.data_dir)
    server.start()
    for graph in ("default", "logged"):
        client = server.connect(graph)
        assert sorted(client.rows("?trip(A, B, Km)")) == [["a", "b", 4], ["a", "c", 7], ["b", "c", 3]]
        assert row_set(client.rows("?value(V)")) == row_set([[value] for value in VALUES])
        assert client.fails('+road("a", "b", "far")')["code"] == "validation"
        assert client.fails(".rel scrap")["code"] == "not_found"
        client.execute('+road("c", "d", 1)')
        if release != "0.1.0":
            check_settings(client)
    assert client.fails(".kg use dropped")["code"] == "not_found"
    assert len(server.connect("logged", login=USER).rows("?road(A, B, Km)")) == 3


if __name__ == "__main__":
    write_sample(RELEASED / sys.argv[1])
