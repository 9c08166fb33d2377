"""Drives a real Entail server through real sockets: a process, a client, and an agent that follows deltas."""

from kit.agent import Agent
from kit.client import Client, ConnectionClosedError, RequestFailedError, UpgradeRefusedError
from kit.frames import Frame, Row, row_set, row_text
from kit.server import BINARY, ROOT, HttpResponse, Server, StartFailedError
from kit.waiting import TIMEOUT_SECS, wait_until

__all__ = [
    "BINARY",
    "ROOT",
    "TIMEOUT_SECS",
    "Agent",
    "Client",
    "ConnectionClosedError",
    "Frame",
    "HttpResponse",
    "RequestFailedError",
    "Row",
    "Server",
    "StartFailedError",
    "UpgradeRefusedError",
    "row_set",
    "row_text",
    "wait_until",
]
