"""`entail check` and `entail backup`, and what a server does with a directory that is locked or damaged."""

import signal
import subprocess

import pytest

from kit import BINARY, TIMEOUT_SECS, StartFailedError, wait_until

ROWS = [[1, "one"], [2, "två"], [3, "three"]]


def entail(*args, cwd=None):
    command = [BINARY, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECS, cwd=cwd, check=False)


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def damage(path, marker):
    data = bytearray(path.read_bytes())
    data[data.index(marker)] ^= 1
    path.write_bytes(data)


def items(server):
    with server.connect() as client:
        return sorted(client.rows("?shown(N, Name)"))


@pytest.fixture
def filled(start_server, tmp_path):
    """A running server with one row in its checkpoint and two in its log."""
    server = start_server({"storage.backup_dir": tmp_path / "backups"})
    with server.connect() as client:
        client.execute('+item(1, "one")\n+shown(N, Name) <- item(N, Name)')
        client.execute(".compact")
        client.execute('+item(2, "två")')
        client.execute('+item(3, "three")')
    return server


def test_check_reads_a_directory_and_changes_nothing(filled):
    filled.kill()
    before = contents(filled.data_dir)
    result = entail("check", cwd=filled.directory)
    assert result.returncode == 0, result.stderr
    assert "is intact: 1 graph(s) and 3 fact(s) at revision" in result.stdout
    assert contents(filled.data_dir) == before


def test_a_directory_in_use_is_refused_and_untouched(filled, make_server, tmp_path):
    before = contents(filled.data_dir)
    holder = f"{filled.data_dir} is in use by the process with pid {filled.process.pid}"
    for command in (["check"], ["backup", "create", "--to", tmp_path / "copy"]):
        result = entail(*command, "--data-dir", filled.data_dir)
        assert result.returncode == 1
        assert holder in result.stderr
    second = make_server()
    second.data_dir = filled.data_dir
    with pytest.raises(StartFailedError) as failure:
        second.start()
    assert holder in failure.value.log
    assert contents(filled.data_dir) == before
    assert not (tmp_path / "copy").exists()


def test_deleting_the_lock_file_lets_no_second_server_in(filled, make_server):
    (filled.data_dir / "LOCK").unlink()
    second = make_server()
    second.data_dir = filled.data_dir
    with pytest.raises(StartFailedError, match="is in use"):
        second.start()


def test_an_offline_backup_restores_and_never_overwrites(filled, make_server, tmp_path):
    filled.stop()
    backup = tmp_path / "my backups" / "first"
    restored = make_server()
    create = ["backup", "create", "--data-dir", filled.data_dir, "--to", backup]
    restore = ["backup", "restore", "--from", backup, "--data-dir", restored.data_dir]
    for command in (create, ["backup", "verify", "--from", backup], restore):
        result = entail(*command)
        assert result.returncode == 0, result.stderr
        assert "3 fact(s)" in result.stdout
    for command, target in ((create, backup), (restore, restored.data_dir)):
        before = contents(target)
        result = entail(*command)
        assert result.returncode == 1
        assert "exists already" in result.stderr
        assert contents(target) == before
    assert items(restored.start()) == ROWS


def test_a_backup_restores_into_an_empty_volume_and_not_among_other_files(filled, make_server):
    filled.stop()
    restored = make_server()
    (restored.data_dir / "lost+found").mkdir(parents=True)
    (restored.data_dir / ".notes").write_text("mine")
    restore = ["backup", "restore", "--from", filled.data_dir, "--data-dir", restored.data_dir]
    assert "is not empty" in entail(*restore).stderr
    assert sorted(path.name for path in restored.data_dir.iterdir()) == [".notes", "lost+found"]
    (restored.data_dir / ".notes").unlink()
    assert entail(*restore).returncode == 0
    assert items(restored.start()) == ROWS


def test_an_online_backup_holds_its_revision(filled, make_server, tmp_path):
    with filled.connect() as client:
        client.execute(".backup nightly")
        client.execute('+item(4, "too late")')
        wait_until(lambda: "complete" in client.messages(".backup status")[0], "the backup")
    restored = make_server()
    result = entail(
        "backup", "restore", "--from", tmp_path / "backups/nightly", "--data-dir", restored.data_dir
    )
    assert result.returncode == 0, result.stderr
    assert items(restored.start()) == ROWS


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(("marker", "kept"), [(b"ENTAILWL", 1), ("två".encode(), 1), (b"three", 2)])
def test_damage_to_the_log_stops_the_start_until_it_is_repaired(filled, how, marker, kept):
    filled.stop(how)
    [segment] = filled.data_dir.glob("*.wal")
    damage(segment, marker)
    damaged = segment.read_bytes()
    result = entail("check", "--data-dir", filled.data_dir)
    assert result.returncode == 1
    with pytest.raises(StartFailedError) as failure:
        filled.start()
    for said in (result.stderr, failure.value.log):
        assert f"{segment} at offset" in said and "entail check --repair" in said
    assert segment.read_bytes() == damaged

    result = entail("check", "--repair", "--data-dir", filled.data_dir)
    assert result.returncode == 0, result.stderr
    assert "DATA LOSS" in result.stderr and f"is repaired: 1 graph(s) and {kept} fact(s)" in result.stdout
    [saved] = filled.data_dir.glob("*.corrupt")
    assert b"hree" in saved.read_bytes()
    assert items(filled.start()) == ROWS[:kept]


def test_a_log_that_lost_its_end_after_a_shutdown_stops_the_start(filled):
    filled.stop()
    [segment] = filled.data_dir.glob("*.wal")
    segment.write_bytes(segment.read_bytes().partition(b"three")[0])
    with pytest.raises(StartFailedError, match="entail check --repair"):
        filled.start()


def test_repair_leaves_a_sound_directory_alone(filled):
    filled.kill()
    before = contents(filled.data_dir)
    assert "is intact" in entail("check", "--repair", "--data-dir", filled.data_dir).stdout
    assert contents(filled.data_dir) == before


@pytest.mark.parametrize("harm", [lambda path: path.unlink(), lambda path: damage(path, b"ENTAIL")])
def test_a_bad_checkpoint_stops_the_start_and_the_restore(filled, tmp_path, harm):
    filled.stop()
    harm(filled.data_dir / "checkpoint")
    with pytest.raises(StartFailedError) as failure:
        filled.start()
    assert str(filled.data_dir / "checkpoint") in failure.value.log
    assert entail("check", "--repair", "--data-dir", filled.data_dir).returncode == 1
    result = entail("backup", "restore", "--from", filled.data_dir, "--data-dir", tmp_path / "restored")
    assert result.returncode == 1
    assert not (tmp_path / "restored").exists()


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["backup"], 2, "Usage: entail backup <command>"),
        (["backup", "make"], 2, "unknown command 'backup make'"),
        (["backup", "create"], 2, "needs --to DIR"),
        (["backup", "restore", "--from="], 2, "needs --from DIR"),
        (["backup", "verify", "--from", "."], 1, "is not a data directory"),
        (["check", "--data-dir", "nowhere"], 1, "nowhere: No such file"),
        (["check", "--repair", "--data-dir", "nowhere"], 1, "nowhere: No such file"),
    ],
)
def test_mistakes_are_named_and_make_nothing(tmp_path, args, status, message):
    result = entail(*args, cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
