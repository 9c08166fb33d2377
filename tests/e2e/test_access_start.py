"""The data directory's lock, the first start, and what survives a restart."""

import hashlib
import re
import signal
import stat
import tomllib

import pytest
from accounts import denial, listed_keys, make_key, make_user, try_key, try_login

from kit import StartFailedError

NO_SECRETS = {"ENTAIL_ADMIN_PASSWORD": None, "ENTAIL_BOOTSTRAP_API_KEY": None}


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def credentials(server):
    return tomllib.loads((server.data_dir / "credentials.toml").read_text())


def test_second_server_is_refused_and_changes_nothing(server, make_server):
    server.connect().execute("+kept(1)")
    before = contents(server.data_dir)
    second = make_server()
    second.data_dir = server.data_dir
    with pytest.raises(StartFailedError) as failure:
        second.start()
    assert failure.value.status == 1
    assert str(server.data_dir) in failure.value.log
    assert re.search(rf"\b{server.process.pid}\b", failure.value.log)
    assert contents(server.data_dir) == before
    assert int((server.data_dir / "LOCK").read_text()) == server.process.pid

    server.kill()
    assert second.start().connect().rows("?kept(X)") == [[1]]


def test_generated_secrets_go_to_a_private_file_and_nowhere_else(start_server):
    server = start_server({"logging.level": "trace"}, env=NO_SECRETS | {"ENTAIL_ADMIN_PASSWORD": "  "})
    path = server.data_dir / "credentials.toml"
    secrets = credentials(server)
    assert sorted(secrets) == ["admin_password", "api_key"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert str(path) in server.log

    assert server.connect(login=("admin", secrets["admin_password"])).hello["role"] == "admin"
    admin = server.connect(api_key=secrets["api_key"])
    assert admin.rows(".user list") == [["admin", "admin"]]
    assert [(key["label"], key["owner"]) for key in listed_keys(admin).values()] == [("bootstrap", "admin")]
    server.kill()

    stored = b"".join(data for name, data in contents(server.data_dir).items() if name != path)
    assert b"$argon2id$" in stored
    assert hashlib.sha256(secrets["api_key"].encode()).hexdigest().encode() in stored
    for secret in secrets.values():
        assert re.fullmatch("[0-9a-f]{64}", secret)
        assert secret not in server.log
        assert secret.encode() not in stored


def test_given_secrets_are_not_written_down(start_server):
    assert not (start_server().data_dir / "credentials.toml").exists()
    assert list(credentials(start_server(env={"ENTAIL_BOOTSTRAP_API_KEY": None}))) == ["api_key"]


@pytest.mark.parametrize("first", range(4))
def test_password_comes_from_the_first_source_that_has_one(make_server, tmp_path, first):
    variables = [
        "ENTAIL_ADMIN_PASSWORD",
        "INPUTLAYER_ADMIN_PASSWORD",
        "ENTAIL_HTTP__AUTH__BOOTSTRAP_ADMIN_PASSWORD",
    ]
    passwords = [*(f"password-from-{name}" for name in variables), 'in a "file" \\ é\tpassword']
    path = tmp_path / "secrets.toml"
    path.write_text(f"\ufeffadmin_password = '{passwords[3]}'\r\n")
    given = dict(zip(variables[first:], passwords[first:], strict=False))
    server = make_server({"http.auth.credentials_file": path}, env=NO_SECRETS | given).start()

    server.connect(login=("admin", passwords[first]))
    saved = tomllib.loads(path.read_text())
    server.connect(api_key=saved["api_key"])
    assert saved.get("admin_password") == (passwords[3] if first == 3 else None)


def test_key_may_come_from_the_file(make_server):
    server = make_server(env=NO_SECRETS)
    server.data_dir.mkdir()
    (server.data_dir / "credentials.toml").write_text('api_key = "a-key-of-our-own"')
    server.start().connect(api_key="a-key-of-our-own")
    assert credentials(server)["api_key"] == "a-key-of-our-own"


@pytest.mark.parametrize(
    ("variable", "source"),
    [
        ("ENTAIL_ADMIN_PASSWORD", "ENTAIL_ADMIN_PASSWORD"),
        ("INPUTLAYER_BOOTSTRAP_API_KEY", "INPUTLAYER_BOOTSTRAP_API_KEY"),
        ("ENTAIL_HTTP__AUTH__BOOTSTRAP_ADMIN_PASSWORD", "http.auth.bootstrap_admin_password"),
    ],
)
def test_short_secret_stops_a_first_start_and_later_only_warns(make_server, variable, source):
    server = make_server(env=NO_SECRETS | {variable: "é" * 11})
    with pytest.raises(StartFailedError) as failure:
        server.start()
    assert source in failure.value.log
    assert "12 characters" in failure.value.log
    assert "éé" not in failure.value.log

    server.env[variable] = "é" * 12
    server.start().stop()
    server.env[variable] = "é" * 11
    assert re.search(f"WARN.*{source}.*12 characters", server.start().log)


def test_unwritable_credentials_file_stops_the_start_before_anything_is_issued(make_server, tmp_path):
    path = tmp_path / "missing" / "secrets.toml"
    server = make_server({"http.auth.credentials_file": path}, env=NO_SECRETS)
    with pytest.raises(StartFailedError, match=re.escape(str(path))):
        server.start()
    path.parent.mkdir()
    server.start().connect(api_key=tomllib.loads(path.read_text())["api_key"])


def test_bootstrap_key_is_issued_once_and_later_secrets_are_ignored(server):
    server.connect(login=("admin", server.password)).execute(".apikey revoke bootstrap")
    server.env["ENTAIL_ADMIN_PASSWORD"] = "another-long-password"
    server.close_clients()
    server.restart()
    assert try_key(server, server.api_key)["type"] == "auth_error"
    assert listed_keys(server.connect(login=("admin", server.password))) == {}


@pytest.mark.parametrize("how", ["kill", "stop", "checkpoint"])
def test_every_change_survives_a_restart(server, how):
    admin = server.connect()
    for graph in ("gone", "shop"):
        admin.execute(f".kg create {graph}")
    ann, _ = make_user(admin, grant="viewer")
    bob = make_user(admin, grant="owner")
    _, scoped = make_key(admin, "9d role writer on shop relations b, a")
    dead = [make_key(admin), make_key(admin), make_key(admin, "role viewer on gone")]
    for command in (
        f".user password {ann} now-changed",
        f".user role {ann} editor",
        f".kg acl grant gone {ann} owner",
        f".kg acl grant shop {ann} owner",
        f".kg acl grant shop {ann} decider relations vote",
        f".kg acl revoke default {ann}",
        f".user drop {bob[0]}",
        f".apikey revoke {dead[0][0]}",
        f".apikey expire {dead[1][0]} 0s",
        ".kg drop gone",
        ".kg create gone",
    ):
        admin.execute(command)

    def state(client):
        keys = [key | {"last_used_at": None} for key in listed_keys(client).values()]
        lists = [client.rows(f".kg acl list {graph}") for graph in ("default", "shop", "gone")]
        return client.rows(".user list"), keys, lists

    before = state(admin)
    if how == "checkpoint":
        admin.execute(".compact")
    server.close_clients()
    server.restart(signal.SIGTERM if how == "stop" else signal.SIGKILL)

    assert state(server.connect()) == before
    voter = server.connect("shop", login=(ann, "now-changed"))
    assert voter.hello["role"] == "editor"
    voter.execute("+vote(1)")
    assert "'a'" in denial(voter, "+a(1)")
    writer = server.connect("shop", api_key=scoped)
    writer.execute("+a(1)")
    assert "'vote'" in denial(writer, "+vote(2)")
    assert try_login(server, *bob)["message"] == "Invalid credentials"
    assert [try_key(server, key)["type"] for _, key in dead] == ["auth_error"] * 3


def test_last_use_of_a_key_is_saved_at_shutdown(server):
    label, key = make_key(server.connect())
    server.connect(api_key=key)
    used_at = listed_keys(server.connect())[label]["last_used_at"]
    assert used_at is not None
    server.close_clients()
    server.restart()
    assert listed_keys(server.connect())[label]["last_used_at"] == used_at


def test_limits_on_users_data_do_not_bind_the_registry(start_server):
    tight = ["max_result_rows", "max_graph_memory_bytes", "max_query_memory_bytes", "max_insert_tuples"]
    server = start_server()
    keys = [make_key(server.connect())[1] for _ in range(3)]
    server.config = {f"storage.performance.{name}": 1 for name in tight}
    server.close_clients()
    server.restart()
    keys.append(make_key(server.connect())[1])
    assert [try_key(server, key)["type"] for key in keys] == ["authenticated"] * 4
