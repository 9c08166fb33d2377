"""What `make install` and `make package` give works away from the checkout."""

import os
import re
import shutil
import subprocess
import tomllib

import pytest

from kit import BINARY, ROOT, Agent

BUILD = BINARY.parent
EXAMPLE_OUTPUT = "+ bolt 3\n- bolt 3\n"
COMPLETIONS = {
    "bash": "share/bash-completion/completions/entail",
    "zsh": "share/zsh/site-functions/_entail",
    "fish": "share/fish/vendor_completions.d/entail.fish",
}

# Stands in for the compiler, with the object that the checkout's build made from the same source.
REUSE_OBJECTS = """#!/bin/sh
for word; do
    case $before in -o) object=$word ;; -MF) needs=$word ;; -c) source=$word ;; esac
    before=$word
done
[ -f "$BUILT/$object" ] || exec "$@"
echo "$object: $source" >"$needs"
exec cp "$BUILT/$object" "$object"
"""


def run(*command, env=None, **options):
    ours = {"MAKEFLAGS", "MAKELEVEL", "BUILD", "SANITIZE", "TINY_THRESHOLDS", "WERROR", "DESTDIR", "PREFIX"}
    variables = {name: value for name, value in os.environ.items() if name not in ours}
    variables |= {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout


def has_console():
    return "ENTAIL_CONSOLE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()


def sanitizer_flags():
    kinds = re.search(r"^ENTAIL_SANITIZE:STRING=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)[
        1
    ]
    return [f"-fsanitize={kinds}"] if kinds else []


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place and then moved. The build is left as it is, since other tests are using it."""
    base = tmp_path_factory.mktemp("installed")
    run("make", "-C", ROOT, "--old-file=installable", "install", f"OUT={BUILD}", f"PREFIX={base}/my prefix")
    return (base / "my prefix").rename(base / "moved")


def serves_and_pushes_a_delta(server):
    writer, agent = server.connect(), Agent(server.connect(), "?stock(Item, N), N < 5")
    writer.execute('+stock[("bolt", 3), ("nut", 9)]')
    assert agent.delta()["inserted"] == [["bolt", 3]]
    assert ('src="console.js"' in server.http("/").text) == has_console()
    return os.readlink(f"/proc/{server.process.pid}/exe")


def test_the_example_builds_against_the_installed_library(prefix, tmp_path, make_server):
    source = shutil.copytree(prefix / "share/doc/entail/examples/embed", tmp_path / "embed")
    assert len((source / "reorder.c").read_text().splitlines()) <= 30
    compiler = ["cc", "-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror", *sanitizer_flags()]

    def flags(*options):
        found = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig"}
        return run("pkg-config", *options, "--cflags", "--libs", "entail", env=found).split()

    run(*compiler, "reorder.c", *flags(), "-o", "shared", cwd=source)
    assert run(source / "shared", env={"LD_LIBRARY_PATH": prefix / "lib"}) == EXAMPLE_OUTPUT
    static = ["-l:libentail.a" if flag == "-lentail" else flag for flag in flags("--static")]
    run(*compiler, "reorder.c", *static, "-o", "static", cwd=source)
    server = make_server()
    assert run(source / "static", server.data_dir) == EXAMPLE_OUTPUT
    assert server.start().connect().rows("?stock(Item, N)") == [["bolt", 103]]

    settings = {"CMAKE_PREFIX_PATH": prefix, "CFLAGS": " ".join(sanitizer_flags())}
    run("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", env=settings)
    run("ninja", "-C", source / "build")
    assert run(source / "build/reorder") == run(source / "build/reorder_static") == EXAMPLE_OUTPUT
    run("c++", "-fsyntax-only", "-pedantic", "-Wall", "-Werror", "-x", "c++", prefix / "include/entail.h")


def test_the_libraries_export_what_the_header_declares_and_nothing_else(prefix):
    header = re.sub(
        r"/\*.*?\*/|^typedef .*?;", "", (prefix / "include/entail.h").read_text(), flags=re.S | re.M
    )
    declared = set(re.findall(r"\b(entail_\w+)\(", header))
    assert "entail_open" in declared
    for library, table in [("libentail.so", "--dynamic"), ("libentail.a", "--extern-only")]:
        symbols = run("nm", table, "--defined-only", prefix / "lib" / library)
        assert set(re.findall(r"^\w+ \w (\S+)$", symbols, re.MULTILINE)) == declared


def test_the_manual_lists_every_option_and_shows_the_example():
    manual = (ROOT / "docs/embedding.md").read_text()
    options = re.findall(r'\{"(\w+)", OPTION_', (ROOT / "src/api/database.c").read_text())
    assert options == re.findall(r"^\| `([a-z_]+)` \|", manual.partition("## Options")[2], re.MULTILINE)
    assert f"```c\n{(ROOT / 'examples/embed/reorder.c').read_text()}```" in manual


def test_the_man_page_and_the_completions_have_every_command_and_flag(prefix):
    page = (prefix / "share/man/man1/entail.1").read_text().replace("\\-", "-")
    sections = {section.split('"')[0]: section for section in page.split('.SS "')[1:]}
    names = re.findall(r"^  ([a-z]+) ", run(BINARY, "--help"), re.MULTILINE)
    for command in [[name] for name in names] + [["backup", "restore"]]:
        text = run(BINARY, *command, "--help")
        spellings = set(re.findall(r"(?:^  |^  -\S+, )(-[\w-]+)", text, re.MULTILINE))
        assert spellings <= set(complete_in_bash(prefix, *command, "-"))
        assert command[-1] in complete_in_bash(prefix, *command[:-1], "")
        if spellings:
            section = sections[re.search("Usage: (.*)", text)[1]]
            assert [flag for flag in spellings - {"-h", "--help"} if flag not in section] == []


def complete_in_bash(prefix, *words):
    script = """source "$0"; compopt() { echo "<$2>"; }
        COMP_WORDS=(entail "$@") COMP_CWORD=$#; _entail; echo "${COMPREPLY[@]}" """
    return run("bash", "-c", script, prefix / COMPLETIONS["bash"], *words).split()


def test_completion_follows_the_command_and_the_flag(prefix):
    assert complete_in_bash(prefix, "backup", "") == ["create", "verify", "restore"]
    assert complete_in_bash(prefix, "backup", "verify", "--") == ["--from", "--help"]
    assert complete_in_bash(prefix, "serve", "--data-dir", "") == ["<dirnames>"]
    assert complete_in_bash(prefix, "serve", "--config", "=", "co") == ["<default>"]
    assert complete_in_bash(prefix, "serve", "--port", "") == []
    assert all("data-dir" in (prefix / path).read_text() for path in COMPLETIONS.values())


@pytest.mark.skipif(shutil.which("dpkg-deb") is None, reason="this system has no dpkg")
def test_the_package_serves_as_its_unit_starts_it(tmp_path, make_server):
    package = run(ROOT / "packaging/debian/build", BUILD, tmp_path).strip()
    assert "libuv1" in run("dpkg-deb", "--field", package, "Depends")
    root = tmp_path / "root"
    run("dpkg-deb", "--extract", package, root)
    for path in [
        "man/man1/entail.1.gz",
        "bash-completion/completions/entail",
        "zsh/vendor-completions/_entail",
    ]:
        assert (root / "usr/share" / path).is_file()

    unit = dict(re.findall(r"^(\w+)=(.*)$", (root / "lib/systemd/system/entail.service").read_text(), re.M))
    program, command, flag, config = unit["ExecStart"].split()
    assert command == "serve"
    storage = tomllib.loads((root / config[1:]).read_text())["storage"]
    assert all(path.startswith(f"/var/lib/{unit['StateDirectory']}/") for path in storage.values())
    server = make_server(
        {"storage.backup_dir": tmp_path / "backups"},
        binary=root / program[1:],
        args=[flag, str(root / config[1:])],
    )
    assert serves_and_pushes_a_delta(server.start()) == str(root / "usr/bin/entail")


def test_only_the_console_needs_node():
    def steps(*settings):
        return run("make", "--dry-run", "--always-make", "run", "package", *settings, cwd=ROOT)

    node = re.compile(r"\b(node|npm)\b")
    assert node.search(steps("CONSOLE=1"))
    assert not node.search(steps("CONSOLE=0"))
    assert "-DENTAIL_CONSOLE=OFF" in steps("CONSOLE=0")


@pytest.mark.timeout(1800)
def test_a_clone_of_a_git_url_installs_a_program_that_outlives_it(tmp_path, make_server):
    """With FULL_BUILD=1 the clone compiles all that it needs. Otherwise it only configures and links."""
    origin, clone, prefix = tmp_path / "entail.git", tmp_path / "clone", tmp_path / "prefix"
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email="]
    run("git", "init", "--bare", origin)
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message", "The working tree")
    run("git", "clone", origin.as_uri(), clone)

    settings = {}
    if not os.environ.get("FULL_BUILD"):
        launcher = tmp_path / "reuse-objects"
        launcher.write_text(REUSE_OBJECTS)
        launcher.chmod(0o755)
        settings = {
            "BUILT": BUILD,
            "CMAKE_C_COMPILER_LAUNCHER": launcher,
            "CMAKE_CXX_COMPILER_LAUNCHER": launcher,
            "LDFLAGS": "-fno-lto",
        }
        if has_console():
            shutil.copytree(ROOT / "console/node_modules", clone / "console/node_modules", symlinks=True)
            (clone / "console/node_modules/installed").touch()
    sanitize = [flag.replace("-fsanitize", "SANITIZE") for flag in sanitizer_flags()]
    unoptimized = ["BUILD_TYPE=Debug"] if settings else []
    console = [] if has_console() else ["CONSOLE=0"]
    run("make", "install", f"PREFIX={prefix}", *sanitize, *unoptimized, *console, cwd=clone, env=settings)
    shutil.rmtree(clone)
    server = make_server(binary=prefix / "bin/entail")
    assert serves_and_pushes_a_delta(server.start()) == str(prefix / "bin/entail")
