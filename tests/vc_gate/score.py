"""Judges what a replay saw against what was expected. Pure: no server, file or clock."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

MIN_FAMILY_ROWS = 30
CORPUS, RECORDED = "corpus", "recorded"

Status = Literal["flagged", "control", "gap"]


@dataclass(frozen=True)
class Expected:
    hard: frozenset[str] = frozenset()
    soft: frozenset[str] = frozenset()
    violations: frozenset[str] = frozenset()
    absent: frozenset[str] = frozenset()
    present: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Seen:
    hard: frozenset[str] = frozenset()
    soft: frozenset[str] = frozenset()
    violations: frozenset[str] = frozenset()
    ids: frozenset[str] = frozenset()  # Of the statements that are stored.


@dataclass(frozen=True)
class Case:
    """A scenario, which has one checkpoint, or a recorded row, which has one for each batch."""

    source: str
    id: str
    family: str
    status: Status
    facts: int
    revises: bool
    checkpoints: Sequence[Expected]


@dataclass
class Replay:
    seen: dict[tuple[str, str], list[Seen]] = field(default_factory=dict)  # By source and id.
    strays: list[str] = field(default_factory=list)  # Findings that belong to no one scenario.
    errors: list[str] = field(default_factory=list)  # A capped answer, a refusal, a dropped row.


@dataclass(frozen=True)
class Failure:
    problem: str
    where: str
    detail: str


@dataclass
class Rate:
    hits: int = 0
    n: int = 0

    def count(self, hit: bool) -> None:
        self.hits += hit
        self.n += 1

    def __str__(self) -> str:
        return f"{self.hits:5} of {self.n}"


@dataclass(frozen=True)
class Report:
    detection: dict[str, Rate]
    false_alarm_rate: Rate
    revision_fidelity: Rate
    contract: list[Failure]  # Reasons why a problem could have gone unnoticed.
    gaps: list[str]
    failures: list[Failure]

    @property
    def passed(self) -> bool:
        return not self.contract and not self.failures

    def as_json(self) -> dict[str, Any]:
        fields = asdict(self)
        metrics = {name: fields.pop(name) for name in ("detection", "false_alarm_rate", "revision_fidelity")}
        return {"passed": self.passed, "metrics": metrics, **fields}

    def __str__(self) -> str:
        rates = {f"detection {name}": rate for name, rate in self.detection.items()}
        rates |= {"false alarms": self.false_alarm_rate, "revision fidelity": self.revision_fidelity}
        wrong = [*self.contract, *self.failures]
        return "\n".join(
            [
                *(f"{name:40}{rate}" for name, rate in rates.items()),
                *(f"known gap, not scored: {gap}" for gap in self.gaps),
                *(f"{each.problem} in {each.where}: {each.detail}" for each in wrong[:30]),
                f"The gate fails, with {len(wrong)} problem(s)." if wrong else "The gate passes.",
            ]
        )


def problems(case: Case, seen: Sequence[Seen]) -> Iterator[Failure]:
    for number, (want, got) in enumerate(zip(case.checkpoints, seen, strict=True), 1):
        unexpected = (got.hard - want.hard) | (got.violations - want.violations)
        for problem, names in (
            ("missed", (want.hard - got.hard) | (want.violations - got.violations)),
            ("false_alarm" if case.status == "control" else "drift", unexpected),
            ("drift", want.soft ^ got.soft),
            ("stale", want.absent & got.ids),
            ("over_retracted", want.present - got.ids),
        ):
            if names:
                yield Failure(problem, f"{case.source}:{case.id}#{number}", ", ".join(sorted(names)))


def _blind_spots(cases: Sequence[Case], families: Sequence[str]) -> Iterator[Failure]:
    for case in cases:
        where = f"{case.source}:{case.id}"
        if case.facts == 0:
            yield Failure("no_facts", where, "it states nothing")
        if case.status == "flagged" and not any(want.hard or want.violations for want in case.checkpoints):
            yield Failure("expects_nothing", where, "it is flagged, and names no kind")
    for (source, name), count in Counter((case.source, case.id) for case in cases).items():
        if count > 1:
            yield Failure("repeated_id", f"{source}:{name}", f"{count} rows have it")
    sizes = Counter(case.family for case in cases if case.source == CORPUS)
    for family in dict.fromkeys([*families, *sizes]):
        if sizes[family] < MIN_FAMILY_ROWS:
            yield Failure("small_family", family, f"{sizes[family]} rows, of at least {MIN_FAMILY_ROWS}")
    for source in (CORPUS, RECORDED):
        own = [case for case in cases if case.source == source]
        if not any(case.status == "control" for case in own):
            yield Failure("no_control", source, "no row could show a false alarm")
        if not any(case.revises for case in own):
            yield Failure("no_revision", source, "no row retracts anything")
        if not any(case.status == "flagged" for case in own):
            yield Failure("empty_metric", f"detection {source}", "it counts no row")


def score(
    cases: Sequence[Case], replay: Replay, families: Sequence[str], digests: Mapping[str, str]
) -> Report:
    """`digests` names each copy of the corpus that must be the same."""
    scored = [case for case in cases if case.status != "gap"]
    gaps = [f"{case.source}:{case.id}" for case in cases if case.status == "gap"]
    report = Report({}, Rate(), Rate(), list(_blind_spots(scored, families)), gaps, [])
    for case in scored:
        if case.status == "flagged":
            report.detection.setdefault(f"{case.source}:{case.family}", Rate())
        seen = replay.seen.get((case.source, case.id), [])
        if not seen or len(seen) != len(case.checkpoints):
            detail = f"{len(seen)} of {len(case.checkpoints)} checkpoints were reached"
            report.contract.append(Failure("not_evaluated", f"{case.source}:{case.id}", detail))
            continue
        failures = list(problems(case, seen))
        report.failures.extend(failures)
        found = {failure.problem for failure in failures}
        if case.status == "flagged":
            report.detection[f"{case.source}:{case.family}"].count("missed" not in found)
        else:
            report.false_alarm_rate.count("false_alarm" in found)
        if case.revises:
            report.revision_fidelity.count(not found & {"stale", "over_retracted", "false_alarm"})

    rates = {f"detection {name}": rate for name, rate in report.detection.items()}
    rates |= {"false_alarm_rate": report.false_alarm_rate, "revision_fidelity": report.revision_fidelity}
    report.contract.extend(
        Failure("empty_metric", name, "it counts no row") for name, rate in rates.items() if rate.n == 0
    )
    report.contract.extend(Failure("spans_scenarios", CORPUS, stray) for stray in replay.strays)
    report.contract.extend(Failure("replay_error", "the replay", error) for error in replay.errors)
    if len(set(digests.values())) > 1:
        detail = "; ".join(f"{name} is {digest}" for name, digest in digests.items())
        report.contract.append(Failure("corpus_differs", CORPUS, detail))
    return report
