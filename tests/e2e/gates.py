"""Ways to hold the server in a known state, so that a test of a race needs no sleep."""

import re
import select
import uuid

from kit import TIMEOUT_SECS, wait_until

MIB = 1 << 20
DIGITS = 200
PAD = "p" * 8000

# It finds nothing, in constant memory, and would take hours to.
ENDLESS = "?digit(A), digit(B), digit(C), digit(D), digit(E), A * B + C * D + E * A < 0"
# With load_gates: from FALL_BEHIND until CATCH_UP, the view of LAGGARD is busy with ENDLESS.
LAGGARD = "?laggard(X)"
LAGGARD_RULES = f"""+item(1)
+stuck(below: int)
+laggard(X) <- item(X)
+laggard(A) <- stuck(Z), {ENDLESS[1:].replace("< 0", "< Z")}"""
FALL_BEHIND = "+stuck(0)"
CATCH_UP = ".rule remove laggard 2"
# Far more than the kernel keeps for a socket that is not read.
WIDE = "?digit(N), pad(S)"
SMALL_WINDOW = 4096


def facts(relation, values):
    return f"+{relation}[{', '.join(f'({value})' for value in values)}]"


def load_gates(client):
    """The facts under ENDLESS and WIDE."""
    client.execute(facts("digit", range(DIGITS)) + "\n+pad($pad)", params={"pad": PAD})


def execute(program, request_id=None, **fields):
    return {"type": "execute", "program": program, **fields} | ({"id": request_id} if request_id else {})


def cancel(target, request_id="ack"):
    return {"type": "cancel", "target": target, "id": request_id}


def wait_until_read(client):
    """Returns once the server has read all that was sent: it answers WebSocket pings in their turn."""
    token = uuid.uuid4().bytes
    client.wire.protocol.send_ping(token)
    client.wire.flush()

    def answered():
        try:
            while token not in client.wire.pongs:
                client.receive(0.002)
        except TimeoutError:
            return token in client.wire.pongs
        return True

    wait_until(answered, "a pong")


def hold(client):
    """Starts the endless query, under the id "gate"."""
    client.send(execute(ENDLESS, "gate"))
    wait_until_read(client)


def release(client):
    """Cancels it and takes its reply. The ack comes behind the replies to all that was sent meanwhile."""
    client.send(cancel("gate"))
    reply = client.reply()
    assert (reply["id"], reply["code"]) == ("gate", "cancelled")


def stall(client):
    """Asks for a reply that the server cannot finish until this client, of SMALL_WINDOW, reads again."""
    client.send(execute(WIDE, "stall"))
    assert select.select([client.wire.socket], [], [], TIMEOUT_SECS)[0]


def resume(client):
    assert client.reply()["id"] == "stall"


def metric(server, name):
    text = server.http("/metrics/prometheus", server.api_key).text
    found = re.search(rf"^entail_{re.escape(name)} (\S+)$", text, re.MULTILINE)
    assert found, f"no metric {name}"
    return float(found[1])


def wait_for_metric(server, name, value):
    wait_until(lambda: metric(server, name) == value, f"{name} to be {value}")


def new_reader(admin, graph):
    """The name and password of a new user who may read the graph."""
    name = f"u{uuid.uuid4().hex[:10]}"
    admin.execute(f".user create {name} a-secret viewer")
    admin.execute(f".kg acl grant {graph} {name} viewer")
    return name, "a-secret"


def types(client):
    return [frame["type"] for frame in client.frames]
