"""`entaildb-mcp` as a process, under the official client."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys

import mcp
import pytest
from mcp.shared.exceptions import MCPDeprecationWarning
from mcp.shared.subscriptions import ResourcesListChanged, ResourceUpdated

from kit.waiting import TIMEOUT_SECS

COMMAND = ["-W", "error", "-m", "entaildb.mcp"]
SHOP = """
+stock(part: string, count: int)
.key stock(part)
+stock[("bolt", 4), ("nut", 9), ("cog", 9007199254740993)]
+low(Part) <- stock(Part, N), N < 5
"""


def environment(server, key=None):
    return {
        "ENTAIL_URL": server.url,
        "ENTAIL_API_KEY": key or server.api_key,
        "PYTHONPATH": os.environ["PYTHONPATH"],
    }


@pytest.fixture
def host(tmp_path):
    """Starts the MCP server by default with an admin's key, and connects. It must log nothing."""

    @contextlib.asynccontextmanager
    async def start(server, *flags, key=None, **options):
        process = mcp.StdioServerParameters(
            command=sys.executable, args=[*COMMAND, *flags], env=environment(server, key)
        )
        with (tmp_path / "stderr").open("w") as log:
            async with mcp.Client(
                mcp.stdio_client(process, log), read_timeout_seconds=60, **options
            ) as session:
                yield session
        assert (tmp_path / "stderr").read_text() == ""

    return start


