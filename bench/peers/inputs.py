"""The facts of each workload, from a fixed seed. Popularity follows a power law wherever real data does."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass

Row = tuple[int, ...]


@dataclass
class Facts:
    """One relation: distinct rows that are loaded, and more like them for the inserts."""

    loaded: list[Row]
    spare: list[Row]


Database = dict[str, Facts]
Generator = Callable[[random.Random, float], Database]


def scaled(count: int, scale: float, least: int = 8) -> int:
    return max(least, round(count * scale))


def hold_out(rng: random.Random, rows: list[Row]) -> Facts:
    """Shuffles the distinct rows, and keeps a twentieth of them spare."""
    distinct = list(dict.fromkeys(rows))
    rng.shuffle(distinct)
    spare = len(distinct) // 20 + 1
    return Facts(distinct[spare:], distinct[:spare])


def popular(rng: random.Random, among: int, count: int, exponent: float) -> list[int]:
    """Draws from range(among), where k has the weight 1 / (k + 1) ** exponent."""
    weights = list(itertools.accumulate((k + 1) ** -exponent for k in range(among)))
    return rng.choices(range(among), cum_weights=weights, k=count)


def permutation(rng: random.Random, count: int) -> list[int]:
    """Ids in no order, so that an id says nothing of popularity."""
    return rng.sample(range(count), count)


def closure(_: random.Random, scale: float) -> Database:
    """The graph of bench/harness/digraph.h; the spare edges are the next that its generator gives."""
    nodes = scaled(2000, scale)
    edges: dict[Row, None] = {}
    x = 1
    while len(edges) < 2 * nodes + nodes // 10 + 1:
        x = x * 48271 % 2147483647
        source = x % nodes
        x = x * 48271 % 2147483647
        if source != x % nodes:
            edges[source, x % nodes] = None
    rows = list(edges)
    return {"edge": Facts(rows[: 2 * nodes], rows[2 * nodes :])}


def same_generation(rng: random.Random, scale: float) -> Database:
    """Families of eight generations, a few large and many small. One child in ten has two parents."""
    rows: list[Row] = []
    people = itertools.count()
    for family in range(scaled(300, scale, least=3)):
        widest = max(3, round(700 * scale**0.5 / (family + 1) ** 0.7))
        parents = [next(people)]
        for generation in range(1, 8):
            children = [next(people) for _ in range(max(2, round(widest * (generation / 7) ** 2)))]
            born = children + rng.sample(children, len(children) // 10)
            chosen = popular(rng, len(parents), len(born), 0.5)
            rows += [(parents[k], child) for k, child in zip(chosen, born, strict=True)]
            parents = children
    name = permutation(rng, next(people))
    return {"parent": hold_out(rng, [(name[parent], name[child]) for parent, child in rows])}


def power_law_edges(rng: random.Random, nodes: int, count: int, exponent: float) -> list[Row]:
    name = permutation(rng, nodes)
    ends = zip(popular(rng, nodes, count, exponent), popular(rng, nodes, count, exponent), strict=True)
    return list(dict.fromkeys((name[a], name[b]) for a, b in ends if a != b))


def shortest_paths(rng: random.Random, scale: float) -> Database:
    """A network with hubs, lengths from 1 to 100, and eight sources."""
    nodes = scaled(25_000, scale)
    edges = power_law_edges(rng, nodes, 5 * nodes, 0.6)
    sources: list[Row] = [(a,) for a in dict.fromkeys(a for a, _ in edges)]
    return {
        "road": hold_out(rng, [(a, b, rng.randint(1, 100)) for a, b in edges]),
        "source": Facts(sources[:8], []),
    }


def points_to(rng: random.Random, scale: float) -> Database:
    """A program of modules, each with values of four types: an object, and one to three pointers deep.

    Statements keep to those types and mostly to one module. Each module also takes pointers from a few
    earlier ones, mostly the first, as programs do from their libraries.
    """
    modules, width = scaled(2000, scale, least=3), 20
    name = permutation(rng, modules * 4 * width)
    rows: dict[str, list[Row]] = {"address": [], "assign": [], "load": [], "store": []}

    def variable(module: int, depth: int) -> int:
        return name[(module * 4 + depth) * width + int(width * rng.random() ** 1.5)]

    for module in range(modules):
        for depth in (1, 2, 3):
            for _ in range(8):
                rows["address"].append((variable(module, depth), variable(module, depth - 1)))
            for _ in range(12):
                rows["assign"].append((variable(module, depth), variable(module, depth)))
        for depth in (2, 3):
            for _ in range(6):
                rows["load"].append((variable(module, depth - 1), variable(module, depth)))
            for _ in range(4):
                rows["store"].append((variable(module, depth), variable(module, depth - 1)))
        for library in popular(rng, module, 5, 0.8) if module > 0 else []:
            rows["assign"].append((variable(module, 1), variable(library, 1)))
    return {relation: hold_out(rng, facts) for relation, facts in rows.items()}


def triangles(rng: random.Random, scale: float) -> Database:
    """A social graph with hubs. Each edge is stored once, from its smaller id."""
    nodes = scaled(40_000, scale)
    edges = power_law_edges(rng, nodes, 8 * nodes, 0.7)
    return {"edge": hold_out(rng, [(min(edge), max(edge)) for edge in edges])}


def revenue(rng: random.Random, scale: float) -> Database:
    """Sales by customers of 50 regions, of products in 100 categories."""
    sales, customers, products = scaled(1_000_000, scale), scaled(100_000, scale), scaled(20_000, scale)
    customer, product = permutation(rng, customers), permutation(rng, products)
    pairs = zip(popular(rng, customers, sales, 0.6), popular(rng, products, sales, 0.8), strict=True)
    rows: list[Row] = [(k, customer[c], product[p], rng.randint(1, 500)) for k, (c, p) in enumerate(pairs)]
    return {
        "sale": hold_out(rng, rows),
        "customer": hold_out(rng, list(enumerate(popular(rng, 50, customers, 1)))),
        "product": hold_out(rng, list(enumerate(popular(rng, 100, products, 1)))),
    }


def permissions(rng: random.Random, scale: float) -> Database:
    """Groups nest five to a parent, and one in ten has a second. Users are in two groups on average."""
    users, groups, documents = scaled(10_000, scale), scaled(2000, scale), scaled(20_000, scale)
    nesting: list[Row] = [(group, (group - 1) // 5) for group in range(1, groups)]
    nesting += [(group, rng.randrange(group)) for group in range(1, groups) if rng.random() < 0.1]
    team = permutation(rng, groups)
    members: list[Row] = [(rng.randrange(users), team[k]) for k in popular(rng, groups, 2 * users, 0.6)]
    allowed: list[Row] = [(rng.randrange(groups), k) for k in popular(rng, documents, 12 * groups, 0.6)]

    # A denial takes from some group what it would inherit.
    denied: list[Row] = []
    for group, document in rng.sample(allowed, len(allowed) // 5):
        child = 5 * group + rng.randint(1, 5)
        denied.append((child if child < groups else rng.randrange(groups), document))
    rows = {"member": members, "subgroup": nesting, "allow": allowed, "deny": denied}
    return {relation: hold_out(rng, facts) for relation, facts in rows.items()}
