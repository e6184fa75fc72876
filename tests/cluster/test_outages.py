"""Workers, the runner and the server go away in the middle of a job."""

import signal

import pytest

from board import script
from cluster import WRITE_OWN_FILE, Cluster, check
from machine import until

SHORT_TIMEOUT = {"heartbeat_timeout": "6s"}
HALF_THEN_WAIT = f"""
    if once first; then echo half > half; note "first $$"; gate never; fi
    {WRITE_OWN_FILE}
"""
WAIT_AT_GATE = f'note "agent on $MACHINE"; gate agent; echo all done; {WRITE_OWN_FILE}; note finished'


def test_a_killed_workers_job_goes_on_elsewhere_from_its_snapshot_and_spends_no_attempt(cluster: Cluster) -> None:
    cluster.table |= {**SHORT_TIMEOUT, "snapshot_interval": "1s"}
    cluster.plan("a", work=HALF_THEN_WAIT, attempts=1)
    doomed = cluster.worker("doomed")
    runner = cluster.start_run()
    cluster.await_on_remote("a/1-snapshot", "half")
    doomed.kill()
    cluster.board.await_end_of("first")
    cluster.worker("heir")
    runner.exits(0)

    assert cluster.outcomes() == {"a": ("landed", 1)}
    assert (cluster.landed("half"), cluster.landed("a.txt")) == ("half", "heir")


def test_a_snapshot_whose_push_failed_is_pushed_again_though_the_work_has_not_changed(cluster: Cluster) -> None:
    hook = cluster.remote.path / "hooks" / "update"
    hook.parent.mkdir(exist_ok=True)
    refuse_once = "case $1 in *-snapshot) if once refusal; then note refused; exit 1; fi ;; esac"
    hook.write_text(f"#!/bin/sh\n{script(refuse_once)}\n")
    hook.chmod(0o755)
    cluster.table["snapshot_interval"] = "1s"
    cluster.plan("a", work="touch half; gate never")
    cluster.worker("one")
    cluster.start_run()
    cluster.await_on_remote("a/1-snapshot", "half")
    assert cluster.board.notes() == ["refused"]


def test_a_check_that_is_lost_with_its_worker_blames_no_task(cluster: Cluster) -> None:
    cluster.table |= SHORT_TIMEOUT
    slow = 'if [ -e a.txt ]; then note "check on $MACHINE"; if once check; then gate never; fi; fi'
    cluster.plan("a", checks={"test": check(slow, retries=0)}, attempts=1)
    doomed = cluster.worker("doomed")
    runner = cluster.start_run()
    cluster.board.await_note("check")
    doomed.kill()
    cluster.worker("heir")
    runner.exits(0)

    assert cluster.outcomes() == {"a": ("landed", 1)}
    assert cluster.board.notes() == ["check on doomed", "check on heir"]


def test_a_worker_that_is_told_to_end_hands_its_work_on(cluster: Cluster) -> None:
    cluster.plan("a", work=HALF_THEN_WAIT, attempts=1)
    leaving = cluster.worker("leaving")
    runner = cluster.start_run()
    cluster.board.await_note("first")
    leaving.signal(signal.SIGTERM)
    leaving.exits(0)
    cluster.board.await_end_of("first")
    cluster.worker("heir")
    runner.exits(0)

    assert cluster.outcomes() == {"a": ("landed", 1)}
    assert (cluster.landed("half"), cluster.landed("a.txt")) == ("half", "heir")


def test_a_woken_workers_late_result_is_saved_and_never_lands(cluster: Cluster) -> None:
    cluster.table |= SHORT_TIMEOUT
    work = 'note "$MACHINE began"; gate "go-$MACHINE"; echo x > "by-$MACHINE"; note "$MACHINE finished"'
    cluster.plan("a", work=work, attempts=1)
    # Its requests for more work stay open, and must not swallow the job time after time.
    frozen = cluster.worker("frozen", "--jobs=8")
    runner = cluster.start_run()
    cluster.board.await_note("frozen began")
    frozen.signal(signal.SIGSTOP)
    cluster.worker("heir")
    cluster.board.await_note("heir began")

    cluster.board.open("go-frozen")
    cluster.board.await_note("frozen finished")
    frozen.signal(signal.SIGCONT)
    cluster.await_on_remote("a/1", "by-frozen")
    cluster.board.open("go-heir")
    runner.exits(0)

    assert (cluster.outcomes(), cluster.landed_files()) == ({"a": ("landed", 1)}, {"by-heir"})
    cluster.laneway("gc")
    assert "by-frozen" in cluster.project.files(cluster.ref("a/1"))


