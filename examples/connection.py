"""The little that the examples need of a client: one connection, used by one thread."""

import argparse
import json
import re
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

Frame = dict[str, Any]


class RefusedError(Exception):
    def __init__(self, failure: Frame) -> None:
        details = [error["error"] for error in failure.get("validation_errors", [])]
        super().__init__("\n".join([failure["message"], *details]))
        self.code = failure.get("code")


class Connection:
    """Prints warnings, and the changes of what it watches, as they come."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket

    def request(self, **frame: Any) -> Frame:
        self._socket.send(json.dumps(frame))
        reply: Frame = json.loads(self._socket.recv())
        while reply["type"] == "subscription_delta":
            for change, rows in (("left", reply["retracted"]), ("entered", reply["inserted"])):
                for row in rows:
                    print(f"  {change:7} {reply['subscription']} {json.dumps(row)}")
            reply = json.loads(self._socket.recv())
        for warning in reply.get("metadata", {}).get("warnings", []):
            print(f"warning: {warning}", file=sys.stderr)
        if reply["type"] not in ("result", "authenticated"):
            raise RefusedError(reply)
        if reply.get("errors"):
            raise RefusedError(reply["errors"][0])
        return reply

    def run(self, program: str, **params: Any) -> list[list[Any]]:
        rows: list[list[Any]] = self.request(type="execute", program=program, params=params)["rows"]
        return rows

    def feed(self, events: Iterable[str], programs: Mapping[str, str]) -> None:
        """Runs the program for each event's type. Its fields are the parameters; a missing one is null."""
        for number, line in enumerate(events, 1):
            if not line.strip():
                continue
            try:
                event = json.loads(line)
                kind = str(event.get("type")) if isinstance(event, dict) else ""
                if kind not in programs:
                    raise ValueError(f"expected an object whose type is one of {', '.join(programs)}")
                names = re.findall(r"\$(\w+)", programs[kind])
                params = {name: event.get(name) for name in names}
                self.request(type="execute", program=programs[kind], params=params)
            except (ValueError, RefusedError) as error:
                print(f"line {number} is skipped: {error}", file=sys.stderr)

    def show(self, query: str) -> None:
        rows = self.run(query)
        print(query, *(f"  {json.dumps(row)}" for row in rows), sep="\n")


def argument_parser(description: str | None, graph: str) -> argparse.ArgumentParser:
    """With the defaults of a server that `make run` has started."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--url", default="ws://127.0.0.1:8080/ws")
    parser.add_argument("--credentials", type=Path, default=Path("data/credentials.toml"))
    parser.add_argument("--graph", default=graph)
    return parser


@contextmanager
def open_graph(options: argparse.Namespace, pack: Path) -> Iterator[Connection]:
    """Makes the graph if it is new, and loads the pack, which changes nothing the second time."""
    try:
        key = tomllib.loads(options.credentials.read_text(encoding="utf-8-sig"))["api_key"]
        socket = connect(f"{options.url}?notify=none")
    except (OSError, KeyError, tomllib.TOMLDecodeError) as error:
        sys.exit(f"Cannot connect with the api_key in {options.credentials}: {error}. Is `make run` running?")
    with socket:
        connection = Connection(socket)
        connection.request(type="authenticate", api_key=key)
        try:
            connection.run(f".kg create {options.graph}")
        except RefusedError as error:
            if error.code != "conflict":
                raise
            connection.run(f".kg use {options.graph}")
        connection.run(pack.read_text(encoding="utf-8"))
        yield connection
