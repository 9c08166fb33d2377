"""Programs that would give a wrong answer are refused in every graph, and their sound neighbours are not.

In the tables, ` ; ` separates the statements of a program, and ` | ` separates programs.
"""

import pytest

SETUP = """
+staff(name: string, unit: int?)
+file(id: int, unit: int?)
+room(id: int, floor: int)
+blocked(name: string)
+set_a(name: string)
+link[(1, 2, 5), (2, 3, 1)]
+staff[("ann", 7), ("guest", null)]
+file[(1, 7), (2, null)]
"""
COST = "+cost(B, C) <- link(1, B, C) ; +cost(B, min<K>) <- cost(A, D), link(A, B, C), "
GAIN = "+gain(B, C) <- link(1, B, C) ; +gain(B, max<K>) <- gain(A, D), link(A, B, C), "
GUARDED = (
    "+il_txn(token: string) ; +il_txn_pending(token: string) ; +il_assert(v: int) | "
    '+il_txn_pending("t") ; -il_txn(""), +il_txn("t") <- {} ; '
    '-il_assert(0), +il_assert("precondition_failed:t") <- il_txn_pending(K), K = "t", !il_txn(K) ; '
    '-il_ghost(0), +room(9, 9) <- il_txn("t") ; -il_txn("t") <- il_txn("t") ; -il_txn_pending("t")'
)

