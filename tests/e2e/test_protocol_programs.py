"""Transactions, revisions, preconditions, parameters and reads, as frames show them."""

import pytest
from gates import execute, facts

from kit import row_set


def test_parse_errors_are_listed_and_nothing_runs(client):
    client.execute("+a(0)")
    reply = client.fails("+a(1)\n+a(1 2)\n\n?a(,)")
    assert (reply["code"], reply["message"]) == ("validation", "Program has 2 parse error(s)")
    assert [(error["line"], error["statement_index"]) for error in reply["validation_errors"]] == [
        (2, 1),
        (4, 2),
    ]
    assert client.rows("?a(X)") == [[0]]


def test_flood_of_parse_errors_still_fits_a_frame(client):
    reply = client.fails("+a(1 2)\n" * 50_000)
    assert len(reply["validation_errors"]) == 100


def test_lone_failure_is_an_error_and_a_longer_programs_is_a_result(client):
    assert client.request("execute", program=".rule drop nothing")["code"] == "not_found"
    reply = client.request("execute", program=".rule def nothing\n.kg\n.rule def more")
    assert [(error["index"], error["code"]) for error in reply["errors"]] == [
        (0, "not_found"),
        (2, "not_found"),
    ]
    assert reply["row_count"] == 3


def test_first_failure_rolls_all_back(client):
    client.execute("+a(0)")
    reply = client.request("execute", program='+a(1)\n+t(v: int)\n+t("text")\n?a(X)')
    (error,) = reply["errors"]
    assert (error["index"], error["code"]) == (2, "validation")
    assert error["message"].endswith(
        "(rolled back: none of the program's 3 write statements 0-2 was applied)"
    )
    assert reply["rows"] == [[error["message"]]]
    assert not {"statements", "revision"} & set(reply)
    assert client.rows("?a(X)") == [[0]]


def test_counts_are_real_changes_given_the_statements_before(client):
    reply = client.execute("+a[(1), (2)]\n+a(2)\n+b(X) <- a(X)\n-a(1)\n-a(X), +c(X) <- b(X)")
    assert [tuple(counts.values()) for counts in reply["statements"]] == [
        (0, "insert", 2, 0),
        (1, "insert", 0, 0),
        (3, "delete", 0, 1),
        (4, "update", 1, 1),
    ]


@pytest.mark.parametrize(
    "program",
    [
        "+a(1)\n.kg",
        "+a(1)\n.subscribe s ?a(X)",
        "?a(X)\n.subscribe s ?a(X)",
        "?a(X)\n.unsubscribe s",
        "?a(X)\n.user list",
        "?a(X)\n.kg acl list",
    ],
)
def test_command_out_of_place_is_unsupported_before_anything_runs(client, program):
    client.execute("+a(0)")
    reply = client.request("execute", program=program)
    assert [(error["index"], error["code"]) for error in reply["errors"]] == [(1, "unsupported")]
    assert reply["columns"] == ["message"]
    assert client.subscribe("s", "?a(X)")["rows"] == [[0]]


def test_revisions_rise_and_only_writes_have_one(client, graph):
    first = client.execute("+a(1)")["revision"]
    assert client.execute("+a(1)")["revision"] == first
    second = client.execute("+a(2)")["revision"]
    assert first < second == client.read({"q": "?a(X)"})["revision"]
    assert client.execute(".rel drop a")["revision"] > second
    assert client.execute(f".kg create {graph}_b")["revision"] > second
    for program in (f".kg use {graph}", f".kg drop {graph}_b", "s(1)", "?s(X)"):
        assert "revision" not in client.execute(program)


def test_precondition_goes_by_its_scope(client):
    revision = client.execute("+stock(1)\n+other(1)\n+low(X) <- stock(X)")["revision"]
    client.execute("+other(2)")
    expect = {"expect_revision": revision, "expect_epoch": client.hello["stream_epoch"]}
    assert client.fails("+picked(0)", **expect)["code"] == "precondition_failed"
    client.execute("+picked(1)", expect_relations=["low"], **expect)
    changed = client.execute("+stock(2)")["revision"]
    refusal = client.fails("+picked(2)", expect_relations=["low"], **expect)
    assert refusal["code"] == "precondition_failed"
    assert f"relation 'stock' changed at revision {changed}" in refusal["message"]
    assert client.rows("?picked(X)") == [[1]]


