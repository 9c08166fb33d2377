import subprocess
import sys

import pytest

from kit import ROOT

HEADERS = [
    "include/entail.h",
    "src/base/map.h",
    "src/db/db.h",
    "src/net/client.h",
    "src/server/job.h",
    "src/server/http/routes.h",
    "tests/support/sim.h",
]


def check(root, source, line):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / source).write_text(f"#include <stdio.h>\n{line}\n")
    command = [sys.executable, ROOT / "scripts/check_includes.py", root]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("src/db/graph.c", '#include "base/map.h"'),
        ("src/db/graph.c", '#include "db/db.h"'),
        ("src/base/map.c", '#include "entail.h"'),
        ("src/net/client.c", "#include <uv.h>"),
        ("src/server/http/routes.c", '#include "server/job.h"'),
        ("src/server/lifecycle/run.c", '#include "server/http/routes.h"'),
    ],
)
def test_includes_of_earlier_layers_pass(tmp_path, source, line):
    assert check(tmp_path, source, line).returncode == 0


@pytest.mark.parametrize(
    ("source", "line", "complaint"),
    [
        ("src/base/map.c", '#include "db/db.h"', "src/base/map.c:2: base may not include db/db.h"),
        ("src/base/map.c", "  # include <db/db.h>", "base may not include db/db.h"),
        ("src/db/graph.h", '#include "../net/client.h"', "db may not include ../net/client.h"),
        ("include/entail.h", '#include "base/map.h"', "include may not include base/map.h"),
        ("src/db/graph.c", '#include "support/sim.h"', "db may not include support/sim.h"),
        ("src/db/graph.c", "#include <uv.h>", "db may not include uv.h"),
        ("src/protocol/reply.c", '#include "server/job.h"', "protocol may not include server/job.h"),
        ("src/server/job.c", '#include "http/routes.h"', "server may not include http/routes.h"),
        ("src/server/replica/forward.c", '#include "server/http/routes.h"', "server/replica may not include"),
        ("src/server/misc/util.c", "", "src/server/misc/util.c: its folder is not among the layers"),
        ("src/misc/util.c", "", "src/misc/util.c: its folder is not among the layers"),
    ],
)
def test_any_other_include_fails(tmp_path, source, line, complaint):
    outcome = check(tmp_path, source, line)
    assert outcome.returncode == 1
    assert complaint in outcome.stdout
