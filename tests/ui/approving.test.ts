import { expect } from "@playwright/test";
import { test } from "./fixtures.js";
import type { Project } from "./project.js";

const COMMAND = "echo `echo '<b>'` > small.txt\ntrue";
const DRAFT = {
  reason: "Too large.",
  tasks: [
    { id: "small", title: "Do less", run: COMMAND, checks: ["test -e small.txt"] },
    { id: "rest", title: "Do the rest", prompt: "Mind the edges.", needs: ["small"] },
  ],
  supersede: { big: ["rest"] },
};

/** Its only task fails, and the planner suggests the draft. */
function startFailingRun(project: Project): void {
  project.write("../out/draft", JSON.stringify(DRAFT)).settings('replan = "suggest"\nattempts = 1');
  project.agent('if [ "$LANEWAY_ROLE" = plan ]; then cat "$OUT/draft"; else [ "$T" != big ] && touch "$T.txt"; fi');
  project.plan([{ id: "big" }]).start();
}

test("a task shows its prompt and commands, and starts once it is approved", async ({ project, ui }) => {
  project.agent('[ "$T" = deploy ] || hold "$T"; touch "$T.txt"');
  project.plan([{ id: "deploy", approval: true, prompt: "Ship it.", checks: [COMMAND] }, { id: "other" }]).start();
  await ui.open();
  await expect(ui.node("deploy")).toContainText("To approve");
  await ui.click("Approve", ui.panel("Needs you"));
  await expect(ui.dialog).toContainText("Ship it.");
  expect(await ui.dialog.locator(".command").allInnerTexts()).toEqual([COMMAND]);
  await ui.click("Approve", ui.dialog);
  await expect(ui.node("deploy")).toContainText("Landed");
  await expect(ui.panel("Needs you")).toBeHidden();
});

test("a suggestion shows its commands and prompts, and is approved", async ({ project, ui }) => {
  startFailingRun(project);
  await ui.open();
  await expect(ui.standing).toContainText("Paused");
  const commands = (texts: string[]) => expect(texts).toEqual([COMMAND, "test -e small.txt"]);
  commands(await ui.panel("Needs you").locator(".command").allInnerTexts());

  await ui.click("Approve suggestion 1");
  await expect(ui.dialog).toContainText("Mind the edges.");
  commands(await ui.dialog.locator(".command").allInnerTexts());
  await ui.click("Approve suggestion 1", ui.dialog);
  await ui.click("Go on");
  await expect(ui.standing).toContainText("Completed");
  await ui.node("big").click();
  await ui.click("Summary");
  await expect(ui.panel("Task big")).toContainText("Replaced byrest");
});

test("a declined suggestion changes nothing, and its planner's log can be read", async ({ project, ui, page }) => {
  startFailingRun(project);
  await ui.open();
  await expect(ui.standing).toContainText("Paused");
  await ui.click("Decline suggestion 1");
  await expect(ui.panel("Needs you")).not.toContainText("Too large.");
  await ui.click("Go on");
  await expect(ui.standing).toContainText("Failed");
  await expect(page.locator(".node")).toHaveCount(1);

  await ui
    .panel("Timeline")
    .getByRole("button", { name: /^plan-1/ })
    .click();
  await expect(ui.panel("Task plan-1")).toContainText("Mind the edges.");
});
