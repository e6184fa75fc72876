// The run's latest events, in words.

/** @import { Event } from "protocol" */

import { h, memo } from "./dom.js";
import { clock } from "./format.js";
import { panel, prose, taskLink } from "./parts.js";

export const activityPanel = memo((/** @type {Event[]} */ events) => {
  const entries = events.map(({ seq, ts, task, summary }) =>
    h(
      "li",
      { key: seq },
      h("time", { datetime: ts }, clock(ts)),
      h("p", {}, task && taskLink(task, { tabindex: -1 }), task && " ", prose(summary ?? "")),
    ),
  );
  return panel(
    "activity",
    "Activity",
    [],
    h("ol", { "aria-label": "Latest events", tabindex: 0, "data-arrows": true }, entries),
  );
});
