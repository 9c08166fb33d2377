"""LangChain's own standard tests, and what they leave out."""

import json
from datetime import UTC, datetime

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_tests import integration_tests, unit_tests

import entaildb
from entaildb import CompileError, QueryError, Relation, Vector, blocking, iql
from entaildb.langchain import EntailRetriever, EntailVectorStore, graph_tools, search_tool


class Points(Embeddings):
    """A text is its own vector, as "1 0"."""

    def embed_query(self, text):
        return [float(each) for each in text.split()]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


class Part(Relation):
    """What the shop stocks."""

    sku: str
    count: int
    seen: datetime | None = None
    look: Vector = [0.0]  # noqa: RUF012


SEEN = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def shop(db):
    db.define(Part)
    db.insert(Part(sku=f"Bolt {n}", count=n, seen=SEEN if n == 2 else None, look=[n]) for n in range(5))
    return db


class OnShop:
    @pytest.fixture(autouse=True)
    def _graph(self, shop):
        self.graph = shop


class TestVectorStore(integration_tests.VectorStoreIntegrationTests):
    @pytest.fixture
    def vectorstore(self, db):
        return EntailVectorStore(db, self.get_embeddings())


class TestRetriever(OnShop, integration_tests.RetrieversIntegrationTests):
    retriever_constructor = EntailRetriever
    retriever_query_example = "Bolt"

    @property
    def retriever_constructor_params(self):
        return {"graph": self.graph, "query": "?part(Sku, _, _, _), contains(Sku, $input) = true // All."}


class SearchTool(OnShop):
    @property
    def tool_constructor(self):
        return search_tool(self.graph, Part)

    @property
    def tool_invoke_params_example(self):
        return {"min_count": 3}


class QueryTool(OnShop):
    @property
    def tool_constructor(self):
        return graph_tools(self.graph)[1]

    @property
    def tool_invoke_params_example(self):
        return {"query": "?part(Sku, 3, _, _)"}


class TestSearchToolUnit(SearchTool, unit_tests.ToolsUnitTests):
    pass


class TestSearchTool(SearchTool, integration_tests.ToolsIntegrationTests):
    pass


class TestQueryToolUnit(QueryTool, unit_tests.ToolsUnitTests):
    pass


class TestQueryTool(QueryTool, integration_tests.ToolsIntegrationTests):
    pass


@pytest.fixture
def store(db):
    metadatas = [
        {"year": 2020, "tags": ["x", "y"], "deep": {"a": [1]}, "huge": 2**70},
        {"year": 2021.0, "tags": ["y"], "by": 'a") \n+b("'},
        {"year": 2022, "by": None},
    ]
    return EntailVectorStore.from_texts(["1 0", "9 1", "0 1"], Points(), metadatas, ids=list("abc"), graph=db)


def ids(documents):
    return "".join(document.id for document in documents)


def test_filters_apply_before_the_nearest_are_chosen(db, store):
    for test, expected in [
        ({"year": 2021}, "b"),
        ({"year": {"$gt": 2020, "$lte": 2022}}, "bc"),
        ({"year": {"$in": [2022, 2020]}}, "ac"),
        ({"year": {"$in": []}}, ""),
        ({"tags": "y", "year": {"$ne": 2020}}, "b"),
        ({"by": 'a") \n+b("'}, "b"),
        ({"by": None}, "c"),
        ({"tags": {"$ne": "x"}}, "b"),
        ({"year": {"$ne": 2020.0}}, "bc"),
    ]:
        assert ids(store.similarity_search("1 0", k=2, filter=test)) == expected, test
    db.insert("may_read", [("ann", "c"), ("bob", "a")])
    assert ids(store.similarity_search("1 0", k=1, where=iql("may_read($who, Id)", who="ann"))) == "c"
    for test in ({"year": {"$near": 1}}, {"tags": ["x"]}, {"year": {}}):
        with pytest.raises(CompileError, match="The filter on"):
            store.similarity_search("1 0", filter=test)


