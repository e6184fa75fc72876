"""The cases by name. The first line of each one's docstring goes into `--help`."""

from collections.abc import Callable, Iterator

from bench import Bench
from cases import footprint, interfaces, scaling, scheduling, side_by_side, workers
from report import Row

CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "independent": side_by_side.independent,
    "chain": side_by_side.chained,
    "big-repo": side_by_side.big_repository,
    "critical-path": scheduling.critical_path,
    "shapes": scheduling.other_shapes,
    "batching": scheduling.batching,
    "many-tasks": scaling.many_tasks,
    "many-agents": scaling.many_agents,
    "planning": scaling.planning,
    "memory": footprint.memory,
    "start-up": footprint.start_up,
    "sandbox": footprint.sandbox,
    "idle": footprint.idle,
    "interfaces": interfaces.every_feature,
    "workers": workers.scaling,
    "job-cost": workers.cost,
    "job-upkeep": workers.upkeep,
}
