"""Measures Laneway against its speed targets. The exit status is 1 if a trial fails, but not for a missed target."""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import peer
import procfs
from bench import Bench
from cases import CASES
from graphs import flat
from laneway import Laneway
from process import Failure
from report import HEADER, Row

ROOT = Path(__file__).resolve().parents[2]
LEGEND = """
Figures are medians, with 4 scripted agents unless stated. Laneway checks every landing, and starts with no worktrees
and a warm plugin cache. `run` ends with the work on the run's green branch. `run --integrate` checks it again in a new
worktree and ends with it on the user's branch, where ralph-tui, which runs no check, also leaves it."""


def options() -> argparse.Namespace:
    cases = "\n".join(f"  {name:15}{(case.__doc__ or '').splitlines()[0]}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=f"{__doc__}\nIt builds the release binary, unless $LANEWAY names one.",
        epilog=f"cases:\n{cases}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", default=list(CASES), help="all of them by default")
    parser.add_argument("--seed", type=int, default=1, metavar="N", help="draws the graphs and the culprit (1)")
    parser.add_argument("--repeats", type=int, metavar="N", help="by default, slower cases take fewer")
    parser.add_argument("--json", action="store_true", help="print JSON, with every sample")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, one repeat and no verdicts")
    chosen = parser.parse_args()
    if unknown := [name for name in chosen.cases if name not in CASES]:
        parser.error(f"no case is named {unknown[0]}; choose from {', '.join(CASES)}")
    if chosen.repeats is not None and chosen.repeats < 1:
        parser.error("--repeats must be at least 1")
    return chosen


def binary() -> Path:
    if named := os.environ.get("LANEWAY"):
        return Path(shutil.which(named) or sys.exit(f"LANEWAY names no program: {named}"))
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "laneway"


def circumstances(bench: Bench) -> dict[str, str]:
    project = bench.project()
    processor = procfs.field(procfs.PROC / "cpuinfo", "model name")
    gibibytes = int(procfs.field(procfs.PROC / "meminfo", "MemTotal") or 0) / 2**20
    file_system = project.command("df", "--output=fstype", ".").text().split()[-1]
    programs = [project.command(program, "--version").text() for program in (bench.binary, "git")]
    return {
        "hardware": f"{len(os.sched_getaffinity(0))} cores of {processor}, {gibibytes:.0f} GiB, {file_system}",
        "versions": ", ".join([*programs, peer.VERSIONS, f"Linux {platform.release()}"]),
        "load": f"{os.getloadavg()[0]:.2f} at the start",
        "seed": str(bench.seed),
    }


def measure(bench: Bench, names: list[str]) -> Iterator[tuple[str, Row]]:
    Laneway(bench, flat(1)).time_run()  # Warms the plugin cache.
    for name in names:
        with bench.tidy() as own:
            try:
                for row in CASES[name](own):
                    yield name, replace(row, target=None) if bench.smoke else row
            except Failure as failure:
                yield name, Row("Setting the case up", failure)


def main() -> int:
    chosen = options()
    with tempfile.TemporaryDirectory(prefix="laneway-bench-") as folder:
        scratch = Path(folder).resolve()
        # A copy outlasts a rebuild, and tells this benchmark's processes from any others.
        copy = Path(shutil.copy(binary(), scratch / "laneway"))
        bench = Bench(copy, scratch / "cache", scratch, chosen.seed, chosen.repeats, chosen.smoke)
        facts = circumstances(bench)
        rows: list[tuple[str, Row]] = []
        if not chosen.json:
            print(*(f"- {name.capitalize()}: {fact}" for name, fact in facts.items()), LEGEND, "", HEADER, sep="\n")
        for case, row in measure(bench, chosen.cases):
            rows.append((case, row))
            print(row.markdown(case), file=sys.stderr if chosen.json else sys.stdout, flush=True)
    if chosen.json:
        print(json.dumps({**facts, "rows": [row.json(case) for case, row in rows]}, indent=2))
    return int(any(row.failure for _, row in rows))


if __name__ == "__main__":
    sys.exit(main())
