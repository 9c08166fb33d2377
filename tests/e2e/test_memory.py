"""Each way of using memory ends in a refusal, and the server goes on.

The process has 160 MB, so that the tests are quick. MEMORY_TEST_MB=500 tries another size, and
MEMORY_TEST_LIMITS=data,addresses,resident,caps tries every way under each kind of limit.
"""

import itertools
import os
import re
import resource
from contextlib import suppress
from pathlib import Path

import pytest

from kit import BINARY, ConnectionClosedError, UpgradeRefusedError, wait_until

LIMIT = int(os.environ.get("MEMORY_TEST_MB", "160")) * 1_000_000
CAP = LIMIT // 5
CAPS = ["max_graph_memory_bytes", "max_view_memory_bytes", "max_total_query_memory_bytes"]
TEXT = "x" * 4000
NUMBERS = f"+k[{', '.join(f'({i})' for i in range(1000))}]"
WIDE = ", ".join(["I"] * 100)

pytestmark = pytest.mark.skipif(
    b"libjemalloc" not in BINARY.read_bytes(), reason="a sanitizer's own memory would count"
)


def status_bytes(server, field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) * 1024
    )


def is_refusal(reply):
    failure = reply if reply["type"] == "error" else next(iter(reply.get("errors", [])), None)
    assert failure is None or failure["code"] == "resource_exhausted", failure
    return failure is not None


def until_refused(client, program):
    """Runs program(0), program(1) and so on, and returns how many were taken."""
    return next(n for n in range(100_000) if is_refusal(client.request("execute", program=program(n))))


def insert(head, more=""):
    return lambda n: f"insert {head} <- k(L), I = {n * 1000} + L{more}"


def strings(server, client):
    until_refused(client, insert("doc(I, S)", f', S = concat("{TEXT}", to_string(I))'))


def facts(server, client):
    until_refused(client, insert(f"doc({WIDE})"))


def growing_values(server, client):
    client.execute('+doc(0, "")\n.key doc(1)\ninsert doc(I, "") <- k(A), k(B), B < 100, I = B * 1000 + A')
    until_refused(client, insert("doc(I, S)", f', S = concat("{TEXT}", to_string(I))'))


def vectors(server, client):
    client.execute("+doc(id: int, v: vector)")
    client.execute(".index create near on doc(v) metric l2 m 4 efc 4")
    until_refused(client, insert("doc(I, V)", f", V = vec_scale({[1.0] * 1000}, I + 1.0)"))


def rules(server, client):
    until_refused(
        client, lambda n: "\n".join(f'+r{n}_{i}(X) <- k(X), X != "{n}.{i}{TEXT * 10}"' for i in range(20))
    )


def graphs(server, client):
    for n in itertools.count():
        if is_refusal(client.request("execute", program=f".kg create g{n}")):
            break
        program = f'+doc[{", ".join(f"""("{i}{TEXT * 10}")""" for i in range(20))}]'
        if is_refusal(client.request("execute", program=program)):
            break


