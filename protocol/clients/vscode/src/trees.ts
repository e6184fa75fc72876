import { isDeepStrictEqual } from "node:util";
import * as vscode from "vscode";
import { FolderItem, type Item, PlannedItem, RunItem, troubleItems } from "./items.ts";
import type { Model, Project } from "./model.ts";

export function runItems({ runs }: Project): Item[] {
  return [...troubleItems(runs.trouble), ...runs.all.map((run) => new RunItem(run))];
}

export function planItems({ plans }: Project): Item[] {
  return plans.all.flatMap((plan) => [
    ...troubleItems(plan.trouble),
    ...plan.diagnostics.flatMap(({ place, message }) => troubleItems(place ? undefined : message)),
    ...plan.tasks.map((task) => new PlannedItem(plan, task)),
  ]);
}

export function showTrees(model: Model): vscode.Disposable {
  return vscode.Disposable.from(
    showTree("laneway.runs", model, model.onDidChangeRuns, runItems),
    showTree("laneway.plan", model, model.onDidChangePlans, planItems),
  );
}

function showTree(
  view: string,
  model: Model,
  onDidChange: vscode.Event<void>,
  itemsOf: (project: Project) => Item[],
): vscode.Disposable {
  const changed = new vscode.EventEmitter<Item[] | undefined>();
  let roots: Item[] = [];
  return vscode.Disposable.from(
    vscode.window.registerTreeDataProvider<Item>(view, {
      onDidChangeTreeData: changed.event,
      getTreeItem: (item) => item,
      getChildren(parent) {
        if (parent instanceof RunItem && !parent.run.status && !parent.run.trouble) parent.run.refresh();
        return parent?.children ?? roots;
      },
    }),
    onDidChange(() => {
      const folders = model.projects.map((project) => new FolderItem(project.connection, itemsOf(project)));
      const fresh = folders.length > 1 ? folders : folders.flatMap(({ children }) => children);
      const stale = update(roots, fresh);
      if (!stale) roots = fresh;
      if (stale?.length !== 0) changed.fire(stale);
    }),
  );
}

/**
 * Brings rows up to date in place, and returns those to draw again, or nothing if they are no longer the same rows.
 * VS Code drops the hover of a row that it draws again, and for a moment cannot tell which row a click was on.
 */
function update(shown: Item[], fresh: Item[]): Item[] | undefined {
  const keys = (items: Item[]) => items.map(({ id, label }) => id ?? label);
  if (!isDeepStrictEqual(keys(shown), keys(fresh))) return undefined;
  return shown.flatMap((item, at) => {
    const next = fresh[at] ?? item;
    const staleBelow = item.look === next.look ? update(item.children, next.children) : undefined;
    Object.assign(item, next, staleBelow && { children: item.children });
    return staleBelow ?? [item];
  });
}
