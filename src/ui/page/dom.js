// Views describe elements, and `render` changes only what differs. Elements that stay keep their focus, scroll and
// typed text. A string can only ever become a text node or an attribute's value.

/**
 * @typedef {object} Special
 * @property {string | number} [key] Tells an element from its siblings. The default is its place among them.
 * @property {Record<string, string | number>} [style]
 * @property {{ [Name in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Name]) => void }} [on]
 * @property {(element: HTMLElement) => void} [mounted] Called once, when the element is on the page.
 * @property {(element: HTMLElement) => void} [painted] Called whenever the element has been brought up to date.
 */
/** @typedef {Special & Record<string, unknown>} Props */
/** @typedef {{ tag: string, props: Props, children: Child[] }} View */
/** @typedef {View | string | false | null | undefined} Child */
/** @typedef {{ node: HTMLElement | Text, view: View | string }} Shown */

const SPECIAL = new Set(["key", "style", "on", "mounted", "painted"]);
const SVG_TAGS = new Set(["svg", "g", "path"]);
/** Controls, and the marks that would make text read in another order than it is stored. */
const DECEPTIVE = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @type {WeakMap<Element, Map<string, Shown>>} */
const shownIn = new WeakMap();
/** @type {WeakMap<Element, Special["on"]>} */
const handlers = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in `div.card.wide`.
 * @param {Props} [props]
 * @param {(Child | Child[])[]} children
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag = "", ...classes] = selector.split(".");
  return { tag, props: { class: classes.join(" ") || undefined, ...props }, children: children.flat() };
}

/**
 * Repeats its last result while the arguments stay the same, which `render` takes as nothing to do.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...args: Arguments) => Result} compute
 * @returns {(...args: Arguments) => Result}
 */
export function memo(compute) {
  /** @type {{ args: Arguments, result: Result } | undefined} */
  let last;
  return (...args) => {
    if (!last?.args.every((arg, at) => arg === args[at])) last = { args, result: compute(...args) };
    return last.result;
  };
}

/** @param {string} selector */
export const focus = (selector) => /** @type {HTMLElement | null} */ (document.querySelector(selector))?.focus();

/**
 * @param {Element} root
 * @param {Child[]} children
 */
export function render(root, children) {
  /** @type {(() => void)[]} */
  const hooks = [];
  patchChildren(root, children, hooks);
  for (const hook of hooks) hook();
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 * @param {(() => void)[]} hooks
 */
function patchChildren(parent, children, hooks) {
  const before = shownIn.get(parent);
  /** @type {Map<string, Shown>} */
  const after = new Map();
  for (const [at, view] of children.entries()) {
    if (!view) continue;
    const { tag, props } = typeof view === "string" ? { tag: "text", props: undefined } : view;
    const identity = props?.key === undefined ? `${tag}@${at}` : `${tag}=${props.key}`;
    after.set(identity, patch(before?.get(identity), view, hooks));
  }
  for (const [identity, { node }] of before ?? []) if (!after.has(identity)) node.remove();
  let next = parent.firstChild;
  for (const { node } of after.values()) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  shownIn.set(parent, after);
}

/**
 * @param {Shown | undefined} shown
 * @param {View | string} view
 * @param {(() => void)[]} hooks
 * @returns {Shown}
 */
function patch(shown, view, hooks) {
  if (shown?.view === view) return shown;
  if (typeof view === "string") {
    const node = shown?.node ?? new Text();
    node.textContent = view.replace(DECEPTIVE, (mark) => `<U+${codeOf(mark)}>`);
    return { node, view };
  }
  const node = /** @type {HTMLElement} */ (shown?.node ?? create(view.tag));
  const { mounted, painted } = view.props;
  patchProps(node, typeof shown?.view === "object" ? shown.view.props : {}, view.props);
  patchChildren(node, view.children, hooks);
  if (mounted && !shown) hooks.push(() => mounted(node));
  if (painted) hooks.push(() => painted(node));
  return { node, view };
}

/** @param {string} mark */
const codeOf = (mark) => mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");

/** @param {string} tag */
const create = (tag) =>
  SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);

/**
 * @param {HTMLElement} element
 * @param {Props} before
 * @param {Props} after
 */
function patchProps(element, before, after) {
  for (const name in { ...before, ...after }) {
    const value = /** @type {string | number | boolean | null | undefined} */ (after[name]);
    if (value === before[name] || SPECIAL.has(name)) continue;
    if (value === undefined || value === null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, String(value));
  }
  for (const name in { ...before.style, ...after.style }) {
    const value = after.style?.[name];
    if (value !== before.style?.[name]) element.style.setProperty(name, String(value ?? ""));
  }
  for (const name in after.on) element.addEventListener(name, dispatch);
  if (after.on ?? before.on) handlers.set(element, after.on);
}

/** @param {Event} event */
function dispatch(event) {
  const on = handlers.get(/** @type {Element} */ (event.currentTarget));
  /** @type {Record<string, (event: Event) => void> | undefined} */ (on)?.[event.type]?.(event);
}
