"""The script behind `make run`, started as a terminal starts it: in a process group that Ctrl-C signals."""

import os
import re
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress

from kit import BINARY, ROOT, TIMEOUT_SECS, Client, wait_until

ROWS = [
    ("entered", "api"),
    ("entered", "cache"),
    ("entered", "shop"),
    ("left", "api"),
    ("left", "shop"),
    ("left", "cache"),
]


@contextmanager
def running(directory, port=0):
    output = directory / "output"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ENTAIL_")}
    with output.open("w") as sink:
        process = subprocess.Popen(
            [ROOT / "scripts/run-quickstart", BINARY.parent, str(port), "my data"],
            cwd=directory,
            env=environment,
            stdout=sink,
            stderr=sink,
            start_new_session=True,
        )
    try:
        yield process, output.read_text
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_it_plays_the_example_keeps_serving_and_stops_cleanly_twice_over(tmp_path):
    for run in (1, 2):
        with running(tmp_path) as (process, output):
            url = wait_until(lambda: re.search(r"Still serving on (\S+),", output()), "the example's end")[1]
            assert re.findall(r'(entered|left) +\["(\w+)"\]', output()) == ROWS
            assert "did not finish" not in output()
            assert "warning: " not in output()
            wait_until(lambda: "Log in as" in output(), "the last line")
            assert output().splitlines()[-2:] == [
                f"Open the console at http://{url.split('/')[2]}/",
                "Log in as admin, with the admin_password in my data/credentials.toml.",
            ]

            secrets = dict(
                re.findall(r'(\w+) = "(\w+)"', (tmp_path / "my data/credentials.toml").read_text())
            )
            assert not any(secret in output() for secret in secrets.values())
            with Client(url) as client:
                client.login("admin", secrets["admin_password"])
                assert len(client.rows(f"+run({run})\n?run(N)")) == run

            os.killpg(process.pid, signal.SIGINT)
            assert process.wait(TIMEOUT_SECS) == 0, output()


def test_it_says_that_the_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        with running(tmp_path, port) as (process, output):
            assert process.wait(TIMEOUT_SECS) == 1
            assert f"Port {port} is taken" in output()
            assert "make run PORT=" in output()
