"""Numbered files that take a graph from one set of definitions to the next, and back."""

from entaildb.migrations._generate import definitions_in, generate
from entaildb.migrations._runner import MigrationStatus, apply, revert, status

__all__ = ["MigrationStatus", "apply", "definitions_in", "generate", "revert", "status"]
