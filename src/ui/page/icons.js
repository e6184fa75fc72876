import { h } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

const PATHS = {
  ring: RING,
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  check: `${RING}M5.4 8.2l1.8 1.8 3.4-3.8`,
  cross: `${RING}M5.9 5.9l4.2 4.2m0-4.2l-4.2 4.2`,
  barred: `${RING}M3.7 12.3l8.6-8.6`,
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  pause: `${RING}M6.5 6v4m3-4v4`,
  stop: `${RING}M6.2 6.2h3.6v3.6H6.2z`,
  question: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.6 1.5c-.6.4-.9.6-.9 1.1M8 11.2v.1`,
  lock: "M3.5 7.25h9v6.5h-9zM5.5 7V4.75a2.5 2.5 0 0 1 5 0V7",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8zM8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3z",
  merge: "M2 3.5h1.5C7 3.5 6 8 9.5 8M2 12.5h1.5C7 12.5 6 8 9.5 8H14m-2.5-2.5L14 8l-2.5 2.5",
  warning: "M8 2.25l6.25 11H1.75zM8 6.75v2.5m0 2v.1",
  skip: "M3.5 4l4 4-4 4m5-8l4 4-4 4",
  spark: "M8 1.75l1.6 4.65L14.25 8 9.6 9.6 8 14.25 6.4 9.6 1.75 8 6.4 6.4z",
  branch: "M4.5 2v12m7-10.5v1c0 4-7 2-7 6",
  close: "M4 4l8 8m0-8l-8 8",
  widen: "M9.5 2.5h4v4m0-4L9.25 6.75M6.5 13.5h-4v-4m0 4l4.25-4.25",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6m4 0h3.5V6m0 4v3.5H10m-4 0H2.5V10",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zm3.4 7.9l3.1 3.1",
  theme: `${RING}M8 2v12m0-9.5h4.8M8 6.85h6M8 9.15h6M8 11.5h4.8`,
  keyboard: "M1.75 4h12.5v8H1.75zM5.5 9.5h5m-6-3h.1m2.2 0h.1m2.2 0h.1m2.2 0h.1",
};

/** @typedef {keyof typeof PATHS} Icon */

/** @param {Icon} name */
export const icon = (name) =>
  h(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": true }, h("path", { d: PATHS[name] }));
