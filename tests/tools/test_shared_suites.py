import pytest

from shared_suites import judge

ONE_FAILURE = "FAIL a/why step 2\n  statement: .why ?p(X)\na    4 /    5\n4 passed, 1 failed\n"


@pytest.mark.parametrize(
    ("output", "expected", "good", "says"),
    [
        ("5 passed, 0 failed\n", set(), True, "5 passed, 0 failed"),
        (ONE_FAILURE, {"a/why"}, True, "4 passed, 0 failed, 1 skipped"),
        (ONE_FAILURE, set(), False, "FAIL a/why step 2\n  statement: .why ?p(X)\n4 passed, 1 failed"),
        (ONE_FAILURE, {"a/why", "a/index"}, False, "a/index did not fail"),
        ("FAIL a/why step 2\n1 passed, 4 failed\n", {"a/why"}, False, "1 passed, 3 failed"),
        ("0 passed, 0 failed\n", set(), False, "0 passed"),
        ("FAIL a/why step 2\n", {"a/why"}, False, "without its tally"),
    ],
)
def test_a_run_is_good_only_if_just_the_listed_cases_fail(output, expected, good, says):
    lines, verdict = judge(output, expected)
    assert verdict == good
    assert says in "\n".join(lines)
