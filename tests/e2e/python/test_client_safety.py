"""Slips that would give a wrong answer, lose a write or leak a key, if the client let them pass."""

import http.server
import socket
import ssl
import threading

import pytest
from test_websocket import certificate  # noqa: F401

import entaildb as e
from entaildb import Relation, Transaction, blocking, iql, variables


class Doc(Relation, key="id"):
    id: int
    shelf: str
    at: e.Vector | None = None


class MayRead(Relation):
    user: str
    doc: int


doc, other, shelf, user = variables("doc other shelf user")
DOCS = [Doc(id=n, shelf="ab"[n % 2], at=[1, n]) for n in range(5)]


def stock(graph):
    graph.define(Doc, MayRead)
    graph.insert(DOCS)
    graph.insert(MayRead, [("ann", 0), ("bob", 0), ("cy", 0), ("ann", 1), ("ann", 2)])
    return graph


@pytest.fixture
def library(db):
    return stock(db)


def test_an_answer_cut_by_the_cap_raises(start_server):
    server = start_server({"storage.performance.max_result_rows": 2})
    with blocking.Client(server.url, api_key=server.api_key) as client:
        graph = stock(client.graph())
        ordered = Doc.match(id=doc).order_by(doc)
        for call in (
            lambda: graph.query(Doc),
            lambda: graph.query(ordered.limit(3)),
            lambda: graph.execute("?doc(I, S, A), limit(100)"),
            lambda: graph.execute(".rel doc"),
            lambda: graph.read({"few": ordered.limit(1), "all": Doc}),
            lambda: graph.search(Doc, [1, 0], k=3),
            lambda: graph.why(Doc),
            lambda: graph.what_if(Transaction().delete(Doc.match()), Doc),
        ):
            with pytest.raises(e.TruncatedError, match="max_result_rows") as cut:
                call()
            assert (len(cut.value.result), cut.value.result.total_count) == (2, 5)
            assert "committed" not in str(cut.value)
        for query in (Doc, ordered.limit(3)):
            with pytest.raises(e.QueryError, match="max_result_rows"):
                graph.subscribe(query).next()
        assert graph.query(ordered.limit(2)).rows == DOCS[:2]
        assert graph.query(ordered.limit(9, 3)).rows == DOCS[3:]

        with pytest.raises(e.TruncatedError, match="writes were committed") as cut:
            graph.execute('+doc(5, "a", null)\n?doc(I, S, A)')
        assert cut.value.result.inserted == 1


@pytest.mark.parametrize(
    "where",
    [
        [iql("may_read($w, Document)", w="ann")],
        [iql("may_read($w, _)", w="ann")],
        [iql('may_read("Doc", Other), Other > 0 // Doc')],
        [iql("Doc >= 0, may_read($w, Document)", w="ann")],
        [doc >= 0, MayRead.match(user="ann", doc=other)],
        [MayRead.match(user="ann")],
    ],
)
def test_a_where_that_never_mentions_the_row_is_refused(library, where):
    docs = Doc.match(id=doc)
    for call in (
        lambda: library.query(docs.where(*where)),
        lambda: library.read({"docs": docs.where(*where)}),
        lambda: library.subscribe(docs.where(*where)),
        lambda: library.search(docs.where(*where), [1, 0]),
        lambda: library.what_if(Transaction(), docs.where(*where)),
        lambda: library.delete(docs, *where),
        lambda: library.update(delete=docs, insert=Doc.match(id=doc, shelf="z"), where=where),
    ):
        with pytest.raises(e.CompileError, match="never mentions the row"):
            call()
    assert library.query(Doc).rows == DOCS


def test_a_where_may_join_through_others_or_be_a_switch(library):
    docs, bobs = Doc.match(id=doc), MayRead.match(user="bob", doc=other)
    assert library.query(docs.where(bobs, doc == other + 1)).rows == [DOCS[1]]
    assert library.query(docs.where(doc < 1, bobs).select(doc, other)).rows == [(0, 0)]
    assert library.query(docs.where(~MayRead.match(user="dee"))).rows == DOCS
    assert library.delete(Doc.match(id=4), bobs, other < 1).deleted == 1


def test_a_limit_counts_rows_and_not_the_solutions_behind_them(library):
    readable = Doc.match(id=doc).where(MayRead.match(user=user, doc=doc)).order_by(doc)
    assert library.query(readable.limit(2)).rows == DOCS[:2]
    assert library.query(readable.limit(2, 2)).rows == [DOCS[2]]
    shelves = Doc.match(shelf=shelf).select(shelf).order_by(shelf)
    assert library.query(shelves.limit(2)).rows == [("a",), ("b",)]
    by_hidden = (
        Doc.match(id=doc, shelf=shelf).where(MayRead.match(user=user, doc=doc)).select(shelf).order_by(doc)
    )
    for query in (by_hidden, readable.order_by(user)):
        whole = library.query(query).rows
        for count, skip in [(2, 0), (1, 1), (2, 1), (9, 2)]:
            page = library.query(query.limit(count, skip))
            assert (page.rows, page.total_count) == (whole[skip : skip + count], len(whole))


