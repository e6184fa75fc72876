// In a cluster: which worker has which jobs, and which jobs wait for one.

/** @import { JobStatus, Status } from "protocol" */
/** @import { Look } from "./states.js" */

import { h } from "./dom.js";
import { capitalised } from "./format.js";
import { panel, taskLinks } from "./parts.js";
import { stateLabel, TASK_LOOKS } from "./states.js";

/** @param {Status} status */
export function workersPanel({ jobs = [], tasks, pid }) {
  // It stays between jobs, so that the page does not jump.
  if (jobs.length === 0 && !(pid && tasks.some(({ worker }) => worker))) return undefined;
  const { waiting = [], taken = [] } = Object.groupBy(jobs, ({ worker }) => (worker ? "taken" : "waiting"));
  const rows = [
    ...rowsOf(waiting, TASK_LOOKS.waiting, ({ queue }) => `No worker yet on queue ${queue}`),
    ...rowsOf(taken, TASK_LOOKS.running, ({ worker }) => worker ?? ""),
  ];
  const list = h("ul", {}, rows.length ? rows : h("li.muted", {}, "No worker has a job of this run."));
  return panel("workers", "Workers", [], list);
}

/**
 * One row for each label.
 * @param {JobStatus[]} jobs
 * @param {Look} look
 * @param {(job: JobStatus) => string} labelOf
 */
const rowsOf = (jobs, look, labelOf) =>
  [...Map.groupBy(jobs, labelOf)]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([label, held]) => h("li", { key: label }, stateLabel({ ...look, label }), held.map(chip)));

/** @param {JobStatus} job */
const chip = ({ kind, tasks }) =>
  h("span.job", {}, h("span.muted", {}, capitalised(kind)), tasks.length ? taskLinks(tasks) : "the base");
