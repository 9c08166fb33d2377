"""The consistency gate's scorer fails on each defect that is planted in a run that passes."""

from dataclasses import replace

import pytest

from vc_gate.score import CORPUS, MIN_FAMILY_ROWS, RECORDED, Case, Expected, Replay, Seen, score


def names(*items):
    return frozenset(items)


class Run:
    def __init__(self):
        self.cases, self.replay = [], Replay()
        self.families, self.digests = ["dates", "controls"], {"file": "sha256:1", "generator": "sha256:1"}
        for source, count in ((CORPUS, MIN_FAMILY_ROWS), (RECORDED, 2)):
            for number in range(count):
                flagged = Expected(hard=names("functional"), violations=names("floor_missed"))
                self.add(
                    Case(source, f"flagged{number}", "dates", "flagged", 2, False, [Expected(), flagged])
                )
                control = Expected(soft=names("hedge_vs_assert"), absent=names("old"), present=names("new"))
                self.add(Case(source, f"control{number}", "controls", "control", 2, True, [control]))

    def add(self, case):
        self.cases.append(case)
        seen = [Seen(want.hard, want.soft, want.violations, want.present) for want in case.checkpoints]
        self.replay.seen[case.source, case.id] = seen

    def see(self, name, at=-1, **changes):
        seen = self.replay.seen[CORPUS, name]
        seen[at] = replace(seen[at], **changes)

    def edit(self, where, **changes):
        cases, self.cases = self.cases, []
        for case in cases:
            self.add(replace(case, **changes) if where(case) else case)

    def drop(self, where):
        self.cases = [case for case in self.cases if not where(case)]

    def score(self):
        return score(self.cases, self.replay, self.families, self.digests)


def test_a_sound_run_passes_with_its_counts():
    assert Run().score().as_json() == {
        "passed": True,
        "metrics": {
            "detection": {"corpus:dates": {"hits": 30, "n": 30}, "recorded:dates": {"hits": 2, "n": 2}},
            "false_alarm_rate": {"hits": 0, "n": 32},
            "revision_fidelity": {"hits": 32, "n": 32},
        },
        "contract": [],
        "gaps": [],
        "failures": [],
    }


@pytest.mark.parametrize(
    ("name", "changes", "problem", "detected", "alarms", "faithful"),
    [
        ("flagged3", {"hard": names()}, "missed", 29, 0, 32),
        ("flagged3", {"violations": names()}, "missed", 29, 0, 32),
        ("flagged3", {"hard": names("functional", "cycle")}, "drift", 30, 0, 32),
        ("flagged3", {"violations": names("floor_missed", "persona_break")}, "drift", 30, 0, 32),
        ("flagged3", {"at": 0, "hard": names("functional")}, "drift", 30, 0, 32),
        ("flagged3", {"soft": names("hedge_vs_assert")}, "drift", 30, 0, 32),
        ("control3", {"soft": names()}, "drift", 30, 0, 32),
        ("control3", {"hard": names("cycle")}, "false_alarm", 30, 1, 31),
        ("control3", {"violations": names("floor_missed")}, "false_alarm", 30, 1, 31),
        ("control3", {"ids": names("old", "new")}, "stale", 30, 0, 31),
        ("control3", {"ids": names()}, "over_retracted", 30, 0, 31),
    ],
)
def test_a_problem_fails_the_gate_and_moves_its_metric(name, changes, problem, detected, alarms, faithful):
    run = Run()
    run.see(name, **changes)
    report = run.score()
    assert not report.passed
    assert [(each.problem, each.where.partition("#")[0]) for each in report.failures] == [
        (problem, f"corpus:{name}")
    ]
    hits = report.detection["corpus:dates"].hits, report.false_alarm_rate.hits, report.revision_fidelity.hits
    assert hits == (detected, alarms, faithful)
    assert f"{problem} in corpus:{name}" in str(report)


def recorded(status=None):
    return lambda case: case.source == RECORDED and status in (None, case.status)


def first(case):
    return (case.source, case.id) == (CORPUS, "flagged0")


BLIND_SPOTS = [
    ("not_evaluated", lambda run: run.replay.seen.pop((CORPUS, "flagged0"))),
    ("not_evaluated", lambda run: run.replay.seen[CORPUS, "flagged0"].pop()),
    ("not_evaluated", lambda run: run.edit(lambda case: case.id == "control0", checkpoints=[])),
    ("no_facts", lambda run: run.edit(first, facts=0)),
    ("expects_nothing", lambda run: run.edit(first, checkpoints=[Expected(soft=names("hedge_vs_assert"))])),
    ("repeated_id", lambda run: run.add(run.cases[0])),
    ("small_family", lambda run: run.drop(first)),
    ("small_family", lambda run: run.families.append("forgotten")),
    (
        "no_control",
        lambda run: run.edit(recorded("control"), status="flagged", checkpoints=run.cases[0].checkpoints),
    ),
    ("no_revision", lambda run: run.edit(recorded(), revises=False)),
    ("empty_metric", lambda run: run.drop(recorded("flagged"))),
    ("spans_scenarios", lambda run: run.replay.strays.append("cycle of a__1 and b__1")),
    ("replay_error", lambda run: run.replay.errors.append("the answer was capped")),
    ("corpus_differs", lambda run: run.digests.update(file="sha256:2")),
]


@pytest.mark.parametrize(("problem", "plant"), BLIND_SPOTS)
def test_the_gate_fails_when_it_could_not_have_noticed(problem, plant):
    run = Run()
    plant(run)
    report = run.score()
    assert not report.passed
    assert ({each.problem for each in report.contract}, report.failures) == ({problem}, [])


def test_each_metric_that_counts_nothing_is_named():
    run = Run()
    run.replay.seen.clear()
    assert {each.where for each in run.score().contract if each.problem == "empty_metric"} == {
        "detection corpus:dates",
        "detection recorded:dates",
        "false_alarm_rate",
        "revision_fidelity",
    }


def test_a_gap_is_listed_and_never_scored():
    run = Run()
    run.cases.append(Case(RECORDED, "sums", "gaps", "gap", 3, False, [Expected(hard=names("sum"))]))
    report = run.score()
    assert (report.passed, report.gaps) == (True, ["recorded:sums"])
    assert "recorded:gaps" not in report.detection
