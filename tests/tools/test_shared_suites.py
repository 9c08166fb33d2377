import pytest

from shared_suites import judge


def test_a_failure_is_shown_with_its_detail():
    output = "ok a\nFAIL b: wrong rows\n  got 1\nok c\n2 passed, 1 failed\n"
    assert judge(output) == (["FAIL b: wrong rows\n  got 1", "2 passed, 1 failed"], False)


def test_a_clean_run_is_good():
    assert judge("ok a\n1 passed, 0 failed\n") == (["1 passed, 0 failed"], True)


@pytest.mark.parametrize("output", ["", "ok a\n", "0 passed, 0 failed\n", "1 passed, 0 failed\nTraceback\n"])
def test_a_run_that_is_empty_or_cut_short_is_not(output):
    assert not judge(output)[1]