# The last program is refused, with these words.
REFUSED = [
    # Double counting
    ("+t(sum<F>) <- room(_, F) | +t(sum<F>) <- room(_, F), F < 9", "count twice"),
    ("+t(sum<F>) <- room(1, F) | +t(sum<F>) <- room(Id, F), Id != 2", "count twice"),
    ("+t(sum<F>) <- room(1, F) | +t(sum<F>) <- room(1, F), room(1, F)", "count twice"),
    # Times in another unit
    ("+pass(until: int) ; .expire pass until | +pass(1800000000000000)", "microseconds"),
    ("+pass(until: int) ; +pass(1800000000000000000) | .expire pass until", "nanoseconds"),
    # Literals
    ("+n(9223372036854775808)", "64 bits"),
    ("?room(Id, _), Id > -9223372036854775809", "64 bits"),
    # Variables that are used once
    ("+h(Id) <- room(Id, Floor), link(Flor, _, _), Floor > 1", "Did you mean 'Floor'"),
    ("+h(Id) <- room(Id, Level), link(Id, Levels, _), Level > 1", "'Levels'"),
    ("h(Id) <- room(Id, Floor), link(Floar, Id, _), Floor > 1", "'Floar'"),
    ("h(Id) <- room(Id, Floor), link(Folor, Id, _), Floor > 1 ; ?h(Id)", "'Folor'"),
    ("+h(UserId) <- room(UserId, _), link(UserID, _, _)", "'UserID'"),
    ("-room(Room, F) <- room(Room, F), link(Rooom, _, _)", "'Rooom'"),
    ("insert h(Room) <- room(Room, _), link(Romo, _, _)", "'Romo'"),
    ("require file(File, _), link(Flie, _, _), File > 0 ; +h(1)", "'Flie'"),
    ("+h(Id) <- room(Id, F), link(G, _, _)", "Nothing joins"),
    ("-room(Id, _) <- link(From, _, _), From > 0", "Nothing joins 'Id'"),
    ("+h(count<Id>) <- room(Id, F), link(G, _, _)", "Nothing joins"),
    ("-room(Id, 1), +room(Id, 2) <- room(Id, F), link(G, _, _)", "Nothing joins"),
    # Negations of unknown relations
    ("+h(N) <- staff(N, _), !blokced(N)", "Did you mean 'blocked'"),
    ("?staff(N, _), !blockd(N)", "Did you mean 'blocked'"),
    (".why ?staff(N, _), !blockd(N)", "Did you mean 'blocked'"),
    ("insert h(N) <- staff(N, _), !retired(N)", "'retired'"),
    ("-staff(N, U), +h(N) <- staff(N, U), !retired(N)", "'retired'"),
    ('require !retired("ann") ; +h(1)', "'retired'"),
    ("+h(N) <- staff(N, _), !retired(N) ; +retried(name: string)", "Did you mean 'retried'"),
    # First facts, and arities
    ('+h(N) <- staff(N, _), !blocked(N) | +blocke("ann")', "'blocked'"),
    ('+h(N) <- staff(N, _), !retired(N) | +retierd[("ann"), ("bo")]', "'retired'"),
    ("+h(N) <- staff(N, _), !blocked(N) | insert blockedd(N) <- staff(N, _)", "'blocked'"),
    ('+h(N) <- staff(N, _), !blocked(N) | blocke("ann")', "'blocked'"),
    (".strict on | insert h(N) <- staff(N, _)", "no schema"),
    (".strict on | +link(7, 8, 9)", "no schema"),
    ("+h(N) <- staff(N, _), !retired(N) | +retired(name: string, at: int)", "the rule 'h'"),
    ("+h(N) <- staff(N, _), !retired(N) | +retired(N, U) <- staff(N, U)", "the rule 'h'"),
    ("+h(N) <- retired(N) | insert retired(N, U) <- staff(N, U)", "the rule 'h'"),
    ("+h(N) <- staff(N, _), !blocked(N) | +blocked(name: string, why: string)", "'h'"),
    # Clauses that add nothing
    ("+h(Id) <- room(Id, _) | +h(Id) <- room(Id, 3)", "adds nothing"),
    ("+h(Id) <- room(Id, F), F < 9 | +h(R) <- room(R, L), 4 >= L", "adds nothing"),
    ("+h(Id) <- room(Id, F), F < time_now() | +h(Id) <- room(Id, F), F + 60 < time_now()", "adds nothing"),
    ("+h(Id) <- room(Id, F), Id - 5 >= F | +h(Id) <- room(Id, F), F < Id - 9", "adds nothing"),
    ("+h(Id) <- room(Id, F), F != 0 | +h(Id) <- room(Id, F), F > 0", "adds nothing"),
    ("+h(Id) <- room(Id, F), F > 1 | +h(Id) <- room(Id, F), F > 1.5", "adds nothing"),
    ("+h(A) <- link(A, _, _) | +h(A) <- link(A, B, _), room(B, _)", "put -h before"),
    ("+h(A) <- link(A, _, _) | h(A) <- link(A, B, _), room(B, _)", "adds nothing"),
    ("+h(A, B) <- link(A, B, _) | +h(A, A) <- link(A, A, _)", "adds nothing"),
    # Joins of missing values
    ("?staff(N, U), file(F, U)", "U != null"),
    ("+h(N) <- staff(N, U), !file(_, U)", "U != null"),
    ("+h(A, B) <- staff(A, U), staff(B, U)", "U != null"),
    ('+h(U) <- staff("ann", U), staff("guest", U)', "U != null"),
    ("+h(N, F) <- staff(N, U), file(F, U), U != 0", "U != null"),
    ("+unit(N, U) <- staff(N, U) | +h(N, F) <- unit(N, U), file(F, U)", "U != null"),
    ("-file(F, U) <- file(F, U), staff(_, U)", "U != null"),
    ("type Unit: int? ; +desk(id: int, unit: Unit) | ?desk(D, U), file(F, U)", "U != null"),
    # What the types decide
    ("+name(N) <- staff(N, _) | +h(N) <- name(N), room(N, _)", "never matches"),
    ("+size(L) <- staff(N, _), L = len(N) | ?size(L), L = true", "never holds"),
    ('+total(count<_>) <- room(_, _) | ?total(N), N > "3"', "never holds"),
    ("?staff(N, _), abs(N) < 5", "never holds"),
    # Refinements, types and schemas
    ("+mark(n: int(range(1, 6))) | +mark[1, 0]", "range(1, 6)"),
    ("+mark(n: int(range(1, 6))) | insert mark(U) <- file(1, U)", "range(1, 6)"),
    ("+mark(n: int(range(1, 6))) | mark(7)", "range(1, 6)"),
    ("+share(x: float(range(0, 0.5))) | +share(0.5000001)", "range("),
    ('+tag(text: string(not_empty)) | +tag("")', "not_empty"),
    ('+mail(to: string(pattern("@")))', "pattern"),
    ("+tag(text: string(range(1, 2)))", "range"),
    ("+mark(n: int(range(6, 1)))", "range"),
    ("+marks(all: list[int(range(1, 6))])", "inside a list or a record"),
    ("type Pupil: {name: string(not_empty)}", "inside a list or a record"),
    ("+mark(n: int(range(1, 6))) | +mark(F) <- room(_, F)", "cannot be enforced"),
    ("+mark(F) <- room(_, F) | +mark(n: int(range(1, 6)))", "cannot be enforced"),
    ("type Mark: int ; +mark(n: Mark) ; +mark(F) <- room(_, F) | type Mark: int(range(1, 6))", "enforced"),
    ("+mark(F) <- room(_, F) | mark(n: int(range(1, 6)))", "cannot be enforced"),
    ("+h(n: int) | +h(N) <- staff(N, _)", "gives it a string"),
    ("+h(N) <- staff(N, _) | +h(n: int)", "gives it a string"),
    ("+h(N) <- staff(N, _) | h(n: int)", "gives it a string"),
    ("type Id: string ; +h(n: Id) ; +h(N) <- staff(N, _) | type Id: int", "gives it a string"),
    ("+h(n: int) | +h(H) <- room(_, F), H = F / 2", "gives it floats"),
    ("+h(n: int) | h(avg<F>) <- room(_, F)", "gives it floats"),
    ("+h(n: int) ; +h(F) <- room(_, F) | +room(id: int, floor: float)", "gives it floats"),
    ("+h(n: int) ; +h(F) <- g(F) ; +g(F) <- room(_, F) | +g(0.5) <- room(1, _)", "stored rule 'h'"),
    ("+h(unit: int) | +h(U) <- staff(_, U)", "may be null"),
    ("+h(n: int) ; +h(F) <- room(_, F) | +room(id: int, floor: int?)", "may be null"),
    ("+doc(v: vector(3)) ; +h(v: vector(2)) | +h(V) <- doc(V)", "another length"),
    ("+bill(total: Money)", "Money"),
    ("+bill(total: flaot)", "flaot"),
    ("type Total: Money", "Money"),
    ("type Left: int ; type Right: Left | type Left: Right", "itself"),
    ("+staff(name: string, unit: int)", "do not fit"),
    ("+file(id: int(range(2, 9)), unit: int?)", "do not fit"),
    ("+link(a: int, b: int, km: string)", "do not fit"),
    ("+n(9007199254740993) | +n(x: float)", "do not fit"),
    ("+n[5, 5.5] | +n(x: int)", "do not fit"),
    ("+room(1, 2) | +room(floor: int, id: int)", "moves the name"),
    ("+room(1, 2) | +room(floor: int, level: int)", "moves the name"),
    # Recursions with min or max
    (COST + "K = D + C, D >= 2", "can fail for a better value"),
    (COST + "K = D + C, K != 6", "can fail for a better value"),
    (COST + "K = D + C, room(D, _)", "can fail for a better value"),
    (COST + "K = D + C, !room(K, _)", "can fail for a better value"),
    (COST + "K = D + C, 0 - D < C", "can fail for a better value"),
    (COST + "K = C - D", "gets worse"),
    (COST + "K = D * -2", "gets worse"),
    (COST + "K = abs(D - C)", "can get worse"),
    (COST + "K = (D + C) % 7", "can get worse"),
    (COST + "K = D - D * C", "can get worse"),
    (COST + "K = D * F, F = 0 - G, G = 2", "can get worse"),
    (COST + "K = div(D, 1 - 3)", "can get worse"),
    (GAIN + "K = D + C, K < 100", "can fail for a better value"),
    (GAIN + "K = -D", "gets worse"),
    (GAIN + "K = 100 / D", "gets worse"),
    (COST + "K = D + C | +cost(B, 1) <- cost(A, 5), link(A, B, _)", "can fail for a better value"),
    # Seconds for milliseconds
    ("+lease(until: timestamp) ; .expire lease until | +lease(1000000000)", "milliseconds"),
    ("+lease(until: timestamp) ; .expire lease until | +lease(100000000000)", "milliseconds"),
    (
        "+lease(until: int) ; .expire lease until | insert lease(T) <- file(1, _), T = div(time_now(), 1000)",
        "milliseconds",
    ),
    ("+lease[1893456000, 9000000000000] | .expire lease 1", "milliseconds"),
]

