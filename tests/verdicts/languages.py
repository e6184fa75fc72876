"""How each language spells the sample project's modules and tests.

Every module has one function of a number. A test calls it with 3.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass


@dataclass(frozen=True)
class Module:
    part: str
    name: str
    # An expression of `x`, which is the argument, or the helper's result if there is a helper.
    result: str
    helper: str | None = None

    @property
    def id(self) -> str:
        return f"{self.part}_{self.name}"

    @property
    def helper_id(self) -> str:
        return f"{self.part}_{self.helper}"


@dataclass(frozen=True)
class Test:
    part: str
    name: str
    module: str
    # The file has a test case for each of these expressions.
    expected: tuple[str, ...]
    skipped: bool = False

    @property
    def id(self) -> str:
        return f"{self.part}_{self.name}"

    @property
    def module_id(self) -> str:
        return f"{self.part}_{self.module}"


class Language(ABC):
    """Each method gives files, by path."""

    @abstractmethod
    def module(self, module: Module) -> dict[str, str]: ...

    @abstractmethod
    def test(self, test: Test) -> dict[str, str]: ...

    def index(self, part: str, modules: list[Module]) -> dict[str, str]:
        """Most languages find modules without a list of them."""
        return {}


@dataclass(frozen=True)
class Python(Language):
    package: str

    def module(self, module: Module) -> dict[str, str]:
        head = f"from sample import {module.helper_id}\n\n\n" if module.helper else ""
        call = f"    x = {module.helper_id}.value(x)\n" if module.helper else ""
        return {f"{self.package}/{module.id}.py": f"{head}def value(x):\n{call}    return {module.result}\n"}

    def test(self, test: Test) -> dict[str, str]:
        skip = "@pytest.mark.skip\n" if test.skipped else ""
        text = ("import pytest\n" if test.skipped else "") + f"from sample.{test.module_id} import value\n"
        for number, expected in enumerate(test.expected):
            text += f"\n\n{skip}def test_value_{number}():\n    assert value(3) == {expected}\n"
        return {f"tests/test_{test.id}.py": text}


@dataclass(frozen=True)
class Node(Language):
    """JavaScript or TypeScript. The fields are templates, in which `{}` is a module's or a test's name."""

    module_path: str
    module_head: str
    helper_import: str
    test_path: str
    test_head: str

    def module(self, module: Module) -> dict[str, str]:
        head = self.helper_import.replace("{}", module.helper_id) + "\n\n" if module.helper else ""
        call = "  x = helper.value(x);\n" if module.helper else ""
        text = f"{head}{self.module_head} {{\n{call}  return {module.result};\n}}\n"
        return {self.module_path.format(module.id): text}

    def test(self, test: Test) -> dict[str, str]:
        case = "it.skip" if test.skipped else "it"
        text = self.test_head.replace("{}", test.module_id) + f'\n\ndescribe("{test.id}", () => {{\n'
        for number, expected in enumerate(test.expected):
            text += f'  {case}("gives value {number}", () => assert.equal(value(3), {expected}));\n'
        return {self.test_path.format(test.id): text + "});\n"}


class Rust(Language):
    def module(self, module: Module) -> dict[str, str]:
        call = f"    let x = super::{module.helper}::value(x);\n" if module.helper else ""
        text = f"pub fn value(x: i32) -> i32 {{\n{call}    {module.result}\n}}\n"
        return {f"src/{module.part}/{module.name}.rs": text}

    def test(self, test: Test) -> dict[str, str]:
        skip = "#[ignore]\n" if test.skipped else ""
        text = f"use sample::{test.part}::{test.module}::value;\n"
        for number, expected in enumerate(test.expected):
            text += f"\n#[test]\n{skip}fn value_{number}() {{\n    assert_eq!(value(3), {expected});\n}}\n"
        return {f"tests/{test.id}.rs": text}

    def index(self, part: str, modules: list[Module]) -> dict[str, str]:
        return {f"src/{part}.rs": "".join(f"pub mod {module.name};\n" for module in modules)}


class Go(Language):
    def module(self, module: Module) -> dict[str, str]:
        call = f"\tx = {module.helper}Value(x)\n" if module.helper else ""
        text = f"package {module.part}\n\nfunc {module.name}Value(x int) int {{\n{call}\treturn {module.result}\n}}\n"
        return {f"{module.part}/{module.name}.go": text}

    def test(self, test: Test) -> dict[str, str]:
        skip = "\tt.Skip()\n" if test.skipped else ""
        text = f'package {test.part}\n\nimport "testing"\n'
        for number, expected in enumerate(test.expected):
            text += f"\nfunc Test{test.name.title()}{number}(t *testing.T) {{\n{skip}"
            text += f"\tif got := {test.module}Value(3); got != {expected} {{\n\t\tt.Fatal(got)\n\t}}\n}}\n"
        return {f"{test.part}/{test.name}_test.go": text}


class C(Language):
    def module(self, module: Module) -> dict[str, str]:
        head = f"int {module.helper_id}(int);\n\n" if module.helper else ""
        call = f"    x = {module.helper_id}(x);\n" if module.helper else ""
        return {f"src/{module.id}.c": f"{head}int {module.id}(int x) {{\n{call}    return {module.result};\n}}\n"}

    def test(self, test: Test) -> dict[str, str]:
        cases = "".join(f"    if ({test.module_id}(3) != {expected}) return 1;\n" for expected in test.expected)
        if test.skipped:
            cases = f"#if 0\n{cases}#endif\n"
        text = f"int {test.module_id}(int);\n\nint main(void) {{\n{cases}    return 0;\n}}\n"
        return {f"tests/test_{test.id}.c": text}
