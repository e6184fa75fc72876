// What each command does, once it has its subject.

import type { Status, Suggestion, TaskStatus } from "laneway-client";
import * as vscode from "vscode";
import { changes, inert, work } from "./text.ts";
import type { Model } from "./model.ts";
import type { Plan } from "./plans.ts";
import type { Run } from "./runs.ts";

export async function start(model: Model, { connection, sources }: Plan, only: string[]): Promise<void> {
  // A run reads the files on disk.
  const unsaved = model.projects.find((project) => project.connection === connection)?.plans.unsaved ?? [];
  const saved = await Promise.all(unsaved.map(async (document) => document.save()));
  if (saved.includes(false)) throw new Error("The plan could not be saved.");
  const { run, warnings } = await connection.request("run/start", { sources, only });
  if (warnings.length > 0) void vscode.window.showWarningMessage(inert(warnings.join("; ")));
  await (run
    ? vscode.commands.executeCommand("laneway.runs.focus")
    : vscode.window.showInformationMessage("No task is open."));
}

export async function resume({ connection, id }: Run): Promise<void> {
  await connection.request("run/resume", { run: id });
}

export async function integrate({ connection, id, standing, status }: Run): Promise<void> {
  const { landed, tasks, verified } = standing;
  const question = `Integrate ${landed} of ${tasks} tasks into ${status?.baseBranch ?? "its base branch"}?`;
  const [detail, yes] = verified
    ? [`Run ${id}`, "Integrate"]
    : [`No check judged the work of run ${id}.`, "Integrate Unverified"];
  if (!(await vscode.window.showWarningMessage(inert(question), { modal: true, detail }, yes))) return;

  const cancelled = new AbortController();
  const progress = { title: "Integrating", location: vscode.ProgressLocation.Notification, cancellable: true };
  const { into, notes = [] } = await vscode.window.withProgress(progress, (_, token) => {
    token.onCancellationRequested(() => cancelled.abort(new vscode.CancellationError()));
    return connection.request("run/integrate", { run: id, unverified: !verified }, { signal: cancelled.signal });
  });
  void vscode.window.showInformationMessage(inert([`Integrated into ${into}.`, ...notes].join(" ")));
}

export async function retry(run: Run, task: string): Promise<void> {
  const note = await ask(`Retry ${task}`, "A note for its agent, if you have one");
  await offerResume(run, await run.connection.request("task/retry", { run: run.id, task, ...(note && { note }) }));
}

export async function steer(run: Run, task: string): Promise<void> {
  const text = await ask(`Steer ${task}`, "A message for its agent");
  await run.connection.request("task/steer", { run: run.id, task, text });
}

export async function answer(run: Run, task: string, question: string): Promise<void> {
  const text = await ask(`Answer ${task}`, question);
  await offerResume(run, await run.connection.request("task/answer", { run: run.id, task, text }));
}

export async function skip(run: Run, task: string): Promise<void> {
  const detail = "Its work does not land, and the tasks that need it go on without it.";
  if (!(await vscode.window.showWarningMessage(inert(`Skip ${task}?`), { modal: true, detail }, "Skip"))) return;
  await offerResume(run, await run.connection.request("task/skip", { run: run.id, task }));
}

export async function approveTask(run: Run, { id: task, proposal }: TaskStatus): Promise<void> {
  const [question, detail] = [inert(`Approve ${task}?`), proposal ? work(proposal) : ""];
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Approve"))) return;
  await offerResume(run, await run.connection.request("task/approve", { run: run.id, task }));
}

export async function approveSuggestion(run: Run, suggestion: Suggestion): Promise<void> {
  const [question, detail] = [`Approve suggestion ${suggestion.id}?`, changes(suggestion)];
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Approve"))) return;
  const params = { run: run.id, suggestion: suggestion.id };
  await offerResume(run, await run.connection.request("suggestion/approve", params));
}

/** A change to a run that has no runner starts none. */
async function offerResume(run: Run, { state }: Status): Promise<void> {
  if (state === "running" || state === "completed" || state === "failed") return;
  if (await vscode.window.showInformationMessage(`The run is ${state}.`, "Resume")) await resume(run);
}

async function ask(title: string, prompt: string): Promise<string> {
  const text = await vscode.window.showInputBox({ title: inert(title), prompt: inert(prompt), ignoreFocusOut: true });
  if (text === undefined) throw new vscode.CancellationError();
  return text;
}