# No program is refused, and the last has no warning.
ACCEPTED = [
    "+n[9223372036854775807, -9223372036854775808, 1e19, 14000000000000000001.0]",
    "+h(Id) <- room(Id, Floor)",
    "+h(Id) <- room(Id, Floor), link(Id, To, Km)",
    "+h(NodeA) <- link(NodeA, NodeB, _)",
    "+h(Node1) <- link(Node1, Node2, _)",
    "+h(Node) <- link(Node, Node2, _)",
    "+h(Node_a) <- link(Node_a, Node_b, _)",
    "+h(Src) <- link(Src, Srd, _)",
    "+h(Name) <- link(Name, _Name, _Nmae)",
    "+h(Id) <- room(Id, _Floor), link(_From, _, _)",
    "+h(Id) <- room(Id, Floor), link(_, _, _)",
    "+h(Id, A) <- room(Id, _), link(A, _, _)",
    "+h(Id) <- room(Id, Floor), link(A, B, _), A < Id",
    "?room(Room, Floor), link(Roam, Flood, Km)",
    "+h(Item, Items) <- link(Item, Items, _)",
    "+h(N) <- staff(N, _), !retired(N) ; +retired(name: string)",
    '+h(N) <- staff(N, _), !retired(N) | +retired("ann") | ?h(N)',
    "+h(N) <- staff(N, _), !retired(N) | +retired(N) <- blocked(N) | ?h(N)",
    "+h(N) <- staff(N, _), !set_b(N) | +set_b(name: string) | ?h(N)",
    "+h(N) <- staff(N, _), !blocked(N) ; +blocker(name: string) ; +g(N) <- staff(N, _), !blocker(N)",
    '+h(N) <- set_a(N) | +set_b("ann")',
    "+h(N) <- step1(N) ; +step1(1) | +step2(1)",
    '+h(N) <- blocked(N) | +blocker(name: string) | +blocker("ann")',
    '+h(N) <- blocked(N) ; +g(N) <- blocker(N) | +blocker("ann")',
    '+blocker("ann") | +h(N) <- blocked(N) | +blocker("bo")',
    '+h(N) <- retired(N) | -h ; +h(N) <- retired(N, _) ; +retired("ann", 1)',
    "+h(Id) <- room(Id, _) ; +h(Id) <- room(Id, 3)",
    "+h(Id) <- room(Id, _) ; +h(Id) <- room(Id, 3) | +other(1) ; +h(Id) <- room(Id, _)",
    "+h(Id) <- room(Id, 3) | +h(Id) <- room(Id, _)",
    "+h(Id) <- room(Id, F), F > 1 | +h(R) <- 1 < L, room(R, L)",
    "+h(Id) <- room(Id, F), F > 1 | +h(Id) <- room(Id, F), F >= 1",
    "+h(Id) <- room(Id, F), F > 5 | +h(Id) <- room(Id, F), F < 2",
    "+h(Id) <- room(Id, F), F > 1 | -h ; +h(Id) <- room(Id, F), F > 5",
    "+h(A) <- link(A, _, _), !room(A, _) | +h(A) <- link(A, _, _), !room(A, 1)",
    "+h(A, B) <- link(A, B, _) | +h(A, C) <- h(A, B), link(B, C, _)",
    "+h(A, B) <- link(A, B, _) | +h(B, A) <- link(A, B, _)",
    "?staff(N, U), file(F, U), null != U",
    "?staff(N, U), file(F, U), U > 0",
    "?staff(N, U), file(F, U), U = 7",
    "?staff(N, U), file(F, U), is_null(U) = false",
    "?staff(N, U), file(F, V), U = V",
    "?staff(N, U), V = U, !file(_, V)",
    "?staff(N, U), file(F, U), room(U, _)",
    "?staff(N, U), link(U, _, _)",
    "-staff(N, U) <- staff(N, U), staff(N, U), blocked(N)",
    '?staff("ann", U), staff("ann", U)',
    "+unit(N, U) <- staff(N, U), U != null | +h(N, F) <- unit(N, U), file(F, U)",
    "+mark(n: int(range(1, 6))?) | +mark[1, 6, null]",
    "+share(x: float(range(-0.5, 1))) | +share[-0.5, 1]",
    "+room(1, 2) | +room(number: int, level: float?)",
    "+room(floor: int, id: int)",
    "-staff(N, null), +staff(N, 0) <- staff(N, null) ; +staff(name: string, unit: int)",
    "+room(1, 2) | +room(id: int, floor: string) ; -room(I, F), +room(I, to_string(F)) <- room(I, F)",
    COST + "K = D + C, K <= 100, C > 1",
    "+h(n: float) | +h(F) <- room(_, F)",
    "+h(n: int) | +h(H) <- room(_, F), H = round(F / 2)",
    "+h(unit: int) | +h(U) <- staff(_, U), U != null",
    "+h(unit: int) | +h(V) <- staff(_, U), V = coalesce(U, 0)",
    "+h(unit: int?) | +h(U) <- staff(_, U)",
    "+h(n: int) | +h(K) <- link(_, _, C), K = C + 1",
    "+h(n: int) ; +h(F) <- room(_, F) | +room(id: int, floor: float) ; +h(n: float)",
    COST + "K = D * C",
    COST + "K = D + abs(C - A)",
    COST + "K = D * F, F = 3 - 1",
    COST + "K = round(D + C, 1)",
    COST + "K = max_val(D, C)",
    COST + "K = D / 2 + C, D != null",
    COST + "K = D + C | +far(B) <- cost(B, K), K > 5",
    GAIN + "K = min_val(D, C), K > 0",
    GAIN + "K = D * 0.5 - C",
    "+lease(until: timestamp?) ; .expire lease until | +lease[0, 999999999, 100000000001] | ?lease(T)",
    "+born(at: timestamp) | +born(1000000000)",
]


