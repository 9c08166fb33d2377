"""The command line, and settings as a running server shows them."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from accounts import try_login

from kit import BINARY, TIMEOUT_SECS, StartFailedError


def run(directory, *args):
    return subprocess.run(
        [BINARY, *args], cwd=directory, capture_output=True, text=True, timeout=TIMEOUT_SECS, check=False
    )


def graph_of(server):
    with server.connect() as client:
        return client.hello["knowledge_graph"]


def test_help_and_version(tmp_path, shared_server):
    assert run(tmp_path, "--version").stdout == f"entail {shared_server.connect().hello['version']}\n"
    for args, words in [
        (["--help"], ["serve"]),
        (["serve", "-h"], ["--config", "--host", "--port", "--data-dir"]),
    ]:
        done = run(tmp_path, *args)
        assert (done.returncode, done.stderr) == (0, "")
        assert all(word in done.stdout for word in words)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "Usage: entail <command>"),
        (["srve"], "unknown command 'srve'"),
        (["--port", "1"], "a command comes before '--port'"),
        (["serve", "--prot=1"], "unknown flag '--prot'"),
        (["serve", "now"], "unexpected argument 'now'"),
        (["serve", "--port"], "--port needs a value"),
        (["serve", "--data-dir", "--port", "0"], "--data-dir needs a value"),
        (["serve", "--port=65536"], "--port: http.port must be a whole number from 0 to 65535"),
        (["serve", "--data-dir="], "--data-dir: storage.data_dir must be a text that is not blank"),
    ],
)
def test_usage_errors(tmp_path, args, message):
    done = run(tmp_path, *args)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert not list(tmp_path.iterdir())


def test_later_sources_win(make_server):
    server = make_server()

    def put(name, graph):
        text = f'\ufeff[storage]\r\ndefault_database = "{graph}"\r\ndata_dir = "loses_to_the_flag"\r\n'
        (server.directory / name).write_text(text)

    put("config.toml", "first")
    assert graph_of(server.start()) == "first"
    put("config.local.toml", "local")
    server.restart()
    assert graph_of(server) == "local"
    (server.directory / "empty.toml").write_text("")
    server.args = ["--config", "empty.toml"]
    server.restart()
    assert graph_of(server) == "default"
    for prefix in ("INPUTLAYER", "ENTAIL"):
        server.env[f"{prefix}_STORAGE__DEFAULT_KNOWLEDGE_GRAPH"] = prefix.lower()
        server.restart()
        assert graph_of(server) == prefix.lower()
    assert not (server.directory / "loses_to_the_flag").exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("[http]\nprot = 1", {}, "config.toml:2: unknown key http.prot"),
        ("[logging]\nlevel = 'loud'", {}, "config.toml:2: logging.level must be one of"),
        ("[replication]\nrole = 'follower'", {}, "must not run alone"),
        ("a." * 200_000 + "a = 1", {}, "config.toml:1: a line has at most 4096 dots"),
        ("a." * 4000 + "a = 1", {}, "config.toml:1: unknown section a"),
        ("a = " + "[" * 200_000, {}, "config.toml:1:"),
        ("#" * 2**20 + "\n", {}, "at most 1048576 bytes"),
        ("", {"args": ["--config", "missing.toml"]}, "missing.toml: No such file"),
        ("", {"env": {"INPUTLAYER_HTTP__CORS_ALLOW_ALL": "maybe"}}, "INPUTLAYER_HTTP__CORS_ALLOW_ALL: "),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_settings_stop_the_start_by_name(make_server, text, options, message):
    server = make_server(**options)
    (server.directory / "config.toml").write_text(text)
    with pytest.raises(StartFailedError, match=re.escape(message)) as failure:
        server.start()
    assert failure.value.status == 1
    assert not server.data_dir.exists()


@pytest.mark.parametrize(
    ("variable", "hint"),
    [
        ("ENTAIL_HTTP__TLS__CERTFILE", "http.tls.cert_file"),
        ("ENTAIL_HTTP__TLS_CERT_FILE", "http.tls.cert_file"),
        ("ENTAIL_HTTP_TLS_CERT_FILE", "http.tls.cert_file"),
        ("ENTAIL_TLS_CERT_FILE", "http.tls.cert_file"),
        ("ENTAIL_BACKUP_DIR", "storage.backup_dir"),
        ("ENTAIL_HTPP__TLS__CERT_FILE", "http.tls.cert_file"),
        ("ENTAIL_HTTP__TLS", "docs/configuration.md"),
        ("INPUTLAYER_HTTP__PROT", "docs/configuration.md"),
    ],
)
def test_variable_that_names_no_setting_stops_the_start(make_server, variable, hint):
    with pytest.raises(StartFailedError) as failure:
        make_server(env={variable: "SECRET"}).start()
    assert failure.value.status == 1
    assert f"{variable} names no setting" in failure.value.log and hint in failure.value.log
    assert "SECRET" not in failure.value.log


def test_password_of_a_cluster_url_leaves_the_process_list(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as nats:
        nats.settimeout(TIMEOUT_SECS)
        address = f"127.0.0.1:{nats.getsockname()[1]}"
        command = [BINARY, "serve", "--port=0", f"--cluster=nats://ann:SECRET@{address}"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
            try:
                peer, _ = nats.accept()
                with peer:
                    peer.sendall(b'INFO {"max_payload":1048576}\r\n')
                    assert b"SECRET" in peer.recv(4096)
                shown = Path(f"/proc/{process.pid}/cmdline").read_text()
            finally:
                process.kill()
            assert address in shown and "SECRET" not in shown + process.stderr.read().decode()


def test_ignored_keys_are_listed_once_and_switch_nothing_off(make_server):
    server = make_server({"engine.other": 1}, env={"ENTAIL_DATA_DIR": "a flag wins"})
    (server.directory / "config.toml").write_text(
        "storage.persistence.enable_wal = false\nhttp.auth.enabled = false\nreplication.role = 'standalone'\n"
        "[engine]\nmode = 'any'\nsizes = [1, 2]\n[engine.inner]\non = true"
    )
    [line] = [line for line in server.start().log.splitlines() if "enable_wal" in line]
    assert "http.auth.enabled" in line and line.count("engine") == 1
    assert server.open().request("execute", program="?a(X)")["type"] == "auth_error"
    server.connect().execute("+a(1)")
    server.kill()
    assert server.start().connect().rows("?a(X)") == [[1]]


def test_json_log_has_one_object_a_line_whatever_users_send(start_server):
    server = start_server({"logging.format": "json", "logging.level": "trace"})
    try_login(server, 'x"}\n{"level":"FORGED\x1b', "x")
    server.stop()
    events = [json.loads(line) for line in server.log.splitlines() if not line.startswith("Listening on ")]
    assert events
    assert all(list(event) == ["timestamp", "level", "message"] for event in events)
    assert "FORGED" not in {event["level"] for event in events}


def test_level_silences_lesser_events(start_server):
    assert " INFO " in start_server().log
    assert " INFO " not in start_server({"logging.level": "error"}).log
