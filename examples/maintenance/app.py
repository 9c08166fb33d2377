"""Takes hosts out for maintenance, each only if no service would go down."""

import contextlib
from pathlib import Path

from entaildb import PreconditionFailedError, Transaction, iql
from entaildb.blocking import Graph
from examples.support import argument_parser, open_graph

HOSTS = ["h1", "h2", "h3", "h4", "h5"]


def drain_if_harmless(graph: Graph, host: str) -> list[str]:
    """Gives the services that stand in the way: none, if the host is now drained."""
    drain = Transaction().execute(iql("+drained($host)", host=host))
    while True:
        trial = graph.what_if(drain, "?down(Service)")
        if trial.inserted:
            return [service for (service,) in trial.inserted]
        with contextlib.suppress(PreconditionFailedError):
            graph.commit(drain, expect_revision=trial.revision, expect_relations=["down"])
            return []


def main() -> None:
    options = argument_parser(__doc__, "maintenance").parse_args()
    with open_graph(options, Path(__file__).parent / "pack.iql") as graph:
        graph.execute("-drained(H) <- drained(H)")  # Those of an earlier run.
        for host in HOSTS:
            lost = drain_if_harmless(graph, host)
            print(f"{host} stays, or these go down: {', '.join(lost)}" if lost else f"{host} is drained")


if __name__ == "__main__":
    main()
