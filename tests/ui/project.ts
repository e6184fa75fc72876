// A scratch repository with a scripted agent, and the real `laneway ui` serving it.

import { type ChildProcess, execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { createInterface } from "node:readline";

const LANEWAY = resolve(process.env.LANEWAY ?? join(import.meta.dirname, "../../target/debug/laneway"));
/** Shared, so that plugins are compiled once. */
const CACHE = join(import.meta.dirname, "node_modules/.cache");

/** `$T` is the task, and `$OUT` a folder outside the repository. `hold NAME` waits for the test's `release`. */
const PRELUDE = `T=$LANEWAY_TASK
hold() { until [ -e "$OUT/$1" ]; do [ -d "$OUT" ] || exit 1; sleep 0.05; done; }
`;

export type PlannedTask = { id: string } & Record<string, string | string[] | boolean>;

export class Project {
  readonly #scratch = mkdtempSync(join(tmpdir(), "laneway-ui-"));
  readonly #root = join(this.#scratch, "storefront");
  readonly #out = join(this.#scratch, "out");
  readonly #place = {
    cwd: this.#root,
    env: { PATH: process.env.PATH, HOME: this.#scratch, OUT: this.#out, XDG_CACHE_HOME: CACHE },
  };
  readonly #servers: ChildProcess[] = [];

  constructor() {
    mkdirSync(this.#out);
    this.write("../.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
    this.write("../.config/laneway/laneway.toml", 'sandbox.write = ["$OUT"]\n');
    this.write("README.md", "A project\n");
    this.git("init", "-q", "-b", "main");
    this.agent('echo "$T" > "$T.txt"').check("true").settings("").commit();
  }

  write(path: string, text: string): this {
    mkdirSync(dirname(join(this.#root, path)), { recursive: true });
    writeFileSync(join(this.#root, path), text);
    return this;
  }

  read(path: string): string {
    return readFileSync(join(this.#root, path), "utf8");
  }

  agent(script: string): this {
    return this.write("../out/agent.sh", PRELUDE + script);
  }

  check(script: string): this {
    return this.write("../out/check.sh", PRELUDE + script);
  }

  settings(keys: string, harness = "command"): this {
    const agent = `[agents.scripted]\nharness = "${harness}"\ncommand = ["sh", "${this.#out}/agent.sh"]`;
    const check = `[checks.tests]\nrun = 'sh "$OUT/check.sh"'\nretries = 0`;
    return this.write("laneway.toml", `agent = "scripted"\n${keys}\n${agent}\n${check}\n`);
  }

  plan(tasks: PlannedTask[], goal?: string): this {
    const keys = (table: object) => Object.entries(table).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
    const tables = tasks.flatMap((task) => ["[[task]]\n", ...keys({ title: `Do ${task.id}`, prompt: "Go.", ...task })]);
    return this.write("tasks.toml", [...keys(goal ? { goal } : {}), ...tables].join("")).commit();
  }

  commit(): this {
    this.git("add", ".");
    this.git("commit", "-qm", "Change");
    return this;
  }

  release(name: string): void {
    this.write(`../out/${name}`, "");
  }

  git(...args: string[]): string {
    return execFileSync("git", args, { ...this.#place, encoding: "utf8" });
  }

  laneway(...args: string[]): string {
    return execFileSync(LANEWAY, args, { ...this.#place, encoding: "utf8", stdio: "pipe" });
  }

  start(...options: string[]): void {
    this.laneway("run", "--detach", ...options);
  }

  /** Starts a server, and returns the first line that it prints. */
  async launch(args: string[], program = LANEWAY): Promise<string> {
    const server = spawn(program, args, { ...this.#place, stdio: ["ignore", "pipe", "inherit"] });
    this.#servers.unshift(server);
    for await (const line of createInterface(server.stdout)) return line;
    throw new Error(`${program} ${args.join(" ")} printed nothing`);
  }

  /** Returns the link that it prints. */
  async serve(): Promise<string> {
    return (JSON.parse(await this.launch(["ui", "--json"])) as { url: string }).url;
  }

  async stopServing(): Promise<void> {
    for (const server of this.#servers.splice(0)) if (server.kill()) await once(server, "exit");
  }

  async remove(): Promise<void> {
    // Refused where there is no run.
    spawnSync(LANEWAY, ["stop"], this.#place);
    await this.stopServing();
    rmSync(this.#scratch, { recursive: true, force: true, maxRetries: 5 });
  }
}
