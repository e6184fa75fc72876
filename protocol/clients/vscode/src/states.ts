// How each state looks, and what can be done in it. The server has the last word.

import type { RunSummary, RunState, TaskState, TaskStatus } from "laneway-client";
import { ThemeColor, ThemeIcon } from "vscode";

export type Action =
  | "runTask"
  | "pause"
  | "resume"
  | "stop"
  | "integrate"
  | "answer"
  | "approve"
  | "decline"
  | "steer"
  | "retry"
  | "skip"
  | "log"
  | "diff";

interface Look {
  icon: string;
  colour?: "blue" | "green" | "yellow" | "red";
  actions: Action[];
}

const TASKS: Record<TaskState, Look> = {
  pending: { icon: "circle-large-outline", actions: ["steer", "skip"] },
  approval: { icon: "shield", colour: "yellow", actions: ["approve", "skip"] },
  running: { icon: "loading~spin", colour: "blue", actions: ["steer", "skip"] },
  asking: { icon: "question", colour: "yellow", actions: ["answer", "skip"] },
  reviewing: { icon: "eye", colour: "blue", actions: ["skip"] },
  queued: { icon: "git-merge", colour: "blue", actions: ["skip"] },
  conflicted: { icon: "git-compare", colour: "yellow", actions: ["skip"] },
  waiting: { icon: "watch", colour: "yellow", actions: ["retry", "skip"] },
  interrupted: { icon: "debug-disconnect", colour: "yellow", actions: ["steer", "retry", "skip"] },
  landed: { icon: "pass", colour: "green", actions: [] },
  failed: { icon: "error", colour: "red", actions: ["steer", "retry", "skip"] },
  blocked: { icon: "circle-slash", actions: ["steer", "skip"] },
  skipped: { icon: "debug-step-over", actions: ["retry"] },
};

const RUNS: Record<RunState, Look> = {
  running: { icon: "sync~spin", colour: "blue", actions: ["pause", "stop"] },
  paused: { icon: "debug-pause", colour: "yellow", actions: ["resume", "stop"] },
  stopped: { icon: "debug-stop", actions: ["resume"] },
  interrupted: { icon: "debug-disconnect", colour: "yellow", actions: ["resume", "stop"] },
  completed: { icon: "pass", colour: "green", actions: [] },
  failed: { icon: "error", colour: "red", actions: [] },
};

/** A newer server may know more states. */
function lookUp(looks: Partial<Record<string, Look>>, state: string): Look {
  return looks[state] ?? { icon: "circle-large-outline", actions: [] };
}

function iconOf({ icon, colour }: Look): ThemeIcon {
  return new ThemeIcon(icon, colour && new ThemeColor(`charts.${colour}`));
}

export function taskIcon(state: TaskState): ThemeIcon {
  return iconOf(lookUp(TASKS, state));
}

export function runIcon(state: RunState): ThemeIcon {
  return iconOf(lookUp(RUNS, state));
}

export function taskActions({ state, commit, work }: TaskStatus): Action[] {
  return [...lookUp(TASKS, state).actions, "log", ...((commit ?? work) ? (["diff"] as const) : [])];
}

export function runActions({ state, landed, integrated }: RunSummary): Action[] {
  const canIntegrate = state !== "running" && landed > 0 && !integrated;
  return [...lookUp(RUNS, state).actions, ...(canIntegrate ? (["integrate"] as const) : [])];
}

export function needsPerson({ state }: TaskStatus): boolean {
  return lookUp(TASKS, state).actions.some((action) => action === "answer" || action === "approve");
}
