import { expect } from "@playwright/test";
import type { Status } from "protocol";
import { AS_CLAUDE, test } from "./fixtures.js";

test("a run is followed from its plan to its integration", async ({ project, ui }) => {
  project.agent('[ "$T" = a ] && hold agent; echo "$T" > "$T.txt"');
  project.check("if [ -e a.txt ]; then hold check; fi");
  project.plan([{ id: "a" }, { id: "b", needs: ["a"] }, { id: "old", done: true }], "Ship it");
  await ui.open();
  await expect(ui.standing).toHaveText("3 tasks, 1 done");
  await expect(ui.panel("Next run")).toContainText("scripted");

  await ui.click("Start 2 tasks");
  await expect(ui.page.getByRole("heading", { level: 1 })).toHaveText("Ship it");
  await expect(ui.node("a")).toContainText("Running");
  await expect(ui.node("b")).toContainText("Pending");

  project.release("agent");
  await expect(ui.panel("Merge queue").getByRole("listitem").first()).toHaveText("Checkinga");
  project.release("check");
  await expect(ui.standing).toContainText("Completed");
  await expect(ui.panel("Merge queue")).toContainText("Nothing is waiting");
  await expect(ui.panel("Activity")).toContainText("b landed as");
  await expect(ui.panel("Timeline").getByRole("button", { name: /^b: .*on the critical path/ })).not.toHaveCount(0);
  await expect(ui.page.locator("path.critical")).toHaveAttribute("d", /C/);

  await ui.confirm("Bring in what landed");
  await expect(ui.standing).toContainText("Integrated");
  expect(project.read("b.txt")).toBe("b\n");
});

test("a missing or broken plan is explained, and read again on return", async ({ project, ui, page }) => {
  await ui.open();
  await expect(page.getByText("No plan to show")).toBeVisible();

  project.plan([
    { id: "a", needs: ["b"] },
    { id: "b", needs: ["a"] },
  ]);
  await page.evaluate(() => dispatchEvent(new Event("focus")));
  await expect(ui.panel("Next run")).toContainText("tasks.toml:");
  await expect(page.getByRole("button", { name: /^Start/ })).toHaveCount(0);
});

test("logs are live, and follow their end only until the user scrolls back", async ({ project, ui, page }) => {
  project.agent("seq -f 'line %g' 200; hold more; echo 'one more'; hold end; echo a > a.txt");
  project.check("if [ -e a.txt ]; then echo '3 tests passed'; hold check; fi");
  project.plan([{ id: "a" }]).start();
  await ui.open("#task=a&tab=log");
  const log = page.getByRole("group", { name: "Log" });
  await expect(log.getByText("line 200")).toBeInViewport();

  await log.evaluate((log) => new Promise((done) => (log.addEventListener("scroll", done), log.scrollTo(0, 0))));
  project.release("more");
  await expect(log.getByText("one more")).toHaveCount(1);
  await expect(log.getByText("line 1", { exact: true })).toBeInViewport();

  project.release("end");
  await expect(log).toContainText("tests │ 3 tests passed");
});

test("a task shows its diff, findings, checks and cost", async ({ project, ui, page }) => {
  project.settings('reviewer = "scripted"', "claude").agent(String.raw`${AS_CLAUDE}
    if [ "$LANEWAY_ROLE" = review ]; then
      finish '{\"findings\":[{\"severity\":\"P3\",\"message\":\"Too terse.\",\"path\":\"my notes\",\"line\":2}]}' \
        500 0.25
    else
      printf 'one\n++ two\n' > 'my notes'; rm README.md; finish Done. 1000 1
    fi`);
  project.plan([{ id: "a" }]).start();
  await ui.open();
  await expect(ui.standing).toContainText("Completed");
  await expect(page.locator(".figures")).toContainText("Tokens1.5KCost$1.25");

  await ui.node("a").click();
  await expect(ui.panel("Task a").getByRole("listitem")).toHaveText(["P3Too terse.my notes:2", /^testsPassed/]);
  await ui.click("Diff");
  const notes = page.locator("details", { hasText: "my notes" });
  await expect(notes.locator("summary")).toHaveText("my notes+2−0");
  await expect(notes.locator('[data-number="2"]')).toHaveText("+++ two");
  await expect(page.locator("details", { hasText: "README.md" })).toContainText("deleted file");
});

