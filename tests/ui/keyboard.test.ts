import { expect } from "@playwright/test";
import { test } from "./fixtures.js";

test("tasks are found, opened and acted on with no pointer", async ({ project, ui, page }) => {
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  project.agent('echo "Working on $T"; hold "$T"; echo "$T" > "$T.txt"');
  project.plan([{ id: "root" }, { id: "leaf", needs: ["root"] }, { id: "twig", needs: ["leaf"] }]).start();
  await ui.open();
  await expect(ui.node("root")).toContainText("Running");

  await press("g", "ArrowDown", "ArrowRight", "Enter");
  await expect(ui.panel("Task leaf")).toBeVisible();
  project.release("root");
  await expect(ui.node("leaf")).toContainText("Running");
  await expect(ui.node("leaf")).toBeFocused();
  await press("l");
  await expect(ui.panel("Task leaf")).toContainText("Working on leaf");

  await press("a", "Enter");
  await expect(ui.dialog.getByRole("textbox")).toBeFocused();
  await page.keyboard.type("do it/v?");
  await press("Control+Enter");
  await expect(page.getByRole("status")).toContainText("done for leaf");
  await expect(page.getByRole("button", { name: "Tell its agent" })).toBeFocused();
  expect(project.laneway("events", "--json")).toContain('"text":"do it/v?"');

  await press("Escape");
  await expect(ui.panel("Activity")).toBeVisible();
  await expect(ui.node("leaf")).toBeFocused();

  await press("v", "/", "t", "w", "Enter");
  await expect(ui.panel("Task twig")).toBeVisible();
  await expect(page.getByRole("group", { name: "Task list" }).getByRole("button")).toHaveText([/Do twig/]);

  await press("Tab", "?");
  await expect(ui.dialog).toContainText("Switch the theme");
});

test("the theme follows the system until it is switched, and the choice lasts", async ({ ui, page }) => {
  const [light, dark] = ["rgb(245, 246, 248)", "rgb(13, 15, 19)"];
  await ui.open();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("body")).toHaveCSS("background-color", dark);

  await ui.click("Switch the theme");
  await expect(page.locator("body")).toHaveCSS("background-color", light);
  await ui.project.stopServing();
  await ui.open();
  await expect(page.locator("body")).toHaveCSS("background-color", light);
});
