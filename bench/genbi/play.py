"""Plays one scenario on a fresh server, and records its checks and its samples."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from genbi import sql
from genbi.follower import Follower, difference, listen
from genbi.suite import Phase, Scenario
from kit.client import Client, RequestFailedError
from kit.frames import Row, row_text
from kit.server import Server
from kit.waiting import TIMEOUT_SECS

SERVER_CONFIG = {"http.rate_limit.ws_max_subscriptions": 4096}


@dataclass(frozen=True)
class Settings:
    agents: int
    quiet_ms: int
    deadline_ms: int
    fault: str | None


@dataclass(frozen=True)
class Check:
    phase: str
    name: str
    status: str  # `pass`, or why not.
    detail: str = ""
    after_retraction: bool = False


@dataclass
class Run:
    scenario: str
    category: str
    facts: int = 0
    load_statements: int = 0
    mutations: int = 0
    converged_mutations: int = 0
    checks: list[Check] = field(default_factory=list)
    bad_deltas: list[str] = field(default_factory=list)
    samples: dict[str, list[int]] = field(default_factory=dict)
    memory: dict[str, int] = field(default_factory=dict)


class NotAnsweredError(Exception):
    pass


def _message(error: Exception) -> str:
    if isinstance(error, RequestFailedError):
        return str((error.reply.get("errors") or [error.reply])[0]["message"])
    return str(error)


def _catalog(client: Client) -> sql.Catalog:
    relations = {}
    for name, _, schema, *_ in client.rows(".catalog"):
        if schema:
            columns, types = zip(*(line.split(": ", 1) for line in schema.split("\n")), strict=True)
            relations[name.lower()] = sql.Relation(name, columns, types)
    return relations


class Player:
    def __init__(self, server: Server, scenario: Scenario, settings: Settings) -> None:
        self._run = Run(scenario.id, scenario.category, mutations=len(scenario.phases) - 1)
        self._scenario = scenario
        self._settings = settings
        self._status = Path(f"/proc/{server.process.pid}/status")
        self._writer = server.connect(notify="none")
        self._agents = [
            Follower(server.connect(notify="none"), settings.fault) for _ in range(settings.agents)
        ]
        self._catalog: sql.Catalog = {}
        self._questions: dict[str, sql.Question] = {}  # By SQL, as is the next.
        self._unsupported: dict[str, str] = {}
        self._fresh: dict[str, set[str]] = {}  # By query, as is the next.
        self._unanswered: dict[str, str] = {}
        self._watched: list[str] = []
        self._lost_rows: defaultdict[str, bool] = defaultdict(bool)  # By query, in the latest mutation.

    def play(self) -> Run:
        phases = list(self._scenario.phases)
        try:
            self._load()
        except RequestFailedError as error:
            self._give_up(phases, "query_failed", f"the seed was refused: {_message(error)}")
            return self._run
        self._note_memory("rss_after_load_kb")
        self._subscribe()
        self._note_memory("rss_after_subscribe_kb")
        for number, phase in enumerate(phases):
            try:
                if phase.sql is not None:
                    self._mutate(phase.sql)
            except (sql.UnsupportedError, RequestFailedError, NotAnsweredError) as error:
                status = "unsupported" if isinstance(error, sql.UnsupportedError) else "mutation_not_applied"
                self._give_up([phase], status, _message(error))
                self._give_up(phases[number + 1 :], "mutation_not_applied", f"{phase.label} was not applied")
                break
            self._check(phase)
        self._note_memory("rss_end_kb")
        self._note_memory("peak_rss_kb", "VmHWM")
        self._run.bad_deltas = [text for agent in self._agents for text in agent.bad_deltas]
        return self._run

    def _give_up(self, phases: list[Phase], status: str, detail: str) -> None:
        for phase in phases:
            self._run.checks += [Check(phase.label, name, status, detail) for name in phase.expected or [""]]

    def _sample(self, measure: str, secs: float) -> None:
        self._run.samples.setdefault(measure, []).append(round(secs * 1e6))

    @contextmanager
    def _timed(self, measure: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._sample(measure, time.perf_counter() - began)

    def _note_memory(self, measure: str, line: str = "VmRSS") -> None:
        self._run.memory[measure] = int(re.findall(rf"{line}:\s*(\d+)", self._status.read_text())[0])

    def _load(self) -> None:
        with self._timed("load_us"):
            replies = [self._writer.execute(statement) for statement in self._scenario.seed]
        self._run.load_statements = len(replies)
        self._run.facts = sum(each["inserted"] for reply in replies for each in reply.get("statements", []))
        self._catalog = _catalog(self._writer)

    def _read(self, query: str) -> list[Row]:
        try:
            reply = self._writer.execute(query)
        except RequestFailedError as error:
            raise NotAnsweredError(_message(error)) from None
        if reply["truncated"]:
            raise NotAnsweredError(f"the answer to {query} was capped")
        return list(reply["rows"])

    def _ask_all(self, measure: str) -> None:
        """One sample for them all, since a poller cannot know which answer has changed."""
        answers = {}
        self._unanswered = {
            query: why for query, why in self._unanswered.items() if query not in self._watched
        }
        with self._timed(measure):
            for query in self._watched:
                try:
                    answers[query] = self._read(query)
                except NotAnsweredError as error:
                    self._unanswered[query] = str(error)
        before, self._fresh = (
            self._fresh,
            {query: set(map(row_text, rows)) for query, rows in answers.items()},
        )
        for query, rows in self._fresh.items():
            self._lost_rows[query] = not before.get(query, rows) <= rows

    def _subscribe(self) -> None:
        for text in dict.fromkeys(text for each in self._scenario.phases for text in each.questions.values()):
            try:
                self._questions[text] = sql.question(text, self._catalog)
            except sql.UnsupportedError as error:
                self._unsupported[text] = str(error)
        self._watched = list(dict.fromkeys(question.query for question in self._questions.values()))
        self._ask_all("initial_query_us")
        for agent in self._agents:
            with self._timed("subscribe_us"):
                for query in list(self._watched):
                    try:
                        agent.subscribe(query)
                    except RequestFailedError as error:
                        self._unanswered[query] = _message(error)
                        self._watched.remove(query)

    def _last_arrival(self, at_least: float) -> float:
        return max([at_least, *(agent.arrivals[-1].at for agent in self._agents if agent.arrivals)])

    def _differing(self) -> list[tuple[Follower, str]]:
        return [
            (agent, query)
            for agent in self._agents
            for query, rows in self._fresh.items()
            if agent.answers[query].rows.keys() != rows
        ]

    def _write(self, program: str) -> tuple[float, float]:
        """The times of sending and of the reply. Pushes that come sooner are applied meanwhile."""
        sent = time.perf_counter()
        self._writer.start("execute", program=program)
        while (acked := listen(self._writer, self._agents, sent + 2 * TIMEOUT_SECS)) is None:
            if time.perf_counter() > sent + 2 * TIMEOUT_SECS:
                raise TimeoutError("a write got no reply")
        reply = self._writer.reply()
        if reply["type"] != "result" or reply["errors"]:
            raise RequestFailedError(reply)
        self._sample("ack_us", acked - sent)
        return sent, acked

    def _mutate(self, text: str) -> None:
        program = sql.Mutation(self._catalog, self._read).program(text)
        for agent in self._agents:
            agent.arrivals.clear()
        # An UPDATE that matches nothing leaves nothing to send.
        sent, acked = self._write(program) if program else (time.perf_counter(),) * 2
        while time.perf_counter() < (quiet := self._last_arrival(acked) + self._settings.quiet_ms / 1000):
            listen(self._writer, self._agents, quiet)
        self._ask_all("requery_us")
        deadline = sent + self._settings.deadline_ms / 1000
        while time.perf_counter() < deadline and any(
            not (agent.answers[query].withheld or agent.answers[query].errors)
            for agent, query in self._differing()
        ):
            listen(self._writer, self._agents, deadline)
        if self._unanswered or self._differing():
            return  # The time to a wrong answer is no sample.
        self._run.converged_mutations += 1
        for arrivals in filter(None, (agent.arrivals for agent in self._agents)):
            retracts = any(arrival.retracted for arrival in arrivals)
            self._sample("delta_us", arrivals[-1].at - sent)
            self._sample("delta_retract_us" if retracts else "delta_insert_us", arrivals[-1].at - sent)
            self._sample("ack_to_delta_us", arrivals[-1].at - acked)

    def _delivery(self, query: str) -> tuple[str, str]:
        """Whether every agent holds what the server says afresh."""
        answers = [agent.answers[query] for agent in self._agents if query in agent.answers]
        if errors := [error for answer in answers for error in answer.errors]:
            return "subscription_error", errors[0]
        if query in self._unanswered:
            return "query_failed", self._unanswered[query]
        for held, fresh in ((answer.rows.keys(), self._fresh[query]) for answer in answers):
            if held != fresh:
                return "delta_divergence", f"{len(fresh - held)} missing, {len(held - fresh)} extra"
        return "pass", ""

    def _judge(self, phase: Phase, name: str) -> Check:
        text = phase.questions.get(name)
        if text is None:
            return Check(phase.label, name, "no_question")
        if text in self._unsupported:
            return Check(phase.label, name, "unsupported", self._unsupported[text])
        question = self._questions[text]
        status, detail = self._delivery(question.query)
        if status == "pass":  # So all agents hold the same rows.
            rows = self._agents[0].answers[question.query].rows.values()
            projected = [[row[position] for position in question.projection] for row in rows]
            missing, extra = difference(phase.expected[name], projected)
            if missing or extra:
                status, detail = "result_mismatch", f"{missing} missing, {extra} extra"
        return Check(phase.label, name, status, detail, self._lost_rows[question.query])

    def _check(self, phase: Phase) -> None:
        self._run.checks += [self._judge(phase, name) for name in phase.expected]
        judged = [self._questions.get(phase.questions.get(name, "")) for name in phase.expected]
        for query in sorted(set(self._watched) - {question.query for question in judged if question}):
            status, detail = self._delivery(query)
            if (
                status != "pass"
            ):  # No rows are expected of it here, but its deltas must be right all the same.
                self._run.checks.append(Check(phase.label, query, status, detail, self._lost_rows[query]))
