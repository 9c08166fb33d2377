"""What proofs owe to the protocol. Their wording is in a transcript, and the oracle checks their truth."""

import json
import re
import threading

import pytest
from accounts import assert_ended, make_key, make_user
from gates import ENDLESS, MIB, cancel, execute, facts, load_gates, wait_until_read
from test_http import document, validate

from kit import ROOT
from kit.proofs import children, root

REACH = "+reach(X, Y) <- edge(X, Y)\n"
STEPS = {
    "left": "+reach(X, Z) <- reach(X, Y), edge(Y, Z)",
    "right": "+reach(X, Z) <- edge(X, Y), reach(Y, Z)",
    "both": "+reach(X, Z) <- reach(Y, Z), reach(X, Y)",
}


def load_chain(client, length, form="left"):
    client.execute(facts("edge", (f"{n}, {n + 1}" for n in range(length))) + f"\n{REACH}{STEPS[form]}")


def tree_of(client, program, **fields):
    (tree,) = client.execute(program, **fields)["proof_trees"]
    return tree


def leaves(tree, node=None):
    below = children(tree, node := node or root(tree))
    return [leaf for child in below for leaf in leaves(tree, child)] if below else [node]


def test_the_guides_tree_is_the_real_one(client):
    guide = (ROOT / "docs" / "proofs.md").read_text()
    shown = json.loads(re.search(r"```json\n(.*?)```", guide, re.DOTALL)[1])
    revision = client.execute(re.search(r"```iql\n(.*?)```", guide, re.DOTALL)[1])["revision"]
    assert tree_of(client, f".why {shown['query']}") == shown | {"revision": revision}


def test_no_rows_give_no_columns_and_no_trees(client):
    reply = client.execute(".why ?nothing(X)")
    assert (reply["columns"], reply["rows"], reply["proof_trees"]) == ([], [], [])
    assert "proof_trees" not in client.execute("?nothing(X)")


def test_columns_are_named_after_variables_and_not_after_the_schema(client):
    client.execute('+r(id: int, name: string)\n+r(1, "a")')
    assert client.execute(".why ?r(1, N)")["columns"] == ["_c0", "N"]
    assert client.execute(".why r(top_k<1, N, I:desc>, 0) <- r(I, N)")["columns"] == ["N", "I", "_c2"]


def test_the_last_of_a_programs_queries_and_proofs_is_answered(client):
    client.execute("+a[1, 2]")
    assert "proof_trees" not in client.execute(".why ?a(1)\n?a(2)")
    assert root(tree_of(client, "?a(2)\n.why ?a(1)"))["conclusion"]["args"] == [1]


@pytest.mark.parametrize("form", STEPS)
@pytest.mark.parametrize("warm", [False, True])
def test_a_proof_through_a_cycle_never_holds_its_own_row(client, form, warm):
    load_chain(client, 6, form)
    client.execute("+edge[(6, 0), (3, 1)]")
    if warm:
        client.subscribe("all", "?reach(X, Y)")
        client.execute("-edge(6, 0)\n+edge(5, 0)")
    for start, end in client.rows("?reach(X, Y)"):
        tree = tree_of(client, f".why ?reach({start}, {end})")
        conclusions = [json.dumps(node["conclusion"]) for node in tree["nodes"].values()]
        assert len(set(conclusions)) == len(conclusions)
        path = [leaf["conclusion"]["args"] for leaf in leaves(tree)]
        path = path[::-1] if form == "both" else path
        assert [start, *(to for _, to in path)] == [*(origin for origin, _ in path), end]


def test_a_deep_proof_is_cut_at_fifty_and_can_be_asked_on(client):
    load_chain(client, 70)
    tree = tree_of(client, ".why ?reach(0, 70)")
    (cut,) = (node for node in tree["nodes"].values() if node["kind"] == "truncated")
    assert cut == {
        "kind": "truncated",
        "conclusion": {"pred": "reach", "args": [0, 20]},
        "truncated": {"depth_limit": 50},
    }
    assert {leaf["kind"] for leaf in leaves(tree_of(client, ".why ?reach(0, 20)"))} == {"fact"}


