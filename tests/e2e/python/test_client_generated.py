"""The IQL that the client writes must pass the server's checks for likely mistakes."""

import asyncio

import pytest

import entaildb as e
from entaildb import Relation, Transaction, migrations, variables


class Task(Relation, key="id"):
    id: int
    rate: float | None = None
    rank: int | None = None
    at: e.Vector | None = None


task, rate, rank, half = variables("task rate rank half")
TASKS = [Task(id=1, rate=2, rank=7, at=[1, 0]), Task(id=2, rate=1, at=[0, 0]), Task(id=3)]


@pytest.fixture(params=["on", "off"])
def tasks(db, request):
    db.execute(f".strict {request.param}")
    db.define(Task)
    db.insert(TASKS)
    return db


def test_a_repeated_pattern_is_no_join_of_nullable_columns(tasks):
    every = Task.match(id=task, rate=rate, rank=rank)
    assert [row.id for row in tasks.query(every.order_by(rank, rate.desc(), task))] == [2, 3, 1]
    moved = Transaction().update(delete=every, insert=Task.match(id=task + 10, rate=rate, rank=rank))
    assert len(tasks.what_if(moved, every.select(task)).inserted) == 3
    assert tasks.delete(every, task > 1).deleted == 2


def test_functions_and_searches_pass_over_missing_values(tasks):
    halves = Task.match(id=task, rank=rank).select(task, half=e.call("div", rank, 2)).order_by(task)
    assert tasks.query(halves).rows == [(1, 3), (2, None), (3, None)]
    assert [hit.row.id for hit in tasks.search(Task, [1, 1])] == [1]


@pytest.mark.parametrize(
    "columns", ["id = 'int', rate = 'float?'", "id = 'int', rank = 'int?', rate = 'float?'"]
)
def test_a_migration_may_drop_or_swap_columns_with_near_names(shared_server, db, tmp_path, columns):
    async def apply():
        async with e.Client(
            shared_server.url, api_key=shared_server.api_key, on_warning=pytest.fail
        ) as client:
            await migrations.apply(client.graph(db.name), tmp_path, allow_data_loss=True)

    db.execute(".strict on")
    first = "id = 'int', rate = 'float?', rates = 'int?'"
    (tmp_path / "0001_start.toml").write_text(f"[relations.task]\ncolumns = {{ {first} }}")
    asyncio.run(apply())
    db.execute("+task(1, 2.5, null)")
    fill = "fill.rank = 'Rates'" if "rank" in columns else ""
    (tmp_path / "0002_next.toml").write_text(f"[relations.task]\ncolumns = {{ {columns} }}\n{fill}")
    asyncio.run(apply())
    assert db.execute(".rel task").rows == [(1, None, 2.5) if fill else (1, 2.5)]


def test_an_index_and_an_exact_search_agree_on_the_dot_product(db):
    db.define(Task, e.Index("near", Task, "at", metric="dot"))
    db.insert([Task(id=1, at=[1, 0]), Task(id=2, at=[3, 4])])
    for options in ({"index": "near"}, {"metric": "dot"}):
        assert [(hit.row.id, hit.distance) for hit in db.search(Task, [2, 0], **options)] == [
            (2, -6),
            (1, -2),
        ]
