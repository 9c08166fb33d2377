"""What the server offers a console: its files, and the commands .catalog, .rights and .metrics."""

import os

import pytest

from kit import wait_until

PAGE = {"Accept": "text/html,application/xhtml+xml;q=0.9"}
RULES = """
+edge(from: int, to: int)
+edge[(1, 2), (2, 3), (7, 8)]
+blocked(3)
+open(X, Y) <- edge(X, Y), !blocked(Y), X < 100
+reach(X, Y) <- edge(X, Y)
+reach(X, Z) <- reach(X, Y), edge(Y, Z)
+note("a\\nb", X) <- blocked(X)
"""


def table(client, command):
    reply = client.execute(command)
    return {row[0]: dict(zip(reply["columns"][1:], row[1:], strict=True)) for row in reply["rows"]}


def test_the_catalog_describes_each_relation(client):
    assert client.rows(".catalog") == []
    client.execute(RULES)
    catalog = table(client, ".catalog")
    assert list(catalog) == ["blocked", "edge", "note", "open", "reach"]
    assert list(catalog["edge"].values()) == [2, "from: int\nto: int", 3, *[None] * 6]
    assert catalog["open"]["reads"] == "edge !blocked"
    assert catalog["reach"]["reads"] == "edge\nreach edge"
    assert catalog["note"]["clauses"] == 'note("a\\nb", X) <- blocked(X)'
    client.execute("+doc(id: int, v: vector, until: int)\n.expire doc 3\n.key doc(1) version until keep 2h")
    client.execute(".index create near on doc(v) m 8")
    assert table(client, ".catalog")["doc"]["settings"].split("\n") == [
        ".key doc(id) version until keep 2h",
        ".expire doc until",
        ".index create near on doc(v) metric cosine m 8 ef_construction 200 ef_search 50",
    ]
    client.execute(".rule clear note")
    assert table(client, ".catalog")["note"]["arity"] is None


def test_the_catalog_tells_which_rules_are_warm(client):
    def warmth():
        rows = table(client, ".catalog")
        return [rows[name]["warmth"] for name in ("open", "reach")]

    client.execute(RULES)
    assert warmth() == ["cold", "cold"]
    client.execute(".subscribe some ?reach(1, Y)")
    assert warmth() == ["cold", "partial"]
    client.execute(".subscribe all ?open(X, Y)")
    before = table(client, ".catalog")["open"]
    assert (before["warmth"], before["warm_rows"]) == ("warm", 2)
    client.execute("-blocked(3)")
    after = table(client, ".catalog")["open"]
    assert after["warm_rows"] == 3
    assert after["warm_bytes"] > before["warm_bytes"] > 0
    client.execute(".unsubscribe some")
    client.execute(".unsubscribe all")
    wait_until(lambda: warmth() == ["cold", "cold"], "the rules to cool")


def test_a_large_catalog_is_whole(client):
    client.execute("\n".join(f"+r{i}(X) <- base(X)" for i in range(1500)))
    assert len(client.rows(".catalog")) == 1500


def test_rights_are_those_of_the_credential(server):
    admin = server.connect()
    for command in (
        ".kg create shop",
        ".kg create hidden",
        ".user create ann correct-horse viewer",
        ".kg acl grant default ann viewer",
        ".kg acl grant shop ann writer relations order, note",
    ):
        admin.execute(command)
    assert admin.rows(".rights") == [
        [graph, "owner", None, "admin", "admin", False] for graph in ("default", "hidden", "shop")
    ]
    assert server.connect(login=("ann", "correct-horse")).rows(".rights") == [
        ["default", "viewer", "", "ann", "viewer", False],
        ["shop", "writer", "note order", "ann", "viewer", False],
    ]
    key = admin.rows(".apikey create picker role decider on shop relations picked")[0][1]
    assert server.connect("shop", api_key=key).rows(".rights") == [
        ["shop", "decider", "picked", "admin", "editor", True]
    ]


def test_who_may_ask(shared_server, client, connect, graph):
    viewer = connect(api_key=client.rows(f".apikey create v{graph} role viewer on {graph}")[0][1])
    reader = connect(api_key=client.rows(f".apikey create r{graph} on {graph} reads a(_)")[0][1])
    assert viewer.rows(".catalog") == []
    assert viewer.fails(".metrics")["code"] == "access_denied"
    for command in (".catalog", ".rights", ".metrics"):
        assert reader.fails(command)["code"] == "access_denied"


def test_metrics_are_those_of_the_route(server):
    client = server.connect()
    client.execute("+a[(1), (2)]")
    metrics = dict(client.rows(".metrics"))
    text = server.http("/metrics/prometheus", server.api_key).text
    names = {line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")}
    assert set(metrics) == names
    assert metrics['entail_kg_tuples{kg="default"}'] == 2
    assert isinstance(metrics["entail_commit_seconds_sum"], float)


def test_the_page_has_a_strict_policy_and_can_be_cached(shared_server):
    page = shared_server.http("/")
    assert (page.status, page.headers.get_content_type()) == (200, "text/html")
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    again = shared_server.http("/", headers={"If-None-Match": page.headers["ETag"]})
    assert (again.status, again.text) == (304, "")
    assert shared_server.http("/", method="HEAD").text == ""
    assert shared_server.http("/", headers={"Accept-Encoding": "gzip;q=0"}).text == page.text
    assert shared_server.http("/", method="POST").status == 404
    lost = shared_server.http("/no/such/page", headers=PAGE)
    assert (lost.status, lost.headers["Location"]) == (302, "/")


def test_the_console_can_be_turned_off(start_server):
    assert start_server({"http.gui.enabled": False}).http("/", headers=PAGE).status == 404


@pytest.fixture
def site(start_server, tmp_path):
    folder = tmp_path / "site"
    (folder / "part").mkdir(parents=True)
    for name in ("index.html", "part/index.html", "part/app.js", ".secret", "../outside.txt"):
        (folder / name).write_text(name)
    os.mkfifo(folder / "pipe")
    return start_server({"http.gui.static_dir": folder})


def test_a_directory_is_served_in_its_place_and_nothing_else(site):
    assert [site.http(path).text for path in ("/", "/part/", "/part/app.js")] == [
        "index.html",
        "part/index.html",
        "part/app.js",
    ]
    assert site.http("/part/app.js").headers.get_content_type() == "text/javascript"
    assert site.http("/elsewhere", headers=PAGE).text == "index.html"
    for path in ("/.secret", "/../outside.txt", "/%2e%2e/outside.txt", "/part", "/pipe", "/" + "a" * 300):
        assert site.http(path).status == 404
