"""A Temporal server on loopback, a bare repository as the remote, and workers with homes of their own."""

import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bench import Bench
from graphs import Graph
from laneway import Laneway, Setup
from process import Running, require
from project import AUTHOR, EMAIL, Project

TOOLS = Path(__file__).resolve().parents[1] / "cluster" / "tools.sh"


def temporal_program() -> str:
    ask = ["bash", "-ec", '. "$0"; echo "$LANEWAY_TEST_TEMPORAL"', str(TOOLS)]
    return subprocess.check_output(ask, text=True).strip()


@dataclass(frozen=True)
class Cluster:
    laneway: Laneway
    server: Running
    remote: Project

    def litter(self, refs: int) -> None:
        """Fills the remote as earlier jobs would have: each ref has a commit of its own."""
        marks, ref = self.remote.folder / "marks", "refs/laneway/earlier/last"
        with tempfile.TemporaryFile() as stream:
            for number in range(1, refs + 1):
                commit = f"commit {ref}\nmark :{number}\ncommitter {AUTHOR} <{EMAIL}> {number} +0000\ndata 0\n"
                stream.write(f"reset {ref}\n{commit}".encode())
            stream.seek(0)
            self.remote.command("git", "fast-import", f"--export-marks={marks}").run(stream)
        # Git would write each ref to a file of its own first, which takes minutes.
        lines = (f"{commit} refs/laneway/earlier/{commit}\n" for commit in marks.read_text().split()[1::2])
        (self.remote.repository / "packed-refs").write_text("# pack-refs with: sorted \n" + "".join(sorted(lines)))


@contextmanager
def staffed(bench: Bench, graph: Graph, setup: Setup, *, workers: int, jobs: int) -> Iterator[Cluster]:
    """The workers are ready, and have yet to fetch anything."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address, remote = f"127.0.0.1:{port}", bench.project()
    remote.command("git", "init", "--bare").run()
    table = {"cluster.temporal": address, "cluster.remote": str(remote.repository)}
    laneway = Laneway(bench, graph, replace(setup, settings={**setup.settings, **table}))
    options = ("--headless", "--ip=127.0.0.1", f"--port={port}", "--db-filename=temporal.db")
    temporal = bench.project().command(temporal_program(), "server", "start-dev", *options)
    with temporal.serving(ready=b"Server:") as server, ExitStack() as running:
        for _ in range(workers):
            machine = bench.project()
            machine.environment["BENCH_WORK"] = str(laneway.project.work)
            worker = machine.command(bench.binary, "worker", f"--temporal={address}", f"--jobs={jobs}")
            running.enter_context(worker.serving(ready=b"\n"))
        yield Cluster(laneway, server, remote)
        require(bool(remote.command("git", "for-each-ref", "refs/laneway/*/t1/1").text()), "the remote has no work")
