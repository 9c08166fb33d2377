"""The ways in which a node shows NATS who it is, and whom it trusts."""

import base64
import binascii
import json
import os
import subprocess

import pytest

from kit import StartFailedError, wait_until

# The first byte of a key's text says whose it is.
OPERATOR, ACCOUNT, USER, SEED = 14 << 3, 0, 20 << 3, 18 << 3
PKCS8_ED25519 = bytes.fromhex("302e020100300506032b657004220420")
UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


def openssl(*arguments):
    return subprocess.run(["openssl", *arguments], check=True, capture_output=True).stdout


def key_text(raw):
    return base64.b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")


def unpadded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class NatsKey:
    def __init__(self, directory, kind):
        secret = os.urandom(32)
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


def refusal(node):
    with pytest.raises(StartFailedError) as failure:
        node.start()
    return failure.value.log


def test_a_token_is_checked(make_cluster, start_nats):
    nats = start_nats('authorization { token: "sesame" }')
    node = make_cluster(nats=nats).make_node()
    node.args = ["--cluster", f"nats://wrong-word@127.0.0.1:{nats.port}"]
    assert "uthorization" in refusal(node)
    assert "wrong-word" not in node.log
    node.args = ["--cluster", f"nats://sesame@127.0.0.1:{nats.port}"]
    node.start().connect().execute("+a(1)")
    assert "sesame" not in node.log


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


def test_a_node_that_is_joining_anew_stops_cleanly(make_cluster, start_nats):
    nats = start_nats()
    (node,) = make_cluster(nats=nats).start(1)
    nats.stop()
    nats.settings = 'authorization { token: "other" }'
    nats.start()
    wait_until(lambda: "Waiting to join" in node.log, "the node to join anew")
    node.stop()
    assert not node.is_running


def test_a_credentials_file_is_checked(make_cluster, start_nats, tmp_path):
    operator, system, account, user, stranger = (
        NatsKey(tmp_path, kind) for kind in (OPERATOR, ACCOUNT, ACCOUNT, USER, USER)
    )
    limits = {**UNLIMITED, "conn": -1, "disk_storage": -1, "streams": -1, "consumer": -1}
    accounts = {
        system.public: operator.vouch_for(system, "account"),
        account.public: operator.vouch_for(account, "account", limits=limits),
    }
    nats = start_nats(
        f"operator: {operator.vouch_for(operator, 'operator')}\nsystem_account: {system.public}\n"
        f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}"
    )
    file, token = tmp_path / "entail.creds", account.vouch_for(user, "user", **UNLIMITED)
    cluster = make_cluster({"cluster.credentials_file": file}, nats=nats)
    leader = cluster.make_node()
    assert "cannot open" in refusal(leader)
    file.write_text(credentials(token, ""))
    assert "holds no seed" in refusal(leader)
    file.write_text(credentials(token, stranger.seed))
    assert "uthorization" in refusal(leader)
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
    assert "SSL" in refusal(node)
    node.env["SSL_CERT_FILE"] = str(cert)  # OpenSSL takes these for the system's authorities.
    node.start().stop()
    node.config["cluster.tls.ca_file"] = other
    node.start().connect().execute("+a(1)")
