"""The `console` blocks of these pages run in order in an empty folder, and print what the page shows."""

import os
import re
import subprocess

import pytest
from commandline import environment

from kit import BINARY, ROOT, TIMEOUT_SECS


@pytest.mark.parametrize("page", ["apply.md", "files.md", "packs.md"])
def test_a_page_shows_what_its_commands_print(tmp_path, page):
    blocks = re.findall(
        r"^```console\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL
    )
    steps = re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]
    assert steps
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "entail").symlink_to(BINARY)
    env = environment(PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    for command, shown in (step.split("\n", 1) for step in steps):
        done = subprocess.run(
            ["bash", "-c", f"exec 2>&1; {command}"],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            timeout=TIMEOUT_SECS,
        )
        assert (done.stdout, done.returncode) == (shown, 0), command
