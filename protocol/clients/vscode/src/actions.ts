// Takes the actions that the server offers: asks what each needs, sends it, and shows its result.

import { type Action, LanewayError, type Outline, type Params, type Performed, type Status } from "laneway-client";
import * as vscode from "vscode";
import type { Connection } from "./connection.ts";
import { documentUri } from "./documents.ts";
import type { Model } from "./model.ts";
import { isForRun, isPlainResume, newLimits, type Subject } from "./offers.ts";
import type { Plan } from "./plans.ts";
import { changes, explain, inert, work } from "./text.ts";

/** These wait for checks or agents. */
const SLOW = new Set(["run/integrate", "run/sync", "task/revert"]);

export async function start(model: Model, { connection, sources }: Plan, only: string[]): Promise<void> {
  await savePlans(model, connection);
  try {
    await showStarted(await connection.request("run/start", { sources, only }));
  } catch (error) {
    await offerInstead(model, connection, error);
  }
}

export async function perform(model: Model, connection: Connection, action: Action, subject: Subject = {}) {
  if (action.method === "task/log") {
    // The document makes this request itself, and keeps the result fresh.
    const { run, task } = action.params as Params<"task/log"> & { run: string };
    await vscode.window.showTextDocument(documentUri("log", connection, run, task));
    return;
  }
  await confirm(action, subject);
  const text = await askForInput(action, subject);
  if (action.method === "run/start") await savePlans(model, connection);
  try {
    await showResult(model, connection, action, await send(connection, action, text));
  } catch (error) {
    await offerInstead(model, connection, error);
  }
}

/** A run reads the files on disk. */
async function savePlans(model: Model, connection: Connection): Promise<void> {
  const unsaved = model.projects.find((project) => project.connection === connection)?.plans.unsaved ?? [];
  const saved = await Promise.all(unsaved.map(async (document) => document.save()));
  if (saved.includes(false)) throw new Error("The plan could not be saved.");
}

function titleOf({ label }: Action, { task }: Subject): string {
  return inert(task ? `${label}: ${task.id}` : label);
}

async function confirm(action: Action, subject: Subject): Promise<void> {
  const detail = warningFor(action, subject);
  if (detail === undefined) return;
  const yes = await vscode.window.showWarningMessage(titleOf(action, subject), { modal: true, detail }, action.label);
  if (!yes) throw new vscode.CancellationError();
}

/** Gives what a person should read before the action is taken. An action that has such words asks first. */
function warningFor({ method, params }: Action, { status, task, suggestion }: Subject): string | undefined {
  switch (method) {
    case "run/start":
      return "A new run does these tasks from the beginning, as the plan now has them.";
    case "run/integrate": {
      const what = `This brings the work of run ${String(params.run)} into ${status?.baseBranch ?? "its base branch"}.`;
      return params.unverified ? `${what} No check has judged it.` : what;
    }
    case "task/skip":
      return "Its work does not land, and the tasks that need it go on without it.";
    case "task/revert":
      return "Its work and that of its dependents is taken out of the run, and they are opened again.";
    case "task/approve":
      return task?.proposal ? work(task.proposal) : "";
    case "suggestion/approve":
      return suggestion ? changes(suggestion) : "";
    default:
      return undefined;
  }
}

async function askForInput(action: Action, subject: Subject): Promise<string | undefined> {
  if (!action.input) return undefined;
  const { name, required } = action.input;
  const question = action.method === "task/answer" ? subject.task?.question : undefined;
  const text = await vscode.window.showInputBox({
    title: titleOf(action, subject),
    prompt: inert(question ?? (required ? `Your ${name}` : `Your ${name}, if you have one`)),
    ignoreFocusOut: true,
    validateInput: (typed) => (required && !typed.trim() ? "This cannot be empty." : undefined),
  });
  if (text === undefined) throw new vscode.CancellationError();
  return text;
}

async function send(connection: Connection, action: Action, text: string | undefined): Promise<Performed> {
  if (!SLOW.has(action.method)) return connection.perform(action, text);
  const cancelled = new AbortController();
  const progress = { title: action.label, location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(progress, (_, token) => {
    token.onCancellationRequested(() => cancelled.abort(new vscode.CancellationError()));
    return connection.perform(action, text, { signal: cancelled.signal });
  });
}

async function showResult(model: Model, connection: Connection, action: Action, { method, result }: Performed) {
  if (method === "run/start") {
    await showStarted(result);
  } else if (method === "run/integrate") {
    void vscode.window.showInformationMessage(
      inert([`Integrated into ${result.into}.`, ...(result.notes ?? [])].join(" ")),
    );
  } else if (method === "task/checkout") {
    const conflicts = result.conflicts.map((path) => `${path} has conflict markers.`);
    void vscode.window.showInformationMessage(inert([`The work is in ${result.path}.`, ...conflicts].join(" ")));
    await vscode.commands.executeCommand("vscode.openFolder", vscode.Uri.file(result.path), { forceNewWindow: true });
  } else if (!isForRun(action)) {
    // A change to a run that has no runner starts none.
    const { state, actions } = result as Partial<Status>;
    const resume = actions?.find(isPlainResume);
    if (state && resume && (await vscode.window.showInformationMessage(`The run is ${state}.`, resume.label))) {
      await perform(model, connection, resume);
    }
  }
}

async function showStarted({ run, warnings }: Outline): Promise<void> {
  if (warnings.length > 0) void vscode.window.showWarningMessage(inert(warnings.join("; ")));
  await (run
    ? vscode.commands.executeCommand("laneway.runs.focus")
    : vscode.window.showInformationMessage("No task is open."));
}

/** Decisions on tasks and suggestions get no button here, since they belong beside the text that is decided on. */
async function offerInstead(model: Model, connection: Connection, error: unknown): Promise<void> {
  if (!(error instanceof LanewayError)) throw error;
  const buttons = error.actions
    .filter((action) => isForRun(action) || action.method === "task/log")
    .map((action) => ({ action, title: [action.label, newLimits(action)].filter(Boolean).join(": ") }));
  const chosen = await vscode.window.showErrorMessage(inert(explain(error)), ...buttons);
  if (chosen) await perform(model, connection, chosen.action);
}
