"""Plays programs on a server and shows the replies, in the form that tests/transcripts/README.md gives.

`python -m kit.transcript [NAME...]` records transcripts again.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kit.agent import Agent
from kit.frames import Frame, Row, row_text
from kit.proofs import outline
from kit.server import ROOT, Server

TRANSCRIPTS = ROOT / "tests" / "transcripts"

_ORDERED_QUERY = re.compile(r"\?.*(:\s*(asc|desc)\b|\blimit\()", re.DOTALL)
_VARYING = re.compile(r"^(  (?:Version|Uptime|Total queries): )\S+")


def _order(value: Any) -> tuple[int, Any]:
    """Close to the language's value order."""
    if isinstance(value, list):
        return 4, [_order(item) for item in value]
    if isinstance(value, str):
        return 3, value
    if value is None or isinstance(value, bool):
        return (0, 0) if value is None else (1, value)
    return 2, value


def _row_lines(rows: Iterable[Row], *, keep_order: bool = False) -> list[str]:
    if not keep_order:
        rows = sorted(rows, key=lambda row: (_order(row), row_text(row).replace("]", ",")))
    return [json.dumps(row, ensure_ascii=False) for row in rows]


def _answer_lines(program: str, reply: Frame) -> list[str]:
    rows: list[Row] = reply["rows"]
    if reply["columns"] in (["message"], ["explanation"]):
        return [_VARYING.sub(r"\1<varies>", message) for (message,) in rows]
    if reply["truncated"]:
        count = f"({len(rows)} of {reply['total_count']} rows)"
    else:
        count = "(1 row)" if len(rows) == 1 else f"({len(rows)} rows)"
    header = [f"columns: {', '.join(reply['columns'])}"] if rows else []
    return [*header, *_row_lines(rows, keep_order=bool(_ORDERED_QUERY.search(program))), count]


def _reply_lines(program: str, reply: Frame) -> list[str]:
    if reply["type"] == "error":
        details = [error["error"] for error in reply.get("validation_errors", [])]
        return [f"error {reply['code']}: {reply['message']}", *details]
    lines = _answer_lines(program, reply)
    if reply["columns"] != ["explanation"]:
        lines += [line for tree in reply.get("proof_trees", []) for line in outline(tree)]
    for error in reply["errors"]:
        message = "" if error["message"] in lines else f": {error['message']}"
        lines.append(f"error {error['code']} in statement {error['index']}{message}")
    return lines + [f"warning: {warning}" for warning in reply.get("metadata", {}).get("warnings", [])]


class Player:
    """One session of the admin, which follows the subscriptions that its programs open."""

    def __init__(self, server: Server) -> None:
        self._client = server.connect(notify="none")
        # Fresh queries come from a session with no data of its own, which is what subscriptions see.
        self._reader = server.connect(notify="none")
        self._graph: str = self._client.hello["knowledge_graph"]
        self._agents: dict[str, Agent] = {}
        self.failed = False  # Of the latest program.

    def play(self, program: str) -> str:
        reply = self._client.request("execute", program=program)
        self.failed = reply["type"] == "error" or bool(reply["errors"])
        self._track_subscriptions(program, reply)
        lines = _reply_lines(program, reply)
        for agent in self._agents.values():
            lines += self._change_lines(agent)
        return "".join(f"{line}\n" for line in lines)

    def _track_subscriptions(self, program: str, reply: Frame) -> None:
        if "subscribed" in reply:
            agent = Agent(self._client, program[program.index("?") :], reply=reply)
            self._agents[agent.name] = agent
        elif reply.get("switched_kg", self._graph) != self._graph:
            self._graph = reply["switched_kg"]
            self._agents.clear()
            self._reader.execute(f".kg use {self._graph}")
        elif not self.failed and (ended := re.search(r"^\.unsubscribe (\S+)", program, re.MULTILINE)):
            del self._agents[ended[1]]

    def _change_lines(self, agent: Agent) -> list[str]:
        before = _row_lines(agent.rows)
        agent.converge(self._reader)
        after = _row_lines(agent.rows)
        left = [f"{agent.name} - {row}" for row in before if row not in after]
        return left + [f"{agent.name} + {row}" for row in after if row not in before]


def programs_of(script: str) -> list[str]:
    blocks = re.split(r"\n\s*\n", script.strip())
    return [block for block in blocks if not all(line.startswith("//") for line in block.splitlines())]


def recording_path(script: Path) -> Path:
    return script.with_suffix(".iql.out")


def play_script(server: Server, script: Path) -> str:
    player = Player(server)
    return "\n".join(
        "".join(f"> {line}\n" for line in program.split("\n")) + player.play(program)
        for program in programs_of(script.read_text(encoding="utf-8"))
    )


def _record(script: Path) -> None:
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory)) as server:
        recording = play_script(server, script)
    path = recording_path(script)
    if not path.exists() or path.read_text(encoding="utf-8") != recording:
        path.write_text(recording, encoding="utf-8")
        print(f"recorded {path.relative_to(ROOT)}")


if __name__ == "__main__":
    named = [TRANSCRIPTS / f"{name}.iql" for name in sys.argv[1:]]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_record, named or sorted(TRANSCRIPTS.glob("*.iql"))))
