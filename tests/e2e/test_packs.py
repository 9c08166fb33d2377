"""The `.ontology` commands: each is one transaction, and a refused one changes nothing."""

import itertools
import shutil
import signal
import tarfile
from contextlib import closing

import pytest
from packing import RULES, Registry, archive_of, digest_of, files_of, write_folder

from kit import TIMEOUT_SECS, row_set

LOWER_BAR = RULES.replace("N > 1", "N < 2") + "+small(X) <- item(X, _), !big(X)\n"


@pytest.fixture
def registry():
    with closing(Registry()) as made:
        yield made


@pytest.fixture
def folder(tmp_path):
    """Writes a pack, and gives its path as a command takes it."""
    numbers = itertools.count()
    return lambda *more, **named: (
        f'"{write_folder(tmp_path / f"a b{next(numbers)}", files_of(*more, **named))}"'
    )


def state(client):
    catalog = [row[:5] for row in client.rows(".catalog")]
    return catalog, {row[0]: row_set(client.rows(f".rel {row[0]}")) for row in catalog}


def test_a_pack_is_installed_upgraded_and_removed(client, graph, folder):
    first = folder()
    installed, digest, recorded = client.messages(f".ontology install {first}")
    assert installed == f"installed shop@1 into {graph} (3 statements)"
    assert recorded == "recorded 1 rule(s), 1 relation(s) in pack_item"
    parts = (
        f"{path[5:]}\0".encode() + len(text).to_bytes(8, "little") + text.encode()
        for path, text in files_of().items()
    )
    assert digest == f"digest {digest_of(b''.join(parts))}"
    assert client.rows(".ontology list") == [["shop", "1", digest[7:]]]
    before = state(client)
    client.execute(f".ontology install {first}")
    assert state(client) == before

    client.execute('+item("c", 0)\n+big("mine") <- item("mine", _)\n+item("mine", 7)')
    second = folder(LOWER_BAR, "2")
    assert ".ontology upgrade" in client.fails(f".ontology install {second}")["message"]
    assert "dropped 1 old rule(s), data kept" in client.messages(f".ontology upgrade {second}")[0]
    assert client.rows("?big(X)") == [["a"], ["c"], ["mine"]]

    client.execute('+safe(X) <- other(X), !big(X)\n+other("a")')
    before = state(client)
    for command in [".ontology remove shop", ".ontology remove shop purge"]:
        assert client.fails(command)["code"] == "conflict"
    assert state(client) == before
    client.execute("-safe")
    [summary, *_] = client.messages(".ontology remove shop purge")
    assert summary == f"removed shop from {graph} (2 rule(s), 1 relation(s))"
    assert {name for name, rows in state(client)[1].items() if rows} == {"other"}
    for command in [".ontology remove shop", f".ontology upgrade {second}"]:
        assert "not installed" in client.fails(command)["message"]


def test_a_pack_knows_its_own_after_its_columns_are_altered(client, graph, folder):
    first = (
        "+item(name: string, spare: int, n: int)\n.key item(name)\n"
        '+item[("a", 0, 1), ("b", 0, 2)]\n+big(X) <- item(X, _, N), N > 1\n'
        "+cell(X) <- item{name: X}\n+cell(X) <- item(_, _, X)\n"
    )
    client.execute(f".ontology install {folder(first)}")
    client.execute("+cell(X) <- item(_, X, _)")
    client.execute(".rel alter item add note: string?\n.rel alter item rename name title")
    client.execute('+item("a", 0, 1, "mine")')
    second = (
        "+item(name: string, spare: int, n: int, size: int?)\n.key item(name)\n"
        '+item[("a", 0, 1, 7), ("b", 0, 2, 4 + 4)]\n+item{name: "c", spare: 0, n: 3}\n'
        "+big(X) <- item(X, _, _, S), S > 7\n+cell(X) <- item{name: X, n: 3}\n"
    )
    client.execute(f".ontology upgrade {folder(second, '2')}")
    rows = [["a", 0, 1, "mine", None], ["b", 0, 2, None, 8], ["c", 0, 3, None, None]]
    assert client.rows("?item(Title:asc, Spare, N, Note, Size)") == rows
    assert client.rows("?big(X)") == [["b"]]
    assert row_set(client.rows("?cell(X)")) == row_set([[0], ["c"]])

    client.execute(
        ".rel alter item add more: int?\n.rel alter item drop note\n.rel alter item rename n count"
    )
    client.execute('+item{title: "a", spare: 0, count: 1, more: 5}')
    client.execute(".ontology remove shop")
    clauses = {row[0]: row[4] for row in client.rows(".catalog") if row[4]}
    assert clauses == {"cell": "cell(X) <- item(_, X, _, _, _)"}
    assert client.rows("?item{title: T:asc}") == [["a"], ["b"]]