def test_a_premise_that_is_used_again_and_again_is_one_node(client):
    client.execute("+p0(1)\n" + "\n".join(f"+p{n + 1}(X) <- p{n}(X), p{n}(X)" for n in range(45)))
    reply = client.execute(".why_not p45(1)")
    assert len(reply["proof_trees"][0]["nodes"]) == 46
    assert len(reply["rows"]) == 2 + 2 * 45


def test_an_aggregate_shows_ten_inputs_and_all_on_request(client):
    client.execute(facts("n", range(1000)) + "\n+top(max<X>) <- n(X)")
    tree, full = tree_of(client, ".why ?top(N)"), tree_of(client, ".why full ?top(N)")
    inputs = [[999], *([n] for n in range(999))]
    summary = {"fn": "max", "value_var": "X", "result": 999, "contributing_count": 1000}
    assert root(tree)["aggregate"] == summary | {"sample_inputs": inputs[:10]}
    assert root(full)["aggregate"] == summary | {"sample_inputs": inputs[:10], "full_inputs": inputs}
    assert [child["conclusion"]["args"] for child in children(full, root(full))] == inputs[:10]


def test_a_blocker_has_the_documented_fields(client):
    client.execute('+n(2)\n+bad(2, 0.5, "x", true, [1.0])\n+ok(X) <- n(X), !bad(X, _, _, _, _)')
    tree = tree_of(client, ".why_not ok(2)")
    (clause,) = children(tree, root(tree))
    premise, blocked = children(tree, clause)
    assert (clause["bindings"], premise["source"]) == ({"X": 2}, "edb")
    tagged = {"Int64": 2, "Float64": 0.5, "String": "x", "Bool": True, "Vector": [1.0]}
    assert blocked["why_not"] == {
        "rule_name": "bad",
        "clause_index": 1,
        "clause_text": "!bad(X, _, _, _, _)",
        "blocker": {
            "type": "negation_succeeded",
            "predicate_index": 1,
            "relation": "bad",
            "matching_tuple": [{"type": tag, "value": value} for tag, value in tagged.items()],
        },
    }


def test_parameters_stay_text_in_lines_and_trees(client):
    text = 'a")\n+evil(1) // \\ \u0000 é'
    client.execute("+banned($t)\n+user($t)\n+ok(U) <- user(U), !banned(U)", params={"t": text})
    reply = client.execute(".why_not ok($t)", params={"t": text})
    assert len(reply["rows"]) == 5
    assert root(reply["proof_trees"][0])["conclusion"]["args"] == [text]
    assert client.rows(".why ?user($t)", params={"t": text}) == [[text]]


def test_one_proof_sees_one_time(client):
    client.execute(facts("n", range(3000)) + "\n+at(N, T) <- n(N), T = time_now()")
    reply = client.execute(".why ?at(N, T)")
    assert len({root(tree)["bindings"]["T"] for tree in reply["proof_trees"]} | {reply["rows"][0][1]}) == 1


def test_trees_of_a_chunked_reply_come_in_its_start_in_the_order_of_the_rows(client):
    client.execute(facts("n", range(5000, 0, -1)) + "\n+m(X) <- n(X)")
    reply = client.execute(".why ?m(X)")
    assert reply["chunk_count"] == 10
    assert reply["rows"] == [[n + 1] for n in range(5000)]
    assert [root(tree)["conclusion"]["args"] for tree in reply["proof_trees"]] == reply["rows"]
    assert [frame["type"] for frame in client.frames if "proof_trees" in frame] == ["result_start"]


@pytest.mark.parametrize("question", [".why ?m(X)", ".why full ?total(N)"])
def test_large_proofs_come_in_chunks_for_a_client_that_asks(client, question):
    client.execute(
        facts("n", range(60)) + "\n+pad($pad)\n+m(X) <- n(X), pad(_)\n+total(count<X>) <- n(X), pad(P)",
        params={"pad": '"\\é😀\n' * 6000},
    )
    whole = client.execute(question)["proof_trees"]
    assert max(map(len, client.texts)) > MIB
    seen = len(client.texts)
    assert "proof_trees" not in client.execute(question, chunk_proofs=True)
    texts = client.texts[seen:]
    assert max(len(text.encode() if isinstance(text, str) else text) for text in texts) <= MIB
    assert json.loads("".join(json.loads(text).get("proof_text", "") for text in texts)) == whole
    assert len(client.execute(".why ?n(1)", chunk_proofs=True)["proof_trees"]) == 1


