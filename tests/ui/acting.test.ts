import { expect } from "@playwright/test";
import { AS_CLAUDE, test } from "./fixtures.js";

/** Writes its prompt into the repository, where a diff shows what it was told. */
const KEEP_PROMPT = 'cat > "$T.txt"';

test("an answer is typed through other updates, and reaches the agent", async ({ project, ui, page }) => {
  project.agent(`${KEEP_PROMPT}
    if [ "$T" = b ]; then hold b; elif ! grep -q "Use UTC" a.txt; then echo "LANEWAY_QUESTION: Which zone?"; fi`);
  project.plan([{ id: "a" }, { id: "b" }]).start();
  await ui.open();
  await expect(ui.panel("Needs you")).toContainText("Which zone?");
  await expect(page).toHaveTitle(/^\(1\) Running/);

  await ui.click("Answer");
  await page.keyboard.type("Use U");
  project.release("b");
  await expect(ui.standing).toContainText("Paused");
  await page.keyboard.type("TC");
  await page.keyboard.press("Escape");
  await ui.click("Answer");
  await expect(ui.dialog.getByRole("textbox")).toHaveValue("Use UTC");
  await ui.click("Answer", ui.dialog);
  await expect(page.getByRole("status")).toContainText("The run waits for you");
  await expect(ui.panel("Needs you")).toBeHidden();

  await ui.click("Go on");
  await expect(ui.standing).toContainText("Completed");
});

test("a steer reaches the agent, and a refusal keeps the text", async ({ project, ui }) => {
  project.agent(`${KEEP_PROMPT}; grep -q "Be brief" "$T.txt" || hold "$T"`);
  project.plan([{ id: "a" }, { id: "b" }]).start();
  await ui.open("#task=a");
  await expect(ui.node("a")).toContainText("Running");
  await ui.confirm("Tell its agent", ui.panel("Task a"), "Be brief");
  await expect(ui.node("a")).toContainText("Landed");

  await ui.node("b").click();
  await ui.click("Tell its agent");
  await ui.dialog.getByRole("textbox").fill("Too late");
  project.release("b");
  await expect(ui.node("b")).toContainText("Landed");
  await ui.click("Tell its agent", ui.dialog);
  await expect(ui.dialog.getByRole("alert")).toContainText("has no agent at work");
  await expect(ui.dialog.getByRole("textbox")).toHaveValue("Too late");
});

test("failed tasks are retried, accepted and skipped", async ({ project, ui }) => {
  project.settings("attempts = 1").agent(`${KEEP_PROMPT}; [ "$T" = strays ] || grep -q "Try harder" "$T.txt"`);
  project
    .plan([
      { id: "fails" },
      { id: "strays", scope: ["src/**"] },
      { id: "hopeless" },
      { id: "later", needs: ["hopeless"], prompt: "Try harder" },
    ])
    .start();
  await ui.open();
  await expect(ui.standing).toContainText("Failed");
  await expect(ui.node("later")).toContainText("Blocked");

  await ui.confirm("Retry", ui.panel("Needs you").getByRole("listitem").filter({ hasText: "fails" }), "Try harder");
  await ui.node("strays").click();
  await ui.confirm("Accept the work", ui.panel("Task strays"), "It belongs there");
  await ui.node("hopeless").click();
  await ui.confirm("Skip", ui.panel("Task hopeless"));
  await ui.click("Go on");
  await expect(ui.standing).toContainText("Completed");
  await expect(ui.page.locator(".node .state")).toHaveText(["Landed", "Landed", "Skipped", "Landed"]);
});

test("a run is paused, resumed and stopped", async ({ project, ui }) => {
  project
    .agent('hold "$T"; echo "$T" > "$T.txt"')
    .plan([{ id: "a" }, { id: "b", needs: ["a"] }])
    .start();
  await ui.open();
  await expect(ui.node("a")).toContainText("Running");
  await ui.click("Pause");
  await expect(ui.standing).toContainText("Paused");
  project.release("a");
  await expect(ui.page.getByRole("button", { name: "Bring in what landed" })).toBeVisible();
  await expect(ui.node("b")).toContainText("Pending");

  await ui.click("Go on");
  await expect(ui.node("b")).toContainText("Running");
  await ui.confirm("Stop");
  await expect(ui.standing).toContainText("Stopped");
});

test("a spent budget is raised to an amount that is shown first", async ({ project, ui }) => {
  project.settings("[budget]\ntokens = 100", "claude");
  project.agent(
    `${AS_CLAUDE} read -r _; touch "$T.txt"; if [ "$T" = a ]; then finish Done 120 0; else finish Done 1 0; fi`,
  );
  project.plan([{ id: "a" }, { id: "b", needs: ["a"] }]).start();
  await ui.open();
  await ui.click("Go on with a higher budget");
  await expect(ui.dialog).toContainText(/budget\.tokens = \d+/);
  await ui.click("Go on with a higher budget", ui.dialog);
  await expect(ui.standing).toContainText("Completed");
});

test("an answer is refused once the agent has asked something else", async ({ project, ui }) => {
  project.agent(
    'if grep -q "Use UTC"; then echo "LANEWAY_QUESTION: Drop it?"; else echo "LANEWAY_QUESTION: Zone?"; fi',
  );
  project.plan([{ id: "a" }]).start();
  await ui.open();
  await expect(ui.standing).toContainText("Paused");
  await ui.click("Answer");
  await ui.dialog.getByRole("textbox").fill("Yes");
  project.laneway("answer", "a", "Use UTC");
  project.laneway("resume", "--detach");
  await expect(ui.page.locator(".attention")).toContainText("Drop it?");
  await ui.click("Answer", ui.dialog);
  await expect(ui.dialog.getByRole("alert")).toContainText("now asks another question: Drop it?");
});

test("a failed task's log and work are opened, and starting over shows the new run", async ({ project, ui, page }) => {
  project
    .settings("attempts = 1")
    .agent('echo "Working hard"; touch a.txt')
    .check('[ ! -e a.txt ] || [ -e "$OUT/ok" ]');
  project.plan([{ id: "a" }]).start();
  await ui.open("#task=a");
  await expect(ui.standing).toContainText("Failed");
  await ui.click("See why");
  await expect(ui.panel("Task a").locator(".log")).toContainText("Working hard");
  await ui.click("Open its work");
  await expect(page.getByRole("status")).toContainText(/The work of a is in .*checkouts/);

  project.release("ok");
  await ui.confirm("Start over");
  await expect(ui.standing).toContainText("Completed");
});
