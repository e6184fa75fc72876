"""A stand-in for a computer: a home, an environment and the programs that run there."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
PATIENCE_SECONDS = 180


def until(probe: Callable[[], T | None], what: str) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)
    return found


class Program:
    def __init__(self, child: subprocess.Popen[bytes], log: Path) -> None:
        self.child, self.log = child, log

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def has_ended(self) -> bool:
        return self.child.poll() is not None

    def exits(self, status: int) -> str:
        assert self.child.wait(PATIENCE_SECONDS) == status, self.output
        return self.output

    def signal(self, number: signal.Signals) -> None:
        self.child.send_signal(number)

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def dismiss(self) -> None:
        """What it printed is shown if the test has failed."""
        self.kill()
        with suppress(BrokenPipeError):
            assert self.child.stdin
            self.child.stdin.close()
        print(f"--- {self.log.parent.name}: {self.child.args!r}\n{self.output[-4000:]}")


class Machine:
    def __init__(self, home: Path, environment: Mapping[str, str], cleanup: ExitStack) -> None:
        self.home, self.cleanup = home, cleanup
        home.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "MACHINE": home.name,
            "GIT_CONFIG_NOSYSTEM": "1",
            **environment,
        }

    def start(self, *words: str | Path) -> Program:
        log = self.home / f"{len(list(self.home.glob('*.log')))}.log"
        with log.open("w") as output:
            child = subprocess.Popen(
                words, cwd=self.home, env=self.environment, stdin=subprocess.PIPE, stdout=output, stderr=output
            )
        program = Program(child, log)
        self.cleanup.callback(program.dismiss)
        return program

    def run(self, *words: str | Path, status: int = 0) -> str:
        """What it printed on stdout or, if it is meant to fail, on both streams."""
        done = subprocess.run(
            words,
            cwd=self.home,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
            check=False,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return (done.stdout + (done.stderr if status else "")).strip()
