"""A real Temporal server on loopback."""

import json
import os
import socket
import urllib.request
from typing import Any

from machine import Machine, until

NAMESPACES = ("default", "team")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Temporal:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.port, self.http_port = machine, free_port(), free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self) -> None:
        # Now and then the development server panics as it starts, when several start at once.
        for _ in range(3):
            self.launch()
            until(lambda: self.program.has_ended or self.answers(), "the server answers")
            if not self.program.has_ended:
                return
        raise AssertionError(self.program.output)

    def launch(self) -> None:
        self.program = self.machine.start(
            os.environ["LANEWAY_TEST_TEMPORAL"],
            *("server", "start-dev", "--headless", "--ip=127.0.0.1", "--db-filename=temporal.db"),
            f"--port={self.port}",
            f"--http-port={self.http_port}",
            *(f"--namespace={name}" for name in NAMESPACES),
        )

    def answers(self) -> bool:
        try:
            return bool(self.get("default"))
        except OSError:
            return False

    def get(self, path: str) -> Any:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.http_port}/api/v1/namespaces/{path}", timeout=10) as reply:
            return json.load(reply)

    def activities(self, namespace: str = "default") -> list[Any]:
        return list(self.get(f"{namespace}/activities").get("executions", []))

    def stored(self) -> bytes:
        return b"".join(file.read_bytes() for file in self.machine.home.glob("temporal.db*"))
