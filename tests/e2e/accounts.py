"""Users, keys and logins for the tests of access."""

import itertools
import uuid

_addresses = itertools.count(1)


def fresh(prefix):
    """A name that no other test on a shared server has."""
    return f"{prefix}{uuid.uuid4().hex[:10]}"


def fresh_address():
    """A loopback address with no failed logins behind it."""
    high, low = divmod(next(_addresses), 250)
    return f"127.1.{high}.{low + 1}"


def make_user(admin, role="viewer", grant=None):
    """Returns the name and password. `grant` is on the graph that `admin` connected to."""
    name, password = fresh("u"), fresh("pw")
    admin.execute(f".user create {name} {password} {role}")
    if grant:
        admin.execute(f".kg acl grant {admin.hello['knowledge_graph']} {name} {grant}")
    return name, password


def make_key(admin, options=""):
    """Returns the label and the key."""
    [[label, key, _]] = admin.rows(f".apikey create {fresh('k')} {options}")
    return label, key


def listed_keys(admin):
    reply = admin.execute(".apikey list")
    return {row[0]: dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]}


def try_login(server, username, password, kg=None, source=None, **wire_options):
    """The reply to one login, from an address of its own unless `source` is given."""
    with server.open({"kg": kg} if kg else None, source=source or fresh_address(), **wire_options) as client:
        return client.request("login", username=username, password=password)


def try_key(server, key, kg=None):
    with server.open({"kg": kg} if kg else None) as client:
        return client.request("authenticate", api_key=key)


def denial(client, program):
    """The message of a program that must be refused as a whole."""
    reply = client.request("execute", program=program)
    assert (reply["type"], reply.get("code")) == ("error", "access_denied"), f"{program}: {reply}"
    return reply["message"]


def assert_ended(client, code="credential_revoked"):
    """The connection gets that notice as its last frame, and is closed."""
    client.wait_closed()
    assert [notice["code"] for notice in client.notices] == [code]
    assert client.frames[-1]["type"] == "notice"
