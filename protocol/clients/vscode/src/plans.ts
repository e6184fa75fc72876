import { realpath } from "node:fs/promises";
import { basename, relative, resolve } from "node:path";
import type { Diagnostic, ListedTask } from "laneway-client";
import * as vscode from "vscode";
import { coalesce } from "./coalesce.ts";
import type { Connection } from "./connection.ts";
import { explain } from "./text.ts";

/** The kinds of file that the built-in formats use. */
const PLAN_FILES = "**/{*.toml,*.md,*.json,*.jsonl,*.tsv,*.yml,*.yaml,.DONE}";

export interface Place {
  uri: vscode.Uri;
  /** Counts from 0. */
  line: number;
}

export interface Plan {
  connection: Connection;
  sources: string[];
  tasks: (ListedTask & { place: Place | undefined })[];
  diagnostics: (Diagnostic & { place: Place | undefined })[];
  /** Why it could not be read at all. */
  trouble?: string;
}

/** A folder's own plan, then that of each other `tasks.toml` that is open, as the editors now have them. */
export class Plans implements vscode.Disposable {
  all: Plan[] = [];
  /** A file stays known while a half-typed edit hides its tasks. */
  readonly #files = new Set<string>();
  readonly #listeners: vscode.Disposable;

  constructor(
    private readonly connection: Connection,
    private readonly changed: () => void,
  ) {
    const files = vscode.workspace.createFileSystemWatcher(new vscode.RelativePattern(connection.folder, PLAN_FILES));
    const refreshFor = (document: vscode.TextDocument) => {
      if (this.#holdsTasks(document)) this.#refresh();
    };
    this.#listeners = vscode.Disposable.from(
      files,
      files.onDidCreate(this.#refresh),
      files.onDidChange(this.#refresh),
      files.onDidDelete(this.#refresh),
      vscode.workspace.onDidOpenTextDocument(refreshFor),
      vscode.workspace.onDidCloseTextDocument(refreshFor),
      vscode.workspace.onDidChangeTextDocument(({ document }) => refreshFor(document)),
    );
    this.#refresh();
  }

  get unsaved(): vscode.TextDocument[] {
    return this.#documents.filter((document) => document.isDirty);
  }

  dispose(): void {
    this.#listeners.dispose();
  }

  get #documents(): vscode.TextDocument[] {
    return vscode.workspace.textDocuments.filter((document) => this.#holdsTasks(document));
  }

  #holdsTasks({ uri }: vscode.TextDocument): boolean {
    const isInFolder = vscode.workspace.getWorkspaceFolder(uri)?.uri.toString() === this.connection.folder.toString();
    return this.#files.has(uri.toString()) || (isInFolder && isNative(uri));
  }

  readonly #refresh = coalesce(async () => {
    const own = await this.#read(
      vscode.workspace.getConfiguration("laneway", this.connection.folder).get("sources", []),
    );
    const ownFiles = filesOf(own);
    const others = this.#documents.filter(({ uri }) => isNative(uri) && !ownFiles.includes(uri.toString()));
    this.all = [own, ...(await Promise.all(others.map(({ uri }) => this.#read([uri.fsPath]))))];
    const unsaved = this.unsaved.length;
    for (const file of ownFiles) this.#files.add(file);
    // A window that has just been reloaded may hold unsaved text of a file that was not yet known.
    if (this.unsaved.length > unsaved) this.#refresh();
    this.changed();
  });

  async #read(sources: string[]): Promise<Plan> {
    const { connection } = this;
    const buffers = this.unsaved.map((document) => ({ path: document.uri.fsPath, text: document.getText() }));
    try {
      const { root, tasks, diagnostics } = await connection.request("task/list", { sources, buffers });
      // The server resolves symbolic links, and editors keep the path that the folder was opened by.
      const realFolder = await realpath(connection.folder.fsPath);
      const placeOf = ({ path, line }: Pick<Diagnostic, "path" | "line"> = {}) =>
        path
          ? {
              uri: vscode.Uri.joinPath(connection.folder, relative(realFolder, resolve(root, path))),
              line: (line ?? 1) - 1,
            }
          : undefined;
      return {
        connection,
        sources,
        tasks: tasks.map((task) => ({ ...task, place: placeOf(task.source ?? {}) })),
        diagnostics: diagnostics.map((diagnostic) => ({ ...diagnostic, place: placeOf(diagnostic) })),
      };
    } catch (error) {
      return { connection, sources, tasks: [], diagnostics: [], trouble: explain(error) };
    }
  }
}

function isNative(uri: vscode.Uri): boolean {
  return basename(uri.path) === "tasks.toml";
}

function filesOf({ tasks, diagnostics }: Plan): string[] {
  return [...tasks, ...diagnostics].flatMap(({ place }) => place?.uri.toString() ?? []);
}
