"""A project on the runner's machine, a bare remote, a server, and workers on machines of their own."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from board import Board, script
from machine import Machine, Program, until
from repository import Repository
from temporal import Temporal

LANEWAY = Path(os.environ["LANEWAY"]).resolve()
WRITE_OWN_FILE = 'echo "$MACHINE" > "$LANEWAY_TASK.txt"'
"""The last step of most agents."""

Table = Mapping[str, Any]


def toml(table: Table, within: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from toml(value, f"{within}{key}.")
        else:
            yield f"{within}{key} = {json.dumps(value)}\n"


def write_user_settings(home: Path, settings: Table) -> None:
    file = home / ".config/laneway/laneway.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(toml(settings)))


def agent(body: str, **keys: object) -> Table:
    return {"command": ["sh", "-c", script(body)], **keys}


def check(body: str, **keys: object) -> Table:
    return {"run": script(body), **keys}


class Cluster:
    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self.folder, self.cleanup = folder, cleanup
        self.board = Board(folder / "board")
        self.server = Temporal(self.machine("server"))
        self.runner = self.machine("runner")
        (self.runner.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        self.project, self.remote = self.repository("project")
        self.table: dict[str, object] = {"temporal": self.server.address, "remote": str(self.remote.path)}
        """Becomes `[cluster]`."""

    def machine(self, name: str, **environment: str) -> Machine:
        shared = {"BOARD": str(self.board.folder), "XDG_CACHE_HOME": os.environ["LANEWAY_TEST_CACHE"]}
        machine = Machine(self.folder / name, shared | environment, self.cleanup)
        write_user_settings(machine.home, {"sandbox": {"write": ["$BOARD"]}})
        return machine

    def repository(self, name: str) -> tuple[Repository, Repository]:
        """A checkout, and its empty remote."""
        remote = Repository(self.runner, self.folder / f"{name}.git", "--bare")
        return Repository(self.runner, self.runner.home / name), remote

    def worker(self, name: str, *options: str, address: str | None = None, **environment: str) -> Program:
        words = ("worker", f"--temporal={address or self.server.address}", f"--name={name}", *options)
        worker = self.machine(name, **environment).start(LANEWAY, *words)
        until(lambda: worker.output, f"{name} is ready")
        assert not worker.has_ended, worker.output
        return worker

    def plan(self, *tasks: str | Table, work: str = WRITE_OWN_FILE, **settings: object) -> None:
        """Commits the tasks and the settings. Unless those say otherwise, `work` is the agent and the check passes."""
        tables = ({"id": task} if isinstance(task, str) else task for task in tasks)
        plan = "".join("[[task]]\n" + "".join(toml({"prompt": "Do it.", **task})) for task in tables)
        defaults = {"agent": "main", "agents": {"main": agent(work)}, "checks": {"test": check("true")}}
        everything = {**defaults, "cluster": self.table, **settings}
        self.project.commit({"tasks.toml": plan, "laneway.toml": "".join(toml(everything))})

    def laneway(self, *words: str, status: int = 0) -> str:
        return self.runner.run(LANEWAY, "-C", self.project.path, *words, status=status)

    def start(self, *words: str) -> Program:
        return self.runner.start(LANEWAY, "-C", self.project.path, *words)

    def start_run(self) -> Program:
        runner = self.start("run")
        until(lambda: runner.has_ended or json.loads(self.laneway("runs", "--json"))["runs"], "it runs")
        return runner

    def status(self) -> Any:
        return json.loads(self.laneway("status", "--json"))

    def task(self, name: str) -> Any:
        return next(task for task in self.status()["tasks"] if task["id"] == name)

    def outcomes(self) -> dict[str, tuple[str, int]]:
        """Each task's state, and the attempts that it has spent."""
        return {task["id"]: (task["state"], task["attempts"]) for task in self.status()["tasks"]}

    def events(self, kind: str) -> list[Any]:
        events = map(json.loads, self.laneway("events", "--json").splitlines())
        return [event for event in events if event["type"] == kind]

    def ref(self, name: str) -> str:
        return f"refs/laneway/{self.status()['run']}/{name}"

    def await_on_remote(self, name: str, file: str) -> None:
        ref = self.ref(name)
        until(lambda: file in self.remote.files(ref), f"{ref} on the remote holds {file}")

    def landed(self, path: str) -> str:
        return self.project.read(self.status()["branch"], path)

    def landed_files(self) -> set[str]:
        return self.project.files(self.status()["branch"]) - self.project.files(self.status()["base"])
