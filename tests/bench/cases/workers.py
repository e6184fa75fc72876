"""What more workers gain, and what sending a job to one costs."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import procfs
from bench import Bench, Median
from cluster import staffed
from graphs import chain, flat
from laneway import SLEEP_AT_GATE, Laneway, Setup
from report import Against, Row


def scaling(bench: Bench) -> Iterator[Row]:
    """Four workers against one, on sleeping agents and checks"""
    size, task_seconds, check_seconds = bench.size((32, 5, 1), smoke=(2, 0.01, 0.01))
    graph = [replace(task, seconds=task_seconds) for task in flat(size)]
    jobs = 2

    def time_run(workers: int) -> float:
        setup = Setup({"jobs": workers * jobs}, check_seconds)
        with staffed(bench, graph, setup, workers=workers, jobs=jobs) as cluster:
            return cluster.laneway.time_run()

    four, one = bench.medians(partial(time_run, 4), partial(time_run, 1), repeats=1)
    work = f"{size} tasks of {task_seconds} s, a {check_seconds} s check, 4 workers of {jobs} jobs: `run`"
    yield Row(work, four, Against("1 worker", one), 3.2, speed_up=True)


def cost(bench: Bench) -> Iterator[Row]:
    """The time that a worker adds to a job, on a chain whose jobs run one after another"""
    size, refs = bench.size((20, 10_000), smoke=(2, 3))
    graph = chain(size)
    setup = Setup({"head_start": False})

    def time_per_job(laneway: Laneway) -> float:
        return laneway.time_run() / (len(graph) + laneway.check_runs())

    def on_a_worker(earlier_refs: int = 0) -> float:
        with staffed(bench, graph, setup, workers=1, jobs=2) as cluster:
            cluster.litter(earlier_refs)
            return time_per_job(cluster.laneway)

    remote, local, littered = bench.medians(
        on_a_worker, lambda: time_per_job(Laneway(bench, graph, setup)), partial(on_a_worker, refs), repeats=3
    )
    work = f"A chain of {len(graph)} instant tasks on a worker: `run`, per attempt or check"
    yield Row(work, remote, Against("with no cluster", local))
    if isinstance(remote, Median) and isinstance(local, Median):
        added = Median([far - near for far, near in zip(remote.samples, local.samples, strict=True)])
        yield Row("The time added to each job", added)
    yield Row(f"The same chain, with {refs:,} refs on the remote", littered, Against("with none", remote))


def upkeep(bench: Bench) -> Iterator[Row]:
    """The processor time that it takes to follow many sleeping jobs on workers"""
    workers, jobs, window = bench.size((4, 25, 10), smoke=(1, 2, 0.1))
    graph = [replace(task, script=SLEEP_AT_GATE) for task in flat(workers * jobs)]
    with (
        staffed(bench, graph, Setup({"jobs": len(graph)}), workers=workers, jobs=jobs + 1) as cluster,
        cluster.laneway.asleep() as runner,
    ):
        processes = {"the runner": runner.child.pid, "the Temporal server": cluster.server.child.pid}
        before = {name: procfs.processor_seconds(pid) for name, pid in processes.items()}
        time.sleep(window)
        spent = {name: procfs.processor_seconds(pid) - before[name] for name, pid in processes.items()}
    for name, seconds in spent.items():
        yield Row(
            f"{len(graph)} agents asleep on workers: {name}", Median([100 * seconds / window]), unit="% of a core"
        )
