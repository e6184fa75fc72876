/** A scratch repository with a scripted agent, out of reach of the machine's own agents, settings and keys. */

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { TestContext } from "node:test";

import { inSourceTree } from "./documents.ts";

const LANEWAY = process.env.LANEWAY ?? inSourceTree("target/debug/laneway");

/** `$T` is the task. `hold NAME` waits for the test's `release`. */
const PRELUDE = `#!/bin/sh
T=$LANEWAY_TASK
hold() { mkfifo "$HOME/gates/$1" 2>/dev/null; read -r _ < "$HOME/gates/$1"; }
`;

export const SETTINGS = `attempts = 1
agents.script.command = ["agent"]
checks.unit = { run = "check", retries = 0 }
`;

export class Project {
  readonly home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "lane wáy ")));
  readonly root = join(this.home, "project");
  readonly env: Record<string, string> = {
    HOME: this.home,
    PATH: `${this.home}/bin:/usr/bin:/bin`,
    XDG_CACHE_HOME: join(dirname(LANEWAY), "../tmp"),
    GIT_CONFIG_NOSYSTEM: "1",
  };
  readonly #gates: number[] = [];

  constructor(test: TestContext) {
    test.after(() => {
      this.#remove();
    });
    this.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    this.write("../.config/laneway/laneway.toml", 'sandbox.write = ["~/gates"]\n');
    fs.mkdirSync(join(this.home, "gates"));
    this.write("laneway.toml", SETTINGS).script("agent", 'echo "$T" > "$T.txt"').script("check", "true");
    fs.symlinkSync(LANEWAY, join(this.home, "bin/laneway"));
    this.withTools("git").sh("git init -q -b main && git commit -q --allow-empty -m Begin");
  }

  /** For a child process. */
  get place() {
    return { cwd: this.root, env: this.env };
  }

  /** Puts programs that `tests/tools.sh` has installed on the project's `PATH`. */
  withTools(...names: string[]): this {
    const folders = process.env.LANEWAY_TEST_TOOLS?.split(":") ?? [];
    for (const name of names) {
      const program = folders.map((folder) => join(folder, name)).find((path) => fs.existsSync(path));
      assert.ok(program, `${name} is not installed: run this test through tests/protocol/test.sh`);
      fs.symlinkSync(program, join(this.home, "bin", name));
    }
    return this;
  }

  write(path: string, text: string, mode = 0o644): this {
    const file = join(this.root, path);
    fs.mkdirSync(dirname(file), { recursive: true });
    fs.writeFileSync(file, text, { mode });
    return this;
  }

  script(name: "agent" | "check" | "gh", body: string): this {
    return this.write(`../bin/${name}`, `${PRELUDE}${body}\n`, 0o755);
  }

  /** Commits a plan. Each task is an id, and more lines of TOML. */
  tasks(tasks: Record<string, string>): this {
    const tables = Object.entries(tasks).map(([id, more]) => `[[task]]\nid = "${id}"\nprompt = "Do ${id}"\n${more}\n`);
    this.write("tasks.toml", tables.join("")).sh("git add tasks.toml && git commit -q -m Plan");
    return this;
  }

  sh(command: string): string {
    return execFileSync("sh", ["-c", command], { ...this.place, encoding: "utf8", stdio: "pipe" }).trim();
  }

  /** Lets through every script that holds under this name, now or later. */
  release(name: string): void {
    this.sh(`mkfifo "$HOME/gates/${name}" || true`);
    const gate = fs.openSync(join(this.home, "gates", name), "r+");
    fs.writeSync(gate, "\n".repeat(100));
    this.#gates.push(gate);
  }

  #remove(): void {
    spawnSync("laneway", ["stop"], this.place);
    for (const gate of this.#gates) fs.closeSync(gate);
    fs.rmSync(this.home, { recursive: true, maxRetries: 5 });
  }
}
