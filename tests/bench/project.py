"""A scratch repository, with a home and an environment of its own."""

import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from graphs import Graph, Task
from process import Command, require

Files = Mapping[str, str]

AGENT = Path(__file__).with_name("agent.sh").resolve()
AUTHOR, EMAIL = "Bench", "bench@example.com"


class Project:
    def __init__(self, folder: Path, cache: Path) -> None:
        self.folder = folder
        self.repository, self.work, home, programs = (folder / name for name in ("repository", "work", "home", "bin"))
        for each in (self.repository, self.work, home, programs):
            each.mkdir()
        (programs / "claude").symlink_to(AGENT)
        (home / ".gitconfig").write_text(f"[user]\nname = {AUTHOR}\nemail = {EMAIL}\n")
        (home / ".config/laneway").mkdir(parents=True)
        (home / ".config/laneway/laneway.toml").write_text('sandbox.write = ["$BENCH_WORK"]\n')
        git = Path(shutil.which("git") or "/usr/bin/git")
        self.environment = {
            "PATH": os.pathsep.join(map(str, [programs, git.parent, "/usr/bin", "/bin"])),
            "HOME": str(home),
            "XDG_CACHE_HOME": str(cache),
            "GIT_CONFIG_NOSYSTEM": "1",
            "BENCH_WORK": str(self.work),
        }

    def command(self, *words: str | Path) -> Command:
        return Command(words, self.repository, self.environment)

    def create(self, files: Files) -> None:
        """Commits the files to `main` and checks them out."""
        self.command("git", "init", "--initial-branch=main").run()
        with tempfile.TemporaryFile() as stream:
            stream.write(f"commit refs/heads/main\ncommitter {AUTHOR} <{EMAIL}> 0 +0000\ndata 5\nStart\n".encode())
            for path, text in files.items():
                stream.write(f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n".encode())
            stream.seek(0)
            self.command("git", "fast-import").run(stream)
        self.command("git", "reset", "--hard").run()

    def script_agents(self, graph: Graph) -> None:
        for task in graph:
            in_order = "".join(f"test -e {Task(need).file} || exit 1\n" for need in task.needs)
            if script := in_order + (f"sleep {task.seconds}\n" if task.seconds else "") + task.script:
                (self.work / task.id).write_text(script)

    def files_on(self, branch: str) -> set[str]:
        return set(self.command("git", "ls-tree", "--name-only", branch).text().splitlines())

    def require_work_on(self, branch: str, graph: Graph) -> None:
        missing = {task.file for task in graph} - self.files_on(branch)
        require(not missing, f"{branch} lacks the files of {len(missing)} of {len(graph)} tasks")


def source_tree(size: int) -> Files:
    """Distinct files of about 1 kB, 50 to a folder."""
    return {
        f"src/p{number // 1000}/m{number // 50}/f{number}.py": f"value_{number} = compute({number})\n" * 40
        for number in range(size)
    }
