"""Entail in LangChain. It needs the extra `langchain`."""

from entaildb.langchain._retriever import EntailRetriever
from entaildb.langchain._tools import graph_tools, search_tool
from entaildb.langchain._vector_store import EntailVectorStore

__all__ = ["EntailRetriever", "EntailVectorStore", "graph_tools", "search_tool"]
