// The dependency graph: buttons for tasks, over a drawing of their edges.

/** @import { View } from "./dom.js" */
/** @import { Edge, Item, Layout, Point } from "./layout.js" */
/** @import { Task } from "./states.js" */

import { h, memo } from "./dom.js";
import { parseJson } from "./format.js";
import { layOut, NODE } from "./layout.js";
import { iconButton } from "./parts.js";
import { go } from "./route.js";
import { matches, stateLabel, TASK_LOOKS } from "./states.js";
import { store, update } from "./store.js";

const MARGIN = 16;
const ZOOM = { step: 1.25, most: 1.5, legible: 0.72, wordless: 0.4 };

/** The shape comes as text, so that a new status with the same tasks keeps its layout. */
const layoutOfShape = memo((/** @type {string} */ shape) => layOut(/** @type {Item[]} */ (parseJson(shape))));
const layoutOf = memo((/** @type {Task[]} */ tasks) => layoutOfShape(JSON.stringify(tasks, ["id", "needs"])));

const roomWatcher = new ResizeObserver((entries) => {
  for (const { target } of entries) if (target.isConnected) update({ graphRoom: target.getBoundingClientRect() });
});

/**
 * @param {Task[]} tasks
 * @param {string[]} criticalPath
 */
export function graph(tasks, criticalPath) {
  const { route, search, onlyState, graphRoom, graphZoom } = store;
  const layout = layoutOf(tasks);
  const { width = Infinity, height = Infinity } = graphRoom ?? {};
  const fit = Math.min(1, (width - 2 * MARGIN) / layout.width, (height - 2 * MARGIN) / layout.height);
  const zoom = Math.min(ZOOM.most, Math.max(fit, graphZoom ?? ZOOM.legible));
  const size = { "--width": `${layout.width}px`, "--height": `${layout.height}px`, "--margin": `${MARGIN}px` };
  const canvas = h(
    "div.canvas",
    { "data-wordless": zoom < ZOOM.wordless, style: { transform: `scale(${zoom})` } },
    h("svg.edges", { "aria-hidden": true }, allEdges(layout), markedEdges(layout, criticalPath, route.task)),
    nodes(tasks, layout, route.task, search, onlyState),
  );
  const scroller = { role: "group", "aria-label": "Dependency graph", tabindex: 0, "data-arrows": true };
  return h(
    "div.graph",
    { key: "graph" },
    h(
      "div.viewport",
      { ...scroller, mounted, on: { pointermove: pan } },
      h("div.extent", { style: { ...size, "--zoom": zoom } }, canvas),
    ),
    h(
      "div.zoom",
      {},
      iconButton("minus", "Zoom out of the graph", () => zoomTo(Math.max(fit, zoom / ZOOM.step), zoom)),
      iconButton("plus", "Zoom into the graph", () => zoomTo(Math.min(ZOOM.most, zoom * ZOOM.step), zoom)),
      iconButton("fit", "Fit the graph", () => update({ graphZoom: 0 })),
    ),
  );
}

/** @param {HTMLElement} viewport */
function mounted(viewport) {
  roomWatcher.disconnect();
  roomWatcher.observe(viewport);
  const wanted = ["[aria-current]", ':not([data-tone="green"], [data-tone="grey"])', ""];
  centre(viewport, wanted.map((trait) => viewport.querySelector(`.node${trait}`)).find(Boolean));
}

/**
 * Unlike `scrollIntoView`, this leaves the page where it is.
 * @param {Element} viewport
 * @param {Element | null | undefined} node
 */
function centre(viewport, node) {
  if (!node) return;
  const [outer, inner] = [viewport.getBoundingClientRect(), node.getBoundingClientRect()];
  viewport.scrollBy(
    inner.x - outer.x - (outer.width - inner.width) / 2,
    inner.y - outer.y - (outer.height - inner.height) / 2,
  );
}

/**
 * Keeps the middle of the view in place.
 * @param {number} zoom
 * @param {number} before
 */
function zoomTo(zoom, before) {
  const viewport = /** @type {Element} */ (document.querySelector(".graph .viewport"));
  const { scrollLeft, scrollTop, clientWidth, clientHeight } = viewport;
  const moved = (/** @type {number} */ start, /** @type {number} */ room) =>
    ((start + room / 2) * zoom) / before - room / 2;
  update({ graphZoom: zoom }, () => viewport.scrollTo(moved(scrollLeft, clientWidth), moved(scrollTop, clientHeight)));
}

/** @param {PointerEvent} event */
function pan({ buttons, pointerType, currentTarget, target, movementX, movementY }) {
  // On the viewport itself, the pointer may be dragging a scroll bar.
  if (buttons !== 1 || pointerType !== "mouse" || target === currentTarget) return;
  /** @type {Element} */ (currentTarget).scrollBy(-movementX, -movementY);
}

const nodes = memo(
  /** @type {(tasks: Task[], layout: Layout, chosen?: string, search?: string, onlyState?: string) => View} */
  (tasks, { places }, chosen, search = "", onlyState) => {
    const buttons = tasks.map((task) => {
      const [{ id, title }, look] = [task, TASK_LOOKS[task.state]];
      const { x, y } = /** @type {Point} */ (places.get(id));
      const props = {
        key: id,
        title,
        tabindex: -1,
        "aria-current": id === chosen,
        "data-tone": look.tone,
        "data-dimmed": !matches(task, search, onlyState),
        style: { left: `${x - NODE.width / 2}px`, top: `${y - NODE.height / 2}px` },
        on: { click: () => go({ task: id }) },
      };
      return h("button.node", props, h("span.title", {}, title), stateLabel(look), h("span.id", {}, id));
    });
    return h("div", { style: { "--node-width": `${NODE.width}px`, "--node-height": `${NODE.height}px` } }, buttons);
  },
);

const allEdges = memo((/** @type {Layout} */ { edges }) => {
  const bundles = [...Map.groupBy(edges, ({ to }) => to).values()];
  return h(
    "g",
    {},
    bundles.map((bundle) => h("path", { d: bundle.map(curve).join("") })),
  );
});

const markedEdges = memo(
  /** @type {(layout: Layout, criticalPath: string[], chosen?: string) => View} */
  ({ edges }, criticalPath, chosen) => {
    const next = new Map(criticalPath.map((id, at) => [id, criticalPath[at + 1]]));
    const critical = edges.filter(({ from, to }) => next.get(from) === to);
    const near = edges.filter(({ from, to }) => from === chosen || to === chosen);
    return h(
      "g",
      {},
      h("path.near", { d: near.map(curve).join("") }),
      h("path.critical", { d: critical.map(curve).join("") }),
    );
  },
);

/** @param {Edge} edge */
function curve({ points }) {
  const half = NODE.width / 2;
  const pieces = points.map(({ x, y }, at) => {
    const from = points[at - 1];
    if (!from) return `M${x + half} ${y}`;
    const bend = (from.x + x) / 2;
    return `H${from.x + half}C${bend} ${from.y} ${bend} ${y} ${x - half} ${y}`;
  });
  return pieces.join("");
}
