"""Throttling, addresses behind proxies, and origins."""

import pytest
from accounts import fresh, fresh_address, make_key, make_user, try_key, try_login

from kit import UpgradeRefusedError, wait_until

THROTTLED = "Too many failed login attempts"


def at_once(server, logins, source):
    """The replies to logins that are all sent before any is read."""
    clients = [server.open(source=source) for _ in logins]
    for client, (username, password) in zip(clients, logins, strict=True):
        client.start("login", username=username, password=password)
    replies = [client.reply() for client in clients]
    for client in clients:
        client.close()
    return replies


def outcome(reply):
    return reply.get("message", "in").split(".")[0]


def upgrade_status(server, **wire_options):
    try:
        server.open(**wire_options)
    except UpgradeRefusedError as refusal:
        return refusal.status
    return 101


def test_wrong_password_and_unknown_user_look_alike(shared_server, client):
    name, _ = make_user(client)
    wrong, unknown = try_login(shared_server, name, "wrong"), try_login(shared_server, fresh("u"), "wrong")
    assert wrong == unknown
    assert (wrong["type"], wrong["message"]) == ("auth_error", "Invalid credentials")


def test_password_is_compared_whole(shared_server, client):
    name, password = make_user(client, "admin")
    for attempt in ((name, password + "\0x"), (name + "\0x", password), (name, ""), (name.upper(), password)):
        assert try_login(shared_server, *attempt)["type"] == "auth_error"


def test_parallel_guesses_gain_nothing_and_a_key_is_the_way_back(server):
    source = fresh_address()
    replies = at_once(server, [(fresh("u"), "guess") for _ in range(12)], source)
    assert sorted(map(outcome, replies)) == ["Invalid credentials"] * 5 + [THROTTLED] * 7
    server.connect(source=source)
    assert outcome(try_login(server, "admin", server.password)) == "in"
    metrics = server.http("/metrics/prometheus", server.api_key).text
    assert 'entail_auth_failures_total{method="password"} 5\n' in metrics
    assert 'entail_rejections_total{reason="login_throttled"} 7\n' in metrics
    wait_until(
        lambda: outcome(try_login(server, "admin", server.password, source=source)) == "in", "the delay"
    )


def test_many_correct_logins_at_once_all_succeed(shared_server, client):
    logins = [make_user(client, "admin")] * 12
    assert list(map(outcome, at_once(shared_server, logins, fresh_address()))) == ["in"] * 12


def test_stranger_cannot_lock_a_user_out(shared_server, client):
    (name, password), home = make_user(client, "admin"), fresh_address()
    assert outcome(try_login(shared_server, name, password, source=home)) == "in"
    for _ in range(5):
        assert outcome(try_login(shared_server, name, "guess")) == "Invalid credentials"
    assert outcome(try_login(shared_server, name, password)) == THROTTLED
    assert outcome(try_login(shared_server, name, password, source=home)) == "in"
    assert outcome(try_login(shared_server, name, password)) == "in"


def test_keys_are_not_throttled(shared_server, client):
    assert {try_key(shared_server, "wrong")["message"] for _ in range(8)} == {"Invalid API key"}
    assert outcome(try_key(shared_server, make_key(client)[1])) == "in"


def test_queries_do_not_wait_for_passwords(start_server):
    server = start_server({"http.rate_limit.ws_max_preauth_per_ip": 0})
    admin = server.connect()
    guessers = [server.open(source=fresh_address()) for _ in range(50)]
    for guesser in guessers:
        guesser.start("login", username=fresh("u"), password="guess")
    assert outcome(guessers[0].reply()) == "Invalid credentials"
    admin.execute("+a(1)\n?a(X)")
    assert 'method="password"} 50\n' not in server.http("/metrics/prometheus", server.api_key).text


def test_third_refused_credential_closes_the_socket(shared_server):
    client = shared_server.open(source=fresh_address())
    assert client.request("login", username=fresh("u"), password="x")["type"] == "auth_error"
    assert client.request("execute", program="?a(X)")["type"] == "auth_error"
    for _ in range(2):
        assert client.request("authenticate", api_key="wrong")["type"] == "auth_error"
    assert client.wait_closed() is not None


def forwarded(hops):
    return {"X-Forwarded-For": hops}


