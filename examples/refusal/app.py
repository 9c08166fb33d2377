"""Tries refunds under the rules in pack.iql, and says why each was made or refused."""

from collections.abc import Iterator
from pathlib import Path

from examples.connection import Connection, Frame, argument_parser, open_graph

# The proof is of the state that the condition met, so it cannot disagree with what was written.
REFUND = """
insert refunded($order, $who) <- may_refund($who, $order)
.why_not may_refund($who, $order)
"""
REQUESTS = [("bot", "o-1"), ("bot", "o-1"), ("bot", "o-2"), ("bot", "o-3"), ("lead", "o-4"), ("eve", "o-2")]


def root(tree: Frame) -> Frame:
    return dict(tree["nodes"][tree["roots"][0]])


def children(tree: Frame, node: Frame) -> list[Frame]:
    return [tree["nodes"][name] for name in node.get("children", [])]


def row_text(node: Frame) -> str:
    return f"{node['conclusion']['pred']}({', '.join(map(str, node['conclusion']['args']))})"


def grounds(tree: Frame, node: Frame) -> Iterator[str]:
    """The leaves of a proof."""
    if node["kind"] in ("fact", "negation"):
        yield row_text(node) if node["kind"] == "fact" else f"no {row_text(node)}"
    for child in children(tree, node):
        yield from grounds(tree, child)


def obstacles(entail: Connection, tree: Frame, order: str) -> Iterator[str]:
    """What blocks each clause. If the order itself cannot be refunded, it asks why that is."""
    for clause in children(tree, root(tree)):
        blocked = clause if "why_not" in clause else children(tree, clause)[-1]
        blocker = blocked["why_not"]["blocker"]
        if blocker["type"] == "comparison_failed":
            known = ", ".join(f"{name} = {value}" for name, value in clause["bindings"].items())
            yield f"{blocker['comparison_text']} is false, with {known}"
        elif blocker["type"] == "negation_succeeded":
            yield f"there is {row_text(blocked)}"
        elif blocked["conclusion"]["pred"] == "refundable":
            reply = entail.request(
                type="execute", program=".why_not refundable($order)", params={"order": order}
            )
            yield from obstacles(entail, reply["proof_trees"][0], order)
        else:
            yield f"there is no {row_text(blocked)}"


def refund(entail: Connection, who: str, order: str) -> None:
    reply = entail.request(type="execute", program=REFUND, params={"who": who, "order": order})
    (tree,) = reply["proof_trees"]
    if reply["statements"][0]["inserted"]:
        print(f"{who} refunds {order}, since", *dict.fromkeys(grounds(tree, root(tree))), sep="\n  ")
    else:
        print(f"{who} may not refund {order}:", *obstacles(entail, tree, order), sep="\n  ")


def main() -> None:
    options = argument_parser(__doc__, "refusal").parse_args()
    with open_graph(options, Path(__file__).parent / "pack.iql") as entail:
        entail.run("-refunded(O, P) <- refunded(O, P)")  # Those of an earlier run.
        for who, order in REQUESTS:
            refund(entail, who, order)


if __name__ == "__main__":
    main()
