"""The orders, advisories, drive, refusal and maintenance examples, run as their READMEs say."""

import json
import random
import re
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from kit import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def command(shared_server, graph, tmp_path):
    credentials = tmp_path / "credentials.toml"
    credentials.write_text(f'api_key = "{shared_server.api_key}"\n')
    flags = ["--url", shared_server.url, "--credentials", str(credentials), "--graph", graph]
    return lambda name, *more: [sys.executable, "-m", f"examples.{name}.app", *flags, *map(str, more)]


def run(arguments):
    return subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True, check=True, timeout=60)


def shown_answer(name):
    return re.search(r"```text\n(.*?)```", (EXAMPLES / name / "README.md").read_text(), re.DOTALL)[1]


@pytest.mark.parametrize("name", ["orders", "advisories"])
def test_a_job_prints_what_its_readme_shows_and_may_run_again(command, name):
    first, second = run(command(name)), run(command(name))
    assert first.stderr + second.stderr == ""
    assert first.stdout.endswith(shown_answer(name))
    assert second.stdout.endswith(shown_answer(name))
    assert "  entered " in first.stdout


@pytest.mark.parametrize("seed", [1, 2])
def test_shuffled_and_repeated_webhooks_end_in_the_same_tasks(command, tmp_path, seed):
    lines = (EXAMPLES / "orders/events.jsonl").read_text().splitlines() * 2
    random.Random(seed).shuffle(lines)
    (tmp_path / "events").write_bytes(("\ufeff" + "\r\n".join(lines) + "\r\n\r\n").encode())
    outcome = run(command("orders", tmp_path / "events"))
    assert outcome.stderr == ""
    assert outcome.stdout.endswith(shown_answer("orders"))


def test_a_bad_webhook_is_named_and_the_rest_go_in(command, tmp_path):
    good = (EXAMPLES / "orders/events.jsonl").read_text()
    bad = json.loads(good.splitlines()[1]) | {"version": 9, "total": "free"}
    (tmp_path / "events").write_text(f"{json.dumps(bad)}\n{{\n[]\n{good}")
    outcome = run(command("orders", tmp_path / "events"))
    assert re.findall(r"^line (\d+) is skipped", outcome.stderr, re.MULTILINE) == ["1", "2", "3"]
    assert "column 'total' takes float, but got null" in outcome.stderr
    assert outcome.stdout.endswith(shown_answer("orders"))


def test_a_waived_alert_comes_back_and_a_removal_clears_all_below(command, client, tmp_path):
    run(command("advisories"))
    client.subscribe("wiki", '?alert("wiki", Id, _, _, _)')
    events = [
        {"type": "waive", "project": "wiki", "id": "DEMO-3", "days": 1e-6},
        {"type": "remove", "project": "shop", "package": "webkitchen"},
    ]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, events)))
    run(command("advisories", tmp_path / "events"))
    assert [row[1] for row in client.push("wiki")["inserted"]] == ["DEMO-3"]
    assert client.rows('?alert("shop", _, _, _, _)') == []


@pytest.fixture
def backend(command):
    with subprocess.Popen(
        command("drive", "--port", 0), cwd=ROOT, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0]
        finally:
            process.terminate()


def fetch(url, method="GET"):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, method=method), timeout=60) as response:
        return response.read().decode()


def test_a_page_follows_its_users_files_and_reads_no_others(backend, command, connect, client):
    script = re.search(r'src="(.*)"', fetch(f"{backend}/?user=bob"))[1]
    program = re.search(r'const program = "(.*)";', fetch(backend + script))[1]
    page = connect(api_key=json.loads(fetch(f"{backend}/session?user=bob", "POST"))["key"])
    names = [row[2] for row in page.rows(program, params={"user": "bob"})]
    assert sorted(names) == ["Handbook/welcome.pdf", "Travel/trains.pdf"]
    assert page.fails("?visible($user, F, N, M)", params={"user": "ann"})["code"] == "access_denied"
    assert page.fails("?file(F, D, N, M)")["code"] == "access_denied"
    with pytest.raises(urllib.error.HTTPError, match="403"):
        fetch(f"{backend}/session?user=nobody", "POST")

    def next_change():
        delta = page.push("files")
        return [row[2] for row in delta["retracted"]], [row[2] for row in delta["inserted"]]

    readme = (EXAMPLES / "drive/README.md").read_text()
    join, leave, rename, lend, suspend = re.findall(r"^\| `(.*?)` \|", readme, re.MULTILINE)
    salaries = ["Books/salaries.xlsx"]
    run(command("drive", "--run", join))
    assert next_change() == ([], salaries)
    client.execute(leave)
    assert next_change() == (salaries, [])
    client.execute(rename)
    assert next_change() == (["Travel/trains.pdf"], ["Travel/rail.pdf"])
    client.execute(lend)
    assert next_change() == ([], salaries)
    client.execute(lend.replace("5000", "1"))
    assert next_change() == (salaries, [])
    client.execute(suspend)
    assert next_change() == (["Handbook/welcome.pdf", "Travel/rail.pdf"], [])


@pytest.mark.parametrize("name", ["refusal", "maintenance"])
def test_an_agent_prints_what_its_readme_shows_and_may_run_again(command, name):
    for outcome in (run(command(name)), run(command(name))):
        assert (outcome.stdout, outcome.stderr) == (shown_answer(name), "")
