// Small pieces that several views use.

/** @import { Child, Props } from "./dom.js" */
/** @import { Icon } from "./icons.js" */

import { Refusal } from "./connection.js";
import { h } from "./dom.js";
import { capitalised } from "./format.js";
import { icon } from "./icons.js";
import { go } from "./route.js";

const NAMED_TASKS = 4;

/**
 * Sets what stands between backticks as code.
 * @param {string} text
 */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((piece, at) => (at % 2 ? h("code", {}, piece) : piece));

/**
 * @param {Icon} name
 * @param {string} label
 * @param {() => void} click
 */
export const iconButton = (name, label, click) =>
  h("button.icon-button", { "aria-label": label, title: label, on: { click } }, icon(name));

/**
 * @param {string} task
 * @param {Props} [props]
 */
export const taskLink = (task, props) => h("button.task-link", { ...props, on: { click: () => go({ task }) } }, task);

/**
 * Links the first few, and counts the rest.
 * @param {string[]} tasks
 */
export function taskLinks(tasks) {
  const unnamed = tasks.slice(NAMED_TASKS);
  const rest = unnamed.length > 0 && h("span.muted", { title: unnamed.join(", ") }, `+${unnamed.length}`);
  return [...tasks.slice(0, NAMED_TASKS).map((task) => taskLink(task)), rest];
}

/**
 * @param {string} name
 * @param {string} title
 * @param {Child[]} tools
 * @param {Child[]} body
 */
export const panel = (name, title, tools, ...body) =>
  h(`section.panel.${name}`, { key: name, "aria-label": title }, h("header", {}, h("h2", {}, title), tools), body);

/**
 * @param {string} label
 * @param {Record<string, string>} options The words for each value.
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function switcher(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, words]) =>
    h("button", { "aria-pressed": String(value === chosen), on: { click: () => choose(value) } }, words),
  );
  return h("div.switcher", { role: "group", "aria-label": label }, buttons);
}

/**
 * Leaves out those with no value.
 * @param {string} name
 * @param {Record<string, Child | Child[]>} values
 */
export function facts(name, values) {
  const known = Object.entries(values).filter(([, value]) => [value].flat().some(Boolean));
  const pairs = known.map(([term, value]) => h("div", { key: term }, h("dt", {}, term), h("dd", {}, value)));
  return h(`dl.${name}`, {}, pairs);
}

/**
 * @param {string} title
 * @param {string} [advice]
 */
export const empty = (title, advice) => h("div.empty", {}, h("strong", {}, title), advice && h("p", {}, prose(advice)));

/**
 * @param {"red" | "amber"} tone
 * @param {string} text
 * @param {string | null} [hint]
 */
export const note = (tone, text, hint) =>
  h(
    "div.note",
    { "data-tone": tone },
    icon("warning"),
    h("div", {}, h("p", {}, prose(text)), hint && h("p.muted", {}, prose(capitalised(hint)))),
  );

/** @param {Error} error */
export const problem = (error) => note("red", error.message, error instanceof Refusal ? error.hint : undefined);

/**
 * @template Value
 * @param {Value | Error | undefined} fetched
 * @param {(value: Value) => Child} view
 */
export function whenRead(fetched, view) {
  if (fetched === undefined) return h("div.empty.loading", { key: "loading" }, "Loading…");
  return fetched instanceof Error ? h("div.empty", { key: "refused" }, problem(fetched)) : view(fetched);
}
