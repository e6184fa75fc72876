"""Plans of several shapes, drawn from a seed. A task always comes after those that it needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random

AGENTS = 4


@dataclass(frozen=True)
class Task:
    number: int
    needs: tuple[int, ...] = ()
    seconds: float = 0
    script: str = ""
    """Shell commands that its agent runs before it writes the task's file."""

    @property
    def id(self) -> str:
        return f"t{self.number}"

    @property
    def file(self) -> str:
        return f"{self.id}.txt"

    @property
    def title(self) -> str:
        return f"Write {self.file}"

    @property
    def prompt(self) -> str:
        return f"Create {self.file}, put the id of this task in it, and leave every other file as it is."

    def needed(self, prefix: str = "t") -> list[str]:
        return [f"{prefix}{number}" for number in self.needs]


Graph = list[Task]


def flat(size: int) -> Graph:
    return [Task(number) for number in range(1, size + 1)]


def chain(size: int) -> Graph:
    return [Task(number, (number - 1,) if number > 1 else ()) for number in range(1, size + 1)]


def grow(graph: Graph, needs: list[int]) -> int:
    graph.append(Task(len(graph) + 1, tuple(sorted(set(needs)))))
    return len(graph)


def strands(size: int, random: Random) -> Graph:
    """One chain for each agent. A quarter of the tasks also need a task of the step before."""
    graph = flat(AGENTS)
    while len(graph) < size:
        step = [task.number for task in graph[-AGENTS:]]
        for own in step:
            others = [number for number in step if number != own]
            grow(graph, [own, random.choice(others)] if random.random() < 0.25 else [own])
    return graph


def layers(size: int, random: Random) -> Graph:
    """Each task needs the whole layer before it."""
    graph: Graph = []
    layer: list[int] = []
    while len(graph) < size:
        layer = [grow(graph, layer) for _ in range(random.randint(2, AGENTS))]
    return graph


def tree(size: int, random: Random) -> Graph:
    """One root, which branches until each agent has a leaf."""
    graph, leaves = flat(1), [1]
    while len(graph) < size:
        parent = leaves.pop(random.randrange(len(leaves)))
        forks = len(leaves) + 2 <= AGENTS and random.random() < 0.5
        leaves += [grow(graph, [parent]) for _ in range(2 if forks else 1)]
    return graph


def diamond(size: int, random: Random) -> Graph:
    """One task fans out to a chain for each agent, and one task joins them."""
    graph = flat(1)
    ends = [grow(graph, [1]) for _ in range(AGENTS)]
    while len(graph) < size - 1:
        ends.append(grow(graph, [ends.pop(random.randrange(AGENTS))]))
    grow(graph, ends)
    return graph


def wide(size: int, random: Random) -> Graph:
    """Each task needs up to two earlier ones. Only in this shape can more tasks be ready than there are agents."""
    graph: Graph = []
    while len(graph) < size:
        grow(graph, random.sample(range(1, len(graph) + 1), min(len(graph), random.randint(0, 2))))
    return graph


Shape = Callable[[int, Random], Graph]


def timed(graph: Graph, median_seconds: float, random: Random) -> Graph:
    return [replace(task, seconds=round(median_seconds * random.lognormvariate(0, 0.5), 3)) for task in graph]


def critical_path(graph: Graph) -> float:
    ends: dict[int, float] = {}
    for task in graph:
        ends[task.number] = task.seconds + max((ends[need] for need in task.needs), default=0)
    return max(ends.values())


def lower_bound(graph: Graph) -> float:
    return max(critical_path(graph), sum(task.seconds for task in graph) / AGENTS)
