"""Decimals, and the fields that are stored as another type."""

import asyncio
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import pytest

import entaildb as e
from entaildb import Relation, Transaction, _tools, migrations, rule, variables


class Order(Relation, key="id"):
    id: UUID
    day: date
    sizes: list[int]
    look: list[float]
    more: dict[str, Any] | None = None


class Entry(Relation, key="id"):
    id: int
    amount: Decimal | None
    rate: float = 0.5


class Sums(Relation):
    total: Decimal
    each: list[Decimal]


class Loose(Relation):
    value: Any


ORDER = Order(id=UUID(int=7), day=date(1969, 2, 28), sizes=[2**60], look=[1], more={"b": [None], "a": "é"})
TEXTS = [
    "10.10",
    "5",
    "-0.30",
    "0.00",
    "9" * 38,
    "-" + "9" * 19,
    "0." + "0" * 37 + "1",
    "1" * 20 + "." + "1" * 18,
]
ENTRIES = [Entry(id=number, amount=Decimal(text)) for number, text in enumerate(TEXTS)]
number, amount, day, value = variables("number amount day value")


def test_uuids_dates_lists_and_dicts_come_back(db):
    db.define(Order)
    db.insert(ORDER)
    assert [column.type for column in db.relations()["order"].columns] == [
        *("string", "timestamp", "string", "vector", "string?")
    ]
    assert set(db.query(Order.match(**dict(ORDER)))) == {ORDER}
    assert db.query(Order.match(day=day).where(day < date(1969, 3, 1))).rows == [ORDER]
    given = {"id": ORDER.id, "day": ORDER.day, "more": {"a": "é", "b": [None]}, "tags": ["x"], "look": [1]}
    assert db.execute("?(S, $tags) <- order($id, $day, S, $look, $more)", given).rows == [
        (f"[{2**60}]", '["x"]')
    ]
    assert db.claim(ORDER).holder == ORDER
    assert db.delete(ORDER).deleted == 1


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda db: db.insert(Loose(value=Decimal(1))), "needs a field of that type"),
        (lambda db: db.insert(Loose(value={})), "needs a field of that type"),
        (lambda db: db.insert(Sums(total=1, each=[])), "not declared decimal"),
        (lambda db: db.insert("entry", [[Decimal(1)]]), "not declared decimal"),
        (lambda db: db.insert("entry", [[Decimal(1)]], replace=True), "not declared decimal"),
        (lambda db: db.execute("+n($n)", {"n": Decimal("NaN")}), "finite"),
        (lambda db: db.execute("+n($n)", {"n": Decimal("1e999999")}), "38 digits"),
        (lambda db: db.execute("+n($n)", {"n": {"a": float("inf")}}), "cannot be written as JSON"),
        (lambda db: db.execute("+n($n)", {"n": [object()]}), "cannot be written as JSON"),
    ],
)
def test_what_would_not_come_back_is_refused(db, mistake, words):
    with pytest.raises(e.CompileError, match=words):
        mistake(db)


def texts(rows):
    assert all(type(row.amount) is Decimal and type(row.rate) is float for row in rows)
    return [f"{row.amount:f}" for row in sorted(rows, key=lambda row: row.id)]


@pytest.mark.parametrize(
    "write",
    [
        lambda db: db.insert(ENTRIES),
        lambda db: db.insert(ENTRIES, replace=True),
        lambda db: db.insert("entry", [tuple(dict(row).values()) for row in ENTRIES]),
        lambda db: db.update(insert=ENTRIES),
    ],
)
def test_a_decimal_keeps_every_digit(db, write):
    db.define(Entry)
    assert texts(db.what_if(Transaction().insert(ENTRIES), Entry).inserted) == TEXTS
    with (
        db.subscribe(Entry.match(amount=amount).order_by(amount)) as one,
        db.subscribe_group({"q": Entry}) as group,
    ):
        one.next(), group.next()
        write(db)
        assert texts(one.next().inserted) == texts(group.next()["q"].inserted) == TEXTS
        assert one.rows == sorted(ENTRIES, key=lambda row: row.amount)
    assert texts(db.query(Entry).rows) == texts(db.read({"q": Entry})["q"].rows) == TEXTS
    assert db.delete(ENTRIES).deleted == len(ENTRIES)


def test_decimals_that_come_in_chunks(db):
    many = [(at, Decimal(f"{at}.{'1' * 25}0"), 0.5) for at in range(30_000)]
    db.define(Entry)
    with db.subscribe("?entry(I:asc, A, R)") as watch:
        watch.next()
        db.insert("entry", many)
        watch.next()
        assert repr(watch.rows) == repr(many)
    assert repr(db.query("?entry(I:asc, A, R)").rows) == repr(many)
    assert repr(db.read({"n": "?(count<I>) <- entry{id: I}", "q": "?entry(I:asc, A, R)"})["q"].rows) == repr(
        many
    )


def test_decimals_are_computed_matched_and_proved_exactly(db):
    db.define(
        Entry, rule(Sums.match(total=e.sum_(amount), each=e.collect(amount)), Entry.match(amount=amount))
    )
    db.insert([ENTRIES[0], ENTRIES[-1]])
    (sums,) = db.query(Sums)
    assert (str(sums.total), [*map(str, sums.each)]) == (f"{'1' * 18}21.2{'1' * 17}", [TEXTS[0], TEXTS[-1]])
    tenth = Entry.match(id=number).where(number == 7).select(value=number * Decimal("0.10"))
    assert repr(db.query(tenth).scalar()) == "Decimal('0.70')"
    joined = Entry.match(id=number, amount=Decimal("10.1")).where(Entry.match(id=number, rate=value))
    assert texts(db.query(joined).rows) == ["10.10"]
    near = Decimal(TEXTS[-1][:-1] + "2")
    assert texts(db.query(Entry.match(amount=amount).where(amount.in_([near, Decimal("10.1")]))).rows) == [
        "10.10"
    ]
    assert sorted(str(proof.values[1]) for proof in db.why(Entry)) == [TEXTS[0], TEXTS[-1]]
    assert _tools.table_of(db.execute("?entry(0, A, _)"), 1)["rows"] == [[0, "10.10", 0.5]]


def test_a_migration_makes_and_fills_decimal_columns(shared_server, db, tmp_path):
    class Before(Relation, name="price", key="id"):
        id: int
        net: int
        cents: int

    class After(Relation, name="price", key="id"):
        id: int
        net: Decimal
        fee: Decimal = Decimal("0.50")
        tags: list[int] = [1]  # noqa: RUF012
        gross: Decimal

    async def apply():
        async with e.Client(shared_server.url, api_key=shared_server.api_key) as client:
            await migrations.apply(client.graph(db.name), tmp_path)

    migrations.generate([Before], tmp_path)
    asyncio.run(apply())
    db.insert(Before(id=1, net=3, cents=1010))
    with migrations.generate([After], tmp_path).open("a") as file:
        file.write("fill.gross = 'to_decimal(Cents) * 0.01'")
    asyncio.run(apply())
    assert [*map(str, db.execute(".rel price").rows[0])] == ["1", "3", "0.50", "[1]", "10.10"]
