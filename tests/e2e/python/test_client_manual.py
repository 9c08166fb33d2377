"""The examples of the Python client's manual run as they are shown."""

import json
import os
import re
import subprocess
import sys

import mcp

from entaildb import blocking
from kit import ROOT


def blocks(page, language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def run(server, directory, *arguments):
    environment = os.environ | {"ENTAIL_URL": server.url, "ENTAIL_API_KEY": server.api_key}
    outcome = subprocess.run(
        [sys.executable, *arguments], cwd=directory, env=environment, capture_output=True, text=True
    )
    return outcome.returncode, (outcome.stdout + outcome.stderr).strip()


def test_the_python_page(server, tmp_path):
    program = "\n".join(blocks("python.md", "python"))
    assert run(server, tmp_path, "-c", f"{program}\nprint(len(key))") == (0, "64")


def test_the_migrations_page(server, tmp_path):
    def migrate(line):
        return run(server, tmp_path, "-m", "entaildb.migrations", *line.split()[1:])

    models = 'from entaildb import Relation\nclass Part(Relation, key="sku"):\n    sku: str\n    cents: int\n'
    (tmp_path / "models.py").write_text(models)
    generate, apply, status, revert = blocks("migrations.md", "sh")[0].splitlines()
    assert migrate(generate) == (0, "Wrote migrations/0001_price.toml")
    assert migrate(apply) == (0, "Applied 0001_price")
    with blocking.Client(server.url, api_key=server.api_key) as client:
        shop = client.graph("shop")
        shop.insert("part", [("bolt", 1250)])
        (tmp_path / "migrations/0002_shown.toml").write_text(blocks("migrations.md", "toml")[0])
        assert migrate(apply) == (0, "Applied 0002_shown")
        assert shop.query("?part(S, P, N), dear(S)").rows == [("bolt", 12.5, None)]
        assert migrate(status) == (0, "applied   0001_price\napplied   0002_shown")
        failed, said = migrate(revert)
        assert (failed, said.startswith("error: 0002_shown would delete the column part.note")) == (1, True)
        assert migrate(f"{revert} --allow-data-loss") == (0, "Reverted 0002_shown\nReverted 0001_price")


def test_the_extraction_page(server):
    program = "\n".join(blocks("extraction.md", "python"))
    assert run(server, ROOT, "-c", program) == (0, blocks("extraction.md", "text")[0].strip())


async def test_the_agents_page(server, tmp_path):
    assert run(server, tmp_path, "-W", "error", "-c", "\n".join(blocks("agents.md", "python"))) == (0, "")
    shown = json.loads(blocks("agents.md", "json")[0])["mcpServers"]["entail"]
    assert (shown["command"], list(shown["env"])) == ("entaildb-mcp", ["ENTAIL_URL", "ENTAIL_API_KEY"])
    with blocking.Client(server.url, api_key=server.api_key) as client:
        key = client.create_key("model", graph="support", role="viewer")
    command = mcp.StdioServerParameters(
        command=sys.executable,
        args=["-m", "entaildb.mcp", *shown["args"]],
        env={"ENTAIL_URL": server.url, "ENTAIL_API_KEY": key, "PYTHONPATH": os.environ["PYTHONPATH"]},
    )
    async with mcp.Client(command) as session:
        late = await session.read_resource("entail://support/watch/late")
        assert json.loads(late.contents[0].text)["rows"] == [["ann"]]
        assert not (await session.call_tool("describe")).is_error
