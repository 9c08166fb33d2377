"""Classes that disagree with the graph, and versions that a client could lose."""

import asyncio
from datetime import UTC, datetime

import pytest

import entaildb as e
from entaildb import CompileError, Relation, Transaction, blocking, iql, rule, variables


class Pair(Relation):
    payer: str
    payee: str
    cents: int


class Swapped(Relation, name="pair"):
    payee: str
    payer: str
    cents: int


class Renamed(Relation, name="pair"):
    giver: str
    taker: str
    cents: int


class Paid(Relation):
    who: str


class Order(Relation, key="id", version="ver"):
    id: int
    state: str
    ver: int


class KeyOnly(Order, name="order", key="id"):
    pass


class Event(Relation, key="id", version="at"):
    id: int
    at: datetime


(who,) = variables("who")
PAIR = Pair(payer="ann", payee="bob", cents=5)
SWAPPED = Swapped(payer="cy", payee="di", cents=1)
EARLY, LATE = (datetime(2027, 1, 1, microsecond=each, tzinfo=UTC) for each in (100, 900))


def first_change(subscription):
    with subscription:
        return subscription.next()


@pytest.fixture
def pairs(db):
    db.define(Pair, Paid)
    db.insert(PAIR)
    return db


@pytest.mark.parametrize(
    "use",
    [
        lambda db: db.query(Swapped),
        lambda db: db.query(Paid.match(who=who).where(~Swapped.match(payee=who))),
        lambda db: db.query(iql("?pair(A, B, C)").into(Swapped)),
        lambda db: db.read({"all": Swapped}),
        lambda db: db.why(Swapped),
        lambda db: db.why_not(SWAPPED),
        lambda db: db.what_if(Transaction().insert(SWAPPED), Pair),
        lambda db: first_change(db.subscribe(Swapped)),
        lambda db: first_change(db.subscribe(iql("?pair(A, B, C)").into(Swapped))),
        lambda db: first_change(db.subscribe_group({"all": Swapped})),
        lambda db: db.insert(SWAPPED),
        lambda db: db.insert([SWAPPED], replace=True),
        lambda db: db.commit(Transaction().insert([SWAPPED] * 20_000)),
        lambda db: db.delete(SWAPPED),
        lambda db: db.delete(Swapped.match(payee="ann")),
        lambda db: db.update(insert=SWAPPED),
        lambda db: db.define(rule(Paid.match(who=who), Swapped.match(payee=who))),
    ],
)
def test_swapped_fields_are_refused(pairs, use):
    with pytest.raises(CompileError, match="this order: payer, payee, cents"):
        use(pairs)
    assert pairs.query(Pair).rows == [PAIR]


@pytest.mark.parametrize(
    "use",
    [
        lambda db: db.insert(PAIR),
        lambda db: db.insert([PAIR], replace=True),
        lambda db: db.commit(Transaction().insert([PAIR] * 20_000)),
        lambda db: db.delete(Pair.match(payer="di")),
        lambda db: db.query(Pair),
        lambda db: db.query(Pair.match(cents=who).select(total=e.sum_(who))),
        lambda db: db.read({"all": Pair}),
        lambda db: db.what_if(Transaction().insert(PAIR), Pair),
        lambda db: first_change(db.subscribe(Pair)),
        lambda db: first_change(db.subscribe_group({"all": Pair})),
    ],
)
def test_columns_that_another_program_moved_are_refused(shared_server, pairs, use):
    with blocking.Client(shared_server.url, api_key=shared_server.api_key) as client:
        other = client.graph(pairs.name)
        other.drop_relation(Pair)
        other.define(Swapped)
        other.insert(SWAPPED)
        with pytest.raises(e.QueryError, match="'payer' is column 2 of 'pair'") as raised:
            use(pairs)
        assert (raised.value.code, other.query(Swapped).rows) == ("conflict", [SWAPPED])


def test_other_names_fit_and_the_catalog_is_read_once(pairs, monkeypatch):
    connection, sent = pairs._inner._connection, []
    request = connection.request
    monkeypatch.setattr(
        connection, "request", lambda frame, *a, **k: sent.append(frame) or request(frame, *a, **k)
    )
    assert pairs.query(Renamed).rows == [Renamed(giver="ann", taker="bob", cents=5)]
    assert pairs.insert(Paid(who="bob")).inserted == 1
    assert len(sent) == 2


