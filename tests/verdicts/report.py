"""Puts the trials' figures into a table."""

from collections.abc import Sequence

from checkout import Cost
from trial import Outcome, Trial

HEADINGS = ("kind", "verdicts", "false passes", "false rejections", "no verdict", "checks each", "set-ups each")


def table(trials: Sequence[Trial]) -> str:
    rows = [HEADINGS, *(row(trial.kind.name, [trial]) for trial in trials), row("all", trials)]
    return "\n".join(
        cells[0].ljust(14) + "  ".join(map(str.rjust, cells[1:], map(len, HEADINGS[1:]))) for cells in rows
    )


def row(name: str, trials: Sequence[Trial]) -> tuple[str, ...]:
    faults = (Outcome.FALSE_PASS, Outcome.FALSE_REJECTION, Outcome.NO_VERDICT)
    verdicts = sum(trial.count(Outcome.RIGHT, Outcome.FALSE_PASS, Outcome.FALSE_REJECTION) for trial in trials)
    cost = sum((trial.cost for trial in trials), Cost())
    return (
        name,
        str(verdicts),
        *(str(sum(trial.count(fault) for trial in trials)) for fault in faults),
        *(f"{times / verdicts:.1f}" if verdicts else "-" for times in (cost.checks, cost.setups)),
    )
