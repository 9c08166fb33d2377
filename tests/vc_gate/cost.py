"""What one more claim costs with findings watched: on the whole corpus, and on a tenth of it."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from entaildb.extraction._templates import Params, Statement
from kit.client import Client
from kit.server import Server
from vc_gate.corpus import Scenario
from vc_gate.replay import PACK_FOLDER, change, fact_rows, load_corpus, new_graph

MAX_RATIO = 1.5
WATCHED = {
    "findings": "?finding_src(K, Sev, C1, M1, S1, C2, M2, S2)",
    "violations": "?violation_src(K, C, M, S, Kc, Mk, Sk)",
}


def _with_source(facts: Sequence[dict[str, Any]]) -> dict[str, list[list[Any]]]:
    sources = [[fact["id"], 0, fact["value"]] for fact in facts]
    origins = [[fact["id"], "prompt"] for fact in facts]
    return fact_rows(facts) | {"claim_source": sources, "claim_origin": origins}


def load_quoted(client: Client, scenarios: Sequence[Scenario]) -> int:
    """Loads the scenarios into a new graph, with words behind each claim, and counts the claims."""
    new_graph(client, PACK_FOLDER)
    load_corpus(client, scenarios)
    kept = [fact for each in scenarios for fact in each["facts"] if fact["id"] not in each["retractions"]]
    change(client, "+", _with_source(kept))
    return len(kept)


def extra_claims(scenarios: Sequence[Scenario]) -> list[dict[str, Any]]:
    """For each scenario, its last claim again, denied, with another value, or of something new."""
    claims = []
    for number, scenario in enumerate(scenarios):
        edit: list[dict[str, str]] = [
            {},
            {"modality": "negated"},
            {"value": "other"},
            {"entity": f"{scenario['id']}__new"},
        ]
        claims.append(scenario["facts"][-1] | {"id": f"{scenario['id']}__extra"} | edit[number % len(edit)])
    return claims


def _insert(claim: dict[str, Any]) -> Statement:
    params = Params()
    rows = _with_source([claim]).items()
    return params.statement(*(f"+{name}({', '.join(map(params, row))})" for name, (row,) in rows))


@dataclass
class Samples:
    cpu_us: list[float] = field(default_factory=list)
    wall_us: list[float] = field(default_factory=list)
    pushed: int = 0


class Arm:
    """A server of its own, so that its CPU time is this arm's alone."""

    def __init__(self, server: Server, scenarios: Sequence[Scenario]) -> None:
        self.samples = Samples()
        self._tasks = Path(f"/proc/{server.process.pid}/task")
        self._client = server.connect(notify="none")
        self.claims = load_quoted(self._client, scenarios)
        self._client.subscribe("watch", WATCHED)

    def _cpu_ns(self) -> int:
        return sum(int((task / "schedstat").read_text().split()[0]) for task in self._tasks.iterdir())

    def _settle(self) -> int:
        """Waits until the view has caught up with every write so far, and counts the rows that entered it."""
        marker = {"id": "marker", "entity": "marker", "attribute": "age", "value": "-1", "num": -1}
        entered = 0
        for sign, side in (("+", "inserted"), ("-", "retracted")):
            change(self._client, sign, _with_source([marker | {"modality": "asserted"}]))
            arrived = False
            while not arrived:
                for member in self._client.push("watch")["members"]:
                    entered += sum("marker" not in row for row in member["inserted"])
                    arrived |= any("marker" in row for row in member[side])
        return entered

    def round(self, claims: Sequence[dict[str, Any]]) -> None:
        """Commits each claim by itself, and then takes them all out again, untimed."""
        statements = [_insert(claim) for claim in claims]
        cpu_ns, wall_ns = self._cpu_ns(), time.perf_counter_ns()
        for statement in statements:
            self._client.execute(statement.program, params=statement.params)
        self.samples.pushed = self._settle()
        self.samples.wall_us.append((time.perf_counter_ns() - wall_ns) / 1000 / len(claims))
        self.samples.cpu_us.append((self._cpu_ns() - cpu_ns) / 1000 / len(claims))
        change(self._client, "-", _with_source(claims))
        self._settle()
        self._client.texts.clear()


def compare(tenth: Server, whole: Server, scenarios: Sequence[Scenario], rounds: int) -> float:
    """Prints both costs, and returns the median over the rounds of the ratio of their CPU times."""
    arms = {"a tenth": Arm(tenth, scenarios[::10]), "the whole": Arm(whole, scenarios)}
    claims = extra_claims(scenarios[::10])
    for number in range(rounds):
        for arm in list(arms.values())[:: -1 if number % 2 else 1]:
            arm.round(claims)
    small, large = (arm.samples for arm in arms.values())
    assert small.pushed == large.pushed > 0, (
        f"the arms were pushed {small.pushed} and {large.pushed} findings"
    )
    print(f"{rounds} rounds of {len(claims)} claims, which raise {small.pushed} findings. Medians for each:")
    for name, arm in arms.items():
        cpu_us, wall_us = statistics.median(arm.samples.cpu_us), statistics.median(arm.samples.wall_us)
        print(f"{name:10}{arm.claims:6} claims {cpu_us:7.1f} us of server CPU {wall_us:7.1f} us round trip")
    return statistics.median(big / little for little, big in zip(small.cpu_us, large.cpu_us, strict=True))
