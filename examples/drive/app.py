"""Serves a page that watches a user's files, straight from Entail, with a key that reads nothing else."""

import argparse
import contextlib
import json
import secrets
from datetime import timedelta
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from entaildb import iql
from examples.support import argument_parser, open_client, open_graph, show

HERE = Path(__file__).parent


def sign_in(options: argparse.Namespace, user: str) -> dict[str, str] | None:
    """A real backend takes the user from its own login. This one believes what the page says."""
    with open_client(options) as client:
        if not client.graph(options.graph).query(iql("?user($user)", user=user)):
            return None
        key = client.create_key(
            f"page-{secrets.token_hex(8)}",
            ttl=timedelta(hours=1),
            graph=options.graph,
            reads=[iql("visible($user, _, _, _)", user=user)],
        )
    return {"url": f"{options.url}?kg={options.graph}", "key": key}


class Handler(BaseHTTPRequestHandler):
    timeout = 2  # Browsers open spare connections, and send nothing on them.

    def __init__(self, options: argparse.Namespace, *arguments: Any) -> None:
        self.options = options
        super().__init__(*arguments)

    def do_GET(self) -> None:
        if urlsplit(self.path).path == "/":
            self.answer("text/html; charset=utf-8", (HERE / "index.html").read_bytes())
        elif self.path == "/page.js":
            self.answer("text/javascript; charset=utf-8", (HERE / "page.js").read_bytes())
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        session = sign_in(self.options, parse_qs(urlsplit(self.path).query).get("user", [""])[0])
        if session is None:
            self.send_error(HTTPStatus.FORBIDDEN)
        else:
            self.answer("application/json", json.dumps(session).encode())

    def answer(self, content_type: str, body: bytes) -> None:
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argument_parser(__doc__, "drive")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--run", metavar="PROGRAM", help="make one change to the graph, and exit")
    options = parser.parse_args()
    with open_graph(options, HERE / "pack.iql") as graph:
        if options.run is not None:
            show(graph, options.run)
            return
        if not graph.query("?user(_)"):
            graph.load(HERE / "sample.iql")
    with HTTPServer(("127.0.0.1", options.port), partial(Handler, options)) as server:
        print(f"Open http://127.0.0.1:{server.server_port}/?user=bob", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
