"""Makes packs, and serves them from an index on loopback."""

import hashlib
import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from kit import TIMEOUT_SECS

RULES = '+item(name: string, n: int)\n+item[("a", 1), ("b", 2)]\n+big(X) <- item(X, N), N > 1\n'


def files_of(rules=RULES, version="1", name="shop"):
    manifest = f'[ontology]\nname = "{name}"\nversion = "{version}"\nrules = ["rules/main.iql"]\n'
    return {f"{name}/ontology.toml": manifest, f"{name}/rules/main.iql": rules}


def write_folder(parent, files):
    for path, text in files.items():
        (parent / path).parent.mkdir(parents=True, exist_ok=True)
        (parent / path).write_text(text)
    return parent / next(iter(files)).split("/")[0]


def archive_of(files, *entries):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w:gz", compresslevel=1) as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
        for entry in entries:
            archive.addfile(entry)
    return out.getvalue()


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Registry:
    """While `gate` is clear, a request for an archive waits, with `held` set."""

    def __init__(self):
        self.entries = {}
        self.files = {}
        self.tokens = {}
        self.gate, self.held = threading.Event(), threading.Event()
        self.gate.set()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                registry.answer(self)

            def log_message(self, *_):
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.http.server_port}"
        self.url = f"{self.origin}/index.json"
        threading.Thread(target=self.http.serve_forever, args=[0.01]).start()

    def answer(self, request):
        name = request.path[1:]
        self.tokens[name] = request.headers["Authorization"]
        if name != "index.json" and not self.gate.is_set():
            self.held.set()
            self.gate.wait(TIMEOUT_SECS)
        index = json.dumps({"apiVersion": 1, "entries": self.entries}).encode()
        body = ({"index.json": index} | self.files).get(name)
        try:
            request.send_response(404 if body is None else 200)
            request.end_headers()
            request.wfile.write(body or b"")
        except ConnectionError:
            pass

    def publish(self, archive, version="1", name="shop", **entry):
        file = f"{name}-{version}.tar.gz"
        self.files[file] = archive
        listed = {"version": version, "urls": [f"{self.origin}/{file}"], "digest": digest_of(archive)}
        self.entries.setdefault(name, []).insert(0, listed | entry)

    def close(self):
        self.gate.set()
        self.http.shutdown()
        self.http.server_close()
