"""`entail run`, `query` and `watch`, and where they run."""

import csv
import gzip
import io
import json
import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from commandline import SLOW_QUERY, SLOW_RULES, entail, environment, is_busy
from test_websocket import certificate  # noqa: F401

from kit import BINARY, ROOT, TIMEOUT_SECS, wait_until


@pytest.fixture
def local(tmp_path):
    return partial(entail, cwd=tmp_path)


@pytest.fixture
def remote(local, shared_server, graph):
    """On the test's graph, which `client` is on too."""
    return lambda command, *arguments, **options: local(
        command, "--kg", graph, *arguments, env=environment(shared_server), **options
    )


@contextmanager
def running(*arguments, env):
    pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        [BINARY, *arguments], env=env, stdin=subprocess.DEVNULL, text=True, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def without_revisions(text):
    return re.sub(r'(?<=insert,)\d+|(?<=retract,)\d+|(?<="revision":)\d+', "R", text)


def test_the_manual_s_commands_print_what_it_shows(tmp_path):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/cli.md").read_text(), re.S)
    examples = re.findall(r"^\$ (.*\n(?:> .*\n)*)((?:[^$].*\n)*)", "".join(blocks), re.M)
    assert len(examples) > 4
    env = environment()
    env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
    for command, shown in examples:
        script = ["bash", "-c", "exec 2>&1\n" + command.replace("\n> ", "\n")]
        done = subprocess.run(script, cwd=tmp_path, env=env, input="", capture_output=True, text=True)
        assert without_revisions(done.stdout) == without_revisions(shown), command


def test_help_has_every_command_of_the_language(local):
    forms = set(re.findall(r'^    \{\{"(\w+)"', (ROOT / "src/lang/parse_command.c").read_text(), re.M))
    assert "kg" in forms
    for name in forms - {"agent"}:
        assert f"  .{name}" in local("run", stdin=f".help {name}").stdout


def test_formats_carry_values_exactly(remote):
    texts = ['a,"b"\nc', "=1+1", "", "日本"]
    for number, text in enumerate(texts):
        remote("query", "+t($n, $text, 9007199254740993, 1.0, null)", f"-p=n={number}", "-p", f"text={text}")
    query = partial(remote, "query", "?t(N:asc, Text, Big, Real, None)")
    objects = [{"N": n, "Text": t, "Big": 2**53 + 1, "Real": 1.0, "None": None} for n, t in enumerate(texts)]
    assert json.loads(query("--format", "json").stdout) == objects
    assert [json.loads(line) for line in query("--format", "jsonl").stdout.splitlines()] == objects

    def cells(*flags):
        return [row["Text"] for row in csv.DictReader(io.StringIO(query("--format", "csv", *flags).stdout))]

    assert cells("--raw-cells") == texts
    assert cells()[1] == "'=1+1"
    assert "\x1b" not in query().stdout


@pytest.mark.parametrize(
    ("flag", "text", "value"),
    [
        ("--param", "12", 12),
        ("--param", "-2.5", -2.5),
        ("--param", "007", "007"),
        ("--param", '"12"', "12"),
        ("--param", "true", True),
        ("--param", "null", None),
        ("--param", "[1, 0.5]", [1, 0.5]),
        ("--param", "[draft]", "[draft]"),
        ("--param", '{"int":1}', '{"int":1}'),
        ("--param", '") \n-t("a=b', '") \n-t("a=b'),
        ("--param-text", "12", "12"),
    ],
)
def test_a_parameter_is_a_value_and_never_syntax(local, flag, text, value):
    script = '+other("$v") // $v\n+t($v)\n?t(V)'
    assert json.loads(local("run", "-f", "json", flag, f"v={text}", stdin=script).stdout) == [{"V": value}]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "-p", "v"], "NAME=VALUE"),
        (["run", "-p", "v=1", "-p", "v=2"], "twice"),
        (["run", "-p", "v=1"], "$v is given, but not used"),
        (["run", "-p", "v=" + "9" * 39], "--param-text"),
        (["run", "--format", "xml"], "jsonl"),
        (["run", "--mem"], "unknown flag '--mem'"),
        (["run", "-qx"], "unknown flag '-qx'"),
        (["query", "-hosts"], "unknown flag '-hosts'"),
        (["run", "--quiet=1"], "--quiet takes no value"),
        (["run", "-qf"], "needs a value"),
        (["run", "--kg", "--quiet"], "--kg needs a value"),
        (["query", "?a(X)", "--", "--quiet"], "unexpected argument '--quiet'"),
        (["run", "--limit", "-1"], "whole number"),
        (["run", "--url", "ftp://127.0.0.1"], "is not a URL"),
        (["run", "--url", "ws://127.0.0.1:1", "--data-dir", "d"], "not both"),
        (["query", "?a(X)"], "say where the data is"),
        (["watch"], "QUERY"),
    ],
)
def test_a_wrong_call_exits_with_2(local, arguments, words):
    assert words in local(*arguments, status=2).stderr


