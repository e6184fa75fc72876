"""What one job asks of the remote and of the server. docs/cluster.md works out its limits from these counts."""

import shutil
from collections import Counter

import proxy
from board import script
from cluster import Cluster

ONCE_PER_JOB = ("StartActivityExecution", "RespondActivityTaskCompleted")


def test_a_job_costs_a_fixed_number_of_transfers_refs_and_calls(cluster: Cluster) -> None:
    spy = cluster.folder / "programs" / "git"
    spy.parent.mkdir()
    count = 'for word; do case $word in push | fetch | ls-remote) note "$MACHINE $word" ;; esac; done'
    spy.write_text(f'#!/bin/sh\n{script(count)}\nexec "{shutil.which("git")}" "$@"\n')
    spy.chmod(0o755)
    path = cluster.runner.environment["PATH"] = f"{spy.parent}:{cluster.runner.environment['PATH']}"
    front = cluster.cleanup.enter_context(proxy.listening(cluster.server.port, None))
    cluster.table["temporal"] = front.address
    cluster.plan("a", {"id": "b", "needs": ["a"]}, head_start=False)
    cluster.worker("worker", address=front.address, PATH=path)
    cluster.laneway("run")

    attempts, checks = 2, 3
    assert Counter(cluster.board.notes()) == {
        "runner push": attempts + checks,
        "worker ls-remote": 1,
        "worker fetch": attempts + checks,
        "worker push": 2 * attempts + checks,
        "runner fetch": 2 * attempts + checks,
    }
    assert len(cluster.remote.refs()) == 3 * attempts + 2 * checks
    calls = Counter(call.method for call in front.calls())
    assert {method: calls[method] for method in ONCE_PER_JOB} == dict.fromkeys(ONCE_PER_JOB, attempts + checks)
