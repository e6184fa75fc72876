// All that the page shows. Views read it, and `update` has them drawn again.

/** @import { Event, Outline, RunSummary, Status, TaskDiff, TaskList, Timeline } from "protocol" */
/** @import { Action } from "./actions.js" */

import { currentRoute } from "./route.js";

/**
 * @typedef {object} Shown What is known of the run on show.
 * @property {Status | Error} [status]
 * @property {Timeline} [timeline]
 * @property {Event[]} activity The latest comes first.
 * @property {Map<string, string[]>} checkOutput The last lines from each task's latest checks.
 * @property {string} [onlyState]
 * @property {number} [graphZoom] With none, the graph is sized to its panel.
 * @property {number} timelineZoom
 */

/**
 * @typedef {object} Page
 * @property {"connecting" | "open" | "lost"} link
 * @property {import("./route.js").Route} route
 * @property {RunSummary[] | Error} [runs]
 * @property {TaskList | Error} [plan]
 * @property {Outline | Error} [outline]
 * @property {string | Error} [log]
 * @property {TaskDiff | Error} [diff]
 * @property {string} search
 * @property {{ width: number, height: number }} [graphRoom]
 * @property {boolean} [wideSide]
 * @property {Action} [asking] The action whose dialog is open.
 * @property {Error} [refusal] Why that action did not work.
 * @property {string[]} underWay The ids of the actions that await their reply.
 * @property {string | Error} [toast]
 * @property {boolean} [help]
 */

/** @type {Readonly<Shown>} */
export const NO_RUN = {
  status: undefined,
  timeline: undefined,
  activity: [],
  checkOutput: new Map(),
  onlyState: undefined,
  graphZoom: undefined,
  timelineZoom: 1,
};

/** @type {Readonly<Page & Shown>} */
export const store = { link: "connecting", route: currentRoute(), search: "", underWay: [], ...NO_RUN };

/** @type {(() => void) | undefined} */
let draw;
let isDue = false;
/** @type {(() => void)[]} */
const afterDrawing = [];

/** @param {() => void} listener */
export function onUpdate(listener) {
  draw = listener;
}

/**
 * @param {Partial<Page & Shown>} change
 * @param {() => void} [drawn] Called once the page shows the change.
 */
export function update(change = {}, drawn) {
  Object.assign(store, change);
  if (drawn) afterDrawing.push(drawn);
  if (isDue) return;
  isDue = true;
  // Any later, and keys meant for a dialog would come before it. Besides, a hidden tab gets no animation frames.
  queueMicrotask(() => {
    isDue = false;
    draw?.();
    for (const callback of afterDrawing.splice(0)) callback();
  });
}

/**
 * @template Value
 * @param {Value | Error | undefined} fetched
 */
export const valueOf = (fetched) => (fetched instanceof Error ? undefined : fetched);

export function currentPage() {
  const { route, runs } = store;
  if (route.page === "runs" || route.page === "plan") return route.page;
  return valueOf(runs)?.length === 0 ? "plan" : "run";
}

export const currentRun = () => store.route.run ?? valueOf(store.runs)?.[0]?.run;

export const currentAdviser = () => valueOf(store.status)?.advisers?.find(({ id }) => id === store.route.task);

/** A planner or a judge has only a log. */
export const currentTab = () => (currentAdviser() ? "log" : (store.route.tab ?? "summary"));
