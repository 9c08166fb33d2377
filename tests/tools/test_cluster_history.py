"""The checks of `make e2e-cluster` each fail on the defect that they are for."""

from dataclasses import replace

import pytest

from cluster_faults.history import History, Sighting, State, Write, violations

WRITES = [
    Write(1, 7, 0.0, 0.1, "acknowledged", 10, won=True),
    Write(2, 7, 0.2, 0.3, "acknowledged", 11),
    Write(3, 8, 0.2, 0.3, "unknown"),
    Write(4, 8, 0.4, 0.5, "refused"),
]
SIGHTINGS = [Sighting(10, 100, 9, frozenset({1})), Sighting(11, 200, 10, frozenset({2}))]


def state(*tokens, claims=((7, 1),)):
    return State(frozenset(tokens), frozenset(tokens), frozenset(claims))


def check(end=None, second=WRITES[1], sightings=(), subscriber=None):
    end = end or state(1, 2)
    history = History([WRITES[0], second, *WRITES[2:]], [*SIGHTINGS, *sightings])
    return violations(history, {"node1": end, "node2": end}, {"a subscriber": subscriber or end})


def test_a_write_in_doubt_may_end_either_way():
    assert check(state(1, 2)) == check(state(1, 2, 3)) == []


@pytest.mark.parametrize(
    ("defect", "words"),
    [
        ({"end": state(1)}, "lost commit"),
        ({"end": state(1, 2, 4)}, "refused, but stored"),
        ({"end": replace(state(1, 2, 3), last=frozenset({1, 2}))}, "half of a transaction"),
        ({"end": state(1, 2, 3, claims=[(7, 1), (7, 3)])}, "two winners"),
        ({"second": replace(WRITES[1], won=True)}, "two winners"),
        ({"sightings": [Sighting(11, 201, 0, frozenset())]}, "revision 11 means two states"),
        ({"sightings": [Sighting(12, 300, 11, frozenset({1}))]}, "pushed as part of 12"),
        ({"second": replace(WRITES[1], revision=10)}, "one revision"),
        ({"second": replace(WRITES[1], revision=9)}, "committed after 10"),
        ({"subscriber": state(1)}, "a subscriber differs"),
    ],
)
def test_a_defect_is_named(defect, words):
    assert any(words in violation for violation in check(**defect))
