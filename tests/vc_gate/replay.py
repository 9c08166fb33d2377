"""Plays the corpus and the recorded extractions through the pack on a server, and notes what it sees."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from entaildb import EntailError, blocking
from entaildb.extraction import Conversation, DroppedRowsError, Pack
from entaildb.extraction._templates import Params
from kit.client import Client
from kit.frames import Row
from kit.server import ROOT, Server
from vc_gate.corpus import Scenario
from vc_gate.score import CORPUS, RECORDED, Case, Expected, Replay, Seen, Status

Recorded = dict[str, Any]

PACK_FOLDER = ROOT / "packs" / "consistency"
RECORDED_FOLDER = Path(__file__).parent / "recorded"
# The server is thrown away, so nothing need wait for the disk.
SERVER_CONFIG = {"storage.persist.durability_mode": "async"}

_ROWS_PER_INSERT = 1000
_graph_numbers = itertools.count(1)


def recorded_rows() -> list[Recorded]:
    files = sorted(RECORDED_FOLDER.glob("*.json"))
    return [row for path in files for row in json.loads(path.read_text(encoding="utf-8"))["rows"]]


def corpus_case(scenario: Scenario) -> Case:
    retracted = frozenset(scenario["retractions"])
    expected = Expected(
        hard=frozenset(scenario["expect_kinds"]),
        soft=frozenset(scenario["expect_soft"]),
        absent=retracted,
        present=frozenset(fact["id"] for fact in scenario["facts"]) - retracted,
    )
    stated = len(scenario["facts"]) + len(scenario["before"]) + len(scenario["constraints"])
    status: Status = "control" if scenario["control"] else "flagged"
    return Case(CORPUS, scenario["id"], scenario["family"], status, stated, bool(retracted), [expected])


def recorded_case(row: Recorded) -> Case:
    keys = ("hard", "soft", "violations", "must_absent", "must_present")
    expected = [Expected(*(frozenset(batch["expect"][key]) for key in keys)) for batch in row["batches"]]
    references = [batch["reference"] for batch in row["batches"]]
    stated = sum(len(each[key]) for each in references for key in ("claims", "before_claims", "constraints"))
    revises = any(each["retractions"] for each in references)
    status: Status = (
        "control" if row["status"] == "CONTROL" else "gap" if row["status"] == "GAP" else "flagged"
    )
    return Case(RECORDED, row["id"], row["family"], status, stated, revises, expected)


def new_graph(client: Client, pack_folder: Path) -> str:
    """Moves the client to a new graph with the pack. It is strict, so a slip in a rule is an error."""
    name = f"gate{next(_graph_numbers)}"
    client.execute(f".kg create {name}")
    client.execute(".strict on")
    client.execute(f".ontology install {pack_folder}")
    return name


def change(client: Client, sign: str, relations: Mapping[str, Sequence[Row]]) -> None:
    for relation, rows in relations.items():
        for start in range(0, len(rows), _ROWS_PER_INSERT):
            params = Params()
            listed = (f"({', '.join(map(params, row))})" for row in rows[start : start + _ROWS_PER_INSERT])
            statement = params.statement(f"{sign}{relation}[{', '.join(listed)}]")
            client.execute(statement.program, params=statement.params)


def fact_rows(facts: Iterable[Mapping[str, Any]]) -> defaultdict[str, list[Row]]:
    rows = defaultdict[str, list[Row]](list)
    for fact in facts:
        subject = [fact["id"], fact["entity"], fact["attribute"]]
        rows["claim"].append([*subject, fact["value"]])
        rows["claim_modality"].append([fact["id"], fact["modality"]])
        if "num" in fact:
            rows["claim_num"].append([*subject, fact["num"]])
    return rows


def load_corpus(client: Client, scenarios: Sequence[Scenario]) -> None:
    """Inserts everything, and only then applies the retractions."""
    rows = fact_rows(fact for scenario in scenarios for fact in scenario["facts"])
    for scenario in scenarios:
        rows["before_claim"] += scenario["before"]
        rows["same_as"] += scenario["same_as"]
        for law, attribute in scenario["ontology"]:
            rows[law].append([attribute])
        prefix = f"{scenario['id']}__"
        for name, kind, attribute, value in scenario["constraints"]:
            bound = kind in ("max_value", "min_value")
            row = [prefix + name, kind, prefix + attribute, int(value) if bound else value]
            rows["constraint_num" if bound else "constraint"].append(row)
    change(client, "+", rows)
    retracted = (fact for each in scenarios for fact in each["facts"] if fact["id"] in each["retractions"])
    change(client, "-", fact_rows(retracted))


def _whole_answer(client: Client, query: str, replay: Replay) -> list[Row]:
    reply = client.execute(query)
    if reply["truncated"]:
        replay.errors.append(f"the answer to {query} was capped at {reply['row_count']} rows")
    return list(reply["rows"])


def observe_corpus(client: Client, scenarios: Sequence[Scenario], replay: Replay) -> None:
    owners = {scenario["id"] for scenario in scenarios}
    found = defaultdict[tuple[str, str], set[str]](set)
    rows = _whole_answer(client, "?finding(K, Sev, C1, C2)", replay)
    rows += [
        [kind, "violation", *ids] for kind, *ids in _whole_answer(client, "?violation(K, C, Kc)", replay)
    ]
    for kind, severity, first, second in rows:
        owner = first.partition("__")[0]
        if owner in owners and second.startswith(f"{owner}__"):
            found[owner, severity].add(kind)
        else:
            replay.strays.append(f"{kind} of {first} and {second}")
    for name, *_ in _whole_answer(client, "?claim(Id, _, _, _)", replay):
        found[name.partition("__")[0], "id"].add(name)
    for owner in owners:
        parts = (frozenset(found[owner, part]) for part in ("hard", "soft", "violation", "id"))
        replay.seen[CORPUS, owner] = [Seen(*parts)]


class Recorder:
    """Plays recorded rows as a user's program would: through the Python client's four steps."""

    def __init__(self, server: Server, pack_folder: Path) -> None:
        self._server, self._folder, self._pack = server, pack_folder, Pack(pack_folder)
        self._admin = server.connect(notify="none")

    def play(self, row: Recorded, replay: Replay, prepare: Callable[[Client], object] | None = None) -> None:
        """In a graph of its own, which `prepare` may change first."""
        name = new_graph(self._admin, self._folder)
        if prepare is not None:
            prepare(self._admin)
        with self._graph(name) as graph:
            conversation = Conversation(graph, self._pack, row["id"])
            aliases = [[conversation.prefix + name for name in pair] for pair in row.get("setup_same_as", [])]
            change(self._admin, "+", {"same_as": aliases})
            try:
                seen = [self._batch(conversation, row, batch, replay) for batch in row["batches"]]
                replay.seen[RECORDED, row["id"]] = seen
            except EntailError as error:
                replay.errors.append(f"{row['id']}: {error}")
        self._admin.execute(".kg use default")
        self._admin.execute(f".kg drop {name}")

    @contextmanager
    def _graph(self, name: str) -> Iterator[blocking.Graph]:
        with blocking.Client(self._server.url, api_key=self._server.api_key) as client:
            yield client.graph(name, create=False)

    def _batch(self, conversation: Conversation, row: Recorded, batch: Recorded, replay: Replay) -> Seen:
        messages = [message for message in row["messages"] if message["idx"] in batch["messages"]]
        try:
            outcome = conversation.add(messages, batch["reference"])
        except DroppedRowsError as error:
            outcome = error.outcome
        replay.errors += [f"{row['id']}: dropped {each.row}: {each.reason}" for each in outcome.dropped]
        texts = {message["idx"]: message["content"] for message in row["messages"]}
        kinds = defaultdict[str, set[str]](set)
        for finding in outcome.findings:
            part = "violation" if finding.view == "violation_src" else "hard" if finding.blocking else "soft"
            kinds[part].add(finding.row["K"])
            if not finding.spans or any(span.surface not in texts[span.message] for span in finding.spans):
                replay.errors.append(f"{row['id']}: {finding.title} misquotes {finding.spans}")
        # An id counts as stored while any row of it is left, whichever relation that is in.
        stored = [
            answer[owned.column].removeprefix(conversation.prefix)
            for owned in self._pack.owned
            for answer in _whole_answer(self._admin, f"?{owned.atom('Id')}", replay)
        ]
        hard, soft, violations = (frozenset(kinds[part]) for part in ("hard", "soft", "violation"))
        return Seen(hard, soft, violations, frozenset(stored))