def loads(server, client):
    client.request("load_begin", relation="doc")
    rows = [[TEXT]] * 1000
    assert any(is_refusal(client.request("load_rows", rows=rows)) for _ in range(LIMIT // 4_000_000))


def all_refused(server, program, count=6):
    clients = [server.connect(notify="none") for _ in range(count)]
    for n, each in enumerate(clients):
        each.start("execute", program=program.replace("#", str(n)))
    assert all(is_refusal(each.reply()) for each in clients)


PAIRS = "k(A), k(B), k(C), I = A * 1000000 + B * 1000 + C + #"


def queries(server, client):
    all_refused(server, f"all({WIDE}) <- {PAIRS}\n?all({', '.join(f'X{i}' for i in range(100))})")


def computed_strings(server, client):
    all_refused(server, f'n(count_distinct<S>) <- {PAIRS}, S = concat("{TEXT}", to_string(I))\n?n(N)')


def answers(server, client):
    client.execute(f'+text("{TEXT * 10}")')
    all_refused(server, "?k(A), k(B), B < 90, text(S)")


def views(server, client):
    for n in range(6):
        client.execute(f"+all{n}({WIDE}) <- {PAIRS.replace('#', str(n))}")
    all_refused(server, f".subscribe s ?all#({', '.join(f'X{i}' for i in range(100))})")


def proofs(server, client):
    client.execute(f'+text("{TEXT * 10}")\n+has(A, B) <- k(A), k(B), B < 90, text(S), S != "a"')
    all_refused(server, ".why ?has(A, B)")


def whatifs(server, client):
    all_refused(server, f"insert doc({WIDE}) <- {PAIRS.replace('k(C)', 'k(C), C < 1')}\n.whatif ?k(X)")


def subscriptions(server, client):
    holder = server.connect(notify="none")
    until_refused(holder, lambda n: f'.subscribe s{n} ?k(X), X < 0, Y = "{n}{TEXT * 15}"')


def shapes(server, client):
    holder = server.connect(notify="none")
    tests = ", ".join(f"X != {i}" for i in range(30))
    until_refused(holder, lambda n: f".subscribe s{n} ?k(X), r{n}(X), {tests}")


def mailboxes(server, client):
    """None of them reads. Each has rows of its own."""
    client.execute(f'+text("{TEXT * 10}")\n+seen(-1, -1)')
    idle = [server.connect(notify="none") for _ in range(8)]
    for n, each in enumerate(idle):
        each.subscribe("s", f"?seen({n}, I), text(S)")
    for n in range(LIMIT // 3_200_000):
        client.execute(f"insert seen(W, I) <- k(W), W < 8, k(L), L < 10, I = {n * 10} + L")

    def last_push(each):
        while (push := each.push("s"))["type"] == "subscription_delta":
            each.texts.clear()
        return push

    assert "Out of memory" in last_push(idle[0])["message"]


def session_facts(server, client):
    holder = server.connect(notify="none")
    until_refused(holder, lambda n: f'mine({n}, "{TEXT * 15}")')


def frames(server, client):
    """Each sends most of a large frame."""
    size = 16_000_000
    senders = [server.connect(notify="none") for _ in range(LIMIT // size + 1)]
    for each in senders:
        each.wire.socket.setblocking(True)
        with suppress(OSError, ConnectionClosedError):
            each.wire.socket.sendall(b"\x81\xff" + size.to_bytes(8) + bytes(4) + b" " * (size - 1))
    assert senders[-1].wait_closed() in (1013, None)


def unread_replies(server, client):
    client.execute(f'+text("{TEXT * 10}")')
    readers = []
    for _ in range(LIMIT // 16_000_000):
        readers.append(server.connect(notify="none"))
        for _ in range(8):
            readers[-1].start("execute", program="?k(A), A < 100, text(S)")
    assert any(is_refusal(each.reply()) for each in reversed(readers) for _ in range(8))


def blocked_sockets(server, client):
    """Each reply is small enough to be taken out of the memory of requests at once."""
    client.execute(f'+text("{TEXT * 10}")')
    for _ in range(LIMIT // 1_000_000):
        with suppress(OSError, ConnectionClosedError):
            reader = server.connect(notify="none", receive_buffer=4096)
            for _ in range(10):
                reader.start("execute", program="?k(A), A < 20, text(S)")
    client.ping()


def emptying(server, client):
    strings(server, client)
    client.execute("-doc(I, S) <- doc(I, S)")
    strings(server, client)
    client.execute(".clear prefix doc")


def all_at_once(server, client):
    for way in (strings, queries, session_facts, frames, subscriptions, shapes):
        way(server, client)


def everything(server, client):
    for way in (strings, session_facts, subscriptions):
        way(server, client)
    client.execute(f"-doc[{', '.join(f'({i}, {i})' for i in range(5000))}]")


WAYS = [
    everything,
    strings,
    facts,
    growing_values,
    vectors,
    rules,
    graphs,
    loads,
    queries,
    computed_strings,
    answers,
    views,
    proofs,
    whatifs,
    subscriptions,
    shapes,
    mailboxes,
    session_facts,
    frames,
    unread_replies,
    blocked_sockets,
    emptying,
    all_at_once,
]
if "MEMORY_TEST_LIMITS" in os.environ:
    CASES = list(itertools.product(os.environ["MEMORY_TEST_LIMITS"].split(","), WAYS))
else:
    CASES = [*zip(itertools.cycle(["data", "resident"]), WAYS), ("addresses", strings), ("caps", queries)]


@pytest.fixture
def start_within(make_server, tmp_path):
    def start(kind):
        server = make_server(
            {"http.rate_limit.ws_max_subscriptions": 0, "storage.persist.durability_mode": "batched"}
        )
        if kind == "resident":
            server.config["storage.performance.max_memory_bytes"] = LIMIT
        elif kind == "caps":
            server.config |= {f"storage.performance.{cap}": CAP for cap in CAPS}
        else:
            server.binary = tmp_path / "limited"
            flag = {"data": "-d", "addresses": "-v"}[kind]
            server.binary.write_text(f'#!/bin/sh\nulimit {flag} {LIMIT // 1024}\nexec "{BINARY}" "$@"\n')
            server.binary.chmod(0o755)
        return server.start()

    return start


def test_an_idle_server_gives_back_what_a_drop_has_freed(server):
    client = server.connect()
    client.execute(NUMBERS)
    empty = status_bytes(server, "RssAnon")
    for n in range(20):
        client.execute(insert("doc(I, S)", f', S = concat("{TEXT}", to_string(I))')(n))
    assert status_bytes(server, "RssAnon") > empty + 70_000_000
    client.execute(".rel drop doc")
    wait_until(lambda: status_bytes(server, "RssAnon") < empty + 50_000_000, "the memory to go back")


def test_data_that_no_longer_fits_opens_and_can_be_deleted(start_within):
    server = start_within("resident")
    client = server.connect()
    client.execute(NUMBERS)
    strings(server, client)
    count = client.rows("n(count<I>) <- doc(I, _)\n?n(N)")
    server.config["storage.performance.max_memory_bytes"] = LIMIT * 55 // 100
    server.restart()
    client = server.connect()
    assert client.execute("?doc(I, S), limit(1)")["total_count"] == count[0][0]
    assert client.fails("+more(1)")["code"] == "resource_exhausted"
    client.execute(".rel drop doc")
    wait_until(lambda: not is_refusal(client.request("execute", program="+more(1)")), "room for a write")


def test_new_connections_are_refused_before_deletes_are(start_within):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    server = start_within("resident")
    client = server.connect(notify="none")
    client.execute(NUMBERS)
    everything(server, client)
    with pytest.raises(UpgradeRefusedError, match="503"):
        for _ in range(LIMIT // 10_000):
            server.connect(notify="none")
    client.execute("-k(1)")
    client.execute(".rel drop doc")


@pytest.mark.parametrize(("kind", "way"), CASES, ids=lambda each: getattr(each, "__name__", each))
def test_using_up_memory_ends_in_a_refusal_and_the_server_goes_on(start_within, kind, way):
    if kind == "caps" and way is graphs:
        pytest.skip("that cap is one graph's")
    server = start_within(kind)
    client = server.connect(notify="none")
    client.execute(NUMBERS)
    client.execute("+spare[(1), (2), (3)]")
    client.execute(".apikey create leaked")
    way(server, client)

    admin = server.connect(login=("admin", server.password), notify="none")
    admin.execute(".apikey revoke leaked")
    admin.execute("-spare(1)\n-spare(X) <- spare(X), X > 2")
    assert admin.rows("?spare(X)") == [[2]]
    admin.execute(".rel drop spare")
    admin.execute(".compact")
    peak = status_bytes(server, "VmHWM")
    assert peak < (1.25 * len(CAPS) * CAP if kind == "caps" else LIMIT)
