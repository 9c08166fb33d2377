"""Vectors for tests, and their nearest neighbours by brute force."""

import math

from kit.waiting import wait_until

SCHEMA = "+doc(id: int, v: vector)"


def draw(rng, dimension=8):
    """Sixty-fourths, which 32 bits hold exactly."""
    return [rng.randrange(-640, 641) / 64 for _ in range(dimension)]


def insert(client, vectors, relation="doc"):
    client.execute(f"+{relation}[{', '.join(f'({key}, {vector})' for key, vector in vectors.items())}]")


def nearest(vectors, query, k):
    return sorted(vectors, key=lambda key: (math.dist(vectors[key], query), key))[:k]


def search_text(query, k, index="near", ef=None):
    return f'?hnsw_nearest("{index}", {query}, {k}, Id, D:asc{f", {ef}" if ef else ""})'


def search(client, query, k, before="", **options):
    return [row[3] for row in client.rows(before + search_text(query, k, **options))]


def share_ids(client):
    """Gives ids several rows, so that the vector of the latest is not the greatest."""
    client.execute(SCHEMA)
    client.execute(".index create near on doc(v) metric l2")
    client.execute("+doc(1, [7.0])\n+doc(1, [5.0])\n+doc(1, [6.0])\n+doc[(2, [1.0]), (2, [2.0]), (3, [3.0])]")
    client.execute("+doc(3, [9.0])\n+doc(4, [4.0])")
    client.execute("+doc(4, [8.0])\n-doc(3, [3.0])\n+doc(3, [3.0])")
    expected = {1: 6.0, 2: 2.0, 3: 3.0, 4: 8.0}
    assert chosen(client) == expected
    return expected


def chosen(client):
    """For each id of `share_ids`, the one element of the vector that is indexed."""
    return {row[3]: row[4] for row in client.rows(search_text([0.0], 9))}


def wait_for_graph(client, index="near"):
    """Gives the line of `.index stats` once the index has caught up."""

    def probe():
        lines = client.messages(f".index stats {index}")
        return lines[0] if len(lines) == 1 else None

    return wait_until(probe, f"the index {index}")
