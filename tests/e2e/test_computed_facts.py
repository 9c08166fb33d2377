"""Inserts and deletes whose values are calls or arithmetic."""

import pytest

AT = {"at": "1970-01-01T00:00:02Z"}


def test_calls_and_arithmetic_are_inserted_and_deleted(client):
    client.execute('+r[(1, parse_time($at)), (1 + 1, -(2 * 3)), (3, CONCAT("a", 1 / 2))]', params=AT)
    assert client.rows("?r(K, V)") == [[1, 2000], [2, -6], [3, "a0.5"]]
    client.execute("-r(3 - 2, parse_time($at))", params=AT)
    assert client.rows("?r(K, _)") == [[2, -6], [3, "a0.5"]]


def test_computed_values_meet_schemas_keys_and_strict_floats(client):
    client.execute(".strict on\n+r(id: int, at: timestamp, amount: float)\n.key r(id) version at")
    client.execute("+r[(1, parse_time($at), 2 * 2), (2 - 1, 1000, 9)]", params=AT)
    assert repr(client.rows("?r(I, A, M)")) == "[[1, 2000, 4.0]]"
    assert "null" in client.fails('+r(2, parse_time("soon"), 1)')["message"].lower()
    client.execute("-r(7, parse_time($at), 1 + 1)", params=AT)
    assert "never matches" in client.fails('-r(upper("a"), 1, 1)')["message"]
    assert "pattern is invalid" in client.fails('+s(regex_match("a", "("))')["message"]


def test_the_clock_is_read_once_and_its_value_is_kept(server):
    rows = server.connect().rows("+r(time_now(), time_now() + 5)\n?r(A, B)")
    [[now, later]] = rows
    assert now > 10**12
    assert later == now + 5
    server.restart()
    assert server.connect().rows("?r(A, B)") == rows


def test_a_what_if_computes_and_keeps_nothing(client):
    client.execute("+r(1)")
    assert any(4 in row for row in client.rows("+r(2 * 2)\n.whatif ?r(X)"))
    assert client.rows("?r(X)") == [[1]]


@pytest.mark.parametrize(
    "program", ["+r(2024-10-15)", "+r(abs(X))", "+r(1 + _)", "+r(count<1>)", "r(abs(1))"]
)
def test_what_is_no_computation_is_refused(client, program):
    assert client.fails(program)["code"] == "validation"
