import assert from "node:assert/strict";
import { test } from "node:test";
import { Project, SETTINGS } from "../../typescript/test/project.ts";
import { Editor } from "./editor.ts";

const PLAN = `[[task]]
id = "deploy"
prompt = "Ship it."
checks = ["test -e deployed"]
approval = true

[[task]]
id = "big"
run = "false"
`;

const COMMAND = "echo $(echo zap) > small\ntrue '[a](command:b)'";
const DRAFT = {
  reason: "Too large.",
  tasks: [{ id: "small", title: "Do less", run: COMMAND, checks: ["test -e small"] }],
  supersede: { big: ["small"] },
};
const FILES = {
  "tasks.toml": PLAN,
  "laneway.toml": `replan = "suggest"\n${SETTINGS}`,
  "agent.sh": 'if [ "$LANEWAY_TASK" = deploy ]; then touch deployed; else cat draft.json; fi',
  "draft.json": JSON.stringify(DRAFT),
};

test("tasks and suggestions wait for a person", async (t) => {
  const project = await Project.create(FILES);
  const editor = await Editor.open(t, project);
  const row = (name: string) => editor.row("Runs", name);
  const detail = () => editor.page.locator(".dialog-message-detail").innerText();
  const resume = () => editor.notice("The run is paused.").getByRole("button", { name: "Go on" }).click();
  await project.laneway("run", "--detach");
  const { run } = await project.status();

  await editor.step("a suggestion is declined", async () => {
    await editor.shows(run, /^paused/);
    await editor.statusBar.getByText("2 waiting for you").waitFor();
    await editor.press(row("Suggestion 1"), "Decline Suggestion");
    await row("Suggestion 1").waitFor({ state: "detached" });
    const { tasks } = await project.status();
    assert.deepEqual(
      tasks.map(({ id }) => id),
      ["deploy", "big"],
    );
  });

  await editor.step("a task shows its commands and prompt before it is approved", async () => {
    await project.laneway("retry", "big");
    await editor.shows("big", /^pending/);
    await editor.shows("deploy", /^approval/);
    await editor.press(row("deploy"), "Approve");
    assert.match(await detail(), /^\$ test -e deployed\nPrompt: Ship it\./);
    await editor.confirm("Approve");
    await resume();
    await editor.shows("deploy", /^landed/);
  });

  await editor.step("a suggestion shows its commands before it is approved", async () => {
    await row("Suggestion 2").waitFor();
    await editor.shows(run, /^paused/);
    await editor.press(row("Suggestion 2"), "Approve");
    const shown = await detail();
    for (const line of [...COMMAND.split("\n"), "$ test -e small", "Replace big"])
      assert.ok(shown.includes(line), shown);
  });

  await editor.step("a cancelled approval changes nothing, and a confirmed one changes the plan", async () => {
    await editor.confirm("Cancel");
    await editor.press(row("Suggestion 2"), "Approve");
    await editor.confirm("Approve suggestion 2");
    await resume();
    await editor.shows(run, "completed · 3/3");
    assert.equal((await project.requests()).filter((method) => method === "suggestion/approve").length, 1);
  });
});
