"""The bench of business questions: our suite passes at its least size, and each check can fail."""

import json
import os
import subprocess
import sys

import pytest

from genbi import generate, sql
from genbi.follower import Follower, difference
from genbi.suite import merge_bulk_inserts
from kit import ROOT

SEED = """// Only lines that start with + count.
+stock(part: string, count: int, price: float, sold: bool)
+stock[("bolt", 4, 2, true)]
+stock[("nut", 9, 0.5, false), ("cog", 4, 1.5, false)]
?stock(P, N, X, S)
"""
FOURS = "SELECT part FROM stock WHERE count = 4"
SELL = "DELETE FROM stock WHERE part = 'bolt'"
STOCK = {"stock": sql.Relation("stock", ("part", "count"), ("string", "int"))}


def bench(output, flags, suite=""):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}/tests:{ROOT}/bench", "GENBI_TRUST_DIR": str(suite)}
    command = [sys.executable, "-m", "genbi", "--output", output, "--quiet-ms", "0", *flags.split()]
    outcome = subprocess.run(command, env=environment, capture_output=True, text=True)
    result = output / "result.json"
    return outcome, json.loads(result.read_text()) if result.exists() else None


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    output = tmp_path_factory.mktemp("genbi")
    return lambda flags: bench(output, f"--size {generate.MIN_SIZE} {flags}")


def write_suite(folder, question=FOURS, mutations=((SELL, [["cog"]]),), seed=SEED, check="q"):
    queries = [{"name": "q", "sql": question}]
    expected = [("initial", [["bolt"], ["cog"]]), *((f"m{n}", rows) for n, (_, rows) in enumerate(mutations))]
    files = {
        "scenario-suite.json": {
            "categories": [{"id": "c", "name": "C"}],
            "scenarios": [{"id": "s", "category": "c"}],
        },
        "scenarios/s/inputlayer-seed.iql": seed,
        "scenarios/s/queries.json": {"queries": queries},
        "scenarios/s/mutations.json": [
            {"label": f"m{n}", "sql": text, "queries": queries} for n, (text, _) in enumerate(mutations)
        ],
        "private/scenarios/s/expected.json": {
            "phases": [
                {"phase": name, "checks": [{"name": check, "expected_rows": rows}]} for name, rows in expected
            ]
        },
    }
    for name, content in files.items():
        path = folder / "generated" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return folder


def test_our_suite_passes_strictly(ours):
    outcome, result = ours("--strict --agents 2")
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert len(result["runs"]) >= 24 and len(result["summary"]["categories"]) == 8
    total = result["summary"]["all"]
    assert list(total["checks"]) == list(total["checks_after_retraction"]) == ["pass"]
    assert total["converged_mutations"] == total["mutations"] > 100
    counts = {name: figures["n"] for name, figures in total["measures"].items()}
    assert counts["delta_us"] == counts["delta_insert_us"] + counts["delta_retract_us"]
    assert counts["requery_us"] == counts["ack_us"] == total["mutations"]
    assert counts["peak_rss_kb"] == len(result["runs"])


@pytest.mark.parametrize("fault", ["drop-retractions", "drop-inserts"])
def test_a_fault_fails_every_category(ours, fault):
    outcome, result = ours(f"--cases representative --fault {fault}")
    assert outcome.returncode == 1
    assert "delta_divergence" in outcome.stdout.splitlines()[-1]
    assert list(result["failures"]) == ["delta_divergence"]
    assert [
        bool(each["checks"]["delta_divergence"]) for each in result["summary"]["categories"].values()
    ] == [True] * 8


def test_a_fault_that_shows_nothing_fails_too(tmp_path):
    outcome, result = bench(tmp_path, "--fault drop-inserts", write_suite(tmp_path))
    assert (outcome.returncode, result["failures"]) == (1, {"fault_unnoticed": 1})


def test_mutations_mean_what_they_do_in_sql(tmp_path):
    mutations = [
        ("DELETE FROM stock WHERE part = 'bolt' AND count = 4 AND price = 2 AND sold = 1", [["cog"]]),
        (
            "INSERT INTO Stock (count, part, sold, price) VALUES (1, 'a;''\"\\\n', false, -1e3);"
            "DELETE FROM stock WHERE part = 'nut'; UPDATE stock SET count = 4 WHERE sold = false;",
            [["cog"], ["a;'\"\\\n"]],
        ),
        ("UPDATE stock SET count = 0 WHERE part = 'none'", [["cog"], ["a;'\"\\\n"]]),
        ("UPDATE stock SET part = 'same'", [["same"], ["same"]]),
    ]
    outcome, result = bench(tmp_path, "--strict", write_suite(tmp_path, mutations=mutations))
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert (result["runs"][0]["load_statements"], result["runs"][0]["facts"]) == (2, 3)


