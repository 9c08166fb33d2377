"""The script runs on a PATH of stand-ins, which record what it would have installed."""

import shutil
import subprocess

import pytest

from kit import ROOT


@pytest.fixture
def install(tmp_path):
    def run(uid=0, present=(), lacks=()):
        for real in ("env", "bash"):
            (tmp_path / real).symlink_to(shutil.which(real))
        programs = {
            "id": f"echo {uid}",
            "apt-get": 'echo "apt-get $*"',
            "sudo": 'printf "sudo "; "$@"',
        } | dict.fromkeys(present, ":")
        for name, body in programs.items():
            if name not in lacks:
                (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
                (tmp_path / name).chmod(0o755)
        command = [ROOT / "scripts/install-packages", "lint"]
        return subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, text=True)

    return run


def test_nothing_happens_when_all_is_there(install):
    outcome = install(present=["clang-format", "clang-tidy", "node", "npm"])
    assert (outcome.returncode, outcome.stdout) == (0, "")


@pytest.mark.parametrize(("uid", "prefix"), [(0, ""), (1000, "sudo ")])
def test_only_what_is_missing_is_installed(install, uid, prefix):
    outcome = install(uid, present=["clang-format", "node", "npm"])
    assert outcome.returncode == 0
    assert outcome.stdout.splitlines()[1:] == [
        f"{prefix}apt-get -qq update",
        f"{prefix}apt-get -qq install -y --no-install-recommends clang-tidy",
    ]


@pytest.mark.parametrize("lacking", ["apt-get", "sudo"])
def test_packages_that_cannot_be_installed_are_named(install, lacking):
    outcome = install(1000, lacks=[lacking])
    assert (outcome.returncode, outcome.stdout) == (1, "")
    assert "clang-format clang-tidy" in outcome.stderr