def test_metadata_comes_back_whole_and_its_fields_go_with_it(db, store):
    assert store.get_by_ids(["a"])[0].metadata == {
        "year": 2020,
        "tags": ["x", "y"],
        "deep": {"a": [1]},
        "huge": 2**70,
    }
    store.add_texts(["1 1", "1 2"], [{"old": 1}, {"new": 1}], ids=["a", "a"])
    store.delete(["b", "c"])
    assert db.query("?document_field(Id, Name, Value)").rows == [("a", "new", 1)]
    with pytest.raises(CompileError, match="'z' is not JSON"):
        store.add_documents([Document("1 1"), Document("1 1", id="z", metadata={"at": SEEN})])
    with pytest.raises(CompileError, match="list of ids"):
        store.delete()
    with pytest.raises(CompileError, match="not by a filter"):
        store.delete(["a"], filter={"new": 2})
    assert ids(store.similarity_search("1 0")) == "a"


async def test_scores_and_diversity(db, store):
    assert [score for _, score in store.similarity_search_with_score("1 0")] == pytest.approx(
        [0, 1 - 9 / 82**0.5, 1], abs=1e-6
    )
    near = store.as_retriever(
        search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.5}
    )
    diverse = store.as_retriever(search_type="mmr", search_kwargs={"k": 2, "lambda_mult": 0.1})
    assert ids(near.invoke("1 0")) == ids(await near.ainvoke("1 0")) == "ab"
    assert ids(diverse.invoke("1 0")) == ids(await diverse.ainvoke("1 0")) == "ac"
    assert ids(EntailVectorStore(db, Points(), metric="l2").similarity_search("1 0")) == "acb"


def test_more_documents_than_one_request_holds(db):
    store = EntailVectorStore(db, DeterministicFakeEmbedding(size=256))
    added = store.add_texts([f"text {n}" for n in range(600)], [{"n": n} for n in range(600)])
    assert [each.metadata["n"] for each in store.get_by_ids(added)] == list(range(600))
    store.delete(added[1:])
    assert ids(store.similarity_search("text 7")) == added[0]


def test_a_relation_of_the_same_name_is_left_alone(shop):
    with pytest.raises(QueryError, match="Pass another name"):
        EntailVectorStore(shop, Points(), name="part").add_texts(["1 0"])
    assert len(shop.query(Part)) == 5


def test_a_viewer_can_search(shared_server, entail, graph, store):
    key = entail.create_key(graph, graph=graph, role="viewer")
    with blocking.Client(shared_server.url, api_key=key) as viewer:
        found = EntailVectorStore(viewer.graph(graph), Points()).similarity_search(
            "1 0", filter={"year": 2022}
        )
    assert ids(found) == "c"


async def test_an_async_graph_serves_async_calls_only(shared_server, graph):
    async with entaildb.Client(shared_server.url, api_key=shared_server.api_key) as client:
        store = await EntailVectorStore.afrom_texts(["1 0"], Points(), ids=["a"], graph=client.graph(graph))
        assert ids(await store.asimilarity_search("1 1")) == "a"
        with pytest.raises(TypeError, match=r"blocking\.Client"):
            store.similarity_search("1 1")


def test_a_retriever_ranks_by_its_own_rule(shop):
    query = """
        near(Sku, D) <- part(Sku, N, _, V), N >= $least, D = euclidean(V, $embedding)
        ?near(Sku, D:asc)
    """
    retriever = EntailRetriever(graph=shop, query=query, content="Sku", embeddings=Points(), k=1)
    assert retriever.invoke("0", params={"least": 2}) == [Document("Bolt 2", metadata={"D": 2.0})]


