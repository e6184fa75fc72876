"""Rows of results, as Markdown and as JSON."""

from dataclasses import dataclass
from typing import Literal

from bench import Median, Outcome
from process import Failure

Unit = Literal["s", "MB", "check runs", "wake-ups", "% of a core"]

HEADER = "| Case | Work | Laneway | Against | Ratio | Target | Verdict |\n" + "| --- " * 7 + "|"


@dataclass(frozen=True)
class Against:
    name: str
    outcome: Outcome | float


@dataclass(frozen=True)
class Row:
    work: str
    laneway: Outcome
    against: Against | None = None
    target: float | None = None
    """The most that the ratio may be or, with nothing to compare against, the figure itself."""
    speed_up: bool = False
    """Turns the ratio over, and makes the target the least that it may be."""
    unit: Unit = "s"

    @property
    def failure(self) -> Failure | None:
        outcomes = (self.laneway, self.against and self.against.outcome)
        return next((outcome for outcome in outcomes if isinstance(outcome, Failure)), None)

    @property
    def ratio(self) -> float | None:
        ours, theirs = value(self.laneway), self.against and value(self.against.outcome)
        if not ours or not theirs:
            return None
        return theirs / ours if self.speed_up else ours / theirs

    @property
    def verdict(self) -> str | None:
        if self.failure:
            return f"error: {self.failure}"
        figure = self.ratio if self.against else value(self.laneway)
        if self.target is None or figure is None:
            return None
        return "met" if (figure >= self.target if self.speed_up else figure <= self.target) else "missed"

    def markdown(self, case: str) -> str:
        bound, times = "at least" if self.speed_up else "at most", "x as fast" if self.speed_up else "x"
        cells = [
            case,
            self.work,
            quantity(self.laneway, self.unit),
            f"{self.against.name}: {quantity(self.against.outcome, self.unit)}" if self.against else "",
            "" if self.ratio is None else f"{self.ratio:.2f}{times}",
            "" if self.target is None else f"{bound} {self.target:g}{times if self.against else ''}",
            self.verdict or "",
        ]
        return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"

    def json(self, case: str) -> dict[str, object]:
        return {
            "case": case,
            "work": self.work,
            "unit": self.unit,
            "laneway": figures(self.laneway),
            "against": self.against and {"name": self.against.name, **figures(self.against.outcome)},
            "ratio": self.ratio,
            "atLeast" if self.speed_up else "atMost": self.target,
            "verdict": self.verdict,
        }


def value(outcome: Outcome | float) -> float | None:
    if isinstance(outcome, Failure):
        return None
    return outcome.value if isinstance(outcome, Median) else outcome


def figures(outcome: Outcome | float) -> dict[str, object]:
    return {"median": value(outcome), "samples": outcome.samples if isinstance(outcome, Median) else []}


def quantity(outcome: Outcome | float, unit: Unit) -> str:
    amount = value(outcome)
    if amount is None:
        return "error"
    if unit == "s":
        return f"{amount * 1000:.3g} ms" if amount < 0.9995 else f"{amount:.2f} s"
    return f"{round(amount, 1):g} {unit}"
