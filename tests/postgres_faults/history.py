"""The states that Postgres has had, and a subscriber that must see no other."""

import contextlib
import threading
import time
from collections.abc import Mapping, Sequence

from kit import Agent, ConnectionClosedError, RequestFailedError, Row, Server, UpgradeRefusedError, row_set
from kit.postgres import Sql

TABLES = "clock, owner, item, event"
RULES = "+load(Name, count<I>, sum<V>) <- owner{id: O, name: Name}, item{id: I, owner: O, v: V}"
# Each question, in IQL and in SQL.
QUESTIONS = {
    "clock": ("?clock{n: N}", "SELECT n FROM clock"),
    "items": ("?(I, V, L) <- item{id: I, v: V, body: B}, L = len(B)", "SELECT id, v, length(body) FROM item"),
    "events": ("?event{id: I, v: V}", "SELECT id, v FROM event"),
    "load": (
        "?load(Name, N, Total)",
        "SELECT name, count(*), sum(v) FROM owner JOIN item ON item.owner = owner.id GROUP BY name",
    ),
}

State = tuple[frozenset[str], ...]


def state_of(answers: Mapping[str, Sequence[Row]]) -> State:
    return tuple(frozenset(row_set(answers[name])) for name in QUESTIONS)


def state_in(sql: Sql) -> State:
    return state_of({name: sql.rows(select) for name, (_, select) in QUESTIONS.items()})


class Subscriber(threading.Thread):
    """Subscribes again whenever the server goes away. `had` gets each state before it is committed."""

    def __init__(self, server: Server, had: set[int]) -> None:
        super().__init__(daemon=True)
        self.server, self.had = server, had
        self.state: State | None = None
        self.clock = self.states = self.steps_back = 0
        self.failure: BaseException | None = None
        self.stopping = False

    def _note(self, agent: Agent) -> None:
        assert not agent.errors and agent.reset is None, (agent.errors, agent.reset)
        answers = {name: agent.member_rows(name) for name in QUESTIONS}
        state = state_of(answers)
        assert hash(state) in self.had, f"Postgres never had the state {answers}"
        [[clock]] = answers["clock"]
        self.steps_back += clock < self.clock
        self.state, self.clock = state, clock
        self.states += 1

    def _follow(self) -> None:
        with self.server.connect(notify="none") as client:
            agent = Agent(client, {name: query for name, (query, _) in QUESTIONS.items()})
            self._note(agent)
            while not self.stopping:
                with contextlib.suppress(TimeoutError):
                    agent.step(0.2)
                    self._note(agent)
                client.texts.clear()

    def run(self) -> None:
        while not self.stopping and self.failure is None:
            try:
                self._follow()
            except (OSError, ConnectionClosedError, UpgradeRefusedError):
                time.sleep(0.02)
            except RequestFailedError as error:
                if error.reply.get("code") != "cancelled":  # By a shutdown.
                    self.failure = error
            except Exception as error:
                self.failure = error
