/** `laneway mcp`, through the official SDK. */

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { CallToolResultSchema } from "@modelcontextprotocol/sdk/types.js";
import { Ajv2020 } from "ajv/dist/2020.js";

import { openrpc, read } from "./support/documents.ts";
import { Project } from "./support/project.ts";
import { TASKS, troubled } from "./support/troubled.ts";
import { conforms, judgesOf, problem } from "./support/validate.ts";

interface Status {
  state: string;
  seq: number;
  next: string;
  tasks: { id: string; state: string; question?: string }[];
}

const methodOf = (tool: string) => tool.replace("_", "/");
const states = ({ tasks }: Status) => tasks.map(({ id, state }) => `${id} ${state}`).join(", ");

/** A tool's result leaves out the actions of a task that has no cause, whereas the method's schema requires them. */
function withAllActions(result: Record<string, unknown> | undefined): unknown {
  if (!result?.actions || !Array.isArray(result.tasks)) return result;
  return { ...result, tasks: result.tasks.map((task: object) => ("cause" in task ? task : { actions: [], ...task })) };
}

async function connect(t: TestContext, project: Project) {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command: "laneway", args: ["mcp"], ...project.place }));
  t.after(() => client.close());

  async function use(name: string, args: Record<string, unknown>, isError: boolean) {
    const result = CallToolResultSchema.parse(await client.callTool({ name, arguments: args }));
    const [content] = result.content;
    assert.equal(result.isError ?? false, isError, `${name}: ${JSON.stringify(result.structuredContent)}`);
    assert.deepEqual(content?.type === "text" && JSON.parse(content.text), result.structuredContent);
    return result.structuredContent;
  }
  async function call<Result = Status>(name: string, args = {}) {
    const result = await use(name, args, false);
    conforms(judgesOf(methodOf(name)).result, withAllActions(result), name);
    return result as Result;
  }
  const fails = async (name: string, args = {}) => (await use(name, args, true)) as { message: string; kind?: string };
  return { client, call, fails };
}

function holding(t: TestContext): Project {
  return new Project(t).script("agent", "hold a; echo x > x").tasks({ a: "" });
}

test("the tools are methods, described, and listed in the manual", async (t) => {
  const { client } = await connect(t, new Project(t));
  const { tools } = await client.listTools();

  assert.match(client.getInstructions() ?? "", /run_start/);
  for (const { name, description, inputSchema, annotations } of tools) {
    const params = openrpc.methods.find((method) => method.name === methodOf(name))?.params;
    assert.deepEqual(Object.keys(inputSchema.properties ?? {}).sort(), params?.map(({ name }) => name).sort(), name);
    assert.ok(description, name);
    assert.ok(new Ajv2020().validateSchema(inputSchema), name);
    assert.doesNotMatch(JSON.stringify(inputSchema), /\$ref/, name);
    assert.equal(annotations?.readOnlyHint, /_(list|status|wait|log|diff)$/.test(name), name);
  }
  const documented = [...read("docs/mcp.md").matchAll(/^\| `(\w+_\w+)` \|/gm)].map(([, name]) => name);
  assert.deepEqual(
    documented,
    tools.map(({ name }) => name),
  );
});

test("a run is started, answered, mended and integrated", async (t) => {
  const project = troubled(new Project(t));
  const { call } = await connect(t, project);

  await call("run_start", { tasks: TASKS });
  const asked = await call("run_wait");
  assert.deepEqual([asked.state, asked.tasks[0]?.question], ["running", "Which port?"]);

  await call("task_answer", { task: "asks", text: "8080" });
  const failed = await call("run_wait", { after: asked.seq });
  assert.equal(states(failed), "asks landed, fails failed, lasts running");
  assert.match((await call<{ log: string }>("task_log", { task: "fails" })).log, /the linter wants tabs/);

  await call("task_retry", { task: "fails", note: "Use tabs" });
  const over = await call("run_wait", { after: failed.seq });
  assert.equal(over.state, "completed");
  assert.match(over.next, /run_integrate/);
  assert.match((await call<{ diff: string }>("task_diff", { task: "fails" })).diff, /^\+by fails$/m);

  await call("run_integrate");
  assert.equal(project.sh("git ls-files"), "asks.txt\nfails.txt\nlasts.txt");
});

test("a run is added to, steered, stopped and resumed", async (t) => {
  const project = new Project(t).script("agent", "hold a; cat > $T").tasks({ a: "", b: 'needs = ["a"]' });
  const { call } = await connect(t, project);

  assert.equal((await call("task_list")).tasks.length, 2);
  await call("run_start");
  await call("task_add", { tasks: [{ id: "c", prompt: "Do c", needs: ["a"] }] });
  await call("task_steer", { task: "c", text: "Use tabs" });
  await call("task_skip", { task: "b" });
  await call("run_stop");
  assert.match((await call("run_wait")).next, /run_resume/);
  project.release("a");
  await call("run_resume");

  assert.equal(states(await call("run_wait")), "a landed, b skipped, c landed");
  assert.match((await call<{ diff: string }>("task_diff", { task: "c" })).diff, /Use tabs/);
});

test("a wait ends before the client's own limit, and says that the run goes on", async (t) => {
  const { call } = await connect(t, holding(t));
  await call("run_start");

  // The SDK gives up on a call after a minute.
  const waits = [1, 3_600_000, undefined].map((timeoutMs) => call("run_wait", { timeoutMs }));

  for (const { state, next } of await Promise.all(waits)) {
    assert.equal(state, "running");
    assert.match(next, /The run goes on/);
  }
});

test("neither a cancelled wait nor a closed server ends the run", async (t) => {
  const project = holding(t);
  const { client, call } = await connect(t, project);
  await call("run_start");
  const cancel = new AbortController();
  const wait = client.callTool({ name: "run_wait" }, undefined, { signal: cancel.signal });
  await call("run_status");

  cancel.abort("enough");
  await assert.rejects(wait, /enough/);
  assert.equal((await call("run_status")).state, "running");
  await client.close();

  project.release("a");
  assert.equal((await (await connect(t, project)).call("run_wait")).state, "completed");
});

test("a failure is a result that says what to do, and only an unknown tool is an error", async (t) => {
  const { client, fails } = await connect(t, new Project(t));

  const missing = await fails("run_status");
  conforms(problem, missing, "run_status");
  assert.equal(missing.kind, "notFound");
  assert.match((await fails("run_start", { tasks: [{ id: "a", prompt: "p", needs: ["ghost"] }] })).message, /ghost/);
  assert.match((await fails("run_start", { dryrun: true })).message, /dryrun/);
  await assert.rejects(client.callTool({ name: "project_gc" }), /no tool/);
});

test("long results are cut, and say so", async (t) => {
  const ids = Array.from({ length: 1000 }, (_, number) => [`t${number}`, ""] as const);
  const project = new Project(t).script("agent", "seq 100000; seq 100000 > x").tasks(Object.fromEntries(ids));
  const { call } = await connect(t, project);
  await call("run_start", { only: ["t0"] });
  await call("run_wait");

  const list = await call<{ tasks: unknown[]; omitted: { tasks: number } }>("task_list");
  assert.equal(list.tasks.length + list.omitted.tasks, 1000);
  for (const tool of ["task_log", "task_diff"]) {
    const text = JSON.stringify(await call(tool, { task: "t0" }));
    assert.ok(text.length < 40_000, `${tool} gave ${text.length} characters`);
    assert.match(text, /"truncated":true/);
    assert.match(text, /100000/);
  }
});
