// A task's log, which follows its end unless the user has scrolled away from it.

import { h, memo } from "./dom.js";
import { clipped, count } from "./format.js";
import { empty, prose } from "./parts.js";

const MOST_LINES = 2000;
const HEADING = "== ";

/** @type {WeakSet<Element>} */
const scrolledBack = new WeakSet();

export const logView = memo(
  /** @type {(task: string, log: string, checkOutput?: string[]) => import("./dom.js").View} */
  (task, log, checkOutput) => {
    const lines = log.trim() ? log.trimEnd().split("\n") : [];
    if (checkOutput) lines.push(`${HEADING}checks`, ...checkOutput);
    if (lines.length === 0) return empty("Nothing yet", "Output appears here as the agent and the checks write it.");
    const cut = Math.max(0, lines.length - MOST_LINES);
    return h(
      "div.log",
      { key: `log ${task}`, role: "group", "aria-label": "Log", tabindex: 0, painted: follow, on: { scroll } },
      cut > 0 && h("p.cut", {}, prose(`${count(cut, "earlier line")} left out. \`laneway logs ${task}\` prints all.`)),
      lines.slice(cut).map((line, at) => logLine(line, cut + at)),
    );
  },
);

/**
 * @param {string} line
 * @param {number} key
 */
function logLine(line, key) {
  const text = clipped(line);
  if (text.startsWith(HEADING)) return h("div.heading", { key }, text.slice(HEADING.length));
  return h(text.startsWith("> ") ? "div.tool" : "div", { key }, text);
}

/** @param {Element} log */
function follow(log) {
  if (!scrolledBack.has(log)) log.scrollTop = log.scrollHeight;
}

/** @param {Event} event */
function scroll({ target }) {
  const log = /** @type {Element} */ (target);
  if (log.scrollHeight - log.scrollTop - log.clientHeight > 8) scrolledBack.add(log);
  else scrolledBack.delete(log);
}
