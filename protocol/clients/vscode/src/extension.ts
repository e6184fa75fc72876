import * as vscode from "vscode";
import { showDiagnostics, showLenses } from "./annotations.ts";
import { registerCommands } from "./commands.ts";
import { provideDocuments } from "./documents.ts";
import { Model } from "./model.ts";
import { showStatusBar } from "./status-bar.ts";
import { showTrees } from "./trees.ts";

export function activate({ subscriptions }: vscode.ExtensionContext): void {
  const model = new Model();
  subscriptions.push(
    model,
    showTrees(model),
    showStatusBar(model),
    showDiagnostics(model),
    showLenses(model),
    provideDocuments(model),
    registerCommands(model),
    vscode.workspace.onDidChangeWorkspaceFolders(() => model.connect()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => model.connect()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("laneway")) model.connect();
    }),
  );
  model.connect();
}
