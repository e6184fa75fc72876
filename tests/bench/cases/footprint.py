"""What Laneway takes from the machine: memory, time to start, and wake-ups."""

import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace

import procfs
import rpc
from bench import Bench, Median
from graphs import AGENTS, flat
from laneway import SLEEP_AT_GATE, Laneway, Setup
from peer import Peer
from process import require
from report import Against, Row

FLAT = 1.25
"""The most that memory may grow and still count as flat."""


def memory(bench: Bench) -> Iterator[Row]:
    """The runner's peak memory, against ralph-tui's and with an agent that floods its output"""
    size, megabytes = bench.size((12, 1000), smoke=(3, 1))
    graph = flat(size)

    def ours(script: str = "") -> float:
        laneway = Laneway(bench, [replace(graph[0], script=script), *graph[1:]])
        peak = procfs.peak_megabytes(laneway.program.plus("run", "--integrate"))
        laneway.require_green("main")
        return peak

    def theirs() -> float:
        peer = Peer(bench, graph)
        peak = procfs.peak_megabytes(peer.command)
        peer.require_merged()
        return peak

    theirs()  # Warms Bun's cache.
    quiet, peer = bench.medians(ours, theirs, repeats=3)
    yield Row(f"Peak memory on {size} tasks", quiet, Against("ralph-tui", peer), 0.5, unit="MB")
    lines = f"yes '{'An agent talks. ' * 5}' | head -c {megabytes}MB"
    in_lines, unbroken = bench.medians(lambda: ours(lines), lambda: ours(f"{lines} | tr '\\n' ' '"), repeats=1)
    for manner, peak in (("in lines", in_lines), ("as one line", unbroken)):
        yield Row(f"An agent prints {megabytes:,} MB {manner}", peak, Against("quiet", quiet), FLAT, unit="MB")


def start_up(bench: Bench) -> Iterator[Row]:
    """From the spawn of `serve` to its reply to `initialize`, against `git --version`"""
    laneway = Laneway(bench, flat(1))

    def git_replies() -> float:
        with laneway.project.command("git", "--version").started(subprocess.PIPE, subprocess.PIPE) as git:
            assert git.child.stdout
            git.child.stdout.readline()
            return git.elapsed()

    framed, ndjson, git = bench.medians(
        lambda: rpc.serve(laneway.program, [], ndjson=False).seconds,
        lambda: rpc.serve(laneway.program, [], ndjson=True).seconds,
        git_replies,
        repeats=101,
    )
    for name, outcome in (("serve", framed), ("serve --ndjson", ndjson)):
        yield Row(f"`{name}`: from spawn to the reply to `initialize`", outcome, Against("`git --version`", git), 3)


def sandbox(bench: Bench) -> Iterator[Row]:
    """What confining a command costs, from runs of many instant checks with the sandbox on and off"""
    size = bench.size(200, smoke=2)
    checks = {f"checks.c{number}.run": 'echo ran >> "$BENCH_WORK/checks"' for number in range(size)}

    def for_each_check(*, enabled: bool) -> float:
        settings: dict[str, int | bool | str] = {"sandbox.enabled": enabled, "check_jobs": 1, "check_parallel": 1}
        laneway = Laneway(bench, flat(1), Setup({**settings, **checks}))
        return laneway.time_run() / laneway.check_runs()

    on, off = bench.medians(lambda: for_each_check(enabled=True), lambda: for_each_check(enabled=False), repeats=7)
    yield Row("An instant check in the sandbox", on, Against("with it off", off))
    if isinstance(on, Median) and isinstance(off, Median):
        yield Row("Confining a command", Median([on.value - off.value]), target=0.002)


def idle(bench: Bench) -> Iterator[Row]:
    """Context switches of the runner and its keepers while every agent sleeps"""
    # Tokio's timer retires a spare thread after 10 s, once. The next timer is minutes away.
    settling, window = bench.size((11, 5), smoke=(0.1, 0.1))

    def wake_ups() -> float:
        laneway = Laneway(bench, [replace(task, script=SLEEP_AT_GATE) for task in flat(AGENTS)])
        with laneway.asleep():
            time.sleep(settling)
            before = procfs.context_switches(bench.binary)
            time.sleep(window)
            after = procfs.context_switches(bench.binary)
        require(bool(after), "no thread of the runner was found")
        ended = before.keys() - after.keys()
        return len(ended) + sum(count - before.get(thread, 0) for thread, count in after.items())

    (count,) = bench.medians(wake_ups, repeats=1)
    yield Row(f"{AGENTS} agents asleep for {window} s, with no timer due", count, target=0, unit="wake-ups")
