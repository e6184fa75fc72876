// The merge queue, whose front is next to the branch that it lands on.

/** @import { QueueStage, Status } from "protocol" */
/** @import { Look } from "./states.js" */

import { h } from "./dom.js";
import { short } from "./format.js";
import { icon } from "./icons.js";
import { panel, taskLinks } from "./parts.js";
import { stateLabel } from "./states.js";

/** @type {Record<QueueStage, Look>} */
const STAGES = {
  waiting: { label: "Waiting", icon: "clock", tone: "grey" },
  merging: { label: "Merging", icon: "merge", tone: "teal" },
  checking: { label: "Checking", icon: "spinner", tone: "teal" },
  passed: { label: "Passed", icon: "check", tone: "green" },
  failed: { label: "Failed", icon: "cross", tone: "red" },
  landing: { label: "Landing", icon: "merge", tone: "green" },
};

/** @param {Status} status */
export function queuePanel({ queue, tip, branch }) {
  const batches = queue.map(({ tasks, stage, repo }) =>
    h(
      "li",
      { key: tasks[0], "data-tone": STAGES[stage].tone },
      stateLabel(STAGES[stage]),
      repo && h("span.muted", {}, `in ${repo}`),
      taskLinks(tasks),
    ),
  );
  const target = h("span.tip", { title: `The tip of ${branch}` }, icon("branch"), h("code", {}, short(tip)));
  const line = batches.length ? h("ol", {}, batches) : h("p.muted", {}, "Nothing is waiting to land.");
  return panel("queue", "Merge queue", [], h("div.line", {}, target, line));
}
