"""Typed relations, rules and queries."""

from datetime import UTC, datetime
from typing import Annotated

import pytest

import entaildb as e
from entaildb import Relation, Transaction, iql, rule, variables


class Part(Relation, key="sku"):
    sku: str
    shelf: str
    count: int
    note: str | None = None


class Held(Relation):
    sku: str


class Low(Relation):
    sku: str
    count: int


class Doc(Relation, key="id"):
    id: int
    topic: str
    embedding: Annotated[e.Vector, e.Dimension(2)]


sku, shelf, n, other, total = variables("sku shelf n other total")
BOLT, NUT, PIN = PARTS = [
    Part(sku="bolt", shelf="a", count=4),
    Part(sku="nut", shelf="a", count=9, note="M6"),
    Part(sku="pin", shelf="b", count=1),
]
LOW = rule(Low.match(sku=sku, count=n), Part.match(sku=sku, count=n), n < 5, ~Held.match(sku=sku))


@pytest.fixture
def shop(db):
    db.define(Part, Held, LOW)
    assert db.insert(PARTS).inserted == 3
    return db


def test_rows_come_back_as_their_class(shop):
    assert set(shop.query(Part)) == set(PARTS)
    assert shop.query(Part.match(note="M6")).rows == [NUT]
    assert set(shop.query(Part.match(note=None))) == {BOLT, PIN}
    assert shop.query(Part.match(sku="none")).first() is None
    assert shop.query(iql("?low($sku, N)", sku="pin").into(Low)).rows == [Low(sku="pin", count=1)]
    assert shop.execute("?part($sku, _, N, _)", {"sku": "nut"}).rows[0][2] == 9


def test_conditions_orders_and_limits(shop):
    parts = Part.match(sku=sku, shelf=shelf, count=n)
    assert shop.query(parts.where(n * 2 + 1 > 3).order_by(n.desc())).rows == [NUT, BOLT]
    assert shop.query(parts.order_by(shelf.desc(), sku.desc())).rows == [PIN, NUT, BOLT]
    assert shop.query(parts.order_by(n).limit(1, skip=1)).rows == [BOLT]
    assert shop.query(parts.where(e.call("upper", sku) == "PIN")).rows == [PIN]
    assert shop.query(parts.where(iql("N > $least", least=5))).rows == [NUT]
    assert shop.query(parts.where(total == 0 - n).order_by(total)).rows == [NUT, BOLT, PIN]


def test_a_join_gives_each_row_once(shop):
    beside = Part.match(shelf=shelf).where(Part.match(sku=other, shelf=shelf))
    assert sorted(row.sku for row in shop.query(beside)) == ["bolt", "nut", "pin"]
    assert sorted(shop.query(Part.match(shelf=shelf).select(shelf))) == [("a",), ("b",)]


def test_a_join_with_a_pattern_that_leaves_columns_out(shop):
    beside = Part.match(sku=sku, shelf=shelf).where(Part.match(shelf=shelf), Low.match(sku=sku, count=n))
    assert sorted(shop.query(beside.select(sku, n))) == [("bolt", 4), ("pin", 1)]


def test_aggregates_count_rows_that_agree_in_what_is_selected(shop):
    shop.insert(Part(sku="rod", shelf="a", count=4))
    sums = Part.match(shelf=shelf, count=n).select(shelf, total=e.sum_(n), parts=e.count())
    assert shop.query(sums.order_by(total.desc())).to_dicts() == [
        {"shelf": "a", "total": 17, "parts": 3},
        {"shelf": "b", "total": 1, "parts": 1},
    ]
    for aggregate, value in [(e.min_, 1), (e.max_, 9), (e.avg, 4.5), (e.count_distinct, 3)]:
        assert shop.query(Part.match(count=n).select(value=aggregate(n))).scalar() == value
    assert list(shop.rules()) == ["low"]


def test_define_may_be_repeated_and_replaces_a_heads_clauses(shop):
    shop.define(Part, Held, LOW)
    assert len(shop.rules()["low"]) == 1
    shop.define(rule(Low.match(sku=sku, count=n), Part.match(sku=sku, count=n), n < 2))
    assert shop.query(Low).rows == [Low(sku="pin", count=1)]
    part = shop.relations()["part"]
    assert (part.columns, part.key, part.row_count) == (Part.__schema__.columns, ("sku",), 3)
    shop.drop_rule(Low)
    shop.drop_relation(Held)
    assert shop.rules() == {}
    assert "held" not in shop.relations()