def test_a_new_schema_is_seen(db):
    db.define(Swapped)
    assert db.query(Swapped).rows == []
    db.define(Pair)
    with pytest.raises(CompileError, match="this order"):
        db.query(Swapped)


def test_limited_keys_are_checked_too(shared_server, entail, pairs):
    with pytest.raises(CompileError, match="this order"):
        entail.create_key(f"{pairs.name}_s", graph=pairs.name, reads=[Swapped.match(payee="bob")])
    for label, scope in enumerate(
        [{"role": "viewer"}, {"role": "writer"}, {"reads": [Pair.match(payer="ann")]}]
    ):
        key = entail.create_key(f"{pairs.name}_{label}", graph=pairs.name, **scope)
        with blocking.Client(shared_server.url, api_key=key) as client:
            with pytest.raises(CompileError, match="this order"):
                client.graph(pairs.name).query(Swapped.match(payee="ann"))
            assert client.graph(pairs.name).query(Pair.match(payer="ann")).rows == [PAIR]


def test_no_call_overtakes_one_that_is_checked(shared_server, pairs):
    async def main():
        async with e.Client(shared_server.url, api_key=shared_server.api_key) as client:
            graph = client.graph(pairs.name)
            return await asyncio.gather(graph.insert(Paid(who="bob")), graph.execute("?paid(W)"))

    assert asyncio.run(main())[1].rows == [("bob",)]


def test_a_key_version_or_expiry_that_the_graph_lacks_is_refused(db):
    class Lease(Order, name="order", key="id", expires="ver"):
        pass

    row = Order(id=1, state="paid", ver=2)
    for write in (db.insert, db.claim, lambda row: db.update(insert=row)):
        with pytest.raises(CompileError, match=r"order\(id\) version ver, but the graph has none"):
            write(row)
    db.define(KeyOnly)
    with pytest.raises(CompileError, match=r"the graph has order\(id\),"):
        db.insert(row)
    with pytest.raises(CompileError, match="an expiry by ver"):
        db.claim(Lease.match(id=1, state="held"), lease=60)
    assert db.commit(Transaction().define(Order).insert(row)).inserted == 1


@pytest.mark.parametrize("again", [KeyOnly, Order])
def test_define_keeps_a_version(db, again):
    db.define(Order)
    db.execute(".key order(id) version ver keep 90d")
    db.insert(Order, [(1, "shipped", 3), (2, "new", 1)])
    db.delete(Order.match(id=2))
    db.define(again)
    assert db.insert(again, [(1, "paid", 2)]).inserted == 0
    assert db.execute(".key").rows[1] == ("  order(id) version ver keep 90d",)
    assert db.relations()["order"].version == "ver"


def test_define_changes_a_versioned_key_only_when_told(db):
    class ByState(Order, name="order", key="state"):
        pass

    db.define(Order)
    with pytest.raises(CompileError, match=r"first run \.key order off"):
        db.define(ByState)
    db.commit(Transaction().execute(".key order off").define(ByState))
    assert db.execute(".key").rows[1] == ("  order(state)",)


def test_two_times_in_one_millisecond_are_one_version(db):
    db.define(Event)
    assert [db.insert(Event(id=1, at=at)).inserted for at in (EARLY, LATE)] == [1, 0]


def test_a_version_as_text_keeps_its_microseconds(db):
    db.execute("+event(id: int, at: string)\n.key event(id) version at")
    assert [db.insert("event", [(1, at.isoformat())]).inserted for at in (EARLY, LATE, EARLY)] == [1, 1, 0]


def test_equal_rows_are_counted_or_refused(db):
    db.define(Pair)
    assert db.insert([PAIR, PAIR]).inserted == 1
    with pytest.raises(CompileError, match="Rows 1 and 2 for 'pair' are equal"):
        db.insert([PAIR, PAIR], replace=True)
    with pytest.raises(CompileError, match="Rows 1 and 2 for 'pair' are equal"):
        db.commit(Transaction().replace(Pair, [PAIR, PAIR]))
