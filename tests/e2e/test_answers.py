"""Answers at the edges: nulls, overflow, ints beside floats, shared groups. Each is asked, and watched."""

import re

import pytest

from kit import Agent, row_set

MAX = 2**63 - 1

# A term over A and B, the literals that they stand for, and its value.
TERMS = [
    *((f"{name}(A)", bad, None) for bad in ("null", '"4"', "true", "[1.0]") for name in ("ceil", "sign")),
    *(
        (f"{name}(A)", bad, None)
        for bad in ("null", '"4"')
        for name in ("abs", "abs_float64", "sqrt", "log", "exp", "sin", "cos", "tan", "round", "to_float")
    ),
    ("pow(A, B)", "null, 0", None),
    ("pow(A, B)", "-8, 0.5", None),
    ("max_val(A, B)", "3, null", None),
    ("concat(A, B)", '"a", null', None),
    ("concat(A, B)", '"a", 1', "a1"),
    ("to_string(A)", "null", None),
    ("cosine(A, B)", "[1.0, 2.0], [0.0, 0.0]", None),
    *(
        (f"{name}(A, B)", "[1.0, 2.0], [1.0]", None)
        for name in ("cosine", "dot", "euclidean", "manhattan", "vec_add")
    ),
    ("dot_int8(quantize_linear(A), quantize_linear(B))", "[1.0, 2.0], [1.0]", None),
    ("A + B", f"{MAX}, 1", 2.0**63),
    ("A + B", f"{MAX - 1}, 1", MAX),
    ("A - B", f"{-MAX}, 2", -(2.0**63)),
    ("A * B", "-5000000000, 5000000000", -2.5e19),
    ("-A", f"{-MAX - 1}", 2.0**63),
    ("abs(A)", f"{-MAX - 1}", 2.0**63),
    ("A % B", f"{-MAX - 1}, -1", 0),
    ("floor(A)", "1e30", 1e30),
    ("div(A, B)", f"{-MAX - 1}, -1", 2.0**63),
    ("div(A, B)", f"{MAX}, 10", MAX // 10),
    ("div(A, B)", "-7, 2", -3),
    ("div(A, B)", "7, 0", None),
    ("floor(A / B)", f"{MAX}, 10", MAX // 10),
    ("floor(A / B)", "-7, 2", -4),
    ("floor(A / B)", "7, 0", None),
    ("ceil(A / B)", "1000000000000000001, 1000", 1000000000000001),
    ("ceil(A / B)", "7, -2", -3),
    ("round(A / B)", "1000000000000000499, 1000", 1000000000000000),
    ("round(A / B)", "-5, 2", -3),
    ("round(A / B)", f"{MAX}, {-MAX - 1}", -1),
    ("to_int(A / B)", "-1999999999999999999, 1000000000", -1999999999),
    ("A * B", "0.0, -3", 0.0),
    ("-A", "0.0", 0.0),
    ("A / B", "0, -3", 0.0),
    ("A % B", "-4.0, 2", 0.0),
    ("round(A, B)", "-0.01, 1", 0.0),
    ("parse_float(A)", '"-0"', 0.0),
    ("to_string(A * B)", "0.0, -1", "0"),
    ("vec_scale(A, B)", "[0.0, 1.0], -1", [0.0, -1.0]),
    ("len(A)", '"日本語😀"', 4),
    ("substr(A, B, 2)", '"a😀日本", 1', "😀日"),
    ("substr(A, B, 9)", '"née", 2', "e"),
    ("substr(A, B, 1)", '"née", 3', ""),
]


@pytest.mark.parametrize(("term", "arguments", "value"), TERMS)
def test_a_term_has_its_value(client, term, arguments, value):
    names = "A, B" if re.search(r"\bB\b", term) else "A"
    client.execute(f"+out(X) <- given({names}), X = {term}")
    agent = Agent(client, "?out(X)")
    client.execute(f"+given({arguments})")
    assert row_set(client.rows("?out(X)")) == row_set([[value]])
    agent.expect([[value]])


# Programs, one on each line; a query; and its answer after the last.
ANSWERS = {
    "counts skip null": (
        """+vote[(1, "a", null), (2, "a", "x"), (3, "a", "x"), (4, "b", null), (5, "a", "y")]
        +out(G, count<V>, count_distinct<V>, count<_>) <- vote(_, G, V)
        -vote(5, "a", "y")""",
        "?out(G, N, Kinds, All)",
        [["a", 2, 1, 3], ["b", 0, 0, 1]],
    ),
    "a sum whose last number leaves is null": (
        """+out(sum<V>, avg<V>, min<V>, max<V>) <- paid(_, V)
        +paid[(1, null), (2, 5)]
        -paid(2, 5)""",
        "?out(Sum, Mean, Least, Most)",
        [[None, None, None, None]],
    ),
    "a sum that cancels is zero": (
        """+out(sum<V>) <- paid(_, V)
        +paid[(1, null), (2, -2.5), (3, 2.5)]""",
        "?out(Sum)",
        [[0.0]],
    ),
    "a ranking skips null scores": (
        """+out(top_k<2, Id, S:asc>) <- score(Id, S)
        +score[(1, null), (2, 7), (3, 9)]
        -score(3, 9)""",
        "?out(Id, S)",
        [[2, 7]],
    ),
    "so does a radius": (
        """+out(within_radius<8, Id, S:asc>) <- score(Id, S)
        +score[(1, null), (2, 7), (3, 9)]""",
        "?out(Id, S)",
        [[2, 7]],
    ),
    "a total is an int again when its overflow leaves": (
        f"""+out(sum<T>) <- line(A, B), T = A * B
        +line[(3, 4), ({MAX}, 2)]
        -line({MAX}, 2)""",
        "?out(Sum)",
        [[12]],
    ),
    "zeros are one row": (
        """+zero[(0.0, [0.0]), (-0.0, [-0.0])]
        +zero(-0.0, [0.0])
        +out(count<_>) <- zero(_, _)""",
        "?out(N)",
        [[1]],
    ),
    "a schema converts the rows that are there": (
        """+out[(1, 2), (1, 2.0), (2, 3)]
        +out(id: int, amount: float)""",
        "?out(Id, Amount)",
        [[1, 2.0], [2, 3.0]],
    ),
    "a schema converts the heads that are there": (
        """+n[1, 2]
        +out(N, count<_>) <- n(N)
        +out(n: float, rows: float)""",
        "?out(N, Rows)",
        [[1.0, 1.0], [2.0, 1.0]],
    ),
    "a head's int and float are one row": (
        """+out(x: float?)
        +n[1, 1.0, null]
        +out(X) <- n(X)
        -n(1)""",
        "?out(X)",
        [[1.0], [None]],
    ),
    "a recursive head holds floats": (
        """+out(to: int, cost: float)
        +edge[(1, 2, 3), (2, 3, 1), (1, 3, 9), (3, 1, 1)]
        +out(B, C) <- edge(1, B, C) ; +out(B, min<K>) <- out(A, D), edge(A, B, C), K = D + C
        -edge(2, 3, 1)""",
        "?out(To, Cost)",
        [[1, 10.0], [2, 3.0], [3, 9.0]],
    ),
    "a named type that becomes float": (
        """type Amount: int
        +paid(id: int, amount: Amount) ; +paid(1, 5)
        +out(sum<A>) <- paid(_, A)
        type Amount: float""",
        "?out(Sum)",
        [[5.0]],
    ),
    "a later schema makes an int join a float": (
        """+size[2, 3] ; +weight[(2.0, "two"), (2.5, "more")]
        +out(Name) <- size(N), weight(N, Name)
        +weight(kg: float, name: string)""",
        "?out(Name)",
        [["two"]],
    ),
    "and the join ends with that schema": (
        """+size[2, 3] ; +weight(kg: float, name: string) ; +weight(2, "two")
        +out(Name) <- size(N), weight(N, Name)
        +weight(kg: any, name: string)""",
        "?out(Name)",
        [],
    ),
    "a query's own join follows a later schema": (
        """+size[2, 3] ; +weight[(2.0, "two"), (2.5, "more")]
        +weight(kg: float, name: string)""",
        "?size(N), weight(N, Name)",
        [[2, "two"]],
    ),
    "a negation sees an equal float, through two rules": (
        """+size(n: int) ; +size[1, 2, 4]
        +half(H) <- size(N), H = N / 2
        +copy(H) <- half(H)
        +out(N) <- size(N), !copy(N)""",
        "?out(N)",
        [[4]],
    ),
    "a float is negated by an equal int": (
        """+size(n: int) ; +size[1, 2, 4]
        +out(H) <- size(N), H = N / 2, !size(H)""",
        "?out(H)",
        [[0.5]],
    ),
    "an average joins an int": (
        """+size(n: int) ; +size[1, 2, 3]
        +mean(avg<N>) <- size(N)
        +out(N) <- mean(M), size(N), M = N""",
        "?out(N)",
        [[2]],
    ),
    "a large int does not join the float next to it": (
        """+big(n: int) ; +real(x: float)
        +big[9007199254740992, 9007199254740993] ; +real(9007199254740992.0)
        +out(N) <- big(N), real(N)""",
        "?out(N)",
        [[9007199254740992]],
    ),
    "clauses share each aggregate": (
        """+web[(1, "a", 10), (2, "a", 2)] ; +till[(1, "a", 10), (2, "b", 4), (3, "a", 6)]
        +out(U, count<A>, count_distinct<A>, avg<A>, min<A>, max<A>) <- web(_, U, A)
        +out(U, count<A>, count_distinct<A>, avg<A>, min<A>, max<A>) <- till(_, U, A)""",
        "?out(U, N, Kinds, Mean, Least, Most)",
        [["a", 4, 3, 7.0, 2, 10], ["b", 1, 1, 4.0, 4, 4]],
    ),
    "a group that is a constant in one clause": (
        """+web[("a", 1), ("b", 2)] ; +fee[10, 20]
        +out(U, sum<A>) <- web(U, A)
        +out("a", sum<A>) <- fee(A)
        -fee(10)""",
        '?out("a", Sum)',
        [["a", 21]],
    ),
    "a clause leaves its group": (
        """+web("a", 1) ; +till("a", 2) ; +post("a", 4)
        +out(U, sum<A>) <- web(U, A) ; +out(U, sum<A>) <- till(U, A) ; +out(U, sum<A>) <- post(U, A)
        .rule remove out 2""",
        "?out(U, Sum)",
        [["a", 5]],
    ),
    "a renamed clause does not count twice": (
        """+web[("a", 1), ("a", 2)] ; +open("a")
        +out(U, sum<A>) <- web(U, A), open(U)
        +out(Who, sum<Cents>) <- open(Who), web(Who, Cents)""",
        "?out(U, Sum)",
        [["a", 3]],
    ),
    "other aggregates keep their own rows": (
        """+web[("a", 1), ("a", 2)]
        +out(U, min<A>) <- web(U, A)
        +out(U, max<A>) <- web(U, A)""",
        "?out(U, A)",
        [["a", 1], ["a", 2]],
    ),
    "a dot index prefers the longer vector": (
        """+item(id: int, v: vector) ; +item[(1, [0.0, 1.0]), (2, [0.0, -9.0])]
        .index create taste on item(v) metric dot
        +out(Id, D) <- hnsw_nearest("taste", [0.0, 2.0], 2, Id, D)
        +item(3, [7.0, 3.0])""",
        "?out(Id, D)",
        [[3, -6.0], [1, -2.0]],
    ),
}


@pytest.mark.parametrize(("programs", "query", "answer"), ANSWERS.values(), ids=ANSWERS)
def test_an_answer_is_right_whether_asked_or_watched(client, programs, query, answer):
    agents = [Agent(client, query)]
    for line in programs.splitlines():
        client.execute(line.strip().replace(" ; ", "\n"))
        agents.append(Agent(client, query))
        for agent in agents:
            agent.converge()
    assert row_set(client.rows(query)) == row_set(answer)
    assert [agent.errors for agent in agents if agent.errors] == []


def test_a_search_with_a_vector_of_another_length_is_an_error(client):
    client.execute("+item(id: int, v: vector)\n+item(1, [0.0, 1.0])\n+asks([1.0, 2.0, 3.0])")
    client.execute(".index create near on item(v)")
    for query in ('?hnsw_nearest("near", [1.0], 1, Id, D)', '?asks(Q), hnsw_nearest("near", Q, 1, Id, D)'):
        assert "dimension" in client.fails(query)["message"]
        assert "dimension" in client.fails(f".subscribe s {query}")["message"]


@pytest.mark.parametrize("arrival", ["+later(1, 2)", "+later(a: int, b: int)", "+later(A, A) <- seed(A)"])
def test_a_subscriber_whose_query_stops_fitting_gets_an_error_and_recovers(client, connect, graph, arrival):
    client.execute("+seed(1)")
    [(_, key, _)] = client.rows(f".apikey create {graph} on {graph} reads later(_)")
    restricted = Agent(connect(api_key=key), "?later(X)")
    agents = [Agent(client, query) for query in ("?later(X)", "?seed(X), !later(X)", {"q": "?later(X)"})]
    client.execute(arrival)
    for agent in agents:
        error = agent.step()
        assert error["type"] == "subscription_error"
        assert "'later'" in error["message"]
    client.execute(".rule drop later" if "<-" in arrival else ".rel drop later")
    client.execute("+later(1)")
    for agent in agents:
        agent.converge()
    assert restricted.delta()["inserted"] == [[1]]