@pytest.mark.parametrize("column", ["float", "decimal"])
def test_a_starting_fact_is_known_however_its_number_is_stored(client, folder, column):
    rules = f"+price(p: {column})\n+price[10.10, 5.00, 3]"
    client.execute(f".ontology install {folder(rules)}")
    assert "  dropped relation price" in client.messages(".ontology remove shop")


def test_a_removal_keeps_the_rows_and_clauses_that_the_user_wrote(client, graph, folder):
    client.execute('+item("a", 1)')
    rules = RULES + "+rate(r: float)\n+rate(1)\n+idle(n: int)\n+low(X) <- item(X, 0)\n"
    client.execute(f".ontology install {folder(rules)}")
    client.execute('+item("mine", 7)\n+big(X) <- item(X, 1)')
    assert "Usage" in str(client.fails(".ontology remove shop all"))
    assert client.messages(".ontology remove shop") == [
        f"removed shop from {graph} (1 rule(s), 2 relation(s))",
        "  kept rule big, with the clauses that are not the pack's",
        "  dropped rule low",
        "  dropped relation idle",
        "  kept relation item, with 2 row(s) that are not the pack's",
        "  dropped relation rate",
    ]
    assert sorted(client.rows("?item(X, N)")) == [["a", 1], ["mine", 7]]
    assert client.rows("?big(X)") == [["a"]]
    assert client.rows(".ontology list") == client.rows("?pack_fact(P, R, F)") == []


def test_a_row_that_is_written_during_a_removal_is_kept(client, connect, folder):
    writer, pack = connect(), folder()
    for number in range(10, 60):
        client.execute(f".ontology install {pack}")
        client.start("execute", program=".ontology remove shop")
        writer.execute(f'+item("mine", {number})')
        assert client.reply()["errors"] == []
        assert client.rows("?item(X, N)") == [["mine", number]]
        client.execute(".rel drop item")


@pytest.mark.parametrize("first_key", ["", ".key limit_of(name)\n"])
def test_an_upgrade_undoes_nothing_that_the_user_did(client, folder, first_key):
    def version(number, key=".key limit_of(name)\n", more=""):
        rows = f'("plain", {number}), ("edited", {number}), ("deleted", 0){more}'
        return folder(f"+limit_of(name: string, n: int)\n{key}+limit_of[{rows}]\n", str(number))

    client.execute(f".ontology install {version(1, first_key)}")
    client.execute('-limit_of[("edited", 1), ("deleted", 0)]\n+limit_of[("edited", 50), ("taken", 60)]')
    for number in (2, 2, 1):
        more = ', ("taken", 1 + 1), ("new", 3), ("computed", 2 + 2)'
        client.execute(f".ontology upgrade {version(number, more=more)}")
        expected = {"plain": number, "edited": 50, "taken": 60, "new": 3, "computed": 4}
        assert dict(client.rows("?limit_of(Name, N)")) == expected
    client.execute(".ontology remove shop")
    assert dict(client.rows("?limit_of(Name, N)")) == {"edited": 50, "taken": 60, "computed": 4}


def test_a_pack_neither_expires_nor_merges_rows_that_the_user_wrote(client, folder):
    client.execute('+item(name: string, n: int)\n+item[("mine", 5), ("mine", 6)]')
    before = state(client)
    expiring = folder("+item(name: string, n: int)\n.expire item n\n")
    assert "run '.expire item n' first" in client.fails(f".ontology install {expiring}")["message"]
    client.fails(f".ontology install {folder(RULES + '.key item(name)')}")
    assert state(client) == before
    client.execute('.expire item n\n+item("late", 9000000000000)')
    client.execute(f".ontology install {expiring}")


