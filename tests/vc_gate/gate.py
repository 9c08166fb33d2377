"""One run of the gate, and the check that it notices the loss of any clause of the pack."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kit.client import Client
from kit.server import Server
from vc_gate import corpus
from vc_gate.replay import (
    PACK_FOLDER,
    Recorder,
    corpus_case,
    load_corpus,
    new_graph,
    observe_corpus,
    recorded_case,
    recorded_rows,
)
from vc_gate.score import Replay, Report, problems, score


@dataclass(frozen=True)
class Clause:
    relation: str
    position: int  # From 1, in the pack as it was installed.
    text: str

    def remove(self, client: Client) -> None:
        client.execute(f".rule remove {self.relation} {self.position}")


def _clause_texts(client: Client, relation: str) -> list[str]:
    return re.findall(r"^ *\d+\. (.*)$", "\n".join(client.messages(f".rule def {relation}")), re.MULTILINE)


class Gate:
    """Installs the pack on a server, and loads all the scenarios of a corpus file into one graph."""

    def __init__(self, server: Server, corpus_file: Path, pack_folder: Path = PACK_FOLDER) -> None:
        content = corpus_file.read_bytes()
        self._digests = {
            corpus_file.name: corpus.digest(content),
            "the generator's output": corpus.digest(corpus.corpus_bytes()),
            "PINNED_DIGEST": corpus.PINNED_DIGEST,
        }
        self._scenarios = json.loads(content)["scenarios"]
        self._rows = recorded_rows()
        self._cases = [*map(corpus_case, self._scenarios), *map(recorded_case, self._rows)]
        self._recorder = Recorder(server, pack_folder)
        self._client = server.connect(notify="none")
        new_graph(self._client, pack_folder)
        load_corpus(self._client, self._scenarios)
        self._replay = Replay()

    def _score(self, replay: Replay) -> Report:
        return score(self._cases, replay, corpus.FAMILIES, self._digests)

    def run(self) -> Report:
        self._replay = Replay()
        observe_corpus(self._client, self._scenarios, self._replay)
        for row in self._rows:
            self._recorder.play(row, self._replay)
        return self._score(self._replay)

    def clauses(self) -> list[Clause]:
        relations = sorted(name for _, _, name in self._client.rows('?pack_item(_, "rule", Name)'))
        return [
            Clause(relation, position, text)
            for relation in relations
            for position, text in enumerate(_clause_texts(self._client, relation), 1)
        ]

    def mutants(self) -> Iterator[tuple[Clause, Report]]:
        """The report with each clause missing in turn. Call it after a `run` that passed."""
        assert self._score(self._replay).passed, "a gate that fails already shows nothing by failing"
        for clause in self.clauses():
            yield clause, self._without(clause)
        restored = self._replay_so_far()
        observe_corpus(self._client, self._scenarios, restored)
        assert self._score(restored).passed, "the pack was not put back as it was"

    def _replay_so_far(self) -> Replay:
        return replace(self._replay, seen=dict(self._replay.seen), strays=[], errors=[])

    def _without(self, clause: Clause) -> Report:
        """Stops at the first problem, so what it does not play again keeps its result from the whole pack."""
        replay = self._replay_so_far()
        # A clause that is put back goes to the end, so its place here may not be the installed one.
        position = _clause_texts(self._client, clause.relation).index(clause.text) + 1
        replace(clause, position=position).remove(self._client)
        observe_corpus(self._client, self._scenarios, replay)
        self._client.execute(f"+{clause.text}")
        report = self._score(replay)
        if not report.passed:
            return report
        # The corpus has no replies of the assistant, so the rows that have violations are the likeliest.
        for row in sorted(self._rows, key=lambda row: row["family"] != "violations"):
            self._recorder.play(row, replay, clause.remove)
            case = recorded_case(row)
            if case.status != "gap" and any(problems(case, replay.seen[case.source, case.id])):
                break
        return self._score(replay)
