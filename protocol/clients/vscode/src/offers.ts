// Sorts the actions that the server offers among rows and commands.

import type { Action, Status, Suggestion, TaskStatus } from "laneway-client";

/** Each of these commands takes a row's action that has one of its methods. `actions` reaches all the others too. */
export const METHODS = {
  pause: ["run/pause"],
  resume: ["run/resume"],
  stop: ["run/stop"],
  integrate: ["run/integrate"],
  answer: ["task/answer"],
  approve: ["task/approve", "suggestion/approve"],
  decline: ["suggestion/decline"],
  steer: ["task/steer"],
  retry: ["task/retry"],
  skip: ["task/skip"],
};

export type Command = keyof typeof METHODS | "actions" | "runTask" | "log" | "diff";

/** What an action was shown with. */
export interface Subject {
  status?: Status | undefined;
  task?: TaskStatus;
  suggestion?: Suggestion;
}

export function offersOf({ status, task, suggestion }: Subject): Action[] {
  return task?.actions ?? status?.actions.filter(({ params }) => params.suggestion === suggestion?.id) ?? [];
}

export function commandsFor(subject: Subject): Command[] {
  const offers = offersOf(subject);
  if (offers.length === 0) return [];
  const named = Object.entries(METHODS).filter(([, methods]) => offers.some(({ method }) => methods.includes(method)));
  return [...named.map(([command]) => command as Command), "actions"];
}

export function isForRun({ params }: Action): boolean {
  return params.task === undefined && params.suggestion === undefined;
}

/** It goes on with the run, and changes nothing else. */
export function isPlainResume({ method, params }: Action): boolean {
  return method === "run/resume" && Object.keys(params).every((name) => name === "run");
}

/** Spells out the amounts, which a label leaves unsaid: `budget: {usd: 2}` becomes `budget.usd = 2`. */
export function newLimits({ method, params }: Action): string {
  const spell = (members: object, prefix: string): string[] =>
    Object.entries(members).flatMap(([name, value]: [string, unknown]) => {
      if (name === "run" || typeof value === "boolean") return [];
      if (typeof value === "object") return spell({ ...value }, `${prefix}${name}.`);
      return `${prefix}${name} = ${JSON.stringify(value)}`;
    });
  return method === "run/resume" ? spell(params, "").join(", ") : "";
}
