import { expect } from "@playwright/test";
import { test } from "./fixtures.js";

test("with 1,000 tasks, an update touches only what changed", async ({ project, ui, page }) => {
  const id = (at: number) => `t${at}`;
  const needs = (at: number) =>
    at < 40 ? ["gate"] : [at - 40, at - 40 - (at % 7)].filter((need) => need >= 0).map(id);
  const tasks = Array.from({ length: 998 }, (_, at) => ({ id: id(at), needs: [...new Set(needs(at))] }));
  project.agent('hold "$T"; echo "$T" > "$T.txt"');
  project.plan([{ id: "gate" }, { id: "aside" }, ...tasks]).start();
  await ui.open();
  await expect(page.locator(".node")).toHaveCount(1000);
  await expect(page.getByRole("button", { name: "Running 2" })).toBeVisible();

  await page.getByRole("searchbox").fill("t777");
  await page.keyboard.press("Enter");
  await expect(ui.panel("Task t777")).toBeVisible();
  await expect(page.locator(".node[aria-current]")).toBeInViewport();

  const changes = await page.locator(".canvas").evaluateHandle((canvas) => {
    const records: MutationRecord[] = [];
    const everything = { subtree: true, childList: true, attributes: true, characterData: true };
    new MutationObserver((more) => records.push(...more)).observe(canvas, everything);
    return records;
  });
  project.release("aside");
  await expect(page.getByRole("button", { name: "Landed 1" })).toBeVisible();
  const amount = await changes.evaluate(({ length }) => length);
  expect(amount).toBeGreaterThan(0);
  expect(amount).toBeLessThan(50);
  await expect(page.locator(".node[aria-current]")).toBeInViewport();

  await page.getByRole("searchbox").clear();
  await ui.click("List");
  await expect(page.locator(".list .row")).toHaveCount(1000);
  await page.locator(".filters").getByText("Running").click();
  await expect(page.locator(".list .row")).toHaveText([/Do gate/]);
});
