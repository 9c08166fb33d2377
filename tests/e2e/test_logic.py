"""What SQLite cannot check of query heads and everyday logic: names, order, writes, proofs and refusals."""

import pytest

from kit import Agent
from kit.proofs import outline

TASKS = """
+task(id: int, state: string, due: int?)
+task[(1, "new", 30), (2, "open", null), (3, "done", 10), (4, "open", 10)]
+owner(task: int, name: string)
+owner[(1, "ann"), (2, "bo"), (2, "cy")]
"""


@pytest.fixture
def client(client):
    client.execute(TASKS)
    return client


def reason(client, program, **fields):
    error = client.fails(program, **fields)
    return error["validation_errors"][0]["error"] if "validation_errors" in error else error["message"]


def test_a_head_names_and_sorts_its_columns(client):
    reply = client.execute("?(count<I>:desc, S:desc) <- task(I, S, _), limit(2)")
    assert (reply["rows"], reply["total_count"]) == ([[2, "open"], [1, "new"]], 3)
    assert client.execute("?(D, I, S) <- task(I, S, D)")["columns"] == ["D", "I", "S"]
    assert client.rows("?(I:desc, D:asc) <- task(I, _, D), limit(2)") == [[4, 10], [3, 10]]
    assert client.rows("?(D, I) <- task(I:desc, _, D:asc), limit(2)") == [[10, 4], [10, 3]]
    columns = ["upper(S)", "count<I>", "count<_>", "percentile<90, D>"]
    assert client.execute(f"?({', '.join(columns)}) <- task(I, S, D)")["columns"] == columns


def test_a_variable_of_one_branch_is_no_column(client):
    reply = client.execute('?task{id: I:asc}, (owner(I, N), N > "b" or I = 4)')
    assert (reply["columns"], reply["rows"]) == (["I"], [[2], [4]])


def test_a_cursor_pages_through_nulls(client):
    page = "?(D:asc, I:asc) <- task(I, _, D), (D, I) > ($due, $id), limit(1)"
    rows = [[None, 0]]
    while more := client.rows(page, params=dict(zip(["due", "id"], rows[-1], strict=True))):
        rows += more
    assert rows[1:] == [[None, 2], [10, 3], [10, 4], [30, 1]]


def test_a_list_parameter_keeps_its_values_exact(client):
    big = 2**53 + 1
    client.execute(f'+n[{big - 1}, {big}, 16777217, 0.1, "a\\n\\u00e9", true, null]')
    for items in ([big], [16777217], [0.1], ["a\né"], [True], [None], []):
        assert client.rows("?n(X), X in $items", params={"items": items}) == [[item] for item in items]
    client.execute("+chosen(X) <- n(X), X in $items", params={"items": [big, '") or n(X', "\n@n 0 a"]})
    assert client.rows("?chosen(X)") == [[big]]
    many = list(range(-5000, 3))
    assert client.rows("?task{id: I:asc}, I in $items", params={"items": many}) == [[1], [2]]
    assert client.rows(f"?task{{id: I:asc}}, I not in ({str(many)[1:-1]})") == [[3], [4]]


def test_a_list_parameter_is_only_a_flat_array(client):
    assert "is no list" in reason(client, "?task{id: I}, I in $x", params={"x": "[1]"})
    assert "can only follow 'in'" in reason(client, "?task{state: $x}", params={"x": ["new"]})
    assert client.fails("?task{id: I}, I in $x", params={"x": [[1]]})["code"] == "invalid_request"
    assert client.rows("?task{id: I}, I in json_items($x)", params={"x": "[1]"}) == [[1]]


def test_items_of_what_is_no_array_are_none(client):
    client.execute('+j[(1, "[[1, 2], {\\"a\\": 1}, null]"), (2, "{}"), (3, "[1,"), (4, 7), (5, null)]')
    assert client.rows("?(I, X:asc) <- j(I, J), X in json_items(J)") == [
        [1, None],
        [1, "[1,2]"],
        [1, '{"a":1}'],
    ]


