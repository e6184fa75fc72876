import { homedir } from "node:os";
import { type Arguments, Client, type Method, type Result } from "laneway-client";
import { type Uri, workspace } from "vscode";

/** These run no program of the workspace's, and change nothing. */
const HARMLESS: ReadonlySet<Method> = new Set([
  "task/list",
  "task/log",
  "task/diff",
  "run/list",
  "run/status",
  "run/watch",
  "run/subscribe",
] as const);

/** The client for one workspace folder. Until the workspace is trusted, it only reads. */
export class Connection extends Client {
  constructor(readonly folder: Uri) {
    // Started outside the workspace, so that a relative path, or a `.` on the PATH, finds no program in it.
    super({
      command: workspace.getConfiguration("laneway").get("path", "laneway"),
      root: folder.fsPath,
      cwd: homedir(),
    });
  }

  override async request<M extends Method>(method: M, ...rest: Arguments<M>): Promise<Result<M>> {
    if (!workspace.isTrusted && !HARMLESS.has(method))
      throw new Error("Laneway runs nothing in an untrusted workspace.");
    return super.request(method, ...rest);
  }
}
