"""How little a run waits, and how few checks it spends."""

from collections.abc import Iterator
from dataclasses import replace

import graphs
from bench import Bench, Median
from graphs import Graph, Shape
from laneway import BROKEN, Laneway, Setup
from report import Against, Row

BREAK_ONCE = f'if [ "$LANEWAY_ROLE" = repair ]; then rm {BROKEN}; else echo > {BROKEN}; fi'


def schedule(bench: Bench, shape: Shape, *, target: float | None, repeats: int) -> Iterator[Row]:
    size, task_seconds, check_seconds = bench.size((20, 1.0, 0.5), smoke=(5, 0.02, 0.01))
    random = bench.random(shape.__name__)
    graph = graphs.timed(shape(size, random), task_seconds, random)
    setup = Setup({"check_jobs": 2}, check_seconds)
    without_head_start = replace(setup, settings={**setup.settings, "head_start": False})
    on, off = bench.medians(
        lambda: Laneway(bench, graph, setup).time_run(),
        lambda: Laneway(bench, graph, without_head_start).time_run(),
        repeats=repeats,
    )
    work = f"{len(graph)} tasks, {shape.__name__}, a {check_seconds} s check: `run`"
    path = Against("critical path + one check", graphs.critical_path(graph) + check_seconds)
    bound = Against(f"lower bound for {graphs.AGENTS} agents + one check", graphs.lower_bound(graph) + check_seconds)
    yield Row(work, on, path, target)
    yield Row(work, on, bound)
    yield Row(f"{work} with `head_start = false`", off, path)


def critical_path(bench: Bench) -> Iterator[Row]:
    """Strands of timed tasks with cross edges, against their critical path"""
    return schedule(bench, graphs.strands, target=1.1, repeats=3)


def other_shapes(bench: Bench) -> Iterator[Row]:
    """The same for layers, a tree, a diamond and a graph too wide for its agents"""
    for shape in (graphs.layers, graphs.tree, graphs.diamond):
        yield from schedule(bench, shape, target=1.1, repeats=1)
    yield from schedule(bench, graphs.wide, target=None, repeats=1)


def batching(bench: Bench) -> Iterator[Row]:
    """Runs of a slow check, the base's and reruns included, with and without a culprit"""
    size, agents, check_seconds = bench.size((32, 16, 1.0), smoke=(3, 3, 0.01))
    setup = Setup({"jobs": agents, "check_jobs": 1}, check_seconds)
    random = bench.random("culprit")

    def check_runs(graph: Graph) -> float:
        laneway = Laneway(bench, graph, setup)
        laneway.time_run()
        return laneway.check_runs()

    def with_culprit() -> Graph:
        culprit = random.randint(1, size)
        return [replace(task, script=BREAK_ONCE) if task.number == culprit else task for task in graphs.flat(size)]

    clean, broken = bench.medians(lambda: check_runs(graphs.flat(size)), lambda: check_runs(with_culprit()), repeats=3)
    work = f"{size} instant tasks, {agents} agents, a {check_seconds:g} s check, 1 check slot"
    for case, counts, target in ((work, clean, 5), (f"{work}, one culprit", broken, 16)):
        worst = Median([max(counts.samples)]) if isinstance(counts, Median) else counts
        yield Row(f"{case}: the worst run", worst, target=target, unit="check runs")
