"""Each script in tests/transcripts gets the replies that are recorded beside it."""

import pytest

from kit.transcript import TRANSCRIPTS, play_script, recording_path

SCRIPTS = sorted(TRANSCRIPTS.glob("*.iql"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_a_script_gets_its_recorded_replies(server, script):
    assert play_script(server, script) == recording_path(script).read_text(encoding="utf-8")


def test_every_recording_has_its_script():
    assert SCRIPTS
    assert set(TRANSCRIPTS.glob("*.out")) == {recording_path(script) for script in SCRIPTS}
