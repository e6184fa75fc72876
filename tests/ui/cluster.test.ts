import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { expect } from "@playwright/test";
import { test } from "./fixtures.js";

async function freePort(): Promise<number> {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

test("jobs wait for a worker, and then show under its name", async ({ project, ui }) => {
  const temporal = process.env.LANEWAY_TEST_TEMPORAL;
  if (!temporal) throw new Error("Temporal is not installed: run this test through tests/ui/test.sh");
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  await project.launch(["server", "start-dev", "--headless", "--ip=127.0.0.1", `--port=${port}`], temporal);
  project.git("init", "-q", "--bare", "../remote");
  project.git("remote", "add", "origin", project.git("-C", "../remote", "rev-parse", "--absolute-git-dir").trim());
  project.settings(`cluster = { temporal = "${address}", remote = "origin" }`);
  project.agent('hold agent; touch "$T.txt"').check("if [ -e a.txt ]; then hold check; fi");
  project.plan([{ id: "a" }]).start();
  await ui.open();
  const rows = ui.panel("Workers").getByRole("listitem");
  await expect(rows).toHaveText([/^No worker yet on queue laneway.*Agenta/]);

  await project.launch(["worker", "--temporal", address, "--name", "<b>north"]);
  await expect(rows).toHaveText(["<b>northAgenta"]);
  project.release("agent");
  await expect(rows).toHaveText(["<b>northChecka"]);
  await ui.click("a", ui.panel("Workers"));
  await expect(ui.panel("Task a")).toContainText("Worker<b>north");

  project.release("check");
  await expect(ui.standing).toContainText("Completed");
  await expect(ui.panel("Workers")).toBeHidden();
});
