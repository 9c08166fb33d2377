"""Graphs, users, keys and grants."""

import inspect
from datetime import timedelta

import pytest

import entaildb as e
from entaildb import Relation, blocking


class Note(Relation):
    owner: str
    text: str


class Other(Relation):
    id: int


def code_of(call):
    with pytest.raises(e.EntailError) as failure:
        call()
    return failure.value.code


def test_a_graph_is_made_on_first_use_and_left_before_it_is_dropped(entail, graph):
    name = f"{graph}_new"
    assert code_of(entail.graph(name, create=False).rules) == "not_found"
    db = entail.graph(name)
    db.insert(Other(id=1))
    assert {name, "default"} <= set(entail.graphs())
    assert code_of(lambda: entail.create_graph(name)) == "conflict"
    entail.drop_graph(name)
    assert name not in entail.graphs()
    with pytest.raises(e.ConnectionFailedError):
        db.rules()
    assert entail.graph(name).relations() == {}


def test_status_and_compact(entail):
    entail.compact()
    status = entail.status()
    assert (status.health, status.graph_count) == ("healthy", len(entail.graphs()))


def test_a_user_writes_what_the_grant_lists(shared_server, entail, db, graph):
    user = f"user-{graph}"
    db.define(Note, Other)
    entail.create_user(user, "first-password")
    entail.set_password(user, '$pa"ss word\n.kg é')
    entail.set_role(user, "editor")
    db.grant(user, "writer", relations=[Note])
    assert entail.users()[user] == "editor"
    assert e.Grant(user=user, role="writer", relations=("note",)) in db.grants()
    with blocking.Client(
        shared_server.url, username=user, password='$pa"ss word\n.kg é', home=graph
    ) as client:
        assert client.graphs() == [graph]
        assert client.graph(graph).insert(Note(owner="a", text="b")).inserted == 1
        assert code_of(lambda: client.graph(graph).insert(Other(id=1))) == "access_denied"
        assert client.graph(f"{graph}_own").insert(Other(id=1)).inserted == 1
        db.revoke(user)
        assert code_of(lambda: client.graph(graph).query(Note)) == "access_denied"
    with pytest.raises(e.QueryError) as taken:
        entail.create_user(user, "a-secret-password")
    assert "secret" not in f"{taken.value} {taken.value.program}"
    entail.drop_user(user)
    assert user not in entail.users()


def test_scoped_and_restricted_keys(shared_server, entail, db, graph):
    db.define(Note, Other)
    writer = entail.create_key(graph, ttl=timedelta(days=1), graph=graph, role="decider", relations=[Note])
    reader = entail.create_key(f"{graph}-r", graph=graph, reads=[Note.match(owner='a", _), note(_')])
    mine = Note(owner='a", _), note(_', text="b")
    with blocking.Client(shared_server.url, api_key=writer) as client:
        assert client.graph(graph).insert(mine).inserted == 1
        assert code_of(lambda: client.graph(graph).insert(Other(id=1))) == "access_denied"
    with blocking.Client(shared_server.url, api_key=reader) as client:
        assert code_of(lambda: client.graph(graph).query(Note)) == "access_denied"
        assert code_of(client.graph(f"{graph}_other").rules) == "access_denied"
        with client.graph(graph).subscribe(Note.match(owner=mine.owner)) as notes:
            assert notes.next().inserted == [mine]
            entail.revoke_key(f"{graph}-r")
            with pytest.raises(e.AuthenticationError):
                list(notes)
    entail.expire_key(graph, timedelta(hours=1))
    keys = entail.keys()
    (listed,) = [key for key in keys if key.label.startswith(graph)]
    assert (listed.label, listed.status) == (graph, "active")
    assert timedelta(hours=1) <= listed.expires_at - listed.created_at < timedelta(hours=2)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda entail: entail.create_user("ann admin", "a-long-password"),
        lambda entail: entail.create_key("all", graph="default"),
        lambda entail: entail.create_key("all", graph="default", role="writer", relations=[]),
        lambda entail: entail.graph("a&notify=b"),
        lambda entail: blocking.Client("ftp://127.0.0.1", api_key="key"),
        lambda entail: blocking.Client("127.0.0.1:1", username="ann"),
    ],
)
def test_a_word_that_would_change_the_command_is_refused(entail, mistake):
    with pytest.raises(e.CompileError):
        mistake(entail)


@pytest.mark.parametrize("name", ["Client", "Graph"])
def test_the_blocking_client_has_all_that_the_async_one_has(name):
    def signatures(kind):
        methods = inspect.getmembers(kind, inspect.isfunction)
        public = [(name, method) for name, method in methods if not name.startswith("_")]
        return {name: list(inspect.signature(method).parameters) for name, method in public}

    assert signatures(getattr(blocking, name)) == signatures(getattr(e, name))
    assert inspect.signature(blocking.Client) == inspect.signature(e.Client)
