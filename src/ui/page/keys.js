// The keyboard. A group marked `data-arrows` is one stop for Tab, and the arrow keys move among its buttons.

import { closeDetail } from "./detail.js";
import { focus, h } from "./dom.js";
import { closeDialog, dialog } from "./prompt.js";
import { go, href } from "./route.js";
import { store, update } from "./store.js";
import { toggleTheme } from "./theme.js";

/** @type {(tab: string) => () => void} */
const showTab = (tab) => () => go({ tab });

/** @type {Map<string, [string, () => void]>} */
const SHORTCUTS = new Map([
  ["/", ["Find a task; Enter opens the next match", () => focus(".search input")]],
  ["g", ["Go to the tasks", () => focus(".board [data-arrows]")]],
  ["v", ["Switch between graph and list", () => go({ view: store.route.view === "list" ? undefined : "list" })]],
  ["n", ["Go to what needs you", () => focus(".attention .actions button")]],
  ["a", ["Go to the open task's actions", () => focus(".detail .actions button")]],
  ["s", ["Show the task's summary", showTab("summary")]],
  ["l", ["Show the task's log", showTab("log")]],
  ["d", ["Show the task's diff", showTab("diff")]],
  ["r", ["List the runs", () => (location.hash = href({ page: "runs" }))]],
  ["t", ["Switch the theme", toggleTheme]],
  ["?", ["Show these keys", () => update({ help: true })]],
]);

/** @type {Map<string, [number, number]>} */
const ARROWS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const [{ key }, target] = [event, /** @type {HTMLElement} */ (event.target)];
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (target instanceof HTMLInputElement) {
    if (key === "Escape" && !target.value) focus(".board [data-arrows]");
    return;
  }
  const [group, direction, shortcut] = [target.closest("[data-arrows]"), ARROWS.get(key), SHORTCUTS.get(key)];
  if (group && direction) nextButton(group, target, direction)?.focus();
  else if (shortcut) shortcut[1]();
  else if (key === "Escape") closeDetail();
  else return;
  event.preventDefault();
}

/**
 * The nearest button in that direction, where straying sideways counts for more than distance.
 * @param {Element} group
 * @param {HTMLElement} current
 * @param {[number, number]} direction
 */
function nextButton(group, current, [dx, dy]) {
  const buttons = [...group.querySelectorAll("button")];
  if (current === group) return buttons.find((button) => button.ariaCurrent) ?? buttons[0];
  const from = current.getBoundingClientRect();
  let best = { button: current, cost: Infinity };
  for (const button of buttons) {
    const { x, y } = button.getBoundingClientRect();
    const ahead = (x - from.x) * dx + (y - from.y) * dy;
    const aside = Math.abs((x - from.x) * dy + (y - from.y) * dx);
    const cost = ahead + 3 * aside;
    if (ahead > 0.1 && cost < best.cost) best = { button, cost };
  }
  return best.button;
}

export function helpDialog() {
  const keys = [
    ["← ↑ ↓ →", "Move among tasks, spans or events"],
    ["Enter", "Open the task"],
    ["Esc", "Close the task or the dialog"],
    ["Ctrl Enter", "Send what you have typed"],
    ...[...SHORTCUTS].map(([key, [meaning]]) => [key, meaning]),
  ];
  const rows = keys.map(([key = "", meaning]) =>
    h(
      "div",
      {},
      h(
        "dt",
        {},
        key.split(" ").map((cap) => h("kbd", {}, cap)),
      ),
      h("dd", {}, meaning),
    ),
  );
  const close = h("div.actions", {}, h("button.button", { on: { click: closeDialog } }, "Close"));
  return dialog("Keyboard", h("dl.facts", {}, rows), close);
}
