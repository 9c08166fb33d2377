"""What can hardly be meant is refused. What may be gets a warning, and in a strict graph an error."""

import pytest

from kit import ROOT
from kit.client import named_queries

SETUP = """
+allow(user: string, resource: int)
+denied(user: string, resource: int)
+price(resource: int, amount: float)
+ticket(id: int, closed: timestamp?)
+loose(value: any)
+allow("ann", 1)
+loose(1)
"""

WARNED = [
    ("can(U) <- alow(U, _)\n?can(U)", "Did you mean 'allow'?"),
    ("can(U) <- alow(U, _)\n+loose(2)", "Did you mean 'allow'?"),
    ("+few(U) <- allow(U, _), limit(1)", "a rule keeps its best rows with top_k"),
    ("insert loose(R) <- prise(R, _)", "Did you mean 'price'?"),
    ("?alow(U, R)", "Did you mean 'allow'?"),
    ("+h(X) <- alow(X, _)\n.whatif ?h(X)", "Did you mean 'allow'?"),
    ('?allow(U, _), contains(U, "a")', "write contains(...) = true"),
    ("?allow(U, _), upper(U, Loud)", "write X = upper(...)"),
    ("+loose(R) <- allow(_, R)", "'loose' holds stored facts"),
    ("+can(U) <- allow(U, _), !barred(U)", "Unknown relation 'barred' is empty"),
    (".subscribe s ?allow(U, _), !barred(U)", "Unknown relation 'barred' is empty"),
    ("?allow(_, R), Half = R // 2", "div("),
    ("+half(H) <- allow(_, R), H = (R + 1) //2", "div("),
]

REFUSED = [
    (
        "+can(U, R) <- allow(U, R), !denyed(U, R)",
        "Unknown relation 'denyed' is empty, so its negation would let everything through. "
        "Did you mean 'denied'?",
    ),
    ("can(U) <- allow(U, _), !denyed(U, _)", "declare it with a schema (line 1, column 25)"),
    ("-allow(U, R) <- !kep(R)", "Unknown relation 'kep' is empty"),
    ("-lose(X), +loose(X) <- loose(X)", "Did you mean 'loose'?"),
    ('-alow("ann", 1)', "Did you mean 'allow'?"),
    ('-allow("ann")', "it has 2 columns, not 1"),
    (
        '-allow[("bob", 1), ("ann", "1")]',
        "Column 'resource' of 'allow' has the type int, and never matches a string",
    ),
    ("+h(X) <- later(X)\n+later(a: int, b: int)", "No row of 'later' can match: it has 2 columns, not 1"),
    (".subscribe s ?allow(U, R), !denyed(U, R)", "Did you mean 'denied'?"),
    (
        '?allow(U, _), regex_match(U, "(a") = true',
        "This pattern is invalid, so regex_match gives null: missing )",
    ),
    ("+h(U) <- allow(U, R), !denied(R, U)", "never matches R, which is an int"),
    ("?allow(1, R)", "has the type string, and never matches an int"),
    ("?allow(null, R)", "never matches null"),
    ('?ticket(_, C), C < "2024-01-01"', "never holds: it compares an int with a string"),
    ('?loose(X), starts_with(X, "a") = "true"', "it compares a bool with a string"),
    ("?loose(X), X / 0 = null", "is_null tests for it"),
]

SOUND = [
    "+h(X) <- later(X)\n+later(n: int)\n+later(1)",
    "+h(U) <- allow(U, R), price(_, R)",
    "?allow(_, R), price(_, A), R != A",
    "?allow(_, R), H = G, G = R / 2, !ticket(H, _)",
    "?allow(_, R), Twice = R * 2 // 2 for each",
    "+even(X) <- odd(X)\n+odd(X) <- even(X)",
    "+h(X) <- nothing(X)\n-h",
    "h(X) <- g(X)\ng(1)\n?h(X)",
    "+contains(a: int, b: int)\n+contains(1, 2)\n?contains(A, B)",
    "-loose(1)\n+loose(R) <- allow(_, R)",
    "?price(R, 5), allow(_, R * 1.0), R = 1.0",
    "?price(R, A), A > R, A = R * 2, F = to_float(R), price(_, F)",
    "?ticket(I, null), ticket(J, C), C = I, J != null, coalesce(C, 0) < 5",
    "?loose(X), allow(X, _), loose(Y), allow(_, Y)",
    '-allow("bob", 7)\n-price(1, 5)\n-ticket(1, null)\n-nothing[]',
    '+allow(user: string, resource: string)\n-allow("ann", 1)',
]


