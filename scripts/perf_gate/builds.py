"""Builds the working tree, and any commit in the same way."""

import hashlib
import re
import subprocess
import tempfile
from pathlib import Path

from perf_gate import InvalidError

# What two builds must share, or the gate would compare their compilers and flags.
SHARED_SETTINGS = re.compile(
    r"^(CMAKE_BUILD_TYPE|CMAKE_(?:C|CXX)_(?:COMPILER|COMPILER_LAUNCHER|FLAGS)|CMAKE_EXE_LINKER_FLAGS"
    r"|ENTAIL_SANITIZE):\w+=(.*)$",
    re.MULTILINE,
)


def output_of(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise InvalidError(f"`{words}` failed:\n{(done.stdout + done.stderr)[-4000:].strip()}")
    return done.stdout.strip()


def settings_of(build: Path) -> dict[str, str]:
    return dict(SHARED_SETTINGS.findall((build / "CMakeCache.txt").read_text()))


def compiler_of(build: Path) -> str:
    return output_of(settings_of(build)["CMAKE_C_COMPILER"], "--version").splitlines()[0]


def resolve(repository: Path, name: str) -> str:
    try:
        return output_of(
            "git", "-C", repository, "rev-parse", "--verify", "--end-of-options", name + "^{commit}"
        )
    except InvalidError:
        raise InvalidError(f"this clone has no commit {name!r}; if it is shallow, fetch more") from None


def build_tree(repository: Path, build: Path) -> None:
    if not (build / "CMakeCache.txt").exists():
        output_of("make", "-C", repository, "configure", f"BUILD={build}")
    output_of("cmake", "--build", build, "--target", "entail", "bench-fixtures")


def build_commit(repository: Path, commit: str, like: Path) -> Path:
    """The server of that commit, built with the settings of the build directory `like`, and kept under it."""
    settings = [f"-D{name}={value}" for name, value in settings_of(like).items()]
    recipe = hashlib.sha256(repr((settings, compiler_of(like))).encode()).hexdigest()
    binary = like / "perf-gate" / "servers" / f"{commit[:12]}-{recipe[:8]}"
    if binary.exists():
        return binary

    print(f"Building {commit[:12]}", flush=True)
    binary.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=binary.parent) as scratch:
        archive, build = Path(scratch, "tree.tar"), Path(scratch, "build")
        output_of("git", "-C", repository, "archive", "--output", archive, commit)
        output_of("tar", "-xf", archive, "-C", scratch)
        output_of(Path(scratch) / "scripts/install-packages", "build")  # It may have needed other libraries.
        output_of("cmake", "-S", scratch, "-B", build, "-G", "Ninja", "-DENTAIL_WERROR=OFF", *settings)
        output_of("cmake", "--build", build, "--target", "entail")
        (build / "entail").rename(binary)
    return binary
