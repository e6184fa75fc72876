"""Judges a commit in a clean clone. It knows nothing of Laneway, and has a home of its own."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from kind import Kind
from shell import last_lines, new_user


@dataclass(frozen=True)
class Judgement:
    passes: bool
    output: str


def judge(kind: Kind, repository: Path, commit: str, folder: Path, merging: str | None = None) -> Judgement:
    """Tests `commit`, with the ref `merging` merged into it. The folder is made and then removed."""
    user = new_user(folder)
    user.run(f"git clone -q --no-local {repository} clone")
    clone = user.at(folder / "clone")
    clone.run(f"git checkout -q --detach {commit}")
    if merging:
        clone.run(f"git fetch -q origin {merging}; git merge -q --no-edit FETCH_HEAD")
    # No change breaks the set-up, so a failure there is an outage and no verdict.
    clone.run(kind.clean_install)
    ran = clone.attempt(kind.test)
    shutil.rmtree(folder)
    return Judgement(ran.returncode == 0, last_lines(ran))
