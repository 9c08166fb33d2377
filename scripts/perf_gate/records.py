"""What a run leaves behind: its report, its samples, and notes on the host."""

import json
import lzma
import os
import platform
import re
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from perf_gate.builds import compiler_of, output_of, settings_of
from perf_gate.rounds import Plan
from perf_gate.verdicts import Finding, Pair, overall

SAMPLES = "samples.jsonl.xz"


def read_field(path: str, pattern: str) -> str:
    """Not every kernel and machine has each of these."""
    found = re.search(pattern, Path(path).read_text(), re.MULTILINE) if Path(path).exists() else None
    return found[1] if found else "unknown"


def describe_host(plan: Plan) -> dict[str, object]:
    build = plan.driver.parent
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "cpu": read_field("/proc/cpuinfo", r"^model name\s*: (.*)"),
        "cores": len(os.sched_getaffinity(0)),
        "governor": read_field("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", r"(\w+)"),
        "memory": read_field("/proc/meminfo", r"^MemTotal:\s*(.*)"),
        "system": read_field("/etc/os-release", r'^PRETTY_NAME="(.*)"'),
        "kernel": platform.release(),
        "file_system": output_of("df", "--output=fstype", build).split()[-1],
        "compiler": compiler_of(build),
        "build_type": settings_of(build)["CMAKE_BUILD_TYPE"],
        # Their values may be secrets.
        "settings_given": sorted(name for name in os.environ if name.startswith("ENTAIL_")),
        "rounds": plan.rounds,
        "scale": plan.scale,
        "server_cores": plan.server_cores or "any",
        "client_cores": plan.client_cores or "any",
        "load_before": round(os.getloadavg()[0], 2),
    }


def format_report(heading: str, findings: Sequence[Finding]) -> str:
    row = "{:<16} {:<11} {:>12} {:>12} {:>6} {:>14} {:>6} {:>6}  {}".format
    lines = [
        heading,
        row(
            "fixture", "metric", "baseline", "candidate", "cost", "95% interval", "floor", "limit", "verdict"
        ),
    ]
    for found in findings:
        figures = [
            f"{1e9 / ns:,.0f} /s" if found.metric.name == "throughput" else f"{ns / 1e3:,.1f} us"
            for ns in (found.baseline_ns, found.candidate_ns)
        ]
        interval = "{:.3f}-{:.3f}".format(*found.interval)
        ratios = f"{found.ratio:.3f}", interval, f"{found.floor:.3f}", f"{found.metric.limit:.2f}"
        lines.append(row(found.fixture, found.metric.name, *figures, *ratios, found.verdict.name))
    counts = Counter(found.verdict.name for found in findings)
    tally = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    return "\n".join([*lines, f"{overall(findings).name} ({tally})", ""])


def write_samples(path: Path, pairs: Sequence[Pair], *, brief: bool = False) -> None:
    """A line for each run. A brief file has the baseline's arm alone, to three digits."""
    rounds: Counter[str] = Counter()
    with lzma.open(path, "wt") as file:
        for pair in pairs:
            rounds[pair.fixture] += 1
            arms = {"baseline": pair.baseline, "candidate": pair.candidate}
            if brief:
                arms = {"baseline": [round(ns, 3 - len(str(ns))) for ns in pair.baseline]}
            for arm, latencies in arms.items():
                run = {"fixture": pair.fixture, "round": rounds[pair.fixture], "arm": arm, "ns": latencies}
                print(json.dumps(run, separators=(",", ":")), file=file)


def write_run(
    directory: Path, report: str, host: dict[str, object], pairs: Sequence[Pair], *, brief: bool = False
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "report.txt").write_text(report)
    (directory / "host.json").write_text(json.dumps(host, indent=2) + "\n")
    write_samples(directory / SAMPLES, pairs, brief=brief)
