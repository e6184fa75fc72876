// What is shown in a plan's own files.

import * as vscode from "vscode";
import { PlannedItem } from "./items.ts";
import type { Model } from "./model.ts";
import type { Plan } from "./plans.ts";

export function showDiagnostics(model: Model): vscode.Disposable {
  const collection = vscode.languages.createDiagnosticCollection("laneway");
  const listener = model.onDidChangePlans(() => {
    collection.clear();
    collection.set(model.plans.flatMap(({ diagnostics }) => diagnostics.flatMap(entryOf)));
  });
  return vscode.Disposable.from(collection, listener);
}

function entryOf({ place, message, severity, code }: Plan["diagnostics"][number]): [vscode.Uri, vscode.Diagnostic[]][] {
  if (!place) return [];
  const level = vscode.DiagnosticSeverity[severity === "error" ? "Error" : "Warning"];
  const wholeLine = new vscode.Range(place.line, 0, place.line, 1000);
  return [[place.uri, [Object.assign(new vscode.Diagnostic(wholeLine, message, level), { source: "laneway", code })]]];
}

export function showLenses(model: Model): vscode.Disposable {
  return vscode.languages.registerCodeLensProvider(
    { scheme: "file" },
    {
      onDidChangeCodeLenses: model.onDidChangePlans,
      provideCodeLenses: ({ uri }) =>
        model.plans.flatMap((plan) =>
          plan.tasks.flatMap((task) => {
            if (task.place?.uri.toString() !== uri.toString()) return [];
            const item = new PlannedItem(plan, task);
            const command = { title: "$(play) Run", command: "laneway.runTask", arguments: [item] };
            const range = new vscode.Range(task.place.line, 0, task.place.line, 0);
            return item.commands.includes("runTask") ? [new vscode.CodeLens(range, command)] : [];
          }),
        ),
    },
  );
}
