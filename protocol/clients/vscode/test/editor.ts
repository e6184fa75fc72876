// code-server with the packaged extension, in a headless Chromium.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { chromium, type Locator, type Page } from "playwright-core";
import { eventually, exec, type Project } from "../../typescript/test/project.ts";

const PACKAGE = join(import.meta.dirname, "..");
export const EDITOR_DATA = "../.local/share/code-server";
const CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.autoClosingBrackets": "never",
  "editor.autoClosingQuotes": "never",
  "editor.minimap.enabled": false,
  "editor.quickSuggestions": { other: "off" },
  "files.autoSave": "off",
  "git.enabled": false,
  "remote.autoForwardPorts": false,
  "security.workspace.trust.startupPrompt": "never",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

export interface Opening {
  /** The query that names a folder or a workspace file. The default is the project's folder. */
  query?: string;
  untrusted?: boolean;
}

export class Editor {
  /** When the test ends, this closes the editor and removes the project. */
  static async open(t: TestContext, project: Project, opening: Opening = {}): Promise<Editor> {
    const { query = `folder=${project.root}`, untrusted = false } = opening;
    await project.write(`${EDITOR_DATA}/User/settings.json`, JSON.stringify(SETTINGS));
    // Extensions get the environment of a login shell.
    await project.write("../.profile", `export PATH='${project.env.PATH ?? ""}'\n`);
    // The editor runs on the first `node` on its PATH, and needs the older one that is installed beside it.
    const programs = process.env.CODE_SERVER_BIN ?? assert.fail("set CODE_SERVER_BIN to the folder of code-server");
    const PATH = `${programs}:${project.env.PATH ?? ""}`;
    const options = { cwd: project.root, env: { ...project.env, PATH, EXTENSIONS_GALLERY: "{}" } };
    await exec("code-server", ["--install-extension", join(PACKAGE, "laneway.vsix")], options);

    const browser = await chromium.launch({
      executablePath: process.env.CHROMIUM ?? assert.fail("set CHROMIUM to the browser's path"),
      args: CHROMIUM_FLAGS,
    });
    const flags = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
    if (!untrusted) flags.push("--disable-workspace-trust");
    const server = spawn("code-server", flags, { ...options, detached: true, stdio: ["ignore", "pipe", "ignore"] });
    t.after(async () => {
      await browser.close();
      process.kill(-(server.pid ?? assert.fail("code-server did not start")), "SIGKILL");
      await once(server, "exit");
      await project.remove();
    });
    let printed = "";
    server.stdout.on("data", (text: Buffer) => (printed += text.toString()));
    const url = await eventually(() => /http:\/\/127\.0\.0\.1:\d+\//.exec(printed)?.[0] ?? assert.fail(printed));

    const page = await browser.newPage({ viewport: { width: 1400, height: 850 } });
    page.setDefaultTimeout(45_000);
    await page.goto(`${url}?${query}`);
    await page.locator(".activitybar").getByRole("tab", { name: "Laneway" }).click();
    return new Editor(t, page);
  }

  readonly #t: TestContext;
  readonly page: Page;

  private constructor(t: TestContext, page: Page) {
    this.#t = t;
    this.page = page;
  }

  /** A subtest, which leaves a picture in screenshots/. Later steps build on it, so its failure ends the test. */
  async step(name: string, body: () => Promise<void>): Promise<void> {
    let passed = false;
    await this.#t.test(name, async () => {
      try {
        await body();
        passed = true;
      } finally {
        await this.page.screenshot({ path: join(PACKAGE, "screenshots", `${name.replaceAll(/\W+/g, "-")}.png`) });
      }
    });
    assert.ok(passed, name);
  }

  /** The row of a view whose spoken name begins so. */
  row(view: "Runs" | "Plan", name: string): Locator {
    const pane = this.page.locator(".pane", { has: this.page.getByRole("heading", { name: view, exact: true }) });
    return pane.locator(`[role="treeitem"][aria-label^="${name}"]`);
  }

  /** Waits until a run or a task is described so. */
  async shows(name: string, description: string | RegExp): Promise<void> {
    await this.row("Runs", name).locator(".label-description", { hasText: description }).waitFor();
  }

  /** The editor drops a click on a row that it is drawing again, so this clicks until the child shows. */
  async expand(row: Locator, child: Locator): Promise<void> {
    await eventually(async () => {
      if ((await row.getAttribute("aria-expanded")) !== "true") await row.click();
      await child.waitFor({ timeout: 10_000 });
    });
  }

  /** While the editor draws a row again it cannot tell whose button was pressed, and the extension then asks. */
  async press(row: Locator, button: string): Promise<void> {
    const label = await row.locator(".label-name").innerText();
    await this.page.removeLocatorHandler(this.#subjectPicker);
    await this.page.addLocatorHandler(this.#subjectPicker, () => this.choose(label), { times: 1 });
    await row.hover();
    await row.getByRole("button", { name: button }).click();
  }

  async command(title: string): Promise<void> {
    await this.page.removeLocatorHandler(this.#subjectPicker);
    // The editor registers some commands late, and an open palette does not gain them.
    await eventually(async () => {
      if (await this.#input.isVisible()) await this.#input.press("Escape");
      await this.page.keyboard.press("F1");
      await this.#input.fill(`>${title}`);
      const entries = this.page.locator(".quick-input-list .label-name");
      await entries.getByText(title, { exact: true }).first().waitFor({ timeout: 5000 });
    });
    await this.choose(title);
  }

  async openFile(folder: string, name: string): Promise<void> {
    await this.page.keyboard.press("Control+p");
    await this.#input.fill(`${folder}/${name}`);
    await this.page.locator(".quick-input-list-entry", { hasText: name }).filter({ hasText: folder }).click();
  }

  async choose(label: string): Promise<void> {
    await this.page.locator(".quick-input-list .label-name").getByText(label, { exact: true }).first().click();
  }

  async reply(title: string, text: string): Promise<void> {
    await this.page.locator(".quick-input-title", { hasText: title }).waitFor();
    await this.#input.fill(text);
    await this.#input.press("Enter");
  }

  async confirm(button: string): Promise<void> {
    await this.page.locator(".monaco-dialog-box").getByRole("button", { name: button, exact: true }).click();
  }

  notice(text: string | RegExp): Locator {
    return this.page.locator(".notification-toast", { hasText: text });
  }

  /** A line that the active editor has in view. */
  line(text: string): Locator {
    return this.page.locator(".editor-instance .view-line", { hasText: text }).first();
  }

  get lenses(): Locator {
    return this.page.locator(".codelens-decoration a", { hasText: "Run" });
  }

  get statusBar(): Locator {
    return this.page.locator('[id="laneway.laneway.progress"]');
  }

  get #subjectPicker(): Locator {
    return this.page.getByPlaceholder("Choose a run or a task");
  }

  get #input(): Locator {
    return this.page.locator(".quick-input-box input");
  }
}
