"""Logins with the tokens of an identity provider, writes to one's own rows, and the limits of an identity."""

import hmac
import json
import time

import pytest
from accounts import assert_ended, denial, make_key
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode
from web import NEW_KEY, SECRET, Issuer, KeySet, post, with_token

from kit import wait_until

OWN = 'reads note(claim("sub"), _, _) writes note(claim("sub"), _, _)'
NOTES = [
    "+note(owner: string, id: int, text: string)",
    ".key note(owner, id)",
    '+note[("bob", 1, "b"), ("ann", 1, "a")]',
]
BOBS = '?note("bob", I, T)'


def add_notes(admin):
    for program in NOTES:
        admin.execute(program)
    return admin


@pytest.fixture
def key_set():
    with KeySet() as keys:
        yield keys


@pytest.mark.parametrize("algorithm", ["RS256", "ES256", "EdDSA", "HS256"])
def test_only_a_good_token_logs_in(shared_server, client, graph, key_set, algorithm):
    shared = algorithm == "HS256"
    signer = {} if shared else key_set.add(algorithm)
    issuer = Issuer(add_notes(client), OWN, None if shared else key_set.url)
    good = issuer.token(**signer)
    assert post(shared_server, graph, good, program=BOBS).json()["rows"] == [["bob", 1, "b"]]
    bob = with_token(shared_server, graph, issuer.token(aud=["other", "app"], **signer))
    assert bob.rows(BOBS) == [["bob", 1, "b"]]
    for program in ('?note("ann", I, T)', ".issuer list"):
        denial(bob, program)

    header, _, signature = good.split(".")
    stranger = signer | {"key": SECRET[::-1] if shared else NEW_KEY[algorithm]()}
    for why, token in [
        ("expired", issuer.token(lasts=-1, **signer)),
        ("not signed", issuer.token(key=None, algorithm="none")),
        ("not signed", issuer.token(**stranger)),
        ("not signed", f"{header}.{issuer.token('ann', **signer).split('.')[1]}.{signature}"),
        ("'aud'", issuer.token(aud="other", **signer)),
        ("'iss'", issuer.token(iss=issuer.iss + "x", **signer)),
        ("exp", issuer.token(exp=None, **signer)),
        ("sub", issuer.token(None, **signer)),
        ("Invalid token", issuer.token(nbf=time.time() + 300, **signer)),
    ]:
        response = post(shared_server, graph, token, program=BOBS)
        assert response.status == 401
        assert why in response.json()["message"]
        with shared_server.open({"kg": graph}) as guest:
            assert guest.request("authenticate", token=token)["type"] == "auth_error"
    assert post(shared_server, "default", good, program=BOBS).status in (401, 403)
    assert shared_server.http("/metrics", good).status == 401


def test_a_token_chooses_neither_its_algorithm_nor_its_keys(shared_server, client, graph, key_set):
    signer = key_set.add("RS256")
    issuer = Issuer(add_notes(client), OWN, key_set.url)
    header = base64url_encode(json.dumps({"alg": "HS256"} | signer["headers"]).encode())
    signed = header + b"." + issuer.token().split(".")[1].encode()
    public = signer["key"].public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    confused = signed + b"." + base64url_encode(hmac.digest(public, signed, "sha256"))
    with KeySet() as foreign:
        own = foreign.add("ES256")
        own["headers"] |= {"jku": foreign.url, "jwk": foreign.published[0]}
        for token in (confused.decode(), issuer.token(**own)):
            assert post(shared_server, graph, token, program=BOBS).status == 401
        assert foreign.fetches == 0


def test_unknown_keys_cause_no_flood_of_fetches(shared_server, client, graph, key_set):
    signer = key_set.add("ES256")
    issuer = Issuer(add_notes(client), OWN, key_set.url)
    started = time.monotonic()
    for number in range(20):
        token = issuer.token(**signer | {"headers": {"kid": str(number)}})
        assert post(shared_server, graph, token, program=BOBS).status != 200
        assert post(shared_server, graph, issuer.token(**signer), program=BOBS).status == 200
    assert key_set.fetches <= 1 + (time.monotonic() - started) / 10


