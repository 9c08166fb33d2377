"""Ann keeps a search open while documents and permissions change, and is pushed what enters and leaves it."""

import argparse
import secrets
from pathlib import Path

from entaildb import Row
from entaildb.blocking import Client

# A real embedding has hundreds of elements. These have three: money, people and machines.
FACTS = """
+member[("ann", "backend"), ("backend", "engineering")]
+inside[("runbooks", "wiki"), ("salaries", "finance")]
+grant[("engineering", "wiki"), ("accountants", "finance")]
+document[
    (1, "wiki", "Expense policy", [0.8, 0.3, 0.1]),
    (2, "wiki", "Onboarding", [0.1, 0.9, 0.3]),
    (3, "runbooks", "Cloud costs", [0.6, 0.0, 0.7]),
    (4, "runbooks", "Restarting the database", [0.0, 0.1, 0.9]),
    (5, "salaries", "Pay bands", [0.9, 0.4, 0.0]),
    (6, "finance", "Budget", [1.0, 0.1, 0.1])]
+asks("ann", [1.0, 0.2, 0.0])
"""

CHANGES = {
    "A document is added": '+document(7, "runbooks", "Buying hardware", [0.7, 0.1, 0.4])',
    "Ann joins the accountants": '+member("ann", "accountants")',
    "The salaries move out of finance": '-inside("salaries", "finance")',
    "Ann asks about machines": '+asks("ann", [0.0, 0.1, 1.0])',
}


def show(sign: str, rows: list[Row]) -> None:
    for _, _, title, distance in sorted(rows, key=lambda row: row[-1]):
        print(f"  {sign} {title} ({distance:.3f})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080/ws")
    name = f"permission_search_{secrets.token_hex(4)}"
    with Client(parser.parse_args().url) as client:
        graph = client.graph(name)
        graph.load(Path(__file__).with_name("pack.iql"))
        graph.execute(FACTS)

        print("Ann asks about money")
        with graph.subscribe('?found("ann", Id, Title, Distance)') as search:
            show("+", search.next().inserted)
            for story, program in CHANGES.items():
                print(story)
                graph.execute(program)
                change = search.next()
                show("-", change.retracted)
                show("+", change.inserted)
        client.drop_graph(name)


if __name__ == "__main__":
    main()
