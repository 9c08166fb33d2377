"""Each question of the help desk example gives what its SQL gives in SQLite."""

import json
import re
import shlex
import unicodedata
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from commandline import entail
from twin import Twin, follow, tuples

from kit import ROOT, Agent

FOLDER = ROOT / "examples/helpdesk"
README = (FOLDER / "README.md").read_text(encoding="utf-8")
QUESTIONS = re.findall(r"```iql\n(.*?)\n```\n```sql\n(.*?)```", README, re.DOTALL)

# Around the turn of a month, and the night in which Europe's clocks change.
TIMES = range(1711800000000, 1712050000000, 1_234_567)
AMOUNTS = [0, 0.1, 0.2, 0.3, 19.99]
FIELDS = [
    {},
    {"tags": ["bug"]},
    {"app": {"os": "ios"}, "tags": ["ui", "bug", "ui"]},
    {"app": {"os": "linux"}},
]
TABLES = {
    "customer": {
        "id": range(4),
        "name": ["Nordlys", "Kiwi", "Luz"],
        "plan": ["free", "enterprise"],
        "country": ["NO", "NZ"],
        "zone": ["Europe/Oslo", "Pacific/Auckland", "America/Mexico_City"],
        "credit_limit": AMOUNTS,
        "since": TIMES,
    },
    "agent": {
        "id": range(5),
        "name": ["Ada", "Ben", "Cleo"],
        "email": ["desk@example.com"],
        "team": ["core", "billing"],
        "manager": [None, *range(5)],
        "active": [True, True, False],
        "capacity": range(4),
    },
    "ticket": {
        "id": range(14),
        "customer": range(4),
        "requester": ["Zoë", "ZOE", "José"],
        "assignee": [None, *range(5)],
        "status": ["new", "open", "pending", "solved"],
        "priority": range(1, 4),
        "channel": ["email", "web", "chat"],
        "subject": ["Login", "Refund"],
        "opened": TIMES,
        "due": [None, *TIMES[::50]],
        "solved": [None, TIMES[-1]],
        "rating": [None, 1, 4, 5],
        "fields": [json.dumps(fields) for fields in FIELDS],
    },
    "comment": {
        "id": range(20),
        "ticket": range(14),
        "agent": [None, 1, 2],
        "at": TIMES,
        "public": [True, True, False],
        "minutes": [0, 5, 30],
        "body": ["Hello", "Done"],
    },
    "invoice": {
        "id": range(6),
        "customer": range(4),
        "status": ["issued", "issued", "draft"],
        "issued": TIMES,
        "due": TIMES,
        "net": AMOUNTS,
        "tax": AMOUNTS[:3],
        "note": [None, "Thank you"],
    },
    "payment": {
        "id": range(10),
        "invoice": range(6),
        "at": TIMES,
        "method": ["card", "transfer"],
        "amount": AMOUNTS,
        "reference": [None, "R-1"],
    },
}


def local_time(at, zone):
    return datetime.fromtimestamp(at / 1000, ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M:%S")


def unaccent(text):
    return "".join(part for part in unicodedata.normalize("NFD", text) if not unicodedata.combining(part))


@pytest.mark.parametrize("seed", [1, 2])
def test_each_watched_question_agrees_with_its_sql(client, seed):
    twin = Twin(TABLES, seed)
    twin.sqlite.create_function("local_time", 2, local_time)
    twin.sqlite.create_function("unaccent", 1, unaccent)
    twin.sqlite.executescript(re.search(r"```sql\n(.*?)```", README, re.DOTALL)[1])
    client.execute((FOLDER / "pack.iql").read_text())
    client.execute(twin.change(40))
    agents = [Agent(client, query) for query, _ in QUESTIONS]
    for _ in range(60):
        client.execute(twin.change(6))
        for agent, (_, sql) in zip(agents, QUESTIONS, strict=True):
            follow(agent, twin.answer(sql))
    for agent, (query, sql) in zip(agents, QUESTIONS, strict=True):
        assert agent.seq > 0, query
        assert tuples(client.rows(query)) == twin.answer(sql), query


def test_the_sample_answers_every_question(tmp_path):
    assert len(QUESTIONS) == README.count("```iql") == 20
    load = shlex.split(re.search(r"^build/entail (run .*) --data-dir", README, re.MULTILINE)[1])
    assert entail(*load, "--quiet", "--data-dir", tmp_path, cwd=ROOT).stderr == ""
    for query, _ in QUESTIONS:
        done = entail("export", query, "--no-header", "--data-dir", tmp_path, cwd=ROOT)
        assert done.stdout and not done.stderr, query
