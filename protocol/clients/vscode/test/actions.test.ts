import assert from "node:assert/strict";
import { test } from "node:test";
import { Project, SETTINGS } from "../../typescript/test/project.ts";
import { Editor } from "./editor.ts";

const PLAN = `[[task]]
id = "clock"
prompt = """
$ if [ -e ~/gate-sure ]; then touch clock; exit; fi
$ if told "Use UTC"; then echo 'LANEWAY_QUESTION: Drop it?'; else echo 'LANEWAY_QUESTION: Which zone?'; fi
"""
`;

test("a row's actions are those that the server offers", async (t) => {
  const project = await Project.create({ "tasks.toml": PLAN, "laneway.toml": SETTINGS });
  await project.laneway("run", "--detach");
  const { run } = await project.status();
  const editor = await Editor.open(t, project);

  await editor.step("an answer is refused once the agent has asked something else", async () => {
    await editor.shows(run, /^paused/);
    await editor.press(editor.row("Runs", "clock"), "Answer Question");
    await editor.page.locator(".quick-input-message", { hasText: "Which zone?" }).waitFor();
    await project.laneway("answer", "clock", "Use UTC");
    await project.laneway("resume", "--detach");
    await editor.shows("clock", "Drop it?");
    await editor.reply("Answer: clock", "Yes");
    await editor.notice("now asks another question").waitFor();
    assert.equal((await project.status()).tasks[0]?.state, "asking");
  });

  await editor.step("an action that has no command of its own is chosen from the list", async () => {
    await editor.shows(run, /^paused/);
    await project.openGate("sure");
    await editor.press(editor.row("Runs", run), "Choose Action");
    await editor.choose("Start over");
    await editor.confirm("Start over");
    await editor.shows("clock", /^landed/);
    assert.notEqual((await project.status()).run, run);
  });
});