def test_a_script_is_checked_whole_and_stops_at_its_first_failure(remote, client, tmp_path):
    (tmp_path / "good.iql").write_text("+n(x: int)\n+n(1)\n")
    (tmp_path / "typo.iql").write_text("// A note.\n\n+m(X) <-\n   n(X), X == 1\n")
    (tmp_path / "wrong.iql").write_text('+n(2)\n+n("three")\n+n(4)\n')
    done = remote("run", "good.iql", "typo.iql", "missing.iql", status=1)
    assert done.stderr.splitlines() == [
        "typo.iql:4:12: error: Equality is written '=', not '=='",
        "   n(X), X == 1",
        "           ^",
        "error: missing.iql: cannot open it: No such file or directory",
    ]
    assert remote("run", "--transaction", "good.iql", "wrong.iql", status=1).stderr.startswith("wrong.iql:2:")
    assert client.rows("?n(X)") == []
    assert remote("run", "good.iql", "wrong.iql", status=1).stderr.startswith("wrong.iql:2:")
    assert client.rows("?n(X:asc)") == [[1], [2]]
    remote("run", "--keep-going", "typo.iql", "wrong.iql", status=1)
    assert client.rows("?n(X:asc)") == [[1], [2], [4]]


@pytest.mark.parametrize("flags", [[], ["--keep-going"]])
@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("+n(1)\n.whatif ?n(X)", 0),
        (".load one.iql\n.whatif ?n(X)", 0),
        (".begin\n  +n(1)\n  .whatif ?n(X)\n?n(X)", 0),
        (".begin\n+n(1)\n.rollback", 0),
        (".begin\n+n(1)\n.quit\n.commit", 0),
        ("+n(1)\n.whatif ?n(X)\n?n(X)", 1),
        (".begin\n+n(1)", 1),
        (".begin now\n+n(1)\n.commit", 1),
        (".begin\n+n(1)\n+n(1, 2)\n.commit", 1),
        (".begin\n+n(1)\n.load missing.iql\n.commit", 1),
        (".begin\n.load trial.iql\n+n(1)\n.commit", 1),
        (".import n one.csv\n.whatif ?n(X)", 1),
        (".load loop.iql", 1),
    ],
)
def test_a_trial_or_a_broken_transaction_commits_nothing(remote, client, tmp_path, flags, script, status):
    (tmp_path / "one.iql").write_text("+n(1)")
    (tmp_path / "one.csv").write_text("x\n1\n")
    (tmp_path / "trial.iql").write_text("+n(2)\n.whatif ?n(X)")
    (tmp_path / "loop.iql").write_text(".load loop.iql\n" * 5)
    remote("run", *flags, stdin=script, status=status)
    assert client.rows("?n(X)") == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
    ],
)
def test_scripts_as_people_save_them(local, tmp_path, save):
    (tmp_path / "a.iql").write_bytes(save('.begin\n+city("Köln")\n.commit\n?city(\n  Name)\n'))
    assert local("run", "a.iql", "-f", "csv").stdout == "Name\nKöln\n"


@pytest.mark.parametrize(
    "flags", [["-qkfcsv", "-pv=1"], ["-kqf", "csv", "-p=v=1"], ["-q", "-f=csv", "-qp", "v=1"]]
)
def test_short_flags_combine(local, flags):
    done = local("run", "-", "--memory", *flags, stdin="+n($v)\n?n(X)")
    assert (done.stdout, done.stderr) == ("X\n1\n", "")


@pytest.mark.parametrize("program", ["-pair(1, 2)", "-pair (1, 2)", "-pair[(1, 2)]"])
def test_a_delete_is_not_taken_for_flags(remote, client, program):
    client.execute("+pair(1, 2)")
    remote("query", program, "-q")
    assert client.rows("?pair(A, B)") == []


def test_the_encoding_of_a_script_is_not_guessed(local, tmp_path):
    (tmp_path / "a.iql").write_bytes('+by("Dvořák")\n?by(Name)'.encode("cp1250"))
    assert "--encoding" in local("run", "a.iql", status=1).stderr
    assert local("run", "a.iql", "-f", "csv", "--encoding", "windows-1250").stdout == "Name\nDvořák\n"


def test_only_rows_go_to_standard_output_in_the_formats_for_programs(local):
    done = local("run", "-f", "jsonl", stdin='+log("message")\n?log("message")\n.why ?log(M)')
    plain, proved = map(json.loads, done.stdout.splitlines())
    assert plain == {"message": "message"}
    assert proved["proof"]["nodes"]["n0"]["kind"] == "fact"
    assert "Inserted 1" in done.stderr and "in memory" in done.stderr
    assert local("run", "--quiet", stdin="+a(1)\n?a(X)\n.kg").stdout.splitlines()[:3] == [" X", "───", " 1"]


