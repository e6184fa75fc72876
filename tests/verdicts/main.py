"""Compares Laneway's verdicts on real projects with those of a clean clone. Run it through test.sh."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compiled_kinds import C_MAKE, GO, HECK, RUST
from end_to_end import STORIES, Story, tell
from kind import Kind
from node_kinds import DEEP_EQUAL, JEST, JEST_KNOWN, NPM_TSC, PNPM, VITEST
from python_kinds import ITSDANGEROUS, PIP_FLAT, PIP_SRC, TOOLZ, UV
from report import table
from shell import SuiteError
from trial import Outcome, Trial, try_kind

# The slow ones come first, so that none is left running alone at the end.
KINDS = (
    *(TOOLZ, ITSDANGEROUS, PIP_SRC, PIP_FLAT, JEST, JEST_KNOWN, PNPM, RUST),
    *(HECK, VITEST, NPM_TSC, UV, GO, DEEP_EQUAL, C_MAKE),
)
END_TO_END = "end-to-end"
# This is enough for every sort of change to meet every kind, and for over 300 verdicts.
FULL = 21


@dataclass(frozen=True)
class Result:
    passed: int
    failures: list[str]
    trial: Trial | None = None


def parse_options() -> argparse.Namespace:
    names = [*(kind.name for kind in KINDS), END_TO_END]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the changes, their order and the settings")
    parser.add_argument("--kinds", nargs="+", choices=names, default=names, metavar="KIND", help=", ".join(names))
    parser.add_argument("--changes", nargs="+", metavar="NAME", help="make only these, such as delete-helper")
    parser.add_argument("--sample", type=int, default=3, metavar="N", help="verdicts for each kind (default: 3)")
    parser.add_argument("--full", action="store_const", const=FULL, dest="sample", help=f"means --sample {FULL}")
    parser.add_argument("--jobs", type=int, default=2, help="kinds at once (default: 2)")
    parser.add_argument("--keep", action="store_true", help="keep the projects of the kinds that fail")
    options = parser.parse_args()
    if min(options.sample, options.jobs) < 1:
        parser.error("--sample and --jobs must be at least 1")
    return options


def carry_out(job: Kind | Story, options: argparse.Namespace, scratch: Path) -> Result:
    name = job.name if isinstance(job, Kind) else f"{END_TO_END}-{job.kind.name}"
    started = time.monotonic()
    try:
        if isinstance(job, Kind):
            trial = try_kind(job, options.seed, options.sample, options.changes, scratch / name)
            wrong = [verdict for verdict in trial.verdicts if verdict.outcome is not Outcome.RIGHT]
            failures = [f"{verdict.outcome.value}: {verdict.task}\n{verdict.detail}" for verdict in wrong]
            result = Result(trial.count(Outcome.RIGHT), failures, trial)
        else:
            tell(job, scratch / name)
            result = Result(1, [])
    except (SuiteError, OSError, subprocess.TimeoutExpired) as error:
        result = Result(0, [f"error: {name}\n{error}"])
    lines = [f"{'FAILED' if result.failures else 'ok':6} {name} ({time.monotonic() - started:.0f} s)"]
    lines += [textwrap.indent(failure.replace("\n", "\n  "), "  ") for failure in result.failures]
    print("\n".join(lines), flush=True)
    if not (options.keep and result.failures):
        shutil.rmtree(scratch / name, ignore_errors=True)
    return result


def main() -> int:
    options = parse_options()
    jobs: list[Kind | Story] = [*STORIES] if END_TO_END in options.kinds else []
    jobs += [kind for kind in KINDS if kind.name in options.kinds]
    scratch = Path(tempfile.mkdtemp(prefix="verdicts-")).resolve()
    with ThreadPoolExecutor(options.jobs) as pool:
        results = list(pool.map(lambda job: carry_out(job, options, scratch), jobs))

    if trials := [result.trial for result in results if result.trial]:
        print(f"\nSeed {options.seed}. The last two columns count the commands that Laneway ran, for each verdict.")
        print(table(trials))
    failed = sum(len(result.failures) for result in results)
    if options.keep and failed:
        print(f"The projects that failed are in {scratch}")
    else:
        shutil.rmtree(scratch)
    print(f"{sum(result.passed for result in results)} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