def test_proofs_that_would_not_fit_a_message_are_refused_and_the_writes_stand(client):
    client.execute(
        facts("n", range(300)) + "\n+pad($pad)\n+m(X) <- n(X), pad(_)", params={"pad": "p" * 60_000}
    )
    failure = client.fails(".why ?m(X)")
    assert failure["code"] == "resource_exhausted"
    assert failure["message"].startswith("Why error: The proofs would pass 15 MiB")
    reply = client.request("execute", program="+done(1)\n.why ?m(X)")
    assert [(error["index"], error["code"]) for error in reply["errors"]] == [(1, "resource_exhausted")]
    assert "proof_trees" not in reply
    assert client.rows("?done(X)") == [[1]]
    assert len(client.execute(".why ?m(X), limit(250)")["proof_trees"]) == 250
    assert 14 * MIB < max(map(len, client.texts)) < 16 * MIB


def test_the_cap_on_rows_cuts_the_trees_too(start_server):
    client = start_server({"storage.performance.max_result_rows": 3}).connect()
    client.execute(facts("n", range(9)))
    reply = client.execute(".why ?n(X)")
    assert (reply["truncated"], reply["total_count"], len(reply["proof_trees"])) == (True, 9, 3)


def test_a_failed_transaction_has_no_proof(client):
    reply = client.request("execute", program="+a(1)\n+a(1, 2)\n.why_not a(1)")
    assert [error["index"] for error in reply["errors"]] == [1]
    assert "proof_trees" not in reply


