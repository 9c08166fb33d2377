"""Compares the speed of two builds of the server. bench/README.md has the method."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class InvalidError(Exception):
    """The comparison could not be made, or cannot be trusted."""