@pytest.mark.parametrize(
    ("suite", "failures"),
    [
        ({"mutations": [(SELL, [["cog"], ["cog"]])]}, {"result_mismatch": 1}),
        ({"question": "SELECT count(*) FROM stock"}, {"unsupported": 2}),
        ({"check": "other"}, {"no_question": 2}),
        ({"seed": SEED + "+stock(1)"}, {"query_failed": 2}),
        (
            {"mutations": [("DELETE FROM stock WHERE count > 1", []), (SELL, [])]},
            {"unsupported": 1, "mutation_not_applied": 1},
        ),
        (
            {"seed": SEED + "+low(part: string)\n+low(P) <- stock(P, 4, _, _)"}
            | {"mutations": [("INSERT INTO low VALUES ('x')", []), (SELL, [])]},
            {"mutation_not_applied": 2},
        ),
    ],
)
def test_what_fails_only_a_strict_run(tmp_path, suite, failures):
    outcome, result = bench(tmp_path, "--strict", write_suite(tmp_path, **suite))
    assert (outcome.returncode, result["failures"]) == (1, failures)
    assert bench(tmp_path, "", tmp_path)[0].returncode == 0


def test_an_answer_that_outgrows_the_cap_fails_any_run(tmp_path):
    seed = f"+n(i: int)\n+n{list(range(316))}\n+pair(a: int, b: int)\n+pair(A, B) <- n(A), n(B)"
    suite = write_suite(tmp_path, "SELECT a FROM pair", [("INSERT INTO n VALUES (-1)", [])], seed)
    outcome, result = bench(tmp_path, "--quiet-ms 500", suite)
    statuses = [check["status"] for check in result["runs"][0]["checks"]]
    assert (outcome.returncode, statuses[-1]) == (1, "subscription_error")
    assert result["runs"][0]["converged_mutations"] == 0


@pytest.mark.parametrize(
    ("content", "complaint"),
    [("[{", "line 1 column 3"), ('[{"label": "m0"}]', "expected `sql`"), ("[]", "the phase m0 is neither")],
)
def test_a_malformed_suite_is_refused_by_file(tmp_path, content, complaint):
    (write_suite(tmp_path) / "generated/scenarios/s/mutations.json").write_text(content)
    outcome, result = bench(tmp_path, "", tmp_path)
    assert (outcome.returncode, result) == (2, None)
    assert complaint in outcome.stderr and ".json: " in outcome.stderr


@pytest.mark.parametrize(
    "text",
    [
        "SELECT DISTINCT part FROM stock",
        "SELECT part FROM stock LIMIT 1",
        "SELECT part FROM stock GROUP BY part",
        "SELECT part FROM stock, stock",
        "SELECT part FROM stock UNION SELECT part FROM stock",
        "SELECT part FROM (SELECT * FROM stock)",
        "SELECT count + 1 FROM stock",
        "SELECT part FROM stock WHERE count IN (1)",
        "SELECT part FROM stock WHERE count = NULL",
        "SELECT part FROM stock WHERE count = '4'",
        "SELECT part FROM stock WHERE count = 1 OR count = 2",
        "SELECT part FROM stock WHERE count = 1 AND count = 2",
        "SELECT size FROM stock",
        "SELECT part FROM elsewhere",
        "SELECT 'open",
        "INSERT OR REPLACE INTO stock VALUES ('a', 1)",
        "INSERT INTO stock (part) VALUES ('a')",
        "INSERT INTO stock SELECT * FROM stock",
        "UPDATE stock SET count = count + 1",
        "DROP TABLE stock",
    ],
)
def test_other_sql_is_never_approximated(text):
    with pytest.raises(sql.UnsupportedError):
        sql.question(text, STOCK)
    with pytest.raises(sql.UnsupportedError):
        sql.Mutation(STOCK, lambda _: []).program(text)


@pytest.mark.parametrize(
    ("expected", "got", "counts"),
    [
        ([[1], [1]], [[1]], (1, 0)),
        ([[1]], [[1.0]], (1, 1)),
        ([[1]], [[True]], (1, 1)),
        ([["a", 0.3], ["a", 2.0]], [["a", 2], ["a", 0.1 + 0.2]], (0, 0)),
        ([["a", 0.3]], [["a", 0.300001]], (1, 1)),
    ],
)
def test_rows_compare_as_multisets(expected, got, counts):
    assert difference(expected, got) == counts


def test_a_delta_that_does_not_fit_is_noted(client):
    client.execute("+n(1)")
    agent = Follower(client, None)
    agent.subscribe("?n(X)")
    agent.apply(
        {"type": "subscription_delta", "subscription": "q0", "inserted": [[1]], "retracted": [[2]]}, 0
    )
    assert agent.bad_deltas == ["?n(X) added 1 row(s) already held, and retracted 1 not held"]


def test_bulk_inserts_merge_within_the_servers_limits():
    lines = ['+a[("]//", 1)]', '+a[("b", 2)]', "+b[1, 2]", "+b[3] // [old]", "+b[4]"]
    assert merge_bulk_inserts(lines) == ['+a[("]//", 1), ("b", 2)]', *lines[2:]]
    assert len(merge_bulk_inserts([f"+b{list(range(4000))}"] * 5)) == 3
