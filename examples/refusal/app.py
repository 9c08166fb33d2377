"""Tries refunds under the rules in pack.iql, and says why each was made or refused."""

from collections.abc import Iterator
from pathlib import Path

from entaildb import Proof, iql
from entaildb.blocking import Graph
from examples.support import argument_parser, open_graph

# The proof is of the state that the condition met, so it cannot disagree with what was written.
REFUND = """
insert refunded($order, $who) <- may_refund($who, $order)
.why_not may_refund($who, $order)
"""
REQUESTS = [("bot", "o-1"), ("bot", "o-1"), ("bot", "o-2"), ("bot", "o-3"), ("lead", "o-4"), ("eve", "o-2")]


def row_text(node: Proof) -> str:
    return f"{node.relation}({', '.join(map(str, node.values))})"


def grounds(node: Proof) -> Iterator[str]:
    """The leaves of a proof."""
    if node.kind in ("fact", "negation"):
        yield row_text(node) if node.kind == "fact" else f"no {row_text(node)}"
    for child in node.children:
        yield from grounds(child)


def obstacles(graph: Graph, proof: Proof, order: str) -> Iterator[str]:
    """What blocks each clause. If the order itself cannot be refunded, it asks why that is."""
    for clause in proof.children:
        blocked = clause if "why_not" in clause.details else clause.children[-1]
        blocker = blocked.details["why_not"]["blocker"]
        if blocker["type"] == "comparison_failed":
            known = ", ".join(f"{name} = {value}" for name, value in clause.details["bindings"].items())
            yield f"{blocker['comparison_text']} is false, with {known}"
        elif blocker["type"] == "negation_succeeded":
            yield f"there is {row_text(blocked)}"
        elif blocked.relation == "refundable":
            yield from obstacles(graph, graph.why_not(iql("refundable($order)", order=order)).proof, order)
        else:
            yield f"there is no {row_text(blocked)}"


def refund(graph: Graph, who: str, order: str) -> None:
    result = graph.execute(REFUND, {"who": who, "order": order})
    (proof,) = result.proofs
    if result.inserted:
        print(f"{who} refunds {order}, since", *dict.fromkeys(grounds(proof)), sep="\n  ")
    else:
        print(f"{who} may not refund {order}:", *obstacles(graph, proof, order), sep="\n  ")


def main() -> None:
    options = argument_parser(__doc__, "refusal").parse_args()
    with open_graph(options, Path(__file__).parent / "pack.iql") as graph:
        graph.execute("-refunded(O, P) <- refunded(O, P)")  # Those of an earlier run.
        for who, order in REQUESTS:
            refund(graph, who, order)


if __name__ == "__main__":
    main()
