"""How a worker's own settings and a run's decide on the sandbox of a job."""

import pytest

from cluster import WRITE_OWN_FILE, Cluster, Table, write_user_settings

TRY_BOTH = (
    'for name in of-run of-worker; do if touch "$BOARD/../$name/file"; then note "$name"; fi; done; ' + WRITE_OWN_FILE
)


@pytest.mark.parametrize(
    ("of_run", "of_worker", "written"),
    [
        ({}, {}, ["of-run", "of-worker"]),
        ({"write": []}, {}, ["of-worker"]),
        ({"write": []}, {"enabled": False}, ["of-run", "of-worker"]),
        ({"enabled": False}, {"enabled": True}, ["of-worker"]),
    ],
)
def test_grants_add_up_and_the_workers_word_is_final(
    cluster: Cluster, of_run: Table, of_worker: Table, written: list[str]
) -> None:
    for name in ("of-run", "of-worker"):
        (cluster.folder / name).mkdir()
    cluster.plan("a", work=TRY_BOTH, sandbox={"write": [str(cluster.folder / "of-run")], **of_run})
    cluster.worker("one")
    grants = ["$BOARD", str(cluster.folder / "of-worker")]
    write_user_settings(cluster.folder / "one", {"sandbox": {"write": grants, **of_worker}})
    cluster.laneway("run")
    assert cluster.board.notes() == written
