// The rows of the trees. Labels, descriptions and tooltips that are strings are shown as plain text.

import { basename } from "node:path";
import type { Suggestion, TaskStatus } from "laneway-client";
import * as vscode from "vscode";
import type { Connection } from "./connection.ts";
import { documentUri } from "./documents.ts";
import { type Command, commandsFor } from "./offers.ts";
import type { Plan } from "./plans.ts";
import type { Run } from "./runs.ts";
import { runIcon, taskIcon } from "./states.ts";
import { changes, cost, lines, phrases } from "./text.ts";

const START = new Intl.DateTimeFormat(vscode.env.language, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
});

export abstract class Item extends vscode.TreeItem {
  declare label: string;
  declare description: string;
  readonly commands: Command[];
  children: Item[] = [];

  constructor(name: string, description = "", commands: Command[] = []) {
    super(name);
    this.description = description;
    this.accessibilityInformation = { label: `${name}, ${description}` };
    this.commands = commands.filter((name) => vscode.workspace.isTrusted || name === "log" || name === "diff");
    this.contextValue = this.commands.join(" ");
  }

  /** Differs whenever the row must be drawn again. */
  get look(): string {
    return JSON.stringify([this.description, this.tooltip, this.contextValue, this.command]);
  }
}

export class TroubleItem extends Item {
  constructor(trouble: string) {
    super(trouble);
    this.iconPath = new vscode.ThemeIcon("info");
  }
}

export function troubleItems(trouble: string | undefined): Item[] {
  return trouble === undefined ? [] : [new TroubleItem(trouble)];
}

export class FolderItem extends Item {
  constructor({ folder }: Connection, children: Item[]) {
    super(basename(folder.path));
    this.id = folder.toString();
    this.collapsibleState = vscode.TreeItemCollapsibleState.Expanded;
    this.children = children;
  }
}

export class RunItem extends Item {
  constructor(readonly run: Run) {
    const { standing, status } = run;
    const { state, landed, tasks, integrated, verified, started } = standing;
    const stage = state === "completed" && integrated && landed > 0 ? "integrated" : state;
    // An earlier run has no status until it is wanted, and `actions` then reads it.
    const commands: Command[] = status ? commandsFor({ status }) : ["actions"];
    super(run.id, phrases(stage, `${landed}/${tasks}`, cost(status?.usage)), commands);
    // The id is too long to leave room for the rest.
    this.label = START.format(new Date(started));
    this.id = `${run.connection.folder.toString()} ${run.id}`;
    this.iconPath = runIcon(state);
    this.tooltip = lines(
      status?.goal,
      phrases(run.id, this.description, !verified && "no checks"),
      status?.reason,
      ...(status?.requests ?? []),
      ...(status?.warnings ?? []),
    );
    this.collapsibleState = vscode.TreeItemCollapsibleState[run.isCurrent ? "Expanded" : "Collapsed"];
    this.children = [
      ...troubleItems(run.trouble),
      ...(status?.suggestions ?? []).map((suggestion) => new SuggestionItem(run, suggestion)),
      ...(status?.tasks ?? []).map((task) => new TaskItem(run, task)),
    ];
  }
}

export class TaskItem extends Item {
  constructor(
    readonly run: Run,
    readonly task: TaskStatus,
  ) {
    const { id, title, state, question, reason, message, agent, usage, findings = [], warnings = [] } = task;
    const reading: Command[] = (task.commit ?? task.work) ? ["log", "diff"] : ["log"];
    super(id, phrases(state, question ?? reason ?? (title !== id && title)), [...commandsFor({ task }), ...reading]);
    this.id = `${run.connection.folder.toString()} ${run.id} ${id}`;
    this.iconPath = taskIcon(state);
    this.tooltip = lines(
      title,
      phrases(state, task.repo, agent, task.worker, cost(usage)),
      task.supersededBy && `Replaced by ${task.supersededBy.join(", ")}`,
      question ?? reason ?? message,
      ...findings.map((finding) => `${finding.severity}: ${finding.message}`),
      ...warnings,
    );
    this.command = {
      title: "Show Log",
      command: "vscode.open",
      arguments: [documentUri("log", run.connection, run.id, id)],
    };
  }
}

export class SuggestionItem extends Item {
  constructor(
    readonly run: Run,
    readonly suggestion: Suggestion,
  ) {
    const { id, reason, add } = suggestion;
    super(`Suggestion ${id}`, reason, commandsFor({ status: run.status, suggestion }));
    this.iconPath = new vscode.ThemeIcon("lightbulb", new vscode.ThemeColor("charts.yellow"));
    const prompts = add.map((task) => task.prompt && `\nPrompt of ${task.id}: ${task.prompt}`);
    this.tooltip = lines(reason, changes(suggestion), ...prompts);
  }
}

export class PlannedItem extends Item {
  constructor(
    readonly plan: Plan,
    readonly task: Plan["tasks"][number],
  ) {
    const { id, title, done, needs, place } = task;
    super(id, phrases(done && "done", title !== id && title), done ? [] : ["runTask"]);
    this.iconPath = taskIcon(done ? "landed" : "pending");
    this.tooltip = lines(title, needs.length > 0 && `Needs ${needs.join(", ")}`);
    if (place) {
      const selection = new vscode.Range(place.line, 0, place.line, 0);
      this.command = { title: "Open", command: "vscode.open", arguments: [place.uri, { selection }] };
    }
  }
}
