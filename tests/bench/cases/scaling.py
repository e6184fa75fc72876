"""How the cost of a task grows with the size of the plan and the number of agents."""

import json
from collections.abc import Iterator
from functools import partial

from bench import Bench, Trial
from formats import FORMATS, Format
from graphs import AGENTS, Graph, chain, flat
from laneway import Laneway, Setup
from process import require
from report import Against, Row


def time_per_task(bench: Bench, size: int, agents: int) -> float:
    return Laneway(bench, flat(size), Setup({"jobs": agents})).time_run() / size


def many_tasks(bench: Bench) -> Iterator[Row]:
    """Time per task in a long run, against a short one"""
    sizes = bench.size((1000, 100), smoke=(4, 2))
    many, few = bench.medians(*(partial(time_per_task, bench, size, AGENTS) for size in sizes), repeats=1)
    yield Row(f"{sizes[0]:,} instant tasks: `run`, per task", many, Against(f"{sizes[1]} tasks", few), 1.25)


def many_agents(bench: Bench) -> Iterator[Row]:
    """Time per task with many agents, against four"""
    size, crowd = bench.size((256, 64), smoke=(5, 5))
    many, few = bench.medians(*(partial(time_per_task, bench, size, agents) for agents in (crowd, AGENTS)), repeats=1)
    yield Row(f"{size} instant tasks, {crowd} agents: `run`, per task", many, Against(f"{AGENTS} agents", few), 1.25)


def dry_run(bench: Bench, source: Format, graph: Graph) -> Trial:
    command = Laneway(bench, graph, Setup(plan=source.write)).program.plus("run", "--dry-run", "--json")
    expected = len(graph), len(graph) if graph[-1].needs else 1

    def trial() -> float:
        finished = command.plus(*source.arguments).run()
        outline = json.loads(finished.stdout)
        found = len(outline["order"]), len(outline["criticalPath"])
        require(found == expected, f"the tasks and the longest chain number {found}, not {expected}")
        return finished.seconds

    return trial


def planning(bench: Bench) -> Iterator[Row]:
    """Reading and planning a large plan in each format, against one a tenth of its size"""
    sizes = bench.size((20_000, 2000), smoke=(20, 2))
    for source in FORMATS:
        dry_run(bench, source, flat(1))()  # Compiles its plugin.
        for shape in (flat, chain) if source.can_be_flat else (chain,):
            with bench.tidy() as own:
                large, small = own.medians(*(dry_run(own, source, shape(size)) for size in sizes), repeats=3)
            work = f"{sizes[0]:,} tasks, {source.name}, {shape.__name__}: `run --dry-run`"
            yield Row(work, large, Against(f"{sizes[1]:,} tasks", small), 12)
