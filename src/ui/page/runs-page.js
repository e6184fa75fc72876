/** @import { RunSummary } from "protocol" */

import { h } from "./dom.js";
import { date } from "./format.js";
import { empty } from "./parts.js";
import { href } from "./route.js";
import { RUN_LOOKS, stateLabel } from "./states.js";

/** @param {RunSummary[]} runs */
export function runsPage(runs) {
  const rows = runs.length ? runs.map(row) : empty("No runs yet", "Start one from the plan, or with `laneway run`.");
  return h("main.sheet", { key: "runs" }, h("h1", {}, "Runs"), h("div.panel.runs", {}, rows));
}

/** @param {RunSummary} summary */
function row({ run, state, started, tasks, landed, verified, integrated }) {
  const shares = [
    landed > 0 && h("span", { "data-tone": "green", style: { "flex-grow": landed } }),
    landed < tasks && h("span", { "data-tone": "grey", style: { "flex-grow": tasks - landed } }),
  ];
  return h(
    "a.row",
    { key: run, href: href({ run }) },
    stateLabel(RUN_LOOKS[state]),
    h("span.title", {}, date(started)),
    h("span.id", {}, run),
    h("span.muted", {}, [integrated && "Integrated", !verified && "Unverified"].filter(Boolean).join(", ")),
    h("span.bar", { "aria-hidden": true }, shares),
    h("span.number", {}, `${landed} of ${tasks} landed`),
  );
}
