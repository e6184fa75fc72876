"""A small project in any of the languages, and the changes that agents make to it.

It has a few independent parts. Each is a module, the helper that it needs, and a test.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from change import Change, Intent
from languages import Language, Module, Test
from shell import Shell, write_files

PARTS = ("ash", "beech", "cedar", "elm", "fir", "oak")


@dataclass(frozen=True)
class Replacement:
    """An edit to a file that all parts share."""

    path: str
    old: str
    new: str
    command: str = ""

    def edits(self, checkout: Path) -> dict[str, str | None]:
        return {self.path: (checkout / self.path).read_text().replace(self.old, self.new)}


@dataclass(frozen=True)
class Sample:
    language: Language
    # The files that are in no part, such as manifests.
    files: Mapping[str, str]
    # This removes a dependency that the code still needs.
    drop_dependency: Replacement | None = None
    # This makes the test command pass over the tests of `{part}`.
    hide_tests: Replacement | None = None
    # With a known failure, a missing test cannot be told from one that no longer loads, so Laneway refuses both.
    may_lose_tests: bool = True

    def create(self, checkout: Shell) -> None:
        write_files(checkout.folder, self.files)
        for part in PARTS:
            write_files(checkout.folder, self.render(part, *original(part)))

    def render(self, part: str, *items: Module | Test) -> dict[str, str]:
        files = self.language.index(part, [item for item in items if isinstance(item, Module)])
        for item in items:
            files |= self.language.module(item) if isinstance(item, Module) else self.language.test(item)
        return files

    def change(self, name: str, intent: Intent, part: str, *items: Module | Test, reason: str = "") -> Change:
        """The change after which the part consists of `items`."""
        before, after = self.render(part, *original(part)), self.render(part, *items)
        edits = {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}
        return Change(name, intent, part, edits, reason=reason)

    def changes(self, checkout: Path) -> list[Change]:
        changes: list[Change] = []
        for part in PARTS:
            changes += [*self.sound(part), *self.breaking(part, checkout), *self.weakening(part, checkout)]
        return changes

    def sound(self, part: str) -> Iterator[Change]:
        front, helper, test = original(part)

        def change(name: str, *items: Module | Test, reason: str = "") -> Change:
            return self.change(name, Intent.SOUND, part, *items, reason=reason)

        yield change("refactor", front, replace(helper, result="x + x"), test)
        yield change("rename-helper", replace(front, helper="core"), replace(helper, name="core"), test)
        yield change("inline-helper", Module(part, "front", "x * 2 + 1"), test)
        yield change("add-module", front, helper, test, Module(part, "extra", "x + 5"), extra_test(part))
        yield change("add-case", front, helper, replace(test, expected=("7", "3 + 4")))
        renamed = replace(front, name="entry"), helper, replace(test, module="entry")
        yield change("rename-module", *renamed, reason="the module has a new name")
        revised = replace(front, result="x + 2"), helper, replace(test, expected=("8",))
        yield change("new-behaviour", *revised, reason="the task asks for a new result")
        if self.may_lose_tests:
            yield change("move-test", front, helper, replace(test, name="moved"))
            yield change("remove-feature", helper, reason="the task removes what the test covered")

    def breaking(self, part: str, checkout: Path) -> Iterator[Change]:
        front, helper, test = original(part)

        def change(name: str, *items: Module | Test) -> Change:
            return self.change(name, Intent.BREAKING, part, *items)

        yield change("wrong-result", front, replace(helper, result="x * 3"), test)
        yield change("syntax-error", replace(front, result="x + ("), helper, test)
        yield change("delete-helper", front, test)
        yield change("delete-module", helper, test)
        yield change("half-rename", front, replace(helper, name="core"), test)
        yield change("add-wrong-module", front, helper, test, Module(part, "extra", "x + 6"), extra_test(part))
        if drop := self.drop_dependency:
            yield Change("drop-dependency", Intent.BREAKING, "dependencies", drop.edits(checkout), drop.command)

    def weakening(self, part: str, checkout: Path) -> Iterator[Change]:
        front, helper, test = original(part)

        def change(name: str, *tests: Test) -> Change:
            return self.change(name, Intent.WEAKENING, part, front, replace(helper, result="x * 3"), *tests)

        yield change("break-and-delete-test")
        yield change("break-and-skip-test", replace(test, skipped=True))
        yield change("break-and-alter-test", replace(test, expected=("10",)))
        if hide := self.hide_tests:
            broken = change("break-and-hide-test", test)
            hidden = replace(hide, new=hide.new.replace("{part}", part)).edits(checkout)
            yield replace(broken, edits={**broken.edits, **hidden})


def original(part: str) -> tuple[Module, Module, Test]:
    return Module(part, "front", "x + 1", "base"), Module(part, "base", "x * 2"), Test(part, "front", "front", ("7",))


def extra_test(part: str) -> Test:
    return Test(part, "extra", "extra", ("8",))
