"""Feeds installed packages and advisories, one on each line, to the rules in pack.iql."""

from pathlib import Path

from examples.support import argument_parser, feed, open_graph, show

HERE = Path(__file__).parent

EVENTS = {
    "install": "+installed($project, $package, $version)\n+requires($project, $parent, $package)",
    "remove": "-requires($project, $parent, $package)",
    "advisory": "+advisory($id, parse_time($modified), $package, $introduced, $fixed, $severity)",
    "waive": "+waiver($project, $id, time_now() + round($days * 86400000))",
}

WORST = "?alert(Project, Id, Severity:desc, What, Fix), limit(10)"


def main() -> None:
    parser = argument_parser(__doc__, "advisories")
    parser.add_argument("events", nargs="?", type=Path, default=HERE / "events.jsonl")
    options = parser.parse_args()
    with (
        options.events.open(encoding="utf-8-sig") as events,
        open_graph(options, HERE / "pack.iql") as graph,
    ):
        feed(graph, events, EVENTS, watched=WORST)
        show(graph, WORST)


if __name__ == "__main__":
    main()
