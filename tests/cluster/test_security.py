"""TLS, API keys, plain text and secrets."""

import json
import ssl
import sys
from pathlib import Path
from typing import Any

import pytest
import trustme

import island
import proxy
from cluster import LANEWAY, WRITE_OWN_FILE, Cluster, agent, check
from machine import until

PLAIN_OPENING, TLS_OPENING = "PRI", "\x16\x03\x01"


def pem(cluster: Cluster, name: str, blob: trustme.Blob) -> Path:
    blob.write_to_path(path := cluster.folder / f"{name}.pem")
    return path


def behind_tls(cluster: Cluster, authority: trustme.CA, *, asks_clients: bool = False) -> proxy.Proxy:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.set_alpn_protocols(["h2"])
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if asks_clients:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    front = cluster.cleanup.enter_context(proxy.listening(cluster.server.port, context))
    cluster.table["temporal"] = front.address
    return front


def test_api_keys_go_with_every_call_over_tls_and_reach_no_job(cluster: Cluster) -> None:
    authority = trustme.CA()
    front, ca_file = behind_tls(cluster, authority), pem(cluster, "ca", authority.cert_pem)
    cluster.table["ca_file"] = str(ca_file)
    tell = 'note "key ${TEMPORAL_API_KEY-absent}"'
    cluster.plan("a", work=f"{tell}; {WRITE_OWN_FILE}", checks={"test": check(tell)})
    cluster.runner.environment["TEMPORAL_API_KEY"] = "key-of-the-runner"
    cluster.worker("one", f"--ca-file={ca_file}", address=front.address, TEMPORAL_API_KEY="key-of-the-worker")
    cluster.laneway("run")

    keys = {call.headers.get("authorization") for call in front.calls()}
    assert keys == {"Bearer key-of-the-runner", "Bearer key-of-the-worker"}
    assert set(cluster.board.notes()) == {"key absent"}


def test_runner_and_worker_show_their_certificates(cluster: Cluster) -> None:
    authority = trustme.CA()
    front, client = behind_tls(cluster, authority, asks_clients=True), authority.issue_cert("client.example")
    blobs = {"ca": authority.cert_pem, "cert": client.cert_chain_pems[0], "key": client.private_key_pem}
    files = {name: pem(cluster, name, blob) for name, blob in blobs.items()}
    cluster.table |= {f"{name}_file": str(path) for name, path in files.items()}
    cluster.plan("a")
    cluster.worker("one", *(f"--{name}-file={path}" for name, path in files.items()), address=front.address)
    cluster.laneway("run")
    assert cluster.landed("a.txt") == "one"


def test_a_server_that_another_authority_signed_is_told_nothing(cluster: Cluster) -> None:
    front, ca_file = behind_tls(cluster, trustme.CA()), pem(cluster, "ca", trustme.CA().cert_pem)
    cluster.table["ca_file"] = str(ca_file)
    cluster.plan("a")
    complaint = cluster.laneway("worker", f"--temporal={front.address}", f"--ca-file={ca_file}", status=2)
    assert "certificate" in complaint.lower()
    runner = cluster.start("run")
    until(lambda: "certificate" in runner.output.lower(), "the runner names the cause")
    assert front.calls() == []


def on_island(cluster: Cluster, *words: str) -> Any:
    isolated = ("unshare", "-rn", sys.executable, "-B", island.__file__)
    return json.loads(cluster.runner.run(*isolated, LANEWAY, "-C", cluster.project.path, *words))


def with_distant_server(cluster: Cluster, role: str, switch: str | None) -> Any:
    address = f"{island.HOST}:{island.PORT}"
    cluster.table |= {"temporal": address, **({switch: True} if switch else {})}
    cluster.plan("a")
    words = ["run"] if role == "runner" else ["worker", f"--temporal={address}", *([f"--{switch}"] if switch else [])]
    return on_island(cluster, *words)


@pytest.mark.parametrize("role", ["runner", "worker"])
def test_plain_text_beyond_loopback_is_refused_before_connecting(cluster: Cluster, role: str) -> None:
    outcome = with_distant_server(cluster, role, None)
    assert outcome.get("status") == 2 and "insecure" in outcome["complaint"], outcome


@pytest.mark.parametrize("role", ["runner", "worker"])
@pytest.mark.parametrize(
    ("switch", "opening"), [("insecure", PLAIN_OPENING), ("tls", TLS_OPENING)], ids=["plain", "tls"]
)
def test_it_connects_beyond_loopback_as_asked(cluster: Cluster, role: str, switch: str, opening: str) -> None:
    assert with_distant_server(cluster, role, switch) == {"heard": opening}


def test_plain_text_to_a_remote_beyond_loopback_is_refused(cluster: Cluster) -> None:
    cluster.table["remote"] = f"http://{island.HOST}:{island.PORT}/project.git"
    cluster.plan("a")
    outcome = on_island(cluster, "run")
    assert outcome.get("status") == 2 and "insecure" in outcome["complaint"], outcome


def test_work_that_holds_a_secret_which_only_the_runner_knows_does_not_land(cluster: Cluster) -> None:
    secret = cluster.runner.environment["RUNNER_TOKEN"] = "rn-83d0b6a1c7e9f254"
    cluster.plan("a", work='echo "$HEARSAY" > leak', attempts=1)
    cluster.worker("one", HEARSAY=secret)
    assert "RUNNER_TOKEN" in cluster.laneway("run", status=1)
    assert cluster.landed_files() == set()