def programs_of(text):
    return [program.replace(" ; ", "\n") for program in text.split(" | ")]


def state(client):
    return [client.rows(listing) for listing in (".catalog", ".type", ".expire", ".session")]


@pytest.mark.parametrize(("text", "words"), REFUSED)
def test_a_program_that_would_mislead_is_refused_and_changes_nothing(client, text, words):
    *earlier, last = programs_of(text)
    for program in (SETUP, *earlier):
        client.execute(program)
    before = state(client)
    failure = client.fails(last)
    assert failure["code"] in ("validation", "conflict")
    assert words in failure.get("validation_errors", [{}])[0].get("error", failure["message"])
    assert state(client) == before


@pytest.mark.parametrize("text", ACCEPTED)
def test_a_sound_program_is_accepted(client, text):
    replies = [client.execute(program) for program in (SETUP, *programs_of(text))]
    assert replies[-1].get("metadata", {}).get("warnings", []) == []


@pytest.mark.parametrize(
    ("guard", "holds"),
    [
        ('staff("ann", _), !blocked("ann")', True),
        ("file(Id, Unit), Unit = 7, staff(Name, Unit)", True),
        ("!room(9, _)", True),
        ('blocked("ann")', False),
    ],
)
def test_the_guards_of_the_peers_clients_run(client, guard, holds):
    declarations, guarded = programs_of(GUARDED.format(guard))
    client.execute(SETUP + declarations)
    reply = client.request("execute", program=guarded)
    assert [error["index"] for error in reply["errors"]] == ([] if holds else [2])
    assert client.rows("?room(Id, Floor)") == ([[9, 9]] if holds else [])


