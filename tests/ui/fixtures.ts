import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { Project } from "./project.js";

/** The page, in the words of its user. */
export class Dashboard {
  constructor(
    readonly page: Page,
    readonly project: Project,
  ) {}

  async open(route = ""): Promise<void> {
    await this.page.goto((await this.project.serve()) + route);
  }

  panel(name: string): Locator {
    return this.page.getByRole("region", { name, exact: true });
  }

  node(id: string): Locator {
    return this.page.locator(".node").filter({ has: this.page.getByText(id, { exact: true }) });
  }

  get standing(): Locator {
    return this.page.locator(".standing");
  }

  get dialog(): Locator {
    return this.page.getByRole("dialog");
  }

  async click(name: string, within: Locator | Page = this.page): Promise<void> {
    await within.getByRole("button", { name, exact: true }).click();
  }

  /** Chooses an action that opens a dialog, and goes through with it. */
  async confirm(action: string, within: Locator | Page = this.page, text?: string): Promise<void> {
    await this.click(action, within);
    if (text) await this.dialog.getByRole("textbox").fill(text);
    await this.click(action, this.dialog);
    await expect(this.dialog).toBeHidden();
  }
}

export const test = base.extend<{ project: Project; ui: Dashboard }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  project: async ({}, use) => {
    const project = new Project();
    await use(project);
    await project.remove();
  },
  ui: async ({ page, project }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security Policy/.test(line.text()) && faults.push(line.text()));
    await use(new Dashboard(page, project));
    expect(faults).toEqual([]);
  },
});

/** For an agent with the `claude` harness: prints what Claude Code would. */
export const AS_CLAUDE = String.raw`
block() { printf '{"type":"assistant","message":{"content":[%s]}}\n' "$1"; }
say() { block "{\"type\":\"text\",\"text\":\"$1\"}"; }
tool() { block "{\"type\":\"tool_use\",\"name\":\"$1\",\"input\":{\"command\":\"$2\"}}"; }
finish() {
  usage="{\"m\":{\"inputTokens\":$2,\"outputTokens\":0,\"costUSD\":$3}}"
  printf '{"type":"result","is_error":false,"result":"%s","model_usage_since_last_result":%s}\n' "$1" "$usage"
}
`;
