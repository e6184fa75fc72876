"""Makes a long journal from a short one, since running 10,000 tasks would take too long."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

from laneway import Laneway
from process import require

NUMBERS = ("trial", "batch")


@dataclass(frozen=True)
class Event:
    ts: str
    type: str
    task: str | None
    data: dict[str, Any]

    def number(self) -> int | None:
        """Of the check run or batch that it is about."""
        return next((self.data[key] for key in NUMBERS if key in self.data), None)

    def copied(self, task: str, name: str, shift: int) -> "Event":
        data = json.loads(json.dumps(self.data).replace(json.dumps(task), json.dumps(name)))
        data |= {key: data[key] + shift for key in NUMBERS if key in data}
        return replace(self, task=self.task and name, data=data)


def repeat_task(events: list[Event], task: str, size: int) -> list[Event]:
    """Repeats the events of a run's only task under other names, until there are about `size` in all."""
    started, *middle, finished = events
    base = next(event.number() for event in middle if event.data.get("subject") == {"kind": "base"})
    own = [event for event in middle if event.task or event.number() not in (None, base)]
    stride = max(event.number() or 0 for event in middle)
    names = [f"copy{number}" for number in range(size // len(own))]
    copies = [event.copied(task, name, stride * turn) for turn, name in enumerate(names, 1) for event in own]
    spec = started.data["pinned"]
    tasks = [*spec["tasks"], *({**spec["tasks"][0], "id": name} for name in names)]
    started = replace(started, data={**started.data, "tasks": len(tasks), "pinned": {**spec, "tasks": tasks}})
    return [started, *middle, *copies, finished]


def lengthen(laneway: Laneway, size: int) -> None:
    """The repository must hold one completed run of one task."""
    (task,) = laneway.graph
    with closing(sqlite3.connect(laneway.project.repository / ".git/laneway/journal.db")) as database, database:
        (run,) = database.execute("SELECT id FROM runs").fetchone()
        rows = database.execute("SELECT ts, type, task, data FROM events ORDER BY seq")
        events = repeat_task([Event(ts, kind, of, json.loads(data)) for ts, kind, of, data in rows], task.id, size)
        database.executemany(
            "REPLACE INTO events (run, seq, ts, type, task, data) VALUES (?, ?, ?, ?, ?, ?)",
            (
                (run, seq, event.ts, event.type, event.task, json.dumps(event.data, separators=(",", ":")))
                for seq, event in enumerate(events, 1)
            ),
        )
    status = laneway.status()
    landed = sum(each["state"] == "landed" for each in status["tasks"])
    read, written = (status["state"], status["seq"], landed), ("completed", len(events), events[0].data["tasks"])
    require(read == written, f"`status` reads the long journal as {read}, not {written}")