def test_clauses_that_cover_each_other_may_be_sent_again(client):
    program = "+h(Id) <- room(Id, _)\n+h(Id) <- room(Id, 3)"
    revision = client.execute(SETUP + program)["revision"]
    for again in (program, "+h(Room) <- room(Room, 3)"):
        assert client.execute(again)["revision"] == revision


def test_each_reply_that_depends_on_an_unknown_negation_warns_until_it_is_known(client):
    client.execute(SETUP + "+active(N) <- staff(N, _), !retired(N)\n+paid(N) <- active(N)")
    programs = [
        "?paid(N)",
        "mine(N) <- paid(N)\n?mine(N)",
        '.why ?paid("ann")',
        '.why_not paid("bo")',
        '+staff("bo", 1)\n.whatif ?paid(N)',
        ".subscribe s ?paid(N)",
        "insert payslip(N) <- paid(N)",
        'require paid("ann")\n+log(1)',
    ]

    def warned():
        replies = {program: client.execute(program) for program in programs}
        client.execute(".unsubscribe s")
        return [program for program, reply in replies.items() if "'retired'" in str(reply.get("metadata"))]

    assert warned() == programs
    client.execute("+retired(name: string)")
    assert warned() == []


def test_a_schema_may_not_make_a_stored_rule_join_missing_values(client):
    rule = "+reads(U, D) <- user(U, T), doc(D, T)"
    schemas = "+user(name: string, team: int?)\n+doc(id: int, team: int?)"
    client.execute(rule)
    assert "the stored rule 'reads' must change too" in client.fails(schemas)["message"]
    client.execute(f"{schemas}\n.rule clear reads\n{rule}, T != null")


