"""Whole runs in which nothing goes wrong with the cluster."""

import json
import signal

from cluster import WRITE_OWN_FILE, Cluster, agent, check
from machine import until


def test_agents_and_checks_run_on_workers_and_their_work_lands(cluster: Cluster) -> None:
    work = f'note "$LANEWAY_TASK on $MACHINE"; gate go; echo "said by $LANEWAY_TASK"; {WRITE_OWN_FILE}'
    last = {"id": "c", "needs": ["a", "b"]}
    cluster.plan("a", "b", last, work=work, checks={"test": check('note "check on $MACHINE"')})
    for name in ("one", "two"):
        cluster.worker(name, "--jobs=1")
    runner = cluster.start_run()

    places = {task: cluster.board.await_note(f"{task} on").split()[-1] for task in "ab"}
    assert set(places.values()) == {"one", "two"}
    until(lambda: {task: cluster.task(task).get("worker") for task in "ab"} == places, "status names the workers")
    assert {"tasks": ["a"], "kind": "agent", "queue": "laneway", "worker": places["a"]} in cluster.status()["jobs"]
    assert all(name in cluster.laneway("status") for name in ("one", "two"))
    cluster.board.open("go")
    runner.exits(0)

    assert cluster.outcomes() == dict.fromkeys("abc", ("landed", 1))
    assert {task: cluster.landed(f"{task}.txt") for task in "ab"} == places
    assert cluster.status()["verified"] and not cluster.status().get("jobs")
    assert cluster.board.notes("check") and "check on runner" not in cluster.board.notes()
    assert {event["data"]["worker"] for event in cluster.events("job.placed")} == {"one", "two"}
    assert "said by c" in cluster.laneway("logs", "c")
    assert "+++ b/c.txt" in cluster.laneway("diff", "c")
    assert cluster.remote.refs() == cluster.remote.refs(cluster.ref(""))


def test_a_client_sees_output_while_the_job_runs(cluster: Cluster) -> None:
    talk = "gate listening; echo {} is halfway; gate heard"
    cluster.plan("a", work=f"{talk.format('agent')}; {WRITE_OWN_FILE}", checks={"test": check(talk.format("check"))})
    cluster.worker("one")
    runner, client = cluster.start_run(), cluster.start("serve", "--ndjson")
    assert client.child.stdin
    for number, (method, params) in enumerate([("initialize", {}), ("run/subscribe", {"output": True})]):
        request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        client.child.stdin.write(f"{json.dumps(request)}\n".encode())
    client.child.stdin.flush()
    until(lambda: '"subscription"' in client.output and cluster.task("a").get("worker"), "the client has subscribed")

    def heard() -> list[tuple[str, list[str], str | None]]:
        messages = map(json.loads, client.output.split("\n")[:-1])
        pieces = (message["params"] for message in messages if message.get("method") == "run/output")
        return sorted((piece["text"].strip(), piece["tasks"], piece.get("check")) for piece in pieces)

    cluster.board.open("listening")
    until(lambda: len(heard()) >= 2, "both lines have arrived")
    cluster.board.open("heard")
    runner.exits(0)
    assert heard().count(("agent is halfway", ["a"], None)) == 1
    assert ("check is halfway", [], "test") in heard()


def test_a_failed_check_comes_back_to_the_agent_for_repair(cluster: Cluster) -> None:
    work = """
        if [ "$LANEWAY_ROLE" = repair ]; then cat > "$BOARD/prompt"; mv bug mended; else echo first try > bug; fi
    """
    cluster.plan("a", work=work, checks={"test": check('if [ -e bug ]; then echo "found $(ls bug)"; exit 1; fi')})
    cluster.worker("one")
    cluster.laneway("run")

    assert cluster.outcomes() == {"a": ("landed", 2)}
    assert (cluster.landed_files(), cluster.landed("mended")) == ({"mended"}, "first try")
    assert "found bug" in cluster.board.read("prompt")
    assert "found bug" in cluster.laneway("logs", "a")


def test_a_conflict_is_resolved_on_a_worker(cluster: Cluster) -> None:
    work = """
        if [ "$LANEWAY_ROLE" = resolve ]; then
            note "resolved on $MACHINE"; grep -q '^<<<<<<<' shared; grep -x '[ab]' shared | sort > both; mv both shared
        else
            note "began $LANEWAY_TASK"; gate go; echo "$LANEWAY_TASK" > shared
        fi
    """
    cluster.plan("a", "b", work=work)
    cluster.worker("one")
    runner = cluster.start_run()
    until(lambda: len(cluster.board.notes("began")) == 2, "both agents work")
    cluster.board.open("go")
    runner.exits(0)

    assert cluster.outcomes() == dict.fromkeys("ab", ("landed", 1))
    assert (cluster.landed("shared"), cluster.board.notes("resolved")) == ("a\nb", ["resolved on one"])


