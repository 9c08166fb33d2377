"""The example of permission-aware search, and its rules against brute force."""

import math
import os
import random
import re
import subprocess
import sys

import pytest
from vectors import draw

from kit import ROOT, TIMEOUT_SECS, Agent

FOLDER = ROOT / "examples/permission-search"


def test_the_demo_prints_what_its_page_shows(server):
    printed = subprocess.run(
        [sys.executable, FOLDER / "search.py", server.url],
        env=os.environ | {"ENTAIL_API_KEY": server.api_key},
        stdout=subprocess.PIPE,
        text=True,
        timeout=TIMEOUT_SECS,
        check=True,
    ).stdout
    shown = re.search(r"```text\n(.*?)```", (FOLDER / "README.md").read_text(), re.DOTALL)
    assert printed == shown[1]


def closure(start, edges):
    reached = set(start)
    while more := {end for origin, end in edges if origin in reached} - reached:
        reached |= more
    return reached


def cosine(a, b):
    return 1 - sum(x * y for x, y in zip(a, b, strict=True)) / math.hypot(*a) / math.hypot(*b)


@pytest.mark.reactive
def test_the_live_answer_is_the_nearest_three_that_are_allowed(client, connect):
    rng = random.Random(1)
    people, teams, folders = ["ann", "bo"], [f"t{n}" for n in range(4)], [f"f{n}" for n in range(8)]
    ends = {
        "member": (people + teams, teams),
        "inside": (folders, folders),
        "grant": (people + teams, folders),
    }
    pairs = {relation: set() for relation in ends}
    documents, asks = {}, {person: draw(rng) for person in people}
    client.execute((FOLDER / "pack.iql").read_text())
    for person, query in asks.items():
        client.execute("+asks($person, $query)", params={"person": person, "query": query})
    agents = {person: Agent(connect(), f'?found("{person}", Id, Title, Distance)') for person in people}

    def change():
        kind = rng.choice([*ends, "document", "document", "asks"])
        if kind == "asks":
            asks[person := rng.choice(people)] = draw(rng)
            return f'+asks("{person}", {asks[person]})'
        if kind == "document":
            documents[key := rng.randrange(20)] = (rng.choice(folders), draw(rng))
            return f'+document({key}, "{documents[key][0]}", "", {documents[key][1]})'
        held = sorted(pairs[kind])
        pair = rng.choice(held) if len(held) > 3 else tuple(map(rng.choice, ends[kind]))
        pairs[kind] ^= {pair}
        return f'{"+" if pair in pairs[kind] else "-"}{kind}("{pair[0]}", "{pair[1]}")'

    def best(person):
        roles = closure([person], pairs["member"])
        granted = [folder for who, folder in pairs["grant"] if who in roles]
        opened = closure(granted, [(parent, folder) for folder, parent in pairs["inside"]])
        allowed = [key for key, (folder, _) in documents.items() if folder in opened]
        return sorted(sorted(allowed, key=lambda key: cosine(asks[person], documents[key][1]))[:3])

    sizes = set()
    for _ in range(200):
        client.execute(change())
        for person, agent in agents.items():
            agent.converge(client)
            assert sorted(row[1] for row in agent.rows) == best(person)
            sizes.add(len(agent.rows))
    assert sizes == {0, 1, 2, 3}
