import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { eventually, Project, SETTINGS } from "../../typescript/test/project.ts";
import { Editor } from "./editor.ts";

const MARKUP = "Is it **UTC** or [local](command:workbench.action.closeFolder) $(zap)?";

const PLAN = `goal = "Parse durations"

[[task]]
id = "parser"
title = "Parse 90s and 2h"
prompt = """
$ if told "Days too"; then echo steered > parser; exit; fi
$ echo reading the code; gate talk; seq 200; echo still thinking; gate never
"""
checks = ["until [ -e ~/gate-check ]; do echo check at work; sleep 0.2; done"]

[[task]]
id = "clock"
title = "Add a clock"
prompt = """
$ if told "Use UTC"; then touch clock; exit; fi
$ gate ask; echo 'LANEWAY_QUESTION: ${MARKUP}'
"""

[[task]]
id = "docs"
title = "Document the units"
prompt = '$ told "Be brief" && touch docs'

[[task]]
id = "priced"
title = "Tidy the imports"
agent = "priced"

[[task]]
id = "doomed"
run = "false"
`;

const RESULT = {
  type: "result",
  subtype: "success",
  result: "Done.",
  is_error: false,
  model_usage_since_last_result: { mock: { inputTokens: 900, outputTokens: 100, costUSD: 1.25 } },
};
const FILES = {
  "tasks.toml": PLAN,
  "laneway.toml": `jobs = 8\n${SETTINGS}\n[agents.priced]\nharness = "claude"\nprogram = "./priced.sh"\n`,
  "priced.sh": `#!/bin/sh\nread -r _; touch priced; echo '${JSON.stringify(RESULT)}'\n`,
};

test("a run is watched and mended", async (t) => {
  const project = await Project.create(FILES);
  const editor = await Editor.open(t, project);
  const { page } = editor;
  const task = (id: string) => editor.row("Runs", id);
  await page.getByText("There is no run yet.").waitFor();
  await editor.row("Plan", "parser").waitFor();
  await project.laneway("run", "--detach");
  const { run, pid } = await project.status();

  await editor.step("a run from the command line appears with its progress and cost", async () => {
    await editor.shows("parser", "running · Parse 90s and 2h");
    await editor.shows("docs", /^failed/);
    await editor.shows(run, "running · 1/5 · $1.25");
    await editor.statusBar.getByText("Laneway 1/5 · $1.25 · 2 failed").waitFor();
  });

  await editor.step("a quiet run is not polled", async () => {
    await eventually(async () => {
      const before = await project.requests();
      await setTimeout(5000);
      assert.deepEqual(await project.requests(), before);
    });
  });

  await editor.step("a reloaded window shows the same run, still going", async () => {
    const server = await project.serverPid();
    await Promise.all([page.waitForEvent("load"), editor.command("Developer: Reload Window")]);
    await editor.shows(run, /^running/);
    await editor.shows("parser", /^running/);
    assert.notEqual(await project.serverPid(), server);
    assert.equal((await project.status()).pid, pid);
  });

  await editor.step("a log follows its agent, also after the server is killed", async () => {
    process.kill(await project.serverPid(), "SIGKILL");
    await eventually(async () => assert.equal((await project.requests()).filter((m) => m === "initialize").length, 3));
    await task("parser").click();
    await editor.line("reading the code").waitFor();
    await project.openGate("talk");
    await editor.line("still thinking").waitFor();
  });

  await editor.step("a task is steered, and its log follows its check", async () => {
    await editor.press(task("parser"), "Steer Task");
    await editor.reply("Tell its agent: parser", "Days too");
    await editor.line("check at work").waitFor();
    await project.openGate("check");
    await editor.shows("parser", /^landed/);
  });

  await editor.step("a task has a diff", async () => {
    await editor.press(task("parser"), "Show Diff");
    await editor.line("+steered").waitFor();
  });

  await editor.step("a failed task is retried with a note", async () => {
    await editor.press(task("docs"), "Retry Task");
    await editor.reply("Retry: docs", "Be brief");
    await editor.shows("docs", /^landed/);
  });

  await editor.step("a task is skipped from the palette", async () => {
    await editor.command("Laneway: Skip Task");
    await editor.choose("doomed");
    await editor.confirm("Skip");
    await editor.shows("doomed", /^skipped/);
  });

  await editor.step("a run is paused, stopped and resumed", async () => {
    await editor.press(task(run), "Pause Run");
    await editor.shows(run, /^paused/);
    await editor.press(task(run), "Stop Run");
    await editor.shows(run, /^stopped/);
    await editor.press(task(run), "Resume Run");
    await editor.shows("clock", /^running/);
  });

  await editor.step("a killed runner shows, and so does a resume from the command line", async () => {
    process.kill((await project.status()).pid ?? assert.fail(), "SIGKILL");
    await editor.shows(run, /^interrupted/);
    await project.laneway("resume", "--detach");
    await editor.shows(run, /^running/);
  });

  const staysText = async (selector: string) => {
    const place = page.locator(selector, { hasText: "UTC" });
    assert.ok((await place.textContent())?.replaceAll("\u200b", "").includes(MARKUP), selector);
    assert.equal(await place.locator(".codicon-zap, strong, a:text-is('local')").count(), 0, selector);
  };

  await editor.step("an agent's question stays text", async () => {
    await project.openGate("ask");
    await staysText(".notification-toast");
    await editor.notice("clock asks").getByRole("button", { name: "Answer" }).click();
    await staysText(".quick-input-message");
    await page.keyboard.press("Escape");
    await editor.statusBar.getByText("1 waiting for you").waitFor();
    await editor.shows(run, /^paused/);
    await staysText(".custom-view-tree-node-item");
    // A row that is drawn again loses its hover.
    await eventually(async () => {
      await editor.statusBar.hover();
      await task("clock").hover();
      await page.locator(".monaco-hover", { hasText: "UTC" }).waitFor({ timeout: 3000 });
    });
    await staysText(".monaco-hover");
  });

  await editor.step("it stays text in the picker", async () => {
    await editor.command("Laneway: Answer Question");
    await staysText(".quick-input-list-entry");
    await editor.choose("clock");
  });

  await editor.step("an answer offers to resume the paused run", async () => {
    await editor.reply("Answer: clock", "Use UTC");
    await editor.notice("The run is paused.").getByRole("button", { name: "Go on" }).click();
    await editor.shows(run, "completed · 4/5");
  });

  await editor.step("the run is integrated", async () => {
    await editor.press(task(run), "Integrate Run");
    await editor.confirm("Bring in what landed");
    await editor.notice("Integrated into main.").waitFor();
    assert.equal(await project.read("parser"), "steered\n");
    await editor.shows(run, /^integrated/);
    await editor.row("Plan", "parser").getByText("done").waitFor();
  });
});
