"""The voice-agent pack: its size, its README's call, and each behaviour that the README names."""

import re
from functools import cache

import pytest

from kit import ROOT, Agent

FOLDER = ROOT / "examples/voice-agent"
PACK = (FOLDER / "pack.iql").read_text()
HOLD = "One moment while I look up the details"
NO_RECORDS = "Let me get a colleague, since I can't reach our records"


def test_the_pack_is_as_large_and_deep_as_a_real_one():
    text = re.sub(r"\n +", " ", re.sub(r" *//.*", "", PACK))
    stored = set(re.findall(r"^\+(\w+)\(\w+:", text, re.MULTILINE))
    clauses = [
        (name, head, re.findall(r"(?:^|, )(!?)(\w+)\(", body))
        for name, head, body in re.findall(r"^\+(\w+)\((.*)\) <- (.*)", text, re.MULTILINE)
    ]

    def reads(relation):
        return {read for name, _, body in clauses if name == relation for _, read in body}

    @cache
    def levels(relation):
        return 0 if relation in stored else 1 + max(map(levels, reads(relation)))

    def under(relation):
        return {relation}.union(*map(under, reads(relation)))

    needed = under("speech")
    on_path = [clause for clause in clauses if clause[0] in needed]
    assert len(stored & needed) >= 30
    assert len(on_path) >= 50
    assert levels("speech") >= 8
    assert any(sign == "!" for _, _, body in on_path for sign, _ in body)
    assert any("max<" in head for _, head, _ in on_path)
    assert any("count<" in head for _, head, _ in on_path)
    assert needed | under("work") | {"owner"} == stored | {name for name, _, _ in clauses}


class Call:
    """Both watchers of one call. After each write, their deltas must have led to a fresh query's rows."""

    def __init__(self, client):
        client.execute(PACK)
        self.client = client
        self._speech = Agent(client, '?speech("s-1", Topic, Order, Value, Text), owner("s-1", "a-1")')
        self._work = Agent(client, "?work(Session, Tool, Order, Attempt)")
        self._said = 0

    def write(self, *statements):
        self.client.execute("\n".join(statements))
        self._speech.converge()
        self._work.converge()

    def ask(self, topic, turn=1, order="o-1"):
        self.write(f'+asked("s-1", {turn}, "{topic}", "{order}")')

    def say(self, ending="played"):
        ((_, topic, order, value, text),) = self._speech.rows
        self._said += 1
        self.write(
            f'+utterance("s-1", {self._said}, "{topic}", "{order}", "{value}")',
            f'+{ending}("s-1", {self._said})',
        )
        return text

    @property
    def speech(self):
        return [row[4] for row in self._speech.rows]

    @property
    def work(self):
        return [(row[1], row[3]) for row in self._work.rows]


@pytest.fixture
def call(client):
    call = Call(client)
    call.write(
        '+call("s-1", "c-1")',
        '+owner("s-1", "a-1")',
        '+verified("s-1", "postcode")',
        '+purchase[("o-1", "c-1"), ("o-2", "c-2")]',
        '+promised("o-1", "2031-03-12")',
    )
    return call


def test_the_readme_call_happens_as_written(client):
    call = Call(client)
    transcript = re.search(r"```transcript\n(.*?)```", (FOLDER / "README.md").read_text(), re.DOTALL)[1]

    def shown():
        return {f"speech: {text}" for text in call.speech} | {f"work: {t}, attempt {n}" for t, n in call.work}

    steps = re.findall(r"^> (.*)\n((?:[+-] .*\n)*)", transcript, re.MULTILINE)
    assert len(steps) == 8
    for program, changes in steps:
        before = shown()
        call.write(*program.split(" ; "))
        seen = {f"+ {row}" for row in shown() - before} | {f"- {row}" for row in before - shown()}
        assert seen == set(changes.splitlines()), program


def test_loading_it_again_changes_nothing(call):
    rules = call.client.messages(".rule list")
    call.ask("status")
    call.write(PACK)
    assert call.client.messages(".rule list") == rules
    assert call.speech == [HOLD]


def test_nothing_is_told_about_the_order_of_another_or_one_on_hold(call):
    call.write('+order_status[("o-1", "packed"), ("o-2", "packed")]', '+fraud_hold("o-1")')
    call.ask("status", order="o-2")
    assert call.say() == "I can't find that order on your account"
    call.ask("status", turn=2)
    assert call.say() == "Let me get a colleague, since this order needs a closer look"
    assert (call.speech, call.work) == ([], [])