test("a new run takes the latest one's place, and past runs can be opened", async ({ project, ui, page }) => {
  project.plan([{ id: "first" }]).laneway("run");
  await ui.open();
  await expect(ui.node("first")).toContainText("Landed");

  project.plan([{ id: "second" }]).start();
  await expect(ui.node("second")).toContainText("Landed");
  await expect(ui.panel("Activity")).not.toContainText("first");

  await page.getByRole("link", { name: "Runs" }).click();
  await expect(page.getByRole("link", { name: /Completed/ })).toHaveCount(2);
  await page
    .getByRole("link", { name: /Completed/ })
    .last()
    .click();
  await expect(ui.panel("Activity")).toContainText("first landed");
  await expect(ui.node("second")).toHaveCount(0);
});

test("a killed runner shows, though it writes no event", async ({ project, ui }) => {
  project
    .agent("hold end")
    .plan([{ id: "a" }])
    .start();
  await ui.open();
  await expect(ui.node("a")).toContainText("Running");
  process.kill(Number((JSON.parse(project.laneway("status", "--json")) as Status).pid), "SIGKILL");
  await expect(ui.node("a")).toContainText("Interrupted");
});

test("the page says when the server is gone, and catches up on its return", async ({ project, ui, page }) => {
  let isReachable = true;
  let cut = () => Promise.resolve();
  await page.routeWebSocket(/\/rpc/, async (socket) => {
    if (!isReachable) return socket.close();
    socket.connectToServer();
    cut = () => socket.close();
  });
  project
    .agent('hold "$T"; echo "$T" > "$T.txt"')
    .plan([{ id: "a" }, { id: "b" }])
    .start();
  await ui.open();
  await expect(ui.node("a")).toContainText("Running");

  isReachable = false;
  await cut();
  await expect(page.getByRole("alert")).toContainText("The server is out of reach");
  project.release("a");
  await expect.poll(() => project.laneway("events")).toContain("landed");
  isReachable = true;
  await expect(ui.node("a")).toContainText("Landed");
  await expect(page.getByRole("alert")).toBeEmpty();
  project.release("b");
  await expect(ui.panel("Activity").getByText("landed as")).toHaveCount(2);

  await project.stopServing();
  await expect(page).toHaveTitle(/^Disconnected/);
});

test("a quiet run causes no requests", async ({ project, ui, page }) => {
  await page.clock.install();
  await page.addInitScript(() => {
    window.WebSocket = class extends WebSocket {
      override send(message: string) {
        sessionStorage.sent = Number(sessionStorage.sent ?? 0) + 1;
        super.send(message);
      }
    };
  });
  project
    .agent("hold end")
    .plan([{ id: "a" }])
    .start();
  await ui.open();
  await expect(ui.node("a")).toContainText("Running");

  const sent = () => page.evaluate(() => Number(sessionStorage.sent));
  const sentInTenMinutes = async () => {
    const before = await sent();
    for (let minute = 0; minute < 10; minute++) await page.clock.fastForward("01:00");
    return (await sent()) - before;
  };
  await expect.poll(sentInTenMinutes).toBe(0);
  expect(await sent()).toBeGreaterThan(0);
  await expect(page.locator(".figures")).toContainText(/Elapsed\d+m/);
});

test("a diff undoes git's quoting of names", async ({ project, ui, page }) => {
  const names = [String.raw`"b" \303.txt`, "é a.txt"];
  project.agent(names.map((name) => `echo text > '${name}'`).join("\n"));
  project.plan([{ id: "a" }]).start();
  await ui.open();
  await expect(ui.standing).toContainText("Completed");
  await ui.node("a").click();
  await ui.click("Diff");
  await expect(page.locator(".diff .path", { hasText: ".txt" })).toHaveText(names);
});