def test_a_command_that_holds_a_secret_is_not_sent(cluster: Cluster) -> None:
    secret = cluster.runner.environment["RUNNER_TOKEN"] = "rn-83d0b6a1c7e9f254"
    cluster.plan("a", checks={"test": check(f"echo {secret}")})
    assert "RUNNER_TOKEN" in cluster.laneway("run", status=3)
    assert cluster.remote.refs() == []


def everything_sent(cluster: Cluster) -> bytes:
    """All that the remote and the server hold."""
    objects = cluster.runner.start("git", "-C", cluster.remote.path, "cat-file", "--batch-all-objects", "--batch")
    return objects.exits(0).encode() + cluster.server.stored()


def test_saved_work_and_its_snapshots_are_masked_before_they_are_pushed(cluster: Cluster) -> None:
    secret = "wk-4f9c1e7a2b8d6035"
    commit = "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm Leak"
    work = f'echo "$WORKER_TOKEN" > leak; {commit}; touch "key-$WORKER_TOKEN" kept; gate go'
    cluster.table["snapshot_interval"] = "1s"
    cluster.plan("a", work=work, attempts=1)
    cluster.worker("one", WORKER_TOKEN=secret)
    runner = cluster.start_run()
    cluster.await_on_remote("a/1-snapshot", "kept")
    cluster.board.open("go")
    assert "WORKER_TOKEN" in runner.exits(1)

    assert "kept" in cluster.remote.files(cluster.ref("a/1"))
    assert secret.encode() not in everything_sent(cluster)


def test_a_goal_and_an_attachment_are_masked_before_they_are_pushed(cluster: Cluster) -> None:
    known, attached = "rn-83d0b6a1c7e9f254", "at-5b1e8c0d7f3a9246"
    cluster.runner.environment["RUNNER_TOKEN"] = known
    cluster.plan({"id": "a", "attach": ["notes.env"]}, work='cp "$LANEWAY_ATTACHMENTS/notes.env" "$BOARD"; touch a')
    (cluster.project.path / "notes.env").write_text(f"DB_PASSWORD={attached}\n# {known}\n")
    cluster.worker("one")
    cluster.laneway("run", f"--goal=Log in with {known}")

    assert cluster.board.read("notes.env") == "DB_PASSWORD=[secret]\n# [secret]\n"
    assert [secret for secret in (known, attached) if secret.encode() in everything_sent(cluster)] == []


def test_an_mcp_servers_variables_reach_the_worker_and_nothing_on_the_way(cluster: Cluster) -> None:
    secret = "mc-7a1d4e9b2c6f8053"
    servers = {"docs": {"command": ["serve"], "env": {"DOCS": "unset"}}}
    cluster.plan("a", agents={"main": agent('note "$LANEWAY_MCP"; echo "$LANEWAY_MCP"; touch a', mcp=servers)})
    settings = cluster.project.path / "laneway.toml"
    settings.write_text(settings.read_text().replace("unset", secret))
    cluster.worker("one")
    cluster.laneway("run")

    assert secret in cluster.board.notes()[0]
    assert secret.encode() not in everything_sent(cluster)


def test_an_uncommitted_program_that_holds_a_secret_is_not_sent(cluster: Cluster) -> None:
    secret = cluster.runner.environment["RUNNER_TOKEN"] = "rn-83d0b6a1c7e9f254"
    cluster.plan("a", agents={"main": {"command": ["./my-agent"]}})
    (cluster.project.path / "my-agent").write_text(f"#!/bin/sh\nlog-in {secret}\n")
    assert "RUNNER_TOKEN" in cluster.laneway("run", status=3)
    assert cluster.remote.refs() == []


def test_a_password_in_the_remote_is_refused_and_not_repeated(cluster: Cluster) -> None:
    cluster.table["remote"] = f"https://me:hunter2hunter2@{cluster.server.address}/project.git"
    cluster.plan("a")
    complaint = cluster.laneway("run", status=2)
    assert "login" in complaint and "hunter2" not in complaint


def test_no_secret_passes_through_temporal_or_the_remote(cluster: Cluster) -> None:
    of_worker, of_runner = "wk-4f9c1e7a2b8d6035", "rn-83d0b6a1c7e9f254"
    front = cluster.cleanup.enter_context(proxy.listening(cluster.server.port, None))
    cluster.table["temporal"] = front.address
    tell = 'note "$WORKER_TOKEN ${RUNNER_TOKEN-absent}"; echo "$WORKER_TOKEN is what $MACHINE has"'
    work = f"{tell}; if once first; then gate never; fi; {WRITE_OWN_FILE}"
    cluster.plan("a", work=work, checks={"test": check(tell)})
    cluster.runner.environment["RUNNER_TOKEN"] = of_runner
    cluster.worker("one", address=front.address, WORKER_TOKEN=of_worker)
    runner = cluster.start_run()

    def requests() -> bytes:
        return b"".join(call.request for call in front.calls())

    until(lambda: requests().count(b"[secret] is what one has") and cluster.task("a").get("worker"), "output passes")
    until(lambda: (cluster.board.folder / "once-first").exists(), "the agent waits")
    cluster.laneway("steer", "a", f"Log in with {of_runner}.")
    runner.exits(0)

    assert set(cluster.board.notes()) == {f"{of_worker} absent"}
    assert "[secret] is what one has" in cluster.laneway("logs", "a")
    pushed = cluster.runner.start("git", "-C", cluster.remote.path, "cat-file", "--batch-all-objects", "--batch")
    places = {"calls": requests(), "database": cluster.server.stored(), "remote": pushed.exits(0).encode()}
    run = cluster.status()["run"]
    for place, content in places.items():
        found = [text for text in (run, of_worker, of_runner) if text.encode() in content]
        assert found == [run], f"in the {place}"
