import { request } from "node:http";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";

const MARKUP = "<img class=planted src=x onerror=alert(1)><script class=planted>alert(2)</script>";
const UPGRADE = {
  connection: "Upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

test("text from tasks and agents stays text, and cannot stretch the page", async ({ project, ui, page }) => {
  const text = `${MARKUP} ${"wide".repeat(100)}`;
  project.write("../out/text", `${text}\n\x1b[31mred\x1b[0m\nadmin\u202e nimda\n`);
  project.agent(`cat "$OUT/text" | tee '<img class=planted>'; echo "LANEWAY_QUESTION: ${text}"`);
  project.plan([{ id: "constructor", title: text }], text).start();
  await ui.open("#task=constructor");
  const detail = ui.panel("Task constructor");
  const expectText = async (...places: (typeof detail)[]) => {
    for (const place of places) await expect(place).toContainText(MARKUP);
    await expect(page.locator(".planted")).toHaveCount(0);
    expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBeLessThanOrEqual(0);
  };

  await expectText(page.locator("h1"), ui.node("constructor"), ui.panel("Needs you"), detail.locator(".summary"));
  await ui.click("Log");
  await expectText(detail.locator(".log"));
  await expect(detail.locator(".log").getByText("red", { exact: true })).toBeVisible();
  await ui.click("Diff");
  await expectText(detail.locator(".diff"));
  await expect(detail.locator("summary")).toContainText("<img class=planted>");
  await expect(detail.locator(".diff")).toContainText("admin<U+202E> nimda");
  await page.setViewportSize({ width: 380, height: 800 });
  await ui.click("Close the task");
  await expectText(ui.panel("Activity"));
  await ui.click("Answer");
  await expectText(ui.dialog);
});

test("the server refuses a wrong token, Host or Origin", async ({ project }) => {
  const { origin, port, hostname, search } = new URL(await project.serve());
  const wrong = search.replace(/.$/, (last) => (last === "0" ? "1" : "0"));
  const status = (path: string, headers = {}) =>
    new Promise((resolve, reject) => {
      const sent = request({ hostname, port, path, headers, agent: false }).on("error", reject);
      sent.on("response", (reply) => resolve(reply.resume().statusCode));
      sent.on("upgrade", (reply, socket) => (socket.destroy(), resolve(reply.statusCode)));
      sent.end();
    });
  expect(hostname).toBe("127.0.0.1");

  expect(await status(`/${search}`)).toBe(200);
  expect(await status("/")).toBe(403);
  expect(await status(`/${wrong}`)).toBe(403);
  expect(await status(`/${search}`, { host: `elsewhere.example:${port}` })).toBe(403);

  expect(await status(`/rpc${search}`, { ...UPGRADE, origin })).toBe(101);
  expect(await status("/rpc", { ...UPGRADE, origin })).toBe(403);
  expect(await status(`/rpc${wrong}`, { ...UPGRADE, origin })).toBe(403);
  expect(await status(`/rpc${search}`, { ...UPGRADE, origin, host: `elsewhere.example:${port}` })).toBe(403);
  for (const foreign of ["http://elsewhere.example", "http://127.0.0.1", "null"]) {
    expect(await status(`/rpc${search}`, { ...UPGRADE, origin: foreign })).toBe(403);
  }
});
