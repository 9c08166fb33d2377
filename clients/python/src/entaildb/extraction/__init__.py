"""Feeds a model's extraction to a pack, and reads the findings with the words behind them."""

from entaildb.extraction._conversation import AsyncConversation, Conversation, DroppedRowsError, Outcome
from entaildb.extraction._errors import ExtractionError, ManifestError
from entaildb.extraction._findings import Finding, Span
from entaildb.extraction._pack import Pack
from entaildb.extraction._steps import Dropped, Extracted
from entaildb.extraction._templates import Statement

__all__ = [
    "AsyncConversation",
    "Conversation",
    "Dropped",
    "DroppedRowsError",
    "Extracted",
    "ExtractionError",
    "Finding",
    "ManifestError",
    "Outcome",
    "Pack",
    "Span",
    "Statement",
]
