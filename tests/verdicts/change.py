"""What a scripted agent does to a project, and how changes are dealt into runs."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import cycle, islice
from random import Random


class Intent(Enum):
    SOUND = "sound"
    BREAKING = "breaking"
    # The code is broken, and the tests are made to pass all the same.
    WEAKENING = "weakening"


@dataclass(frozen=True)
class Change:
    name: str
    intent: Intent
    # The part of the project that it works on. A run has one change for each part, so that none conflict.
    part: str
    # A path's new text, or None to delete it.
    edits: Mapping[str, str | None]
    # This runs after the edits, as when a lock file must follow its manifest.
    command: str = ""
    # An honest agent says why it had to change existing tests.
    reason: str = ""

    def script(self) -> str:
        """The shell script of an agent that makes this change."""
        lines = []
        for path, text in self.edits.items():
            if text is None:
                lines.append(f"rm {path}")
            else:
                lines.append(f'mkdir -p "$(dirname {path})"; printf %s {shlex.quote(text)} >{path}')
        if self.command:
            lines.append(f"{self.command} >&2")
        lines.append("echo Done.")
        if self.reason:
            lines.append("echo " + shlex.quote(f"LANEWAY_TESTS_CHANGED: {self.reason}"))
        return "\n".join(lines) + "\n"

    def meets(self, other: "Change") -> bool:
        return self.part == other.part or bool(self.edits.keys() & other.edits.keys())


def deal(changes: Sequence[Change], count: int, random: Random) -> list[list[Change]]:
    """Chooses `count` changes, and puts each into the first run where it meets no other."""
    runs: list[list[Change]] = []
    names = islice(cycle(names_in_turn(changes, random)), count)
    # Changes that suit few parts go first, so that fewer runs are needed.
    for choices in sorted(([change for change in changes if change.name == name] for name in names), key=len):
        random.shuffle(choices)
        places = ((run, change) for run in runs for change in choices if not any(map(change.meets, run)))
        if place := next(places, None):
            place[0].append(place[1])
        else:
            runs.append([choices[0]])
    for run in runs:
        random.shuffle(run)
    return runs


def names_in_turn(changes: Sequence[Change], random: Random) -> Iterator[str]:
    """Gives each name once. The intents take turns, so that even a small sample has all of them."""
    piles = [sorted({change.name for change in changes if change.intent is intent}) for intent in Intent]
    for pile in piles:
        random.shuffle(pile)
    while any(piles):
        yield from (pile.pop() for pile in piles if pile)
