import type { Event, RunSummary, Status } from "laneway-client";
import { coalesce } from "./coalesce.ts";
import type { Connection } from "./connection.ts";
import { explain } from "./text.ts";

export interface RunObserver {
  changed(): void;
  heard(run: Run, event: Event): void;
}

/** One run. Once its status has been asked for, its events keep that fresh. */
export class Run {
  readonly id: string;
  status: Status | undefined;
  trouble: string | undefined;
  /** It is the latest, or is running. */
  isCurrent = false;
  #following = false;

  constructor(
    readonly connection: Connection,
    public summary: RunSummary,
    private readonly observer: RunObserver,
  ) {
    this.id = summary.run;
  }

  /** Its summary, brought up to date by its status. */
  get standing(): RunSummary {
    if (!this.status) return this.summary;
    const { state, integrated, verified, tasks } = this.status;
    const landed = tasks.filter((task) => task.state === "landed").length;
    return { ...this.summary, state, integrated, verified, landed, tasks: tasks.length };
  }

  readonly refresh = coalesce(async () => {
    this.status = await this.connection.request("run/status", { run: this.id });
    this.trouble = undefined;
    this.observer.changed();
    if (!this.#following) this.#follow(this.status.seq).catch(this.#fail.bind(this));
  }, this.#fail.bind(this));

  async #follow(after: number): Promise<void> {
    this.#following = true;
    try {
      for await (const event of this.connection.events({ run: this.id, after, output: true })) {
        this.refresh();
        this.observer.heard(this, event);
      }
    } finally {
      this.#following = false;
    }
  }

  #fail(error: unknown): void {
    this.trouble = explain(error);
    this.observer.changed();
  }
}

/** A repository's runs, the latest first. The current ones are always followed. */
export class Runs {
  all: Run[] = [];
  trouble: string | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly observer: RunObserver,
  ) {
    this.#watch().catch(this.#fail.bind(this));
  }

  async #watch(): Promise<void> {
    for await (const change of this.connection.changes()) {
      this.#list();
      for (const run of this.all) if (run.status && (change.run ?? run.id) === run.id) run.refresh();
    }
  }

  readonly #list = coalesce(async () => {
    const known = new Map(this.all.map((run) => [run.id, run]));
    const { runs } = await this.connection.request("run/list");
    this.all = runs.map((summary, at) => {
      const run = known.get(summary.run) ?? new Run(this.connection, summary, this.observer);
      run.summary = summary;
      run.isCurrent = at === 0 || summary.state === "running";
      if (run.isCurrent && !run.status) run.refresh();
      return run;
    });
    this.trouble = undefined;
    this.observer.changed();
  }, this.#fail.bind(this));

  #fail(error: unknown): void {
    this.trouble = explain(error);
    this.observer.changed();
  }
}
