/** The schemas of the two TOML files accept and refuse what the binary does, as far as one value's form decides. */

import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";

import { parse } from "smol-toml";

import { Connection, FRAMINGS } from "./support/connection.ts";
import { codeBlocks, read } from "./support/documents.ts";
import { Project } from "./support/project.ts";
import { published } from "./support/validate.ts";

const EVERY_SETTING = `
jobs = 256
check_jobs = 1
check_parallel = 2
attempts = 5
on_failure = "finish"
enforcement = "warn"
fresh_check = false
wait_on_outage = false
notify = "true"
agent = ["mine", "claude"]
reviewer = "mine"
planner = "mine"
replan = "suggest"
head_start = false
repos.api = { path = ".", checks.unit.run = "true" }
review = { threshold = "P1", final = true }
budget = { usd = 20, tokens = 1000, time = "8h", task = { usd = 0.5, tokens = 10, time = "1h 30m" } }
regenerate = { "Cargo.lock" = "cargo generate-lockfile" }
worktree = { setup = "true", setup_inputs = ["*.lock"], setup_timeout = "5m", copy = [".env"], min_free_mb = 0 }
sandbox = { enabled = true, write = ["~/cache"], read = ["~/.aws"], hide = ["/srv/private"], env = ["GH_TOKEN"] }

[routing]
s = "mine"
m = ["mine"]
l = "claude"
escalate_after = 1
escalate_to = "claude"
escalate_effort = "high"

[agents]
mine = { harness = "command", command = ["agent"], args = ["-q"], max_jobs = 1, timeout = "90s", idle_timeout = "1m" }
claude = { model = "sonnet", effort = "high", program = "agent" }
told = { command = ["agent"], instructions = "Be brief", mcp.docs.command = ["serve"] }

[checks]
lint = { run = "true", first = true, group = "g", retries = 0, timeout = "1m", paths = ["src/**"] }
unit = { run = "true", reports = "out", baseline = "known.txt" }
`;

const BAD_SETTINGS = [
  "jobz = 1",
  'agents.claude.allow = ["make"]',
  'jobs = "4"',
  "jobs = -1",
  "jobs = 0",
  "jobs = 257",
  "attempts = 1.5",
  'on_failure = "panic"',
  'enforcement = "lax"',
  "agent = 1",
  "agent = [1]",
  'review.threshold = "P9"',
  "review.whole_run = true",
  'routing.xl = "claude"',
  "budget.euros = 1",
  "budget.time = 60",
  "budget.task.euros = 1",
  'agents.a = "claude"',
  'agents.a.command = "agent"',
  'agents.claude.modle = "sonnet"',
  'checks.unit = "true"',
  "checks.unit.first = true",
  'checks.unit = { run = "true", retries = 256 }',
  'worktree.copy = ".env"',
  'plugins.mine.path = "mine.wasm"',
  "regenerate.a = 1",
  'replan = "sometimes"',
  "repos.api.path = 1",
  "cluster.temporal = 7233",
  'cluster = { temporal = "127.0.0.1:7233", remote = "origin", qeue = "a" }',
];

const task = (keys: string) => `[[task]]\n${keys.replaceAll("; ", "\n")}\n`;

const GOOD_PLANS = [
  ...codeBlocks("README.md", "toml"),
  ...codeBlocks("docs/plans.md", "toml"),
  read("src/service/demo/project/tasks.toml"),
  task('id = "A-b_1.2"; title = "A title alone"'),
  task('id = "a"; prompt = "p"; needs = []; scope = ["src/**"]; enforcement = "off"; checks = ["true"]; size = "l"'),
  task('id = "a"; prompt = "p"; agent = "script"; read_only = true; done = true'),
  task('id = "a"; prompt = "p"; approval = true; attach = ["tasks.toml"]'),
];

const BAD_PLANS = [
  `goals = "g"\n${task('id = "a"; prompt = "p"')}`,
  `goal = 1\n${task('id = "a"; prompt = "p"')}`,
  '[task]\nid = "a"\nprompt = "p"',
  task('prompt = "p"'),
  task('id = "a"'),
  task('id = 1; prompt = "p"'),
  task('id = "a b"; prompt = "p"'),
  task(`id = "${"a".repeat(81)}"; prompt = "p"`),
  task('id = "a"; prompt = "p"; run = "true"'),
  ...[
    'colour = "red"',
    'needs = "b"',
    "scope = [1]",
    'size = "xl"',
    'enforcement = "lax"',
    "readOnly = true",
    'done = "no"',
    'approval = "yes"',
  ].map((key) => task(`id = "a"; prompt = "p"; ${key}`)),
];

interface Samples {
  good: string[];
  bad: string[];
}

async function assertAgreement(
  t: TestContext,
  name: string,
  samples: Samples,
  accepts: (server: Connection) => Promise<boolean>,
) {
  const project = new Project(t).tasks({ a: "" });
  const [server, flawIn] = [new Connection(t, project, FRAMINGS.NDJSON), published(name)];
  const disagreements = [];
  for (const text of [...samples.good, ...samples.bad]) {
    project.write(`${name}.toml`, text);
    const [good, binary, flaw] = [samples.good.includes(text), await accepts(server), flawIn(parse(text))];
    if (binary !== good || !flaw !== good) disagreements.push({ text, good, binary, schema: flaw ?? "accepts" });
  }
  assert.deepEqual(disagreements, []);
}

test("the schema of laneway.toml judges as the binary does", async (t) => {
  const pages = ["docs/settings.md", "docs/supervising.md"].flatMap((page) => codeBlocks(page, "toml"));
  const good = ["", EVERY_SETTING, ...pages];
  await assertAgreement(t, "laneway", { good, bad: BAD_SETTINGS }, async (server) => {
    const { findings } = await server.call<{ findings: { severity?: string; message: string }[] }>("project/doctor");
    return !findings.some(({ severity, message }) => severity === "error" && message.startsWith("laneway.toml"));
  });
});

test("the schema of tasks.toml judges as the binary does", async (t) => {
  await assertAgreement(t, "tasks", { good: GOOD_PLANS, bad: BAD_PLANS }, async (server) => {
    const { diagnostics } = await server.call<{ diagnostics: { severity: string }[] }>("task/list");
    return !diagnostics.some(({ severity }) => severity === "error");
  });
});
