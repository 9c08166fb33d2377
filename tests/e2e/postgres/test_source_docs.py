"""What the README and the manual show of sources is what happens."""

import os
import re
import subprocess
import sys

from kit import ROOT, TIMEOUT_SECS, Agent


def test_the_demo_prints_what_the_readme_shows():
    shown = re.search("```text\n(entail>.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    command = [sys.executable, ROOT / "scripts/postgres_demo.py", "--exit"]
    printed = subprocess.check_output(
        command, text=True, timeout=TIMEOUT_SECS, env=os.environ | {"PYTHONPATH": str(ROOT / "tests")}
    )
    assert printed.startswith(shown)


def test_the_examples_of_the_manual_run(app):
    blocks = re.findall("```(sql|text)\n(.*?)```", (ROOT / "docs/postgres.md").read_text(), re.DOTALL)
    for language, block in blocks:
        for line in block.splitlines():
            if language == "sql":
                app.sql.run(line)
            else:
                app.client.execute(line, params={"url": app.sql.url} if "$url" in line else {})
    app.sql.run(
        "INSERT INTO users VALUES ('ann', 't');"
        "INSERT INTO tickets VALUES (1, 't', NULL, '1970-01-02 03:00:00.000001Z')"
    )
    assert app.rows("?old(I, Day), may_read(U, I)") == [[1, 86400000, "ann"]]
    Agent(app.client, "?may_read_now(U, I)").expect([["ann", 1]])
