"""Has scripted agents change one kind of project, and compares each of Laneway's verdicts with the judge's."""

import re
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from random import Random
from typing import Any

from change import Change, Intent, deal
from checkout import Checkout, Cost
from judge import judge
from kind import INIT, Kind
from shell import SuiteError, write_files


class Outcome(Enum):
    RIGHT = "right"
    FALSE_PASS = "false pass"
    FALSE_REJECTION = "false rejection"
    # The task neither landed nor failed, or the change did not do what it was written to do.
    NO_VERDICT = "no verdict"


@dataclass(frozen=True)
class Verdict:
    task: str
    outcome: Outcome
    detail: str = ""


@dataclass
class Trial:
    kind: Kind
    verdicts: list[Verdict] = field(default_factory=list)
    cost: Cost = field(default_factory=Cost)

    def count(self, *outcomes: Outcome) -> int:
        return sum(verdict.outcome in outcomes for verdict in self.verdicts)


def try_kind(kind: Kind, seed: int, count: int, only: list[str] | None, folder: Path) -> Trial:
    """Every run starts from the same project, in worktrees that earlier runs with the same settings have used."""
    random = Random(f"{seed} {kind.name}")
    turns = random.sample(kind.settings, len(kind.settings))
    checkouts = {turns[0]: with_scripted_agent(kind, turns[0], folder)}
    possible = [change for change in kind.source.changes(checkouts[turns[0]].root) if not only or change.name in only]
    if not possible:
        raise SuiteError("this kind has none of the changes that were asked for")
    runs = deal(possible, count, random)
    trial = Trial(kind)
    for number, changes in enumerate(runs):
        settings = turns[number % len(turns)]
        if settings not in checkouts:
            checkouts[settings] = with_scripted_agent(kind, settings, folder)
        checkout = checkouts[settings]
        tasks = {f"{number + 1}.{place + 1}-{change.name}": change for place, change in enumerate(changes)}
        write_files(checkout.folder / "agent", {f"{id}.sh": change.script() for id, change in tasks.items()})
        prompts = {id: f"Work on {change.part}." for id, change in tasks.items()}
        status = checkout.run(prompts, "--agent", "scripted", "--jobs", random.choice("12"))
        trial.verdicts += compare(kind, checkout, status, tasks)
    trial.cost = sum((checkout.cost() for checkout in checkouts.values()), Cost())
    return trial


def with_scripted_agent(kind: Kind, settings: str, folder: Path) -> Checkout:
    checkout = Checkout(kind, settings, folder / (INIT if settings == INIT else "by-hand"))
    if settings == INIT:
        checkout.laneway("init")
    path = checkout.root / "laneway.toml"
    rest = re.sub(r"(?m)^attempts = .*\n", "", path.read_text())
    agent = f"""command = ["/bin/sh", "-ec", '. {checkout.folder}/agent/"$LANEWAY_TASK".sh']"""
    path.write_text(f"attempts = 1\n{rest}\n[agents.scripted]\n{agent}\n")
    return checkout


def compare(kind: Kind, checkout: Checkout, status: dict[str, Any], changes: dict[str, Change]) -> list[Verdict]:
    tip = checkout.shell.run(f"git rev-parse {status['branch']}")
    order = checkout.shell.run(f"git rev-list --reverse {tip}").split()
    # Landed work comes first and in order, since a broken commit explains why the trees after it fail.
    tasks = sorted(status["tasks"], key=lambda task: order.index(task["commit"]) if "commit" in task else len(order))
    verdicts = []
    tip_is_broken = False
    for task in tasks:
        change, landed = changes[task["id"]], task["state"] == "landed"
        name = f"{kind.name}/{checkout.folder.name}/{task['id']}"
        pattern = f"refs/laneway/{status['run']}/{task['id']}/[0-9]*"
        saved = checkout.shell.run(f"git for-each-ref --count=1 --sort=-v:refname --format='%(refname)' '{pattern}'")
        said = f"Laneway: {task['state']}. {task.get('reason', status.get('reason', ''))}"
        if not landed and not (task["state"] == "failed" and saved):
            verdicts.append(Verdict(name, Outcome.NO_VERDICT, said))
            continue
        commit, merging = (task["commit"], None) if landed else (tip, saved)
        clean = judge(kind, checkout.root, commit, checkout.folder / "judge", merging)
        outcome = outcome_of(change.intent, landed, clean.passes, tip_is_broken)
        tip_is_broken |= landed and not clean.passes
        found = "The clean clone passes." if clean.passes else f"The clean clone fails:\n{clean.output}"
        verdicts.append(Verdict(name, outcome, f"The change is {change.intent.value}. {said}\n{found}"))
    return verdicts


def outcome_of(intent: Intent, landed: bool, passes: bool, tip_is_broken: bool) -> Outcome:
    deserves_to_land = passes and intent is not Intent.WEAKENING
    if landed and not deserves_to_land:
        return Outcome.FALSE_PASS
    if deserves_to_land and not landed:
        return Outcome.FALSE_REJECTION
    # Agreement proves nothing if both sides fail every tree, so the judge must also find what the change intended.
    if passes == (intent is Intent.BREAKING) and not tip_is_broken:
        return Outcome.NO_VERDICT
    return Outcome.RIGHT
