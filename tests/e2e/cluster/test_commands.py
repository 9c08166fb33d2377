"""Administration, packs and files through a follower."""

import re

from commandline import entail, environment
from packing import RULES, files_of, write_folder

COMMANDS = """
.kg create shop
+stock(part: string, count: int)
.key stock(part)
+stock[("bolt", 1), ("nut", 2)]
+stock("bolt", 3)
-stock(P, N), +stock(P, M) <- stock(P, N), M = N + 1
-stock(P, N) <- stock(P, N), N > 3
+hold(part: string, until: int)
.expire hold until
.key
.expire
.strict on
+typo(P) <- stok(P, _)
.strict off
+low(P) <- stock(P, N), N < 9
+low(P) <- hold(P, _)
.rule remove low 2
.rule def low
.rule clear low
.rule drop low
+tmp_a(X) <- stock(X, _)
.rule drop prefix tmp_
+old_a(1)
+old_b(1)
.clear prefix old_
.rel drop old_a
+doc(id: int, v: vector)
+doc[(1, [1.0, 0.0]), (2, [0.0, 1.0])]
.index create near on doc(v) metric l2
.index rebuild near
?hnsw_nearest("near", [0.1, 0.9], 1, Id, _)
.index drop near
.index list
.rel
.compact
.user create ada ada-password-1 viewer
.user role ada editor
.user password ada ada-password-2
.user list
.kg acl grant shop ada editor
.kg acl list shop
.kg acl revoke shop ada
.user drop ada
.user drop ada
.ontology install work-queue
.ontology list
.ontology remove work-queue
.rule
.kg use default
.kg drop shop
.kg list
"""


def outcome(client, command):
    reply = client.request("execute", program=command)
    varying = ("execution_time_ms", "timing_breakdown", "revision")
    return {name: value for name, value in reply.items() if name not in varying}


def test_every_command_has_the_outcome_of_a_server_that_runs_alone(pair, server):
    alone, follower = server.connect(), pair[1].connect()
    refused = []
    for command in COMMANDS.strip().splitlines():
        expected = outcome(alone, command)
        assert outcome(follower, command) == expected, command
        refused += [command] if expected["type"] == "error" or expected["errors"] else []
    assert refused == ["+typo(P) <- stok(P, _)", ".user drop ada"]


def test_a_pack_is_read_from_the_leaders_directory(pair):
    leader, follower = pair
    client = follower.connect()
    write_folder(follower.directory, files_of())
    assert client.fails(".ontology install ./shop")["code"] == "not_found"
    write_folder(leader.directory, files_of())
    client.execute(".ontology install ./shop")
    assert client.rows("?big(X)") == [["b"]]
    write_folder(leader.directory, files_of(RULES.replace("N > 1", "N < 2"), "2"))
    client.execute(".ontology upgrade ./shop")
    assert client.rows("?big(X)") == [["a"]]


def test_a_file_is_imported_and_exported(pair, tmp_path):
    def run(arguments, stdin=""):
        return entail(*arguments.split(), cwd=tmp_path, env=environment(pair[1]), stdin=stdin).stdout

    leader = pair[0].connect()
    run("import stock - --dry-run", "part,count\nbolt,1\n")
    assert leader.rows("?stock(P, N)") == []
    run("import stock - --key part --repeated-keys", "part,count\nbolt,1\nnut,2\nbolt,3\n")
    assert leader.rows("?stock(P, N)") == [["bolt", 3], ["nut", 2]]
    run("import stock - --replace", "count,part\n4,washer\n")
    assert leader.rows("?stock(P, N)") == [["washer", 4]]
    assert re.search(r"washer,4\r?\n$", run("export stock"))
