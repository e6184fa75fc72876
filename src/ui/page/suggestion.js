// What waits for approval. Commands are shown whole and as written, since approving runs them.

/** @import { SuggestedTask, Suggestion } from "protocol" */

import { h } from "./dom.js";

/**
 * @param {Suggestion} suggestion
 * @param {{ withPrompts: boolean }} detail
 */
export function changeList({ add, supersede }, { withPrompts }) {
  /** @param {SuggestedTask} task */
  const added = ({ id, title, needs, prompt, commands }) =>
    h(
      "div",
      {},
      h("p", {}, "Add ", h("code", {}, id), title !== id && ` ${title}`),
      needs.length > 0 && h("p.muted", {}, `After ${needs.join(", ")}`),
      work({ commands, prompt: withPrompts ? prompt : undefined }),
    );
  const replaced = supersede.map((task) => h("p", {}, "Replace ", h("code", {}, task)));
  return h("div.changes", {}, add.map(added), replaced);
}

/** @param {Pick<SuggestedTask, "commands" | "prompt">} task */
export function work({ commands, prompt }) {
  return [...commands.map((command) => h("pre.command", {}, command)), prompt && h("blockquote", {}, prompt)];
}