def test_writes_and_guards_take_the_forms(client):
    client.execute('insert seen(I, N) <- task(I, S, _), optional owner(I, N), (S = "new" or I in (4, 9))')
    assert client.rows("?seen(I:asc, N)") == [[1, "ann"], [4, None]]
    client.execute(
        '-task(I, S, D), +task(I, S, if(D = null, 0, D + 1)) <- task(I, S, D), (S = "open" or D < 20)'
    )
    client.execute("-task(I, _, D) <- ((D, I) >= (11, 4) or I = 9)")
    assert client.rows("?(I:asc, D) <- task(I, _, D)") == [[2, 0], [3, 11]]
    client.execute("require (task{id: 9} or owner{task: 1})\n+ok(1)")
    assert client.fails("require (task{id: 9} or 1 in (2, 3))\n+ok(2)")["code"] == "precondition_failed"


def test_session_rules_take_the_forms(client):
    client.execute(
        "held(I, collect<N>) <- task{id: I, state: S}, optional owner(I, N), (S in $s or I = 1)",
        params={"s": ["open"]},
    )
    client.execute('owner{task: 4, name: "di"}')
    assert client.rows("?held(I:asc, L)") == [[1, '["ann"]'], [2, '["bo","cy"]'], [4, '["di"]']]


def test_clauses_share_the_groups_of_a_median(client):
    client.execute("+mid(median<X>) <- task(X, _, _)\n+mid(median<X>) <- owner(X, _)")
    agent = Agent(client, "?mid(M)")
    assert agent.rows == [[2]]
    client.execute('+owner[(9, "a"), (9, "b"), (9, "c"), (9, "d")]')
    agent.expect([[3]])


def test_a_clock_in_a_branch_moves_a_subscription(client):
    agent = Agent(client, '?(I) <- task(I, S, D), (S = "new" or D < time_now(), D > 100)')
    client.execute('+task(5, "open", time_now() + 30)')
    agent.expect([[1], [5]])


def test_an_optional_atom_is_guarded_as_a_negation_is(client):
    client.execute("+free(I) <- task{id: I}, optional owner(I, N), N = null")
    assert client.fails(".rel drop owner")["code"] == "conflict"
    assert "Did you mean 'owner'" in reason(client, "+idle(I) <- task{id: I}, optional ownr(I, N), N = null")
    assert client.fails("+loop(I, N) <- task{id: I}, optional loop(I, N)")["code"] == "validation"


def test_a_proof_shows_the_branch_that_holds(client):
    client.execute(
        '+busy(I, N) <- task(I, S, _), (S in ("new", "done") or owner(I, "cy")), optional owner(I, N)'
    )

    def premises(query):
        (tree,) = client.execute(f".why {query}")["proof_trees"]
        return [line.strip() for line in outline(tree)][1:]

    assert premises('?busy(2, "bo")') == [
        'fact task[2, "open", null] (edb)',
        'fact owner[2, "cy"] (edb)',
        'fact owner[2, "bo"] (edb)',
    ]
    assert premises("?busy(3, N)") == [
        'fact task[3, "done", 10] (edb)',
        'negation owner[3] {"pattern": "3, _"}',
    ]
    blockers = "\n".join(client.messages(".why_not busy(4, null)"))
    assert 'owner(4, "cy")' in blockers and '"open" in ("new", "done")' in blockers


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("?(I, N) <- task(I, _, _), (owner(I, N) or I = 3)", "in each of their branches"),
        ("?(sum<X>) <- (task(_, _, X) or owner(X, _))", "would count as one"),
        ("?(I) <- task(I, _, D:asc)", "not one of its columns"),
        ("?(I, Stat) <- task(I, State, _)", "Did you mean 'State'"),
        ("?task(I, _, _) <- owner(I, _)", "starts with its columns"),
        ("?task(I, _, D), (D, I) > (1, 2, 3)", "as many values"),
        ("?task(I, _, D), (D, I) = (1, 2)", "Rows compare only"),
        ("?task(I, _, D), (D, I) in ((1, 2))", "takes one value"),
        ("?task(I, S, _), S in (1, 2)", "never"),
        ("?task(I, _, _), X not in (1, 2)", "'X'"),
        ("?task(I, _, _), X = if(owner(I, _), 1, 0)", "write optional"),
        ("?task(I, _, _), optional !owner(I, _)", "stands before an atom"),
        ("?task(I, _, _), optional task(X, _, X)", "Put the atom in a rule"),
        ("?(percentile<101, D>) <- task(_, _, D)", "from 0 to 100"),
        ("?task(I, _, _)" + ", (I > 0 or I < 9)" * 9, "more than 256 ways"),
        ("?task(I, _, _), " + "(" * 5000 + "I > 0" + ")" * 5000, "nest"),
        ('?task(I, S, _), I > 1 and S = "new"', "joined with ','"),
        ("?task(I, S, _) AND owner(I, N)", "joined with ','"),
        ("?task(I, S, _), I = 1 or I = 2", "stand in brackets"),
        ("?task(I, S, _), (I = 1 OR I = 2)", "lower case"),
        ('?task(I, S, _), S like "n%"', "starts_with"),
        ('?task(I, S, _), S not like "n%"', "starts_with"),
        ("?task(I, _, D), D is null", "X = null"),
        ("?task(I, _, D), D IS NOT NULL", "X != null"),
        ("?task(I, _, D), D between 1 and 9", "X >= 1, X <= 9"),
        ("?task(I, _, D), D <> 1", "!="),
        ("?task(I, _, D), D < now()", "time_now()"),
        ("?task(I, _, D);", "no ';'"),
        ("?task(I, _, D) order by D", ":desc"),
        ("?task(I, _, D), X = case when D > 1 then 1 end", "if("),
        ("?(count<*>) <- task(_, _, _)", "count<_>"),
        ("?(count(I)) <- task(I, _, _)", "count<"),
        ("SELECT * FROM task", "reads like SQL"),
        ("select id from task where due > 1;", "reads like SQL"),
        ("INSERT INTO task VALUES (1)", "reads like SQL"),
        ("delete from task", "reads like SQL"),
    ],
    ids=lambda text: text[:60],
)
def test_a_mistake_is_refused_with_its_remedy(client, program, words):
    assert words in reason(client, program)


