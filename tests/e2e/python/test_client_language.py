"""Choices, lists, optional rows and aggregates in the builders, and classes whose relation gains a column."""

from datetime import UTC, datetime

import pytest

import entaildb as e
from entaildb import Relation, Transaction, blocking, iql, rule, variables


class Task(Relation, key="id"):
    id: int
    state: str
    due: int | None = None


class Owner(Relation):
    task: int
    name: str


class Open(Relation):
    id: int


class Lease(Relation, key="task", expires="until"):
    task: int
    until: datetime | None = None


task, state, due, name, item, total = variables("task state due name item total")
BIG = 2**53 + 1
TASKS = [Task(id=1, state="new", due=30), Task(id=2, state="open"), Task(id=BIG, state="done", due=10)]
EVERY = Task.match(id=task, state=state, due=due)


@pytest.fixture
def desk(db):
    db.execute(".strict on")
    db.define(Task, Owner, Lease)
    db.insert(TASKS)
    db.insert(Owner, [(1, "ann"), (1, "bo"), (2, "bo")])
    return db


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        (e.or_(state == "done", e.and_(Owner.match(task=task, name="bo"), due > 5)), [1, BIG]),
        (e.or_(Owner.match(task=task), state == "new"), [1, 2]),
        (state.in_({"new", 'x") or ("'}), [1]),
        (state.not_in(["new"]), [2, BIG]),
        (task.in_([BIG - 1, 2]), [2]),
        (task.in_(range(BIG, BIG + 5000)), [BIG]),
        (task.in_([]), []),
        (due.in_([None, task + 29]), [1, 2]),
        (iql("Task in $ids", ids=[BIG, 1]), [1, BIG]),
        (e.row_of(due, task) > (None, 2), [1, BIG]),
        (e.row_of(due, task) <= (10, BIG), [2, BIG]),
        (e.if_(e.or_(due > 20, state == "open"), "hot", "cold") == "hot", [1, 2]),
    ],
)
def test_a_condition_narrows_a_query_and_a_rule(desk, condition, ids):
    assert [row.id for row in desk.query(EVERY.where(condition).order_by(task))] == ids
    desk.define(rule(Open.match(id=task), EVERY, condition))
    assert sorted(row.id for row in desk.query(Open)) == ids


def test_optional_rows_lists_and_functions(desk):
    owners = Task.match(id=task).where(e.optional(Owner.match(task=task, name=name)))
    assert desk.query(owners.select(task, n=e.count_distinct(name)).order_by(task)).rows == [
        (1, 2),
        (2, 1),
        (BIG, 0),
    ]
    labels = e.call("json_get", {"labels": ["é", "b"]}, "labels")
    plain = Task.match(id=1).where(item.in_(labels)).select(text=e.call("unaccent", item))
    assert sorted(desk.query(plain)) == [("b",), ("e",)]
    hour = e.call("date_part", "hour", datetime(2026, 7, 1, tzinfo=UTC), "Europe/Madrid")
    assert desk.query(Task.match(id=1).select(hour=hour)).scalar() == 2
    spread = EVERY.select(mid=e.median(due), top=e.percentile(99.5, due), states=e.collect(state))
    assert desk.query(spread).rows == [(10, 30, '["done","new","open"]')]
    assert desk.execute("?(T) <- task{id: T, state: S}, S in $some", {"some": ("new",)}).rows == [(1,)]


def test_a_misspelling_in_one_branch_is_refused(desk):
    with pytest.raises(e.CompileError, match="condition on Item never mentions the row"):
        desk.delete(EVERY, e.or_(state == "done", Owner.match(task=item, name="bo")))


@pytest.mark.parametrize(
    "query",
    [
        Owner.match(task=task, name=name).select(name, total=e.count()).order_by(total.desc(), name),
        "?(percentile<50, T>:desc, N:asc, count<T>) <- owner{name: N, task: T}",
        "?owner{name: N:desc, task: T:desc}",
        '?("x", N, T) <- owner(T:desc, N:desc)',
    ],
)
def test_a_watched_answer_keeps_the_servers_order(desk, query):
    with desk.subscribe(query) as watch:
        watch.next()
        desk.insert(Owner, [(0, "al"), (5, "cy"), (6, "cy"), (7, "cy")])
        watch.next()
        assert watch.rows == desk.query(query).rows == desk.read({"q": query})["q"].rows


def test_a_proof_of_a_join_is_of_the_first_pattern(desk):
    (proof,) = desk.why(Task.match(id=task).where(Owner.match(task=task, name=name)).order_by(task).limit(1))
    assert (proof.relation, proof.values) == ("task", (1, "new", 30))


def gain(server, db, *relations):
    with blocking.Client(server.url, api_key=server.api_key) as other:
        other.graph(db.name).execute(
            "\n".join(f'.rel alter {each} add x: string? = "x"' for each in relations)
        )


def extras(db):
    return dict(db.execute("?task{id: I, x: X}").rows)


def first_rows(subscription):
    with subscription:
        subscription.next()
        return subscription.rows


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        (lambda db: db.query(EVERY.order_by(task)).rows, TASKS),
        (lambda db: db.query(EVERY.where(~Owner.match(task=task))).rows, TASKS[2:]),
        (lambda db: db.read({"q": Task.match(id=2)})["q"].rows, TASKS[1:2]),
        (lambda db: first_rows(db.subscribe(EVERY.order_by(task))), TASKS),
        (lambda db: first_rows(db.subscribe_group({"q": Task.match(id=2)})), {"q": TASKS[1:2]}),
        (lambda db: db.what_if(Transaction().delete(TASKS[0]), Task).retracted, TASKS[:1]),
        (lambda db: db.why(TASKS[0])[0].values, (1, "new", 30, "x")),
        (lambda db: db.delete(TASKS).deleted, 3),
        (lambda db: db.delete(EVERY, due > 20).deleted, 1),
        (lambda db: db.insert(Owner(task=5, name="cy")).inserted, 1),
        (lambda db: db.claim(Task(id=1, state="mine")).holder, TASKS[0]),
        (lambda db: db.define(Task, rule(Open.match(id=task), EVERY)) and len(db.query(Open)), 3),
    ],
)
def test_a_class_works_when_another_program_adds_a_column(shared_server, desk, use, expected):
    gain(shared_server, desk, "task", "owner")
    assert use(desk) == expected


def test_a_write_keeps_the_column_that_its_class_lacks(shared_server, desk):
    assert desk.claim(Lease(task=1), lease=60)
    with desk.notifications(Task) as news:
        gain(shared_server, desk, "task", "lease")
        assert news.next(30).operation == "altered"
    desk.insert([Task(id=1, state="again"), Task(id=4, state="new")])
    desk.update(delete=Task.match(id=2), insert=Task.match(id=3, state="moved"))
    assert extras(desk) == {1: "x", 3: "x", 4: None, BIG: "x"}
    assert desk.renew(Lease(task=1), 120)
    assert desk.execute("?lease{x: X}").rows == [("x",)]
    with pytest.raises(e.CompileError, match="lacks the column 'x'"):
        desk.insert(TASKS, replace=True)
    desk.execute(".rel alter task drop x")
    assert desk.insert(TASKS, replace=True).inserted == 2


def test_a_shorter_class_with_other_names_is_refused(desk):
    class Guess(Relation, name="task"):
        number: int
        title: str

    with pytest.raises(e.QueryError, match="3 columns, not 2"):
        desk.query(Guess)
