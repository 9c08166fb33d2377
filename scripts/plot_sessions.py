"""Runs bench-sessions at several sizes, and draws write-to-delta latency against sessions as an SVG."""

import argparse
import math
import re
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

WIDTH, HEIGHT = 760, 430
LEFT, RIGHT, TOP, BOTTOM = 70, 730, 70, 370
# Told apart by most colour-blind readers too.
COLOURS = {"none": "#0072b2", "all": "#d55e00"}
DASHES = {"p99": "none", "p50": "5 4"}

HEADING = re.compile(r"^(\d+) sessions, .*notify=(none|all)\s*$", re.MULTILINE)
FIGURES = {
    "p50": r"write to delta +p50 ([\d.]+) ms",
    "p99": r"write to delta .* p99 ([\d.]+) ms",
    "sync": r"bare sync .* p99 ([\d.]+) ms",
    "cores": r"server cores +([\d.]+)",
    "memory": r"(-?[\d.]+) KB for each session",
}


@dataclass(frozen=True)
class Point:
    notify: str
    sessions: int
    figures: dict[str, float]  # Each is the median of the runs.
    runs: int


def read_points(log: str) -> list[Point]:
    runs: dict[tuple[str, int], list[dict[str, float]]] = {}
    parts = HEADING.split(log)[1:]
    for sessions, notify, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        figures = {
            name: float(found[1]) for name, form in FIGURES.items() if (found := re.search(form, text))
        }
        if figures.keys() != FIGURES.keys() or "FAILED" in text:
            raise ValueError(f"the run of {sessions} sessions with notify={notify} did not finish")
        runs.setdefault((notify, int(sessions)), []).append(figures)
    if not runs:
        raise ValueError("it has no run of bench-sessions")
    return [
        Point(*key, {name: statistics.median(run[name] for run in same) for name in FIGURES}, len(same))
        for key, same in sorted(runs.items())
    ]


class Axis:
    """Logarithmic, from the tick below the least value to the tick above the greatest."""

    def __init__(self, values: Sequence[float], start: int, end: int) -> None:
        steps = [float(f"{digit}e{power}") for power in range(-3, 9) for digit in (1, 2, 5)]
        first = max((i for i, step in enumerate(steps) if step <= min(values)), default=0)
        last = min(i for i, step in enumerate(steps) if step >= max(values) and i > first)
        self.ticks, self.start, self.end = steps[first : last + 1], start, end

    def place(self, value: float) -> float:
        share = math.log(max(value / self.ticks[0], 1)) / math.log(self.ticks[-1] / self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}"{more}>{words}</text>'


def draw_axes(across: Axis, up: Axis) -> Iterator[str]:
    for tick in across.ticks:
        yield f'<path d="M{across.place(tick)} {TOP}V{BOTTOM}" stroke="#ddd"/>'
        yield text(across.place(tick), BOTTOM + 20, f"{tick:,.10g}")
    for tick in up.ticks:
        yield f'<path d="M{LEFT} {up.place(tick)}H{RIGHT}" stroke="#ddd"/>'
        yield text(LEFT - 8, round(up.place(tick) + 4, 1), f"{tick:,.10g}", "end")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 45, "Sessions")
    yield text(-(TOP + BOTTOM) / 2, 22, "Write to delta, ms", more=' transform="rotate(-90)"')


def draw_lines(points: Sequence[Point], across: Axis, up: Axis) -> Iterator[str]:
    legend_x = LEFT
    for notify, colour in COLOURS.items():
        for name, dashes in DASHES.items():
            places = [
                (across.place(p.sessions), up.place(p.figures[name])) for p in points if p.notify == notify
            ]
            if not places:
                continue
            stroke = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
            yield f'<polyline points="{" ".join(f"{x},{y}" for x, y in places)}" {stroke}/>'
            yield from (f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}"/>' for x, y in places)
            yield f'<path d="M{legend_x} {TOP - 20}h24" {stroke}/>'
            yield text(legend_x + 30, TOP - 16, f"{name}, notify={notify}", "start")
            legend_x += (RIGHT - LEFT) // 4


def draw(points: Sequence[Point]) -> str:
    across = Axis([point.sessions for point in points], LEFT, RIGHT)
    up = Axis([point.figures[name] for point in points for name in DASHES], BOTTOM, TOP)
    title = "Write-to-delta latency against sessions"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" role="img" font-family="sans-serif" font-size="13" fill="#222">',
        f"<title>{title}</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        text(LEFT, 25, title, "start", ' font-size="16"'),
        *draw_axes(across, up),
        *draw_lines(points, across, up),
        "</svg>\n",
    ]
    return "\n".join(lines)


def tabulate(points: Sequence[Point]) -> str:
    lines = [
        "| Sessions | Notifications | Runs | p50 | p99 | A bare sync's p99 | Server cores "
        "| Memory for each session |",
        "|---" * 8 + "|",
    ]
    for point in points:
        figures = "{p50:.2f} ms | {p99:.2f} ms | {sync:.2f} ms | {cores:.2f} | {memory:.0f} KB".format(
            **point.figures
        )
        lines.append(f"| {point.sessions:,} | {point.notify} | {point.runs} | {figures} |")
    return "\n".join(lines)


def run_benchmark(options: argparse.Namespace) -> None:
    """Repeats go round all sizes, so that a bad minute does not fall on every run of one."""
    loads = [(notify, getattr(options, notify)) for notify in COLOURS if getattr(options, notify)]
    with options.log.open("w") as log:
        for notify, sizes in loads * options.runs:
            flags = [f"--sessions={sizes}", f"--notify={notify}", f"--load-secs={options.load_secs}"]
            with subprocess.Popen([options.bench, *flags], stdout=subprocess.PIPE, text=True) as bench:
                for line in bench.stdout or ():
                    print(line, end="", flush=True)
                    log.write(line)
            if bench.returncode != 0:
                log.write("FAILED\n")
                sys.exit("bench-sessions failed, so nothing was drawn")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--none", default="100,500,1000,2000,5000,10000", metavar="SIZES", help="sessions with notify=none")
    add("--all", default="100,200,500", metavar="SIZES", help="sessions with all notifications; may be empty")
    add("--load-secs", default="60", help="of each run")
    add("--runs", type=int, default=1, help="of each size, of which the medians are drawn")
    add("--bench", type=Path, default=ROOT / "build/bench-sessions", help="the benchmark")
    add("--log", type=Path, default=ROOT / "build/sessions.log", help="keeps the benchmark's output")
    add("--redraw", action="store_true", help="run nothing, and draw what the log has")
    add("--output", type=Path, default=ROOT / "docs/sessions.svg", help="the plot")
    options = parser.parse_args()
    try:
        if not options.redraw:
            run_benchmark(options)
        points = read_points(options.log.read_text(encoding="utf-8-sig"))
        options.output.write_text(draw(points))
    except ValueError as error:
        sys.exit(f"{options.log}: {error}")
    except OSError as error:
        sys.exit(str(error))
    print(f"\n{tabulate(points)}\n\nThe plot is {options.output}")


if __name__ == "__main__":
    main()
