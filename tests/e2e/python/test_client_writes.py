"""Inserts, deletes, transactions, guards and claims."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy
import pandas
import pytest

import entaildb as e
from entaildb import Relation, Transaction, blocking, iql


class Stock(Relation, key="sku"):
    sku: str
    count: int | None = None


class Order(Relation, key="id", version="version"):
    id: int
    state: str
    version: int


class Lease(Relation, key="sku", expires="until"):
    sku: str
    holder: str
    until: datetime | None = None


sku, n = e.variables("sku n")
BOLT, NUT = Stock(sku="bolt", count=4), Stock(sku="nut", count=9)


@pytest.fixture
def shop(db):
    db.define(Stock, Order, Lease)
    db.insert([BOLT, NUT])
    return db


def test_counts_are_of_what_really_changed(shop):
    written = shop.insert([BOLT, Stock(sku="nut", count=1), Stock(sku="pin")])
    assert (written.inserted, written.deleted) == (2, 1)
    assert shop.insert(Order(id=1, state="paid", version=2)).revision > written.revision
    assert shop.insert(Order(id=1, state="new", version=1)).inserted == 0
    assert shop.insert([]).inserted == shop.insert(Stock, []).inserted == shop.delete([]).deleted == 0
    assert shop.delete([BOLT, NUT]).deleted == 1
    assert shop.delete(Stock.match(count=n), n < 2, n != None).deleted == 1  # noqa: E711
    assert shop.delete(Stock.match()).deleted == 1


def test_an_update_computes_from_the_rows_that_it_replaces(shop):
    shop.update(delete=Stock.match(sku=sku, count=n), insert=Stock.match(sku=sku, count=n - 1), where=n > 5)
    assert set(shop.query(Stock)) == {BOLT, Stock(sku="nut", count=8)}


class Shelf(Relation):
    sku: str
    place: int


def test_a_transaction_of_given_rows_has_any_size_and_is_one_change(shop):
    shop.define(Shelf)
    shop.insert(Shelf(sku="bolt", place=0))
    stock = [Stock(sku=f"sku{number}", count=number) for number in range(52_000)]
    restock = Transaction().delete(BOLT).replace(Shelf, [("nut", 1)])
    for row in stock:
        restock.insert(row).insert(Shelf(sku=row.sku, place=2))
    with shop.subscribe("?stock(S, N), shelf(S, P)") as shelved:
        before = shelved.next()
        with pytest.raises(e.PreconditionFailedError):
            shop.commit(restock, expect_revision=0)
        written = shop.commit(restock, expect_revision=before.revision)
        assert (written.inserted, written.deleted) == (104_001, 2)
        change = shelved.next()
        assert (change.revision, len(change.inserted), len(change.retracted)) == (written.revision, 52_001, 1)
    assert shop.delete(stock).deleted == len(stock)
    assert shop.query(Stock).rows == [NUT]


def test_a_transaction_of_too_many_parts_is_refused_before_it_is_sent(shop):
    writes = Transaction()
    for _ in range(50_001):
        writes.insert(BOLT).delete(NUT)
    with pytest.raises(e.CompileError, match="100002"):
        shop.commit(writes)


def test_a_replace_goes_only_with_given_rows_and_names_a_bad_one(shop):
    with pytest.raises(e.QueryError, match=r"'stock'.* row 2") as failure:
        shop.commit(Transaction().delete([BOLT, NUT]).replace("stock", [("pin", 1), ("bad", "many")]))
    assert failure.value.row == 2
    with pytest.raises(e.CompileError, match="replace"):
        shop.commit(Transaction().replace(Stock, []).when(Stock.match(sku="nut")))
    with pytest.raises(e.CompileError, match="replace"):
        shop.what_if(Transaction().replace(Stock, []), Stock)
    assert set(shop.query(Stock)) == {BOLT, NUT}


def test_a_large_insert_is_one_transaction_and_names_a_bad_row(shop):
    rows = [(f"sku{number}", number) for number in range(30_000)]
    with pytest.raises(e.CompileError, match="Row 30001"):
        shop.insert(Stock, [*rows, ("bad", "many")])
    with pytest.raises(e.QueryError) as failure:
        shop.insert("stock", [*rows, ("bad", "many")])
    assert (failure.value.row, len(shop.query(Stock))) == (30_001, 2)
    assert shop.insert(Stock, iter(rows)).inserted == 30_000
    replaced = shop.insert(Stock, [{"sku": "bolt", "count": 4}], replace=True)
    assert (replaced.inserted, replaced.deleted) == (0, 30_001)


def test_rows_may_come_from_a_cursor_that_is_bound_to_its_thread(shop):
    assert shop.insert(Stock, sqlite3.connect(":memory:").execute("select 'pin', 3")).inserted == 1


def test_a_data_frame_goes_in_and_comes_out_with_every_digit(db):
    class Reading(Relation):
        id: int | None
        at: datetime
        place: str | None
        embedding: e.Vector

    frame = pandas.DataFrame(
        {
            "place": ["north", None],
            "id": pandas.array([2**62 + 1, None], dtype="Int64"),
            "at": pandas.to_datetime(["2026-01-01", "2026-01-02"], utc=True),
            "embedding": list(numpy.eye(2, dtype="float32")),
        }
    )
    db.define(Reading)
    assert db.insert(Reading, frame).inserted == 2
    (at,) = e.variables("at")
    answer = db.query(Reading.match(at=at).order_by(at)).to_df()
    assert list(answer["id"]) == [2**62 + 1, pandas.NA]
    assert list(answer["at"]) == list(frame["at"])
    assert list(answer["embedding"]) == [[1, 0], [0, 1]]
    assert list(answer["place"].isna()) == [False, True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_as_one_program(shop, tmp_path, encoding):
    path = tmp_path / "more.iql"
    path.write_bytes('// $5\r\n+stock("é", 1)\r\n+stock("x", "y")\r\n'.encode(encoding))
    with pytest.raises(e.StatementFailedError):
        shop.load(path)
    path.write_bytes('// $5\r\n+stock("é", 1)\r\n?stock(S, 1)\r\n'.encode(encoding))
    loaded = shop.load(path)
    assert (loaded.inserted, loaded.rows) == (1, [("é", 1)])
    path.write_bytes(b'\n+stock("\xe9", 1)')
    with pytest.raises(e.CompileError, match=r"more\.iql, line 2"):
        shop.load(path)


def test_failures_raise_with_their_codes(shop):
    with pytest.raises(e.QueryError) as parse:
        shop.execute("?stock(S, N)\n?stock(S")
    assert (parse.value.code, parse.value.validation_errors[0].line) == ("validation", 2)
    with pytest.raises(e.StatementFailedError) as failed:
        shop.commit(Transaction().delete(BOLT).execute(iql("+stock($sku, 1)", sku=7)))
    assert [(each.index, each.code) for each in failed.value.errors] == [(1, "validation")]
    assert failed.value.result.columns == ["message"]
    assert "+stock($sku, 1)" in failed.value.program
    assert len(shop.query(Stock)) == 2


def test_a_slow_query_stops_at_its_deadline(db):
    db.insert("n", [[number] for number in range(2000)])
    with pytest.raises(e.DeadlineExceededError):
        db.query("?n(A), n(B), n(C), A * B * C % 7 = 9", timeout=0.05)
    assert len(db.query("?n(A)")) == 2000


def test_a_warning_is_shown(shared_server, graph):
    with blocking.Client(shared_server.url, api_key=shared_server.api_key) as client:
        with pytest.warns(e.EntailWarning, match="Unknown relation 'stock'"):
            answer = client.graph(graph).query(Stock)
        assert len(answer.warnings) == 1


def test_expect_revision_fails_only_on_a_change_in_its_scope(shop):
    seen = shop.read({"stock": Stock}).revision
    shop.insert(Order(id=1, state="new", version=1))
    expected = {"expect_revision": seen, "expect_relations": [Stock], "expect_epoch": shop.epoch}
    assert shop.commit(Transaction().delete(BOLT), **expected).deleted == 1
    with pytest.raises(e.PreconditionFailedError):
        shop.commit(Transaction().delete(NUT), **expected)


def test_a_guard_holds_for_racing_writers(shop):
    def sell(number):
        sale = Transaction().when(Stock.match(sku="bolt", count=n), n > 0)
        sale.update(insert=Stock.match(sku="bolt", count=n - 1), where=Stock.match(sku="bolt", count=n))
        try:
            return shop.commit(sale.insert(Order(id=number, state="sold", version=1))).inserted
        except e.PreconditionFailedError:
            return 0

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(sell, range(12))) == [0] * 8 + [2] * 4
    assert (shop.query(Stock.match(sku="bolt")).first().count, len(shop.query(Order))) == (0, 4)


def test_one_of_racing_claims_wins_and_all_see_it(shop):
    with ThreadPoolExecutor(20) as pool:
        claims = list(pool.map(lambda name: shop.claim(Lease(sku="bolt", holder=str(name))), range(20)))
    (winner,) = [str(number) for number, claim in enumerate(claims) if claim.won]
    assert {claim.holder.holder for claim in claims} == {winner}
    assert not shop.claim(Lease(sku="bolt", holder=winner))
    refused = shop.claim(Lease(sku="pin", holder="ann"), when=Stock.match(sku="pin"))
    assert (refused.won, refused.holder) == (False, None)


def test_a_lease_is_renewed_and_runs_out(shop):
    mine = Lease(sku="bolt", holder="ann")
    until = shop.claim(mine, lease=timedelta(hours=1)).holder.until
    assert timedelta(minutes=59) < until - datetime.now(UTC) <= timedelta(hours=1)
    assert not shop.renew(Lease(sku="bolt", holder="bo"), 60)
    with shop.subscribe(Lease) as leases:
        assert shop.renew(mine, 7200)
        shop.renew(mine, 0.05)
        while leases.next(30) and leases.rows:
            pass
    assert not shop.renew(mine, 60)
    assert shop.claim(Lease(sku="bolt", holder="bo"), lease=60)


def test_a_write_that_loses_to_a_time_in_the_same_millisecond_is_told(shared_server, graph):
    class Reading(Relation, key="id", version="at"):
        id: int
        state: str
        at: datetime

    start = datetime(2030, 1, 1, tzinfo=UTC)
    first, second = (Reading(id=1, state=str(at), at=start + timedelta(microseconds=at)) for at in (100, 900))
    with blocking.Client(shared_server.url, api_key=shared_server.api_key) as client:
        db = client.graph(graph)
        db.define(Reading)
        for rows, inserted in (([first, second], 1), ([second], 0)):
            with pytest.warns(e.EntailWarning, match=r"1 row\(s\) for 'reading' were kept out.*same version"):
                written = db.insert(rows)
            assert (written.inserted, len(written.warnings)) == (inserted, 1)
        assert not db.insert([first, first]).warnings
        assert db.query(Reading).first().state == "100"
