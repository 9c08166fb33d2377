"""The client as users install it, away from this checkout."""

import os
import re
import shutil
import subprocess
import sys

import mcp
import pytest

from kit import ROOT

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
# The dependencies and the build backend are those of the tests, so no registry is needed.
OFFLINE = ["--no-index", "--no-build-isolation", "--no-deps"]


def run(*command, **options):
    outcome = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    return outcome


def wheel(source, directory):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", directory, source / "clients/python")
    (built,) = directory.glob("entaildb-*.whl")
    return built


def git_url(source, _):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message", "The client"]):
        run(*git, *command, cwd=source)
    return f"git+{source.as_uri()}#subdirectory=clients/python"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_installed_client_runs_the_example(shared_server, tmp_path, package):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT / "clients/python", source / "clients/python", ignore=shutil.ignore_patterns("__pycache__")
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(*PIP, "install", *OFFLINE, "--target", site, package(source, tmp_path), env=environment)
    shutil.rmtree(source)
    assert (site / "entaildb/py.typed").exists()

    shutil.copy(ROOT / "examples/dispatch/agents.py", tmp_path)
    environment |= {
        "PYTHONPATH": str(site),
        "ENTAIL_URL": shared_server.url,
        "ENTAIL_API_KEY": shared_server.api_key,
    }
    assert "revert" in run(site / "bin/entaildb-migrate", "--help", env=environment).stdout
    outcome = run(sys.executable, "agents.py", cwd=tmp_path, env=environment)

    lines = outcome.stdout.splitlines()
    assert (lines[:2], lines[-1], outcome.stderr) == (
        ["ada claims ticket 1", "ada crashes"],
        "answered: 1 3 4",
        "",
    )
    assert sorted(re.findall(r"(?:bo|cy|di) answers ticket (\d)", outcome.stdout)) == ["1", "3", "4"]
    assert "stops work on ticket 2" in outcome.stdout
    # On a busy machine a lease may run out, and its ticket is then claimed again.
    claims, stops = (len(re.findall(f"(?:bo|cy|di) {verb}", outcome.stdout)) for verb in ("claims", "stops"))
    assert claims == 3 + stops


async def test_the_wheel_has_its_extras_and_serves_mcp(shared_server, tmp_path):
    built, site = wheel(ROOT, tmp_path), tmp_path / "site"
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # With no registry, this passes only if the versions under test are within what the extras ask for.
    extras = f"{built}[langchain,langgraph,mcp,pandas]"
    assert run(*PIP, "install", "--no-index", "--dry-run", extras, env=environment).stderr == ""
    run(*PIP, "install", *OFFLINE, "--target", site, built, env=environment)

    environment |= {
        "PYTHONPATH": str(site),
        "ENTAIL_URL": shared_server.url,
        "ENTAIL_API_KEY": shared_server.api_key,
    }
    run(sys.executable, "-c", "import entaildb.langchain, entaildb.langgraph", cwd=tmp_path, env=environment)
    command = mcp.StdioServerParameters(command=str(site / "bin/entaildb-mcp"), env=environment, cwd=tmp_path)
    async with mcp.Client(command) as session:
        assert session.server_info.version in built.name
        assert (await session.call_tool("describe")).structured_content["graph"] == "default"
