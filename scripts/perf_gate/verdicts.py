"""From the latencies of paired runs to a verdict."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from fractions import Fraction

from perf_gate import InvalidError

# The chance that an interval misses the true median.
RISK = Fraction(5, 100)


class Verdict(IntEnum):
    """The values are the exit statuses."""

    PASS = 0
    FAIL = 1
    INCONCLUSIVE = 2
    INVALID = 3


@dataclass(frozen=True)
class Pair:
    """The latencies of one fixture's two runs in one round, in nanoseconds."""

    fixture: str
    baseline: Sequence[int]
    candidate: Sequence[int]


@dataclass(frozen=True)
class Metric:
    name: str
    cost: Callable[[Sequence[int]], float]  # More is worse.
    limit: float  # The highest ratio of costs that is within the budget.


def percentile(samples: Sequence[int], percent: int) -> int:
    """By nearest rank."""
    return sorted(samples)[max(math.ceil(percent * len(samples) / 100), 1) - 1]


# Operations run one at a time, so the mean latency is the inverse of the throughput.
METRICS = (
    Metric("p50", lambda samples: percentile(samples, 50), 1.05),
    Metric("p99", lambda samples: percentile(samples, 99), 1.10),
    Metric("throughput", statistics.fmean, 1.05),
)


def interval_rank(count: int, risk: Fraction) -> int:
    """The largest k for which the k-th least and the k-th greatest of `count` values enclose the true median,
    but for `risk`. It is 0 if even the extremes do not.

    Each value falls below the median as a fair coin falls, whatever the distribution, and the interval misses
    when fewer than k fall on one side."""
    rank = outcomes = 0
    while Fraction(2 * (outcomes := outcomes + math.comb(count, rank)), 2**count) <= risk:
        rank += 1
    return rank


def median_interval(values: Sequence[float], risk: Fraction) -> tuple[float, float]:
    rank = interval_rank(len(values), risk)
    ordered = sorted(values)
    return (ordered[rank - 1], ordered[-rank]) if rank > 0 else (0, math.inf)


def risk_to_fail(fixture_count: int) -> Fraction:
    """Any one metric fails the gate, so they share the risk. A pass takes all, and needs no such care."""
    return RISK / (fixture_count * len(METRICS))


def require_rounds(rounds: int, fixture_count: int) -> None:
    """Refuses a run that could not fail, however slow the candidate."""
    least = math.ceil(math.log2(2 / risk_to_fail(fixture_count)))
    if rounds < least:
        raise InvalidError(f"{rounds} rounds cannot show a slowdown; these fixtures need at least {least}")


@dataclass(frozen=True)
class Finding:
    fixture: str
    metric: Metric
    baseline_ns: float
    candidate_ns: float
    ratio: float
    interval: tuple[float, float]
    floor: float  # The lower end of the wider interval that a failure takes.

    @property
    def verdict(self) -> Verdict:
        if self.floor > self.metric.limit:
            return Verdict.FAIL
        return Verdict.PASS if self.interval[1] <= self.metric.limit else Verdict.INCONCLUSIVE


def judge(pairs: Sequence[Pair]) -> list[Finding]:
    by_fixture: dict[str, list[Pair]] = {}
    for pair in pairs:
        if not pair.baseline or len(pair.baseline) != len(pair.candidate):
            raise InvalidError(f"{pair.fixture}: a run has no samples, or not as many as the other arm's")
        if min(*pair.baseline, *pair.candidate) <= 0:
            raise InvalidError(f"{pair.fixture}: an operation took no time")
        by_fixture.setdefault(pair.fixture, []).append(pair)

    findings = []
    for fixture, rounds in by_fixture.items():
        require_rounds(len(rounds), len(by_fixture))
        for metric in METRICS:
            baseline = [metric.cost(pair.baseline) for pair in rounds]
            candidate = [metric.cost(pair.candidate) for pair in rounds]
            ratios = [new / old for new, old in zip(candidate, baseline, strict=True)]
            findings.append(
                Finding(
                    fixture,
                    metric,
                    baseline_ns=statistics.median(baseline),
                    candidate_ns=statistics.median(candidate),
                    ratio=statistics.median(ratios),
                    interval=median_interval(ratios, RISK),
                    floor=median_interval(ratios, risk_to_fail(len(by_fixture)))[0],
                )
            )
    return findings


def overall(findings: Iterable[Finding]) -> Verdict:
    verdicts = {finding.verdict for finding in findings}
    gravest_first = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)
    return next((verdict for verdict in gravest_first if verdict in verdicts), Verdict.INVALID)
