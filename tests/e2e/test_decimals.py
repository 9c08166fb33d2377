"""Decimals, with their digits read from the text of each frame."""

import json
import random
import signal
from decimal import Decimal, localcontext

import pytest
from commandline import entail, environment

from kit import Agent

WIDEST = "1234567890123456789012345678.9012345678"
ENTRIES = f"""+entry(id: int, amount: decimal)
+entry[(1, 10.10), (2, 5), (3, -0.000000000000000000010), (4, {WIDEST})]"""
STORED = [["1", "10.10"], ["2", "5"], ["3", "-0.000000000000000000010"], ["4", WIDEST]]


def as_written(client, kind):
    """The latest frame of that type, with each number as its text."""
    frames = (json.loads(text, parse_float=str, parse_int=str) for text in reversed(client.texts))
    return next(frame for frame in frames if frame["type"] == kind)


def digits(client, program):
    client.execute(program)
    return as_written(client, "result")["rows"]


def send(client, text):
    client.send(text)
    return client.reply()


def test_digits_and_scale_are_kept(client):
    client.execute(ENTRIES)
    assert digits(client, "?entry(I:asc, A)") == STORED
    assert digits(
        client, "+entry[(5, 1.5e3), (6, 15e-3), (7, -0.00)]\n?(I:asc, A) <- entry(I, A), I > 4"
    ) == [
        ["5", "1500"],
        ["6", "0.015"],
        ["7", "0.00"],
    ]
    assert "amount: decimal" in client.messages(".rel")[-1]


def test_parameters_and_loads_are_read_from_their_digits(client):
    client.execute("+entry(id: int, amount: decimal)")
    reply = send(client, '{"type":"execute","program":"+entry{id: 1, amount: $a}","params":{"a":10.10}}')
    assert reply["errors"] == []
    client.request("load_begin", relation="entry")
    send(client, f'{{"type":"load_rows","rows":[[2,5],[3,-0.000000000000000000010],[4,{WIDEST}]]}}')
    client.request("load_commit")
    assert digits(client, "?entry(I:asc, A)") == STORED
    for amount, rows in [(WIDEST, [[4]]), (WIDEST[:-1] + "9", [])]:
        for query in ("?entry{id: I, amount: $a}", "?(I) <- entry(I, A), A = $a"):
            assert (
                send(client, f'{{"type":"execute","program":"{query}","params":{{"a":{amount}}}}}')["rows"]
                == rows
            )
        assert client.rows(f"?(I) <- entry(I, A), A in (7, {amount})") == rows


def test_each_kind_of_reply_says_which_columns_hold_them(client):
    client.execute(ENTRIES + "\n+twice(A * 2, to_float(A)) <- entry(_, A)")
    assert client.execute("?entry(I, A)")["decimal_columns"] == [1]
    assert client.execute("?entry(9, A)")["decimal_columns"] == [1]
    assert client.execute("?twice(A, F)")["decimal_columns"] == [0]
    assert client.execute("?(count<A>, sum<A>) <- entry(1, A)")["decimal_columns"] == [1]
    assert client.execute("+entry(5, 1)\n.whatif ?entry(I, A)")["decimal_columns"] == [2]
    assert client.read({"a": "?entry{amount: A}"})["results"][0]["decimal_columns"] == [0]
    assert "decimal_columns" not in client.execute("?entry{id: I}")
    agent = Agent(client, "?entry(I, A)")
    assert agent.reply["decimal_columns"] == [1]
    client.execute("+entry(5, 0.50)")
    agent.delta()
    assert as_written(client, "subscription_delta")["inserted"] == [["5", "0.50"]]


