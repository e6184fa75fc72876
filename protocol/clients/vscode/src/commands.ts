import * as vscode from "vscode";
import { answer, approveSuggestion, approveTask, integrate, resume, retry, skip, start, steer } from "./actions.ts";
import { documentUri } from "./documents.ts";
import { Item, type PlannedItem, RunItem, SuggestionItem, TaskItem } from "./items.ts";
import type { Model } from "./model.ts";
import type { Plan } from "./plans.ts";
import type { Action } from "./states.ts";
import { explain, inert } from "./text.ts";
import { planItems, runItems } from "./trees.ts";

export function registerCommands(model: Model): vscode.Disposable {
  /** Each takes the kinds of item that offer it. */
  const actions: Record<Action, (item: never) => PromiseLike<unknown>> = {
    runTask: ({ plan, task }: PlannedItem) => start(model, plan, [task.id]),
    pause: ({ run }: RunItem) => run.connection.request("run/pause", { run: run.id }),
    stop: ({ run }: RunItem) => run.connection.request("run/stop", { run: run.id }),
    resume: ({ run }: RunItem) => resume(run),
    integrate: ({ run }: RunItem) => integrate(run),
    retry: ({ run, task }: TaskItem) => retry(run, task.id),
    steer: ({ run, task }: TaskItem) => steer(run, task.id),
    answer: ({ run, task }: TaskItem) => answer(run, task.id, task.question ?? ""),
    skip: ({ run, task }: TaskItem) => skip(run, task.id),
    log: ({ run, task }: TaskItem) => vscode.window.showTextDocument(documentUri("log", run, task.id)),
    diff: ({ run, task }: TaskItem) => vscode.window.showTextDocument(documentUri("diff", run, task.id)),
    approve: (item: TaskItem | SuggestionItem) =>
      item instanceof TaskItem ? approveTask(item.run, item.task) : approveSuggestion(item.run, item.suggestion),
    decline: ({ run, suggestion }: SuggestionItem) =>
      run.connection.request("suggestion/decline", { run: run.id, suggestion: suggestion.id }),
  };

  return vscode.Disposable.from(
    ...Object.entries(actions).map(([action, perform]) =>
      register(action, async (given) => perform((given instanceof Item ? given : await pick(model, action)) as never)),
    ),
    register("runPlan", async () => start(model, await pickPlan(model), [])),
    register("reconnect", () => model.connect()),
    model.onEvent(({ run, event: { type, task, data } }) => {
      if (type !== "task.asked" || !task || !vscode.workspace.isTrusted) return;
      const question = String(data.question);
      void reporting(async () => {
        const notice = inert(`${task} asks: ${question}`);
        if (await vscode.window.showInformationMessage(notice, "Answer")) await answer(run, task, question);
      });
    }),
  );
}

function register(name: string, perform: (given: unknown) => unknown): vscode.Disposable {
  return vscode.commands.registerCommand(`laneway.${name}`, (given: unknown) => reporting(() => perform(given)));
}

async function reporting(work: () => unknown): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) void vscode.window.showErrorMessage(inert(explain(error)));
  }
}

/** The subject of a command that came from the palette or a key. */
async function pick(model: Model, action: string): Promise<Item> {
  const choices = model.projects
    .flatMap((project) => [...runItems(project), ...planItems(project)])
    .flatMap((item) => [item, ...item.children])
    .filter(({ actions }) => actions.some((offered) => offered === action))
    .map((item) => ({
      item,
      label: inert(item.label),
      description: inert(item.description),
      ...((item instanceof TaskItem || item instanceof RunItem) && { detail: item.run.id }),
    }));
  if (choices.length === 0) throw new Error("No run or task is in a state for that.");
  const choice = await vscode.window.showQuickPick(choices);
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
