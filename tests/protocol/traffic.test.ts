/** What really passes between a client and the server is held against openrpc.json and the schema of events. */

import assert from "node:assert/strict";
import { test } from "node:test";

import { Connection, FRAMINGS } from "./support/connection.ts";
import { openrpc } from "./support/documents.ts";
import { Project, SETTINGS } from "./support/project.ts";
import { conforms, judgesOf, problem, published } from "./support/validate.ts";

/** Every other method must succeed at least once below, and every notification must come. */
const NEVER_SUCCEEDS = {
  "plugin/build": "needs a Rust toolchain for WebAssembly",
  "plugin/add": "needs a built plugin",
  "plugin/remove": "needs an added plugin",
};

const AGENT = `echo "working on $T"
case $T in
  asks) grep -q 'The answer: 8080' || { echo 'LANEWAY_QUESTION: Which port?'; exit; };;
  slow) hold slow;;
  broken) exit 1;;
esac
echo x > $T.txt
echo "LANEWAY_LEARNING: $T is easy"`;

const REVIEWER = `
reviewer = "critic"
agent = "script"
agents.critic.command = ["echo", '{"findings": [{"severity": "P3", "message": "Terse", "path": "a", "line": 1}]}']`;

const event = published("event");

async function setUp(server: Connection, project: Project) {
  await server.fails(1003, "task/list");
  await server.fails(1004, "run/status");
  project.sh("rm laneway.toml");
  await server.call("project/init");
  project.write("laneway.toml", "jobz = 1");
  await server.fails(1002, "run/start", { tasks: [{ id: "a", prompt: "Do a" }] });

  project.write("laneway.toml", SETTINGS + REVIEWER).script("agent", AGENT);
  project.script("check", 'echo checking; test ! -e "$HOME/red"');
  project.tasks({
    asks: "",
    slow: "",
    broken: "",
    after: 'needs = ["broken"]',
    strays: 'scope = ["docs/**"]',
    red: 'checks = ["false"]',
  });
  await server.call("project/doctor");
  await server.call("task/list");
  await server.call("task/list", { buffers: [{ path: "tasks.toml", text: "[[task]]\nid = 1" }] });
  await server.call("plugin/list");
  await server.call("plugin/new", { path: "../mine", kind: "harness" });
  await server.fails(1005, "plugin/build", { path: "../nothing" });
  await server.fails(1004, "plugin/remove", { name: "mine" });
}

async function supervise(server: Connection, project: Project) {
  await server.call("run/watch");
  await server.call("run/start", { dryRun: true, only: ["after"] });
  await server.call("run/start", { jobs: 3, budget: { tokens: 1000, time: "1h" } });
  const { subscription } = await server.call<{ subscription: number }>("run/subscribe", { output: true });
  await server.call("run/configure", { jobs: 6 });
  await server.hear("run/event", { type: "task.asked" });
  await server.call("task/answer", { task: "asks", text: "8080" });
  await server.call("task/add", { task: { id: "more", run: "echo x > more.txt", needs: ["slow"], size: "s" } });
  await server.call("task/steer", { task: "after", text: "Use tabs" });
  for (const task of ["broken", "strays", "red"]) await server.hear("run/event", { type: "task.failed", task });
  await server.call("run/wait", { timeoutMs: 1 });
  await server.call("run/timeline");
  await server.call("run/pause");
  await server.call("run/stop");

  await server.call("task/checkout", { task: "red" });
  await server.call("task/retry", { task: "broken", note: "Again" });
  await server.call("task/skip", { task: "broken" });
  await server.call("task/skip", { task: "red" });
  await server.call("task/accept", { task: "strays", reason: "It belongs there" });
  await server.fails(1005, "task/answer", { task: "slow", text: "Yes" });
  project.release("slow");
  await server.call("run/resume");
  assert.equal((await server.call<{ state: string }>("run/wait")).state, "completed");

  project.sh("touch ../red");
  await server.fails(1006, "run/integrate");
  project.sh("rm ../red");
  await server.call("run/integrate");
  await server.hear("run/event", { type: "run.integrated" });
  await server.call("run/unsubscribe", { subscription });
}

async function lookBack(server: Connection, project: Project) {
  for (const method of ["run/status", "run/list", "run/events", "run/timeline", "memory/list"])
    await server.call(method);
  for (const method of ["task/diff", "task/log"]) await server.call(method, { task: "asks" });
  await server.call("memory/remove", { all: true });
  await server.call("project/gc");
  project.sh("mv .git ../git");
  await server.fails(1001, "run/list");
}

function assertConformity({ exchanges, notifications }: Connection) {
  const errors = Object.values(openrpc.components.errors);
  for (const { method, params, result, error } of exchanges) {
    const judges = judgesOf(method);
    conforms(judges.params, params, method);
    if (error) {
      conforms(problem, error.data, method);
      assert.equal(errors.find(({ code }) => code === error.code)?.message, error.data?.kind);
      assert.ok(error.data?.hint, `${method} gave no hint: ${error.message}`);
    } else {
      conforms(judges.result, result, method);
    }
  }
  for (const { method, params } of notifications) {
    conforms(judgesOf(method).params, params, method);
    if (method === "run/event") conforms(event, params, "the schema of events");
  }
  const nulls = JSON.stringify([exchanges, notifications]).match(/"\w+":null/g);
  assert.deepEqual([...new Set(nulls)], [], "absent values are left out");
}

for (const [name, framing] of Object.entries(FRAMINGS)) {
  test(`a whole run's traffic is as documented, in ${name}`, async (t) => {
    const project = new Project(t);
    const server = new Connection(t, project, framing);

    for (const act of [setUp, supervise, lookBack]) await act(server, project);

    assertConformity(server);
    const seen = [...server.exchanges.filter(({ error }) => !error), ...server.notifications];
    const unseen = openrpc.methods
      .map(({ name }) => name)
      .filter((name) => !seen.some(({ method }) => method === name));
    assert.deepEqual(unseen, Object.keys(NEVER_SUCCEEDS), "call each new method in this file");
  });
}

test("parameters that openrpc.json rules out are refused", async (t) => {
  const server = new Connection(t, new Project(t), FRAMINGS.NDJSON);
  for (const { name, params } of openrpc.methods.filter((method) => method.result)) {
    const wrong: Record<string, unknown>[] = [{ misspelt: true }, ...params.map(({ name }) => ({ [name]: -1.5 }))];
    if (params.some((param) => param.required)) wrong.push({});
    const judges = judgesOf(name);
    for (const bad of wrong) {
      assert.ok(judges.params(bad), `${name} allows ${JSON.stringify(bad)}`);
      await server.fails(-32602, name, bad);
    }
  }
});

test("the schema of events knows what each type holds", () => {
  const landed = {
    v: 1,
    seq: 1,
    ts: "2027-01-04T12:00:00Z",
    run: "r",
    type: "task.landed",
    task: "a",
    data: { commit: "c" },
  };
  conforms(event, landed, "a landing");
  for (const change of [{ data: {} }, { data: { commit: 1 } }, { seq: "1" }, { run: undefined }]) {
    assert.ok(event({ ...landed, ...change }), `it allows ${JSON.stringify(change)}`);
  }
});