def test_forwarding_headers_count_only_from_trusted_proxies(start_server):
    server = start_server(
        {"http.trusted_proxies": ["127.0.0.1", "10.0.0.0/8"], "http.rate_limit.ws_max_preauth_per_ip": 1}
    )
    # Each socket holds the one slot of the address that it counts as, so 429 shows an address seen before.
    for source, headers, status in [
        ("127.0.0.1", forwarded("192.0.2.1"), 101),
        ("127.0.0.1", forwarded("192.0.2.2"), 101),
        ("127.0.0.1", forwarded("192.0.2.99, 192.0.2.1"), 429),
        ("127.0.0.1", forwarded("192.0.2.99,192.0.2.1 , 10.1.2.3"), 429),
        ("127.0.0.1", forwarded("::ffff:192.0.2.1"), 429),
        ("127.0.0.1", {"X-Real-IP": "192.0.2.2"}, 429),
        ("127.0.0.1", forwarded("192.0.2.3") | {"X-Real-IP": "192.0.2.2"}, 101),
        ("127.0.0.1", forwarded("10.0.0.7"), 101),
        ("127.0.0.1", forwarded("192.0.2.98, unknown, 10.0.0.7"), 429),
        ("127.0.0.1", forwarded("2001:db8:0:1::1"), 101),
        ("127.0.0.1", forwarded("2001:db8:0:1:ffff::2"), 429),
        ("127.0.0.1", forwarded("2001:db8:0:2::1"), 101),
        ("127.0.0.2", forwarded("192.0.2.1"), 101),
        ("127.0.0.2", forwarded("192.0.2.97"), 429),
        ("127.0.0.2", {"X-Real-IP": "192.0.2.96"}, 429),
    ]:
        assert upgrade_status(server, source=source, headers=headers) == status, (source, headers)


def test_a_client_on_the_internet_needs_tls(start_server):
    server = start_server({"http.trusted_proxies": ["127.0.0.1"]})
    for address, scheme, status in [
        ("192.0.2.1", "http", 403),
        ("2001:db8::1", "HTTP", 403),
        ("172.32.0.1", "http", 403),
        ("192.0.2.1", "https", 101),
        ("172.31.0.1", "http", 101),
        ("fd00::1", "http", 101),
    ]:
        headers = forwarded(address) | {"X-Forwarded-Proto": scheme}
        assert upgrade_status(server, headers=headers) == status, headers
    lenient = start_server({"http.trusted_proxies": ["127.0.0.1"], "http.allow_plaintext": True})
    assert upgrade_status(lenient, headers=forwarded("192.0.2.1") | {"X-Forwarded-Proto": "http"}) == 101


def test_throttle_follows_the_forwarded_address(start_server):
    server = start_server({"http.trusted_proxies": ["127.0.0.0/8"]})
    outcomes = [outcome(try_login(server, fresh("u"), "x", headers=forwarded("192.0.2.1"))) for _ in range(6)]
    assert outcomes == ["Invalid credentials"] * 5 + [THROTTLED]
    assert outcome(try_login(server, "admin", server.password, headers=forwarded("192.0.2.2"))) == "in"


APP, OTHER = "https://app.example.com", "https://app.example.com.example.org"


@pytest.mark.parametrize(
    ("config", "allowed"),
    [
        ({}, set()),
        ({"http.cors_origins": [APP]}, {APP}),
        ({"http.cors_origins": [APP], "http.cors_allow_all": True}, {APP}),
        ({"http.cors_allow_all": True}, {APP, OTHER, "null", "http://127.0.0.1:1"}),
    ],
)
def test_origins(start_server, config, allowed):
    server = start_server(config)
    assert upgrade_status(server) == 101
    assert upgrade_status(server, headers={"Origin": f"http://127.0.0.1:{server.port}"}) == 101
    for origin in (APP, OTHER, "null", "http://127.0.0.1:1"):
        header = {"Origin": origin}
        granted = server.http("/health", headers=header).headers["Access-Control-Allow-Origin"]
        if origin in allowed:
            assert upgrade_status(server, headers=header) == 101
            assert granted in (origin, "*")
            asked = {
                "Access-Control-Request-Method": "GET",
                "Access-Control-Request-Headers": "authorization",
            }
            preflight = server.http("/metrics", method="OPTIONS", headers=header | asked)
            assert preflight.status in (200, 204)
            assert "authorization" in preflight.headers["Access-Control-Allow-Headers"].lower()
        else:
            with pytest.raises(UpgradeRefusedError, match=r"403.*http\.cors_origins"):
                server.open(headers=header)
            assert granted is None