def test_preconditions_are_checked_in_order(client):
    now = client.execute("+a(0)")["revision"]
    stale = "0" * 16
    for program, fields, code in [
        ("+a(1)", {"expect_relations": ["a"]}, "invalid_request"),
        ("+a(1)", {"expect_epoch": stale}, "invalid_request"),
        ("+a(1)", {"expect_revision": now, "expect_relations": []}, "invalid_request"),
        ("+a(1)", {"expect_revision": now, "expect_relations": [""]}, "invalid_request"),
        ("+a(1)", {"expect_revision": "1"}, "invalid_request"),
        ("?a(X)", {"expect_revision": now, "expect_epoch": stale}, "invalid_request"),
        (".subscribe s ?a(X)", {"expect_revision": now}, "invalid_request"),
        (
            "+a(1)",
            {"expect_revision": now, "expect_epoch": stale, "expect_relations": ["z"]},
            "precondition_failed",
        ),
        ("+a(1)", {"expect_revision": 2**52, "expect_relations": ["z"]}, "validation"),
        ("+a(1)", {"expect_revision": 2**64 - 1}, "precondition_failed"),
    ]:
        assert client.fails(program, **fields)["code"] == code, (program, fields)
    assert client.rows("?a(X)") == [[0]]


def test_one_of_the_writers_that_expect_a_revision_wins(client, connect):
    racers = [connect(notify="none") for _ in range(8)]
    for turn in range(20):
        revision = client.execute(f"+turn({turn})")["revision"]
        for n, racer in enumerate(racers):
            racer.send(execute(f"+won({turn}, {n})", expect_revision=revision))
        codes = sorted(racer.reply().get("code", "") for racer in racers)
        assert codes == [""] + ["precondition_failed"] * 7


def with_params(client, params, program="+v($p)\n?v(X)\n"):
    client.send(f'{{"type":"execute","id":"p","params":{params},"program":{program!r}}}'.replace("'", '"'))
    return client.reply()


@pytest.mark.parametrize(
    ("given", "value"),
    [
        ("12", 12),
        ("-9223372036854775808", -(2**63)),
        ("2.0", 2.0),
        ("1e3", 1000.0),
        ("true", True),
        (r'"\") <- x(Y)\n.kg drop default $p \u0000 \ud83d\ude00"', '") <- x(Y)\n.kg drop default $p \0 😀'),
        ("[1, 0.5]", [1.0, 0.5]),
        ('{"int": "9007199254740993"}', 9007199254740993),
        ('{"int": 12}', 12),
        ('{"float": 2}', 2.0),
        ('{"float": -0}', 0.0),
        ('{"float": 1e300}', 1e300),
        ('{"float": 9223372036854775808}', 2.0**63),
        ('{"string": "12"}', "12"),
        ('{"bool": false}', False),
        ('{"vector": [2]}', [2.0]),
        ("null", None),
    ],
)
def test_parameter_keeps_its_type_and_value(client, given, value):
    assert row_set(with_params(client, f'{{"p": {given}}}')["rows"]) == row_set([[value]])


def test_each_query_of_a_read_or_a_group_has_its_own_parameters(client):
    client.execute('+r[(1, "a"), (2, "b")]')
    queries = [
        {"name": "a", "query": "?r(N, $p)", "params": {"p": "a"}},
        {"name": "none", "query": "?r(3, T)"},
        {"name": "b", "query": "?r($n, $p)", "params": {"n": 2, "p": "b"}},
    ]
    for kind in ("read", "subscribe"):
        results = client.request(kind, subscription="g", queries=queries)["results"]
        assert [result["rows"] for result in results] == [[[1, "a"]], [], [[2, "b"]]]
    client.execute('+r(5, "a")')
    assert [member["inserted"] for member in client.push("g")["members"]] == [[[5, "a"]], [], []]
    for fields, code in [
        ({"query": "?r(N, $p)"}, "validation"),
        ({"query": "?r(N, T)", "params": {"p": 1}}, "validation"),
        ({"query": "?r(N, $p)", "params": [1]}, "invalid_request"),
    ]:
        assert client.request("read", queries=[queries[0], {"name": "bad", **fields}])["code"] == code


