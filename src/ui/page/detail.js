// One task: how it stands, its log and its diff.

/** @import { Adviser, CheckOutcome, CheckStatus, Finding, Status, TaskStatus } from "protocol" */
/** @import { Child } from "./dom.js" */
/** @import { Look, Task } from "./states.js" */

import { taskActions } from "./actions.js";
import { diffView } from "./diff.js";
import { focus, h } from "./dom.js";
import { capitalised, cost, short, tokens } from "./format.js";
import { logView } from "./log.js";
import { facts, iconButton, note, prose, switcher, taskLink, whenRead } from "./parts.js";
import { actionButtons } from "./prompt.js";
import { go } from "./route.js";
import { stateLabel, statePill, TASK_LOOKS } from "./states.js";
import { currentTab, store, update } from "./store.js";

/** @type {Record<CheckOutcome, Look>} */
const OUTCOMES = {
  passed: { label: "Passed", icon: "check", tone: "green" },
  cached: { label: "Passed earlier", icon: "check", tone: "green" },
  flaky: { label: "Flaky", icon: "warning", tone: "amber" },
  known: { label: "Known failures", icon: "warning", tone: "amber" },
  skipped: TASK_LOOKS.skipped,
  failed: TASK_LOOKS.failed,
};

/**
 * @param {Status} status
 * @param {TaskStatus} task
 */
export function runDetail({ tasks }, task) {
  const tab = currentTab();
  const tabs = switcher("Show", { summary: "Summary", log: "Log", diff: "Diff" }, tab, (tab) => go({ tab }));
  const body = () => {
    if (tab === "log") return whenRead(store.log, (log) => logView(task.id, log, store.checkOutput.get(task.id)));
    return tab === "diff" ? whenRead(store.diff, diffView) : summary(task, tasks);
  };
  const tools = h("div.tools", {}, tabs, actionButtons(taskActions(task)));
  return detail(task, TASK_LOOKS[task.state], tools, body());
}

/** @param {Adviser} adviser */
export function adviserDetail({ id, done, findings = [] }) {
  const look = done ? { ...TASK_LOOKS.landed, label: "Done" } : { ...TASK_LOOKS.pending, label: "Unfinished" };
  return detail(
    { id, title: "A planner or a judge" },
    look,
    findings.length > 0 && h("div.summary", {}, h("ul.findings", {}, findings.map(finding))),
    whenRead(store.log, (log) => logView(id, log, store.checkOutput.get(id))),
  );
}

/**
 * @param {Task[]} tasks
 * @param {Task} task
 */
export const planDetail = (tasks, task) => detail(task, TASK_LOOKS[task.state], summary(task, tasks));

export function closeDetail() {
  if (document.activeElement?.closest(".detail")) focus(".board [aria-current]");
  go({ task: undefined });
}

/**
 * @param {Pick<Task, "id" | "title">} task
 * @param {Look} look
 * @param {Child[]} content
 */
function detail({ id, title }, look, ...content) {
  const header = h(
    "header",
    {},
    statePill(look),
    h("span.id", {}, id),
    h("span.spacer"),
    iconButton("widen", store.wideSide ? "Narrow the panel" : "Widen the panel", () =>
      update({ wideSide: !store.wideSide }),
    ),
    iconButton("close", "Close the task", closeDetail),
  );
  const props = { key: "detail", "aria-label": `Task ${id}`, tabindex: -1 };
  return h("section.panel.detail", props, header, h("h2", { title }, title), content);
}

/**
 * @param {Task} task
 * @param {Task[]} tasks
 */
function summary(task, tasks) {
  const { id, state, question, reason, message, source, commit, checks = [], findings = [], warnings = [] } = task;
  const links = (/** @type {Task[]} */ related) => related.map(({ id }) => taskLink(id));
  return h(
    "div.summary",
    { key: `summary ${id}`, role: "group", "aria-label": "Summary", tabindex: 0 },
    reason && note(state === "failed" ? "red" : "amber", capitalised(reason)),
    warnings.map((warning) => note("amber", warning)),
    section("Question", question && h("blockquote", {}, prose(question))),
    section("Review findings", findings.length > 0 && h("ul.findings", {}, findings.map(finding))),
    section("Checks", checks.length > 0 && h("ul.checks", {}, checks.map(check))),
    facts("facts", {
      Repository: task.repo,
      Agent: task.agent,
      Worker: task.worker,
      Attempts: task.attempts ? String(task.attempts) : undefined,
      Cost: cost([task]),
      Tokens: tokens(task.usage),
      Commit: commit && h("code", {}, short(commit)),
      Needs: links(tasks.filter((other) => task.needs.includes(other.id))),
      "Needed by": links(tasks.filter((other) => other.needs.includes(id))),
      "Replaced by": task.supersededBy?.map((other) => taskLink(other)),
      Source: source && place(source.path, source.line),
    }),
    section("Last message", message && h("blockquote", {}, prose(message))),
  );
}

/** @type {(title: string, content: Child) => Child} */
const section = (title, content) => content && h("div", { key: title }, h("h3", {}, title), content);

/** @type {(path: string, line?: number | null) => Child} */
const place = (path, line) => h("span.id", {}, line ? `${path}:${line}` : path);

/** @param {Finding} finding */
const finding = ({ severity, message, path, line }) =>
  h(
    "li",
    {},
    h("span.pill", { "data-tone": { P0: "red", P1: "red", P2: "amber", P3: "grey" }[severity] }, severity),
    h("div", {}, h("p", {}, prose(message)), path && place(path, line)),
  );

/** @param {CheckStatus} check */
const check = ({ name, outcome, tests = [] }) =>
  h(
    "li",
    {},
    h("span", {}, name),
    stateLabel(OUTCOMES[outcome]),
    tests.map((test) => h("span.id", {}, test)),
  );
