"""Ann keeps a search open while documents and permissions change, and is pushed what enters and leaves it."""

import argparse
import json
import os
import secrets
from pathlib import Path
from typing import Any

from websockets.sync.client import ClientConnection, connect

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


def show(sign: str, rows: list[Any]) -> None:
    for _, _, title, distance in sorted(rows, key=lambda row: row[-1]):
        print(f"  {sign} {title} ({distance:.3f})")


def request(socket: ClientConnection, **fields: Any) -> Any:
    socket.send(json.dumps(fields))
    reply = json.loads(socket.recv())
    if reply["type"] in ("error", "auth_error") or reply.get("errors"):
        raise RuntimeError(reply)
    return reply


def run(socket: ClientConnection, program: str) -> Any:
    return request(socket, type="execute", program=program)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?", default="ws://127.0.0.1:8080/ws")
    url = f"{parser.parse_args().url}?notify=none"
    graph = f"permission_search_{secrets.token_hex(4)}"
    with connect(url) as writer, connect(url) as ann:
        for socket in (writer, ann):
            request(socket, type="authenticate", api_key=os.environ["ENTAIL_API_KEY"])
        run(writer, f".kg create {graph}")
        run(writer, Path(__file__).with_name("pack.iql").read_text())
        run(writer, FACTS)

        print("Ann asks about money")
        run(ann, f".kg use {graph}")
        show("+", run(ann, '.subscribe search ?found("ann", Id, Title, Distance)')["rows"])
        for story, program in CHANGES.items():
            print(story)
            run(writer, program)
            delta = json.loads(ann.recv())
            show("-", delta["retracted"])
            show("+", delta["inserted"])
        run(writer, f".kg use default\n.kg drop {graph}")


if __name__ == "__main__":
    main()
