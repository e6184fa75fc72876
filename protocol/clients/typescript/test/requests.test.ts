import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, LanewayError, ServerError } from "laneway-client";
import { eventually } from "./project.ts";
import { GATED, QUICK, setUp } from "./setup.ts";

test("a run is started, awaited and integrated", async (t) => {
  const [client, project] = await setUp(t);
  const { order } = await client.request("run/start", { tasks: [{ id: "greet", run: "echo héllo > greeting" }] });
  assert.deepEqual(order, ["greet"]);
  assert.equal((await client.request("run/wait")).state, "completed");
  assert.match((await client.request("task/diff", { task: "greet" })).diff, /^\+héllo$/m);
  await client.request("run/integrate");
  assert.equal(await project.read("greeting"), "héllo\n");
});

test("an error has its code, kind, hint and diagnostics", async (t) => {
  const [client, project] = await setUp(t);
  await assert.rejects(client.request("run/status"), { code: 1004, kind: "notFound", hint: /laneway run/ });
  await project.write("tasks.toml", '[[task]]\nid = "a"\nrun = "true"\nneeds = ["b"]\n');
  const error = await client.request("run/start").catch((error: unknown) => error);
  assert.ok(error instanceof LanewayError);
  assert.deepEqual([error.code, error.diagnostics.map(({ path }) => path)], [1003, ["tasks.toml"]]);
});

test("an answer goes only to the question that its action was offered for", async (t) => {
  const [client] = await setUp(t);
  const prompt = "$ if told 8080; then touch a; else echo 'LANEWAY_QUESTION: Which port?'; fi";
  await client.request("run/start", { tasks: [{ id: "a", prompt }] });
  const offered = (await client.request("run/wait")).tasks[0]?.actions[0] ?? assert.fail("nothing is offered");
  await client.perform(offered, "Any");
  await client.request("run/resume");
  await client.request("run/wait");

  const error = await client.perform(offered, "8080").catch((error: unknown) => error);
  assert.ok(error instanceof LanewayError);
  assert.match(error.message, /another question/);
  const reply = await client.perform(error.actions[0] ?? assert.fail("nothing is offered instead"), "8080");
  assert.ok(reply.method === "task/answer");
  await client.perform(reply.result.actions[0] ?? assert.fail("the run cannot go on"), "This text is not sent.");
  assert.equal((await client.request("run/wait")).state, "completed");
});

test("what the compiler refuses, the server refuses", async (t) => {
  const [client] = await setUp(t);
  // @ts-expect-error -- no such method
  await assert.rejects(client.request("run/fly"), { name: "LanewayError", code: -32601 });
  // @ts-expect-error -- `task` is required
  await assert.rejects(client.request("task/log"), { code: -32602 });
  // @ts-expect-error -- no such parameter
  await assert.rejects(client.request("run/status", { colour: "red" }), { code: -32602 });
});

test("a signal cancels a wait, and the run goes on", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const patience = new AbortController();
  const wait = client.request("run/wait", {}, { signal: patience.signal });
  await client.request("run/status");
  patience.abort(new Error("enough"));
  await assert.rejects(wait, /enough/);
  await assert.rejects(client.request("run/stop", {}, { signal: patience.signal }), /enough/);
  assert.equal((await project.status()).state, "running");
});

test("a killed server fails the requests in flight, and the next request starts another", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED] });
  const wait = client.request("run/wait");
  process.kill(await project.serverPid(), "SIGKILL");
  await assert.rejects(wait, { name: "ServerError", message: /SIGKILL/ });
  assert.equal((await client.request("run/status")).state, "running");
});

test("closing answers waits and ends the server, and the run goes on", async (t) => {
  const [client, project] = await setUp(t);
  await client.request("run/start", { tasks: [GATED, QUICK] });
  const wait = client.request("run/wait");
  await client.close();
  assert.equal((await wait).state, "running");
  const pid = await project.serverPid();
  assert.throws(() => process.kill(pid, 0), { code: "ESRCH" });
  await assert.rejects(client.request("run/status"), ServerError);
  await project.openGate("go");
  await eventually(async () => {
    assert.equal((await project.status()).state, "completed");
  });
});

test("a program that is missing or that fails says why", async (t) => {
  const [failing, project] = await setUp(t);
  await project.write(project.command, "#!/bin/sh\necho no licence >&2\nexit 7\n");
  await assert.rejects(failing.request("run/list"), { name: "ServerError", message: /status 7\nno licence/ });
  const missing = new Client({ command: `${project.home}/absent` });
  await assert.rejects(missing.request("run/list"), { name: "ServerError", message: /cannot start .*absent/ });
  await missing.close();
});