def test_reviews_and_the_last_check_before_integrating_run_on_workers(cluster: Cluster) -> None:
    reviewer = """
        note "review on $MACHINE"
        if grep -q repair a.txt; then echo '{"findings": []}'
        else echo '{"findings": [{"severity": "P1", "message": "Too hasty."}]}'; fi
    """
    agents = {"main": agent('cat > "$BOARD/prompt"; echo "$LANEWAY_ROLE" > a.txt'), "critic": agent(reviewer)}
    checks = {"test": check('note "check on $MACHINE"')}
    cluster.plan("a", agents=agents, reviewer="critic", review={"final": True}, checks=checks)
    cluster.worker("one")
    cluster.laneway("run")
    assert cluster.outcomes() == {"a": ("landed", 2)}
    assert "Too hasty." in cluster.board.read("prompt")

    before = len(cluster.board.notes())
    cluster.laneway("integrate")
    assert cluster.board.notes()[before:] == ["check on one", "review on one"]
    assert cluster.project.read("main", "a.txt") == "repair"


def test_a_task_starts_on_queued_work_that_another_worker_made(cluster: Cluster) -> None:
    agents = {"main": agent(WRITE_OWN_FILE), "far": agent('cp a.txt b.txt; touch "$BOARD/copied"', queue="far")}
    checks = {"test": check("if [ -e a.txt ]; then gate copied; fi")}
    cluster.plan("a", {"id": "b", "needs": ["a"], "agent": "far"}, agents=agents, checks=checks)
    cluster.worker("one")
    cluster.worker("two", "--queue=far")
    cluster.laneway("run")
    assert (cluster.outcomes(), cluster.landed("b.txt")) == (dict.fromkeys("ab", ("landed", 1)), "one")


def test_a_worker_sets_a_worktree_up_once_and_reuses_it(cluster: Cluster) -> None:
    (cluster.project.path / ".gitignore").write_text("built\n")
    worktree = {"setup": 'echo "setup $PWD" >> "$BOARD/notes"; touch built'}
    work = f'test -e built; note "agent $PWD"; {WRITE_OWN_FILE}'
    cluster.plan("a", "b", work=work, jobs=1, worktree=worktree)
    cluster.worker("one")
    cluster.laneway("run")

    (place,) = {note.removeprefix("agent ") for note in cluster.board.notes("agent")}
    assert place.startswith(str(cluster.folder / "one"))
    assert cluster.board.notes().count(f"setup {place}") == 1


def test_without_the_table_a_run_needs_no_server(cluster: Cluster) -> None:
    cluster.server.program.kill()
    cluster.plan("a", cluster={})
    cluster.laneway("run")
    assert (cluster.landed("a.txt"), cluster.remote.refs()) == ("runner", [])


def test_a_crowd_of_jobs_that_end_at_once_all_land(cluster: Cluster) -> None:
    tasks = [f"t{number}" for number in range(24)]
    cluster.plan(*tasks, work=f"note began; gate go; {WRITE_OWN_FILE}", jobs=len(tasks))
    for name in ("one", "two"):
        cluster.worker(name, "--jobs=13")
    runner = cluster.start_run()
    until(lambda: len(cluster.board.notes()) == len(tasks), "every agent works")
    cluster.board.open("go")
    runner.exits(0)
    assert cluster.outcomes() == dict.fromkeys(tasks, ("landed", 1))


def test_ignored_source_files_come_back_masked_and_reach_the_next_worker(cluster: Cluster) -> None:
    secret = "wk-4f9c1e7a2b8d6035"
    first = 'mkdir lib; echo "api $WORKER_TOKEN" > lib/api.js; touch half; note written; gate never'
    second = f'note "$(cat lib/api.js)"; rm -r lib; {WRITE_OWN_FILE}'
    cluster.project.commit({".gitignore": "lib/\n"})
    cluster.plan("a", work=f"if once first; then {first}; else {second}; fi")
    one = cluster.worker("one", WORKER_TOKEN=secret)
    runner = cluster.start_run()
    until(cluster.board.notes, "the agent has written the file")
    one.signal(signal.SIGTERM)
    one.exits(0)
    cluster.worker("two")
    runner.exits(0)

    saved = cluster.project.read(cluster.ref("a/1-ignored"), "lib/api.js")
    assert saved.startswith("api LANEWAY_MASKED_")
    assert cluster.remote.read(cluster.ref("a/1-ignored"), "lib/api.js") == saved
    assert cluster.board.notes() == ["written", saved]
