import { spawn } from "node:child_process";
import { addAbortListener, once } from "node:events";
import { PassThrough } from "node:stream";
import { pathToFileURL } from "node:url";
import * as rpc from "vscode-jsonrpc/node";
import { LanewayError, ServerError } from "./errors.ts";
import type { Problem } from "./protocol.ts";

const KEPT_STDERR_CHARS = 2000;

export interface ServerOptions {
  /** A folder of the repository. The default is `cwd`. */
  root?: string;
  /** The program. The default is `laneway`, on the PATH. */
  command?: string;
  /** The folder that the program starts in. The default is this process's. */
  cwd?: string;
  /** The environment of the server, and of the runs that it starts. The default is this process's. */
  env?: NodeJS.ProcessEnv;
}

/** One `laneway serve` process. */
export class Server {
  readonly #connection: rpc.MessageConnection;
  readonly #initialized: Promise<unknown>;
  readonly #life = new AbortController();
  /** Aborts with a `ServerError` once the process is gone. */
  readonly ended: AbortSignal = this.#life.signal;

  constructor({ root, command = "laneway", cwd, env }: ServerOptions, hear: (name: string, params: unknown) => void) {
    const child = spawn(command, ["serve"], { cwd, env });
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-KEPT_STDERR_CHARS)));
    child.on("error", (cause) => {
      this.#end(new ServerError(`cannot start ${command}: ${cause.message}`, { cause }));
    });
    child.on("close", (status, signal) => {
      this.#end(new ServerError(`${command} ended with ${signal ?? `status ${status}`}\n${stderr}`.trim()));
    });

    // The connection never sees a pipe break: the end of the process is the one report of that, and it says why.
    const [input, output] = [new PassThrough(), new PassThrough()];
    input.pipe(child.stdin.on("error", () => undefined));
    child.stdout.pipe(output, { end: false });
    const reader = new rpc.StreamMessageReader(output);
    // Its timer would repeat for ever after half a message from a killed server.
    reader.partialMessageTimeout = 0;
    this.#connection = rpc.createMessageConnection(reader, new rpc.StreamMessageWriter(input));
    this.#connection.onNotification(hear);
    this.#connection.listen();
    this.#initialized = this.#send("initialize", root === undefined ? {} : { rootUri: pathToFileURL(root).href });
  }

  async request(method: string, params: object, signal?: AbortSignal): Promise<unknown> {
    await this.#initialized;
    signal?.throwIfAborted();
    const cancellation = new rpc.CancellationTokenSource();
    using _ = signal && addAbortListener(signal, cancellation.cancel.bind(cancellation));
    try {
      return await this.#send(method, params, cancellation.token);
    } catch (error) {
      signal?.throwIfAborted();
      throw error;
    }
  }

  /** Lets the requests in flight finish, and waits for the process to end. */
  async close(): Promise<void> {
    try {
      await this.request("shutdown", {});
      await this.#connection.sendNotification("exit");
    } catch (error) {
      if (!this.ended.aborted) throw error;
    }
    if (!this.ended.aborted) await once(this.ended, "abort");
  }

  async #send(method: string, params: object, token = rpc.CancellationToken.None): Promise<unknown> {
    try {
      return await this.#connection.sendRequest(method, params, token);
    } catch (error) {
      this.ended.throwIfAborted();
      throw error instanceof rpc.ResponseError ? new LanewayError(error as rpc.ResponseError<Problem>) : error;
    }
  }

  #end(cause: ServerError): void {
    this.#life.abort(cause);
    this.#connection.dispose();
  }
}
