// What the user can do, and when it is offered. The server has the last word on each.

/** @import { Outline, Status, Suggestion, TaskState, TaskStatus } from "protocol" */
/** @import { View } from "./dom.js" */

import { call } from "./connection.js";
import { h } from "./dom.js";
import { count, short } from "./format.js";
import { href } from "./route.js";
import { changeList, work } from "./suggestion.js";

/**
 * @typedef {object} Action
 * @property {string} id
 * @property {string} label
 * @property {"primary" | "danger"} [weight]
 * @property {Prompt} [prompt] With none, it takes effect at once.
 * @property {(text: string) => Promise<string>} perform Gives the words that confirm it.
 */
/** @typedef {{ title: string, about: string, details?: View, field?: { label: string, required: boolean } }} Prompt */

/**
 * @param {Status} status
 * @returns {Action[]}
 */
export function runActions({ run, state, pid, tasks, verified, integrated, baseBranch }) {
  const amount = (/** @type {TaskState} */ wanted) => tasks.filter((task) => task.state === wanted).length;
  const into = baseBranch ?? "HEAD";
  const isResumable = state === "paused" || state === "stopped" || state === "interrupted";
  return offered(run, [
    state === "running" && {
      label: "Pause",
      perform: () => call("run/pause", { run }).then(() => "Paused. Running work will finish first."),
    },
    isResumable && {
      label: "Resume",
      weight: "primary",
      perform: () => call("run/resume", { run }).then(() => "Resumed."),
    },
    state === "failed" && {
      label: "Retry failed",
      prompt: { title: "Retry every failed task?", about: "Each gets a fresh set of attempts, and the run goes on." },
      perform: () => call("run/resume", { run, retryFailed: true }).then(() => "Resumed."),
    },
    (state === "running" || state === "interrupted" || Boolean(pid)) && {
      label: "Stop",
      weight: "danger",
      prompt: { title: "Stop this run?", about: "Agents and checks end now. Their work is saved, and you can resume." },
      perform: () => call("run/stop", { run }).then(() => "Stopped."),
    },
    !pid &&
      !integrated &&
      amount("landed") > 0 && {
        label: "Integrate",
        weight: isResumable ? undefined : "primary",
        prompt: {
          title: `Integrate into ${into}?`,
          about: `This brings ${count(amount("landed"), "landed task")} into \`${into}\`${
            verified ? ", if the checks pass." : ". The run is unverified: no check has judged its work."
          }`,
        },
        async perform() {
          const { commit, notes = [] } = await call("run/integrate", { run, unverified: !verified });
          return [`Integrated into \`${into}\` as \`${short(commit)}\`.`, ...notes].join("\n");
        },
      },
  ]);
}

/**
 * @param {string} run
 * @param {TaskStatus} status
 * @returns {Action[]}
 */
export function taskActions(run, { id: task, state, question, proposal, reason, checks = [] }) {
  const is = (/** @type {TaskState[]} */ ...states) => states.includes(state);
  return offered(`${run} ${task}`, [
    is("asking") && {
      label: "Answer",
      weight: "primary",
      prompt: { title: `Answer ${task}`, about: question ?? "", field: { label: "Your answer", required: true } },
      perform: (text) => call("task/answer", { run, task, text }).then(confirming(`Answered \`${task}\`.`)),
    },
    is("approval") && {
      label: "Approve",
      weight: "primary",
      prompt: {
        title: `Approve ${task}?`,
        about: proposal?.title ?? "",
        details: h("div.changes", {}, h("div", {}, proposal && work(proposal))),
      },
      perform: () => call("task/approve", { run, task }).then(confirming(`Approved \`${task}\`.`)),
    },
    is("failed", "skipped", "waiting") && {
      label: "Retry",
      weight: is("failed") ? "primary" : undefined,
      prompt: {
        title: `Retry ${task}`,
        about: "The task gets a fresh set of attempts, starting from its saved work.",
        field: { label: "Note for the agent (optional)", required: false },
      },
      perform: (note) =>
        call("task/retry", { run, task, note: note || undefined }).then(confirming(`Put \`${task}\` back to work.`)),
    },
    is("running", "pending", "interrupted", "blocked") && {
      label: "Steer",
      prompt: {
        title: `Steer ${task}`,
        about: "An agent at work gets the message now. One that has yet to start gets it in its prompt.",
        field: { label: "Message", required: true },
      },
      perform: (text) => call("task/steer", { run, task, text }).then(() => `Sent to \`${task}\`.`),
    },
    is("failed") &&
      !checks.some(({ outcome }) => outcome === "failed") && {
        label: "Accept",
        prompt: {
          title: `Accept ${task}`,
          about: `This overrides a review or scope verdict. Checks still apply.\n\nIt failed because ${reason ?? ""}`,
          field: { label: "Reason, for the record", required: true },
        },
        perform: (reason) => call("task/accept", { run, task, reason }).then(confirming(`Accepted \`${task}\`.`)),
      },
    !is("landed", "skipped") && {
      label: "Skip",
      weight: "danger",
      prompt: { title: `Skip ${task}?`, about: "It is dropped from the run, and its dependents go on without it." },
      perform: () => call("task/skip", { run, task }).then(confirming(`Skipped \`${task}\`.`)),
    },
  ]);
}

/**
 * @param {string} run
 * @param {Suggestion} suggested
 */
export function suggestionActions(run, suggested) {
  const { id: suggestion, reason } = suggested;
  return offered(`${run} #${suggestion}`, [
    {
      label: "Approve",
      weight: "primary",
      prompt: { title: "Change the plan?", about: reason, details: changeList(suggested, { withPrompts: true }) },
      perform: () => call("suggestion/approve", { run, suggestion }).then(confirming("Changed the plan.")),
    },
    { label: "Decline", perform: () => call("suggestion/decline", { run, suggestion }).then(confirming("Declined.")) },
  ]);
}

/** @param {Outline} outline */
export function planActions({ order }) {
  return offered("plan", [
    order.length > 0 && {
      label: `Start ${count(order.length, "task")}`,
      weight: "primary",
      async perform() {
        const { run } = await call("run/start", {});
        if (run) location.hash = href({ run });
        return run ? "Started." : "No task is open.";
      },
    },
  ]);
}

/**
 * @param {string} subject
 * @param {(Omit<Action, "id"> | false)[]} actions
 * @returns {Action[]}
 */
const offered = (subject, actions) =>
  actions.filter((action) => action !== false).map((action) => ({ ...action, id: `${subject} ${action.label}` }));

/** @type {(words: string) => (status: Status) => string} */
const confirming =
  (words) =>
  ({ state }) =>
    state === "running" || state === "completed" ? words : `${words} Resume the run to go on.`;