WORDS = "or in not optional if and like is median percentile collect json_items select case alter add decimal"


@pytest.mark.parametrize("word", WORDS.split())
def test_no_new_word_is_reserved(client, word):
    client.execute(f"+{word}({word}: int)\n+{word}[1, 2]\n-{word}(2)\n+{word}{{{word}: 3}}")
    client.execute(f"+kept(I) <- {word}(I), task(I, _, _), {word}(I), !{word}(7)")
    assert client.rows("?kept(I:asc)") == client.rows(f"?{word}(I:asc)") == [[1], [3]]
    assert client.rows(f"?(I:asc) <- task{{id: I}}, ({word}(I) or {word}{{{word}: I}})") == [[1], [3]]
    assert client.rows(f"?(I) <- task{{id: I}}, optional {word}(I), I = 2") == [[2]]
    client.execute(f".rel alter {word} rename {word} other\n.rel alter {word} add {word}: int?")
    assert client.rows(
        f"?task{{id: {word.capitalize()}}}, kept({word.capitalize()}), {word.capitalize()} > 1"
    ) == [[3]]


def test_equal_parts_of_two_clauses_are_asked_for_by_both(client):
    client.execute(
        "+n(a: float)\n+n(10)\n+w(1, 1, 5)\n+e(10, 10)\n+l(1)\n+p(A, B) <- e(A, B)\n"
        "+q(A, B) <- p(A, C), e(C, B)\n+p(A, B) <- q(A, C), p(C, B), w(B, _, W), W < 2"
    )
    assert client.rows("?q(A, B), n(B), (l(A) or B >= A), e(A, Next)") == [[10, 10, 10]]


def test_alternatives_do_not_change_which_tied_row_a_ranking_keeps(client):
    client.execute("+p[(1, 7), (1, 8)]\n+n[1, 2]\n+q(a: int)")
    for rest in ("", ", optional q(A)"):
        assert sorted(client.rows(f"?(top_k<2, A:desc, B>) <- p(A, _), n(B){rest}")) == [[1, 1], [1, 2]]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("-task{id: I} <- task{id: I, due: D}, D = NULL", "Write null"),
        ("?task(I, _, D), D > 2024-01-01", "parse_time"),
        ('?(date_trunc(D, "day")) <- task(_, _, D)', "unit first"),
    ],
)
def test_slips_that_would_match_every_row_or_none_are_refused(client, program, words):
    assert words in str(client.request("execute", program=program))
    assert len(client.rows("?task(I, _, _)")) > 2
