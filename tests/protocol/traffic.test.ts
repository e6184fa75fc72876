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

/** These come only down a particular path, which the run must take so that their schemas are tried. */
const RARE_EVENTS = [
  "approval.requested",
  "run.delivered",
  "run.focused",
  "suggestion.decided",
  "suggestion.made",
  "task.advised",
  "task.approved",
  "task.arrived",
  "task.moved",
  "task.reopened",
  "task.seeded",
  "task.superseded",
];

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

/** A planner prints the draft that the test has left for it. */
const PLANNING_AGENT = `case $T in
  plan*) cat "$HOME/draft";;
  big) exit 1;;
  *) echo x > $T.txt;;
esac`;

const FORGE = `case "$1 $2" in
  'pr list') echo '[]';;
  'pr create') cat > /dev/null; echo https://github.localhost/acme/shop/pull/1;;
esac`;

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
  await ends(server, "completed");

  project.sh("touch ../red");
  await server.fails(1006, "run/integrate");
  project.sh("rm ../red");
  await server.call("run/integrate");
  await server.hear("run/event", { type: "run.integrated" });
  await server.call("run/unsubscribe", { subscription });
}

/** Follows the latest run until the act is over. */
async function following(server: Connection, act: () => Promise<unknown>) {
  const { run, subscription } = await server.call<{ run: string; subscription: number }>("run/subscribe");
  await act();
  const { seq } = await server.call<{ seq: number }>("run/status", { run });
  await server.hear("run/event", { run, seq });
  await server.call("run/unsubscribe", { subscription });
}

async function ends(server: Connection, state: string) {
  const status = await server.call<{ state: string }>("run/wait");
  assert.equal(status.state, state, JSON.stringify(status));
}

async function planAndReplan(server: Connection, project: Project) {
  const draft = (plan: object) => project.write("../draft", JSON.stringify(plan));
  project.write("laneway.toml", `replan = "suggest"\n${SETTINGS}`).script("agent", PLANNING_AGENT);
  draft({ tasks: [{ id: "big", prompt: "Do it all" }] });
  await server.fails(1005, "plan/draft", { goal: "Ship" });
  await server.call("plan/draft", { goal: "Ship", force: true });
  draft({
    tasks: [
      { id: "big", prompt: "Do it all" },
      { id: "ship", prompt: "Ship it", approval: true },
    ],
  });
  await server.call("plan/draft", { refine: "Then ship it" });
  project.sh("git commit -qam Plan");

  draft({ reason: "Too large", tasks: [{ id: "small", run: "touch small" }], supersede: { big: ["small"] } });
  await server.call("run/start");
  await following(server, async () => {
    await ends(server, "paused");
    await server.call("suggestion/decline", { suggestion: 1 });
    await server.fails(1004, "suggestion/approve", { suggestion: 1 });
    await server.call("task/approve", { task: "ship" });
    await server.call("run/resume", { retryFailed: true });
    await ends(server, "paused");
    await server.call("suggestion/approve", { suggestion: 2 });
    await server.call("run/resume");
    await ends(server, "completed");
  });
}

async function mendAndDeliver(server: Connection, project: Project) {
  const { run: first } = await server.call<{ run: string }>("run/status");
  await following(server, async () => {
    project.sh("touch moved && git add moved && git commit -qm Move");
    await server.call("run/sync");
    await server.call("task/revert", { task: "ship", reason: "It is slow" });
    await server.call("run/split", { tasks: ["ship"] });
  });
  await server.call("run/resume");
  await ends(server, "paused");
  await server.call("task/approve", { task: "ship" });
  const { run: second } = await server.call<{ run: string }>("run/resume");
  await ends(server, "completed");
  await server.call("run/combine", { runs: [first, second] });

  const address = "https://github.localhost/acme/shop.git";
  project.script("gh", FORGE).sh(`git init -q --bare ../bare && git remote add origin ${address}`);
  project.sh(`git config "url.$HOME/bare.pushInsteadOf" ${address}`);
  await following(server, () => server.call("run/integrate", { pr: true, withUnpushed: true }));
  await server.call("run/report", { run: first });
}

async function workInTwoRepositories(server: Connection, project: Project) {
  project.sh("git init -qb main ../api && git -C ../api commit -q --allow-empty -m Begin");
  project.write("laneway.toml", `${SETTINGS}repos.api = { path = "../api", checks.unit.run = "true" }`);
  project.tasks({ serve: 'repo = "api"', show: 'needs = ["serve"]' });
  await server.call("run/start");
  await following(server, async () => {
    await ends(server, "completed");
    await server.call("run/integrate");
  });
}

async function lookBack(server: Connection, project: Project) {
  for (const method of ["run/status", "run/list", "run/events", "run/timeline", "memory/list"])
    await server.call(method);
  for (const method of ["task/diff", "task/log"]) await server.call(method, { task: "serve" });
  await server.call("memory/remove", { all: true });
  await server.call("project/gc");
  const { run } = await server.call<{ run: string }>("run/status");
  await server.call("run/forget", { runs: [run] });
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

    const acts = [setUp, supervise, planAndReplan, mendAndDeliver, workInTwoRepositories, lookBack];
    for (const act of acts) await act(server, project);

    assertConformity(server);
    for (const type of RARE_EVENTS) await server.hear("run/event", { type });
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
