"""Installs ralph-tui, and sets it up for a plan."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path

import formats
from bench import Bench
from graphs import AGENTS, Graph
from project import Files

RALPH, BUN = "0.11.0", "1.5.0"
VERSIONS = f"ralph-tui {RALPH} on Bun {BUN}"
OFFLINE = ("unshare", "--map-root-user", "--net")
OPTIONS = f"--prd prd.json --headless --no-setup --parallel {AGENTS} --direct-merge --delay 0 --iterations 0"
SETTINGS = {
    ".gitignore": ".ralph-tui/\n",
    ".ralph-tui/config.toml": 'configVersion = "2.1"\nagent = "claude"\ntracker = "json"\nautoCommit = true\n',
}


@cache
def installed() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = caches / "laneway-dev" / f"ralph-{RALPH}-{BUN}"
    if not (folder / "complete").exists():
        install = ["npm", "install", "--loglevel=error", "--ignore-scripts", f"--prefix={folder}"]
        subprocess.run([*install, f"ralph-tui@{RALPH}", f"@oven/bun-linux-x64@{BUN}"], stdout=sys.stderr, check=True)
        (folder / "complete").touch()
    return folder / "node_modules"


class Peer:
    def __init__(self, bench: Bench, graph: Graph, files: Files | None = None) -> None:
        self.bench, self.graph = bench, graph
        self.project = bench.project()
        self.project.create({**(files or {}), **formats.ralph(graph), **SETTINGS})
        self.project.script_agents(graph)
        bun, script = installed() / "@oven/bun-linux-x64/bin/bun", installed() / "ralph-tui/dist/cli.js"
        self.command = self.project.command(*OFFLINE, bun, script, "run", *OPTIONS.split())

    def require_merged(self) -> None:
        self.project.require_work_on("main", self.graph)

    def time_run(self) -> float:
        """Less the time that it takes to cut the network off, which is no fault of the peer's."""
        self.bench.settle()
        seconds = self.command.run().seconds
        self.require_merged()
        return seconds - self.project.command(*OFFLINE, "true").run().seconds