def test_an_answer_that_the_server_cut_is_a_failure(local, start_server):
    env = environment(start_server({"storage.performance.max_result_rows": 3}))
    local("query", SLOW_RULES, env=env)
    for program in ["?n(X)", "?n(X), limit(5)", ".rel n"]:
        assert "only 3 of 10 rows" in local("query", program, env=env, status=1).stderr
    for program in ["?n(X), limit(3)", "?n(X), limit(5, 8)", ".why ?n(X), limit(2)"]:
        assert local("query", program, env=env).stderr == ""


def test_a_directory_keeps_its_data_and_leads_to_its_server(local, make_server):
    server = make_server(env={"ENTAIL_BOOTSTRAP_API_KEY": None})
    local("run", "--data-dir", server.data_dir, stdin="+n(1)")
    server.start()
    assert (
        local("query", "--data-dir", server.data_dir, "-f", "csv", stdin="+n(2)\n?n(X:asc)").stdout
        == "X\n1\n2\n"
    )
    assert "(2 rows)" in entail("query", "?n(X)", cwd=server.directory).stdout


@pytest.mark.parametrize("command", ["run", "shell"])
def test_memory_is_not_used_by_mistake_beside_a_server(local, make_server, command):
    server = make_server(env={"ENTAIL_BOOTSTRAP_API_KEY": None})
    server.start()
    beside = partial(entail, command, cwd=server.directory, stdin="+n(1)")
    assert "--data-dir ./data" in beside(status=2).stderr
    assert "Inserted 1" in beside("--memory").stdout
    assert "(0 rows)" in entail("query", "?n(X)", cwd=server.directory).stdout
    elsewhere = environment(ENTAIL_STORAGE__DATA_DIR=server.data_dir)
    assert f"--data-dir {server.data_dir}" in local(command, env=elsewhere, status=2).stderr
    assert "--url" in local(command, env=environment(INPUTLAYER_API_KEY="k"), status=2).stderr
    server.kill()
    assert "--memory" in beside(status=2).stderr


def test_secrets_do_not_show_in_the_process_list(shared_server, graph):
    key, env = shared_server.api_key, environment()
    flags = ["--url", f"{shared_server.url}?t=secret", "--kg", graph, "-f", "json", "--api-key", key]
    flags += ["-p", "a=secret", "--param-text=b=secret"]
    with running("watch", '?n($a, $b), "x" != ".user secret"', *flags, env=env) as watch:
        assert json.loads(watch.stdout.readline())["inserted"] == []
        shown = Path(f"/proc/{watch.pid}/cmdline").read_text()
    assert graph in shown and key not in shown and "secret" not in shown


def test_secrets_can_come_from_files_and_variables(local, shared_server, tmp_path):
    (tmp_path / "key").write_text(shared_server.api_key + "\r\n")
    local("query", ".kg", "--url", shared_server.url, "--api-key-file", "key")
    env, script = environment(WORD="12"), "+w($w)\n?w(W)"
    assert (
        local("run", "-f", "jsonl", "--param-env", "w=WORD", env=env, stdin=script).stdout == '{"W":"12"}\n'
    )
    url = shared_server.url.replace("://", "://admin:secret@")
    refusal = local("query", ".kg", "--url", url, status=2).stderr
    assert "ENTAIL_API_KEY" in refusal and "secret" not in refusal


def test_the_first_url_that_answers_is_used_and_the_peer_s_flags_are_taken(local, shared_server, tmp_path):
    (tmp_path / "a.iql").write_text(".kg")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        dead, live = f"ws://127.0.0.1:{unused.getsockname()[1]}/ws", f"http://127.0.0.1:{shared_server.port}"
        flags = ["--api-key", shared_server.api_key, "--script", "a.iql", "--limit", "5", "--timeout", "120"]
        assert "default" in local("shell", "--server", f"{dead},{live}", *flags).stdout
        assert f"cannot connect to {dead}" in local("run", "--url", dead, *flags, status=3).stderr
    assert "cannot log in" in local("run", "--url", live, "--api-key", "wrong", status=3).stderr


def test_tls_is_verified(local, start_server, certificate):  # noqa: F811
    server = start_server(certificate)
    query, trust = partial(local, "query", ".kg", env=environment(server)), certificate["http.tls.cert_file"]
    assert "certificate" in query(status=3).stderr
    query("--ca-file", trust)
    query("--ca-file", trust, "--url", f"127.0.0.1:{server.port}")
    assert "no TLS" in query("--ca-file", trust, "--url", f"ws://127.0.0.1:{server.port}", status=2).stderr
    assert (
        "mismatch" in query("--ca-file", trust, "--url", f"https://localhost:{server.port}", status=3).stderr
    )


