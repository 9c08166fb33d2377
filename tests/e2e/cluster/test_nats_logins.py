"""The ways in which a node shows NATS who it is, and whom it trusts."""

import base64
import binascii
import json
import os
import re
import subprocess
from urllib.parse import quote

import pytest

from kit import wait_until
from kit.relay import Relay
from kit.server import ROOT

# The first byte of a key's text says whose it is.
OPERATOR, ACCOUNT, USER, SEED = 14 << 3, 0, 20 << 3, 18 << 3
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")
UNLIMITED = {"subs": -1, "data": -1, "payload": -1}
AWKWARD = 'sesame @:/,%41"\\é'


def openssl(*arguments):
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True).stdout


def key_text(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def unpadded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class NatsKey:
    def __init__(self, directory, kind, secret=None):
        secret = secret or os.urandom(32)
        self.file = directory / f"{secret[:4].hex()}.der"
        self.file.write_bytes(PKCS8_ED25519 + secret)
        public = openssl("pkey", "-inform", "DER", "-in", self.file, "-pubout", "-outform", "DER")[-32:]
        self.public = key_text(bytes([kind]) + public)
        self.seed = key_text(bytes([SEED | kind >> 5, (kind & 31) << 3]) + secret)

    def vouch_for(self, subject, kind, **claims):
        head = {"typ": "JWT", "alg": "ed25519-nkey"}
        body = {"iss": self.public, "sub": subject.public, "nats": {"type": kind, "version": 2, **claims}}
        signed = ".".join(unpadded(json.dumps(part).encode()) for part in (head, body))
        text = self.file.with_suffix(".txt")
        text.write_text(signed)
        signature = openssl("pkeyutl", "-sign", "-rawin", "-keyform", "DER", "-inkey", self.file, "-in", text)
        return f"{signed}.{unpadded(signature)}"


def credentials(token, seed):
    return (
        f"-----BEGIN NATS USER JWT-----\n{token}\n------END NATS USER JWT------\n\n"
        f"-----BEGIN USER NKEY SEED-----\n{seed}\n------END USER NKEY SEED------\n"
    )


def test_a_token_is_checked(make_cluster, start_nats):
    nats = start_nats('authorization { token: "sesame" }')
    node = make_cluster(nats=nats).make_node()
    node.args = ["--cluster", f"nats://wrong-word@127.0.0.1:{nats.port}"]
    assert "uthorization" in node.refusal()
    assert "wrong-word" not in node.log
    node.args = ["--cluster", f"nats://sesame@127.0.0.1:{nats.port}"]
    node.start().connect().execute("+a(1)")
    assert "sesame" not in node.log


@pytest.mark.parametrize(
    ("secret", "written"),
    [(AWKWARD, quote(AWKWARD, safe="")), ('sesame"50%\\o@ff', 'sesame"50%\\o@ff')],
    ids=["encoded", "as it is"],
)
@pytest.mark.parametrize("kind", ["password", "token"])
def test_a_secret_in_a_url_is_percent_decoded(make_cluster, start_nats, kind, secret, written):
    user, prefix = ('user: "ada:1", ', "ada%3A1:") if kind == "password" else ("", "")
    nats = start_nats(f"authorization {{ {user}{kind}: '{secret}' }}")
    node = make_cluster(nats=nats).make_node()
    node.args = ["--cluster", f"nats://{prefix}{written}@127.0.0.1:{nats.port}"]
    node.start().connect().execute("+a(1)")
    assert "sesame" not in node.log


@pytest.mark.parametrize(
    "url", ["nats://localhost:sesame", "nats://ada:sesame@127.0.0.1:x", "nats://ada:sesame,2@127.0.0.1"]
)
def test_a_malformed_url_is_not_quoted(make_cluster, url):
    node = make_cluster().make_node()
    node.args = ["--cluster", url]
    assert "cluster.url" in node.refusal()
    assert "sesame" not in node.log


def test_a_nats_on_the_network_needs_a_login(make_cluster, shared_nats):
    node = make_cluster().make_node()
    node.args = [
        "--cluster",
        f"nats://0.0.0.0:{shared_nats.port}",
    ]  # It leads to the same server on loopback.
    assert "cluster.allow_anonymous = true" in node.refusal()
    node.config["cluster.allow_anonymous"] = True
    node.start().connect().execute("+a(1)")


def test_a_nats_on_the_internet_needs_tls(make_cluster, tmp_path):
    node = make_cluster().make_node()
    node.args = ["--cluster", "nats://192.0.2.1:4222"]
    node.config["cluster.credentials_file"] = str(tmp_path / "missing")  # So that it never connects.
    assert "cluster.allow_plaintext = true" in node.refusal()
    node.config["cluster.allow_plaintext"] = True
    assert "cluster.credentials_file" in node.refusal()


def user_with(publish, subscribe):
    permissions = json.dumps({"publish": publish, "subscribe": subscribe})
    return f"authorization {{ users: [{{ user: ada, password: sesame, permissions: {permissions} }}] }}"


def node_of_user(cluster):
    node = cluster.make_node()
    node.args = ["--cluster", f"nats://ada:sesame@127.0.0.1:{cluster.nats[0].port}"]
    return node


def test_the_documented_permissions_are_enough(make_cluster, start_nats):
    manual = (ROOT / "docs" / "cluster.md").read_text()
    cluster = make_cluster(
        {"cluster.name": "main"}, nats=start_nats(re.search(r"(?s)```text\n(authorization.*?)```", manual)[1])
    )
    nodes = [cluster.make_node() for _ in range(2)]
    for node in nodes:
        node.args = ["--cluster", f"nats://entail:change-me@127.0.0.1:{cluster.nats[0].port}"]
        client = node.start().connect()
        for number in range(3):
            client.execute(f"+a({number})")
            client.execute(".compact")
    for node in nodes:
        node.stop()
    assert "Violation" not in (cluster.nats[0].directory / "nats.log").read_text()


@pytest.mark.parametrize(
    ("action", "subject"),
    [
        ("publish", "$JS.API.STREAM.INFO."),
        ("publish", "$JS.API.CONSUMER."),
        ("publish", "$KV."),
        ("publish", "$O."),
        ("publish", "entail.main.node."),
        ("subscribe", "entail.main.node."),
        ("subscribe", "_INBOX."),
    ],
)
def test_a_missing_permission_stops_the_start_by_name(make_cluster, start_nats, action, subject):
    nats = start_nats(user_with(**{"publish": ">", "subscribe": ">", action: {"deny": subject + ">"}}))
    last_words = node_of_user(make_cluster({"cluster.name": "main"}, nats=nats)).refusal().splitlines()[-1]
    assert "lacks a permission" in last_words
    assert f'to "{subject}' in last_words


def test_a_permission_that_is_taken_away_is_named(make_cluster, start_nats):
    nats = start_nats(user_with(">", ">"))
    node = node_of_user(make_cluster({"cluster.name": "main"}, nats=nats)).start()
    client = node.connect()
    client.execute("+a(1)")
    nats.stop()
    nats.settings = user_with({"deny": "entail.main.log"}, ">")
    nats.start()
    assert 'Publish to "entail.main.log"' in client.fails("+a(2)")["message"]
    assert "lacks a permission" in node.log


def test_a_node_comes_back_after_its_login_was_refused_for_a_while(make_cluster, start_nats):
    nats = start_nats('authorization { token: "sesame" }')
    node = make_cluster(nats=nats).make_node()
    node.args = ["--cluster", f"nats://sesame@127.0.0.1:{nats.port}"]
    node.start().connect().execute("+a(1)")
    for token, sign in [("other", lambda: "uthorization" in node.log), ("sesame", node.is_ready)]:
        nats.stop()
        nats.settings = f'authorization {{ token: "{token}" }}'
        nats.start()
        wait_until(sign, "the node to notice")
    assert node.connect().rows("+a(2)\n?a(X)") == [[1], [2]]


def test_a_node_that_is_rejoining_stops_cleanly(make_cluster, start_nats):
    nats = start_nats()
    (node,) = make_cluster(nats=nats).start(1)
    nats.stop()
    nats.settings = 'authorization { token: "other" }'
    nats.start()
    wait_until(lambda: "Waiting to join" in node.log, "the node to rejoin")
    node.stop()
    assert not node.is_running


def start_nats_with_account(start_nats, directory):
    operator, system, account = (NatsKey(directory, kind) for kind in (OPERATOR, ACCOUNT, ACCOUNT))
    limits = {**UNLIMITED, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    accounts = {
        system.public: operator.vouch_for(system, "account"),
        account.public: operator.vouch_for(account, "account", limits=limits),
    }
    nats = start_nats(
        f"operator: {operator.vouch_for(operator, 'operator')}\nsystem_account: {system.public}\n"
        f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}"
    )
    return nats, account


def test_a_signature_that_starts_with_a_zero_does_not_fail_the_start(make_cluster, start_nats, tmp_path):
    nats, account = start_nats_with_account(start_nats, tmp_path)
    user, file = NatsKey(tmp_path, USER, bytes(32)), tmp_path / "entail.creds"
    file.write_text(credentials(account.vouch_for(user, "user", **UNLIMITED), user.seed))
    unlucky = [b'"nonce":"nonce43"']  # This user's signature of it starts with a zero.

    def change_first_nonce(reply):
        return re.sub(rb'"nonce":".*?"', lambda usual: unlucky.pop() if unlucky else usual[0], reply)

    cluster = make_cluster(
        {"cluster.credentials_file": file},
        nats=nats,
        relay=lambda port: Relay(port, change_reply=change_first_nonce),
    )
    cluster.start(1)[0].connect().execute("+a(1)")
    assert not unlucky


def test_a_credentials_file_is_checked(make_cluster, start_nats, tmp_path):
    nats, account = start_nats_with_account(start_nats, tmp_path)
    user, stranger = NatsKey(tmp_path, USER), NatsKey(tmp_path, USER)
    file, token = tmp_path / "entail.creds", account.vouch_for(user, "user", **UNLIMITED)
    cluster = make_cluster({"cluster.credentials_file": file}, nats=nats)
    leader = cluster.make_node()
    assert "entail.creds: No such file" in leader.refusal()
    file.write_text(credentials(token, user.seed) + "\n" * (1 << 20))
    assert "at most 1048576 bytes" in leader.refusal()
    file.write_text(credentials(token, user.seed), encoding="utf-16")
    assert "save it as UTF-8" in leader.refusal()
    file.write_text(credentials(token, ""))
    assert "holds no seed" in leader.refusal()
    file.write_text(credentials(token, stranger.seed))
    assert "uthorization" in leader.refusal()
    file.write_text(credentials(token, user.seed), encoding="utf-8-sig", newline="\r\n")
    leader.start()
    assert cluster.start(1)[0].connect().rows("+a(1)\n?a(X)") == [[1]]
    assert user.seed not in leader.log


def test_a_node_trusts_its_ca_file_beside_the_systems_authorities(make_cluster, start_nats, tmp_path):
    def certificate(name):
        options = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
        files = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        openssl(
            *options.split(), "-addext", "subjectAltName=DNS:localhost", "-out", files[0], "-keyout", files[1]
        )
        return files

    (cert, key), (other, _) = certificate("server"), certificate("other")
    nats = start_nats(f'tls {{ cert_file: "{cert}", key_file: "{key}" }}')
    node = make_cluster({"cluster.join_timeout_ms": 300}, nats=nats).make_node()
    node.args = ["--cluster", f"tls://localhost:{nats.port}"]
    assert "SSL" in node.refusal()
    node.env["SSL_CERT_FILE"] = str(cert)  # OpenSSL takes these for the system's authorities.
    node.start().stop()
    node.config["cluster.tls.ca_file"] = other
    node.start().connect().execute("+a(1)")
