"""What clients were told, and the checks of that against the state at the end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

Outcome = Literal["acknowledged", "refused", "unknown"]


@dataclass(frozen=True)
class Write:
    """One transaction, which stores its token in both `first` and `last`, and may claim a job under it."""

    token: int
    job: int
    sent: float
    answered: float
    outcome: Outcome
    revision: int = 0
    won: bool = False


@dataclass(frozen=True)
class Sighting:
    """A subscriber's state at a revision. `entered` are the tokens that came with the delta from `since`."""

    revision: int
    digest: int
    since: int
    entered: frozenset[int]


@dataclass(frozen=True)
class State:
    first: frozenset[int]
    last: frozenset[int]
    claims: frozenset[tuple[int, int]]  # A job, and the token that won it.


@dataclass
class History:
    """Threads only append to it."""

    writes: list[Write] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    breaches: list[str] = field(default_factory=list)  # What a client could tell at once.


def _lost_or_phantom(history: History, state: State) -> Iterator[str]:
    for write in history.writes:
        if write.outcome == "acknowledged" and write.token not in state.first:
            yield f"lost commit: {write}"
        if write.outcome == "refused" and write.token in state.first:
            yield f"refused, but stored: {write}"
    for token in state.first ^ state.last:
        yield f"half of a transaction: token {token}"


def _double_claims(history: History, state: State) -> Iterator[str]:
    winners = defaultdict(set)
    for job, token in [*state.claims, *((write.job, write.token) for write in history.writes if write.won)]:
        winners[job].add(token)
    yield from (f"two winners of job {job}: {tokens}" for job, tokens in winners.items() if len(tokens) > 1)


def _ambiguous_revisions(history: History) -> Iterator[str]:
    digests = defaultdict(set)
    for sighting in history.sightings:
        digests[sighting.revision].add(sighting.digest)
    yield from (
        f"revision {revision} means two states" for revision, seen in digests.items() if len(seen) > 1
    )

    revisions = {write.token: write.revision for write in history.writes if write.outcome == "acknowledged"}
    if len(set(revisions.values())) < len(revisions):
        yield "two commits were given one revision"
    for sighting in history.sightings:
        for token in sighting.entered & revisions.keys():
            if not sighting.since < revisions[token] <= sighting.revision:
                yield f"the commit of revision {revisions[token]} was pushed as part of {sighting.revision}"


def _out_of_order(history: History) -> Iterator[str]:
    """A write that began after another was acknowledged has a greater revision."""
    acknowledged = [write for write in history.writes if write.outcome == "acknowledged"]
    moments = [(write.sent, False, write.revision) for write in acknowledged]
    moments += [(write.answered, True, write.revision) for write in acknowledged]
    greatest = 0
    for _, is_answer, revision in sorted(moments):
        if is_answer:
            greatest = max(greatest, revision)
        elif revision <= greatest:
            yield f"revision {revision} was committed after {greatest}"


def violations(history: History, fresh: Mapping[str, State], subscribed: Mapping[str, State]) -> list[str]:
    """`fresh` has each node's answer at the end, and `subscribed` what each subscriber then holds."""
    reference, state = next(iter(fresh.items()))
    return [
        *_lost_or_phantom(history, state),
        *_double_claims(history, state),
        *_ambiguous_revisions(history),
        *_out_of_order(history),
        *(
            f"{name} differs from {reference}"
            for name, other in [*fresh.items(), *subscribed.items()]
            if other != state
        ),
        *history.breaches,
    ]
