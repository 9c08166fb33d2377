"""Serves one Entail graph to a model over MCP, on standard input and output. The key is ENTAIL_API_KEY."""

import argparse
import asyncio
import importlib.util
import sys

from entaildb import Backoff, Client, EntailError


def main() -> None:
    options = _parser().parse_args()
    if importlib.util.find_spec("mcp") is None:
        sys.exit(
            'error: the MCP SDK is missing. Install the extra, as in: pip install "./clients/python[mcp]"'
        )
    try:
        asyncio.run(_run(options))
    except EntailError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="entaildb-mcp", description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--url", help="one, or several joined by commas (default: ENTAIL_URL, or this machine)"
    )
    parser.add_argument("--graph", default="default", help="default: default")
    parser.add_argument(
        "--allow-writes", action="store_true", help="offer the tool that changes facts and rules"
    )
    parser.add_argument(
        "--watch",
        action="append",
        default=[],
        type=_named_query,
        metavar="NAME=QUERY",
        help="a standing query to offer as a resource; may be repeated",
    )
    parser.add_argument("--timeout", type=float, default=30.0, help="seconds for each call (default: 30)")
    return parser


def _named_query(text: str) -> tuple[str, str]:
    name, _, query = text.partition("=")
    if not query.strip() or "(" in name:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form 'low=?low(Part)'")
    return name.strip(), query


async def _run(options: argparse.Namespace) -> None:
    from entaildb.mcp._server import GraphServer

    # A host seldom starts this again, so it outwaits any outage. Warnings reach the model in each answer.
    async with Client(
        options.url,
        timeout=options.timeout,
        reconnect=Backoff(tries=None, longest=5),
        on_warning=lambda _: None,
    ) as client:
        graph = client.graph(options.graph, create=options.allow_writes)
        await graph.execute("")  # A wrong address, key or graph is told at the start.
        await GraphServer(graph, allow_writes=options.allow_writes).serve(options.watch)


if __name__ == "__main__":
    main()
