// Carries actions out: their buttons, their dialog, and the word on how they went.

/** @import { Action } from "./actions.js" */
/** @import { Child } from "./dom.js" */

import { refusalActions } from "./actions.js";
import { Refusal } from "./connection.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { iconButton, problem, prose } from "./parts.js";
import { store, update } from "./store.js";
import { refresh } from "./sync.js";

const TOAST_MS = 6000;

/** @type {Map<string, string>} What was typed for each action, until it is sent. */
const drafts = new Map();

/** @param {Action[]} actions */
export function actionButtons(actions) {
  const buttons = actions.map((action) => {
    const click = () => {
      // The button may be among those of a refusal, in the dialog of another action.
      if (store.asking) closeDialog();
      if (action.prompt) update({ asking: action, refusal: undefined });
      else void perform(action);
    };
    return button(action, { type: "button", on: { click } });
  });
  return buttons.length > 0 && h("div.actions", {}, buttons);
}

/**
 * @param {Action} action
 * @param {import("./dom.js").Props} props
 */
function button({ id, label, weight }, props) {
  const isBusy = store.underWay.includes(id);
  // `disabled` would drop the focus.
  const all = { ...props, "data-weight": weight, "aria-disabled": isBusy };
  return h("button.button", all, isBusy && icon("spinner"), label);
}

/** @param {Action} action */
async function perform({ id, perform, toastStays }) {
  if (store.underWay.includes(id)) return;
  update({ underWay: [...store.underWay, id], refusal: undefined, toast: undefined });
  try {
    const toast = await perform(drafts.get(id)?.trim() ?? "");
    drafts.delete(id);
    if (store.asking?.id === id) closeDialog();
    update({ toast });
    const dismiss = () => store.toast === toast && update({ toast: undefined });
    if (!toastStays) setTimeout(dismiss, TOAST_MS * toast.split("\n").length);
  } catch (caught) {
    const error = /** @type {Error} */ (caught);
    update(store.asking?.id === id ? { refusal: error } : { toast: error });
  }
  update({ underWay: store.underWay.filter((other) => other !== id) });
  refresh();
}

/** @param {Error} error */
const failure = (error) =>
  h("div.failure", {}, problem(error), error instanceof Refusal && actionButtons(refusalActions(error.actions)));

export function closeDialog() {
  // Closing, unlike removal, gives the focus back.
  document.querySelector("dialog")?.close();
  update({ asking: undefined, help: false });
}

/**
 * @param {string} title
 * @param {Child[]} content
 */
export function dialog(title, ...content) {
  const painted = (/** @type {HTMLElement} */ element) => /** @type {HTMLDialogElement} */ (element).showModal();
  const props = { key: title, "aria-label": title, painted, on: { cancel: closeDialog } };
  return h("dialog", props, h("h2", {}, title), content);
}

/** @param {Action} action */
export function actionDialog(action) {
  if (!action.prompt) return undefined;
  const { title, about, details, field } = action.prompt;
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    void perform(action);
  };
  const form = h(
    "form",
    { on: { submit } },
    h("p.about", {}, prose(about)),
    details,
    field && h("label", {}, field.label, textArea(action.id, field.required)),
    h("div", { role: "alert" }, store.refusal && failure(store.refusal)),
    h(
      "div.actions",
      {},
      h("button.button", { type: "button", on: { click: closeDialog } }, "Cancel"),
      button({ ...action, weight: action.weight ?? "primary" }, { type: "submit" }),
    ),
  );
  return dialog(title, form);
}

/**
 * @param {string} id
 * @param {boolean} required
 */
function textArea(id, required) {
  const area = (/** @type {EventTarget | null} */ target) => /** @type {HTMLTextAreaElement} */ (target);
  return h("textarea", {
    rows: 4,
    required,
    autofocus: true,
    mounted: (element) => (area(element).value = drafts.get(id) ?? ""),
    on: {
      input: ({ target }) => drafts.set(id, area(target).value),
      keydown({ key, ctrlKey, metaKey, target }) {
        if (key === "Enter" && (ctrlKey || metaKey)) area(target).form?.requestSubmit();
      },
    },
  });
}

export function toast() {
  const { toast } = store;
  const content = toast instanceof Error ? failure(toast) : toast && h("p", {}, prose(toast));
  const dismiss = iconButton("close", "Dismiss", () => update({ toast: undefined }));
  return h("div.toasts", { key: "toasts", role: "status" }, content && h("div.toast", {}, content, dismiss));
}
