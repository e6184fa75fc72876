import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually } from "./project.ts";
import { GATED, QUICK, readUntil, setUp } from "./setup.ts";

test("events begin after the given seq, and go on through a resume", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const events = client.events({ after: 1 });
  const read = await readUntil(events, "task.started");
  await client.request("run/stop");
  read.push(...(await readUntil(events, "run.finished")));
  await project.openGate("go");
  await client.request("run/resume");
  read.push(...(await readUntil(events, "run.finished")));
  assert.deepEqual(read, (await client.request("run/events", { after: 1 })).events);
});

test("events resume on a new server, and stay with their run", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const { run } = await project.status();
  const events = client.events();
  const read = await readUntil(events, "task.started");
  await client.request("run/start", { tasks: [QUICK] });
  process.kill(await project.serverPid(), "SIGKILL");
  await project.openGate("go");
  read.push(...(await readUntil(events, "run.finished")));
  assert.deepEqual(read, (await client.request("run/events", { run })).events);
  assert.equal((await project.requests()).filter((method) => method === "initialize").length, 2);
});

test("iterators that share a client each get their own events once", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const { run } = await project.status();
  const other = (await client.request("run/start", { tasks: [QUICK] })).run ?? assert.fail();
  const wanted = [{ run }, { run, after: 2 }, { run: other }];
  const reading = Promise.all(wanted.map((params) => readUntil(client.events(params), "run.finished")));
  await project.openGate("go");
  const read = await reading;
  for (const [at, params] of wanted.entries()) {
    assert.deepEqual(read[at], (await client.request("run/events", params)).events);
  }
});

test("a slow reader's subscription ends, and it misses nothing", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [QUICK] });
  const events = client.events({ buffer: 3 });
  const read = await readUntil(events, "run.started");
  await eventually(async () => {
    assert.ok((await project.requests()).includes("run/unsubscribe"));
  });
  await client.request("run/wait");
  read.push(...(await readUntil(events, "run.finished")));
  assert.deepEqual(read, (await client.request("run/events")).events);
});

test("leaving the loop, or aborting it, unsubscribes", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  for await (const { type } of client.events()) if (type === "task.started") break;

  const patience = new AbortController();
  const events = client.events({ signal: patience.signal });
  await readUntil(events, "task.started");
  const waiting = readUntil(events, "run.finished");
  patience.abort(new Error("enough"));
  await assert.rejects(waiting, /enough/);

  await eventually(async () => {
    const traffic = (await project.requests()).filter((method) => method.endsWith("subscribe"));
    assert.deepEqual(traffic, ["run/subscribe", "run/unsubscribe", "run/subscribe", "run/unsubscribe"]);
  });
});

test("closing the client ends its iterators", async (t) => {
  const [client] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const events = client.events();
  await readUntil(events, "task.started");
  await Promise.all([assert.rejects(readUntil(events, "run.finished"), /the events ended/), client.close()]);
});

test("an iterator throws for an unknown run, and gives up on a server that keeps ending", async (t) => {
  const [client, project] = await setUp(t);
  await assert.rejects(client.events({ run: "absent" }).next(), { kind: "notFound" });
  await project.write(project.command, "#!/bin/sh\nexit 7\n");
  process.kill(await project.serverPid(), "SIGKILL");
  await assert.rejects(client.changes().next(), { name: "ServerError", message: /status 7/ });
});

test("an agent's output reaches a listener", async (t) => {
  const [client, project] = await setUp(t);
  const talker = { id: "talker", prompt: "$ until [ -e ~/gate-go ]; do echo busy; sleep 0.1; done; touch talked" };
  await client.request("run/start", { tasks: [talker] });
  client.on("run/output", ({ tasks, text }) => {
    if (tasks.includes("talker") && text.includes("busy")) void project.openGate("go");
  });
  await readUntil(client.events({ output: true }), "task.landed");
});

test("changes name a run that begins elsewhere, and mark the gap of a restart", async (t) => {
  const [client, project] = await setUp(t);
  await project.write("tasks.toml", '[[task]]\nid = "quick"\nrun = "touch quick"\n');
  const changes = client.changes();
  assert.deepEqual((await changes.next()).value, {});
  await project.laneway("run");
  assert.deepEqual((await changes.next()).value, { run: (await project.status()).run });
  process.kill(await project.serverPid(), "SIGKILL");
  for await (const { run } of changes) if (run === undefined) return;
  assert.fail("the changes ended");
});