def test_what_two_packs_share_stays(client, folder):
    client.execute(f".ontology install {folder()}")
    client.execute(f".ontology install {folder(RULES, name='twin')}")
    assert "nothing to remove" in client.fails(".ontology remove twin")["message"]
    client.execute(
        f".ontology upgrade {folder(RULES + '+big(X) <- extra(X)' + chr(10) + '+extra(5)', '2', 'twin')}"
    )
    assert "kept 2 item(s)" in client.messages(".ontology remove twin")[-1]
    assert client.rows("?big(X)") == [["b"]]


def link(kind):
    entry = tarfile.TarInfo("shop/link")
    entry.type, entry.linkname = kind, "ontology.toml"
    return entry


def with_manifest(old, new):
    return {path: text.replace(old, new) for path, text in files_of(version="2").items()}


def with_rules(more):
    return files_of(f"{RULES}+fresh(1)\n{more}\n", "2")


NEXT = files_of(version="2")
FORBIDDEN = {
    "?item(X, N)": "a query",
    '-item("a", 1)': "a delete",
    "-item(X, N) <- N > 1": "a delete",
    "-item(X, N), +item(X, 0) <- item(X, N)": "an update",
    "insert fresh(N) <- item(_, N)": "a conditional insert",
    "-big": "a drop",
    'item("c", 3)': "a session fact",
    "tiny(X) <- item(X, 0)": "a session rule",
    "other(a: int)": "a session schema",
    ".kg create other": "a command other than",
    ".strict on": ".strict",
    ".ontology remove shop": "a command other than",
}
REFUSED = {
    **{
        text: (with_rules(text), f"rules/main.iql:5: A pack may not hold {kind}")
        for text, kind in FORBIDDEN.items()
    },
    **{
        name: (with_rules(f'+{name}("a", "b", "c")'), f"'{name}', which is reserved")
        for name in ["pack_meta", "pack_item", "pack_clause", "pack_fact", "il_conversation"]
    },
    "foreign key": (with_rules(".key other(1)"), "only on its own relations"),
    "syntax": (with_rules("+item("), "rules/main.iql:5"),
    "unsafe rule": (with_rules("+bad(X) <- item(_, _)"), "rules/main.iql:5"),
    "wrong type": (with_rules("+item(1, 1)"), "rules/main.iql:5"),
    "negative cycle": (with_rules("+big(X) <- item(X, _), !big(X)"), "rules/main.iql:5"),
    "parent path": (NEXT | {"shop/../out": ""}, "leaves the pack"),
    "absolute path": (NEXT | {"/shop/out": ""}, "leaves the pack"),
    "rules outside": (with_manifest("rules/main", "../main"), "leaves the pack"),
    "rules missing": (with_manifest("rules/main", "gone"), "'gone.iql', which is no file"),
    "no rules": (with_manifest('"rules/main.iql"', ""), "needs rules"),
    "no version": (with_manifest("version", "edition"), "needs a version"),
    "bad version": (with_manifest('"2"', '"2 b"'), "ontology.version is 1 to 128"),
    "other name": (with_manifest('"shop"', '"mall"'), "must be the same"),
    "bad manifest": (with_manifest("[ontology]", "[ontology"), "ontology.toml"),
    "no manifest": ({"shop/rules/main.iql": RULES}, "no ontology.toml"),
    "two folders": (NEXT | {"mall/x": ""}, "folder"),
    "twice": (NEXT | {"shop/./ontology.toml": ""}, "twice"),
    "long path": (NEXT | {"shop/" + "a/" * 600 + "x": ""}, "longer than 1024"),
    "symbolic link": (lambda: archive_of(NEXT, link(tarfile.SYMTYPE)), "is a link"),
    "hard link": (lambda: archive_of(NEXT, link(tarfile.LNKTYPE)), "is a link"),
    "many files": (lambda: archive_of(NEXT | {f"shop/{n}": "" for n in range(4096)}), "over 4096 files"),
    "large unpacked": (lambda: archive_of(NEXT | {"shop/big": "0" * (64 << 20)}), "pass 64 MiB"),
    "large rules": (lambda: archive_of(with_rules(" " * (8 << 20))), "rules pass 8 MiB"),
    "large archive": (lambda: bytes((16 << 20) + 1), "at most 16 MiB"),
    "cut short": (lambda: archive_of(NEXT)[:-30], "archive"),
    "no archive": (lambda: b"hello", "archive"),
}


