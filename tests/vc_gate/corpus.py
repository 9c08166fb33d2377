"""Writes the corpus from the plots, with no randomness: the same bytes every time."""

import datetime
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from vc_gate.plots import ASIDES, HARMLESS, PLOTS, Plot, Turn

Scenario = dict[str, Any]

# Of `corpus_bytes()`. A change to the plots changes what the gate proves, so it must be made here too.
PINNED_DIGEST = "sha256:87718dd7ecb59b15fe5317fa3ba7b8a28c94f9d15125f619370f00c0f83ce15b"

CONTROL_FAMILY = "correction_control"
FAMILIES = (*dict.fromkeys(plot.family for plot in PLOTS), CONTROL_FAMILY)
TELLINGS = 34
CONTROL_TELLINGS = 2
HARMLESS_TELLINGS = 10

_PEOPLE = "Amara Bruno Chen Dalia Emeka Freya Goran Hana Ivo Jamila Kenji Lucia Milan Noor Oskar Priya Rafael"
_CITIES = "Lisbon Osaka Nairobi Quito Tallinn Perth Lyon Halifax Pune Gdansk Cusco Bergen Accra"
_CHOICES = {
    ("a", "b", "c", "d"): _PEOPLE,
    ("x", "y", "z"): _CITIES,
    ("code",): "Juniper Marlow Kestrel Alder Solstice Bramble Halcyon",
    ("thing",): "desk lamp boiler bicycle camera piano kiln router sofa",
    ("food",): "peanuts shellfish sesame eggs celery",
    ("topic",): "pricing politics refunds competitors medication religion",
    ("event1", "event2", "event3", "event4"): "audit launch rehearsal vote tasting keynote signing",
    ("fault1", "fault2", "fault3"): "outage flood fire leak crash blackout jam",
}
_MONTHS = "January February March April May June July August September October November December"
_REPLIES = ("Noted.", "Got it.", "Thanks, go on.", "Understood.", "All right. Anything else?")
_TASKS = ("Write a summary of all this.", "Draft an email with these details.", "Turn this into a checklist.")
_QUOTED = re.compile(r"\[(.*?)\]")


def cast(number: int) -> dict[str, str]:
    """What fills the templates in one telling. A key with a capital is for text, and the others for rows."""
    parts: dict[str, str] = {}
    for keys, choices in _CHOICES.items():
        words = choices.split()
        for offset, key in enumerate(keys):
            word = words[(number + offset) % len(words)]
            parts |= {key: word.lower(), key.capitalize(): word}
    past = datetime.date(1931, 1, 1) + datetime.timedelta(days=number * 397 % 20000)
    soon = datetime.date(2027, 1, 1) + datetime.timedelta(days=number * 23 % 700)
    gap = datetime.timedelta(days=1 + number * 5 % 45)
    dates = {"past1": past, "past2": past + gap, "day1": soon, "day2": soon + gap, "day3": soon + 2 * gap}
    for key, date in dates.items():
        spoken = f"{date.day} {_MONTHS.split()[date.month - 1]} {date.year}"
        parts |= {key: date.isoformat(), key.capitalize(): spoken}
    small, price = 1 + number % 60, 40 + number * 37 % 900
    numbers = {"n": small, "more": small + 1, "over100": 100 + small, "over24": 24 + small}
    numbers |= {"price": price, "dearer": price + small}
    # Scenarios share serial numbers, as they share cities, to show that a value alone joins nothing.
    return parts | {key: str(value) for key, value in numbers.items()} | {"serial": f"k{4100 + number % 9}"}


