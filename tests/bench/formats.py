"""Writes a graph as a plan in each source format."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from graphs import Graph
from project import Files

Writer = Callable[[Graph], Files]


def tasks_toml(graph: Graph) -> Files:
    tables = (
        f'[[task]]\nid = "{task.id}"\ntitle = "{task.title}"\nprompt = "{task.prompt}"\n'
        f"needs = {json.dumps(task.needed())}\n"
        for task in graph
    )
    return {"tasks.toml": "\n".join(tables)}


def checklist(graph: Graph, label: str, parallel: str = "") -> str:
    """Boxes run in order unless they bear the `parallel` mark, so a checklist is either flat or one chain."""
    mark = "" if any(task.needs for task in graph) else parallel
    boxes = (f"- [ ] {label.format(task.number)}{mark}{task.title}\n  - {task.prompt}\n" for task in graph)
    return "# Plan\n\n## 1. Files\n\n" + "".join(boxes)


def spec_kit(graph: Graph) -> Files:
    return {"specs/001-files/tasks.md": checklist(graph, "T{:05} ", "[P] ")}


def kiro(graph: Graph) -> Files:
    return {".kiro/specs/files/tasks.md": checklist(graph, "{}. ", "(P) ")}


def openspec(graph: Graph) -> Files:
    return {"openspec/changes/add-files/tasks.md": checklist(graph, "1.{} ")}


def markdown(graph: Graph) -> Files:
    return {"TODO.md": checklist(graph, "")}


def taskmaster(graph: Graph) -> Files:
    tasks = [
        {
            "id": task.number,
            "title": task.title,
            "details": task.prompt,
            "status": "pending",
            "dependencies": task.needs,
        }
        for task in graph
    ]
    return {".taskmaster/tasks/tasks.json": json.dumps({"master": {"tasks": tasks}}, indent=2)}


def ralph(graph: Graph) -> Files:
    stories = [
        {"id": task.id, "title": task.title, "description": task.prompt, "passes": False, "dependsOn": task.needed()}
        for task in graph
    ]
    return {"prd.json": json.dumps({"name": "Files", "userStories": stories}, indent=2)}


def beads(graph: Graph) -> Files:
    issues = (
        {
            "id": f"b-{task.number}",
            "title": task.title,
            "description": task.prompt,
            "status": "open",
            "issue_type": "task",
            "dependencies": [
                {"issue_id": f"b-{task.number}", "depends_on_id": need, "type": "blocks"} for need in task.needed("b-")
            ],
        }
        for task in graph
    )
    return {".beads/issues.jsonl": "".join(f"{json.dumps(issue)}\n" for issue in issues)}


def backlog_md(graph: Graph) -> Files:
    return {"backlog/config.yml": "project_name: Files\n"} | {
        f"backlog/tasks/task-{task.number} - Write.md": (
            f"---\nid: task-{task.number}\ntitle: {task.title}\nstatus: To Do\n"
            f"dependencies: [{', '.join(task.needed('task-'))}]\n---\n\n{task.prompt}\n"
        )
        for task in graph
    }


def taskplane(graph: Graph) -> Files:
    return {
        f"taskplane-tasks/TP-{task.number}-write/PROMPT.md": (
            f"# Task: TP-{task.number} - {task.title}\n\n{task.prompt}\n\n## Dependencies\n\n"
            + ("".join(f"- **Task:** {need}\n" for need in task.needed("TP-")) or "**None**\n")
        )
        for task in graph
    }


def alysis(graph: Graph) -> Files:
    tasks = [
        {"id": task.id, "title": task.title, "description": task.prompt, "dependencies": task.needed()}
        for task in graph
    ]
    return {
        ".alysis/current_run.json": json.dumps({"run_id": "001", "run_path": ".alysis/runs/001"}),
        ".alysis/runs/001/plan/plan.json": json.dumps({"schema_version": 2, "tasks": tasks}, indent=2),
    }


def forge(graph: Graph) -> Files:
    rows = (f"{task.id}\t{','.join(task.needed()) or '-'}\tmedium\t{task.file}\t-\t-\t{task.title}\n" for task in graph)
    return {"plan/tasks.tsv": "".join(rows)} | {f"plan/tasks/{task.id}/prompt.md": task.prompt for task in graph}


def pi_crew(graph: Graph) -> Files:
    steps = (
        f"## {task.id}\nrole: executor\n"
        + (f"dependsOn: {', '.join(task.needed())}\n" if task.needs else "")
        + f"\n{task.prompt}\n\n"
        for task in graph
    )
    return {".crew/workflows/files.workflow.md": "---\nname: files\n---\n\n" + "".join(steps)}


@dataclass(frozen=True)
class Format:
    name: str
    write: Writer
    arguments: tuple[str, ...] = ()
    can_be_flat: bool = True


FORMATS = [
    Format("tasks-toml", tasks_toml),
    Format("spec-kit", spec_kit),
    Format("kiro", kiro),
    Format("openspec", openspec, can_be_flat=False),
    Format("markdown", markdown, ("TODO.md",), can_be_flat=False),
    Format("taskmaster", taskmaster),
    Format("ralph", ralph),
    Format("beads", beads),
    Format("backlog-md", backlog_md),
    Format("taskplane", taskplane),
    Format("alysis", alysis),
    Format("forge", forge),
    Format("pi-crew", pi_crew, ("--goal", "Write the files")),
]
