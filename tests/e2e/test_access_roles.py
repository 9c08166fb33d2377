"""Who may do what: each cell of the two tables in docs/access.md, scoped keys, and `_internal`."""

import pytest
from accounts import assert_ended, denial, fresh, make_key, make_user, try_key, try_login

GRAPH_ROLES = ["viewer", "decider", "writer", "editor", "owner"]

# By the least role that may run them. Those that are allowed may still fail for another reason.
ON_A_GRAPH = {
    "viewer": [
        "?a(X)",
        ".subscribe s ?a(X)",
        ".unsubscribe s",
        ".why ?a(X)",
        ".why_not a(9)",
        ".debug ?a(X)",
        ".kg use {g}",
        ".rel",
        ".rel a",
        ".rule",
        ".rule d",
        ".rule def d",
        ".index",
        ".index list",
        ".index stats i",
        ".ontology list",
        ".kg acl list",
        ".kg acl list {g}",
        "s(X) <- a(X)",
        ".session",
        ".session drop s",
        ".session clear",
    ],
    "decider": ["z(1)", "+a(2)", "-a(2)", "-a(X) <- z(X)", "-a(X), +a(Y) <- z(X), Y = X + 1"],
    "writer": ["+z(2)", "-z(2)", "-z(X) <- a(X)", "-a(X), +z(X) <- a(X)", "-z(X), +a(X) <- z(X)"],
    "editor": [
        "+t(n: int)",
        "u(n: int)",
        "type Price: int",
        "+e(X) <- a(X)",
        ".rule remove e 1",
        ".rule edit d 1 d(X) <- z(X)",
        ".rule clear d",
        ".rule drop d",
        ".rule drop prefix d",
        "-d",
        ".rel drop z",
        ".clear prefix a",
        ".index create i on t(n)",
        ".index rebuild i",
        ".index drop i",
        ".load file.iql",
        ".ontology remove pack",
    ],
    "owner": [".kg acl grant {g} admin viewer", ".kg acl revoke {g} admin", ".kg drop {g}"],
}

BY_GLOBAL_ROLE = {
    "viewer": [".kg", ".kg list", ".status"],
    "editor": [".ontology remove pack", ".kg create {new}"],
    "admin": [".user list", ".apikey list", ".compact", ".backup", ".backup status"],
}


def check_table(client, table, role, **names):
    rank = list(table).index
    for least, programs in table.items():
        for program in (text.format(**names) for text in programs):
            if rank(role) < rank(least):
                assert denial(client, program).startswith("Permission denied: "), program
            else:
                reply = client.request("execute", program=program)
                assert reply.get("code") not in ("access_denied", "internal"), program
                assert "validation_errors" not in reply, program


def with_list(role):
    return "decider relations a" if role == "decider" else role


@pytest.mark.parametrize("role", GRAPH_ROLES)
def test_grant_decides_what_happens_on_a_graph(client, connect, graph, role):
    client.execute("+a(1)\n+d(X) <- a(X)")
    user = connect(login=make_user(client, "editor", with_list(role)))
    assert user.read({"q": "?a(X)"})["results"][0]["rows"] == [[1]]
    assert user.subscribe("group", {"q": "?a(X)"})["results"][0]["rows"] == [[1]]
    check_table(user, ON_A_GRAPH, role, g=graph)


@pytest.mark.parametrize("role", GRAPH_ROLES[:-1])
def test_scope_limits_even_an_admins_key(shared_server, client, connect, graph, role):
    _, key = make_key(client, f"role {role} on {graph}" + (" relations a" if role == "decider" else ""))
    scoped = connect(api_key=key)
    assert scoped.hello["role"] != "admin"
    check_table(scoped, ON_A_GRAPH, role, g=graph)
    for program in (*BY_GLOBAL_ROLE["admin"], f".kg create {fresh('g')}", ".apikey create more"):
        assert denial(scoped, program).startswith("Permission denied: ")
    for program in (".kg use default", ".kg acl list default", ".kg drop default"):
        assert denial(scoped, program).startswith("Access denied")
    assert scoped.messages(".kg list") == ["Knowledge Graphs:", f"  {graph} *"]
    assert try_key(shared_server, key, "default")["code"] == "access_denied"
    assert shared_server.http("/metrics", key).status == 403


@pytest.mark.parametrize("role", BY_GLOBAL_ROLE)
def test_global_role_decides_the_rest(shared_server, client, connect, role):
    login = make_user(client, "admin", "owner")
    user = connect(login=login)
    _, key = make_key(user)
    client.execute(f".user role {login[0]} {role}")
    for connection in (user, connect(api_key=key)):
        connection.execute("+written(1)")
        check_table(connection, BY_GLOBAL_ROLE, role, new=fresh("g"))
    for path in ("/metrics", "/metrics/prometheus"):
        assert shared_server.http(path, key).status == (200 if role == "admin" else 403)
        assert shared_server.http(path).status == shared_server.http(path, "wrong").status == 401


