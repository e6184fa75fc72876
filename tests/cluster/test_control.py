"""Commands and budgets reach a job on a worker."""

import json
import signal

from board import script
from cluster import WRITE_OWN_FILE, Cluster, check
from machine import until

STALL_ONCE = 'if once first; then echo half > half; {}; note "first $$"; gate never; fi'
STALL_THEN_FINISH = f'{STALL_ONCE.format("true")}; cat > "$BOARD/prompt"; {WRITE_OWN_FILE}'


def assert_lands_on_its_earlier_work(cluster: Cluster) -> None:
    assert (cluster.outcomes(), cluster.landed_files()) == ({"a": ("landed", 1)}, {"half", "a.txt"})


def test_stop_ends_a_remote_agent_and_check_and_keeps_the_work(cluster: Cluster) -> None:
    checks = {"test": check('if once check; then note "check $$"; gate never; fi')}
    cluster.plan("a", work=STALL_THEN_FINISH, checks=checks)
    cluster.worker("one")
    runner = cluster.start_run()
    for job in ("first", "check"):
        cluster.board.await_note(job)
    cluster.laneway("stop")
    runner.exits(3)
    for job in ("first", "check"):
        cluster.board.await_end_of(job)
    assert cluster.status()["state"] == "stopped"
    assert "+half" in cluster.laneway("diff", "a")

    cluster.laneway("resume")
    assert_lands_on_its_earlier_work(cluster)


def test_stop_ends_the_jobs_that_a_killed_runner_left(cluster: Cluster) -> None:
    cluster.plan("a", work=STALL_THEN_FINISH)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("first")
    runner.kill()
    cluster.laneway("stop")
    cluster.board.await_end_of("first")

    cluster.laneway("resume")
    assert_lands_on_its_earlier_work(cluster)


def test_steer_starts_the_agent_again_on_its_work_with_the_message(cluster: Cluster) -> None:
    cluster.plan("a", work=STALL_THEN_FINISH)
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("first")
    cluster.laneway("steer", "a", "Use tabs.")
    runner.exits(0)

    cluster.board.await_end_of("first")
    assert "Use tabs." in cluster.board.read("prompt")
    assert_lands_on_its_earlier_work(cluster)


def test_a_budget_ends_a_remote_agent_in_mid_work(cluster: Cluster) -> None:
    usage = {"input_tokens": 900, "output_tokens": 100}
    spend = json.dumps({"type": "assistant", "message": {"id": "1", "content": [], "usage": usage}})
    conclude = json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "Done."})
    body = "; ".join([STALL_ONCE.format(f"echo '{spend}'"), WRITE_OWN_FILE, f"echo '{conclude}'"])
    claude = cluster.folder / "claude"
    tell_version = '[ "$1" != --version ] || exec echo "2.1.358 (Claude Code)"'
    claude.write_text(f"#!/bin/sh\n{tell_version}\n{script(body)}\n")
    claude.chmod(0o755)
    cluster.plan("a", agents={"main": {"harness": "claude", "program": str(claude)}})
    cluster.worker("one")

    cluster.laneway("run", "--budget-tokens=500", status=3)
    cluster.board.await_end_of("first")
    status = cluster.status()
    assert status["state"] == "paused" and "budget" in status["reason"]
    assert (status["usage"]["inputTokens"], status["usage"]["outputTokens"]) == (900, 100)

    cluster.laneway("resume", "--budget-tokens=5000")
    assert_lands_on_its_earlier_work(cluster)


def test_a_result_is_waited_for_while_the_remote_is_away(cluster: Cluster) -> None:
    cluster.plan("a", work=f"note agent; gate go; {WRITE_OWN_FILE}")
    cluster.worker("one")
    runner = cluster.start_run()
    cluster.board.await_note("agent")
    runner.signal(signal.SIGSTOP)
    cluster.board.open("go")
    until(lambda: any(name.endswith("a/1.done") for name in cluster.remote.refs()), "the result is pushed")
    away = cluster.remote.path.rename(cluster.folder / "away")
    runner.signal(signal.SIGCONT)
    until(lambda: "cannot be fetched" in json.dumps(cluster.events("job.waiting")), "the run says why it waits")
    away.rename(cluster.remote.path)
    until(lambda: runner.has_ended, "the run ends")
    assert (cluster.outcomes(), cluster.board.notes()) == ({"a": ("landed", 1)}, ["agent"])


def test_a_repository_with_git_lfs_is_refused(cluster: Cluster) -> None:
    cluster.project.commit({".gitattributes": "*.bin filter=lfs\n"})
    cluster.plan("a")
    assert "Git LFS" in cluster.laneway("run", status=2)
