// What agents and checks did when, packed into as few lanes as they need.

/** @import { Span, Timeline } from "protocol" */

import { h, memo } from "./dom.js";
import { capitalised, duration } from "./format.js";
import { empty, iconButton, panel } from "./parts.js";
import { go } from "./route.js";
import { timeScale } from "./scale.js";
import { store, update } from "./store.js";

const TONES = { agent: "blue", review: "violet", check: "teal" };
const MOST_ZOOM = 64;

/**
 * @param {Timeline} timeline
 * @param {number} nowMs
 */
export function timelinePanel({ spans }, nowMs) {
  const zoom = store.timelineZoom;
  const tools = [
    h("span.spacer"),
    legend(),
    iconButton("minus", "Zoom out of the timeline", () => update({ timelineZoom: Math.max(1, zoom / 2) })),
    iconButton("plus", "Zoom into the timeline", () => update({ timelineZoom: Math.min(MOST_ZOOM, zoom * 2) })),
  ];
  const body = spans.length ? lastChart(spans, nowMs, zoom, store.route.task) : empty("Nothing has started yet");
  return panel("timeline", "Timeline", tools, body);
}

const lastChart = memo(chart);

function legend() {
  const tones = [...Object.entries(TONES), ["failed", "red"]].map(([kind = "", tone]) =>
    h("span", {}, h("i.swatch", { "data-tone": tone }), capitalised(kind)),
  );
  return h("div.legend", {}, tones, h("span", {}, h("i.swatch", { "data-critical": true }), "Critical path"));
}

/**
 * @param {Span[]} known
 * @param {number} nowMs
 * @param {number} zoom
 * @param {string | undefined} chosen
 */
function chart(known, nowMs, zoom, chosen) {
  const spans = known
    .map((span) => (span.outcome ? span : { ...span, endMs: Math.max(span.endMs, nowMs) }))
    .sort((a, b) => a.startMs - b.startMs);
  const { share, ticks, folds } = timeScale(spans, zoom);
  const marks = [
    ...ticks.map((ms) => h("span.tick", { style: { left: percent(share(ms)) } }, duration(ms))),
    ...folds.map(({ start, end }) => h("span.fold", { title: "Idle", style: between(start, end) })),
  ];
  /** @type {(name: string, members: Span[]) => import("./dom.js").Child} */
  const band = (name, members) => {
    /** @type {number[]} When each lane comes free. */
    const lanes = [];
    const bars = members.map((span) => {
      const free = lanes.findIndex((end) => end <= span.startMs);
      const lane = free < 0 ? lanes.length : free;
      lanes[lane] = span.outcome ? span.endMs : Infinity;
      return bar(span, { ...between(share(span.startMs), share(span.endMs)), "--lane": lane }, chosen);
    });
    const track = h("div.track", { style: { "--lanes": lanes.length } }, bars);
    return bars.length > 0 && h("div.band", {}, h("h3", {}, name), track);
  };
  const { checks = [], agents = [] } = Object.groupBy(spans, ({ kind }) => (kind === "check" ? "checks" : "agents"));
  return h(
    "div.viewport",
    { role: "group", "aria-label": "Agents and checks over time", tabindex: 0, "data-arrows": true },
    h(
      "div.chart",
      { style: { width: percent(zoom) } },
      h("div.axis", { "aria-hidden": true }, marks),
      band("Agents", agents),
      band("Checks", checks),
    ),
  );
}

/**
 * @param {Span} span
 * @param {Record<string, string | number>} style
 * @param {string | undefined} chosen
 */
function bar({ kind, tasks, label, startMs, endMs, outcome, critical }, style, chosen) {
  const subject = tasks.join(", ") || "base";
  const details = [label, duration(endMs - startMs), outcome ?? "still going", critical && "on the critical path"];
  const description = `${subject}: ${details.filter(Boolean).join(", ")}`;
  const props = {
    key: `${kind} ${subject} ${startMs}`,
    title: description,
    "aria-label": description,
    tabindex: -1,
    "data-tone": { ok: TONES[kind], failed: "red", interrupted: "grey" }[outcome ?? "ok"],
    "data-open": !outcome,
    "data-critical": critical,
    "data-chosen": tasks.includes(chosen ?? ""),
    style,
    on: { click: () => go({ task: tasks[0] }) },
  };
  return h("button.span", props, h("span", {}, outcome === "failed" && "✕ ", subject));
}

/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(3)}%`;

/** @type {(start: number, end: number) => Record<string, string>} */
const between = (start, end) => ({ left: percent(start), width: percent(end - start) });
