"""Checks that includes point one way: a folder of src/ may include only itself and those before it.

A sub-folder is a layer of its own.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = (
    "include",
    "base",
    "value",
    "store",
    "lang",
    "text",
    "builtin",
    "plan",
    "plan/join",
    "eval",
    "eval/join",
    "eval/maintain",
    "eval/query",
    "proof",
    "log",
    "view",
    "catalog",
    "relation",
    "record",
    "search",
    "txn",
    "db",
    "request",
    "api",
    "toml",
    "access",
    "pack",
    "net",
    "cluster",
    "source",
    "protocol",
    "config",
    "server",
    "server/replica",
    "server/http",
    "server/lifecycle",
    "tabular",
    "cli",
    "cli/shell",
    "cli/files",
    "cli/pack",
    "cli/apply",
)
LAST_OF_LIBRARY = "api"

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
NETWORK_HEADER = re.compile(r"uv\.h|llhttp\.h|sys/socket\.h|(wslay|openssl|netinet|curl)/.*")


def layer_of(root: Path, path: Path) -> str | None:
    top, *folders = path.relative_to(root).parent.parts or ("",)
    name = "/".join(folders) if top == "src" else top
    return name if top in ("src", "include") and name in LAYERS else None


def find_header(root: Path, source: Path, name: str) -> Path | None:
    """None for a header that is the system's, or that the build makes."""
    for folder in (source.parent, root / "include", root / "src", root / "tests", root):
        header = (folder / name).resolve()
        if header.is_file() and header.is_relative_to(root):
            return header
    return None


def may_include(root: Path, source: Path, layer: str, name: str) -> bool:
    header = find_header(root, source, name)
    if header is None:
        return LAYERS.index(layer) > LAYERS.index(LAST_OF_LIBRARY) or not NETWORK_HEADER.fullmatch(name)
    return layer_of(root, header) in LAYERS[: LAYERS.index(layer) + 1]


def faults(root: Path) -> Iterator[str]:
    files = [*(root / "include").rglob("*"), *(root / "src").rglob("*")]
    sources = sorted(path for path in files if path.suffix in (".c", ".cpp", ".h"))
    if not sources:
        yield f"{root}: no sources in src/ or include/"
    for source in sources:
        place, layer = source.relative_to(root), layer_of(root, source)
        if layer is None:
            yield f"{place}: its folder is not among the layers in scripts/check_includes.py"
            continue
        for number, line in enumerate(source.read_text(encoding="utf-8").split("\n"), 1):
            include = INCLUDE.match(line)
            if include and not may_include(root, source, layer, include[1]):
                yield f"{place}:{number}: {layer} may not include {include[1]}"


def main(arguments: list[str]) -> int:
    root = Path(arguments[0]).resolve() if arguments else Path(__file__).resolve().parents[1]
    found = list(faults(root))
    print("\n".join(found) or "Includes point one way.")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
