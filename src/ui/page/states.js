// How each state looks. A state has a word and a shape, so that colour is never the only sign.

/** @import { RunState, TaskState, TaskStatus } from "protocol" */
/** @typedef {{ label: string, icon: import("./icons.js").Icon, tone: string }} Look */
/** @typedef {Pick<TaskStatus, "id" | "title" | "state" | "needs"> & Partial<TaskStatus>} Task */

import { h } from "./dom.js";
import { icon } from "./icons.js";

/**
 * In the order of the progress bar.
 * @type {Record<TaskState, Look>}
 */
export const TASK_LOOKS = {
  landed: { label: "Landed", icon: "check", tone: "green" },
  skipped: { label: "Skipped", icon: "skip", tone: "grey" },
  queued: { label: "Queued", icon: "merge", tone: "teal" },
  reviewing: { label: "In review", icon: "eye", tone: "violet" },
  running: { label: "Running", icon: "spinner", tone: "blue" },
  conflicted: { label: "Conflicted", icon: "warning", tone: "amber" },
  waiting: { label: "Waiting", icon: "clock", tone: "amber" },
  interrupted: { label: "Interrupted", icon: "pause", tone: "amber" },
  asking: { label: "Asking", icon: "question", tone: "amber" },
  approval: { label: "To approve", icon: "lock", tone: "amber" },
  failed: { label: "Failed", icon: "cross", tone: "red" },
  blocked: { label: "Blocked", icon: "barred", tone: "grey" },
  pending: { label: "Pending", icon: "ring", tone: "grey" },
};

/** @type {Record<RunState, Look>} */
export const RUN_LOOKS = {
  running: TASK_LOOKS.running,
  paused: { label: "Paused", icon: "pause", tone: "amber" },
  stopped: { label: "Stopped", icon: "stop", tone: "grey" },
  interrupted: { label: "Interrupted", icon: "warning", tone: "amber" },
  completed: { label: "Completed", icon: "check", tone: "green" },
  failed: TASK_LOOKS.failed,
};

/** @param {Look} look */
export const stateLabel = (look) => h("span.state", { "data-tone": look.tone }, icon(look.icon), look.label);

/** @param {Look} look */
export const statePill = (look) => h("span.state.pill", { "data-tone": look.tone }, icon(look.icon), look.label);

/**
 * @param {Task} task
 * @param {string} search
 * @param {string | undefined} onlyState
 */
export const matches = ({ id, title, state }, search, onlyState) =>
  state === (onlyState ?? state) && `${id} ${title}`.toLowerCase().includes(search.trim().toLowerCase());
