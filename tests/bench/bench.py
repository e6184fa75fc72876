"""What every case is given: the programs, the options, and a way to take medians."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Self, TypeVar

from process import Failure
from project import Project

T = TypeVar("T")
Trial = Callable[[], float]


@dataclass(frozen=True)
class Median:
    samples: list[float]

    @property
    def value(self) -> float:
        return statistics.median(self.samples)


Outcome = Median | Failure


@dataclass(frozen=True)
class Bench:
    binary: Path
    cache: Path
    scratch: Path
    seed: int
    repeats: int | None
    smoke: bool

    def size(self, full: T, *, smoke: T) -> T:
        return smoke if self.smoke else full

    def random(self, purpose: str) -> Random:
        """The same numbers for a seed, whichever cases ran before."""
        return Random(f"{self.seed} {purpose}")

    @contextmanager
    def tidy(self) -> Iterator[Self]:
        """A bench whose projects are removed when the block ends."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as scratch:
            yield replace(self, scratch=Path(scratch))

    def project(self) -> Project:
        return Project(Path(tempfile.mkdtemp(dir=self.scratch)), self.cache)

    def settle(self) -> None:
        """Flushes what set-up wrote, which a timed `fsync` would otherwise pay for."""
        if not self.smoke:
            os.sync()

    def medians(self, *trials: Trial, repeats: int) -> list[Outcome]:
        """Interleaves the trials, in alternate directions, so that a drift in the machine's speed favours none."""
        outcomes: list[Outcome] = [Median([]) for _ in trials]
        order = list(range(len(trials)))
        for _ in range(self.repeats or self.size(repeats, smoke=1)):
            for at in order:
                if isinstance(outcome := outcomes[at], Median):
                    try:
                        outcome.samples.append(trials[at]())
                    except Failure as failure:
                        outcomes[at] = failure
            order.reverse()
        return outcomes