def warnings(reply):
    return reply.get("metadata", {}).get("warnings", [])


@pytest.mark.parametrize(("program", "finding"), WARNED)
def test_a_mistake_is_a_warning(client, program, finding):
    client.execute(SETUP)
    assert finding in warnings(client.execute(program))[0]


@pytest.mark.parametrize(
    ("mode", "mistakes", "start"),
    [("on", WARNED, "Refused in a strict graph: "), ("on", REFUSED, ""), ("off", REFUSED, "")],
    ids=["warned of, but strict", "strict", "not strict"],
)
def test_a_refused_mistake_changes_nothing(client, mode, mistakes, start):
    client.execute(f"{SETUP}.strict {mode}")
    listings = (".rel", ".rule", ".session", "?allow(U, R)", "?loose(X)")
    before = [client.rows(listing) for listing in listings]
    for program, finding in mistakes:
        failure = client.fails(program)
        assert failure["code"] == "validation", program
        assert failure["message"].startswith(start), program
        assert finding in failure["message"], program
        assert [client.rows(listing) for listing in listings] == before, program


@pytest.mark.parametrize("program", SOUND)
def test_what_is_sound_passes_in_a_strict_graph(client, program):
    client.execute(f"{SETUP}.strict on")
    assert warnings(client.execute(program)) == []


def test_a_program_is_judged_by_the_mode_that_it_ends_in(client):
    failure = client.fails("+a(n: int)\n+h(X) <- nothing(X)\n.strict on")
    assert failure["index"] == 1
    assert client.messages(".strict") == ["Strict mode is off."]
    client.execute(".strict on")
    assert len(warnings(client.execute("+h(X) <- nothing(X)\n.strict off"))) == 1


def test_a_refused_session_rule_leaves_the_query_unanswered(client):
    client.execute(".strict on\n+doc(id: int)\n+doc(1)")
    reply = client.request("execute", program="a(X) <- doc(X)\nopen(X) <- a(X), !secrt(X)\n?open(X)")
    assert (reply["columns"], [error["index"] for error in reply["errors"]]) == (["message"], [1])


def test_a_change_under_stored_rules_warns_of_them(client):
    client.execute('+gone(1)\n+h(X) <- gone(X)\n+g(X) <- typed(X), X = "a"\n+f(X) <- absent(X)')
    assert warnings(client.execute("+typed(x: int)")) == [
        "The test X = \"a\" never holds: it compares an int with a string (in the stored rule 'g')"
    ]
    assert len(warnings(client.execute(".strict on"))) == 2
    assert warnings(client.execute(".rel drop gone")) == [
        "Unknown relation 'gone' is empty (in the stored rule 'h')"
    ]
    assert warnings(client.execute("+other(x: int)\n.strict on")) == []


def test_warnings_of_writes_and_of_a_long_query_come_together_once_each(client):
    client.execute(f"+n{list(range(300))}")
    reply = client.execute("+h(X) <- n(X), !aaa(X), !aaa(X + 1)\n?n(X), n(Y), X + Y < 0, !bbb(X), !aaa(X)")
    assert warnings(reply) == [
        "Unknown relation 'aaa' is empty (line 1, column 17)",
        "Unknown relation 'bbb' is empty.",
    ]
    assert len(warnings(client.execute("\n".join(f"+g(X) <- unknown{i}(X)" for i in range(50))))) == 20


@pytest.mark.parametrize(("kind", "fields"), [("read", {}), ("subscribe", {"subscription": "s"})])
def test_a_snapshot_carries_warnings(client, kind, fields):
    queries = named_queries({"fine": "?doc(X)", "wrong": "?docs(X)"})
    client.execute("+doc(1)")
    reply = client.request(kind, queries=queries, **fields)
    assert warnings(reply) == ["Unknown relation 'docs' is empty. Did you mean 'doc'?"]
    client.execute(".strict on")
    reply = client.request(kind, queries=queries, **dict.fromkeys(fields, "t"))
    assert reply["code"] == "validation"
    assert "'wrong'" in reply["message"]


