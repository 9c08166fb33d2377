"""LangChain's vector store."""

import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import VectorStore, VectorStoreRetriever
from langchain_core.vectorstores.utils import maximal_marginal_relevance

from entaildb._bridge import AnyGraph, Bridge
from entaildb._results import Hit
from entaildb._rules import Metric
from entaildb.errors import CompileError
from entaildb.langchain._documents import Documents, Stored

# From a distance to a score from 0 to 1. That of `dot` holds for vectors of length 1.
_RELEVANCE: dict[str, Callable[[float], float]] = {
    "cosine": lambda distance: min(1.0, max(0.0, 1 - distance)),
    "dot": lambda distance: min(1.0, max(0.0, -distance)),
    "l2": lambda distance: 1 / (1 + distance),
    "l1": lambda distance: 1 / (1 + distance),
}


class EntailVectorStore(VectorStore):
    """Documents in the relations `name` and `name_field`. A search is exact, and is ranked on the server.

    Each search takes a `filter` on metadata, and `where`: conditions on the graph, in which the variable `Id`
    is the document's. Both apply before the nearest are chosen. A score is a distance, so less is nearer.
    """

    def __init__(
        self, graph: AnyGraph, embedding: Embeddings, *, name: str = "document", metric: Metric = "cosine"
    ) -> None:
        if metric not in _RELEVANCE:
            raise CompileError(f"The metrics are {', '.join(_RELEVANCE)}, not {metric!r}")
        self._embedding, self._metric = embedding, metric
        self._documents = Documents(name, metric)
        self._bridge = Bridge(graph, self._documents.relations)

    @property
    def embeddings(self) -> Embeddings:
        return self._embedding

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Takes `graph` and the constructor's other arguments by name."""
        store = cls(embedding=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    @classmethod
    async def afrom_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        store = cls(embedding=embedding, **kwargs)
        await store.aadd_texts(texts, metadatas, ids=ids)
        return store

    def add_documents(self, documents: list[Document], **kwargs: Any) -> list[str]:
        named = _with_ids(documents, kwargs.get("ids"))
        vectors = self._embedding.embed_documents([each.page_content for each in named]) if named else []
        self._bridge.run(self._documents.put, named, vectors)
        return [str(each.id) for each in named]

    async def aadd_documents(self, documents: list[Document], **kwargs: Any) -> list[str]:
        named = _with_ids(documents, kwargs.get("ids"))
        vectors = (
            await self._embedding.aembed_documents([each.page_content for each in named]) if named else []
        )
        await self._bridge.arun(self._documents.put, named, vectors)
        return [str(each.id) for each in named]

    def delete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        self._bridge.run(self._documents.delete, _doomed(ids, kwargs))
        return True

    async def adelete(self, ids: list[str] | None = None, **kwargs: Any) -> bool:
        await self._bridge.arun(self._documents.delete, _doomed(ids, kwargs))
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return self._bridge.run(self._documents.get, _listed(ids))

    async def aget_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        return await self._bridge.arun(self._documents.get, _listed(ids))

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return self.similarity_search_by_vector(self._embedding.embed_query(query), k, **kwargs)

    async def asimilarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return await self.asimilarity_search_by_vector(await self._embedding.aembed_query(query), k, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        return [
            hit.row.document() for hit in self._bridge.run(self._documents.search, embedding, k, **kwargs)
        ]

    async def asimilarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        hits = await self._bridge.arun(self._documents.search, embedding, k, **kwargs)
        return [hit.row.document() for hit in hits]

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        hits = self._bridge.run(self._documents.search, self._embedding.embed_query(query), k, **kwargs)
        return [(hit.row.document(), hit.distance) for hit in hits]

    async def asimilarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        vector = await self._embedding.aembed_query(query)
        hits = await self._bridge.arun(self._documents.search, vector, k, **kwargs)
        return [(hit.row.document(), hit.distance) for hit in hits]

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = self._embedding.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(vector, k, fetch_k, lambda_mult, **kwargs)

    async def amax_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = await self._embedding.aembed_query(query)
        return await self.amax_marginal_relevance_search_by_vector(vector, k, fetch_k, lambda_mult, **kwargs)

    def max_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        hits = self._bridge.run(self._documents.search, embedding, max(k, fetch_k), **kwargs)
        return _diverse(hits, embedding, k, lambda_mult)

    async def amax_marginal_relevance_search_by_vector(
        self, embedding: list[float], k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        hits = await self._bridge.arun(self._documents.search, embedding, max(k, fetch_k), **kwargs)
        return _diverse(hits, embedding, k, lambda_mult)

    def as_retriever(self, **kwargs: Any) -> VectorStoreRetriever:
        """LangChain's own would drop an option that it does not know, and so search without the filter."""
        if unknown := kwargs.keys() - VectorStoreRetriever.model_fields.keys():
            raise CompileError(f"A retriever takes {min(unknown)!r} inside search_kwargs, and not beside it")
        return super().as_retriever(**kwargs)

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return _RELEVANCE[self._metric]


def _with_ids(documents: Sequence[Document], ids: Sequence[str | None] | None) -> list[Document]:
    if ids is not None and len(ids) != len(documents):
        raise CompileError(f"There are {len(ids)} ids for {len(documents)} documents")
    return [
        document.model_copy(update={"id": str(given or document.id or uuid.uuid4())})
        for document, given in zip(documents, ids or [None] * len(documents), strict=True)
    ]


def _listed(ids: Sequence[str] | None) -> list[str]:
    if ids is None or isinstance(ids, str):
        raise CompileError("Give a list of ids")
    return [str(each) for each in ids]


def _doomed(ids: Sequence[str] | None, options: dict[str, Any]) -> list[str]:
    if given := [name for name, value in options.items() if value is not None]:
        raise CompileError(
            f"Documents are deleted by their ids alone, and not by a filter such as {given[0]}="
        )
    return _listed(ids)


def _diverse(hits: Sequence[Hit[Stored]], vector: list[float], k: int, lambda_mult: float) -> list[Document]:
    chosen = maximal_marginal_relevance(
        numpy.array(vector), [hit.row.embedding for hit in hits], lambda_mult, k
    )
    return [hits[position].row.document() for position in chosen]
