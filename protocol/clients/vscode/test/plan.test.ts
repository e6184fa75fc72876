import assert from "node:assert/strict";
import { symlink } from "node:fs/promises";
import { test } from "node:test";
import { eventually, Project } from "../../typescript/test/project.ts";
import { Editor, EDITOR_DATA } from "./editor.ts";

const MACHINE_SETTINGS = `${EDITOR_DATA}/Machine/settings.json`;
const PLAN = `[[task]]
id = "old"
run = "true"
done = true

[[task]]
id = "first"
run = "touch first"
`;

test("plans are written and run, in a workspace of several folders", async (t) => {
  const project = await Project.create({
    "tasks.toml": PLAN,
    "laneway.toml": "",
    "api/tasks.toml": '[[task]]\nid = "nested"\nrun = "true"\ncolour = "red"\n',
  });
  await symlink(project.root, `${project.home}/linked`);
  await project.write("../notes/TODO.md", "- [ ] 1. Write it down\n");
  await project.write("../notes/.vscode/settings.json", '{"laneway.sources": ["TODO.md"]}');
  await project.run("git", "init", "-q", "../notes");
  await project.write("../loose/file", "");
  await project.write(MACHINE_SETTINGS, "{}");
  const folders = ["linked", "notes", "loose"].map((path) => ({ path }));
  await project.write("../all.code-workspace", JSON.stringify({ folders }));
  const editor = await Editor.open(t, project, { query: `workspace=${project.home}/all.code-workspace` });
  const { page } = editor;
  const lensCount = (count: number) => eventually(async () => assert.equal(await editor.lenses.count(), count));
  const problem = (text: string) => page.locator(".markers-panel").getByRole("treeitem").filter({ hasText: text });

  await editor.step("each folder lists its plan, or says why it cannot", async () => {
    await editor.row("Runs", `${project.home}/loose is not`).waitFor();
    await editor.row("Plan", "1").click();
    await editor.line("Write it down").waitFor();
    await lensCount(1);
  });

  await editor.step("an open task has a lens, and a done one has none", async () => {
    await editor.row("Plan", "first").click();
    await editor.line("touch first").waitFor();
    await lensCount(1);
  });

  await editor.step("diagnostics follow unsaved text", async () => {
    await editor.command("View: Focus Problems (Errors, Warnings, Infos)");
    await editor.line("touch first").click();
    await page.keyboard.press("Control+End");
    await page.keyboard.type('\n[[task]]\nid = "second"\nrun = "touch second"\nneeds = ["frist"]');
    await problem("frist").getByText("Ln 11,").waitFor();
    await page.locator(".squiggly-error").first().waitFor();
    assert.equal(await project.read("tasks.toml"), PLAN);
  });

  await editor.step("a mended plan loses its diagnostic, and its new task gains a lens", async () => {
    await page.keyboard.press("Shift+Home");
    await page.keyboard.type("needs = []");
    await editor.line("needs = []").waitFor();
    await page.getByText("No problems have been detected").first().waitFor();
    await lensCount(2);
  });

  await editor.step("the lens saves the plan, and runs only its task", async () => {
    const [upper, lower] = await Promise.all([0, 1].map((at) => editor.lenses.nth(at).boundingBox()));
    await editor.lenses.nth((upper?.y ?? 0) > (lower?.y ?? 0) ? 0 : 1).click();
    await editor.shows("second", /^landed/);
    await editor.notice("there are no checks").waitFor();
    assert.deepEqual(
      (await project.status()).tasks.map(({ id }) => id),
      ["second"],
    );
  });
  const { run } = await project.status();

  await editor.step("a refusal is shown with its hint", async () => {
    await editor.command("Laneway: Run Plan");
    await editor.choose("linked");
    await editor.notice(/is not integrated.*laneway integrate/).waitFor();
  });

  await editor.step("unverified work is integrated only after a warning", async () => {
    await editor.press(editor.row("Runs", run), "Integrate Run");
    await editor.confirm("Cancel");
    await editor.press(editor.row("Runs", run), "Integrate Run");
    await editor.confirm("Bring in what landed, unverified");
    await editor.shows(run, /^integrated/);
    assert.equal((await project.requests()).filter((method) => method === "run/integrate").length, 1);
  });

  await editor.step("the whole plan is run", async () => {
    await editor.command("Laneway: Run Plan");
    await editor.choose("linked");
    await editor.shows("first", /^landed/);
  });

  await editor.step("another tasks.toml is checked while it is open", async () => {
    await editor.openFile("api", "tasks.toml");
    await problem("colour").waitFor();
  });

  await editor.step("reconnecting finds a new repository", async () => {
    await project.run("git", "init", "-q", "../loose");
    await editor.command("Laneway: Reconnect");
    await editor.row("Runs", `${project.home}/loose is not`).waitFor({ state: "detached" });
    await editor.shows("first", /^landed/);
  });

  await editor.step("the user's setting names the program, and a wrong one is explained", async () => {
    await project.write(MACHINE_SETTINGS, '{"laneway.path": "absent"}');
    await editor.row("Runs", "cannot start absent").first().getByText("check the laneway.path setting").waitFor();
  });
});
