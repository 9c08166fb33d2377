"""A company's shared drive: the facts that both servers get, and a plain model of who may read what."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

FOLDERS_IN_A_FOLDER = 6


class Question(NamedTuple):
    user: str
    document: str = ""
    group: str = ""


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(max(count, 2))]


def reachable(starts: Iterable[str], edges: Mapping[str, list[str]]) -> set[str]:
    found, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += edges.get(name, ())
    return found


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return dict(groups)


class Drive:
    """Groups nest four deep. With 50,000 documents, folders nest up to six deep."""

    def __init__(self, documents: int) -> None:
        dice = self._dice = random.Random(1)
        self.users, self.documents = names("user:", documents // 10), names("document:", documents)
        self.folders = folders = names("folder:", documents // 25)
        teams, departments = (
            names("group:team", documents // 125),
            names("group:department", documents // 1250),
        )
        divisions = names("group:division", 4)

        self.members = [(user, team) for user in self.users for team in dice.sample(teams, 2)]
        for groups, above in ((teams, departments), (departments, divisions), (divisions, ["group:all"])):
            self.members += [(group, above[i % len(above)]) for i, group in enumerate(groups)]
        nested = [(folder, folders[i // FOLDERS_IN_A_FOLDER]) for i, folder in enumerate(folders[1:])]
        filed = [(document, dice.choice(folders)) for document in self.documents]
        self.inside = nested + filed

        # Folders are numbered from the top. The top fortieth has no grants, since one would open too much.
        shared, with_subfolders = (
            folders[len(folders) // 40 :],
            folders[len(folders) // 40 : len(folders) // 6],
        )
        places = [(team, folder) for team in teams for folder in dice.sample(shared, 7)]
        places += [(group, dice.choice(with_subfolders)) for group in [*departments, *divisions, "group:all"]]
        places += [(user, dice.choice(self.documents)) for user in self.users]
        self.grants = [(who, dice.choice(["read", "write"]), item) for who, item in places]

        self._groups, self._granted = grouped(self.members), grouped(places)
        self._subfolders = grouped((parent, folder) for folder, parent in nested)
        self._contents = grouped((folder, document) for document, folder in filed)
        self._folder = dict(filed)
        self._open = {user: self._open_to([user]) for user in self.users}

    def _open_to(self, holders: list[str]) -> set[str]:
        """The folders that they may read, and the documents that are granted one by one."""
        granted = (item for who in reachable(holders, self._groups) for item in self._granted.get(who, ()))
        return reachable(granted, self._subfolders)

    def may_read(self, user: str, document: str) -> bool:
        return not self._open[user].isdisjoint((document, self._folder[document]))

    def _documents_of(self, item: str) -> list[str]:
        return [item] if item in self._folder else self._contents.get(item, [])

    def readable(self, user: str) -> list[str]:
        return sorted({document for item in self._open[user] for document in self._documents_of(item)})

    def draw_checks(self, count: int) -> list[Question]:
        """Every second one is of a document that the user may read, and the others are of any."""
        dice, items = self._dice, {user: sorted(items) for user, items in self._open.items()}
        checks: list[Question] = []
        while len(checks) < count:
            user = dice.choice(self.users)
            if among := self._documents_of(dice.choice(items[user])) if len(checks) % 2 else self.documents:
                checks.append(Question(user, dice.choice(among)))
        return checks

    def draw_lists(self, count: int) -> list[Question]:
        return [Question(user) for user in self._dice.sample(self.users, min(count, len(self.users)))]

    def draw_revocations(self, count: int) -> list[Question]:
        """Each is a team, and a document that the user may read through that team alone."""
        revocations = []
        for user, _, _ in self.draw_lists(count):
            left, kept = self._groups[user]
            still_open = reachable(self._granted[user], self._subfolders) | self._open_to([kept])
            lost = (self._documents_of(item) for item in sorted(self._open[user] - still_open))
            if documents := [document for some in lost for document in some if document not in still_open]:
                revocations.append(Question(user, self._dice.choice(documents), left))
        return revocations
