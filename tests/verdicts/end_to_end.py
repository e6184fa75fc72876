"""The whole job with only `laneway init`: the real Claude Code works on a project, against the mock model."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from checkout import Checkout
from judge import judge
from kind import INIT, Kind
from node_kinds import PNPM
from python_kinds import ITSDANGEROUS
from shell import Shell, SuiteError, write_program

MOCK_MODEL = Path(__file__).resolve().parent.parent / "fixtures/mock_model.py"


@dataclass(frozen=True)
class Story:
    """The task `careless` hands in a crash and is sent back. The task `careful` finds its own by running the tests."""

    kind: Kind
    careless_file: str
    careful_file: str
    # A line that fails with the message `crash-in-{}`. It is put together at run time, so only a test run shows it.
    crash: str
    addition: str


STORIES = (
    Story(
        ITSDANGEROUS,
        "src/itsdangerous/url_safe.py",
        "src/itsdangerous/encoding.py",
        crash='\nraise RuntimeError("crash-in-" + "{}")\n',
        addition="\nREVISED = True\n",
    ),
    Story(
        PNPM,
        "packages/core/src/ash_base.ts",
        "packages/core/src/oak_base.ts",
        crash='\nthrow new Error("crash-in-" + "{}");\n',
        addition="\nexport const revised = true;\n",
    ),
)


def tell(story: Story, folder: Path) -> None:
    """Raises SuiteError unless both tasks reach the user's branch in good order."""
    checkout = Checkout(story.kind, INIT, folder)
    claude = shutil.which("claude", path=os.environ["LANEWAY_TEST_TOOLS"])
    if not claude:
        raise SuiteError("not installed: claude")
    (folder / "bin/claude").symlink_to(claude)
    checkout.laneway("init")
    paths = (story.careless_file, story.careful_file)
    wanted = {path: (checkout.root / path).read_text() + story.addition for path in paths}

    with mock_model(script(story, checkout), checkout.shell) as url:
        # Only the agent gets the proxy, since set-up needs the registries. The mock refuses all that goes through it.
        variables = (
            f"ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY=dummy HTTPS_PROXY={url} https_proxy={url} "
            "NO_PROXY=127.0.0.1 no_proxy=127.0.0.1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1"
        )
        (folder / "bin/claude").unlink()
        write_program(folder / "bin/claude", f'exec env {variables} {claude} "$@"')
        status = checkout.run({"careless": "Revise one module.", "careful": "Revise another module."})

    outcomes = {task["id"]: (task["state"], task["attempts"]) for task in status["tasks"]}
    if outcomes != {"careless": ("landed", 2), "careful": ("landed", 1)}:
        raise SuiteError(f"the tasks' states and attempts are {outcomes}\n{checkout.laneway('status')}")
    checkout.laneway("integrate")
    for path, text in wanted.items():
        if checkout.shell.run(f"git show main:{path}") != text.strip():
            raise SuiteError(f"main does not have the finished work in {path}")
    clean = judge(story.kind, checkout.root, "origin/main", folder / "judge")
    if not clean.passes:
        raise SuiteError(f"main fails in a clean clone:\n{clean.output}")


def script(story: Story, checkout: Checkout) -> list[object]:
    """The model mends a crash only if it has been shown the crash's message."""

    def steps(task: str, path: str, finding_out: dict[str, str]) -> list[object]:
        text = (checkout.root / path).read_text()
        return [
            {"tool": "Read", "arguments": {"file_path": path}},
            {"write": path, "content": text + story.crash.format(task)},
            finding_out,
            {"write": path, "content": text + story.addition, "recalls": f"crash-in-{task}"},
            {"text": "Done."},
        ]

    run_tests = {"shell": " && ".join(checkout.check_commands())}
    return [
        ["Task careless:", steps("careless", story.careless_file, {"text": "That should do."})],
        ["Task careful:", steps("careful", story.careful_file, run_tests)],
    ]


@contextmanager
def mock_model(script: list[object], shell: Shell) -> Iterator[str]:
    """Gives the model's address."""
    command = [sys.executable, str(MOCK_MODEL), json.dumps(script)]
    model = subprocess.Popen(command, env=shell.environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    with model:
        try:
            assert model.stdout
            yield f"http://127.0.0.1:{int(model.stdout.readline())}"
        finally:
            model.terminate()
