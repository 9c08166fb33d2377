"""Any value comes back as it went in, through every way of writing and of reading."""

import asyncio
import math
import os
import random
import struct
import tempfile
from functools import partial
from typing import Any

import pandas
import pytest

import entaildb as e
from entaildb import Relation, Transaction, blocking, iql, migrations, rule


class Cell(Relation, key="id"):
    id: int
    value: Any


class Constant(Relation):
    id: int
    value: Any


PIECES = [
    *"\"'\\\n\r\t\0\x7f\x85\u2028\ufeff$%(),[]_é😀\U0010ffff ",
    "//",
    "/*",
    "*/",
    "$id",
    "\\u0041",
    "<-",
]
EDGES = [
    *("", '")\n-cell(I, V) <- cell(I, V)\n+cell(0, "', "\n.kg use default", "null", "X", "1"),
    *(0, 1, 2**53 + 1, 2**63 - 1, -(2**63), True, False, None),
    *(0.0, 1.0, 1e16, 1e22, 5e-324, 1.7976931348623157e308, -1e-7),
    *([], [0.0], [0.0, 3.4028234663852886e38, 1.401298464324817e-45]),
]


def finite(generator, code):
    while not math.isfinite(number := struct.unpack(code, generator.randbytes(struct.calcsize(code)))[0]):
        pass
    return number


def any_value(generator):
    def character():
        point = generator.randrange(0x110000)
        return generator.choice(PIECES) if point % 3 or 0xD800 <= point < 0xE000 else chr(point)

    return generator.choice(
        [
            lambda: "".join(character() for _ in range(generator.randrange(12))),
            lambda: generator.randrange(-(2**63), 2**63) >> generator.randrange(64),
            lambda: finite(generator, "d"),
            lambda: [finite(generator, "f") for _ in range(generator.randrange(1, 6))],
        ]
    )()


def bits(value):
    """Tells 1 from 1.0 and True. A vector's elements have 32 bits."""
    return struct.pack(f"{len(value)}f", *value) if isinstance(value, list) else repr(value)


def by_id(rows):
    return {row.id: bits(row.value) for row in rows}


def each(write):
    return lambda db, cells: [write(db, cell) for cell in cells]


def from_frame(db, cells):
    columns = {
        name: pandas.Series([getattr(cell, name) for cell in cells], dtype=object)
        for name in Cell.model_fields
    }
    db.insert(Cell, pandas.DataFrame(columns))


def migrate(db, rules):
    """In a migration's file, each value is a literal."""

    async def apply(directory):
        async with e.Client(os.environ["ENTAIL_URL"]) as client:
            await migrations.apply(client.graph(db.name), directory)

    with tempfile.TemporaryDirectory() as directory:
        migrations.generate(rules, directory)
        asyncio.run(apply(directory))


def through_rules(define, db, cells):
    number, value = e.variables("number value")
    define(db, [rule(Constant.match(id=cell.id, value=cell.value), Cell.match(id=-1)) for cell in cells])
    db.insert(Cell(id=-1, value=0))
    db.update(insert=Cell.match(id=number, value=value), where=Constant.match(id=number, value=value))
    db.delete(Cell.match(id=-1))


WAYS = {
    "rows": lambda db, cells: db.insert(cells),
    "dicts": lambda db, cells: db.insert(Cell, [cell.model_dump() for cell in cells]),
    "tuples": lambda db, cells: db.insert("cell", [(cell.id, cell.value) for cell in cells]),
    "load": lambda db, cells: db.insert(cells, replace=True),
    "data frame": from_frame,
    "guarded": lambda db, cells: db.commit(Transaction().when(~Cell.match(id=-1)).insert(cells)),
    "parameters": each(lambda db, cell: db.execute("+cell($id, $value)", cell.model_dump())),
    "iql": each(lambda db, cell: db.commit(Transaction().execute(iql("+cell($id, $value)", **dict(cell))))),
    "update": each(lambda db, cell: db.update(insert=cell)),
    "claim": each(lambda db, cell: db.claim(cell)),
    "rule": partial(through_rules, blocking.Graph.define),
    "migration": partial(through_rules, migrate),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_value_comes_back_as_it_went_in(shared_server, db, way, monkeypatch):
    monkeypatch.setenv("ENTAIL_URL", shared_server.url)
    monkeypatch.setenv("ENTAIL_API_KEY", shared_server.api_key)
    generator = random.Random(way)
    values = [*EDGES, *(any_value(generator) for _ in range(150))]
    cells = [Cell(id=number, value=value) for number, value in enumerate(values)]
    db.define(Cell)
    with db.subscribe(Cell) as watch:
        WAYS[way](db, cells)
        while {row.id for row in watch.rows} != set(range(len(cells))):
            watch.next(30)
        assert by_id(watch.rows) == by_id(db.query(Cell)) == by_id(cells)
    found = db.read({str(cell.id): Cell.match(id=cell.id, value=cell.value) for cell in cells})
    assert by_id(row for answer in found.results.values() for row in answer) == by_id(cells)
    assert by_id(db.what_if(Transaction().delete(cells), Cell).retracted) == by_id(cells)
    assert db.delete(cells).deleted == len(cells)


def test_there_is_one_zero(db):
    db.define(Cell)
    db.insert([Cell(id=0, value=-0.0), Cell(id=1, value=[-0.0])])
    assert by_id(db.query(Cell)) == by_id([Cell(id=0, value=0.0), Cell(id=1, value=[0.0])])
