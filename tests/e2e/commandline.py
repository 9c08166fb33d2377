"""Runs `entail` as a user would: in a pipeline, or on a terminal whose screen can be read."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
from contextlib import suppress

import pyte

from kit import BINARY, TIMEOUT_SECS, wait_until

SLOW_RULES = "+n[(0), (1), (2), (3), (4), (5), (6), (7), (8), (9)]"
SLOW_QUERY = "?" + ", ".join(f"n({v})" for v in "ABCDEFGHIJKL") + ", " + " + ".join("ABCDEFGHIJKL") + " < 0"


def environment(server=None, **more):
    foreign = ("ENTAIL_", "INPUTLAYER_", "NO_COLOR", "EDITRC")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    if server is not None:
        variables |= {"ENTAIL_URL": server.url, "ENTAIL_API_KEY": server.api_key}
    return variables | {name: str(value) for name, value in more.items()}


def entail(*arguments, cwd, stdin="", env=None, status=0):
    done = subprocess.run(
        [BINARY, *arguments],
        cwd=cwd,
        input=stdin,
        env=env or environment(),
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECS,
    )
    assert "Sanitizer" not in done.stderr and done.returncode == status, done.stdout + done.stderr
    return done


class Terminal:
    def __init__(self, *arguments, cwd, env, columns=80):
        self.screen = pyte.Screen(columns, 200)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.master, slave = pty.openpty()
        self.modes = termios.tcgetattr(self.master)
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("HHHH", 200, columns, 0, 0))
        self.process = subprocess.Popen(
            ["setsid", "--ctty", BINARY, *arguments],
            cwd=cwd,
            env={"TERM": "xterm"} | env | {"HOME": str(cwd)},
            stdin=slave,
            stdout=slave,
            stderr=slave,
        )
        os.close(slave)
        os.set_blocking(self.master, False)

    @property
    def text(self):
        """The screen, with no blanks at the ends of lines, and each time as T."""
        while select.select([self.master], [], [], 0)[0]:
            try:
                data = os.read(self.master, 65536)
            except OSError:
                break
            self.raw += data
            self.stream.feed(data)
        rows = [self.screen.buffer[y] for y in range(min(self.screen.cursor.y + 3, self.screen.lines))]
        lines = ["".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows]
        return re.sub(r"\d+\.\d ms", "T", "\n".join(lines).rstrip())

    def type(self, keys):
        unsent = keys.encode()

        def send(_):
            nonlocal unsent
            with suppress(BlockingIOError):
                unsent = unsent[os.write(self.master, unsent) :]
            return not unsent

        self.until(send)

    def until(self, probe):
        try:
            wait_until(lambda: probe(self.text), "the screen")
        except TimeoutError:
            raise AssertionError(f"the screen stayed as:\n{self.text}") from None

    def shows(self, ending):
        self.until(lambda text: text.endswith(ending))

    def enter(self, line):
        """Gives what is printed between the line and the next prompt."""
        self.until(lambda text: text.endswith(">"))
        start = self.screen.cursor.y
        self.type(line + "\r")
        self.until(lambda text: text.count("\n") > start and re.search(r"\n[\w*. ]+>$", text))
        return "\n".join(self.text.split("\n")[start + 1 : -1])

    def close(self):
        try:
            self.type("\x15\x04")
            self.until(lambda _: self.process.poll() is not None)
            assert self.process.returncode == 0, self.text
            assert termios.tcgetattr(self.master) == self.modes
        finally:
            self.process.kill()
            self.process.wait()
            os.close(self.master)


def is_busy(admin):
    """Whether a query is running."""
    return dict(admin.rows(".metrics"))["entail_query_memory_bytes"] > 0
