"""Sets Laneway up for a plan. Whatever a case does not name keeps its default."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import formats
from bench import Bench
from graphs import Graph
from process import require
from project import AGENT, Files

BROKEN = "broken"
"""The check fails while a file of this name exists."""


@dataclass(frozen=True)
class Setup:
    settings: Mapping[str, int | bool] = field(default_factory=dict)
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
