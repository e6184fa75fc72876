import type { Action } from "laneway-client";
import * as vscode from "vscode";
import { perform, start } from "./actions.ts";
import { documentUri } from "./documents.ts";
import { Item, type PlannedItem, RunItem, SuggestionItem, TaskItem } from "./items.ts";
import type { Model } from "./model.ts";
import { type Command, isPlainResume, METHODS, newLimits, offersOf, type Subject } from "./offers.ts";
import type { Plan } from "./plans.ts";
import type { Run } from "./runs.ts";
import { explain, inert } from "./text.ts";
import { planItems, runItems } from "./trees.ts";

type RunRow = RunItem | TaskItem | SuggestionItem;

export function registerCommands(model: Model): vscode.Disposable {
  /** `act` takes the kinds of item that list the command. */
  const onItem = (command: Command, act: (item: never) => PromiseLike<unknown>) =>
    register(command, async (given) => act((given instanceof Item ? given : await pick(model, command)) as never));

  return vscode.Disposable.from(
    ...Object.entries(METHODS).map(([command, methods]) =>
      onItem(command as Command, (row: RunRow) => takeAction(model, row, methods)),
    ),
    onItem("actions", (row: RunRow) => takeAction(model, row)),
    onItem("runTask", ({ plan, task }: PlannedItem) => start(model, plan, [task.id])),
    ...(["log", "diff"] as const).map((kind) =>
      onItem(kind, ({ run, task }: TaskItem) =>
        vscode.window.showTextDocument(documentUri(kind, run.connection, run.id, task.id)),
      ),
    ),
    register("runPlan", async () => start(model, await pickPlan(model), [])),
    register("reconnect", () => model.connect()),
    model.onEvent(({ run, event: { type, task } }) => {
      if (type === "task.asked" && task && vscode.workspace.isTrusted) void reporting(() => announce(model, run, task));
    }),
  );
}

/** Takes the row's action that has one of these methods. With no methods, the person chooses among all. */
async function takeAction(model: Model, row: RunRow, methods?: string[]): Promise<void> {
  const subject = await subjectOf(row);
  const offers = offersOf(subject).filter(({ method }) => methods?.includes(method) ?? true);
  const [first] = offers;
  if (!first) throw new Error("There is no such action for it now.");
  // A way of resuming that spends more or changes something is never taken unseen.
  const isObvious = methods && (first.method !== "run/resume" || isPlainResume(first));
  await perform(model, row.run.connection, isObvious ? first : await pickAction(offers), subject);
}

/** Rows are brought up to date in place, so this keeps what one shows now. */
async function subjectOf(row: RunRow): Promise<Subject> {
  const { connection, id, status } = row.run;
  if (row instanceof TaskItem) return { task: row.task };
  if (row instanceof SuggestionItem) return { status, suggestion: row.suggestion };
  return { status: status ?? (await connection.request("run/status", { run: id })) };
}

async function pickAction(offers: Action[]): Promise<Action> {
  const choices = offers.map((action) => ({ action, label: inert(action.label), description: newLimits(action) }));
  const choice = await vscode.window.showQuickPick(choices);
  if (!choice) throw new vscode.CancellationError();
  return choice.action;
}

/** The question and its action come from one status, so that the answer goes to the question that was shown. */
async function announce(model: Model, { connection, id: run }: Run, id: string): Promise<void> {
  const task = (await connection.request("run/status", { run })).tasks.find((task) => task.id === id);
  const answer = task?.actions.find(({ method }) => method === "task/answer");
  if (!task || !answer) return;
  if (await vscode.window.showInformationMessage(inert(`${id} asks: ${task.question ?? ""}`), answer.label)) {
    await perform(model, connection, answer, { task });
  }
}

function register(name: string, act: (given: unknown) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`laneway.${name}`, (given: unknown) => reporting(() => act(given)));
}

async function reporting(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) void vscode.window.showErrorMessage(inert(explain(error)));
  }
}

/** The subject of a command that came from the palette or a key. */
async function pick(model: Model, command: Command): Promise<Item> {
  const choices = model.projects
    .flatMap((project) => [...runItems(project), ...planItems(project)])
    .flatMap((item) => [item, ...item.children])
    .filter(({ commands }) => commands.includes(command))
    .map((item) => ({
      item,
      label: inert(item.label),
      description: inert(item.description),
      ...((item instanceof TaskItem || item instanceof RunItem) && { detail: item.run.id }),
    }));
  if (choices.length === 0) throw new Error("No run or task is in a state for that.");
  const choice = await vscode.window.showQuickPick(choices, { placeHolder: "Choose a run or a task" });
  if (!choice) throw new vscode.CancellationError();
  return choice.item;
}

async function pickPlan({ projects }: Model): Promise<Plan> {
  const at = projects.length > 1 ? (await vscode.window.showWorkspaceFolderPick())?.index : 0;
  if (at === undefined) throw new vscode.CancellationError();
  const plan = projects[at]?.plans.all[0];
  if (!plan) throw new Error("No plan has been read yet.");
  return plan;
}