def test_a_line_that_was_cut_short_is_resumed_once_the_caller_is_quiet(call):
    call.write('+order_status("o-1", "packed")')
    call.ask("status")
    assert call.say("interrupted") == "Your order is packed"
    call.write('+caller_speaking("s-1")')
    assert call.speech == []
    call.write('-caller_speaking("s-1")')
    assert call.say() == "As I was saying. Your order is packed"
    assert call.speech == []


def test_a_correction_comes_first_and_goes_if_the_record_changes_back(call):
    call.write('+refund("o-1", "approved")', '+order_status("o-1", "returned")')
    call.ask("refund")
    call.say()
    call.ask("status", turn=2)
    call.write('-refund("o-1", "approved")', '+refund("o-1", "under review")')
    assert call.speech == ["I have to correct myself. Your refund is under review"]
    call.write('+refund("o-1", "approved")', '-refund("o-1", "under review")')
    assert call.speech == ["Your order is returned"]


def test_retries_wait_longer_each_time_and_end_in_a_handover(call):
    call.write("+clock(0)")
    call.ask("status")
    for number, at_ms, retry_ms in [(1, 100, 600), (2, 700, 2700), (3, 2800, 99000)]:
        assert (call.speech, call.work) == ([HOLD], [("fetch_order", number)])
        call.write(f'+attempt("s-1", "fetch_order", "o-1", {number})')
        call.write(f'+failed("s-1", "fetch_order", "o-1", {number}, {at_ms})')
        call.write(f"-clock(T), +clock({retry_ms - 1}) <- clock(T)")
        assert call.work == []
        call.write(f"-clock(T), +clock({retry_ms}) <- clock(T)")
    assert (call.speech, call.work) == ([NO_RECORDS], [])


@pytest.mark.parametrize("stop", ['kill_switch("all")', 'kill_switch("fetch_order")', 'outage("orders")'])
def test_a_stopped_tool_is_not_called_until_it_is_back(call, stop):
    call.ask("status")
    call.write(f"+{stop}")
    assert (call.speech, call.work) == ([NO_RECORDS], [])
    call.write(f"-{stop}")
    assert (call.speech, call.work) == ([HOLD], [("fetch_order", 1)])


def test_a_credit_is_announced_only_once_it_was_issued(call):
    call.write('+customer("c-1", "plus")', '+delivery_estimate("o-1", "2031-03-14")')
    call.ask("delivery")
    assert call.say() == "Your parcel is due on 2031-03-14"
    assert call.say() == "I'm sorry, we had promised it for 2031-03-12"
    assert (call.speech, call.work) == ([], [("issue_credit", 1), ("trace_parcel", 1)])
    call.write('+succeeded("s-1", "issue_credit", "o-1")')
    assert (call.speech, call.work) == (["We have added a credit of 5 euros"], [("trace_parcel", 1)])


def test_a_text_needs_consent_and_respects_an_opt_out(call):
    call.write('+shipment("o-1", "the post", "XY12")')
    call.ask("tracking")
    assert call.say() == "Your tracking code is XY12 with the post"
    assert (call.speech, call.work) == (["Would you like me to text you the code?"], [])
    call.write('+consent("s-1", "text_tracking", "o-1")')
    assert (call.speech, call.work) == ([], [("text_tracking", 1)])
    call.write('+do_not_text("c-1")')
    assert call.work == []


def test_a_stale_record_is_fetched_and_not_quoted(call):
    call.write('+order_status("o-1", "packed")', '+stale("o-1", "status")')
    call.ask("status")
    assert (call.speech, call.work) == ([HOLD], [("fetch_order", 1)])


def test_a_caller_who_keeps_interrupting_is_handed_over(call):
    call.write('+order_status("o-1", "packed")')
    call.ask("status")
    for _ in range(4):
        assert call.say("interrupted").endswith("Your order is packed")
    assert call.speech == ["Let me get a colleague, since I don't seem to be helping"]


@pytest.mark.parametrize("end", ['withdrawn("s-1", 1)', 'call_ended("s-1")', 'handed_over("s-1", "billing")'])
def test_speech_and_work_end_with_the_goal(call, end):
    call.ask("status")
    assert (call.speech, call.work) == ([HOLD], [("fetch_order", 1)])
    call.write(f"+{end}")
    assert (call.speech, call.work) == ([], [])