@pytest.mark.parametrize(
    ("value", "term", "result"),
    [
        ("0.10", "A + 0.2", "0.30"),
        ("0.10", "A - 1", "-0.90"),
        ("1.10", "A * 1.10", "1.2100"),
        ("-7.50", "A % 2", "-1.50"),
        ("1.00", "A / 0", None),
        # Postgres gives a quotient at least 16 significant digits, in groups of four.
        ("1", "A / 3", "0.33333333333333333333"),
        ("2.00", "A / 3", "0.66666666666666666667"),
        ("10.00", "A / 4", "2.5000000000000000"),
        ("100000", "A / 3", "33333.333333333333"),
        ("2.675", "round(A, 2)", "2.68"),
        ("-2.5", "round(A)", "-3"),
        ("-2.50", "abs(A)", "2.50"),
        ("-2.50", "floor(A)", "-3"),
        ("2.50", 'concat("$", A)', "$2.50"),
        ("2.50", "to_float(A)", "2.5"),
        ("2.25", "sqrt(A)", "1.5"),
        ("1", 'A + to_decimal("0.010")', "1.010"),
        ("1", 'to_decimal("many")', None),
        ("9007199254740993", "A + 0.5", "9007199254740993.5"),
    ],
)
def test_arithmetic_is_exact(client, value, term, result):
    assert digits(client, f"+n(a: decimal)\n+n({value})\n?({term}) <- n(A)") == [[result]]


def test_equal_values_are_one_whatever_their_scale(client):
    client.execute("+a(x: decimal, n: int)\n+b(x: decimal)\n+k(x: decimal, n: int)\n.key k(x)")
    client.execute("+a[(1.50, 1), (1.5, 2), (2, 3)]\n+b[1.500, 3]\n+k(1.0, 1)")
    assert digits(client, "+a(1.5, 1)\n?a(X, 1)") == [["1.50", "1"]]
    assert client.rows("+k(1.00, 2)\n?k{n: N}") == [[2]]
    assert client.rows("?(N:asc) <- a(X, N), b(X)") == [[1], [2]]
    assert client.rows("?(N) <- a(X, N), !b(X)") == [[3]]
    assert digits(client, "?(X:asc, count<N>) <- a(X, N)") == [["1.50", "2"], ["2", "1"]]
    assert client.rows("?(count_distinct<X>) <- a(X, _)") == [[2]]
    assert digits(client, "+both(X) <- a(X, _)\n+both(X) <- b(X)\n?both(X:asc)") == [["1.500"], ["2"], ["3"]]
    assert client.rows("-a(1.5000, 1)\n-a{x: 2.0}\n?a{n: N}") == [[2]]


def test_a_watched_sum_stays_exact(client):
    chance, amounts = random.Random(1), {}
    client.execute("+entry(id: int, amount: decimal)\n.key entry(id)\n+total(sum<A>) <- entry(_, A)")
    agent = Agent(client, "?(to_string(T)) <- total(T)")
    for _ in range(40):
        number = chance.randrange(5)
        amounts[number] = Decimal(chance.randrange(-(10**25), 10**25)).scaleb(-chance.randrange(6))
        client.execute(f"+entry({number}, {amounts[number]:f}e0)")
        with localcontext(prec=60):
            agent.expect([[f"{sum(amounts.values()):f}"]])


def test_what_would_lose_digits_is_refused(client):
    client.execute(ENTRIES + "\n+whole(n: int)\n+loose(x: any)")
    for program in [
        f"+entry(5, {WIDEST}1)",
        '+entry(5, "1.5")',
        "insert whole(A) <- entry(1, A)",
        "insert loose(A) <- entry(1, A)",
        "insert undeclared(A) <- entry(1, A)",
    ]:
        assert client.fails(program)["code"] == "validation", program
    assert "38" in client.fails("?(A * A) <- entry(4, A)")["message"]
    assert digits(client, "+real(x: float)\ninsert real(A) <- entry(1, A)\n?real(X)") == [["10.1"]]


def test_a_new_column_may_hold_them(client):
    client.execute("+item(id: int)\n+item(1)\n.rel alter item add price: decimal = 0.00")
    assert digits(client, "?item(I, P)") == [["1", "0.00"]]