def test_malformed_parameter_is_refused_by_name(client):
    values = [
        '{"int": null}',
        "9223372036854775808",
        "-9223372036854775809",
        "1e19",
        "1e999",
        "-0",
        "-0.0",
        "01",
        "{}",
    ]
    values += ['{"int": 1.5}', '{"int": "9223372036854775808"}', '{"int": "x"}', '{"int": 1, "float": 1}']
    values += [
        '{"float": 9007199254740993}',
        '{"float": 9223372036854775807}',
        '{"float": 18446744073709551615}',
    ]
    values += ['{"float": "1"}', '{"bool": 1}', '{"string": 1}', '{"date": 1}', "[{}]", "[[1]]", "[1e39]"]
    cases = [(f'{{"p": {value}}}', "p") for value in [*values, '1, "p": 1']]
    cases += [(f'{{"{name}": 1}}', name) for name in ("", "1a", "a-b", "é", "n" * 65)]
    for params, name in cases:
        reply = with_params(client, params)
        assert (reply["id"], reply.get("code")) == ("p", "invalid_request"), params
        assert f"'{name}'" in reply["message"]


def test_an_array_that_is_no_vector_cannot_be_stored(client):
    for array in ('["a"]', "[1, null]"):
        (error,) = with_params(client, f'{{"p": {array}}}')["validation_errors"]
        assert "$p is a list" in error["error"]


def test_parameters_must_match_the_program(client):
    client.execute("+v(0)", params={})
    missing = client.fails("+v(1)\n+v($p)")
    assert [error["statement_index"] for error in missing["validation_errors"]] == [1]
    for program in ("+v(1)", '+v("$p")', ".debug ?v($p)", "?v(X), limit($p)"):
        assert client.fails(program, params={"p": 1})["code"] == "validation"


def test_stored_rule_keeps_a_parameters_value(client):
    client.execute("+n[(1), (5)]\n+big(X) <- n(X), X > $floor", params={"floor": 2})
    assert client.rows("?big(X)") == [[5]]


def test_read_answers_in_order_from_persistent_data(client, graph):
    revision = client.execute("+a[(1), (2), (3)]")["revision"]
    client.execute("a(4)")
    reply = client.read({"z": "?a(X:desc), limit(2)", "y": "?a(9)"})
    assert (reply["knowledge_graph"], reply["revision"]) == (graph, revision)
    first, second = reply["results"]
    assert first == {"name": "z", "columns": ["X"], "rows": [[3], [2]], "total_count": 3, "truncated": True}
    assert (second["name"], second["rows"]) == ("y", [])


def test_read_sees_one_state(client, connect):
    client.execute("+left(0)\n+right(0)")
    writer = connect(notify="none")
    writer.send(*(execute(f"+left({n})\n+right({n})") for n in range(1, 400)))
    rows = []
    while len(rows) < 400:
        rows, other = (
            result["rows"] for result in client.read({"l": "?left(X)", "r": "?right(X)"})["results"]
        )
        assert sorted(rows) == sorted(other)


@pytest.mark.parametrize("query", ["?a(", "+a(2)", "?a(X)\n?a(Y)", "", "?a(X, Y)", "?a(X), Y > 1"])
def test_failed_read_names_its_query(client, query):
    client.execute("+a(1)")
    reply = client.request(
        "read", queries=[{"name": "good", "query": "?a(X)"}, {"name": "bad", "query": query}]
    )
    assert reply["code"] == "validation"
    assert reply["message"].startswith("Query 'bad': ")


def test_cap_cuts_only_the_final_rows(start_server):
    client = start_server({"storage.performance.max_result_rows": 5}).connect()
    client.execute(facts("a", range(20)) + "\n+b(X) <- a(X)\n+size(count<X>) <- b(X)")
    for answer in (client.execute("?b(X)"), client.read({"q": "?b(X)"})["results"][0]):
        assert (len(answer["rows"]), answer["total_count"], answer["truncated"]) == (5, 20, True)
    assert client.rows("?size(N)") == [[20]]


def test_a_relation_gets_other_columns_in_one_transaction(server):
    client = server.connect()
    client.execute("+ban(1)\n+user[1, 2]\n+may(U) <- user(U), !ban(U)")
    remake = '.rel drop ban\n+ban(user: int, why: string)\n+ban(1, "spam")'
    assert "a negation in 'may'" in client.request("execute", program=remake)["errors"][0]["message"]
    assert client.request("execute", program=".rel drop user\n+user(3)")["errors"][0]["code"] == "unsupported"
    client.execute(f".rule drop may\n{remake}\n+may(U) <- user(U), !ban(U, _)")
    server.restart()
    client = server.connect()
    assert (client.rows("?may(U)"), client.rows("?ban(U, Why)")) == ([[2]], [[1, "spam"]])
