"""Installs and builds the peers that a run needs, under one directory. What is there already is kept."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tomllib
from pathlib import Path

from arms import ArmError

HERE = Path(__file__).resolve().parent


def versions() -> dict[str, str]:
    crates = tomllib.loads((HERE / "differential/Cargo.toml").read_text())["dependencies"]
    return {
        "differential": crates["differential-dataflow"].removeprefix("="),
        "duckdb": (HERE / "requirements.txt").read_text().strip().removeprefix("duckdb=="),
        "sqlite": sqlite3.sqlite_version,
    }


def call(*command: str | Path, advice: str) -> None:
    if subprocess.run(command, stdout=sys.stderr).returncode != 0:
        raise ArmError(f"{' '.join(map(str, command))} failed. {advice}")


def duckdb_python(tools: Path) -> Path:
    """A Python that has DuckDB's own package."""
    environment, wanted = tools / "venv", HERE / "requirements.txt"
    installed = environment / "installed"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        advice = "Leave duckdb out of --arms to go on without it."
        call(sys.executable, "-m", "venv", environment, advice=advice)
        call(
            environment / "bin/pip",
            "install",
            "-q",
            "--disable-pip-version-check",
            "-r",
            wanted,
            advice=advice,
        )
        shutil.copy(wanted, installed)
    return environment / "bin/python"


def differential_program(tools: Path) -> Path:
    """Builds it unless it is there for just these sources, wherever they were when it was built."""
    crate, target = HERE / "differential", tools / "cargo"
    program, built_from = target / "release/peer-differential", target / "sources"
    sources = "".join(path.read_text() for path in sorted([crate / "Cargo.toml", *crate.glob("src/*.rs")]))
    if not program.exists() or not built_from.exists() or built_from.read_text() != sources:
        advice = "It needs a current Rust, such as rustup installs. Or leave differential out of --arms."
        search = os.pathsep.join([os.environ.get("PATH", ""), str(Path.home() / ".cargo/bin")])
        cargo = shutil.which("cargo", path=search)
        if cargo is None:
            raise ArmError(f"Differential Dataflow's arm cannot be built, as there is no cargo. {advice}")
        manifest = crate / "Cargo.toml"
        call(
            cargo,
            "build",
            "--release",
            "--manifest-path",
            manifest,
            "--target-dir",
            target,
            advice=advice,
        )
        built_from.write_text(sources)
    return program
