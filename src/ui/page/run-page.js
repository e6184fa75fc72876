/** @import { Status, Timeline } from "protocol" */

import { runActions } from "./actions.js";
import { activityPanel } from "./activity.js";
import { attentionPanel } from "./attention.js";
import { board, progress } from "./board.js";
import { adviserDetail, runDetail } from "./detail.js";
import { h } from "./dom.js";
import { capitalised, cost, count, duration, tokens } from "./format.js";
import { icon } from "./icons.js";
import { facts, note, prose } from "./parts.js";
import { actionButtons } from "./prompt.js";
import { queuePanel } from "./queue.js";
import { RUN_LOOKS, statePill } from "./states.js";
import { currentAdviser, store } from "./store.js";
import { timelinePanel } from "./timeline.js";
import { workersPanel } from "./workers.js";

/** @param {Status} status */
export function runPage(status) {
  const { timeline, route, activity, wideSide } = store;
  const task = status.tasks.find(({ id }) => id === route.task);
  const adviser = currentAdviser();
  const chosen = task ? runDetail(status, task) : adviser && adviserDetail(adviser);
  const elapsedMs = timeline ? elapsed(status, timeline) : 0;
  return h(
    "main.workspace",
    { key: status.run, "data-wide": Boolean(chosen && wideSide) },
    heading(status, elapsedMs),
    h(
      "div.stage",
      {},
      board(status.tasks, timeline?.criticalPath ?? []),
      workersPanel(status),
      queuePanel(status),
      timeline && timelinePanel(timeline, elapsedMs),
    ),
    h("div.side", {}, attentionPanel(status), chosen ?? activityPanel(activity)),
  );
}

/**
 * Counts whole seconds, so that the timeline is seldom drawn again for the clock alone.
 * @param {Status} status
 * @param {Timeline} timeline
 */
function elapsed({ pid }, { started, ended }) {
  const ms = (pid && store.link === "open" ? Date.now() : Date.parse(ended)) - Date.parse(started);
  return Math.max(0, Math.floor(ms / 1000) * 1000);
}

/**
 * @param {Status} status
 * @param {number} elapsedMs
 */
function heading(status, elapsedMs) {
  const { goal, state, reason, branch, baseBranch, tasks, usage, verified, integrated, warnings = [] } = status;
  const landed = tasks.filter((task) => task.state === "landed").length;
  return h(
    "div.heading",
    {},
    h(
      "div.identity",
      {},
      h("h1", { title: goal }, goal ?? `A run of ${count(tasks.length, "task")}`),
      h(
        "div.standing",
        {},
        statePill(RUN_LOOKS[state]),
        integrated && statePill({ label: "Integrated", icon: "merge", tone: "violet" }),
        !verified && statePill({ label: "Unverified", icon: "warning", tone: "amber" }),
        h("span.branch", {}, icon("branch"), h("span.id", {}, baseBranch ? `${branch} → ${baseBranch}` : branch)),
        status.requests?.map((address) => h("span.branch", {}, icon("merge"), h("span.id", {}, address))),
        reason && h("span.reason", {}, prose(capitalised(reason))),
      ),
    ),
    facts("figures", {
      Landed: [landed.toLocaleString("en"), h("span.muted", {}, ` / ${tasks.length.toLocaleString("en")}`)],
      Elapsed: duration(elapsedMs),
      Tokens: tokens(usage),
      Cost: cost([...tasks, ...(status.advisers ?? [])]),
    }),
    actionButtons(runActions(status)),
    progress(tasks),
    warnings.length > 0 &&
      h(
        "div.warnings",
        {},
        warnings.map((warning) => note("amber", warning)),
      ),
  );
}
