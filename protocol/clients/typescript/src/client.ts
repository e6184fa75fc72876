import { addAbortListener, EventEmitter } from "node:events";
import { ServerError } from "./errors.ts";
import { Inbox } from "./inbox.ts";
import type { Arguments, Listener, Method, Params, Performed, RequestOptions, Result } from "./methods.ts";
import type { Action, Event, Notifications } from "./protocol.ts";
import { Server, type ServerOptions } from "./server.ts";

const DEFAULT_BUFFER = 10_000;
/** An iterator gives up on a server that ends this often. */
const CRASH_LOOP = { ends: 5, withinMs: 60_000 };

export interface FollowOptions {
  /** Makes the iterator throw the signal's reason. */
  signal?: AbortSignal | undefined;
  /** The most items to hold for a slow reader. Beyond that, the subscription ends until the reader has caught up. */
  buffer?: number;
}

export type EventOptions = Params<"run/subscribe"> & FollowOptions;

/** How to make a subscription, again and again, and what to keep of its notifications. */
interface Feed<T> {
  listen(inbox: Inbox<T>): Disposable;
  subscribe(inbox: Inbox<T>): Promise<number>;
}

/** Talks to one repository's `laneway serve`, which it starts when it needs one. */
export class Client implements AsyncDisposable {
  readonly #options: ServerOptions;
  readonly #notifications = new EventEmitter().setMaxListeners(0);
  #server: Server | undefined;
  #closing: Promise<void> | undefined;

  constructor(options: ServerOptions = {}) {
    this.#options = options;
  }

  async request<M extends Method>(method: M, ...[params, options]: Arguments<M>): Promise<Result<M>> {
    return (await this.#connect().request(method, params ?? {}, options?.signal)) as Result<M>;
  }

  /** Takes an action of a status or an error. The person's text is sent only if the action has an `input`. */
  async perform({ method, params, input }: Action, text?: string, options?: RequestOptions): Promise<Performed> {
    const filled = input && text ? { ...params, [input.name]: text } : params;
    return { method, result: await this.request(method as Method, filled, options) } as Performed;
  }

  /** Hears the notifications of all of this client's subscriptions. */
  on<N extends keyof Notifications>(name: N, listener: Listener<N>): Disposable {
    this.#notifications.on(name, listener);
    return { [Symbol.dispose]: () => this.#notifications.off(name, listener) };
  }

  /** A run's events, each once and in order, through resumes of the run and restarts of the server. */
  async *events({ signal, buffer, ...params }: EventOptions = {}): AsyncGenerator<Event, void> {
    const position = { ...params, after: params.after ?? 0 };
    const feed: Feed<Event> = {
      listen: (inbox) => {
        let next = position.after + 1;
        // The events of this client's other subscriptions arrive here too.
        return this.on("run/event", (event) => {
          if (event.run === position.run && event.seq === next) {
            inbox.put(event);
            next += 1;
          }
        });
      },
      subscribe: async () => {
        const { run, subscription } = await this.request("run/subscribe", position);
        position.run = run ?? null;
        return subscription;
      },
    };
    for await (const event of this.#follow(feed, signal, buffer)) {
      position.after = event.seq;
      yield event;
    }
  }

  /**
   * Names a run when it begins, gets a runner, or is changed while it has none. An item with no `run` comes first, and
   * whenever some may have been missed.
   */
  changes({ signal, buffer }: FollowOptions = {}): AsyncGenerator<{ run?: string }, void> {
    const feed: Feed<{ run?: string }> = {
      listen: (inbox) => this.on("run/changed", inbox.put.bind(inbox)),
      subscribe: async (inbox) => {
        const { subscription } = await this.request("run/watch");
        inbox.put({});
        return subscription;
      },
    };
    return this.#follow(feed, signal, buffer);
  }

  /** Ends the server and every iterator. Runs go on. */
  close(): Promise<void> {
    return (this.#closing ??= this.#server?.close() ?? Promise.resolve());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #connect(): Server {
    if (this.#closing) throw new ServerError("the client is closed");
    if (!this.#server || this.#server.ended.aborted) {
      this.#server = new Server(this.#options, (name, params) => this.#notifications.emit(name, params));
    }
    return this.#server;
  }

  async *#follow<T>(feed: Feed<T>, signal?: AbortSignal, buffer = DEFAULT_BUFFER): AsyncGenerator<T, void> {
    let ends: number[] = [];
    while (!this.#closing) {
      signal?.throwIfAborted();
      try {
        yield* this.#subscription(feed, signal, buffer);
      } catch (error) {
        ends = [...ends, Date.now()].filter((time) => Date.now() - time < CRASH_LOOP.withinMs);
        if (!(error instanceof ServerError) || ends.length >= CRASH_LOOP.ends) throw error;
      }
    }
  }

  /** Ends when its inbox has filled up and been read, and throws when its server has ended. */
  async *#subscription<T>(feed: Feed<T>, signal: AbortSignal | undefined, buffer: number): AsyncGenerator<T, void> {
    const server = this.#connect();
    using inbox = new Inbox<T>(buffer);
    using _listening = feed.listen(inbox);
    using _ending = inbox.closeWith(server.ended);
    using _aborting = signal && inbox.closeWith(signal);
    const subscription = await feed.subscribe(inbox);
    // It fails only if the server has gone, and the subscription with it.
    addAbortListener(
      inbox.closed,
      () => void server.request("run/unsubscribe", { subscription }).catch(() => undefined),
    );
    for await (const item of inbox) {
      signal?.throwIfAborted();
      yield item;
    }
    server.ended.throwIfAborted();
  }
}
