"""Starts PostgreSQL and Entail on loopback, shows an UPDATE reach a subscriber, and serves until Ctrl-C."""

import argparse
import contextlib
import json
import secrets
import signal
import sys
import tempfile
from pathlib import Path

from kit import Agent, Client, Server
from kit.postgres import Postgres, Sql

SCHEMA = """
CREATE TABLE users (name text PRIMARY KEY, team text NOT NULL);
CREATE TABLE tickets (id int PRIMARY KEY, team text NOT NULL, title text NOT NULL);
INSERT INTO users VALUES ('ann', 'billing'), ('bob', 'support');
INSERT INTO tickets VALUES (1, 'billing', 'Refund order 7'), (2, 'support', 'Reset a password')
"""
SOURCE = ".source create app postgres $url tables users, tickets"
RULE = "+may_read(User, Title) <- users{name: User, team: T}, tickets{team: T, title: Title}"
QUERY = '?may_read("ann", Title)'
UPDATE = "UPDATE users SET team = 'support' WHERE name = 'ann'"


def show(sql: Sql, client: Client) -> None:
    sql.run(SCHEMA)
    print(f"entail>   {SOURCE}")
    client.execute(SOURCE, params={"url": sql.url})
    print(f"entail>   {RULE}")
    client.execute(RULE)
    print(f"entail>   .subscribe ann {QUERY}")
    watcher = Agent(client, QUERY, "ann")
    for row in watcher.rows:
        print(f"            entered  {json.dumps(row)}")
    print(f"postgres> {UPDATE}")
    sql.run(UPDATE)
    delta = watcher.delta()
    for word, side in (("left", "retracted"), ("entered", "inserted")):
        for row in delta[side]:
            print(f"            {word:8} {json.dumps(row)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exit", action="store_true", help="stop after the UPDATE")
    options = parser.parse_args()
    Server.password, Server.api_key = secrets.token_hex(12), secrets.token_hex(32)
    Postgres.password = secrets.token_hex(12)
    for name in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.default_int_handler)
    with (
        tempfile.TemporaryDirectory(prefix="entail-demo-") as directory,
        Postgres() as postgres,
        Server(Path(directory)) as server,
    ):
        with postgres.connect() as sql, server.connect() as client:
            show(sql, client)
        print(f"\nWrite to Postgres:  psql {postgres.url()}")
        print(f"Watch in Entail:    ENTAIL_API_KEY={Server.api_key} \\")
        print(f"                    {server.binary} watch --url {server.url} '?may_read(User, Title)'")
        print(f"\nAt http://127.0.0.1:{server.port}/, log in as admin with the password {Server.password}.")
        print("Ctrl-C stops everything and removes the data.", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            if not options.exit:
                signal.pause()
        server.process.kill()  # Ctrl-C has reached it too.
        server.wait()
    return 0


if __name__ == "__main__":
    sys.exit(main())
