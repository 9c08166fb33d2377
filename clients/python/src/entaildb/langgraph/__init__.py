"""Entail in LangGraph. It needs the extra `langgraph`."""

from entaildb.langgraph._checkpointer import EntailCheckpointer
from entaildb.langgraph._memory import EntailMemory, Recall, Turn
from entaildb.langgraph._nodes import query_node, router, write_node

__all__ = ["EntailCheckpointer", "EntailMemory", "Recall", "Turn", "query_node", "router", "write_node"]