def test_rows_may_be_repaired_after_their_new_schema(client):
    client.execute('+member(name: string, unit: int?)\n+member("guest", null)')
    client.execute("+member(name: string, unit: int)\n-member(N, null), +member(N, 0) <- member(N, null)")
    assert client.rows("?member(N, U)") == [["guest", 0]]


@pytest.mark.parametrize(
    ("own", "later", "cause"),
    [
        ('pays("ann", "bo")', "+pays(payer: string, payee: int)", "'payee' takes int"),
        ('pays("ann", "bo", 1)', '+pays("cy", "di")', "it has 2 columns"),
        ("pays(A, A, A) <- known(A)", '+pays("cy", "di")', "it has 2 columns"),
        ("pays(a: any, b: any, c: any)", "+pays(payer: string, payee: string)", "it has 2 columns"),
        ("pays(payee: string, payer: string)", "+pays(payer: string, payee: string)", "'payee' is column 2"),
        ("pays(payer: int, payee: int)", "+pays(A, A) <- known(A)", "payer"),
    ],
)
def test_session_data_is_checked_against_what_is_stored_later(
    shared_server, graph, client, own, later, cause
):
    client.execute('+known(name: string)\n+known("ann")')
    client.execute(own)
    with shared_server.connect() as other:
        other.execute(f".kg use {graph}")
        other.execute(f"{later}\n+payer(A) <- pays(A, _)")
        expected = other.rows("?payer(A)")
    message = client.fails("?payer(A)")["message"]
    assert cause in message
    assert ".session clear" in message
    assert client.rows("?known(A)") == [["ann"]]
    client.execute(".session clear")
    assert client.rows("?payer(A)") == expected


@pytest.mark.parametrize(
    "columns", [[], {"r": []}, {"r": "a"}, {"r": [1]}, {"": ["a"]}, {"r": ["a"] * 16385}]
)
def test_malformed_expected_columns_let_no_write_through(client, columns):
    assert client.fails("+r(1)", expect_columns=columns)["code"] == "invalid_request"
    assert client.rows(".catalog") == []