def test_a_search_tool_has_typed_arguments(shop):
    tool = search_tool(shop, Part, where=iql("Count != 4"), limit=2)
    described = convert_to_openai_tool(tool)["function"]
    assert "What the shop stocks." in described["description"]
    assert set(described["parameters"]["properties"]) == {
        *("sku", "sku_contains", "count", "min_count", "max_count", "seen", "min_seen", "max_seen")
    }
    assert json.loads(tool.invoke({"sku_contains": "bOLT", "min_seen": "2025-06-01T00:00:00Z"})) == {
        "rows": [{"sku": "Bolt 2", "count": 2, "seen": "2026-01-01T00:00:00Z"}],
        "total_count": 1,
    }
    everything = json.loads(tool.invoke({}))
    assert (len(everything["rows"]), everything["total_count"]) == (2, 4)
    assert tool.invoke({"count": "many"}).startswith("Invalid arguments. count:")
    assert tool.invoke({"colour": "red"}).startswith("Invalid arguments. colour:")


def test_a_column_may_have_the_name_of_an_argument_of_langchain(db):
    class Host(Relation):
        config: str

    db.define(Host)
    db.insert([Host(config="a"), Host(config="b")])
    assert json.loads(search_tool(db, Host).invoke({"config_is": "b"}))["rows"] == [{"config": "b"}]


def test_graph_tools_write_only_if_allowed_and_hand_errors_to_the_model(shop):
    assert "entail_write" not in [tool.name for tool in graph_tools(shop)]
    tools = {tool.name: tool for tool in graph_tools(shop, allow_writes=True, prefix="")}
    assert json.loads(tools["describe"].invoke({}))["relations"]["part"]["stored_rows"] == 5
    assert json.loads(tools["write"].invoke({"changes": "+n($n)", "params": {"n": 1}}))["inserted"] == 1
    failed = tools["query"].invoke(
        {"type": "tool_call", "id": "1", "name": "query", "args": {"query": "n(X"}}
    )
    assert (failed.status, "parse error" in failed.content) == ("error", True)


def test_no_filter_is_ignored(shop):
    store = EntailVectorStore(shop, Points())
    store.add_texts(["1 0", "0 1"], ids=["open", "secret"])
    shop.execute('+may_read("ann", "open")')
    allowed = iql("may_read($w, Id)", w="ann")
    for text in (
        "may_read($w, Doc)",
        "may_read($w, _)",
        'may_read($w, "open")',
        'may_read($w, Doc), Id != ""',
    ):
        with pytest.raises(CompileError, match=r"never mentions the row.*: Id"):
            store.similarity_search("0 1", where=iql(text, w="ann"))
        with pytest.raises(CompileError, match="never mentions the row"):
            search_tool(shop, Part, where=iql(text, w="ann"))
    for call in (
        lambda: store.delete(["secret"], where=allowed),
        lambda: store.delete(["secret"], filter={"year": 1}),
        lambda: store.as_retriever(where=allowed),
        lambda: EntailRetriever(graph=shop, query="?may_read(U, D)").invoke("", filter={"U": "bob"}),
    ):
        with pytest.raises(CompileError):
            call()
    with pytest.raises(ValueError, match="where"):
        EntailRetriever(graph=shop, query="?may_read(U, D)", where=allowed)
    assert len(store.get_by_ids(["open", "secret"])) == 2
    assert [each.id for each in store.as_retriever(search_kwargs={"where": allowed}).invoke("0 1")] == [
        "open"
    ]
    with pytest.raises(QueryError, match="another length"):
        store.similarity_search("1 0 0")


def test_an_answer_cut_by_the_cap_reaches_no_model_as_whole(start_server):
    server = start_server({"storage.performance.max_result_rows": 2})
    with blocking.Client(server.url, api_key=server.api_key) as client:
        graph = client.graph()
        graph.define(Part)
        graph.insert(Part(sku=str(n), count=n) for n in range(3))
        store = EntailVectorStore(graph, Points())
        store.add_texts(["1 0", "0 1", "1 1"])
        for retriever in (store.as_retriever(), EntailRetriever(graph=graph, query="?part(S, _, _, _)")):
            with pytest.raises(entaildb.TruncatedError):
                retriever.invoke("1 0")
        assert "max_result_rows" in search_tool(graph, Part).invoke({})
        assert "max_result_rows" in graph_tools(graph)[1].invoke({"query": "?part(S, _, _, _)"})