def test_they_survive_restarts_dumps_and_files(server, tmp_path):
    def run(*arguments):
        return entail(*arguments, cwd=tmp_path, env=environment(server)).stdout

    def check(graph=None):
        client = server.connect(graph)
        assert digits(client, "?entry(I:asc, A)") == STORED
        assert digits(client, "?gross(A)") == [["12.1200"]]

    rule = "+gross(A * 1.20) <- entry(1, A)"
    server.connect().execute(f"{ENTRIES}\n{rule}")
    server.restart(signal.SIGKILL)
    check()
    server.connect().execute(".compact\n.kg create copy")
    server.restart(signal.SIGKILL)
    check()
    run("dump", "g.iql")
    run("run", "g.iql", "--kg", "copy")
    check("copy")
    assert run("export", "?entry(I:asc, A)").splitlines()[1:] == [",".join(row) for row in STORED]
    for name in ("entry.csv", "entry.jsonl"):
        run("export", "entry", name)
        server.connect("copy").execute("-entry(I, A) <- entry(I, A)")
        run("import", "entry", name, "--kg", "copy")
        check("copy")
    (tmp_path / "price.csv").write_text('sku,price\na,"$1,250.10"\n')
    run("import", "price", "price.csv", "--type", "price=decimal")
    assert digits(server.connect(), "?price(S, P)") == [["a", "1250.10"]]


def test_scales_tie_in_every_kind_of_order(client, connect):
    dice = random.Random(1)
    held = {}

    def add(count):
        for key in dice.sample(range(300), count):
            if key in held:
                continue
            held[key] = Decimal(dice.randrange(4)).quantize(Decimal(10) ** -dice.randrange(3))
            client.execute(f"+t({key}, {held[key]})")

    def first(sign, after=(-9, 0)):
        ranked = sorted((sign * price, key) for key, price in held.items())
        return [key for price, key in ranked if (price, key) > after]

    client.execute("+t(id: int, p: decimal)\n.key t(id)")
    add(300)
    pages = {1: "?(P:asc, I:asc) <- t(I, P)", -1: "?(P:desc, I:asc) <- t(I, P)"}
    agents = {sign: Agent(connect(), f"{page}, limit(5)") for sign, page in pages.items()}
    for _ in range(8):
        for sign, page in pages.items():
            for skip in (0, 80):
                assert [i for _, i in client.rows(f"{page}, limit(5, {skip})")] == first(sign)[
                    skip : skip + 5
                ]
            agents[sign].expect([[json.loads(str(held[key])), key] for key in first(sign)[:5]])
        assert [i for _, i in client.rows(f"{pages[1]}, (P, I) > (1.0, 150), limit(50)")] == first(
            1, (1, 150)
        )[:50]
        assert sorted(i for i, _ in client.rows("?(top_k<3, I, P:desc>) <- t(I, P)")) == first(-1)[:3]
        for key in first(1)[:2] + first(-1)[:2]:
            client.execute(f"-t{{id: {key}}}")
            del held[key]
        add(100)


def test_no_part_of_a_product_is_a_float(client):
    client.execute('+k(q: int, p: decimal, j: string)\n+k{q:-3,p:-0.50,j:"{\\"a\\": 10.10}"}\n+o(p: decimal)')
    assert digits(client, "?(Q * 0.15 * P, P * Q * 0.15) <- k(Q, P, _)") == [["0.2250", "0.2250"]]
    assert digits(client, "insert o(Q * 1.1) <- k(Q, _, _)\n?o(P)") == [["-3.3"]]
    assert digits(client, '?(to_decimal(json_get(J, "a"))) <- k(_, _, J)') == [["10.10"]]


def test_a_subscriber_starts_again_when_a_column_becomes_decimal(client, connect):
    client.execute("+price(p: float)\n+price(1.5)")
    watcher = connect()
    watcher.subscribe("s", "?price(P)")
    client.execute("+price(p: decimal)")
    assert watcher.push("s")["type"] == "subscription_reset"


def test_the_stored_numbers_of_a_rule_over_decimals_are_decimals(client):
    client.execute(ENTRIES + "\n+amount(5)\n+amount(2.5)\n+amount(A) <- entry(2, A)")
    assert digits(client, "?amount(A:asc)") == [["2.5"], ["5"]]
    assert len(client.execute(".why ?amount(A)")["proof_trees"]) == 2
