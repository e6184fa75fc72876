"""A git repository, bare or not."""

from pathlib import Path

from machine import Machine


class Repository:
    def __init__(self, machine: Machine, path: Path, *options: str) -> None:
        self.machine, self.path = machine, path
        machine.run("git", "init", "--quiet", "--initial-branch=main", *options, path)

    def git(self, *words: str) -> str:
        return self.machine.run("git", "-C", self.path, *words)

    def commit(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.path / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Start")

    def refs(self, under: str = "refs") -> list[str]:
        return self.git("for-each-ref", "--format=%(refname)", under).splitlines()

    def files(self, revision: str) -> set[str]:
        """None while the revision does not exist."""
        commit = self.git("rev-list", "--ignore-missing", "--max-count=1", revision, "--")
        return set(self.git("ls-tree", "-r", "--name-only", commit).splitlines()) if commit else set()

    def read(self, revision: str, path: str) -> str:
        return self.git("show", f"{revision}:{path}")
