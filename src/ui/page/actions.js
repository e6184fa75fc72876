// Turns the actions that the server offers into buttons. The page adds only their dialogs and the words on the result.

/** @import { Action as Offer, Methods, Outline, Status, Suggestion, TaskStatus } from "protocol" */
/** @import { View } from "./dom.js" */

import { call, callOffer } from "./connection.js";
import { h } from "./dom.js";
import { capitalised, count, short } from "./format.js";
import { go, href } from "./route.js";
import { changeList, work } from "./suggestion.js";

/**
 * @typedef {object} Action
 * @property {string} id
 * @property {string} label
 * @property {"primary" | "danger"} [weight]
 * @property {Prompt} [prompt] With none, it takes effect at once.
 * @property {boolean} [toastStays] Its result has words to copy, so they stay until they are dismissed.
 * @property {(text: string) => Promise<string>} perform Gives the words that confirm it.
 */
/** @typedef {{ title: string, about: string, details?: View, field?: { label: string, required: boolean } }} Prompt */
/** @typedef {{ status?: Status, task?: TaskStatus, suggestion?: Suggestion }} Subject What an offer was shown with. */

const DESTRUCTIVE = new Set(["run/stop", "task/skip", "task/revert"]);
const ONLY_SHOWING = new Set(["task/log", "task/checkout"]);

/** @param {Offer} offer */
const isForRun = ({ params }) => params.task === undefined && params.suggestion === undefined;

/** @param {Status} status */
export const runActions = (status) => toActions(status.actions.filter(isForRun), { status });

/** @param {TaskStatus} task */
export const taskActions = (task) => toActions(task.actions, { task });

/**
 * A card has room for one button, and links to the task for reading.
 * @param {TaskStatus} task
 */
export const cardActions = (task) =>
  toActions(task.actions.filter(({ method }) => !ONLY_SHOWING.has(method)).slice(0, 1), { task });

/**
 * @param {Status} status
 * @param {Suggestion} suggestion
 */
export function suggestionActions({ actions }, suggestion) {
  const offers = actions.filter(({ params }) => params.suggestion === suggestion.id);
  return toActions(offers, { suggestion });
}

/**
 * Decisions on tasks and suggestions are left out, since they belong beside the text that is decided on.
 * @param {Offer[]} offers
 */
export function refusalActions(offers) {
  const selfContained = offers.filter((offer) => isForRun(offer) || ONLY_SHOWING.has(offer.method));
  return toActions(selfContained, {});
}

/**
 * @param {Offer[]} offers The most useful comes first.
 * @param {Subject} subject
 * @returns {Action[]}
 */
function toActions(offers, subject) {
  return offers.map((offer, at) => ({
    id: `${offer.method} ${JSON.stringify(offer.params)}`,
    label: offer.label,
    weight: DESTRUCTIVE.has(offer.method) ? "danger" : at === 0 ? "primary" : undefined,
    prompt: promptFor(offer, subject),
    toastStays: offer.method === "task/checkout",
    perform: (text) => perform(offer, text),
  }));
}

/**
 * @param {Offer} offer
 * @param {Subject} subject
 * @returns {Prompt | undefined}
 */
function promptFor(offer, subject) {
  const { label, input } = offer;
  const explained = explanation(offer, subject);
  if (!explained && !input) return undefined;
  const field = input
    ? { label: capitalised(input.name) + (input.required ? "" : " (optional)"), required: input.required }
    : undefined;
  return { title: subject.task ? `${label}: ${subject.task.id}` : label, about: "", ...explained, field };
}

/**
 * Gives what a person should read before the action is taken. An action that has such words asks first.
 * @param {Offer} offer
 * @param {Subject} subject
 * @returns {Pick<Prompt, "about" | "details"> | undefined}
 */
