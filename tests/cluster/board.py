"""A folder through which scripted agents and checks tell a test what they do, and wait for it."""

from pathlib import Path

from machine import until

FUNCTIONS = Path(__file__).with_name("board.sh").read_text()


def script(body: str) -> str:
    return f"{FUNCTIONS}\n{body}"


class Board:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "notes").touch()

    def notes(self, opening: str = "") -> list[str]:
        return [note for note in self.read("notes").splitlines() if note.startswith(opening)]

    def await_note(self, opening: str) -> str:
        return until(lambda: self.notes(opening), f"a note opens with `{opening}`")[0]

    def await_end_of(self, note: str) -> None:
        """For a note that ends with a process's id."""
        process = Path("/proc", self.await_note(note).split()[-1], "cwd")
        until(lambda: not process.exists(), f"the process that noted `{note}` has ended")

    def open(self, gate: str) -> None:
        (self.folder / gate).touch()

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()
