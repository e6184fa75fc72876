// Numbers, times and text as the page words them.

/** @import { TaskStatus, Usage } from "protocol" */

const MOST_COLUMNS = 2000;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * @param {number} amount
 * @param {string} noun
 */
export const count = (amount, noun) => `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} line */
export const clipped = (line) => (line.length > MOST_COLUMNS ? `${line.slice(0, MOST_COLUMNS)}…` : line);

/** @type {(json: string) => unknown} */
export const parseJson = JSON.parse;

/** @param {string} commit */
export const short = (commit) => commit.slice(0, 7);

/** @param {string} time */
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });

/** @param {string} time */
export const date = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** @param {number} ms */
export function duration(ms) {
  if (ms < 9950) return `${Number((ms / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const [h, m, s] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return (h ? [`${h}h`, m && `${m}m`] : [m && `${m}m`, s && `${s}s`]).filter(Boolean).join(" ");
}

/** @param {Usage | null | undefined} usage */
export const tokens = (usage) => (usage ? compact.format(usage.inputTokens + usage.outputTokens) : undefined);

/**
 * What these tasks are known to have cost, with a plus where some of their work has no price.
 * @param {Pick<TaskStatus, "usage">[]} tasks
 */
export function cost(tasks) {
  const costs = tasks.flatMap(({ usage }) => (usage ? [usage.costUsd] : []));
  const known = costs.filter((usd) => typeof usd === "number");
  if (known.length === 0) return undefined;
  return `$${known.reduce((sum, usd) => sum + usd).toFixed(2)}${known.length < costs.length ? "+" : ""}`;
}
