// Takes docs/dashboard.png, of a scripted run that is held at a lively moment.

import { join } from "node:path";
import { expect } from "@playwright/test";
import { AS_CLAUDE, test } from "./fixtures.js";

const PLAN: [id: string, title: string, seconds: number, needs: string][] = [
  ["config", "Read limits from config", 4, ""],
  ["clock", "Add a monotonic clock", 3, ""],
  ["redis", "Pool Redis connections", 7, ""],
  ["keys", "Identify API clients", 5, ""],
  ["bucket", "Write the token bucket", 6, "config clock"],
  ["store", "Keep counters in Redis", 8, "redis"],
  ["tiers", "Map plans to limits", 6, "config keys"],
  ["audit", "Log each rejection", 5, "keys"],
  ["limiter", "Add the middleware", 7, "bucket store"],
  ["metrics", "Export limiter metrics", 9, "bucket"],
  ["quotas", "Enforce monthly quotas", 4, "tiers store"],
  ["admin", "Let admins lift a limit", 1, "tiers audit"],
  ["headers", "Send Retry-After", 4, "limiter"],
  ["bursts", "Allow short bursts", 1, "limiter"],
  ["alerts", "Alert on throttling", 5, "metrics"],
  ["billing", "Bill for overage", 1, "quotas"],
  ["guide", "Write the API guide", 1, "admin quotas"],
];

const AGENT = String.raw`${AS_CLAUDE}
seconds=$(cat "$OUT/$T.seconds")
if [ "$LANEWAY_ROLE" = review ]; then
  case $T in alerts) hold end ;; *) sleep 1.5 ;; esac
  finish '{\"findings\":[]}' 18400 0.06
  exit
fi
if [ "$T" = bursts ]; then
  say "The bucket holds one second of tokens, so any burst is refused."
  tool Read src/limit/bucket.ts
  tool Edit src/limit/bucket.ts
  tool Bash "npm test -- bucket"
  say "One test still expects the old capacity. I will update it, and add one for a full refill."
  tool Edit test/bucket.test.ts
fi
case $T in bursts | admin) hold end ;; esac
sleep "$seconds"
echo "$T" > "$T.ts"
case $T/$LANEWAY_ROLE in
quotas/*)
  finish "LANEWAY_QUESTION: Should a quota reset at midnight UTC, or on each customer's billing date?" 96200 0.31 ;;
tiers/implement) echo broken > tiers.ts; finish Done. 141000 0.47 ;;
*) finish Done. "$((seconds * 23700))" "0.$((seconds * 8))" ;;
esac
`;

const CHECK = `sleep 1.2
if [ -e headers.ts ] && git log -1 --format=%B | grep -q Laneway-Task; then
  [ -e "$OUT/reviewed" ] && hold end
  touch "$OUT/reviewed"
fi
! grep -qs broken tiers.ts`;

test.use({ viewport: { width: 1440, height: 900 }, locale: "en-GB" });

test("docs/dashboard.png", async ({ project, ui, page }) => {
  const tasks = PLAN.map(([id, title, , needs]) => ({ id, title, needs: needs.split(" ").filter(Boolean) }));
  for (const [id, , seconds] of PLAN) project.write(`../out/${id}.seconds`, String(seconds));
  project.agent(AGENT).check(CHECK).settings('jobs = 5\nreviewer = "scripted"', "claude");
  project.plan(tasks, "Add rate limiting to the public API").start();

  await ui.open("#task=bursts&tab=log");
  await expect(ui.node("headers")).toContainText("Queued", { timeout: 120_000 });
  await expect(ui.node("alerts")).toContainText("In review");
  await expect(ui.panel("Merge queue")).toContainText("Checking");
  await expect(ui.panel("Needs you")).toContainText("midnight");
  await page.screenshot({ path: join(import.meta.dirname, "../../docs/dashboard.png") });
});