def test_a_request_stops_at_its_timeout_or_an_interrupt(local, server):
    admin, env = server.connect(), environment(server)
    admin.execute(SLOW_RULES)
    assert "deadline" in local("query", SLOW_QUERY, "--timeout", "0.05", env=env, status=1).stderr.lower()
    with running("query", SLOW_QUERY, env=env) as process:
        wait_until(lambda: is_busy(admin), "the query")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECS) == 130


WATCHED = {
    "table": ' K │ N\n───┼───\n a │ 1\n(1 row)\n- ("a", 1)\n+ ("a", 2)\n',
    "csv": "change,revision,K,N\ninsert,R,a,1\nretract,R,a,1\ninsert,R,a,2\n",
    "jsonl": "".join(
        f'{{"change":"{change}","revision":R,"K":"a","N":{n}}}\n'
        for change, n in [("insert", 1), ("retract", 1), ("insert", 2)]
    ),
    "json": '{"revision":R,"columns":["K","N"],"retracted":[],"inserted":[["a",1]]}\n'
    '{"revision":R,"columns":["K","N"],"retracted":[["a",1]],"inserted":[["a",2]]}\n',
}


@pytest.mark.parametrize("form", WATCHED)
def test_watch_writes_the_answer_and_then_its_changes(shared_server, graph, client, form):
    client.execute('+s[("a", 1), ("b", 9)]')
    flags = ["--kg", graph, "-f", form, "-p", "most=5", "--count", "1"]
    with running("watch", "?s(K, N), N < $most", *flags, env=environment(shared_server)) as watch:
        first = watch.stdout.readline()
        client.execute('-s("a", 1)\n+s("a", 2)')
        assert without_revisions(first + watch.stdout.read()) == WATCHED[form]
        assert watch.wait(TIMEOUT_SECS) == 0


def test_watch_takes_a_delta_in_chunks_and_ends_when_its_reader_does(shared_server, graph, client):
    client.execute(SLOW_RULES)
    flags = ["--kg", graph, "-f", "json"]
    with running("watch", "?go(T), n(A), n(B), n(C)", *flags, env=environment(shared_server)) as watch:
        assert json.loads(watch.stdout.readline())["inserted"] == []
        client.execute(f'+go("{"x" * 2000}")')
        delta = json.loads(watch.stdout.readline())
        assert (len(delta["inserted"]), delta["retracted"]) == (1000, [])
        watch.stdout.close()
        client.execute('+go("y")')
        assert watch.wait(TIMEOUT_SECS) == 1
        assert "error" not in watch.stderr.read()


def test_watch_goes_on_at_another_url_with_only_the_difference(start_server):
    first, second = start_server(), start_server()
    first.connect().execute("+n[(1), (2)]")
    second.connect().execute("+n[(2), (3)]")
    env = environment(first, ENTAIL_URL=f"{first.url},{second.url}")
    with running("watch", "?n(X)", "-f", "json", "--retry", "1", env=env) as watch:
        assert json.loads(watch.stdout.readline())["inserted"] == [[1], [2]]
        first.kill()
        delta = json.loads(watch.stdout.readline())
        assert (delta["retracted"], delta["inserted"]) == ([[1]], [[3]])
        second.connect().execute("-n(3)")
        assert json.loads(watch.stdout.readline())["retracted"] == [[3]]
        second.stop()
        assert watch.wait(TIMEOUT_SECS) == 3


def test_a_restricted_keys_patterns_take_parameters(remote, graph):
    made = remote("query", "-p", "who=ann", f".apikey create {graph} on {graph} reads mail($who, _)")
    assert made.returncode == 0, made.stderr


@pytest.mark.parametrize("command", [["query", "?a(X)"], ["watch", "?a(X)"], ["export", "?a(X)"], ["dump"]])
def test_a_read_makes_no_data_directory(local, tmp_path, command):
    assert "no directory 'typo'" in local(*command, "--data-dir", "typo", status=2).stderr
    assert not (tmp_path / "typo").exists()


def test_a_write_makes_no_directory_that_is_one_slip_from_a_database(local, tmp_path):
    local("query", "--data-dir", "data", "+a(1)")
    for command, name in [("query", "dat"), ("run", "daat/"), ("query", tmp_path / "datas")]:
        assert "/data'?" in local(command, "--data-dir", name, stdin="+a(2)", status=2).stderr
        assert not (tmp_path / name).exists()
    (tmp_path / "dat").mkdir()
    for name in ["dat", "data2", "other"]:
        local("query", "--data-dir", name, "+a(2)")


@pytest.mark.parametrize("word", ["require", "insert"])
def test_help_knows_the_statements_that_start_with_a_word(local, word):
    assert local("run", stdin=f".help {word}").stdout.split()[0] == word