@pytest.mark.parametrize("fault", REFUSED)
def test_a_bad_pack_is_refused_by_name_and_changes_nothing(client, folder, tmp_path, fault):
    client.execute(f".ontology install {folder()}")
    before = state(client)
    files, words = REFUSED[fault]
    (tmp_path / "bad.tar.gz").write_bytes(files() if callable(files) else archive_of(files))
    assert words in client.fails(f".ontology upgrade {tmp_path}/bad.tar.gz")["message"]
    assert state(client) == before


def test_a_folder_with_a_link_and_other_bad_commands_are_refused(client, tmp_path):
    pack = write_folder(tmp_path, files_of())
    (pack / "link").symlink_to("ontology.toml")
    for command, words in [
        (f".ontology install {pack}", "is a link"),
        (f".ontology install {tmp_path}/none", "Cannot read"),
        (".ontology install none", "No pack of that name"),
        (".ontology install permissions@0", "built-in version is"),
        ('.ontology install "http://127.0.0.1/p.tar.gz"', "only from the server's packs.registry"),
        (".ontology install ..", "does not start with a dot"),
        (".ontology install permissions\n+r(1)", "by itself"),
    ]:
        assert words in client.fails(command)["message"], command
    assert client.rows(".catalog") == []


def test_changes_need_an_editor_and_a_path_an_admin(server, folder):
    admin = server.connect()
    users = {}
    for role in ["viewer", "editor"]:
        admin.execute(f".user create {role} password-of-{role} {role}")
        admin.execute(f".kg acl grant default {role} {role}")
        users[role] = server.connect(login=(role, f"password-of-{role}"))
    assert users["editor"].fails(f".ontology install {folder()}")["code"] == "access_denied"
    users["editor"].execute(".ontology install permissions")
    for verb in ["install", "upgrade", "remove"]:
        assert users["viewer"].fails(f".ontology {verb} permissions")["code"] == "access_denied"
    assert [row[0] for row in users["viewer"].rows(".ontology list")] == ["permissions"]


def test_an_index_gives_verified_versions_and_alone_gets_the_token(start_server, registry):
    client = start_server({"packs.registry": registry.url, "packs.registry_token": "secret"}).connect()
    registry.publish(first := archive_of(files_of()))
    with closing(Registry()) as mirror:
        mirror.publish(second := archive_of(files_of(LOWER_BAR, "2")), "2")
        registry.publish(second, "2", urls=mirror.entries["shop"][0]["urls"])
        client.execute(".ontology install shop@1")
        assert client.rows(".ontology list") == [["shop", "1", digest_of(first)]]
        client.execute(".ontology upgrade shop")
        assert mirror.tokens == {"shop-2.tar.gz": None}
    assert registry.tokens == {"index.json": "Bearer secret", "shop-1.tar.gz": "Bearer secret"}

    before = state(client)
    assert "its latest is 2" in client.fails(".ontology upgrade shop@9")["message"]
    good = archive_of(files_of(version="3"))
    for archive, entry, words in [
        (good, {"digest": digest_of(b"other")}, "but the index says"),
        (good, {"digest": None}, "needs a version, urls and a digest"),
        (good, {"urls": ["gone.tar.gz"]}, "404"),
        (good, {"urls": ["file:///none.tar.gz"]}, "neither http nor https"),
        (first, {}, "its archive holds shop@1"),
        (bytes((16 << 20) + 1), {}, "too large"),
    ]:
        registry.publish(archive, "3", **entry)
        assert words in client.fails(".ontology upgrade shop")["message"]
    registry.files["index.json"] = b"<html>"
    assert "not JSON" in client.fails(".ontology upgrade shop")["message"]
    assert state(client) == before


def test_only_a_registry_that_answers_and_lacks_the_name_leaves_it_to_a_built_in_pack(start_server, registry):
    client = start_server({"packs.registry": registry.url}).connect()
    client.execute(".ontology install permissions")
    [[_, built_in, _]] = client.rows(".ontology list")
    client.execute(".ontology remove permissions")
    registry.publish(b"", "7", "permissions", urls=["gone.tar.gz"])
    for index in (None, b"<html>"):
        if index:
            registry.files["index.json"] = index
        for pack in ("permissions", f"permissions@{built_in}"):
            client.fails(f".ontology install {pack}")
    assert client.rows(".ontology list") == []


