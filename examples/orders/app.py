"""Feeds webhook bodies, one on each line, to the rules in pack.iql."""

from pathlib import Path

from examples.support import argument_parser, feed, open_graph, show

HERE = Path(__file__).parent

WEBHOOKS = {
    "order": "+order($id, $version, $status, $email, parse_float($total), parse_time($pay_by), $coupon)",
    "payment": "+payment($id, $version, $order, $status, $amount)",
    "shipment": "+shipped($order, parse_time($at))",
}


def main() -> None:
    parser = argument_parser(__doc__, "orders")
    parser.add_argument("events", nargs="?", type=Path, default=HERE / "events.jsonl")
    options = parser.parse_args()
    with (
        options.events.open(encoding="utf-8-sig") as events,
        open_graph(options, HERE / "pack.iql") as graph,
    ):
        feed(graph, events, WEBHOOKS, watched="?todo(Order, Action, Why)")
        show(graph, "?todo(Order:asc, Action, Why)")


if __name__ == "__main__":
    main()
