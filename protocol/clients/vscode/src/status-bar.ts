import * as vscode from "vscode";
import type { Model } from "./model.ts";
import { needsPerson, runIcon } from "./states.ts";
import { cost, phrases } from "./text.ts";

/** Shows a run that is running, or else the latest. It holds numbers only, never a task's or an agent's words. */
export function showStatusBar(model: Model): vscode.Disposable {
  const bar = vscode.window.createStatusBarItem("progress", vscode.StatusBarAlignment.Left);
  bar.name = "Laneway";
  bar.command = "laneway.runs.focus";
  const listener = model.onDidChangeRuns(() => {
    const run = model.runs.find(({ standing }) => standing.state === "running") ?? model.runs[0];
    if (!run?.status) {
      bar.hide();
      return;
    }
    const { state, landed, tasks } = run.standing;
    const decisions = run.status.tasks.filter(needsPerson).length + (run.status.suggestions?.length ?? 0);
    const failures = run.status.tasks.filter((task) => task.state === "failed").length;
    bar.text = phrases(
      `$(${runIcon(state).id}) Laneway ${landed}/${tasks}`,
      cost(run.status.usage),
      failures > 0 && `${failures} failed`,
      decisions > 0 && `${decisions} waiting for you`,
    );
    bar.tooltip = `${landed} of ${tasks} tasks have landed. Run: ${state}.`;
    bar.backgroundColor = decisions > 0 ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    bar.show();
  });
  return vscode.Disposable.from(bar, listener);
}