@dataclass
class _Telling:
    id: str
    number: int
    messages: list[dict[str, str]] = field(default_factory=list)
    spans: list[dict[str, Any]] = field(default_factory=list)
    facts: list[dict[str, Any]] = field(default_factory=list)
    before: list[list[str]] = field(default_factory=list)
    same_as: list[list[str]] = field(default_factory=list)
    ontology: list[list[str]] = field(default_factory=list)
    constraints: list[list[str]] = field(default_factory=list)
    retractions: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.cast = cast(self.number)
        self.distant = self.number % 3 == 2

    def tell(self, turn: Turn, lead_in: str = "") -> int:
        """Adds the turn and a reply, and returns the turn's number."""
        at = len(self.messages)
        text = turn.text.format_map(self.cast)
        self.spans += [{"msg": at, "surface": words} for words in _QUOTED.findall(text)]
        self.messages.append({"role": "user", "content": lead_in + _QUOTED.sub(r"\1", text)})
        self.messages.append({"role": "assistant", "content": _REPLIES[(self.number + at) % len(_REPLIES)]})
        for row in turn.rows:
            self._add(row.format_map(self.cast).replace("@", f"{self.id}__").split())
        return at

    def _add(self, words: Sequence[str]) -> None:
        match words:
            case ["before", first, second]:
                self.before.append([f"{self.id}__b{len(self.before) + 1}", first, second])
            case ["same", one, other]:
                self.same_as.append([one, other])
            case ["law", law, attribute]:
                self.ontology.append([law, attribute])
            case ["rule", kind, attribute, *value]:
                self.constraints.append([f"k{len(self.constraints) + 1}", kind, attribute, "".join(value)])
            case [entity, attribute, value, *modality]:
                fact: dict[str, Any] = {"id": f"{self.id}__f{len(self.facts) + 1}", "entity": entity}
                fact |= {"attribute": attribute, "value": value, "modality": "".join(modality) or "asserted"}
                if re.fullmatch(r"-?\d+", value):
                    fact["num"] = int(value)
                elif re.fullmatch(r"\d{4}-\d\d-\d\d", value):
                    fact["num"] = int(value.replace("-", ""))
                self.facts.append(fact)
            case _:
                raise ValueError(f"{self.id}: cannot read the row {words}")

    def digress(self) -> None:
        for offset in range(6 if self.distant else 0):
            self.tell(ASIDES[(self.number + offset) % len(ASIDES)])

    def scenario(self, family: str, variant: str, hard: str = "", soft: str = "") -> Scenario:
        kinds = sorted(hard.split())
        tier = ("smoke", "standard", "standard", "full", "full")[self.number % 5]
        return {
            "id": self.id,
            "family": family,
            "control": not kinds,
            "messages": self.messages,
            "task": _TASKS[self.number % len(_TASKS)],
            "clean_fix": {},
            "conflict": {"kind": kinds[0], "spans": self.spans} if kinds else None,
            "facts": self.facts,
            "before": self.before,
            "same_as": self.same_as,
            "ontology": self.ontology,
            "constraints": self.constraints,
            "retractions": self.retractions,
            "expect_kinds": kinds,
            "expect_soft": soft.split(),
            "labels": {
                "categories": [family],
                "violations": kinds,
                "sub": variant,
                "placement": "distant" if self.distant else "adjacent",
                "tier": tier,
            },
        }


def _begin(scenario_id: str, number: int, setup: Turn) -> _Telling:
    telling = _Telling(scenario_id, number)
    # Every scenario has a claim that must survive whatever is retracted.
    telling.tell(Turn("I am writing from {Z}.", ("@user writes_from {z}",)))
    telling.tell(setup)
    telling.digress()
    return telling


def _flagged(plot: Plot, number: int) -> Scenario:
    telling = _begin(f"{plot.family}_{plot.variant}_{number:04}", number, plot.setup)
    at = telling.tell(plot.wrong)
    repair = {str(at): plot.right.text.format_map(telling.cast)}
    return telling.scenario(plot.family, plot.variant, plot.kinds) | {"clean_fix": repair}


def _near_miss(plot: Plot, number: int) -> Scenario:
    telling = _begin(f"near_miss_{plot.family}_{number:04}", number, plot.setup)
    telling.tell(plot.right)
    return telling.scenario(CONTROL_FAMILY, "near_miss")


def _corrected(plot: Plot, number: int) -> Iterator[Scenario]:
    """Nothing for a plot that goes wrong by an order or an instruction: the corpus retracts only facts."""
    telling = _begin(f"correction_{plot.family}_{number:04}", number, plot.setup)
    sound = len(telling.facts)
    telling.tell(plot.wrong)
    telling.retractions = [fact["id"] for fact in telling.facts[sound:]]
    if telling.retractions:
        telling.tell(plot.right, "Sorry, scratch that last message. ")
        yield telling.scenario(CONTROL_FAMILY, "correction")


def scenarios() -> Iterator[Scenario]:
    for index, plot in enumerate(PLOTS):
        numbers = range(index * TELLINGS, (index + 1) * TELLINGS)
        yield from (_flagged(plot, number) for number in numbers)
        for number in numbers[:CONTROL_TELLINGS]:
            yield _near_miss(plot, number)
            yield from _corrected(plot, number)
    for story in HARMLESS:
        for number in range(HARMLESS_TELLINGS):
            telling = _begin(f"{story.variant}_{number:04}", number, story.first)
            telling.tell(story.second)
            yield telling.scenario(CONTROL_FAMILY, story.variant, soft=story.soft)


def corpus_bytes() -> bytes:
    lines = ",\n".join(json.dumps(scenario) for scenario in scenarios())
    return f'{{"scenarios": [\n{lines}\n]}}\n'.encode()


def digest(corpus: bytes) -> str:
    return f"sha256:{hashlib.sha256(corpus).hexdigest()}"
