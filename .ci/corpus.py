"""Reads every plan in a corpus, and holds the result against the figures in its SOURCES.tsv.

    corpus.py LANEWAY CORPUS
"""

import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

laneway, corpus = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve()


def listed(root, *sources):
    ran = subprocess.run([laneway, "-C", root, "tasks", "--json", *sources], capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        sys.exit(f"{root} {sources}: {ran.stderr}")
    return json.loads(ran.stdout)


def read(row, root):
    """The tasks of every tag, since the figures count them all."""
    tags = re.search(r"tags=(\S+)", row["notes"])
    for tag in tags.group(1).split("+") if tags else [None]:
        if tag:
            (root / ".taskmaster/state.json").write_text(json.dumps({"currentTag": tag}))
        plan = listed(root, row["path"])
        # All but a plain checklist must be found with no argument, too.
        if row["format"] != "markdown" and not any(t["source"]["path"].startswith(row["path"]) for t in listed(root)["tasks"]):
            sys.exit(f"{row['repo']}: {row['path']} was not found")
        yield from plan["tasks"]


def expected(row):
    """The figures count parents and subtasks. The notes have those for what Laneway takes as tasks."""
    notes = dict(note.split("=") for note in row["notes"].split() if "=" in note)
    if "top_tasks" in notes:
        return {"tasks": int(notes["top_tasks"]), "done": int(notes["top_done"]), "edges": int(notes["top_edges"])}
    if notes.get("leaves", row["tasks"]) != row["tasks"]:
        return {"tasks": int(notes["leaves"]), "edges": int(row["edges"])}
    return {name: int(row[name]) for name in ("tasks", "done", "edges") if row[name] != "-"}


failed = False
with (corpus / "SOURCES.tsv").open() as table:
    for row in csv.DictReader(table, delimiter="\t"):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch) / "repo"
            shutil.copytree(corpus / row["format"] / row["repo"].replace("/", "__"), root)
            subprocess.run(["git", "init", "-q", root], check=True)
            tasks = list(read(row, root))
        found = {
            "tasks": len(tasks),
            "done": sum(task["done"] for task in tasks),
            "edges": sum(len(task["needs"]) - len(task.get("inferredNeeds", [])) for task in tasks),
        }
        wanted = expected(row)
        agrees = all(found[name] == figure for name, figure in wanted.items())
        agrees &= {task["source"]["format"] for task in tasks} == {row["format"].replace("ralph-prd", "ralph")}
        print("ok  " if agrees else "FAIL", row["repo"], row["path"], found, "" if agrees else wanted)
        failed |= not agrees
sys.exit(failed)
