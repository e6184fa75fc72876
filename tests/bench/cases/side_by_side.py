"""Laneway and the peer on the same plans."""

from collections.abc import Iterator

from bench import Bench
from graphs import Graph, chain, flat
from laneway import Laneway, Setup
from peer import Peer
from project import Files, source_tree
from report import Against, Row


def race(bench: Bench, work: str, graph: Graph, files: Files, *, target: float, repeats: int) -> Iterator[Row]:
    setup = Setup(files=files)
    Peer(bench, flat(1)).time_run()  # Bun has a cache to warm too.
    integrated, theirs, plain = bench.medians(
        lambda: Laneway(bench, graph, setup).time_run_and_integrate(),
        lambda: Peer(bench, graph, files).time_run(),
        lambda: Laneway(bench, graph, setup).time_run(),
        repeats=repeats,
    )
    yield Row(f"{work}: `run --integrate`", integrated, Against("ralph-tui", theirs), target, speed_up=True)
    yield Row(f"{work}: `run`", plain, Against("ralph-tui", theirs), speed_up=True)


def independent(bench: Bench) -> Iterator[Row]:
    """Independent instant tasks, against ralph-tui"""
    size = bench.size(12, smoke=3)
    return race(bench, f"{size} independent instant tasks", flat(size), {}, target=2, repeats=7)


def chained(bench: Bench) -> Iterator[Row]:
    """A chain of instant tasks, against ralph-tui"""
    size = bench.size(6, smoke=2)
    return race(bench, f"A chain of {size} instant tasks", chain(size), {}, target=2, repeats=7)


def big_repository(bench: Bench) -> Iterator[Row]:
    """Instant tasks in a large repository, against ralph-tui"""
    size, files = bench.size((24, 10_000), smoke=(3, 20))
    return race(bench, f"{size} instant tasks, {files:,} files", flat(size), source_tree(files), target=4, repeats=1)
