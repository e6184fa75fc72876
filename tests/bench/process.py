"""Starts programs and times them."""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Self

PATIENCE_SECONDS = 300


class Failure(Exception):
    """A trial did not do its work, so it has no figure."""


class Dismissed(Exception):
    """Kills a server that is no longer needed, since its own way to end is slow."""


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


@dataclass(frozen=True)
class Finished:
    seconds: float
    stdout: bytes


@dataclass(frozen=True)
class Running:
    child: subprocess.Popen[bytes]
    began: float

    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    def is_ready(self, descriptor: int, within: float) -> bool:
        ready, _, _ = select.select([descriptor], [], [], within)
        require(self.elapsed() < PATIENCE_SECONDS, f"still running after {PATIENCE_SECONDS} s")
        return bool(ready)

    def exits(self, within: float = PATIENCE_SECONDS) -> bool:
        # Popen.wait with a timeout polls, and so would add up to 50 ms.
        descriptor = os.pidfd_open(self.child.pid)
        try:
            return self.is_ready(descriptor, within)
        finally:
            os.close(descriptor)


@dataclass(frozen=True)
class Command:
    words: tuple[str | Path, ...]
    folder: Path
    environment: Mapping[str, str]

    def plus(self, *words: str) -> Self:
        return replace(self, words=(*self.words, *words))

    @contextmanager
    def started(
        self, stdin: IO[bytes] | int = subprocess.DEVNULL, stdout: IO[bytes] | int | None = None
    ) -> Iterator[Running]:
        """Leaving the block waits for the program, which must succeed. An exception kills it."""
        with tempfile.TemporaryFile() as log:
            began = time.perf_counter()
            with subprocess.Popen(
                self.words,
                cwd=self.folder,
                env=self.environment,
                stdin=stdin,
                stdout=log if stdout is None else stdout,
                stderr=log,
                start_new_session=True,
            ) as child:
                running = Running(child, began)
                try:
                    yield running
                    running.exits()
                except BaseException:
                    os.killpg(child.pid, signal.SIGKILL)
                    raise
            if child.returncode != 0:
                raise Failure(f"exit status {child.returncode}: {last_words(log) or last_words(stdout)}")

    @contextmanager
    def serving(self, *, ready: bytes) -> Iterator[Running]:
        """Runs for the length of the block, which begins once it has printed `ready`."""
        with suppress(Dismissed), tempfile.NamedTemporaryFile() as stdout, self.started(stdout=stdout.file) as running:
            while ready not in Path(stdout.name).read_bytes():
                if running.exits(within=0.02):
                    raise Failure(f"{self.words[0]} ended before it was ready")
            yield running
            raise Dismissed

    def run(self, stdin: IO[bytes] | int = subprocess.DEVNULL) -> Finished:
        # A file, so that the program never waits for this one to read.
        with tempfile.TemporaryFile() as stdout:
            with self.started(stdin, stdout) as running:
                running.exits()
                seconds = running.elapsed()
            stdout.seek(0)
            return Finished(seconds, stdout.read())

    def text(self) -> str:
        return self.run().stdout.decode().strip()


def last_words(output: IO[bytes] | int | None) -> str:
    if output is None or isinstance(output, int):
        return ""
    output.seek(0)
    return " ".join(output.read()[-400:].decode(errors="replace").split())
