/** A client of `laneway serve` that keeps everything that passes. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable, Writable } from "node:stream";
import type { TestContext } from "node:test";

import { StreamMessageReader, StreamMessageWriter } from "vscode-jsonrpc/node";

import type { Project } from "./project.ts";

/** Only ends a test that has hung. */
const PATIENCE_MS = 60_000;

export interface Call {
  method: string;
  params: Record<string, unknown>;
}

export interface Reply {
  result?: unknown;
  error?: { code: number; message: string; data?: { kind: string; hint?: string } };
}

interface Framing {
  options: string[];
  /** Gives the way to send. */
  open(input: Readable, output: Writable, receive: (message: object) => void): (message: { jsonrpc: string }) => void;
}

export const FRAMINGS = {
  "Content-Length": {
    options: [],
    open(input, output, receive) {
      new StreamMessageReader(input).listen(receive);
      const writer = new StreamMessageWriter(output);
      return (message) => void writer.write(message);
    },
  },
  NDJSON: {
    options: ["--ndjson"],
    open(input, output, receive) {
      createInterface({ input }).on("line", (line) => {
        receive(JSON.parse(line) as object);
      });
      return (message) => output.write(`${JSON.stringify(message)}\n`);
    },
  },
} satisfies Record<string, Framing>;

export class Connection {
  readonly exchanges: (Call & Reply)[] = [];
  readonly notifications: Call[] = [];
  readonly #arrivals = new EventEmitter();
  readonly #send: ReturnType<Framing["open"]>;
  #lastId = 0;

  constructor(test: TestContext, project: Project, framing: Framing) {
    const server = spawn("laneway", ["serve", ...framing.options], { ...project.place, stdio: ["pipe", "pipe", 2] });
    assert.ok(server.stdin && server.stdout);
    test.after(() => server.kill());
    this.#send = framing.open(server.stdout, server.stdin, (message) => {
      if ("id" in message) {
        this.#arrivals.emit(`reply ${String(message.id)}`, message);
      } else {
        this.notifications.push(message as Call);
        this.#arrivals.emit("notification");
      }
    });
    void this.#request("initialize", {});
  }

  async call<Result = unknown>(method: string, params: Call["params"] = {}): Promise<Result> {
    const { result, error } = await this.exchange(method, params);
    assert.equal(error, undefined, `${method}: ${String(error?.message)}`);
    return result as Result;
  }

  async fails(code: number, method: string, params: Call["params"] = {}): Promise<void> {
    const reply = await this.exchange(method, params);
    assert.equal(reply.error?.code, code, `${method}: ${JSON.stringify(reply)}`);
  }

  async exchange(method: string, params: Call["params"]): Promise<Reply> {
    const reply = await this.#request(method, params);
    this.exchanges.push({ method, params, ...reply });
    return reply;
  }

  /** Waits for a notification, past or future, whose parameters have these members. */
  async hear(method: string, members: Record<string, string | number> = {}): Promise<void> {
    const fits = (call: Call) =>
      call.method === method && Object.entries(members).every(([name, value]) => call.params[name] === value);
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const giveUp = () => assert.fail(`no ${method} came with ${JSON.stringify(members)}`);
    while (!this.notifications.some(fits)) await once(this.#arrivals, "notification", { signal }).catch(giveUp);
  }

  async #request(method: string, params: Call["params"]): Promise<Reply> {
    const request = { jsonrpc: "2.0", id: ++this.#lastId, method, params };
    const replied = once(this.#arrivals, `reply ${request.id}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
    this.#send(request);
    const [reply] = (await replied) as [Reply];
    return reply;
  }
}
