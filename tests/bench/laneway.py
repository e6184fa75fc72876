"""Sets Laneway up for a plan. Whatever a case does not name keeps its default."""

import fcntl
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import formats
from bench import Bench
from graphs import Graph
from process import Running, require
from project import AGENT, Files

BROKEN = "broken"
"""The check fails while a file of this name exists."""
SLEEP_AT_GATE = ': > "$BENCH_WORK/$task.asleep"; flock --shared "$BENCH_WORK/gate" true'


@dataclass(frozen=True)
class Setup:
    settings: Mapping[str, int | bool | str] = field(default_factory=dict)
    check_seconds: float = 0
    files: Files = field(default_factory=dict)
    plan: formats.Writer = formats.tasks_toml

    def toml(self) -> str:
        pause = f"sleep {self.check_seconds}; " if self.check_seconds else ""
        check = f'echo ran >> "$BENCH_WORK/checks"; {pause}test ! -e {BROKEN}'
        keys = {**self.settings, "agents.scripted.command": [str(AGENT)], "checks.test.run": check}
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


DEFAULTS = Setup()


class Laneway:
    """In a new repository, and so with an empty pool of worktrees."""

    def __init__(self, bench: Bench, graph: Graph, setup: Setup = DEFAULTS) -> None:
        self.bench, self.graph = bench, graph
        self.project = bench.project()
        self.project.create({**setup.files, **setup.plan(graph), "laneway.toml": setup.toml()})
        self.project.script_agents(graph)
        self.program = self.project.command(bench.binary)

    def status(self) -> Any:
        return json.loads(self.program.plus("status", "--json").text())

    def check_runs(self) -> int:
        log = self.project.work / "checks"
        return len(log.read_text().splitlines()) if log.exists() else 0

    def require_green(self, branch: str | None = None) -> None:
        """The branch, by default the run's own, holds every task's file and passes the check."""
        status = self.status()
        branch = branch or status["branch"]
        require(status["verified"] and self.check_runs() > 0, "the run was not checked")
        require(BROKEN not in self.project.files_on(branch), f"{branch} is red")
        self.project.require_work_on(branch, self.graph)

    @contextmanager
    def asleep(self) -> Iterator[Running]:
        """A run whose agents, which must all have `SLEEP_AT_GATE`, sleep for the length of the block."""
        work = self.project.work
        with (work / "gate").open("w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            with self.program.plus("run").started() as runner:
                while len(list(work.glob("*.asleep"))) < len(self.graph) or not self.check_runs():
                    require(not runner.exits(within=0.02), "the run ended before its agents slept")
                yield runner
                fcntl.flock(gate, fcntl.LOCK_UN)
        self.require_green()

    def time_run(self) -> float:
        self.bench.settle()
        seconds = self.program.plus("run").run().seconds
        self.require_green()
        return seconds

    def time_run_and_integrate(self) -> float:
        self.bench.settle()
        seconds = self.program.plus("run", "--integrate").run().seconds
        self.require_green("main")
        return seconds
