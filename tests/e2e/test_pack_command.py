"""`entail pack`, and the packs that are built in."""

import json
from contextlib import closing

import pytest
from commandline import entail, environment
from packing import RULES, Registry, files_of, write_folder

from kit import ROOT
from kit.transcript import play_script

BUILT_IN = sorted(path.parent.name for path in ROOT.glob("packs/*/ontology.toml"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_pack_gives_its_golden_transcript(tmp_path, name):
    assert "gives its golden transcript" in entail("pack", "test", name, cwd=tmp_path).stdout


@pytest.mark.parametrize("name", BUILT_IN)
def test_subscribers_are_pushed_what_the_transcript_shows(server, name):
    server.connect().execute(f".ontology install {name}")
    fixtures = ROOT / "packs" / name / "fixtures"
    assert play_script(server, fixtures / "golden.iql") == (fixtures / "golden.iql.out").read_text()


def test_a_transcript_is_recorded_and_a_changed_rule_fails_it(tmp_path, shared_server):
    script = "\r\n\r\n".join(
        [".subscribe s ?big(X)", "// A note.", '+item("c", 10)', "?item(_, N:desc), limit(1)", "+item(1)"]
    )
    pack = write_folder(tmp_path, files_of() | {"shop/fixtures/golden.iql": script})
    where = {"cwd": tmp_path, "env": environment(shared_server)}
    assert "--record" in entail("pack", "test", "./shop", **where, status=1).stderr
    entail("pack", "test", "./shop", "--record", **where)
    recorded = (pack / "fixtures" / "golden.iql.out").read_text()
    assert 's + ["c"]\n' in recorded and '["c", 10]\n(1 of 3 rows)\n' in recorded and "\nerror " in recorded
    entail("pack", "test", ".", cwd=pack)
    (pack / "fixtures" / "golden.iql.out").write_text(recorded.replace("\n", " \t\r"))
    entail("pack", "test", ".", cwd=pack)
    (pack / "rules" / "main.iql").write_text(RULES.replace("N > 1", "N = 2"))
    message = entail("pack", "test", "./shop", **where, status=1).stderr
    assert "golden.iql.out:8" in message and 'expected: s + ["c"]' in message
    assert shared_server.connect().rows(".ontology list") == []


def test_what_is_built_can_be_served_searched_and_installed(tmp_path, start_server):
    write_folder(tmp_path, files_of())
    assert (
        entail("pack", "build", "shop", cwd=tmp_path).stdout
        == entail("pack", "build", "shop/", cwd=tmp_path).stdout
    )
    write_folder(tmp_path, files_of(RULES + "+more(1)"))
    assert "new version" in entail("pack", "build", "shop", cwd=tmp_path, status=1).stderr
    assert "lies in the pack" in entail("pack", "build", ".", cwd=tmp_path / "shop", status=1).stderr
    write_folder(tmp_path, files_of("?item(X)", "2"))
    assert "may not hold a query" in entail("pack", "build", "shop", cwd=tmp_path, status=1).stderr
    write_folder(tmp_path, files_of(version="2"))
    digest = entail("pack", "build", "shop", cwd=tmp_path).stdout.split()[-1]

    with closing(Registry()) as registry:
        registry.files = {path.name: path.read_bytes() for path in (tmp_path / "dist").iterdir()}
        env = environment(start_server({"packs.registry": registry.url}), ENTAIL_REGISTRY=registry.url)

        def pack(*words):
            return entail("pack", *words, cwd=tmp_path, env=env).stdout

        assert [row["name"] for row in json.loads(pack("search", "-f", "json"))] == [*BUILT_IN, "shop"]
        assert pack("search", "SHO", "hop", "-f", "csv").splitlines()[1:] == ['shop,2,registry,""']
        assert "installed shop@1 into fresh" in pack("install", "shop@1", "--kg", "fresh", "--create")
        assert "upgraded shop" in pack("upgrade", "shop", "--kg", "fresh")
        assert digest in pack("list", "--kg", "fresh")
        for flags, said in (([], "kept relation item"), (["--purge"], "dropped relation item")):
            pack("install", "shop", "--kg", "fresh")
            entail("query", '+item("mine", 1)', "--kg", "fresh", cwd=tmp_path, env=env)
            assert said in pack("remove", "shop", "--kg", "fresh", *flags)
        assert digest in pack("install", "dist/shop-2.tar.gz", "--kg", "fresh", "--create")
