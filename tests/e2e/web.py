"""A graph's HTTP routes, and an identity provider that signs with PyJWT."""

import http.client
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlencode

import jwt
from accounts import fresh
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from kit import TIMEOUT_SECS

SECRET = "a secret of more than thirty-two bytes"
NEW_KEY = {
    "RS256": lambda: rsa.generate_private_key(65537, 2048),
    "ES256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "EdDSA": ed25519.Ed25519PrivateKey.generate,
}


def post(server, graph, credential=None, route="execute", headers=None, **body):
    path, text = f"/v1/graphs/{graph}/{route}", json.dumps(body).encode()
    return server.http(path, credential or server.api_key, method="POST", headers=headers, body=text)


def keep_alive(port):
    return http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT_SECS)


def watch(port, graph, bearer=None, **parameters):
    """The frames of a stream of events."""
    connection = keep_alive(port)
    try:
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        connection.request("GET", f"/v1/graphs/{graph}/watch?{urlencode(parameters)}", headers=headers)
        with connection.getresponse() as response:
            assert (response.status, response.headers.get_content_type()) == (200, "text/event-stream")
            yield from (json.loads(line[6:]) for line in response if line.startswith(b"data: "))
    finally:
        connection.close()


class Issuer:
    """Registers itself with a shared secret, or with the key set at `keys`."""

    def __init__(self, admin, rights, keys=None):
        self.name = fresh("i")
        self.iss = f"https://{self.name}.example/"
        admin.execute(
            f".issuer create {self.name} issuer $iss audience app {'keys' if keys else 'secret'} $source "
            f"on {admin.hello['knowledge_graph']} {rights}",
            params={"iss": self.iss, "source": keys or SECRET},
        )

    def token(self, sub="bob", lasts=600, key=SECRET, algorithm="HS256", headers=None, **claims):
        """A claim that is None is left out."""
        claims = {"iss": self.iss, "aud": "app", "sub": sub, "exp": time.time() + lasts} | claims
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, key, algorithm, headers)


class KeySet(HTTPServer):
    """Publishes public keys on loopback, and counts the fetches."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.fetches += 1
            self.send_response(self.server.status)
            self.end_headers()
            self.wfile.write(json.dumps({"keys": self.server.published}).encode())

        def log_message(self, *_):
            pass

    def __init__(self):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.published, self.fetches, self.status = [], 0, 200
        self.url = f"http://127.0.0.1:{self.server_port}/keys"
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, algorithm):
        """Gives the arguments with which `Issuer.token` signs by the new key."""
        key, kid = NEW_KEY[algorithm](), fresh("k")
        public = jwt.get_algorithm_by_name(algorithm).to_jwk(key.public_key(), as_dict=True)
        self.published.append(public | {"kid": kid})
        return {"key": key, "algorithm": algorithm, "headers": {"kid": kid}}


def with_token(server, graph, token):
    client = server.open({"kg": graph})
    client.hello = client.request("authenticate", token=token)
    assert client.hello["type"] == "authenticated", client.hello
    return client