def test_a_read_or_a_subscription_takes_a_limit_unless_it_sorts_by_what_it_hides(library):
    readable = Doc.match(id=doc).where(MayRead.match(user=user, doc=doc)).order_by(doc)
    for page in (
        readable.order_by(user).limit(2),
        Doc.match(id=doc, shelf=shelf).select(shelf).order_by(doc).limit(1, 1),
    ):
        for ask, given in [
            (library.read, {"q": page}),
            (library.subscribe_group, {"q": page}),
            (library.subscribe, page),
        ]:
            with pytest.raises(e.CompileError, match="Select what you sort by"):
                ask(given)
    results = library.read({"exact": readable.limit(2), "first": readable.order_by(user).limit(1)}).results
    assert (results["exact"].rows, results["first"].rows) == (DOCS[:2], DOCS[:1])
    assert results["first"].total_count == results["exact"].total_count == len(library.query(readable).rows)


@pytest.mark.parametrize(
    "text",
    [
        'may_read("dee", 1)',
        '+may_read("eve", 1)\n/* and */ may_read("dee", 1)',
        '  +may_read(\n  "(", 1)\n  may_read("dee", D) <- doc(D, _, _)',
    ],
)
def test_a_transaction_refuses_what_it_would_not_store(text):
    with pytest.raises(e.CompileError, match="for 'may_read', has no sign"):
        Transaction().execute(text)


def test_a_statement_may_span_lines(library):
    text = 'require !doc(9, _, _)\ninsert may_read("dee", D) <-\ndoc(D, _, _),\nmay_read("bob", D)\n  , D < 1'
    assert library.commit(Transaction().execute(text)).inserted == 1


def test_a_search_that_cannot_measure_its_rows_fails(library):
    library.insert(Doc(id=7, shelf="a"))
    assert [hit.row.id for hit in library.search(Doc, [1, 0], k=2)] == [0, 1]
    assert [hit.row.id for hit in library.search(Doc, [1, 1], k=2, metric="dot")] == [4, 3]
    with pytest.raises(e.CompileError, match="zeros"):
        library.search(Doc, [0, 0])
    library.insert(Doc(id=9, shelf="b", at=[1, 2, 3]))
    for vector, options in [([1, 0, 0, 0], {}), ([1, 0], {"k": 1}), ([1, 0], {"radius": 0.1})]:
        with pytest.raises(e.QueryError, match="another length"):
            library.search(Doc, vector, **options)
    assert library.search(Doc.match(shelf="a"), [1, 0], k=1)[0].row == DOCS[0]


def test_an_index_is_not_taken_for_one_with_another_metric(library):
    for _ in range(2):
        library.define(e.Index("near", Doc, "at", metric="l2"))
    with pytest.raises(e.QueryError, match="near"):
        library.define(e.Index("near", Doc, "at"))
    with pytest.raises(e.CompileError, match="its own"):
        library.search(Doc, [1, 0], index="near", metric="cosine")


@pytest.mark.parametrize(("remedy", "rows"), [("hidden(1)", [(2,)]), (".session clear", [(1,), (2,)])])
def test_a_query_does_not_lose_its_session_facts_unnoticed(server, remedy, rows):
    server.args += ["--port", str(server.port)]
    lost = threading.Event()
    options = {"reconnect": e.Backoff(tries=None, first=0.01), "on_event": lambda _: lost.set()}
    with blocking.Client(server.url, api_key=server.api_key, **options) as client:
        graph, query = client.graph(), "?n(X:asc), !hidden(X)"
        graph.execute("+n[1, 2]\n+hidden(n: int)")
        graph.execute("hidden(1)")
        assert graph.query(query).rows == [(2,)]
        server.stop()
        server.start()
        assert lost.wait(30)
        for _ in range(2):
            with pytest.raises(e.ConnectionLostError) as failure:
                graph.query(query)
            assert failure.value.code == "session_lost"
        graph.execute(remedy)
        assert graph.query(query).rows == rows


def test_no_redirect_is_followed():
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:

        class Redirect(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.send_response_only(307)
                self.send_header("Location", f"ws://127.0.0.1:{elsewhere.getsockname()[1]}/ws")
                self.send_header("Content-Length", "0")
                self.end_headers()

        with http.server.HTTPServer(("127.0.0.1", 0), Redirect) as front:
            threading.Thread(target=front.handle_request, daemon=True).start()
            with (
                blocking.Client(f"127.0.0.1:{front.server_port}", api_key="secret") as client,
                pytest.raises(e.ConnectionFailedError, match="307"),
            ):
                client.status()
        elsewhere.setblocking(False)
        with pytest.raises(BlockingIOError):
            elsewhere.accept()


def test_with_tls_nothing_is_sent_in_the_clear(start_server, shared_server, certificate):  # noqa: F811
    tls = ssl.create_default_context(cafile=certificate["http.tls.cert_file"])
    server = start_server(certificate, tls=tls)
    with blocking.Client(f"127.0.0.1:{server.port}", api_key=server.api_key, tls=tls) as client:
        assert client.graphs() == ["default"]
    with (
        blocking.Client(f"127.0.0.1:{shared_server.port}", api_key=shared_server.api_key, tls=tls) as client,
        pytest.raises(e.ConnectionFailedError),
    ):
        client.graphs()
    with pytest.raises(e.CompileError, match="not encrypted"):
        blocking.Client([server.url, shared_server.url], api_key=server.api_key, tls=tls)
