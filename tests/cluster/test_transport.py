"""What travels through the git remote, and what `gc` leaves there."""

import os

from cluster import WRITE_OWN_FILE, Cluster, check

PAYLOAD_LIMIT = 2_000_000


def test_a_log_and_a_prompt_above_temporals_payload_limit_arrive_whole(cluster: Cluster) -> None:
    lines = [f"line {number} of the log" for number in range(1, 150_001)]
    prompt = "A long prompt. " * 150_000
    assert min(len("".join(lines)), len(prompt)) > PAYLOAD_LIMIT
    work = f"""cat > "$BOARD/prompt"; seq -f 'line %.0f of the log' {len(lines)}; {WRITE_OWN_FILE}"""
    cluster.plan({"id": "a", "prompt": prompt}, work=work)
    cluster.worker("one")
    cluster.laneway("run")

    (log,) = (cluster.project.path / ".git/laneway/runs").glob("*/tasks/a/1.log")
    is_whole = "\n".join(lines) in log.read_text() and prompt.strip() in cluster.board.read("prompt")
    assert is_whole
    assert lines[-1] in cluster.laneway("logs", "a")


def test_attachments_reach_the_agent_and_copied_files_stay_behind(cluster: Cluster) -> None:
    sketch = os.urandom(3 * PAYLOAD_LIMIT // 2)
    work = f'cp "$LANEWAY_ATTACHMENTS/sketch.png" "$BOARD"; test ! -e .env; {WRITE_OWN_FILE}'
    cluster.plan({"id": "a", "attach": ["sketch.png"]}, work=work, worktree={"copy": [".env"]})
    (cluster.project.path / "sketch.png").write_bytes(sketch)
    (cluster.project.path / ".env").write_text("COLOUR=blue\n")
    cluster.worker("one")
    cluster.laneway("run")

    is_intact = (cluster.board.folder / "sketch.png").read_bytes() == sketch
    assert is_intact and cluster.landed_files() == {"a.txt"}


def test_each_repository_travels_through_its_own_remote(cluster: Cluster) -> None:
    api, api_remote = cluster.repository("api")
    api.commit({"name": "api"})
    checks = {"own": check('grep -q api name; note "api checked on $MACHINE"')}
    repos = {"api": {"path": "../api", "remote": str(api_remote.path), "checks": checks}}
    work = f'{WRITE_OWN_FILE}; if [ "$LANEWAY_TASK" = show ]; then cp "$LANEWAY_REPO_API/serve.txt" copied; fi'
    cluster.plan({"id": "serve", "repo": "api"}, {"id": "show", "needs": ["serve"]}, work=work, repos=repos)
    cluster.worker("one")
    cluster.laneway("run", "--integrate")

    assert (api.read("main", "serve.txt"), cluster.project.read("main", "copied")) == ("one", "one")
    assert set(cluster.board.notes()) == {"api checked on one"}
    assert "serve.txt" in api_remote.files(cluster.ref("serve/1"))
    cluster.laneway("gc")
    assert api_remote.refs() + cluster.remote.refs() == []


def test_a_repository_with_no_remote_stops_the_run(cluster: Cluster) -> None:
    api, _ = cluster.repository("api")
    api.commit({"name": "api"})
    cluster.plan({"id": "a", "repo": "api"}, repos={"api": {"path": "../api"}})
    complaint = cluster.laneway("run", status=2)
    assert "api" in complaint and "remote" in complaint


def test_gc_brings_the_work_home_and_removes_only_the_runs_refs(cluster: Cluster) -> None:
    cluster.table["remote"] = "origin"
    cluster.project.git("remote", "add", "origin", str(cluster.remote.path))
    cluster.plan("a", work="echo unfinished > draft; exit 1", attempts=1)
    others = ["refs/heads/main", "refs/laneway/another-run/a/1"]
    cluster.project.git("push", "--quiet", "origin", *(f"main:{ref}" for ref in others))
    cluster.worker("one")
    cluster.laneway("run", status=1)
    assert cluster.ref("a/1") in cluster.remote.refs()

    cluster.laneway("gc")
    assert cluster.remote.refs() == others
    assert cluster.project.read(cluster.ref("a/1"), "draft") == "unfinished"


def test_gc_spares_a_live_run_and_an_interrupted_one(cluster: Cluster) -> None:
    cluster.plan("a", work=f"note began; gate go; {WRITE_OWN_FILE}")
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("began")
    refs = set(cluster.remote.refs())
    cluster.laneway("gc")
    runner.kill()
    cluster.laneway("gc")
    assert refs and refs <= set(cluster.remote.refs())

    cluster.board.open("go")
    cluster.laneway("resume")
    assert cluster.board.notes() == ["began"]


def test_a_remote_that_cannot_be_reached_is_named_and_blames_no_task(cluster: Cluster) -> None:
    cluster.plan("a")
    cluster.worker("one")
    away = cluster.remote.path.rename(cluster.folder / "away")
    assert str(cluster.remote.path) in cluster.laneway("run", status=3)

    away.rename(cluster.remote.path)
    cluster.laneway("resume")
    assert cluster.outcomes() == {"a": ("landed", 1)}


def test_an_agents_program_in_the_checkout_travels_though_it_is_not_committed(cluster: Cluster) -> None:
    cluster.plan("a", agents={"main": {"command": ["./my-agent"]}})
    (cluster.project.path / "my-agent").write_text(f"#!/bin/sh\n{WRITE_OWN_FILE}\n")
    (cluster.project.path / "my-agent").chmod(0o755)
    cluster.worker("one")
    cluster.laneway("run")
    assert (cluster.landed_files(), cluster.landed("a.txt")) == ({"a.txt"}, "one")