def test_a_rule_keeps_the_first_of_each_group(shop):
    class Fullest(Relation):
        shelf: str
        sku: str
        count: int

    columns = {"shelf": shelf, "sku": sku, "count": n}
    shop.define(rule(Fullest.match(**columns), Part.match(**columns)).top(1, n.desc(), per=[shelf]))
    assert {row.sku for row in shop.query(Fullest)} == {"nut", "pin"}


def test_read_answers_at_one_revision(shop):
    written = shop.insert(Held(sku="bolt"))
    snapshot = shop.read({"low": Low, "nut": Part.match(sku="nut"), "raw": "?held(S)"})
    assert snapshot.revision >= written.revision
    assert [each.rows for each in snapshot.results.values()] == [
        [Low(sku="pin", count=1)],
        [NUT],
        [("bolt",)],
    ]


def test_what_if_commits_nothing(shop):
    trial = shop.what_if(Transaction().insert(Held(sku="pin")), Low)
    assert (trial.inserted, trial.retracted) == ([], [Low(sku="pin", count=1)])
    shelves = Part.match(shelf=shelf).select(shelf)
    assert shop.what_if(Transaction().delete([BOLT, PIN]), shelves).retracted == [("b",)]
    assert len(shop.query(Low)) == 2


def test_proofs_that_come_in_chunks_are_joined(db):
    pad = '"é😀' * 8000
    db.execute(f"+n{list(range(40))}\n+pad($pad)\n+m(X) <- n(X), pad(_)", {"pad": pad})
    assert [proof.children[1].values for proof in db.execute(".why ?m(X)").proofs] == [(pad,)] * 40


def test_why_and_why_not(shop):
    (proof,) = shop.why(Low(sku="pin", count=1))
    assert (proof.relation, proof.values) == ("low", ("pin", 1))
    assert [child.relation for child in proof.children] == ["part", "held"]
    assert "fact part['pin', 'b', 1, None]" in str(proof)
    refusal = shop.why_not(Low(sku="nut", count=9))
    assert (refusal.holds, [each["type"] for each in refusal.blockers]) == (False, ["comparison_failed"])
    assert shop.why_not(Low(sku="pin", count=1)).holds


def test_search_ranks_on_the_server(db):
    index = e.Index("near", Doc, "embedding", metric="l2")
    db.define(Doc, index)
    db.define(Doc, index)
    db.insert(Doc, [(number, "ab"[number % 2], [number, 1]) for number in range(20)])

    def ids(among=Doc, **options):
        return [hit.row.id for hit in db.search(among, [7.25, 1], **options)]

    assert ids(k=3, metric="l2") == ids(k=3, metric="l1") == ids(k=3, index=index) == [7, 8, 6]
    assert ids(Doc.match(topic="a"), k=2, metric="l2") == [8, 6]
    assert ids(k=None, radius=1, metric="l2") == [7, 8]
    assert (ids(k=1), ids(k=1, metric="dot")) == ([7], [19])
    assert db.search(Doc, [7.25, 1], k=1, metric="l2")[0].distance == 0.25
    db.rebuild_index("near")
    assert db.indexes()["near"].vectors == 20
    db.drop_index("near")
    assert db.indexes() == {}


def test_times_are_kept_to_the_millisecond(db):
    class Visit(Relation):
        at: datetime

    (at,) = variables("at")
    visits = [Visit(at=datetime(year, 1, 1, 0, 0, 0, 1000, tzinfo=UTC)) for year in (1969, 1970, 9999)]
    db.define(Visit)
    db.insert(visits)
    assert db.query(Visit.match(at=at).where(at < e.now()).order_by(at)).rows == visits[:2]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda db: Part.match(colour="red"), "no column 'colour'"),
        (lambda db: 1 < n < 5, "List conditions"),
        (lambda db: db.query(iql("?part($a, _, _, _)")), r"\$a is used but was not given"),
        (lambda db: db.query(Part.match(count=2**63)), "64 bits"),
        (lambda db: db.query(Part.match(count=float("nan"))), "finite"),
        (lambda db: db.query(Part.match(sku="\ud800")), "surrogate"),
        (lambda db: db.query(Part.match(sku=datetime(2020, 1, 1))), "time zone"),
        (lambda db: db.query(Part.match().select(other)), "not in the query"),
        (lambda db: db.drop_relation("a\n.rel drop part"), "cannot name a relation"),
        (lambda db: db.execute(".kg use default"), "stays on its graph"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(db, mistake, words):
    with pytest.raises(e.CompileError, match=words):
        mistake(db)
