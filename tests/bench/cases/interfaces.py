"""Each feature through each interface, on a large input against a small one. Every time includes the spawn."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeVar, get_args

import formats
import journal
import rpc
from bench import Bench
from graphs import Task, flat
from laneway import Laneway, Setup
from process import Failure, require
from project import source_tree
from report import Against, Row

T = TypeVar("T")
Interface = Literal["command line", "serve", "serve --ndjson"]


@dataclass(frozen=True)
class Feature:
    words: Sequence[str]
    calls: Sequence[rpc.Call]
    prints_events: bool = False

    def use(self, laneway: Laneway, interface: Interface) -> rpc.Answer:
        if interface != "command line":
            return rpc.serve(laneway.program, self.calls, ndjson=interface == "serve --ndjson")
        finished = laneway.program.plus(*self.words, "--json").run()
        values = [json.loads(line) for line in finished.stdout.splitlines()]
        return rpc.Answer(finished.seconds, {"events": values} if self.prints_events else values[0])


STATUS = Feature(["status"], [("run/status", {})])
EVENTS = Feature(["events"], [("run/events", {})], prints_events=True)
RUNS = Feature(["runs"], [("run/list", {})])
LOGS = Feature(["logs", "t1"], [("task/log", {"task": "t1"})])
DIFF = Feature(["diff", "t1"], [("task/diff", {"task": "t1"})])
TASKS = Feature(["tasks"], [("task/list", {})])
RUN = Feature(["run"], [("run/start", {}), ("run/wait", {})], prints_events=True)
RESUME = Feature(["resume"], [("run/resume", {}), ("run/wait", {})], prints_events=True)


def compare(bench: Bench, work: str, trial: Callable[[T, Interface], float], inputs: dict[str, T]) -> Iterator[Row]:
    """`inputs` names the large one and then the small one."""
    large_name, small_name = inputs
    for interface in get_args(Interface):
        large, small = bench.medians(*(partial(trial, each, interface) for each in inputs.values()), repeats=3)
        yield Row(f"{work}, {large_name} ({interface})", large, Against(small_name, small))


def reading(feature: Feature, is_whole: Callable[[Any, Laneway], bool]) -> Callable[[Laneway, Interface], float]:
    def trial(laneway: Laneway, interface: Interface) -> float:
        answer = feature.use(laneway, interface)
        require(is_whole(answer.result, laneway), "part of the answer is missing")
        return answer.seconds

    return trial


def completed(bench: Bench, script: str = "") -> Laneway:
    laneway = Laneway(bench, [Task(1, script=script)])
    laneway.time_run()
    return laneway


def work_on(feature: Feature, laneway: Laneway, interface: Interface) -> float:
    laneway.bench.settle()
    try:
        seconds = feature.use(laneway, interface).seconds
    except BaseException:
        with suppress(Failure):
            laneway.program.plus("stop").run()  # A server's runs outlive it.
        raise
    laneway.require_green()
    return seconds


def resume_for_one_task(laneway: Laneway, interface: Interface) -> float:
    task = Task(len(laneway.graph) + 1)
    laneway.program.plus("add", task.id, "--prompt", task.prompt).run()
    laneway.graph.append(task)
    return work_on(RESUME, laneway, interface)


def journals(bench: Bench) -> Iterator[Row]:
    long, short = completed(bench), completed(bench)
    journal.lengthen(long, bench.size(100_000, smoke=50))
    lengths = {laneway: laneway.status()["seq"] for laneway in (long, short)}
    inputs = {f"{length:,} events": laneway for laneway, length in lengths.items()}
    trials = {
        "`status`": reading(STATUS, lambda result, laneway: result["seq"] == lengths[laneway]),
        "`events`": reading(EVENTS, lambda result, laneway: len(result["events"]) == lengths[laneway]),
        "`runs`": reading(RUNS, lambda result, _: result["runs"][0]["landed"] == result["runs"][0]["tasks"]),
        "`logs`": reading(LOGS, lambda result, _: "COMPLETE" in result["log"]),
        "`resume` to land one added task": resume_for_one_task,
    }
    for work, trial in trials.items():
        yield from compare(bench, work, trial, inputs)


def repositories(bench: Bench) -> Iterator[Row]:
    # With no tasks.toml, every format has to be looked for.
    inputs = {
        f"{size:,} files": Laneway(bench, flat(12), Setup(files=source_tree(size), plan=formats.spec_kit))
        for size in bench.size((50_000, 10), smoke=(20, 2))
    }
    trial = reading(TASKS, lambda result, laneway: len(result["tasks"]) == len(laneway.graph))
    yield from compare(bench, "`tasks`", trial, inputs)


def changes(bench: Bench) -> Iterator[Row]:
    lines = 1000
    sizes = {
        completed(bench, f"mkdir new; seq -f 'line %.0f' {size * lines} | split -l {lines} - new/"): size
        for size in bench.size((2000, 1), smoke=(3, 1))
    }
    trial = reading(DIFF, lambda result, laneway: result["diff"].count("\n+line ") == sizes[laneway] * lines)
    inputs = {f"{size:,} x {lines:,} new lines": laneway for laneway, size in sizes.items()}
    yield from compare(bench, "`diff`", trial, inputs)


def caches(bench: Bench) -> Iterator[Row]:
    def first_run(cold: bool, interface: Interface) -> float:
        cache = bench.project().folder / "cache" if cold else bench.cache
        return work_on(RUN, Laneway(replace(bench, cache=cache), flat(1)), interface)

    yield from compare(bench, "`run` of one task", first_run, {"cold plugin cache": True, "warm": False})


def every_feature(bench: Bench) -> Iterator[Row]:
    """Long journals, a large repository, a huge diff and a cold cache, through each interface"""
    for group in (journals, repositories, changes, caches):
        yield from group(bench)
