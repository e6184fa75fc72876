// A scratch repository with scripted agents, and a `laneway` that records how it is used.

import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import type { RunList, Status } from "../src/protocol.ts";

const LANEWAY = resolve(process.env.LANEWAY ?? join(import.meta.dirname, "../../../../target/debug/laneway"));
const PATIENCE_MS = 45_000;

const RECORDER = `#!/usr/bin/env bash
echo $$ > "$HOME/server.pid"
exec "$LANEWAY" "$@" < <(tee -a "$HOME/requests")
`;

/**
 * Runs the lines of its prompt that open with "$ ". There, `gate NAME` waits for the test to open that gate, and
 * `told TEXT` says whether the rest of the prompt has that text.
 */
const AGENT = `gate() { until [ -e "$HOME/gate-$1" ]; do sleep 0.05; done; }
told() { printf '%s\\n' "$prompt" | grep -v '^[$] ' | grep -q "$1"; }
prompt=$(cat)
eval "$(printf '%s\\n' "$prompt" | sed -n 's/^[$] //p')"
`;

export const exec = promisify(execFile);

export const SETTINGS = `agent = "scripted"
attempts = 1

[agents.scripted]
harness = "command"
command = ["sh", "agent.sh"]

[checks.unit]
run = "true"
`;

/** Repeats an assertion until it holds. */
export async function eventually<T>(assertion: () => T | Promise<T>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await assertion();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(50);
  }
}

export class Project {
  readonly home: string;
  readonly root: string;
  readonly command: string;
  readonly env: Record<string, string>;

  static async create(files: Record<string, string> = {}): Promise<Project> {
    const project = new Project(await realpath(await mkdtemp(join(tmpdir(), "laneway-client-"))));
    await project.write(project.command, RECORDER, 0o755);
    await project.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    for (const [path, text] of Object.entries({ "agent.sh": AGENT, "laneway.toml": SETTINGS, ...files })) {
      await project.write(path, text, text.startsWith("#!") ? 0o755 : 0o644);
    }
    await project.run("sh", "-c", "git init -q -b main && git add . && git commit -q -m Begin");
    return project;
  }

  private constructor(home: string) {
    this.home = home;
    this.root = join(home, "project");
    this.command = join(home, "bin/laneway");
    this.env = { HOME: home, LANEWAY, PATH: `${dirname(this.command)}:${process.env.PATH ?? ""}` };
  }

  async write(path: string, text: string, mode = 0o644): Promise<void> {
    const file = resolve(this.root, path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { mode });
  }

  read(path: string): Promise<string> {
    return readFile(resolve(this.root, path), "utf8");
  }

  async run(program: string, ...args: string[]): Promise<string> {
    return (await exec(program, args, { cwd: this.root, env: this.env })).stdout;
  }

  laneway(...args: string[]): Promise<string> {
    return this.run(LANEWAY, ...args);
  }

  async status(): Promise<Status> {
    return JSON.parse(await this.laneway("status", "--json")) as Status;
  }

  openGate(name: string): Promise<void> {
    return this.write(`../gate-${name}`, "");
  }

  /** The methods that clients have called so far. */
  async requests(): Promise<string[]> {
    return (await this.read("../requests")).match(/(?<="method":")[^"]+/g) ?? [];
  }

  async serverPid(): Promise<number> {
    return Number(await this.read("../server.pid"));
  }

  async remove(): Promise<void> {
    const { runs } = JSON.parse(await this.laneway("runs", "--json")) as RunList;
    for (const { run, state } of runs) {
      if (["running", "paused", "interrupted"].includes(state)) await this.laneway("stop", run);
    }
    await rm(this.home, { recursive: true, maxRetries: 5 });
  }
}
