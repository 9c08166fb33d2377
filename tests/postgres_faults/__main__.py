"""Every state that a subscriber sees must be one that Postgres had, and the last must be its last."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from kit import Server, wait_until
from kit.postgres import Postgres, lose_slots
from postgres_faults.history import RULES, TABLES, Subscriber, state_in
from postgres_faults.workload import SCHEMA, Writer


class Faults:
    """Each public method is one. The last two take the history back."""

    def __init__(self, postgres: Postgres, server: Server) -> None:
        self._postgres, self._server = postgres, server

    def kill_entail(self) -> None:
        self._server.restart(signal.SIGKILL)

    def restart_entail(self) -> None:
        self._server.restart()

    def crash_postgres(self) -> None:
        self._postgres.restart(signal.SIGQUIT)

    def restart_postgres(self) -> None:
        self._postgres.restart()

    def cut_connections(self) -> None:
        with self._postgres.connect() as sql:
            sql.run(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'entail'"
            )

    def lose_slot(self) -> None:
        with self._postgres.connect() as sql:
            lose_slots(sql)

    def restore_entail(self) -> None:
        server, backup = self._server, self._server.directory / "backup"
        server.kill()
        shutil.copytree(server.data_dir, backup)
        server.start()
        time.sleep(1.5)  # Long enough for it to confirm a later position.
        server.kill()
        shutil.rmtree(server.data_dir)
        backup.rename(server.data_dir)
        server.start()

    def fail_over(self) -> None:
        self._postgres.make_standby()
        self._postgres.fail_over()


def run(postgres: Postgres, server: Server, count: int, seed: int) -> None:
    chance = random.Random(seed)
    with postgres.connect() as sql, server.connect() as client:
        sql.run(SCHEMA)
        had = {hash(state_in(sql))}
        client.execute(f".source create app postgres $url tables {TABLES}", params={"url": sql.url})
        client.execute(RULES)
    subscriber = Subscriber(server, had)
    writers = [Writer(postgres, had, chance.getrandbits(32)) for _ in range(2)]
    threads: list[Subscriber | Writer] = [subscriber, *writers]

    def await_subscriber(done: Callable[[], bool], what: str) -> None:
        wait_until(lambda: done() or any(thread.failure for thread in threads), what, 60)
        for thread in threads:
            if thread.failure is not None:
                raise thread.failure

    for thread in threads:
        thread.start()
    names = [name for name in vars(Faults) if not name.startswith("_")]
    plan = [name for _ in range(0, count, len(names)) for name in chance.sample(names, len(names))][:count]
    for name in plan:
        time.sleep(chance.uniform(0, 0.5))
        getattr(Faults(postgres, server), name)()
        if chance.random() < 0.6:  # Or else the next fault meets the healing of this one.
            enough = subscriber.states + 10
            await_subscriber(lambda: subscriber.states >= enough, f"deltas after {name}")  # noqa: B023
    for writer in writers:
        writer.stopping = True
        writer.join()
    with postgres.connect() as sql:
        last = state_in(sql)
    await_subscriber(lambda: subscriber.state == last, "the subscriber to equal Postgres")
    subscriber.stopping = True
    subscriber.join()
    faults = Counter(plan)
    assert subscriber.steps_back <= faults["restore_entail"] + faults["fail_over"], "states came out of order"
    print(", ".join(f"{number} {name.replace('_', ' ')}" for name, number in sorted(faults.items())))
    print(
        f"{sum(writer.commits for writer in writers)} transactions, of which "
        f"{sum(writer.migrations for writer in writers)} had DDL. Postgres had each of the "
        f"{subscriber.states} states that the subscriber saw, and the last is its last."
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print(f"Seed {options.seed}.", flush=True)
    with (
        tempfile.TemporaryDirectory() as directory,
        Postgres() as postgres,
        Server(Path(directory)) as server,
    ):
        try:
            run(postgres, server, options.faults, options.seed)
        except BaseException:
            print(server.log[-4000:], file=sys.stderr)
            raise
    return 0


if __name__ == "__main__":
    sys.exit(main())