def test_scoped_key_has_the_lesser_of_its_rights_and_its_owners(client, connect, graph):
    name, password = make_user(client, "admin")
    _, key = make_key(connect(login=(name, password)), f"role writer on {graph} relations a, b")
    scoped = connect(api_key=key)
    client.execute(f".user role {name} editor")
    assert denial(scoped, "?a(X)").startswith("Access denied")
    client.execute(f".kg acl grant {graph} {name} decider relations b, c")
    scoped.execute("+b(1)")
    assert "'a'" in denial(scoped, "+a(1)")
    assert "'c'" in denial(scoped, "+c(1)")
    client.execute(f".kg acl grant {graph} {name} viewer")
    assert "'writer'" in denial(scoped, "+b(2)")


def test_nobody_connects_without_a_grant(shared_server, client, graph):
    name, password = make_user(client, "editor")
    for kg in (None, graph, "no_such_graph"):
        stranger = shared_server.open({"kg": kg} if kg else None)
        reply = stranger.request("login", username=name, password=password)
        assert (reply["type"], reply["code"]) == ("auth_error", "access_denied")
        assert reply["message"].startswith("Access denied")
        stranger.wait_closed()


def test_whole_program_is_checked_before_any_of_it_runs(client, connect):
    user = connect(login=make_user(client, grant="writer relations a"))
    assert "'b'" in denial(user, "+a(1)\n+b(1)")
    assert "'editor'" in denial(user, "+a(1)\n+d(X) <- a(X)")
    assert client.rows("?a(X)") == []


def test_statement_after_a_switch_must_be_allowed_on_both_sides(shared_server, client, graph):
    login = make_user(client, "editor", "viewer")
    user = shared_server.connect(graph, login=login)
    own = fresh("g")
    assert denial(user, f".kg create {own}\n.clear prefix a").startswith("Permission denied")
    user.execute(f".kg create {own}")
    assert user.messages(".kg acl list") == [f"ACL entries for '{own}':\n  {login[0]}: owner"]
    assert user.messages(".kg list") == [
        "Knowledge Graphs:",
        *(f"  {name}" + " *" * (name == own) for name in sorted([graph, own])),
    ]
    assert "  Knowledge graphs: 2" in user.messages(".status")

    assert denial(user, f".kg use {graph}\n.clear prefix a").startswith("Permission denied")
    assert denial(user, ".kg use default\n?a(X)").startswith("Access denied")
    assert denial(user, ".kg create default\n.kg use default").startswith("Access denied")
    assert user.execute(f".clear prefix a\n.kg use {graph}\n?a(X)")["switched_kg"] == graph
    assert denial(user, f".kg use {own}\n.clear prefix a").startswith("Permission denied")
    user.execute(f".kg drop {own}")


def test_creating_a_graph_that_exists_grants_nothing(client, connect):
    user = connect(login=make_user(client, "editor", "viewer"))
    assert user.fails(".kg create default")["code"] == "conflict"
    assert denial(user, ".kg use default").startswith("Access denied")


def test_denial_comes_before_a_parse_error(client, connect, graph):
    login = make_user(client, grant="viewer")
    user = connect(login=login)
    assert user.fails("?a(")["code"] == "validation"
    client.execute(f".kg acl revoke {graph} {login[0]}")
    for program in ("?a(", "?a(X)", ".subscribe s ?a(X)", ".rel"):
        assert denial(user, program).startswith("Access denied")
    queries = [{"name": "q", "query": "?a("}]
    assert user.request("read", queries=queries)["code"] == "access_denied"
    assert user.request("subscribe", subscription="s", queries=queries)["code"] == "access_denied"


def test_dropped_graph_takes_its_grants_and_scoped_keys(shared_server, client, connect, graph):
    login = make_user(client, grant="owner")
    _, key = make_key(client, f"role viewer on {graph}")
    scoped = connect(api_key=key)
    client.execute(".kg use default")
    client.execute(f".kg drop {graph}")
    assert_ended(scoped)
    client.execute(f".kg create {graph}")
    assert try_login(shared_server, *login, graph)["code"] == "access_denied"
    assert try_key(shared_server, key, graph)["message"] == "Invalid API key"


def test_internal_graph_is_closed_to_admins_too(server):
    admin = server.connect()
    name, _ = make_user(admin, grant="viewer")
    for program in (
        ".kg use _internal",
        ".kg create _internal",
        ".kg drop _internal",
        ".kg acl list _internal",
        f".kg acl grant _internal {name} viewer",
        ".apikey create k role viewer on _internal",
        ".kg use _internal\n?user(A, B, C)",
    ):
        assert denial(admin, program).startswith("Access denied"), program
    assert try_key(server, server.api_key, "_internal")["code"] == "access_denied"
    assert admin.rows("?user(A, B, C)") == []
    assert admin.messages(".kg list") == ["Knowledge Graphs:", "  default *"]
    assert "_internal" not in server.http("/metrics/prometheus", server.api_key).text

    admin.execute("+marker(1)")
    replayed = server.connect(last_seq=0, epoch=admin.hello["stream_epoch"])
    assert admin.notification()["relation"] == replayed.notification()["relation"] == "marker"
