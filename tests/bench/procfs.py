"""What Linux says of running processes."""

import os
import re
from contextlib import suppress
from pathlib import Path

from process import Command

PROC = Path("/proc")


def field(path: Path, name: str) -> str | None:
    with suppress(FileNotFoundError, ProcessLookupError):
        if found := re.search(rf"^{name}\s*:\s*(.+?)(?: kB)?$", path.read_text(), re.MULTILINE):
            return found[1]
    return None


def peak_megabytes(command: Command) -> float:
    """The process's own high-water mark, last read within a millisecond of its end.

    `wait4` would not do: its figure covers the children too, and this interpreter before the `exec`.
    """
    kibibytes = 0
    with command.started() as running:
        while not running.exits(within=0.001):
            kibibytes = int(field(PROC / str(running.child.pid) / "status", "VmHWM") or kibibytes)
    return kibibytes * 1024 / 1e6


def context_switches(program: Path) -> dict[Path, int]:
    """For each thread of each process that runs `program`."""
    threads: list[Path] = []
    for process in PROC.glob("[0-9]*"):
        with suppress(OSError):
            if (process / "exe").readlink() == program:
                threads += (process / "task").iterdir()
    kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
    return {thread: sum(int(field(thread / "status", kind) or 0) for kind in kinds) for thread in threads}


def processor_seconds(pid: int) -> float:
    """The process's own, without its children's."""
    fields = (PROC / str(pid) / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