function explanation({ method, params }, { status, task, suggestion }) {
  switch (method) {
    case "run/start":
      return { about: "A new run does these tasks from the beginning, as the plan now has them." };
    case "run/stop":
      return { about: "Agents and checks end now. Their work is saved, and you can go on later." };
    case "run/resume": {
      const limits = newLimits(params);
      if (limits.length > 0) return { about: `The run goes on with ${limits.join(", ")}.` };
      return params.retryFailed ? { about: "Every failed task gets a fresh set of attempts." } : undefined;
    }
    case "run/integrate": {
      const into = status?.baseBranch ? `\`${status.baseBranch}\`` : "your branch";
      const terms = params.unverified ? ". The run is unverified: no check has judged it." : ", if the checks pass.";
      return { about: `This brings the work that landed into ${into}${terms}` };
    }
    case "suggestion/approve":
      return suggestion && { about: suggestion.reason, details: changeList(suggestion, { withPrompts: true }) };
    case "task/answer":
      return { about: task?.question ?? "" };
    case "task/approve":
      return {
        about: task?.proposal?.title ?? "",
        details: h("div.changes", {}, h("div", {}, task?.proposal && work(task.proposal))),
      };
    case "task/accept":
      return {
        about: `This overrides the verdict on its work. Checks still apply.\n\n${capitalised(task?.reason ?? "")}`,
      };
    case "task/retry":
      return { about: "The task gets a fresh set of attempts, starting from its saved work." };
    case "task/steer":
      return { about: "An agent at work gets the message now. One that has yet to start gets it in its prompt." };
    case "task/skip":
      return { about: "It is dropped from the run, and its dependents go on without it." };
    case "task/revert":
      return { about: "Its work and that of its dependents is taken out of the run, and they are opened again." };
    default:
      return undefined;
  }
}

/**
 * Spells out the amounts, which a label leaves unsaid: `budget: {usd: 2}` becomes `budget.usd = 2`.
 * @param {Offer["params"]} params
 * @returns {string[]}
 */
function newLimits(params, prefix = "") {
  return Object.entries(params).flatMap(([name, value]) => {
    if (name === "run" || typeof value === "boolean") return [];
    if (typeof value === "object") return newLimits({ ...value }, `${prefix}${name}.`);
    return `\`${prefix}${name} = ${JSON.stringify(value)}\``;
  });
}

/**
 * @param {Offer} offer
 * @param {string} text
 * @returns {Promise<string>}
 */
async function perform(offer, text) {
  if (offer.method === "task/log") {
    // The log's tab makes this request itself, and keeps the result fresh.
    const { run, task } = /** @type {Methods["task/log"]["params"]} */ (offer.params);
    go({ page: undefined, run: run ?? undefined, task, tab: "log" });
    return "";
  }
  const { method, result } = await callOffer(offer, text);
  if (method === "run/start") return showStarted(result);
  if (method === "run/integrate") {
    return [`Integrated into \`${result.into}\` as \`${short(result.commit)}\`.`, ...(result.notes ?? [])].join("\n");
  }
  if (method === "task/checkout") {
    const conflicts = result.conflicts.map((path) => `\`${path}\` has conflict markers.`);
    return [`The work of \`${result.task}\` is in \`${result.path}\`.`, ...conflicts].join("\n");
  }
  const { task } = offer.params;
  const done = typeof task === "string" ? `${offer.label}: done for \`${task}\`.` : `${offer.label}: done.`;
  const { actions = [] } = /** @type {Partial<Status>} */ (result);
  const isWaiting = !isForRun(offer) && actions.some(({ method }) => method === "run/resume");
  return isWaiting ? `${done} The run waits for you to go on.` : done;
}

/** @param {Outline} outline */
function showStarted({ run }) {
  if (run) location.hash = href({ run });
  return run ? "Started." : "No task is open.";
}

/**
 * @param {Outline} outline
 * @returns {Action[]}
 */
export function planActions({ order }) {
  if (order.length === 0) return [];
  const label = `Start ${count(order.length, "task")}`;
  return [{ id: "plan", label, weight: "primary", perform: () => call("run/start", {}).then(showStarted) }];
}
