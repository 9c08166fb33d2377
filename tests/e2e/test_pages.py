"""Subscriptions with a limit: the maintained window."""

import random

from kit import Agent

INBOX = "?mail($user, Id, At:desc), limit(3)"


def subscribe(client, name, query, **params):
    return client.execute(f".subscribe {name} {query}", params=params)


def changes(push):
    return push["inserted"], push["retracted"]


def test_the_next_row_enters_when_one_leaves(client):
    client.execute('+mail[("ann", 1, 10), ("ann", 2, 40), ("ann", 3, 9), ("ann", 4, 100), ("bo", 5, 999)]')
    first = subscribe(client, "inbox", INBOX, user="ann")
    assert first["rows"] == [["ann", 4, 100], ["ann", 2, 40], ["ann", 1, 10]]

    client.execute('+mail[("ann", 6, 1), ("bo", 7, 5)]')  # Below the page, and on nobody's.
    client.execute('-mail("ann", 2, 40)')
    assert changes(client.push("inbox")) == ([["ann", 3, 9]], [["ann", 2, 40]])
    client.execute('+mail("ann", 8, 50)')
    assert changes(client.push("inbox")) == ([["ann", 8, 50]], [["ann", 3, 9]])


def test_a_parameter_stays_a_value_when_the_rules_change(client):
    user = 'a"), secret(X'
    client.execute("+stored[($user, 1, 1), ($user, 2, 2)]", params={"user": user})
    assert subscribe(client, "inbox", INBOX, user=user)["rows"] == []
    client.execute("+mail(U, I, T) <- stored(U, I, T)")
    assert changes(client.push("inbox")) == ([[user, 1, 1], [user, 2, 2]], [])


def test_marks_in_later_atoms_order_queries_and_pages(client):
    client.execute('+doc[(1, "b"), (2, "a"), (3, "a")]\n+seen[(1, 30), (2, 10), (3, 20)]')
    query = "?doc(Id, Title:asc), seen(Id, At:desc)"
    assert client.rows(query) == [[3, "a", 20], [2, "a", 10], [1, "b", 30]]
    assert subscribe(client, "page", f"{query}, limit(1, 1)")["rows"] == [[2, "a", 10]]


def test_the_cap_applies_to_the_window(start_server):
    client = start_server({"storage.performance.max_result_rows": 5}).connect()
    client.execute(f"+n[{', '.join(f'({i},)' for i in range(100))}]")
    assert subscribe(client, "few", "?n(X:desc), limit(2)")["rows"] == [[99], [98]]
    assert client.fails(".subscribe many ?n(X:desc), limit(6)")["code"] == "resource_exhausted"


def test_a_limit_needs_a_mark_and_marks_have_a_limit(client):
    assert "sort mark" in client.fails(".subscribe s ?n(X), limit(2)")["message"]
    wide = ", ".join(f"X{i}:desc" for i in range(17))
    assert "16 sort marks" in client.fails(f".subscribe s ?wide({wide}), limit(2)")["message"]


def test_pages_equal_their_queries_under_random_writes(client):
    chance = random.Random(8)
    queries = [f"?item({u}, A:desc, B:asc), limit({page})" for u in range(3) for page in ("4", "2, 3")]
    agents = [Agent(client, query) for query in queries]
    for step in range(300):
        row = tuple(chance.randrange(n) for n in (3, 5, 4))
        client.execute(f"{chance.choice('++-')}item{row}")
        if step % 30 == 29:
            for agent in agents:
                page = client.rows(agent.queries[""])
                agent.drain()
                agent.expect(page)