def test_a_closing_proof_is_of_the_state_that_its_guard_met(connect):
    """Writers that share a group must each see the one before, and none after."""
    connect().execute("+turn(0)\n+now(N) <- turn(N)")
    seen = []

    def take_turns(client):
        for _ in range(25):
            reply = client.execute("-turn(N), +turn(M) <- now(N), M = N + 1\n.why ?now(N)")
            (tree,) = reply["proof_trees"]
            seen.append((reply["revision"], tree["revision"], *root(tree)["conclusion"]["args"]))

    threads = [threading.Thread(target=take_turns, args=[connect(notify="none")]) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    committed, proved, turns = zip(*sorted(seen), strict=True)
    assert turns == tuple(range(150))
    assert proved[1:] == committed[:-1]


@pytest.mark.parametrize("program", [f".why {ENDLESS}", ".why_not never(1)"])
def test_a_long_proof_holds_up_no_writer_and_can_be_stopped(client, connect, program):
    load_gates(client)
    client.execute(f"+never(A) <- {ENDLESS[1:]}")
    assert client.fails(program, timeout_ms=20)["code"] == "deadline_exceeded"
    client.send(execute(program, "slow"))
    wait_until_read(client)
    connect().execute("+other(1)")
    client.send(cancel("slow"))
    assert client.reply()["code"] == "cancelled"


def test_a_long_closing_proof_holds_up_no_writer_and_its_deadline_undoes_nothing(client, connect):
    load_gates(client)
    watcher = connect()
    watcher.subscribe("done", "?done(X)")
    client.start("execute", program=f"+done(1)\n.why {ENDLESS}", timeout_ms=1500)
    assert watcher.push("done")["inserted"] == [[1]]
    watcher.execute("+done(2)")
    assert [(error["index"], error["code"]) for error in client.reply()["errors"]] == [
        (1, "deadline_exceeded")
    ]
    assert client.rows("?done(X)") == [[1], [2]]


def test_a_proof_that_outlives_its_key_is_withheld(client, connect):
    load_gates(client)
    label, key = make_key(client)
    doomed = connect(api_key=key)
    doomed.send(execute(f".why {ENDLESS}"))
    wait_until_read(doomed)
    client.execute(f".apikey revoke {label}")
    assert_ended(doomed)
    assert not doomed.replies


def test_a_viewer_may_ask_why_but_not_write_beside_it(client, connect):
    client.execute("+a(1)")
    viewer = connect(login=make_user(client, grant="viewer"))
    assert root(tree_of(viewer, ".why b(X) <- a(X)"))["kind"] == "rule"
    assert viewer.fails("+a(2)\n.why ?a(X)")["code"] == "access_denied"
    assert client.messages(".rule") == ["No rules defined."]


SEARCH = """+doc(id: int, v: vector)
+doc[(1, [0.0, 0.0]), (2, [3.0, 4.0]), (3, [30.0, 40.0])]
+wish("w", [0.0, 0.0])
+secret(1)
+found(W, Id) <- wish(W, Q), hnsw_nearest("docs", Q, 2, Id, D, 64), !secret(Id)
+hits(count<Id>) <- hnsw_nearest("docs", [0.0, 0.0], 2, Id, D)"""


@pytest.fixture
def searcher(client):
    client.execute(SEARCH)
    client.execute(".index create docs on doc(v) metric l2")
    return client


def test_a_search_is_a_leaf(searcher):
    hit = {"index_name": "docs", "metric": "l2", "query_vector": [0.0, 0.0], "result_id": 2, "distance": 5.0}
    leaf = {"kind": "vector_search", "conclusion": {"pred": "docs", "args": [2, 5.0]}}
    tree = tree_of(searcher, '.why ?found("w", Id)')
    assert children(tree, root(tree))[1] == leaf | {"vector_search": hit | {"k": 2, "ef_search": 64}}
    alone = tree_of(searcher, '.why ?hnsw_nearest("docs", [0.0, 0.0], 3, Id, D), Id = 2')
    assert root(alone) == leaf | {"vector_search": hit | {"k": 3}}
    assert root(tree_of(searcher, ".why ?hits(N)"))["aggregate"]["sample_inputs"] == [[1, 0.0], [2, 5.0]]


def test_a_search_blocks_or_is_a_premise(searcher):
    reply = searcher.execute('.why_not found("w", 3)')
    reason = "the search finds no row with id 3"
    assert reply["rows"][-1] == [f"    Blocker: Not in top-2 results of index docs: {reason}"]
    assert leaves(reply["proof_trees"][0])[-1]["why_not"]["blocker"] == {
        "type": "hnsw_not_in_topk",
        "predicate_index": 1,
        "index_name": "docs",
        "k": 2,
        "reason": reason,
    }
    kinds = [leaf["kind"] for leaf in leaves(tree_of(searcher, '.why_not found("w", 1)'))]
    assert kinds == ["fact", "vector_search", "why_not"]


def test_a_closing_proof_searches_the_state_before_the_writes(searcher):
    tree = tree_of(searcher, '-doc(2, [3.0, 4.0])\n.why ?found("w", Id)')
    assert root(tree)["conclusion"]["args"] == ["w", 2]
    assert searcher.rows('.why ?found("w", Id)') == [["w", 3]]
    searcher.execute(".index drop docs")
    assert searcher.fails('.why ?found("w", Id)')["message"].startswith("Why error: Index error:")


def test_the_api_document_describes_each_kind_of_node_and_blocker(shared_server, searcher):
    load_chain(searcher, 60)
    searcher.execute("+small(X, 0) <- secret(X), X < 1")
    for question in ('?found("w", Id)', "full ?hits(N)", "?reach(0, 60)"):
        searcher.execute(f".why {question}")
    for row in ('found("w", 1)', 'found("w", 3)', 'found("x", 1)', "small(1, 0)"):
        searcher.execute(f".why_not {row}")
    api = document(shared_server, "asyncapi")
    schemas = api["components"]["schemas"]
    trees = [tree for frame in searcher.frames for tree in frame.get("proof_trees", [])]
    validate(trees, schemas["ProofTrees"], api)
    nodes = [node for tree in trees for node in tree["nodes"].values()]
    assert {node["kind"] for node in nodes} == set(schemas["ProofNode"]["properties"]["kind"]["enum"])
    blockers = {node["why_not"]["blocker"]["type"] for node in nodes if "why_not" in node}
    assert blockers == set(schemas["Blocker"]["properties"]["type"]["enum"])
