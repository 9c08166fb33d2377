"""Takes hosts out for maintenance, each only if no service would go down."""

from pathlib import Path

from examples.connection import Connection, RefusedError, argument_parser, open_graph

DRAIN = "+drained($host)"
HOSTS = ["h1", "h2", "h3", "h4", "h5"]


def drain_if_harmless(entail: Connection, host: str) -> list[str]:
    """Gives the services that stand in the way: none, if the host is now drained."""
    params = {"host": host}
    while True:
        trial = entail.request(type="execute", program=f"{DRAIN}\n.whatif ?down(Service)", params=params)
        lost = [service for change, service in trial["rows"] if change == "+"]
        if lost:
            return lost
        try:
            entail.request(
                type="execute",
                program=DRAIN,
                params=params,
                expect_revision=trial["revision"],
                expect_relations=["down"],
            )
        except RefusedError as error:
            if error.code != "precondition_failed":
                raise
        else:
            return []


def main() -> None:
    options = argument_parser(__doc__, "maintenance").parse_args()
    with open_graph(options, Path(__file__).parent / "pack.iql") as entail:
        entail.run("-drained(H) <- drained(H)")  # Those of an earlier run.
        for host in HOSTS:
            lost = drain_if_harmless(entail, host)
            print(f"{host} stays, or these go down: {', '.join(lost)}" if lost else f"{host} is drained")


if __name__ == "__main__":
    main()
