"""Data that a release stored opens whole in every later one.

Each folder of tests/released_data was written by that release, and is never changed. To add this build's:
`PYTHONPATH=tests .venv/bin/python tests/e2e/test_released_data.py VERSION`.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pytest

from kit import ROOT, Server, row_set

RELEASED = ROOT / "tests" / "released_data"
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
VALUES = [-7, 9007199254740993, 2.0, -0.0, 1e-300, "två\n", "", True, [0.5, -2.0]]
USER = ("reader", "a-released-password")


def write_sample(target):
    with tempfile.TemporaryDirectory() as scratch, Server(Path(scratch)) as server:
        client = server.connect()
        for program in [*PROGRAMS, ".kg create dropped", ".compact", ".kg create logged", *PROGRAMS]:
            client.execute(program)
        client.execute(".kg drop dropped")
        client.execute(f".user create {' '.join(USER)} viewer")
        client.execute(f".kg acl grant logged {USER[0]} viewer")
        server.stop()
        target.mkdir(parents=True)
        for path in [server.data_dir / "checkpoint", *server.data_dir.glob("*.wal")]:
            shutil.copyfile(path, target / path.name)


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASED.glob("*")))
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
    assert client.fails(".kg use dropped")["code"] == "not_found"
    assert len(server.connect("logged", login=USER).rows("?road(A, B, Km)")) == 3


if __name__ == "__main__":
    write_sample(RELEASED / sys.argv[1])
