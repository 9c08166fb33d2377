"""What a result says besides its rows: where they came from, and where the time went."""

import pytest
from gates import ENDLESS, execute, load_gates, metric, release, wait_until_read

from kit.client import named_queries

REACH = "+e[(1, 2), (2, 3)]\n+reach(X, Y) <- e(X, Y)\n+reach(X, Z) <- reach(X, Y), e(Y, Z)"


def provenance(client, program):
    reply = client.execute(program)
    return list(zip(map(tuple, reply["rows"]), reply["row_provenance"], strict=True))


def test_row_is_ephemeral_if_it_needs_session_data(client):
    client.execute(f"{REACH}\n+n(count<Y>) <- reach(1, Y)")
    assert "row_provenance" not in client.execute("?reach(1, Y)")
    client.execute("e(3, 4)")
    client.execute("e(1, 3)")
    assert provenance(client, "?reach(1, Y:desc), limit(2)") == [
        ((1, 4), "ephemeral"),
        ((1, 3), "persistent"),
    ]
    assert provenance(client, "?n(N)") == [((3,), "ephemeral")]
    assert provenance(client, "own(X) <- e(X, 2)\n?own(X)") == [((1,), "ephemeral")]
    assert provenance(client, "no(1)\n?e(X, 3), !no(X)") == [((2, 3), "persistent")]


def test_provenance_that_would_be_far_dearer_than_the_answer_is_unknown(client):
    client.execute("+count(0)\n+count(N + 1) <- count(N), !stop(N)")
    assert provenance(client, "stop(1)\n?count(N)") == [((0,), "unknown"), ((1,), "unknown")]


def test_detailed_timing_lists_the_rules_that_ran(start_server):
    server = start_server({"storage.performance.timing_mode": "detailed"})
    client = server.connect()
    client.execute(f"{REACH}\n+far(X, count<Y>) <- reach(X, Y)\n+unused(X) <- e(X, _)")
    for query in ("?far(X, N)", "?far(1, N)"):
        timing = client.execute(query)["timing_breakdown"]
        rules = {rule.pop("rule_head"): rule for rule in timing["rules"]}
        assert len(rules) == len(timing["rules"])
        assert {head: rule["is_recursive"] for head, rule in rules.items()} == {"reach": True, "far": False}
        assert all(rule["workers"] == 1 for rule in rules.values())
        assert 0 < rules["reach"]["execution_us"] < timing["total_us"]
        assert 0 < timing["optimize_us"] < timing["total_us"]
    assert metric(server, "query_optimize_seconds_sum") > 0
    assert "rules" not in client.execute("?e(X, Y)")["timing_breakdown"]


def test_detailed_timing_lists_at_most_256_rules(start_server):
    client = start_server({"storage.performance.timing_mode": "detailed"}).connect()
    client.execute("+r0(1)\n" + "\n".join(f"+r{i + 1}(X) <- r{i}(X)" for i in range(300)))
    assert len(client.execute("?r300(X)")["timing_breakdown"]["rules"]) == 256


def test_a_request_gets_the_timings_that_it_asks_for(start_server):
    client = start_server({"storage.performance.timing_mode": "off"}).connect()
    client.execute(REACH)
    queries = named_queries({"all": "?reach(X, Y)"})
    for reply in (
        client.execute("?reach(X, Y)", timings=True),
        client.request("read", queries=queries, timings=True),
    ):
        timing = reply["timing_breakdown"]
        assert "reach" in [rule["rule_head"] for rule in timing["rules"]]
        assert timing["queue_us"] + timing["parse_us"] + timing["optimize_us"] <= timing["total_us"]
    assert "timing_breakdown" not in client.execute("?reach(X, Y)")


@pytest.mark.parametrize("behind", ["its connection", "the writer"])
def test_timings_count_a_wait(shared_server, client, connect, behind):
    """A query elsewhere runs wholly within the wait, and so must have taken less."""
    load_gates(client)
    waiter = client if behind == "its connection" else connect()
    # A body over what its own program has changed is solved on the writer.
    write = f"+digit(1000)\n-digit(A) <- {ENDLESS[1:]}"
    client.send(execute(ENDLESS if waiter is client else write, "gate"))
    wait_until_read(client)
    waiter.send(execute("+a(1)", timings=True))
    wait_until_read(waiter)
    count = "n(0)\nn(Y) <- n(X), X < 5000, Y = X + 1\n?n(5000), n(X), X < 1"
    meanwhile = shared_server.connect().execute(count, timings=True)["timing_breakdown"]
    release(client)
    timing = waiter.reply()["timing_breakdown"]
    assert meanwhile["total_us"] < timing["queue_us"] <= timing["total_us"]


def test_a_restricted_key_gets_no_timings_though_it_asks(client, connect, graph):
    client.execute(REACH)
    [[_, key, _]] = client.rows(f".apikey create k{graph} on {graph} reads reach(1, _)")
    reader, queries = connect(api_key=key), named_queries({"mine": "?reach(1, Y)"})
    for reply in (
        reader.execute("?reach(1, Y)", timings=True),
        reader.request("read", queries=queries, timings=True),
        reader.request("subscribe", subscription="s", queries=queries, timings=True),
    ):
        assert (reply["execution_time_ms"], "timing_breakdown" in reply) == (0, False)


def test_summary_timing_lists_no_rules(client):
    assert "rules" not in client.execute(f"{REACH}\n?reach(X, Y)")["timing_breakdown"]


def test_a_cut_by_the_cap_is_told_from_one_by_the_querys_limit(start_server):
    client = start_server({"storage.performance.max_result_rows": 2}).connect()
    client.execute("+n[1, 2, 3, 4, 5]")
    for program, capped in {
        "?n(X)": True,
        "?n(X), limit(3)": True,
        "?n(X), limit(9, 2)": True,
        ".why ?n(X), limit(3)": True,
        "-n(X) <- n(X)\n.whatif ?n(X)": True,
        "?n(X), X < 3": False,
        "?n(X), limit(2)": False,
        "?n(X), limit(9, 3)": False,
        "?n(X), limit(9, 7)": False,
        ".why ?n(X), limit(2)": False,
    }.items():
        assert client.execute(program).get("capped", False) == capped, program
