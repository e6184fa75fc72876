// How each state looks.

import type { RunState, TaskState, TaskStatus } from "laneway-client";
import { ThemeColor, ThemeIcon } from "vscode";

interface Look {
  icon: string;
  colour?: "blue" | "green" | "yellow" | "red";
}

const TASKS: Record<TaskState, Look> = {
  pending: { icon: "circle-large-outline" },
  approval: { icon: "shield", colour: "yellow" },
  running: { icon: "loading~spin", colour: "blue" },
  asking: { icon: "question", colour: "yellow" },
  reviewing: { icon: "eye", colour: "blue" },
  queued: { icon: "git-merge", colour: "blue" },
  conflicted: { icon: "git-compare", colour: "yellow" },
  waiting: { icon: "watch", colour: "yellow" },
  interrupted: { icon: "debug-disconnect", colour: "yellow" },
  landed: { icon: "pass", colour: "green" },
  failed: { icon: "error", colour: "red" },
  blocked: { icon: "circle-slash" },
  skipped: { icon: "debug-step-over" },
};

const RUNS: Record<RunState, Look> = {
  running: { icon: "sync~spin", colour: "blue" },
  paused: { icon: "debug-pause", colour: "yellow" },
  stopped: { icon: "debug-stop" },
  interrupted: { icon: "debug-disconnect", colour: "yellow" },
  completed: { icon: "pass", colour: "green" },
  failed: { icon: "error", colour: "red" },
};

/** A newer server may know more states. */
function lookUp(looks: Partial<Record<string, Look>>, state: string): Look {
  return looks[state] ?? { icon: "circle-large-outline" };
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

export function needsPerson({ actions }: TaskStatus): boolean {
  return actions.some(({ method }) => method === "task/answer" || method === "task/approve");
}
