"""Plays the scripted faulty conversations of clients/conversations, whose README describes the steps."""

import asyncio
import collections
import contextlib
import json

import pytest
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

import entaildb
from kit import ROOT, TIMEOUT_SECS

FOLDER = ROOT / "clients/conversations"
DEFAULTS = json.loads((FOLDER / "defaults.json").read_text())
CASES = [case for path in sorted(FOLDER.glob("cases/*.json")) for case in json.loads(path.read_text())]

Request = collections.namedtuple("Request", "frame socket server")


def message(frame, request):
    text = frame if isinstance(frame, str) else json.dumps(DEFAULTS.get(frame["type"], {}) | frame)
    words = request.get("program", "").split()
    name = request.get("subscription") or (words[1] if words[:1] == [".subscribe"] else "")
    return text.replace("$id", request.get("id", "")).replace("$subscription", name)


def plain(value):
    """As JSON would have it, with each tagged integer as itself."""
    if isinstance(value, entaildb.Difference):
        value = vars(value)
    if isinstance(value, dict):
        return int(value["int"]) if "int" in value else {name: plain(each) for name, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def fields_of(error):
    fields = vars(error) | {"error": type(error).__name__}
    fields["may_have_committed"] = getattr(error, "may_have_committed", None)
    fields["places"] = [[each.line, each.column] for each in getattr(error, "validation_errors", ())]
    if isinstance(error, entaildb.StatementFailedError):
        fields |= {"indexes": [each.index for each in error.errors], "rows": error.result.rows}
    return fields


class Player:
    def __init__(self, statuses):
        self.statuses = list(statuses)
        self.refusals = [asyncio.Event() for _ in statuses]
        self.cancels = collections.defaultdict(asyncio.Event)
        self.unexpected = asyncio.Queue()
        self.requests, self.calls = {}, {}

    def mock(self, number):
        def upgrade(socket, _):
            if self.statuses[number] == 101:
                return None
            self.refusals[number].set()
            return socket.respond(self.statuses[number], "")

        async def converse(socket):
            with contextlib.suppress(ConnectionClosed):
                async for text in socket:
                    frame = json.loads(text)
                    if frame["type"] == "authenticate":
                        await socket.send(message({"type": "authenticated"}, frame))
                    elif frame["type"] == "ping":
                        await socket.send(message({"type": "pong"}, frame))
                    elif frame.get("program", "").startswith(".unsubscribe"):
                        await socket.send(message({"type": "result"}, frame))
                    elif frame["type"] == "cancel":
                        self.cancels[socket, frame["target"]].set()
                    else:
                        self.unexpected.put_nowait(Request(frame, socket, number))

        return serve(converse, "127.0.0.1", 0, process_request=upgrade)

    def outcomes(self, name, source):
        queue = self.calls[name] = asyncio.Queue()

        async def collect():
            try:
                if asyncio.iscoroutine(source):
                    queue.put_nowait(await source)
                else:
                    async for change in source:
                        queue.put_nowait(change)
            except entaildb.EntailError as error:
                queue.put_nowait(error)

        return collect()

    async def take(self, step, graph, tasks):
        match step:
            case {"execute": program, "as": name}:
                timeout = step["timeout_ms"] / 1000 if "timeout_ms" in step else None
                tasks.create_task(self.outcomes(name, graph.execute(program, timeout=timeout)))
            case {"subscribe": query, "as": name}:
                subscribe = graph.subscribe if isinstance(query, str) else graph.subscribe_group
                tasks.create_task(self.outcomes(name, subscribe(query)))
            case {"expect": fields, "as": name}:
                request = self.requests[name] = await self.unexpected.get()
                assert {field: request.frame.get(field) for field in fields} == fields
                assert request.server == step.get("server", request.server)
            case {"send": frames, "to": name}:
                request = self.requests[name]
                for frame in frames:
                    request.socket.protocol.send_text(message(frame, request.frame).encode())
                request.socket.transport.write(b"".join(request.socket.protocol.data_to_send()))
            case {"close": name}:
                await self.requests[name].socket.close()
            case {"cancelled": name}:
                await self.cancels[self.requests[name].socket, self.requests[name].frame["id"]].wait()
            case {"upgrade": status, "server": number}:
                self.statuses[number] = status
            case {"refused": number}:
                await self.refusals[number].wait()
            case (
                {"returns": fields, "of": name}
                | {"yields": fields, "of": name}
                | {"raises": fields, "of": name}
            ):
                outcome = await self.calls[name].get()
                assert isinstance(outcome, Exception) == ("raises" in step), (step, outcome)
                found = fields_of(outcome) if "raises" in step else vars(outcome)
                assert {field: plain(found[field]) for field in fields} == plain(fields)
            case _:
                pytest.fail(f"unknown step {step}")


async def play(case):
    player = Player(case.get("servers", [101]))
    async with asyncio.timeout(TIMEOUT_SECS), contextlib.AsyncExitStack() as stack:
        mocks = [
            await stack.enter_async_context(player.mock(number)) for number in range(len(player.statuses))
        ]
        urls = [f"127.0.0.1:{mock.sockets[0].getsockname()[1]}" for mock in mocks]
        backoff = entaildb.Backoff(tries=None, first=0.002, longest=0.01)
        async with (
            asyncio.TaskGroup() as tasks,
            entaildb.Client(urls, api_key="key", reconnect=backoff) as client,
        ):
            for step in case["steps"]:
                await player.take(step, client.graph(), tasks)
    # A case may end while the client is subscribing again.
    is_resubscribing = case["steps"][-1].get("yields", {}).get("kind") == "unverified"
    assert player.unexpected.qsize() <= is_resubscribing


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_a_conversation(case):
    asyncio.run(play(case))
