// A task's log and diff, as read-only documents that keep up with the task.

import type { Event, Notifications } from "laneway-client";
import * as vscode from "vscode";
import { coalesce } from "./coalesce.ts";
import type { Connection } from "./connection.ts";
import type { Model } from "./model.ts";
import { explain } from "./text.ts";

const SCHEME = "laneway";
const KEPT_CHECK_CHARS = 100_000;

type Kind = "log" | "diff";

interface Subject {
  kind: Kind;
  folder: string;
  run: string;
  task: string;
}

export function documentUri(kind: Kind, { folder }: Connection, run: string, task: string): vscode.Uri {
  const subject: Subject = { kind, folder: folder.toString(), run, task };
  return vscode.Uri.from({ scheme: SCHEME, path: `/${run}/${task}.${kind}`, query: JSON.stringify(subject) });
}

class TaskDocument {
  /** The stored log has only the checks that failed. This is what each check that is running has printed. */
  readonly #checks = new Map<string, string>();
  readonly #subject: Subject;
  readonly #reload: () => void;

  constructor(uri: vscode.Uri, changed: vscode.EventEmitter<vscode.Uri>) {
    this.#subject = JSON.parse(uri.query) as Subject;
    this.#reload = coalesce(() => changed.fire(uri));
  }

  async text(model: Model): Promise<string> {
    const { kind, folder, run, task } = this.#subject;
    const project = model.projects.find(({ connection }) => connection.folder.toString() === folder);
    if (!project) return "Its folder is no longer open.";
    if (kind === "diff") {
      const { diff, truncated } = await project.connection.request("task/diff", { run, task });
      return truncated ? `${diff}\nThe rest is too large to show.\n` : diff;
    }
    const { log } = await project.connection.request("task/log", { run, task });
    return [log, ...[...this.#checks].map(([name, text]) => `== check ${name}\n${text}`)].join("");
  }

  hearEvent({ run, task }: Event): void {
    if (run !== this.#subject.run || task !== this.#subject.task) return;
    this.#checks.clear();
    this.#reload();
  }

  hearOutput({ run, tasks, check, text }: Notifications["run/output"]["params"]): void {
    if (this.#subject.kind !== "log" || run !== this.#subject.run || !tasks.includes(this.#subject.task)) return;
    if (check) this.#checks.set(check, `${this.#checks.get(check) ?? ""}${text.trimEnd()}\n`.slice(-KEPT_CHECK_CHARS));
    this.#reload();
  }
}

export function provideDocuments(model: Model): vscode.Disposable {
  const changed = new vscode.EventEmitter<vscode.Uri>();
  const open = new Map<string, TaskDocument>();
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      onDidChange: changed.event,
      provideTextDocumentContent(uri) {
        const document = open.get(uri.toString()) ?? new TaskDocument(uri, changed);
        open.set(uri.toString(), document);
        return document.text(model).catch(explain);
      },
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => open.delete(uri.toString())),
    vscode.workspace.onDidChangeTextDocument(followGrowth),
    model.onEvent(({ event }) => {
      for (const document of open.values()) document.hearEvent(event);
    }),
    model.onOutput((output) => {
      for (const document of open.values()) document.hearOutput(output);
    }),
  );
}

/** Scrolls with a log whose end was in view. */
function followGrowth({ document, contentChanges }: vscode.TextDocumentChangeEvent): void {
  if (document.uri.scheme !== SCHEME || !document.uri.path.endsWith(".log")) return;
  const added = contentChanges.map(
    ({ text, range }) => text.split("\n").length - 1 - (range.end.line - range.start.line),
  );
  const formerLines = added.reduce((lines, more) => lines - more, document.lineCount);
  for (const editor of vscode.window.visibleTextEditors.filter((editor) => editor.document === document)) {
    const lastSeen = editor.visibleRanges.at(-1)?.end.line ?? 0;
    if (lastSeen >= formerLines - 2) editor.revealRange(document.lineAt(document.lineCount - 1).range);
  }
}
