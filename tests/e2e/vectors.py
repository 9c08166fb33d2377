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


def wait_for_graph(client, index="near"):
    """Gives the line of `.index stats` once the index has caught up."""

    def probe():
        lines = client.messages(f".index stats {index}")
        return lines[0] if len(lines) == 1 else None

    return wait_until(probe, f"the index {index}")