def test_keys_rotate_and_outlast_an_outage(start_server, key_set):
    server = start_server({"http.auth.key_set_min_interval_ms": 50, "http.auth.key_set_max_age_ms": 100})
    issuer = Issuer(add_notes(server.connect()), OWN, key_set.url)

    def status(signer):
        return post(server, "default", issuer.token(**signer), program=BOBS).status

    old = key_set.add("ES256")
    assert status(old) == 200
    new = key_set.add("EdDSA")
    wait_until(lambda: status(new) == 200, "the new key")
    del key_set.published[0]
    wait_until(lambda: status(old) == 401, "the old key to go")
    key_set.status, before = 500, key_set.fetches
    while key_set.fetches < before + 2:
        assert status(new) == 200


def test_a_renewal_keeps_the_subscriptions_and_an_expiry_ends_them(shared_server, client, graph):
    issuer = Issuer(add_notes(client), OWN)
    short = issuer.token(lasts=2)
    renewed, expiring = (with_token(shared_server, graph, short) for _ in range(2))
    assert 0 < renewed.hello["expires_in_ms"] <= 2000
    assert renewed.request("authenticate", token=issuer.token())["expires_in_ms"] > 500_000
    renewed.subscribe("s", BOBS)
    assert renewed.request("authenticate", token=issuer.token(lasts=900))["type"] == "authenticated"
    assert renewed.request("authenticate", token=issuer.token("ann"))["code"] == "access_denied"
    assert_ended(expiring, "credential_expired")
    assert post(shared_server, graph, short, program=BOBS).status == 401
    client.execute('+note("bob", 2, "new")')
    assert renewed.push("s")["inserted"] == [["bob", 2, "new"]]
    token = issuer.token()
    assert post(shared_server, graph, token, program=BOBS).status == 200
    client.execute(f".issuer drop {issuer.name}")
    assert_ended(renewed)
    assert post(shared_server, graph, token, program=BOBS).status == 401


def test_claims_are_values_and_issuers_are_stored(server):
    admin = server.connect()
    admin.execute(".kg create g")
    admin = server.connect("g")
    odd = 'x", _), secret("'
    admin.execute("+doc[($odd, 7), ($odd, 8)]", params={"odd": odd})
    issuer = Issuer(admin, 'reads doc(claim("sub"), claim("org", "id"))')
    server.restart()
    assert SECRET not in str(server.connect().execute(".issuer list")) + server.log
    reader = with_token(server, "g", issuer.token(odd, org={"id": 7}))
    assert reader.rows("?doc($me, 7)", params={"me": odd}) == [[odd, 7]]
    assert reader.fails("?doc($me, 8)", params={"me": odd})["code"] == "access_denied"
    for org in (None, {}, {"id": None}, {"id": [7]}):
        assert post(server, "g", issuer.token(odd, org=org), program="?doc(X, Y)").status == 401
    server.connect().execute(".kg drop g")
    assert_ended(reader)
    assert server.connect().rows(".issuer list") == []


@pytest.mark.parametrize("source", ["secret short", "keys file:///keys.json"])
def test_unsafe_sources_of_keys_are_refused(client, graph, source):
    reply = client.fails(f".issuer create bad issuer i audience a {source} on {graph} {OWN}")
    assert "validation" in str(reply)


@pytest.fixture(params=["token", "key"])
def bob(request, shared_server, client, connect, graph):
    add_notes(client)
    if request.param == "token":
        return with_token(shared_server, graph, Issuer(client, OWN).token())
    return connect(api_key=make_key(client, f"on {graph} " + OWN.replace('claim("sub")', '"bob"'))[1])


