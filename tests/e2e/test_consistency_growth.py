"""What is kept for the consistency pack's views grows as the claims do. `make bench-consistency` times it."""

import pytest

from vc_gate import corpus
from vc_gate.cost import WATCHED, load_quoted


def rows_kept_per_claim(client, scenarios, queries):
    claims = load_quoted(client, scenarios)
    client.subscribe("watch", queries)
    kept = sum(row[7] or 0 for row in client.rows(".catalog"))
    assert kept > claims
    return kept / claims


@pytest.mark.parametrize(
    "queries",
    [
        WATCHED,
        {"hard": '?finding_src(K, "hard", C1, M1, S1, C2, M2, S2)'},
        {"bare": "?finding(K, Sev, C1, C2)"},
        # Here every id is demanded, and must not be paired with all the claims that are "asserted".
        {"narrowed": "?vc_source(C1, M, S), finding(K, Sev, C1, C2)"},
    ],
)
def test_rows_kept_for_each_claim_do_not_grow_with_the_corpus(start_server, queries):
    # With this budget for a commit's work, no view is still catching up when its rows are counted.
    server = start_server({"storage.performance.commit_work_budget": 10**9})
    scenarios = list(corpus.scenarios())
    tenth, whole = (
        rows_kept_per_claim(server.connect(), each, queries) for each in (scenarios[::10], scenarios)
    )
    assert whole < 1.2 * tenth
