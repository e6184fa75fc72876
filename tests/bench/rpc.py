"""A client of `laneway serve`, in either framing."""

import json
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from process import PATIENCE_SECONDS, Command, Running, require

Call = tuple[str, Mapping[str, object]]


@dataclass(frozen=True)
class Answer:
    seconds: float
    result: Any


class Connection:
    def __init__(self, server: Running, ndjson: bool) -> None:
        assert server.child.stdin and server.child.stdout
        self.server, self.ndjson = server, ndjson
        self.requests, self.replies = server.child.stdin, server.child.stdout.fileno()

    def send(self, number: int, call: Call) -> None:
        body = json.dumps({"jsonrpc": "2.0", "id": number, "method": call[0], "params": call[1]}).encode()
        self.requests.write(body + b"\n" if self.ndjson else b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.requests.flush()

    def chunk(self) -> bytes:
        self.server.is_ready(self.replies, PATIENCE_SECONDS)
        chunk = os.read(self.replies, 1 << 16)
        require(bool(chunk), "the server ended without a reply")
        return chunk

    def receive(self) -> bytearray:
        """Only one request is ever open, so nothing follows its reply."""
        received = bytearray()
        if self.ndjson:
            while not received.endswith(b"\n"):
                received += self.chunk()
            return received
        while not (header := re.match(rb"Content-Length: (\d+)\r\n\r\n", received)):
            received += self.chunk()
        start, length = header.end(), int(header[1])
        while len(received) < start + length:
            received += self.chunk()
        return received[start:]

    def ask(self, number: int, call: Call) -> Answer:
        self.send(number, call)
        body = self.receive()
        seconds = self.server.elapsed()
        reply = json.loads(body)
        require("result" in reply, f"{call[0]}: {reply.get('error')}")
        return Answer(seconds, reply["result"])


def serve(program: Command, calls: Sequence[Call], *, ndjson: bool) -> Answer:
    """The last reply, timed from the server's spawn."""
    command = program.plus("serve", "--ndjson") if ndjson else program.plus("serve")
    with command.started(subprocess.PIPE, subprocess.PIPE) as server:
        connection = Connection(server, ndjson)
        answers = [connection.ask(number, call) for number, call in enumerate([("initialize", {}), *calls])]
        connection.requests.close()
    return answers[-1]