def test_one_writes_and_aggregates_ones_own_rows(client, bob):
    bob.execute('+note[("bob", 1, "edited"), ("bob", 2, "two"), ("bob", 3, "three")]')
    bob.execute('-note("bob", I, T) <- note("bob", I, T), I = 3')
    bob.execute('-note("bob", 2, T), +note("bob", 2, U) <- note("bob", 2, T), U = upper(T)')
    assert bob.rows('?(count<I>) <- note("bob", I, _)') == [[2]]
    for program in [
        '+note("ann", 1, "mine")',
        '+note[("bob", 5, ""), ("ann", 5, "")]',
        '+note("bob", 5, "")\n-note("ann", 1, "a")',
        "-note(O, I, T) <- note(O, I, T)",
        '-note("bob", I, T), +note(T, I, T) <- note("bob", I, T)',
        '-note("bob", I, T), +note("bob", I, U) <- note("bob", I, T), note("ann", I, U)',
        '+note("bob", I, T) <- note("bob", I, T)',
        '+other("bob", 1, "")',
        "+note(a: int)",
        'note("bob", 6, "")',
    ]:
        assert "access_denied" in str(bob.fails(program)), program
    assert sorted(client.rows("?note(O, I, T)")) == [["ann", 1, "a"], ["bob", 1, "edited"], ["bob", 2, "TWO"]]


def test_a_key_that_spans_owners_refuses_taken_and_free_ids_alike(client, connect, graph):
    for program in ("+post(owner: string, id: int)", ".key post(id)", '+post("ann", 1)'):
        client.execute(program)
    bob = connect(api_key=make_key(client, f'on {graph} writes post("bob", _)')[1])
    taken, free = (bob.fails(f'+post("bob", {number})') | {"id": None} for number in (1, 2))
    assert taken == free
    assert "access_denied" in str(taken)
    denial(bob, '?post("bob", I)')
    assert client.rows("?post(O, I)") == [["ann", 1]]


def test_each_identity_has_limits_of_its_own(start_server):
    limits = {"max_connections": 2, "max_subscriptions": 1, "max_requests_per_sec": 1}
    server = start_server({f"http.rate_limit.identity_{name}": value for name, value in limits.items()})
    issuer = Issuer(add_notes(server.connect()), OWN)
    first, second = (with_token(server, "default", issuer.token()) for _ in range(2))
    assert server.open().request("authenticate", token=issuer.token())["code"] == "rate_limited"
    first.subscribe("s", BOBS)
    assert second.fails(f".subscribe s {BOBS}")
    assert "rate_limited" in [second.request("execute", program=BOBS).get("code") for _ in range(60)]
    ann = with_token(server, "default", issuer.token("ann"))
    assert ann.subscribe("s", '?note("ann", I, T)')["rows"] == [["ann", 1, "a"]]
    # A request over HTTP is a new connection, which does not start the count again.
    assert 429 in [post(server, "default", issuer.token("eve"), program="?x(1)").status for _ in range(60)]


def test_an_identity_has_less_time_for_a_query(start_server):
    server = start_server({"http.rate_limit.identity_query_timeout_ms": 50})
    admin = server.connect()
    admin.execute(f"+n[{', '.join(f'({n})' for n in range(2000))}]")
    slow = "?(count<A>) <- n(A), n(B), n(C), A * B * C = A + B + C + 7"
    assert post(server, "default", Issuer(admin, "reads n(_)").token(), program=slow).status == 504


def test_a_pattern_stops_when_its_columns_change_places(shared_server, client, graph):
    client.execute("+mail(sender: string, reader: string)")
    token = Issuer(client, 'reads note(_) writes mail(claim("sub"), _)').token()
    assert post(shared_server, graph, token, program='+mail("bob", "ann")').status == 200
    client.execute(".rel drop mail")
    client.execute("+mail(reader: string, sender: string)")
    assert post(shared_server, graph, token, program='+mail("bob", "ann")').status == 403
