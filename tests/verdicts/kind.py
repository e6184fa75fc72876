"""What the suite needs to know about a kind of project."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from change import Change
from shell import Shell

# This stands for the settings that `laneway init` writes.
INIT = "init"


class Source(Protocol):
    """Where a project's files come from, and what agents may do to them."""

    def create(self, checkout: Shell) -> None: ...

    def changes(self, checkout: Path) -> list[Change]: ...


@dataclass(frozen=True)
class Kind:
    name: str
    source: Source
    # What a contributor runs once in the checkout. Any lock file that it writes is committed.
    install: str
    # What the judge runs to set up a clean clone.
    clean_install: str
    # The project's test command, for the contributor and the judge.
    test: str
    # Runs take turns with these. Each is INIT or the text of hand-written settings.
    settings: tuple[str, ...]
    # The contributor's active virtualenv, relative to the checkout.
    virtualenv: str | None = None
    # The contributor's other variables, in which `{checkout}` is filled in.
    variables: Mapping[str, str] = field(default_factory=dict)
