"""A client that is given a function for its tokens, and keys that write their own rows."""

import pytest
from accounts import fresh
from web import Issuer, post

from entaildb import AuthenticationError, blocking, iql
from kit import wait_until


@pytest.mark.parametrize("kind", ["plain", "async"])
def test_a_token_is_renewed_on_its_socket_though_its_source_fails_once(shared_server, client, graph, kind):
    client.execute('+note("bob", 1)')
    issuer, calls, events = Issuer(client, 'reads note(claim("sub"), _)'), [], []

    def token():
        calls.append(None)
        if len(calls) == 2:
            raise RuntimeError("the provider is down")
        return issuer.token(lasts=3 if len(calls) == 1 else 600)

    async def later():
        return token()

    first = issuer.token(lasts=3.5)
    source = token if kind == "plain" else later
    with (
        blocking.Client(shared_server.url, token=source, home=graph, on_event=events.append) as bob,
        bob.graph(graph).subscribe('?note("bob", N)') as notes,
    ):
        assert notes.next().inserted == [("bob", 1)]
        wait_until(
            lambda: post(shared_server, graph, first, program='?note("bob", 1)').status == 401, "an expiry"
        )
        client.execute('+note("bob", 2)')
        assert notes.next().inserted == [("bob", 2)]
    assert (len(calls), events) == (3, [])


def test_a_bad_token_is_an_authentication_error(shared_server, client, graph):
    issuer = Issuer(client, "reads note(_)")
    with (
        blocking.Client(shared_server.url, token=lambda: issuer.token(lasts=-1)) as bob,
        pytest.raises(AuthenticationError, match="expired"),
    ):
        bob.graph(graph).execute("?note(X)")


def test_a_key_may_write_its_own_rows(shared_server, entail, db, graph):
    db.execute("+note(owner: string, id: int)")
    key = entail.create_key(fresh("k"), graph=graph, writes=[iql("note($me, _)", me="bob")])
    statuses = [
        post(shared_server, graph, key, program=f'+note("{who}", 1)').status for who in ("bob", "ann")
    ]
    assert statuses == [200, 403]
