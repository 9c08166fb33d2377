"""Tables in SQLite that go through the same random changes as a graph's relations."""

import json
import random
import sqlite3
from contextlib import suppress


class Twin:
    """`tables` gives the values to draw from, for each column of each table. The first column is the key."""

    def __init__(self, tables, seed):
        self.tables = tables
        self.random = random.Random(seed)
        self.sqlite = sqlite3.connect(":memory:")
        for table, columns in tables.items():
            key, *others = (f'"{column}"' for column in columns)
            self.sqlite.execute(f"CREATE TABLE {table} ({key} PRIMARY KEY, {', '.join(others)})")

    def _change(self, table, deletes):
        row = {column: self.random.choice(values) for column, values in self.tables[table].items()}
        key = next(iter(row))
        if deletes:
            self.sqlite.execute(f'DELETE FROM {table} WHERE "{key}" = ?', [row[key]])
            return f"-{table}{{{key}: {json.dumps(row[key])}}}"
        self.sqlite.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", [*row.values()])
        named = [f"{column}: {json.dumps(value)}" for column, value in row.items() if value is not None]
        self.random.shuffle(named)
        return f"+{table}{{{', '.join(named)}}}"

    def change(self, count):
        """Changes SQLite's rows, and gives the program that does the same to the graph."""
        sizes = [len(next(iter(columns.values()))) for columns in self.tables.values()]
        tables = self.random.choices([*self.tables], sizes, k=count)
        return "\n".join(self._change(table, self.random.random() < 0.25) for table in tables)

    def answer(self, sql, params=()):
        return set(self.sqlite.execute(sql, params))


def tuples(rows):
    distinct = set(map(tuple, rows))
    assert len(distinct) == len(rows), f"a row is repeated among {rows}"
    return distinct


def follow(agent, wanted):
    """Applies pushes until the agent holds just these tuples."""
    with suppress(TimeoutError):
        agent.follow_until(lambda: agent.errors or tuples(agent.rows) == wanted)
    assert (tuples(agent.rows), agent.errors) == (wanted, []), agent.queries
