"""A contributor's checkout of a project, and Laneway as that contributor runs it."""

import json
import os
import shlex
import signal
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from typing import Any

from kind import INIT, Kind
from shell import TIME_LIMIT, SuiteError, new_user, write_files, write_program


@dataclass(frozen=True)
class Cost:
    """How often the commands in the settings were started."""

    checks: int = 0
    setups: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.checks + other.checks, self.setups + other.setups)


class Checkout:
    def __init__(self, kind: Kind, settings: str, folder: Path) -> None:
        """Makes the project, installs it, runs its tests once, and writes Laneway's settings."""
        self.folder = folder
        self.root = folder / "project"
        self.program = Path(os.environ["LANEWAY"]).absolute()
        shell = new_user(folder).at(self.root)
        self.root.mkdir()
        shell.run("git init -q")
        kind.source.create(shell)
        shell.run(kind.install)
        if kind.virtualenv:
            virtualenv = (self.root / kind.virtualenv).resolve()
            shell = shell.with_programs(virtualenv / "bin").with_variables(VIRTUAL_ENV=str(virtualenv))
        variables = {name: value.format(checkout=self.root) for name, value in kind.variables.items()}
        self.shell = shell.with_variables(**variables).with_programs(folder / "bin")
        self.shell.run(kind.test)
        self.commit("Start the project")

        # Laneway starts every check and set-up with `sh -c`, so this counts them without its help.
        log = f'[ "$1" != -c ] || printf "%s\\0" "$2" >>{folder}/notes/commands'
        write_program(folder / "bin/sh", f'{log}\nexec /bin/sh "$@"')
        write_files(folder, {"notes/commands": ""})
        # The caches that all the projects share are granted, so that no command in the sandbox starts cold.
        grants = json.dumps([str(folder / "notes"), self.shell.environment["XDG_CACHE_HOME"]])
        write_files(folder, {"home/.config/laneway/laneway.toml": f"sandbox.write = {grants}\n"})
        if settings != INIT:
            write_files(self.root, {"laneway.toml": settings + "\n"})

    def commit(self, subject: str) -> None:
        self.shell.run(f"git add -A; git commit -q --allow-empty -m {shlex.quote(subject)}")

    def laneway(self, arguments: str) -> str:
        return self.shell.run(f"{shlex.quote(str(self.program))} {arguments}")

    def settings(self) -> dict[str, Any]:
        return tomllib.loads((self.root / "laneway.toml").read_text())

    def check_commands(self) -> list[str]:
        return [check["run"] for check in self.settings()["checks"].values()]

    def cost(self) -> Cost:
        started = (self.folder / "notes/commands").read_text().split("\0")
        checks, setup = self.check_commands(), self.settings().get("worktree", {}).get("setup")
        return Cost(sum(map(started.count, checks)), started.count(setup))

    def run(self, prompts: dict[str, str], *options: str) -> dict[str, Any]:
        """Runs a task for each prompt, and gives the run's status."""
        plan = "".join(f'[[task]]\nid = "{id}"\nprompt = "{prompt}"\n\n' for id, prompt in prompts.items())
        write_files(self.root, {"tasks.toml": plan})
        self.commit("Plan the next tasks")
        with (self.folder / "errors").open("w") as errors:
            runner = subprocess.Popen(
                [self.program, "run", "--json", *options],
                cwd=self.root,
                env=self.shell.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )
        limit = Timer(TIME_LIMIT, runner.send_signal, [signal.SIGINT])
        limit.start()
        with runner:
            for line in runner.stdout or ():
                # These projects have no outages, so the queue would only wait in vain.
                if json.loads(line)["type"] == "queue.resting":
                    runner.send_signal(signal.SIGINT)
        limit.cancel()
        if runner.returncode == 2:
            raise SuiteError(f"the run was refused: {(self.folder / 'errors').read_text()}")
        status: dict[str, Any] = json.loads(self.laneway("status --json"))
        if not status["verified"]:
            raise SuiteError("the run had no checks")
        return status