async def ask(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert result.is_error, (arguments, result.content)
    return result.content[0].text


async def read(session, uri):
    return json.loads((await session.read_resource(uri)).contents[0].text)


async def soon(awaitable):
    return await asyncio.wait_for(awaitable, TIMEOUT_SECS)


async def test_the_tools_that_read(host, shared_server, entail, db):
    db.execute(SHOP)
    key = entail.create_key(db.name, graph=db.name, role="viewer")
    async with host(shared_server, "--graph", db.name, key=key) as session:
        tools = (await session.list_tools()).tools
        assert " ".join(tool.name for tool in tools) == "describe query why why_not what_if watch unwatch"
        assert all(tool.annotations.read_only_hint for tool in tools)
        assert await ask(session, "describe") == {
            "graph": db.name,
            "relations": {
                "stock": {"columns": ["part: string", "count: int"], "stored_rows": 3, "key": ["part"]}
            },
            "rules": {"low": ["low(Part) <- stock(Part, N), N < 5"]},
        }
        query = "stock(P, N:desc), // The fullest\r\nP != $p"
        assert await ask(session, "query", query=query, params={"p": '"\n'}, limit=1) == {
            "columns": ["part", "count"],
            "rows": [["cog", 2**53 + 1]],
            "total_count": 3,
        }
        counted = await ask(session, "query", query="?n(N)", rules=["n(count<P>) <-\nstock(P, _)"])
        assert counted["rows"] == [[3]]
        assert "Unknown relation 'n'" in (await ask(session, "query", query="?n(N)"))["warnings"][0]
        assert (await ask(session, "query", query='?low(_), T = "*/ // a"'))["rows"] == [["bolt", "*/ // a"]]

        odd = 'stock("nut", N),\n% Its rest\nR = (N\n  % $by\n)'
        assert (await ask(session, "query", query=odd, params={"by": 2}))["rows"] == [["nut", 9, 1]]

        assert "fact stock['bolt', 4]" in (await ask(session, "why", query="?low(P)"))["proofs"][0]
        missing = await ask(session, "why_not", fact="low($p)", params={"p": "nut"})
        assert (missing["holds"], "N < 5" in missing["explanation"]) == (False, True)
        assert (await ask(session, "why_not", fact='low("bolt")'))["holds"]
        tried = await ask(
            session, "what_if", changes='  +stock("nut", 1)\r\n  +stock("bolt", 7)', query="?low(P)"
        )
        assert sorted(tried["rows"]) == [["+", "nut"], ["-", "bolt"]]

        assert "line 1, column" in await refusal(session, "query", query="?low(P), P == 1")
        assert "limit: Input should be less" in await refusal(session, "query", query="?low(P)", limit=10**6)
    assert db.query("?low(P)").rows == [("bolt",)]


async def test_no_text_gets_a_write_past_a_read_only_server(host, shared_server, db):
    db.execute(SHOP)
    before = db.read({"stock": "?stock(P, N)"})
    async with host(shared_server, "--graph", db.name) as session:
        with pytest.raises(mcp.MCPError, match="read-only"):
            await session.call_tool("write", {"changes": "+x(1)"})
        for write in ("+x(1)", "insert x(1) <- low(_)", "+x(P) <- low(P)", "-low", ".rel drop stock"):
            for gap in ("\n", "\r", "\u2028", " /*\n*/", "//\n", '"\n'):
                for tool in ("query", "why"):
                    await session.call_tool(tool, {"query": f"?low(P){gap}{write}"})
                await session.call_tool("watch", {"name": "w", "query": f"?low(P){gap}{write}"})
                await session.call_tool("why_not", {"fact": f'low("a"){gap}{write}'})
                await session.call_tool(
                    "query", {"query": "?low(P)", "rules": [f"a(P) <- low(P){gap}{write}"]}
                )
            await refusal(session, "query", query=write)
            await refusal(session, "query", query="?low(P)", rules=[write])
            for opened, closing in [("/*", "*/"), ("/*", '?a("*/ //")'), ("/*", "a(1)"), ('+y("', '")')]:
                await refusal(session, "what_if", changes=f"{write}\n{opened}", query=closing)
    after = db.read({"stock": "?stock(P, N)"})
    assert (after.revision, after["stock"].rows) == (before.revision, before["stock"].rows)
    assert (list(db.relations()), list(db.rules())) == (["stock"], ["low"])


async def test_writes_are_transactions_and_administer_nothing(host, shared_server, entail, graph):
    name = f"{graph}_new"
    async with host(shared_server, "--graph", name, "--allow-writes") as session:
        assert (await ask(session, "write", changes=SHOP))["inserted"] == 3
        change = {"changes": "+stock($p, 0) // Sold out", "params": {"p": "nut"}}
        revision = (await ask(session, "what_if", **change, query="?low(P)"))["revision"]
        assert (await ask(session, "write", **change, expect_revision=revision))["deleted"] == 1
        stale = await session.call_tool("write", {"changes": '-stock("nut", 0)', "expect_revision": revision})
        assert stale.structured_content["code"] == "precondition_failed"
        await refusal(session, "write", changes='+stock("pin", 1)\n+stock("pin", "many")')
        for command in (f".kg drop {graph}", ".rel drop stock", f".apikey create {graph}", ".USER list"):
            for disguise in ("{}", "/* */ {}", "\ufeff{}", "\r{}", "{} /*", "{} (", "{},"):
                await refusal(session, "write", changes=disguise.format(command))
    assert graph in entail.graphs()
    keys = entail.keys()
    assert graph not in [key.label for key in keys]
    assert sorted(entail.graph(name).query("?low(P)")) == [("bolt",), ("nut",)]


async def test_a_write_that_would_not_take_is_refused(host, shared_server, db):
    db.execute('+low["kit", "bolt"]')
    shared_server.connect(db.name).execute(SHOP)
    before = db.read({"stock": "?stock(P, N)"}).revision
    async with host(shared_server, "--graph", db.name, "--allow-writes") as session:
        for changes in ('stock("pin", 1)', '+stock("axle", 1)\nstock("pin", 1)', "out(P) <- stock(P, 0)"):
            assert "has no sign" in await refusal(session, "write", changes=changes)
            assert "has no sign" in await refusal(session, "what_if", changes=changes, query="?low(P)")
        for changes in ("", "?low(P)"):
            assert "one or more changes" in await refusal(session, "write", changes=changes)
        for changes in ('-low("bolt")', '-low["bolt"]', "-low(P) <- low(P)", "+seen(P), -low(P) <- low(P)"):
            assert "cannot be deleted" in await refusal(session, "write", changes=changes)
        assert db.read({"stock": "?stock(P, N)"}).revision == before
        assert (await ask(session, "write", changes="-low($p)", params={"p": "kit"}))["deleted"] == 1


async def test_a_scoped_key_narrows_what_may_be_written(host, shared_server, entail, db):
    db.execute(SHOP)
    key = entail.create_key(db.name, graph=db.name, role="writer", relations=["stock"])
    async with host(shared_server, "--graph", db.name, "--allow-writes", key=key) as session:
        assert (await ask(session, "write", changes='+stock("pin", 1)'))["inserted"] == 1
        for changes in ("+other(1)", "+low(P) <- stock(P, _)"):
            assert "Permission denied" in await refusal(session, "write", changes=changes)


async def test_a_standing_query_announces_changes_and_outages(host, server):
    server.args += ["--port", str(server.port)]
    server.connect().execute(SHOP)
    uri = "entail://default/watch/low"
    async with (
        host(server, "--watch", 'low=?low(Part:asc), Part != "a=b"') as session,
        session.listen(resources_list_changed=True, resource_subscriptions=[uri]) as events,
    ):

        async def news():
            assert await soon(anext(events)) == ResourceUpdated(uri)
            answer = await read(session, uri)
            return answer["columns"], answer["rows"], answer["verified"]

        assert (await read(session, uri))["rows"] == [["bolt"]]
        server.connect().execute('+stock("axle", 1)')
        assert await news() == (["Part"], [["axle"], ["bolt"]], True)
        server.kill()
        assert await news() == (["Part"], [["axle"], ["bolt"]], False)
        server.start()
        assert await news() == (["Part"], [["axle"], ["bolt"]], True)

        own = await ask(session, "watch", name="nuts", query="?stock($p, N)", params={"p": "nut"})
        assert (own["rows"], await soon(anext(events))) == ([["nut", 9]], ResourcesListChanged())
        assert [each.uri for each in (await session.list_resources()).resources] == [uri, own["uri"]]
        assert "already" in await refusal(session, "watch", name="low", query="?low(P)")
        assert "cannot name" in await refusal(session, "watch", name="../a", query="?low(P)")
        await refusal(session, "unwatch", name="low")
        await ask(session, "unwatch", name="nuts")
        with pytest.raises(mcp.MCPError, match="no standing query"):
            await read(session, own["uri"])


async def test_an_older_client_subscribes_and_learns_that_the_graph_is_gone(host, shared_server, entail, db):
    db.execute(SHOP)
    heard = asyncio.Queue()
    async with host(shared_server, "--graph", db.name, mode="legacy", message_handler=heard.put) as session:
        assert session.server_capabilities.resources.subscribe
        uri = (await ask(session, "watch", name="low", query="?low(P)"))["uri"]
        assert (await soon(heard.get())).method == "notifications/resources/list_changed"
        with pytest.warns(MCPDeprecationWarning):
            await session.subscribe_resource(uri)
        db.execute('+stock("bolt", 5)')
        assert (await soon(heard.get())).params.uri == uri
        assert (await read(session, uri))["rows"] == []
        entail.drop_graph(db.name)
        while "error" not in (answer := await read(session, uri)):
            await soon(heard.get())
        assert not answer["verified"]


@pytest.mark.parametrize(
    ("flags", "changes", "words"),
    [
        (["--graph", "missing"], {}, "missing"),
        (["--watch", "low=?low(P"], {}, "error: --watch low: "),
        (["--watch", "?low(P), P = 1"], {}, "is not of the form"),
        ([], {"ENTAIL_API_KEY": ""}, "set ENTAIL_API_KEY"),
    ],
)
def test_a_bad_start_is_told_with_no_traceback(shared_server, flags, changes, words):
    outcome = subprocess.run(
        [sys.executable, *COMMAND, *flags],
        env=environment(shared_server) | changes,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (outcome.returncode > 0, outcome.stdout) == (True, "")
    assert words in outcome.stderr and "Traceback" not in outcome.stderr
