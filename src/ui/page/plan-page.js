// The plan as it now stands in the repository, and what a run of it would do.

/** @import { Diagnostic, Outline, TaskList } from "protocol" */
/** @import { Task } from "./states.js" */

import { planActions } from "./actions.js";
import { board } from "./board.js";
import { planDetail } from "./detail.js";
import { h, memo } from "./dom.js";
import { capitalised, count } from "./format.js";
import { empty, facts, note, panel, prose, whenRead } from "./parts.js";
import { actionButtons } from "./prompt.js";
import { store, valueOf } from "./store.js";

const EXAMPLE = `[[task]]
id = "parser"
prompt = "Add a parser for durations such as 90s and 2h."

[[task]]
id = "flag"
prompt = "Add a --timeout flag that uses it."
needs = ["parser"]`;

export function planPage() {
  const { plan } = store;
  if (!(plan instanceof Error)) return whenRead(plan, workspace);
  const advice = empty("No plan to show", "Write `tasks.toml` at the repository's root, then come back to this tab.");
  return h("main.sheet.welcome", {}, advice, h("pre", {}, EXAMPLE), h("p.muted", {}, prose(capitalised(plan.message))));
}

const tasksOf = memo((/** @type {TaskList} */ plan) => {
  // A flawed plan can use an id twice.
  const unique = [...new Map(plan.tasks.map((task) => [task.id, task])).values()];
  return unique.map((task) => /** @type {Task} */ ({ ...task, state: task.done ? "landed" : "pending" }));
});

/** @param {TaskList} plan */
function workspace(plan) {
  const [tasks, outline] = [tasksOf(plan), valueOf(store.outline)];
  const chosen = tasks.find(({ id }) => id === store.route.task);
  const done = tasks.filter(({ state }) => state === "landed").length;
  const standing = h("div.standing", {}, `${count(tasks.length, "task")}, ${done || "none"} done`);
  return h(
    "main.workspace",
    { key: "plan", "data-wide": Boolean(chosen && store.wideSide) },
    h(
      "div.heading",
      {},
      h("div.identity", {}, h("h1", {}, "Plan"), standing),
      outline && actionButtons(planActions(outline)),
    ),
    h("div.stage", {}, board(tasks, outline?.criticalPath ?? [])),
    h("div.side", {}, chosen ? planDetail(tasks, chosen) : preview(plan.diagnostics)),
  );
}

/** @param {Diagnostic[]} diagnostics */
function preview(diagnostics) {
  const notes = diagnostics.map(({ severity, message, path, line }) =>
    note(severity === "error" ? "red" : "amber", message, path && `in \`${path}${line ? `:${line}` : ""}\``),
  );
  // The refusal would only repeat the plan's errors.
  const isExplained = store.outline instanceof Error && diagnostics.some(({ severity }) => severity === "error");
  return panel(
    "preview",
    "Next run",
    [],
    h("div.summary", {}, notes, !isExplained && whenRead(store.outline, outlineFacts)),
  );
}

/** @param {Outline} outline */
function outlineFacts({ order, jobs, agents, checks, criticalPath, warnings }) {
  if (order.length === 0) return empty("Every task is done", "Add tasks to the plan to start another run.");
  const table = facts("facts", {
    "Open tasks": String(order.length),
    "At once": String(jobs),
    Agents: agents.map(({ name, model }) => (model ? `${name} (${model})` : name)).join(", "),
    Checks: Object.values(checks).map((command) => h("code", {}, command)),
    "Longest chain": count(criticalPath.length, "task"),
  });
  return h(
    "div.stack",
    {},
    table,
    warnings.map((warning) => note("amber", warning)),
  );
}
