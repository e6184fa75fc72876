"""Runs outside programs with a cleared environment and a scratch home."""

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = ("cargo", "cc", "git", "go", "make", "node", "npm", "pnpm", "python3", "uv")
TIME_LIMIT = 900

# These tell a package client where its registry is, and which certificates to trust.
NETWORK = re.compile(
    r"SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|(HTTPS?|NO)_PROXY|PIP_(CERT|INDEX_URL)|UV_DEFAULT_INDEX"
    r"|P?NPM_CONFIG_(REGISTRY|CAFILE)|CARGO_HTTP_\w+",
    re.IGNORECASE,
)


class SuiteError(Exception):
    """Something kept the suite from reaching a verdict."""


@dataclass(frozen=True)
class Shell:
    """A folder and an environment to run commands in."""

    folder: Path
    environment: Mapping[str, str]

    def at(self, folder: Path) -> "Shell":
        return Shell(folder, self.environment)

    def with_variables(self, **variables: str) -> "Shell":
        return Shell(self.folder, {**self.environment, **variables})

    def with_programs(self, folder: Path) -> "Shell":
        return self.with_variables(PATH=f"{folder}:{self.environment['PATH']}")

    def attempt(self, script: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["/bin/sh", "-ec", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT,
            check=False,
        )

    def run(self, script: str) -> str:
        """Gives the output of a script that has to succeed."""
        ran = self.attempt(script)
        if ran.returncode:
            raise SuiteError(f"`{script}` exited with {ran.returncode} in {self.folder}:\n{last_lines(ran)}")
        return ran.stdout.strip()


def last_lines(ran: subprocess.CompletedProcess[str]) -> str:
    return "\n".join(ran.stdout.splitlines()[-20:] + ran.stderr.splitlines()[-20:])


def new_user(folder: Path) -> Shell:
    """Makes a home in the folder. Users share only caches that are keyed by content, so that they start quickly."""
    tools = Path(os.environ["LANEWAY_VERDICT_TOOLS"])
    path = f"{tools}/bin:/usr/bin:/bin"
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=path)]:
        raise SuiteError(f"not installed: {', '.join(missing)}")
    identity = "[user]\nname = Sample\nemail = sample@example.invalid\n[init]\ndefaultBranch = main\n"
    write_files(folder, {"home/.gitconfig": identity, "home/.config/go/telemetry/mode": "off\n"})
    (folder / "tmp").mkdir()
    environment = {
        **{name: value for name, value in os.environ.items() if NETWORK.fullmatch(name)},
        "PATH": path,
        "HOME": f"{folder}/home",
        "TMPDIR": f"{folder}/tmp",
        "LANG": "C.UTF-8",
        "NO_COLOR": "1",
        "GIT_CONFIG_NOSYSTEM": "1",
        "XDG_CACHE_HOME": f"{tools}/cache",
        "CARGO_HOME": f"{tools}/cache/cargo",
        "GOCACHE": f"{tools}/cache/go-build",
        "PIP_CACHE_DIR": f"{tools}/cache/pip",
        "UV_CACHE_DIR": f"{tools}/cache/uv",
        "GOPROXY": "off",
        "GOTOOLCHAIN": "local",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "npm_config_cache": f"{tools}/cache/npm",
        "npm_config_prefer_offline": "true",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "pnpm_config_store_dir": f"{tools}/cache/pnpm-store",
        "pnpm_config_prefer_offline": "true",
        "pnpm_config_update_notifier": "false",
    }
    return Shell(folder, environment)


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_program(path: Path, script: str) -> None:
    write_files(path.parent, {path.name: f"#!/bin/sh\n{script}\n"})
    path.chmod(0o755)
