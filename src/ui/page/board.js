// The tasks of a run or a plan, as a graph or a list, with a search and a filter by state.

/** @import { TaskState } from "protocol" */
/** @import { View } from "./dom.js" */
/** @import { Task } from "./states.js" */

import { h, memo } from "./dom.js";
import { cost, tokens } from "./format.js";
import { graph } from "./graph.js";
import { icon } from "./icons.js";
import { empty, panel, switcher } from "./parts.js";
import { go } from "./route.js";
import { matches, stateLabel, TASK_LOOKS } from "./states.js";
import { store, update } from "./store.js";

/**
 * @param {Task[]} tasks
 * @param {string[]} criticalPath
 */
export function board(tasks, criticalPath) {
  const { route, search, onlyState } = store;
  const view = route.view === "list" ? "list" : "graph";
  const tools = [
    switcher("View", { graph: "Graph", list: "List" }, view, (view) => go({ view })),
    h("span.spacer"),
    searchBox(tasks),
  ];
  return panel(
    "board",
    "Tasks",
    tools,
    view === "list" ? list(tasks, route.task, search, onlyState) : graph(tasks, criticalPath),
  );
}

/**
 * A bar of the tasks' states, and a legend whose entries filter the board.
 * @param {Task[]} tasks
 */
export function progress(tasks) {
  const groups = Map.groupBy(tasks, ({ state }) => state);
  const states = /** @type {TaskState[]} */ (Object.keys(TASK_LOOKS))
    .map((state) => ({ state, look: TASK_LOOKS[state], amount: groups.get(state)?.length ?? 0 }))
    .filter(({ state, amount }) => amount > 0 || state === store.onlyState);
  const shares = states.map(({ state, look, amount }) =>
    h("span", { key: state, "data-tone": look.tone, style: { "flex-grow": amount } }),
  );
  const filters = states.map(({ state, look, amount }) => {
    const isOn = state === store.onlyState;
    const click = () => update({ onlyState: isOn ? undefined : state });
    const props = { key: state, "aria-pressed": String(isOn), on: { click } };
    return h("button", props, stateLabel(look), " ", h("b", {}, amount.toLocaleString("en")));
  });
  return h(
    "div.progress",
    {},
    h("div.bar", { "aria-hidden": true }, shares),
    h("div.filters", { role: "group", "aria-label": "Filter by state" }, filters),
  );
}

/** @param {Task[]} tasks */
function searchBox(tasks) {
  const input = h("input", {
    type: "search",
    placeholder: "Find a task",
    "aria-label": "Find a task",
    spellcheck: "false",
    painted(element) {
      const input = /** @type {HTMLInputElement} */ (element);
      if (input.value !== store.search) input.value = store.search;
    },
    on: {
      input: ({ target }) => update({ search: /** @type {HTMLInputElement} */ (target).value }),
      keydown({ key }) {
        if (key !== "Enter") return;
        const found = tasks.filter((task) => matches(task, store.search, store.onlyState)).map(({ id }) => id);
        if (found.length) go({ task: found[(found.indexOf(store.route.task ?? "") + 1) % found.length] });
      },
    },
  });
  return h("label.search", {}, icon("search"), input, h("kbd", { "aria-hidden": true }, "/"));
}

const list = memo(
  /** @type {(tasks: Task[], chosen?: string, search?: string, onlyState?: string) => View} */
  (tasks, chosen, search = "", onlyState) => {
    const rows = tasks
      .filter((task) => matches(task, search, onlyState))
      .map((task) =>
        h(
          "button.row",
          {
            key: task.id,
            tabindex: -1,
            "aria-current": task.id === chosen,
            on: { click: () => go({ task: task.id }) },
          },
          stateLabel(TASK_LOOKS[task.state]),
          h("span.id", {}, task.id),
          h("span.title", {}, task.title),
          h("span.muted", {}, task.agent),
          h("span.muted.number", {}, cost([task]) ?? tokens(task.usage)),
        ),
      );
    const props = { key: "list", role: "group", "aria-label": "Task list", tabindex: 0, "data-arrows": true };
    return h("div.list", props, rows.length ? rows : empty("No task matches", "Change the search or the filter."));
  },
);
