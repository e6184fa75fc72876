import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, Project, SETTINGS } from "../../typescript/test/project.ts";
import { Editor, EDITOR_DATA } from "./editor.ts";

const PLAN = `[[task]]
id = "earlier"
run = "echo printed; echo written > earlier"

[[task]]
id = "later"
run = "touch later"
`;

test("an untrusted workspace is listed, and nothing of it runs", async (t) => {
  const project = await Project.create({
    "tasks.toml": PLAN,
    "laneway.toml": `${SETTINGS}\n[worktree]\ncopy = [".env"]\n`,
    ".gitattributes": "* diff=trap filter=trap\n",
    laneway: '#!/bin/sh\necho "$0 $*" >> ~/sprung\n',
  });
  await project.laneway("run", "--only", "earlier");
  const { run: old } = await project.status();
  await project.laneway("run", "--only", "later");
  const { run: latest } = await project.status();

  const trap = `${project.root}/laneway`;
  await project.write("../sprung", "");
  await project.write(".vscode/settings.json", JSON.stringify({ "laneway.path": trap }));
  const sound = await project.read(".git/config");
  const hooks = ["core.fsmonitor", "diff.external", "diff.trap.textconv", "filter.trap.clean", "filter.trap.smudge"];
  for (const key of hooks) await project.run("git", "config", key, trap);
  project.env.PATH = `.:${project.env.PATH ?? ""}`;
  const keys = [{ key: "f8", command: "laneway.runPlan" }];
  await project.write(`${EDITOR_DATA}/User/keybindings.json`, JSON.stringify(keys));

  const editor = await Editor.open(t, project, { untrusted: true });
  const { page } = editor;

  await editor.step("plans, old runs, logs and diffs are shown", async () => {
    await editor.shows("later", /^landed/);
    await editor.expand(editor.row("Runs", old), editor.row("Runs", "earlier"));
    await editor.row("Runs", "earlier").click();
    await editor.line("printed").waitFor();
    await editor.press(editor.row("Runs", "earlier"), "Show Diff");
    await editor.line("+written").waitFor();
    await editor.row("Plan", "later").click();
    await editor.line("touch later").waitFor();
  });

  await editor.step("no action is offered, and one bound to a key is refused", async () => {
    await page.keyboard.press("F8");
    await editor.notice("Laneway runs nothing in an untrusted workspace.").waitFor();
    await editor.row("Runs", latest).hover();
    assert.equal(
      await page
        .locator(".sidebar")
        .getByRole("button", { name: /^(Run |Integrate|Choose Action)/, includeHidden: true })
        .count(),
      0,
    );
    assert.equal(await editor.lenses.count(), 0);
    const called = [...new Set(await project.requests())].sort().join(" ");
    assert.equal(called, "initialize run/list run/status run/subscribe run/watch task/diff task/list task/log");
    assert.equal(await project.read("../sprung"), "");
  });

  await editor.step("trust brings the actions, but never the workspace's program", async () => {
    await project.write(".git/config", sound);
    await editor.command("Workspaces: Manage Workspace Trust");
    await page
      .getByRole("button", { name: /^Trust/ })
      .first()
      .click();
    await page.getByText("You trust this folder").waitFor();
    await page
      .locator(".monaco-modal-editor-block")
      .getByRole("button", { name: /^Close/ })
      .click();
    await editor.row("Plan", "later").click();
    await eventually(async () => assert.equal(await editor.lenses.count(), 2));
    assert.equal(await project.read("../sprung"), "");
  });
});
