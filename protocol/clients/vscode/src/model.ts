import type { Event, Notifications } from "laneway-client";
import * as vscode from "vscode";
import { Connection } from "./connection.ts";
import { type Plan, Plans } from "./plans.ts";
import { type Run, Runs } from "./runs.ts";

export interface Project {
  connection: Connection;
  plans: Plans;
  runs: Runs;
}

/** What the servers of the workspace's folders have said. The views only draw it. */
export class Model implements vscode.Disposable {
  projects: Project[] = [];
  readonly #plansChanged = new vscode.EventEmitter<void>();
  readonly #runsChanged = new vscode.EventEmitter<void>();
  readonly #heard = new vscode.EventEmitter<{ run: Run; event: Event }>();
  readonly #printed = new vscode.EventEmitter<Notifications["run/output"]["params"]>();
  readonly onDidChangePlans = this.#plansChanged.event;
  readonly onDidChangeRuns = this.#runsChanged.event;
  readonly onEvent = this.#heard.event;
  readonly onOutput = this.#printed.event;

  get plans(): Plan[] {
    return this.projects.flatMap(({ plans }) => plans.all);
  }

  get runs(): Run[] {
    return this.projects.flatMap(({ runs }) => runs.all);
  }

  /** Starts afresh, with a server for each folder. */
  connect(): void {
    this.dispose();
    this.projects = (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => {
      const connection = new Connection(uri);
      connection.on("run/output", (output) => this.#printed.fire(output));
      const plans = new Plans(connection, () => this.#plansChanged.fire());
      const runs = new Runs(connection, {
        changed: () => this.#runsChanged.fire(),
        heard: (run, event) => this.#heard.fire({ run, event }),
      });
      return { connection, plans, runs };
    });
    this.#plansChanged.fire();
    this.#runsChanged.fire();
  }

  dispose(): void {
    for (const { connection, plans } of this.projects) {
      plans.dispose();
      connection.close().catch(console.error);
    }
  }
}
