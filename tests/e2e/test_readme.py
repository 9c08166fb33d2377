"""What the README shows is what happens."""

import json
import os
import re
import subprocess
import sys

from kit import BINARY, ROOT, TIMEOUT_SECS

README = (ROOT / "README.md").read_text()


def block(language):
    return re.search(f"```{language}\n(.*?)```", README, re.DOTALL)[1]


def output_of(command, **options):
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_SECS, **options)


def test_the_example_prints_what_is_shown(server):
    environment = os.environ | {"ENTAIL_API_KEY": server.api_key}
    assert block("text") in output_of([BINARY.parent / "quickstart", server.url], env=environment)


def test_the_python_program_gets_its_delta_each_time(start_server):
    server = start_server(env={"ENTAIL_BOOTSTRAP_API_KEY": None})
    program = block("python").replace("ws://127.0.0.1:8080/ws", server.url)
    for _ in range(2):
        printed = output_of([sys.executable, "-c", program], cwd=server.directory)
        assert printed == "[]\n[('bolt', 3)]\n"


def test_the_curl_commands_succeed(server):
    def rows(command):
        command = command.replace(":8080", f":{server.port}")
        reply = json.loads(
            output_of(["sh", "-c", command], env=os.environ | {"ENTAIL_API_KEY": server.api_key})
        )
        return reply.get("results", [reply])[0]["rows"]

    text = README + (ROOT / "docs" / "http.md").read_text()
    *plain, retried = re.findall("```sh\n(curl -s .*?)```", text, re.DOTALL)
    assert [rows(command) for command in plain] == [[["bolt", 3]]] * 3
    assert rows(retried) == rows(retried) == [["bolt", 2]]
