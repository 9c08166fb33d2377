"""A real PostgreSQL server on loopback, run by an unprivileged user, and a small client of it."""

import contextlib
import ctypes
import functools
import json
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

from kit.client import Client
from kit.nats import lasting_port
from kit.waiting import TIMEOUT_SECS, wait_until

_FATAL_ERROR = 7
_SQLSTATE = ord("C")


def postgres_program(name: str) -> Path:
    """Of the newest version that Debian's packages have installed."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: int(path.parts[-3]))
    assert found, f"{name} is missing. Run scripts/install-packages test"
    return found[-1]


@functools.cache
def _libpq() -> ctypes.CDLL:
    library = ctypes.CDLL("libpq.so.5")
    pointer, text, number = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_int
    signatures: dict[str, list[Any]] = {
        "PQconnectdb": [pointer, text],
        "PQstatus": [number, pointer],
        "PQerrorMessage": [text, pointer],
        "PQfinish": [None, pointer],
        "PQexec": [pointer, pointer, text],
        "PQresultStatus": [number, pointer],
        "PQresultErrorField": [text, pointer, number],
        "PQntuples": [number, pointer],
        "PQgetvalue": [text, pointer, number, number],
        "PQclear": [None, pointer],
    }
    for name, (result, *arguments) in signatures.items():
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


class SqlError(Exception):
    def __init__(self, message: bytes, state: bytes | None = None) -> None:
        super().__init__(message.decode(errors="replace"))
        self.state = (state or b"").decode()


class Sql:
    """One connection, for one thread at a time."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._connection = _libpq().PQconnectdb(f"{url}?options=-cclient_min_messages%3Derror".encode())
        if _libpq().PQstatus(self._connection) != 0:
            error = SqlError(_libpq().PQerrorMessage(self._connection))
            self.close()
            raise error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        _libpq().PQfinish(self._connection)
        self._connection = None

    def run(self, statements: str) -> str:
        """Gives the first cell of the last statement's answer, or nothing."""
        libpq = _libpq()
        result = libpq.PQexec(self._connection, statements.encode())
        try:
            if libpq.PQresultStatus(result) == _FATAL_ERROR:
                raise SqlError(
                    libpq.PQerrorMessage(self._connection), libpq.PQresultErrorField(result, _SQLSTATE)
                )
            return str(libpq.PQgetvalue(result, 0, 0).decode()) if libpq.PQntuples(result) else ""
        finally:
            libpq.PQclear(result)

    def rows(self, query: str) -> list[list[Any]]:
        """With the values that they have in JSON."""
        text = self.run(f"SELECT coalesce(json_agg(answer), '[]') FROM ({query}) answer")
        return list(json.loads(text, object_pairs_hook=lambda pairs: [value for _, value in pairs]))

    def position(self) -> str:
        return self.run("SELECT pg_current_wal_lsn()")


class Postgres:
    """It has a directory of its own, since the user that runs it may not be able to enter the caller's.

    `settings` override those that make it quick for tests.
    """

    password = "pg-test-secret"

    def __init__(self, **settings: object) -> None:
        self.directory = Path(tempfile.mkdtemp(prefix="entail-postgres-"))
        self.data = self.directory / "data"
        self.port = lasting_port()
        self.settings = {"wal_level": "logical", "fsync": "off", "shared_buffers": "32MB"} | settings
        self.process: subprocess.Popen[bytes] | None = None
        self._as_user: dict[str, Any] = {"cwd": self.directory, "stdin": subprocess.DEVNULL}
        if os.getuid() == 0:  # It refuses to run as root.
            user = pwd.getpwnam("nobody")
            self._as_user |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
            os.chown(self.directory, user.pw_uid, user.pw_gid)

    def __enter__(self) -> Self:
        try:
            (self.directory / "password").write_text(self.password)
            (self.directory / "password").chmod(0o644)
            options = "--username=postgres --pwfile=password --auth=md5 --encoding=UTF8 --locale=C --no-sync"
            self.run_program("initdb", *options.split(), "data")
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory)

    def run_program(self, name: str, *arguments: str) -> None:
        command = [str(postgres_program(name)), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, **self._as_user)
        assert done.returncode == 0, done.stderr

    def url(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"postgres://{user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def connect(self, database: str = "postgres") -> Sql:
        return Sql(self.url(database))

    def start(self) -> None:
        settings = self.settings | {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
        }
        command = [str(postgres_program("postgres")), "-D", str(self.data)]
        command += [f"--{name}={value}" for name, value in settings.items()]
        log = self.directory / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, stdout=output, stderr=output, start_new_session=True, **self._as_user
            )

        def is_up() -> bool:
            assert self.process and self.process.poll() is None, log.read_text()[-2000:]
            with contextlib.suppress(SqlError), self.connect():
                return True
            return False

        wait_until(is_up, "Postgres to start")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        """SIGINT is a clean stop. After SIGQUIT, it recovers as from a crash."""
        if self.process is not None:
            self.process.send_signal(how)
            self.process.wait(TIMEOUT_SECS)
        self.process = None

    def restart(self, how: signal.Signals = signal.SIGINT) -> None:
        self.stop(how)
        self.start()

    def make_standby(self) -> None:
        """Takes a base backup, which has no slots."""
        self.run_program("pg_basebackup", "-d", self.url(), "-D", "standby", "--checkpoint=fast", "--no-sync")
        (self.directory / "standby" / "standby.signal").touch()

    def fail_over(self) -> None:
        """Promotes what make_standby copied. All that was written since is lost."""
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.data)
        (self.directory / "standby").rename(self.data)
        self.start()
        with self.connect() as sql:
            sql.run("SELECT pg_promote(false)")
            wait_until(lambda: sql.run("SELECT pg_is_in_recovery()") == "f", "the promotion")


def source_of(client: Client, name: str = "app") -> dict[str, Any]:
    """Its row of `.source list`."""
    reply = client.execute(".source list")
    return next(dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"] if row[0] == name)


def lose_slots(sql: Sql) -> None:
    """Drops the slots of the connection's database, whoever reads them."""
    slots = "FROM pg_replication_slots WHERE database = current_database()"

    def are_dropped() -> bool:
        with contextlib.suppress(SqlError):
            sql.run(f"SELECT pg_terminate_backend(active_pid) {slots}")
            sql.run(f"SELECT pg_drop_replication_slot(slot_name) {slots}")
            return True
        return False

    wait_until(are_dropped, "the slots to be free")
