"""Which worker gets a job, and what happens when none does."""

import json

from cluster import WRITE_OWN_FILE, Cluster, agent, check
from machine import until


def test_a_run_with_no_worker_says_so_and_goes_on_when_one_comes(cluster: Cluster) -> None:
    cluster.plan("a")
    runner = cluster.start_run()
    waiting = until(lambda: cluster.events("job.waiting"), "the run says that it waits")[0]
    status = cluster.status()
    assert waiting["data"]["queue"] == "laneway"
    assert status["state"] == "running" and "worker" in status["reason"]
    assert {"tasks": ["a"], "kind": "agent", "queue": "laneway"} in status["jobs"]
    until(lambda: waiting["summary"] in runner.output, "the runner prints it")

    cluster.worker("late")
    runner.exits(0)
    assert cluster.outcomes() == {"a": ("landed", 1)}
    assert "reason" not in cluster.status()


def test_a_run_that_no_worker_has_touched_can_be_stopped_and_leaves_no_job_behind(cluster: Cluster) -> None:
    cluster.plan("a", work=f"note began; {WRITE_OWN_FILE}")
    runner = cluster.start_run()
    until(lambda: len(cluster.server.activities()) == 2, "the attempt and the base's check are submitted")
    cluster.laneway("stop")
    runner.exits(3)
    until(lambda: all("RUNNING" not in each["status"] for each in cluster.server.activities()), "both are withdrawn")

    cluster.worker("one")
    cluster.laneway("resume")
    assert (cluster.outcomes(), cluster.board.notes()) == ({"a": ("landed", 1)}, ["began"])


def test_agents_and_checks_go_to_the_queues_that_they_name(cluster: Cluster) -> None:
    cluster.table["queue"] = "usual"
    agents = {"main": agent(WRITE_OWN_FILE), "special": agent(WRITE_OWN_FILE, queue="licensed")}
    checks = {"lint": check('note "lint on $MACHINE"'), "test": check('note "test on $MACHINE"', queue="large")}
    cluster.plan("a", {"id": "b", "agent": "special"}, agents=agents, checks=checks)
    for queue in ("usual", "licensed", "large"):
        cluster.worker(queue, f"--queue={queue}")
    cluster.laneway("run", "--integrate")

    assert (cluster.landed("a.txt"), cluster.landed("b.txt")) == ("usual", "licensed")
    assert set(cluster.board.notes()) == {"lint on usual", "test on large"}


def test_a_failure_on_another_queue_holds_work_back(cluster: Cluster) -> None:
    checks = {"lint": check("true"), "test": check("test ! -e a.txt", queue="large")}
    cluster.plan("a", checks=checks, attempts=1)
    cluster.worker("one")
    cluster.worker("two", "--queue=large")
    cluster.laneway("run", status=1)
    assert (cluster.outcomes(), cluster.landed_files()) == ({"a": ("failed", 1)}, set())


def test_only_workers_of_the_namespace_get_its_jobs(cluster: Cluster) -> None:
    cluster.table["namespace"] = "team"
    cluster.plan("a")
    cluster.worker("outsider")
    cluster.worker("member", "--namespace=team")
    cluster.laneway("run")
    assert (cluster.landed("a.txt"), cluster.server.activities()) == ("member", [])


def path_with(cluster: Cluster, name: str, body: str) -> str:
    """A `PATH` on which a script of this name comes first."""
    program = cluster.folder / f"with-{name}" / name
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\n{body}\n")
    program.chmod(0o755)
    return f"{program.parent}:{cluster.runner.environment['PATH']}"


def await_reason(cluster: Cluster, words: str) -> None:
    until(lambda: words in cluster.status().get("reason", ""), f"status says `{words}`")


def test_a_worker_without_the_agents_program_says_so_and_leaves_the_job_to_another(cluster: Cluster) -> None:
    cluster.plan("a", "b", agents={"main": {"command": ["rare-agent"]}}, attempts=1)
    cluster.worker("bare")
    runner = cluster.start_run()
    await_reason(cluster, "on worker bare, the agent program `rare-agent` was not found")
    assert cluster.status()["state"] == "running"

    cluster.worker("able", "--jobs=1", PATH=path_with(cluster, "rare-agent", WRITE_OWN_FILE))
    runner.exits(0)
    assert cluster.outcomes() == {"a": ("landed", 1), "b": ("landed", 1)}


def test_a_worker_whose_agent_is_logged_out_says_so_and_leaves_the_job_to_another(cluster: Cluster) -> None:
    # Gemini CLI exits with 41 when it is logged out.
    finish = json.dumps({"type": "result", "status": "success"})
    log_in = 'test "$1" != --version || exit 0; test "$MACHINE" = able || exit 41'
    path = path_with(cluster, "gemini", f"{log_in}; {WRITE_OWN_FILE}; echo '{finish}'")
    cluster.plan("a", agents={"main": {"harness": "gemini"}}, attempts=1)
    cluster.worker("logged-out", PATH=path)
    runner = cluster.start_run()
    await_reason(cluster, "on worker logged-out, the agent `main` is logged out")
    cluster.worker("able", PATH=path)
    runner.exits(0)
    assert (cluster.outcomes(), cluster.landed("a.txt")) == ({"a": ("landed", 1)}, "able")


def test_a_worker_that_cannot_reach_the_remote_leaves_the_job_to_another(cluster: Cluster) -> None:
    cluster.plan("a", attempts=1)
    cluster.worker("cut-off", GIT_ALLOW_PROTOCOL="none")
    runner = cluster.start_run()
    await_reason(cluster, "on worker cut-off")
    cluster.worker("able")
    runner.exits(0)
    assert (cluster.outcomes(), cluster.landed("a.txt")) == ({"a": ("landed", 1)}, "able")


def test_a_run_whose_workers_have_no_room_says_so_and_can_be_stopped(cluster: Cluster) -> None:
    cluster.plan("a", worktree={"min_free_mb": 1 << 40})
    cluster.worker("full")
    runner = cluster.start_run()
    await_reason(cluster, "on worker full")
    cluster.laneway("stop")
    runner.exits(3)
    assert cluster.task("a")["attempts"] == 0


def test_only_the_worker_needs_the_agents_program(cluster: Cluster) -> None:
    cluster.plan("a", agents={"main": {"command": ["rare-agent"]}})
    cluster.worker("one", PATH=path_with(cluster, "rare-agent", WRITE_OWN_FILE))
    cluster.laneway("run")
    assert cluster.landed("a.txt") == "one"