def test_a_folder_serves_as_a_registry(start_server, tmp_path):
    write_folder(tmp_path / "shelf" / "ontologies", files_of())
    write_folder(tmp_path / "shelf", files_of("+own(1)", "7", "permissions"))
    client = start_server({"packs.registry": f"file://{tmp_path}/shelf"}).connect()
    client.execute(".ontology install shop")
    client.execute(".ontology install permissions")
    assert [row[:2] for row in client.rows(".ontology list")] == [["permissions", "7"], ["shop", "1"]]


def test_a_download_holds_up_nobody_and_can_be_cancelled(start_server, registry):
    server = start_server({"packs.registry": registry.url})
    registry.publish(archive_of(files_of()))
    registry.gate.clear()
    installer, quitter, other = (server.connect() for _ in range(3))
    installer.start("execute", program=".ontology install shop")
    assert registry.held.wait(TIMEOUT_SECS)
    other.subscribe("s", "?note(X)")
    other.execute("+note(1)\n+noted(X) <- note(X)")
    assert other.push("s")["inserted"] == [[1]]
    assert other.rows(".ontology list") == []

    quitter.start("cancel", target=quitter.start("execute", program=".ontology install shop"))
    assert quitter.reply()["code"] == "cancelled"
    registry.gate.set()
    assert "installed shop@1" in installer.reply()["rows"][0][0]


def test_an_upgrade_under_a_subscription_is_one_delta(client, connect, folder):
    rules = RULES + '+item("both", 9)\n+big(X) <- item(X, 9)\n'
    client.execute(f".ontology install {folder(rules)}")
    watcher = connect()
    assert watcher.subscribe("s", "?big(X)")["rows"] == [["b"], ["both"]]
    revision = client.execute(f".ontology upgrade {folder(rules.replace('N > 1', 'N < 2'), '2')}")["revision"]
    client.execute('+item("next", 0)')
    deltas = [watcher.push("s") for _ in range(2)]
    assert [(delta["inserted"], delta["retracted"]) for delta in deltas] == [
        ([["a"]], [["b"]]),
        ([["next"]], []),
    ]
    assert deltas[0]["revision"] == revision


def test_a_crash_at_any_point_of_an_upgrade_leaves_the_old_pack_or_the_new(server, folder, tmp_path):
    """The log is cut at points all over what the upgrade wrote, as a crash would leave it."""
    client = server.connect()
    client.execute(f".ontology install {folder()}")
    old = state(client)
    logs = {path.name: path.read_bytes() for path in server.data_dir.iterdir() if path.is_file()}
    client.execute(f".ontology upgrade {folder(LOWER_BAR + '+extra[1, 2]', '2')}")
    new = state(client)
    server.kill()
    crashed = shutil.copytree(server.data_dir, tmp_path / "crashed")
    ((log, before, after),) = [
        (name, content, (crashed / name).read_bytes())
        for name, content in logs.items()
        if (crashed / name).read_bytes() != content
    ]
    before = before.ljust(len(after), b"\0")
    changed = [at for at in range(len(after)) if before[at] != after[at]]
    outcomes = []
    for cut in [*range(changed[0], changed[-1], (changed[-1] - changed[0]) // 8), changed[-1] + 1]:
        shutil.rmtree(server.data_dir)
        shutil.copytree(crashed, server.data_dir)
        (server.data_dir / log).write_bytes(after[:cut] + before[cut:])
        outcomes.append([old, new].index(state(server.start().connect())))
        server.kill()
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_names_that_are_dropped_and_made_again_survive_a_restart(server, folder, how):
    client = server.connect()
    client.execute(f".ontology install {folder()}")
    wider = RULES.replace("+big(X)", "+big(X, N)")
    stored = RULES.replace("+big(X) <- item(X, N), N > 1", "+big(a: int, b: int, c: int)\n+big(1, 2, 3)")
    for commands, rows in [
        ([f".ontology upgrade {folder(wider, '2')}"], [["b", 2]]),
        ([f".ontology upgrade {folder(stored, '3')}"], [[1, 2, 3]]),
        (
            [
                ".ontology remove shop",
                f".ontology install {folder('+item(5)' + chr(10) + '+big(X) <- item(X)', '4')}",
            ],
            [[5]],
        ),
    ]:
        for command in commands:
            client.execute(command)
        before = state(client)
        server.close_clients()
        server.restart(how)
        client = server.connect()
        assert state(client) == before and before[1]["big"] == row_set(rows)
