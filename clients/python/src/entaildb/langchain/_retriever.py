"""A retriever whose documents are the rows of a query."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from pydantic import ConfigDict, Field

from entaildb._bridge import AnyGraph, Bridge
from entaildb._graph import Graph
from entaildb._text import parameter_names, with_limit
from entaildb._values import whole
from entaildb.errors import CompileError


class EntailRetriever(BaseRetriever):
    """In `query`, `$input` is the question, and `$embedding` its vector if there are `embeddings`.

    The column `content` is a document's text, and the others are its metadata. With no `content`, the text
    lists every column. Vectors are left out. `invoke` takes `k` and more `params` too.
    """

    model_config = ConfigDict(extra="forbid")

    graph: AnyGraph
    query: str
    content: str | None = None
    k: int = 4
    params: dict[str, Any] = Field(default_factory=dict)
    embeddings: Embeddings | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        vector = self.embeddings.embed_query(query) if self.embeddings else None
        return Bridge(self.graph).run(self._retrieve, query, vector, kwargs)

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **kwargs: Any
    ) -> list[Document]:
        vector = await self.embeddings.aembed_query(query) if self.embeddings else None
        return await Bridge(self.graph).arun(self._retrieve, query, vector, kwargs)

    async def _retrieve(
        self, graph: Graph, question: str, vector: list[float] | None, options: dict[str, Any]
    ) -> list[Document]:
        if unknown := options.keys() - {"k", "params", "verbose"}:
            raise CompileError(f"This retriever takes k and params, not {min(unknown)}. Filter in its query.")
        k, params = whole(options.get("k", self.k), "k"), self.params | options.get("params", {})
        if "input" in parameter_names(self.query):
            params["input"] = question
        if vector is not None:
            params["embedding"] = vector
        result = await graph.execute(with_limit(self.query, k), params)
        if self.content is not None and result.rows and self.content not in result.columns:
            raise CompileError(f"The answer has no column {self.content!r}, only {', '.join(result.columns)}")
        return [self._document(row) for row in result.to_dicts()[:k]]

    def _document(self, row: dict[str, Any]) -> Document:
        cells = {
            name: cell for name, cell in row.items() if name != self.content and not isinstance(cell, list)
        }
        if self.content is None:
            return Document("\n".join(f"{name}: {cell}" for name, cell in cells.items()), metadata=cells)
        return Document("" if row[self.content] is None else str(row[self.content]), metadata=cells)