@pytest.mark.parametrize("mode", ["on", "off"])
def test_a_float_column_holds_floats(server, mode):
    client = server.connect()
    client.execute(f"+p(id: int, amount: float?)\n+p[(1, 1), (2, 2)]\n.strict {mode}")
    server.restart()
    client = server.connect()

    def amounts(program):
        return [repr(amount) for _, amount in client.rows(f"{program}\n?p(I:asc, A)")]

    assert amounts("+p[(3, 3), (3, 3.0), (4, null)]") == ["1.0", "2.0", "3.0", "None"]
    assert amounts("-p[(1, 1), (3, 3), (4, null)]") == ["2.0"]
    assert amounts("-p(I, A), +p(I, A) <- p(I, A)") == ["2.0"]
    assert amounts("p(5, 5)") == ["2.0", "5.0"]
    assert amounts("-p(2, 2), +p(2, 7) <- p(2, _)") == ["7.0"]
    assert amounts(".key p(amount)\n+p(8, 7)") == ["7.0"]
    assert amounts(".strict off\n+p(9, 9)") == ["7.0", "9.0"]


def test_a_restricted_key_learns_nothing_from_strictness(client, connect, graph):
    client.execute(f"{SETUP}.strict on")
    [(_, key, _)] = client.rows(f".apikey create {graph} on {graph} reads alow(_, _), allow(_, _)")
    for query in ("?alow(U, R)", "?allow(1, R)"):
        reply = connect(api_key=key).execute(query)
        assert (reply["rows"], warnings(reply)) == ([], [])


@pytest.mark.parametrize(
    ("program", "finding"),
    [
        ("+number(S) <- word(S)", "has the type int, but this clause gives it a string"),
        ("?word(S), !is_null(S)", "is_null(...) = false"),
    ],
)
def test_heads_and_negated_functions_are_found_with_no_rows(client, program, finding):
    client.execute(".strict on\n+word(text: string)\n+number(n: int)\n+amount(n: float)")
    assert finding in client.fails(program)["message"]
    client.execute("insert amount(N), fresh(S) <- number(N), word(S)\n+number(len(S)) <- word(S)")


@pytest.mark.parametrize(
    ("program", "finding"),
    [("insert number(S) <- word(S)", "takes int"), ("insert number(1, 2) <- word(_)", "Arity mismatch")],
)
def test_the_targets_of_a_write_are_checked_for_the_rows_that_it_makes(client, program, finding):
    client.execute(".strict on\n+word(text: string)\n+number(n: int)")
    assert warnings(client.execute(program)) == []
    client.execute('+word("a")')
    assert finding in client.fails(program)["message"]


def test_a_write_compiles_only_so_many_patterns_to_check_them(client):
    def program(count):
        tests = "".join(f'regex_match(S, "{letter * 4000}") = true, ' for letter in "abcde"[:count])
        return f'+word("a")\n+hit(S) <- word(S), {tests}regex_match(S, "(") = true'

    assert "This pattern is invalid" in client.fails(program(3))["message"]
    assert warnings(client.execute(program(5))) == []


def test_a_strict_graph_takes_a_migration_whose_writes_met_the_former_schema(client):
    client.execute(".strict on\n+item(id: int, size: int)\n+kept(id: int, size: string)\n+item(1, 5)")
    client.execute(
        "insert kept(Id, to_string(Size)) <- item(Id, Size), Size > 3\n"
        "-item(Id, 5) <- item(Id, 5)\n"
        "-item(2, 7)\n"
        "+item(id: int, size: string)\n"
        "insert item(Id, Size) <- kept(Id, Size)"
    )
    assert client.execute("?item(Id, Size)")["rows"] == [[1, "5"]]
    late = "+item(id: int, size: string)\n-item(Id, 5) <- item(Id, 5)"
    assert "has the type string" in client.fails(late)["message"]


SHIPPED = [*ROOT.glob("examples/*/pack.iql"), *ROOT.glob("console/src/pages/examples/*.iql")]


@pytest.mark.parametrize(
    "path", sorted([*SHIPPED, *ROOT.glob("packs/*")]), ids=lambda path: str(path.relative_to(ROOT))
)
def test_the_examples_and_packs_give_no_warning(client, path):
    program = f".ontology install {path}" if path.is_dir() else path.read_text(encoding="utf-8")
    assert warnings(client.execute(program)) == []
    assert client.rows(".catalog")
    assert warnings(client.execute(".strict off")) + warnings(client.execute(".strict on")) == []