@pytest.mark.parametrize("finishes_meanwhile", [False, True])
def test_a_killed_runners_attempt_is_not_run_twice(cluster: Cluster, finishes_meanwhile: bool) -> None:
    cluster.plan("a", work=WAIT_AT_GATE)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("agent")
    runner.kill()
    assert cluster.status()["state"] == "interrupted"

    if finishes_meanwhile:
        cluster.board.open("agent")
        cluster.await_on_remote("a/1", "a.txt")
    resumed = cluster.start("resume")
    until(lambda: cluster.events("run.resumed"), "the run has a runner again")
    if not finishes_meanwhile:
        until(lambda: cluster.task("a").get("worker") == "one", "the new runner has found the job")
        cluster.board.open("agent")
    resumed.exits(0)

    assert (cluster.outcomes(), cluster.board.notes("agent")) == ({"a": ("landed", 1)}, ["agent on one"])
    assert "all done" in cluster.laneway("logs", "a")


def test_a_killed_runners_check_is_not_run_twice(cluster: Cluster) -> None:
    checks = {"test": check("if [ -e a.txt ]; then note candidate; gate check; else note base; fi")}
    cluster.plan("a", checks=checks)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("candidate")
    runner.kill()

    resumed = cluster.start("resume")
    until(lambda: cluster.events("run.resumed"), "the run has a runner again")
    job = {"tasks": ["a"], "kind": "check", "queue": "laneway", "worker": "one"}
    until(lambda: job in cluster.status().get("jobs", []), "the new runner has found the job")
    cluster.board.open("check")
    resumed.exits(0)
    assert (cluster.outcomes(), sorted(cluster.board.notes())) == ({"a": ("landed", 1)}, ["base", "candidate"])


def test_a_job_outlasts_a_restart_of_the_server(cluster: Cluster) -> None:
    cluster.plan("a", work=WAIT_AT_GATE)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("agent")
    cluster.server.program.kill()
    cluster.board.open("agent")
    cluster.await_on_remote("a/1", "a.txt")
    cluster.server.start()
    runner.exits(0)
    assert (cluster.outcomes(), cluster.board.notes("agent")) == ({"a": ("landed", 1)}, ["agent on one"])


def test_a_run_says_that_its_server_is_gone_and_waits_for_it(cluster: Cluster) -> None:
    cluster.plan("a", work=WAIT_AT_GATE)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("agent")
    cluster.server.program.kill()
    until(lambda: "cannot be reached" in cluster.status().get("reason", ""), "status says so")
    cluster.server.start()
    cluster.board.open("agent")
    output = runner.exits(0)
    assert cluster.outcomes() == {"a": ("landed", 1)}
    assert "cannot be reached" in output and "gRPC" not in output


def test_a_job_that_takes_down_every_worker_pauses_the_run(cluster: Cluster) -> None:
    cluster.table["heartbeat_timeout"] = "2s"
    cluster.plan("a", work=WAIT_AT_GATE, attempts=1, checks={})
    runner = cluster.start_run()

    def lose_worker(name: str) -> None:
        worker = cluster.worker(name, "--jobs=1")
        until(lambda: cluster.board.notes(f"agent on {name}") or runner.has_ended, f"{name} has the job")
        worker.kill()

    for name in ("one", "two", "three", "four", "five"):
        lose_worker(name)
    assert "5 times in a row" in runner.exits(3)
    assert (cluster.status()["state"], cluster.task("a")["attempts"]) == ("paused", 0)
