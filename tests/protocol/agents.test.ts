/** Real agent programs supervise a run through `laneway mcp`, set up as the manual says, with a scripted model. */

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test, type TestContext } from "node:test";
import { promisify } from "node:util";

import { codeBlocks, inSourceTree } from "./support/documents.ts";
import { Project } from "./support/project.ts";
import { TASKS, troubled } from "./support/troubled.ts";

const PROMPT = "Supervise the walrus plan";

/** The model takes a step only if it has been told what the step recalls. */
const step = (recalls: string, tool: string, args = {}) => ({
  recalls,
  tool: `mcp__laneway__${tool}`,
  arguments: args,
});

const STEPS = [
  step("Starts a run in the background", "run_status"),
  step("notFound", "run_start", { tasks: TASKS }),
  step("criticalPath", "run_wait"),
  step("Which port?", "task_answer", { task: "asks", text: "8080" }),
  step("The run goes on", "run_wait"),
  step("The run goes on", "task_log", { task: "fails" }),
  step("the linter wants tabs", "task_retry", { task: "fails", note: "Use tabs" }),
  step("The run goes on", "run_wait"),
  step("The run is complete", "run_integrate"),
  { text: "All three have landed." },
];

/** Claude Code shows its model only the names of MCP tools, until the model asks for them. */
const LOAD_TOOLS = {
  recalls: "mcp__laneway__run_start",
  tool: "ToolSearch",
  arguments: { query: "laneway", max_results: 20 },
};

async function startModel(t: TestContext, project: Project, steps: object[]): Promise<string> {
  const args = [inSourceTree("tests/fixtures/mock_model.py"), JSON.stringify([[PROMPT, steps]])];
  const model = spawn("python3", args, { ...project.place, stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => model.kill());
  const [port] = (await once(createInterface({ input: model.stdout }), "line")) as [string];
  return `http://127.0.0.1:${port}`;
}

/** Each points its program at the model, and gives the options of a headless run. */
const PROGRAMS: Record<string, (project: Project, url: string) => string[]> = {
  claude(project, url) {
    Object.assign(project.env, { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: "dummy" });
    Object.assign(project.env, { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", DISABLE_AUTOUPDATER: "1" });
    return ["--model", "sonnet", "--allowedTools", "mcp__laneway"];
  },
  pi(project, url) {
    const mock = { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "model" }] };
    project.write("../.pi/agent/models.json", JSON.stringify({ providers: { mock } }));
    Object.assign(project.env, { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_TELEMETRY: "0" });
    return ["--model", "mock/model"];
  },
};

for (const [program, configure] of Object.entries(PROGRAMS)) {
  test(`${program} supervises a run`, async (t) => {
    const project = troubled(new Project(t)).withTools(program, "node", "python3");
    const url = await startModel(t, project, program === "claude" ? [LOAD_TOOLS, ...STEPS] : STEPS);
    // Whatever else a program would call goes to the mock too, which refuses it.
    Object.assign(project.env, { HTTPS_PROXY: url, NO_PROXY: "127.0.0.1" });
    const options = configure(project, url);
    const lines = codeBlocks("docs/mcp.md", "sh").flatMap((block) => block.split("\n"));
    project.sh(lines.find((line) => line.startsWith(`${program} mcp add`)) ?? "false");

    const running = promisify(execFile)(program, ["-p", PROMPT, ...options], { ...project.place, signal: t.signal });
    running.child.stdin?.end();

    assert.equal((await running).stdout.trim(), "All three have landed.");
    assert.equal(project.sh("git ls-files"), "asks.txt\nfails.txt\nlasts.txt");
  });
}
