// What the run cannot settle without a person.

/** @import { Status, Suggestion, TaskStatus } from "protocol" */

import { cardActions, suggestionActions } from "./actions.js";
import { h } from "./dom.js";
import { capitalised } from "./format.js";
import { panel, prose, taskLink } from "./parts.js";
import { actionButtons } from "./prompt.js";
import { stateLabel, TASK_LOOKS } from "./states.js";
import { changeList } from "./suggestion.js";

const MOST_CARDS = 50;

/** @param {Status} status */
const stuckTasks = ({ tasks }) =>
  ["asking", "approval", "failed"].flatMap((state) => tasks.filter((task) => task.state === state));

/** @param {Status} status */
export const decisions = (status) => stuckTasks(status).length + (status.suggestions?.length ?? 0);

/** @param {Status} status */
export function attentionPanel(status) {
  const { suggestions = [] } = status;
  const [tasks, amount] = [stuckTasks(status), decisions(status)];
  const cards = h(
    "ul",
    {},
    suggestions.map((suggestion) => suggestionCard(status, suggestion)),
    tasks.slice(0, MOST_CARDS).map(taskCard),
    tasks.length > MOST_CARDS &&
      h("li.muted", {}, `And ${tasks.length - MOST_CARDS} more. Filter the tasks by state to see them.`),
  );
  return amount > 0 && panel("attention", "Needs you", [h("span.badge", {}, String(amount))], cards);
}

/** @param {TaskStatus} task */
function taskCard(task) {
  return h(
    "li",
    { key: `task ${task.id}` },
    h("div.subject", {}, stateLabel(TASK_LOOKS[task.state]), taskLink(task.id)),
    actionButtons(cardActions(task)),
    h("p.brief", {}, prose(task.question ?? capitalised(task.reason ?? task.title))),
  );
}

/**
 * @param {Status} status
 * @param {Suggestion} suggestion
 */
function suggestionCard(status, suggestion) {
  return h(
    "li",
    { key: `suggestion ${suggestion.id}` },
    h("div.subject", {}, stateLabel({ label: "Suggestion", icon: "spark", tone: "violet" })),
    actionButtons(suggestionActions(status, suggestion)),
    h("p", {}, prose(suggestion.reason)),
    changeList(suggestion, { withPrompts: false }),
  );
}
