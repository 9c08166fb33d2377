"""Takes an Entail graph from one set of definitions to the next, and back."""

import argparse
import asyncio
import importlib
import sys
from pathlib import Path

from entaildb import Client, EntailError, MigrationError, migrations


def main() -> None:
    options = _parser().parse_args()
    try:
        if options.command == "generate":
            _generate(options)
        else:
            asyncio.run(_run(options))
    except (EntailError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    files = argparse.ArgumentParser(add_help=False)
    files.add_argument("--dir", type=Path, default=Path("migrations"), help="default: ./migrations")
    server = argparse.ArgumentParser(add_help=False, parents=[files])
    server.add_argument("--url", help="default: ENTAIL_URL, or this machine. The key is ENTAIL_API_KEY.")
    server.add_argument("--graph", required=True)
    writes = argparse.ArgumentParser(add_help=False, parents=[server])
    writes.add_argument("--allow-data-loss", action="store_true", help="let rows and columns be deleted")
    writes.add_argument("--timeout", type=float, default=30.0, help="seconds for each step (default: 30)")

    parser = argparse.ArgumentParser(prog="entaildb-migrate", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    generate = commands.add_parser("generate", parents=[files], help="write a file for what has changed")
    generate.add_argument("--models", required=True, help="the module with the definitions, as app.models")
    generate.add_argument("--name", default="changes")
    generate.add_argument("--empty", action="store_true", help="write one anyway, for IQL of your own")
    apply = commands.add_parser("apply", parents=[writes], help="run the pending files")
    apply.add_argument("to", nargs="?", help="the name or number of the last to run")
    revert = commands.add_parser("revert", parents=[writes], help="undo the files after one")
    revert.add_argument("to", help="the name or number of the last to keep, or 0")
    commands.add_parser("status", parents=[server], help="list what is applied and what is pending")
    return parser


def _generate(options: argparse.Namespace) -> None:
    sys.path.insert(0, str(Path.cwd()))
    # A cache that is as old as its source to the second would hide an edit.
    sys.dont_write_bytecode = True
    name = ".".join(Path(options.models.removesuffix(".py")).parts)
    try:
        definitions = migrations.definitions_in(importlib.import_module(name))
    except (ImportError, TypeError, ValueError) as error:
        raise MigrationError(f"Cannot import {options.models} from {Path.cwd()}: {error}") from None
    if not definitions:
        raise MigrationError(f"{options.models} has no relations, rules or indexes")
    path = migrations.generate(definitions, options.dir, name=options.name, empty=options.empty)
    print("Nothing has changed" if path is None else f"Wrote {path}")


async def _run(options: argparse.Namespace) -> None:
    async with Client(
        options.url, on_warning=lambda text: print(f"warning: {text}", file=sys.stderr)
    ) as client:
        graph = client.graph(options.graph, create=options.command == "apply")
        if options.command == "status":
            for each in await migrations.status(graph, options.dir):
                print(f"{each.state:9} {each.name}")
            return
        is_forward = options.command == "apply"
        done = await (migrations.apply if is_forward else migrations.revert)(
            graph,
            options.dir,
            to=options.to,
            allow_data_loss=options.allow_data_loss,
            timeout=options.timeout,
            on_done=lambda name: print("Applied" if is_forward else "Reverted", name, flush=True),
        )
        if not done:
            print(f"Nothing to {options.command}")


if __name__ == "__main__":
    main()
