"""What several examples share: their flags, their graph, and a feed of events."""

import argparse
import contextlib
import json
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from entaildb import ConnectionFailedError, QueryError, Row
from entaildb.blocking import Client, Graph, Subscription


def argument_parser(description: str | None, graph: str) -> argparse.ArgumentParser:
    """With the defaults of a server that `make run` has started."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--url", default="ws://127.0.0.1:8080/ws")
    parser.add_argument("--credentials", type=Path, default=Path("data/credentials.toml"))
    parser.add_argument("--graph", default=graph)
    return parser


def open_client(options: argparse.Namespace) -> Client:
    try:
        key = tomllib.loads(options.credentials.read_text(encoding="utf-8-sig"))["api_key"]
    except (OSError, KeyError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"Cannot read the api_key in {options.credentials}: {error}. Is `make run` running?")
    return Client(options.url, api_key=key)


@contextlib.contextmanager
def open_graph(options: argparse.Namespace, pack: Path) -> Iterator[Graph]:
    """Makes the graph if it is new, and loads the pack, which changes nothing the second time."""
    with open_client(options) as client:
        graph = client.graph(options.graph)
        try:
            graph.load(pack)
        except ConnectionFailedError as error:
            sys.exit(f"{error}. Is `make run` running?")
        yield graph


def feed(graph: Graph, events: Iterable[str], programs: Mapping[str, str], *, watched: str) -> None:
    """Runs the program for each event's type. Its fields are the parameters; a missing one is null."""
    with graph.subscribe(watched) as changes:
        changes.next()
        for number, line in enumerate(events, 1):
            if not line.strip():
                continue
            try:
                event = json.loads(line)
                kind = str(event.get("type")) if isinstance(event, dict) else ""
                if kind not in programs:
                    raise ValueError(f"expected an object whose type is one of {', '.join(programs)}")
                names = re.findall(r"\$(\w+)", programs[kind])
                graph.execute(programs[kind], {name: event.get(name) for name in names})
            except (ValueError, QueryError) as error:
                print(f"line {number} is skipped: {error}", file=sys.stderr)
            _print_arrived(changes)


def _print_arrived(changes: Subscription[Row]) -> None:
    with contextlib.suppress(TimeoutError):
        while change := changes.next(timeout=0):
            for what, rows in (("left", change.retracted), ("entered", change.inserted)):
                for row in rows:
                    print(f"  {what:7} {json.dumps(row)}")


def show(graph: Graph, program: str) -> None:
    print(program, *(f"  {json.dumps(row)}" for row in graph.execute(program)), sep="\n")
