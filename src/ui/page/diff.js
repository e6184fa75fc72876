// A task's change, file by file.

/** @import { TaskDiff } from "protocol" */
/** @typedef {{ kind: "added" | "removed" | "same" | "hunk", number?: number, text: string }} Line */

import { h, memo } from "./dom.js";
import { clipped } from "./format.js";
import { empty, prose } from "./parts.js";

const MOST_LINES = 4000;
const WORTH_SAYING = /^(deleted file|rename from|new mode|GIT binary patch|Binary files)/;
/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

export const diffView = memo((/** @type {TaskDiff} */ { task, diff, truncated }) => {
  if (!diff) return empty("No changes yet", "An agent's work is saved when its attempt ends.");
  const lines = diff.replace(/\n$/, "").split("\n", MOST_LINES + 1);
  const isCut = truncated || lines.length > MOST_LINES;
  return h(
    "div.diff",
    { key: `diff ${task}`, role: "group", "aria-label": "Diff", tabindex: 0 },
    isCut && h("p.cut", {}, prose(`This is only the start of a long diff. \`laneway diff ${task}\` prints more.`)),
    parse(lines).map(fileView),
  );
});

/** @param {string[]} patch */
function parse(patch) {
  /** @type {{ path: string, lines: Line[] }[]} */
  const files = [];
  /** @type {{ old: number, new: number } | undefined} The next line's numbers, once inside a hunk. */
  let next;
  for (const text of patch) {
    const lines = files.at(-1)?.lines;
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (text.startsWith("diff --git ")) {
      files.push({ path: pathIn(text.slice("diff --git ".length)), lines: [] });
      next = undefined;
    } else if (hunk) {
      next = { old: Number(hunk[1]), new: Number(hunk[2]) };
      lines?.push({ kind: "hunk", text });
    } else if (!next || text.startsWith("\\")) {
      if (next || WORTH_SAYING.test(text)) lines?.push({ kind: "hunk", text });
    } else if (text.startsWith("+")) {
      lines?.push({ kind: "added", number: next.new++, text });
    } else if (text.startsWith("-")) {
      lines?.push({ kind: "removed", number: next.old++, text });
    } else {
      next.old++;
      lines?.push({ kind: "same", number: next.new++, text });
    }
  }
  return files;
}

/**
 * The new name in `a/OLD b/NEW`. Names may hold spaces, so the two being alike is tried first.
 * @param {string} names
 */
const pathIn = (names) =>
  unquoted((/^"?a\/(.*?)"? "?b\/\1"?$/.exec(names) ?? / "?b\/(.*?)"?$/.exec(names))?.[1] ?? names);

/**
 * Git writes unusual characters as C does, and those beyond ASCII as their UTF-8 bytes in octal.
 * @param {string} name
 */
function unquoted(name) {
  return name.replace(/(?:\\[0-7]{3})+|\\(.)/g, (escape, /** @type {string | undefined} */ letter) => {
    if (letter) return ESCAPES[letter] ?? letter;
    return new TextDecoder().decode(Uint8Array.from(escape.slice(1).split("\\"), (octal) => parseInt(octal, 8)));
  });
}

/** @param {{ path: string, lines: Line[] }} file */
function fileView({ path, lines }) {
  const amount = (/** @type {Line["kind"]} */ wanted) => lines.filter(({ kind }) => kind === wanted).length;
  const rows = lines.map(({ kind, number, text }) => h(`div.${kind}`, { "data-number": number }, clipped(text)));
  return h(
    "details",
    { open: true },
    h(
      "summary",
      {},
      h("span.path", {}, path),
      h("span", { "data-tone": "green" }, `+${amount("added")}`),
      h("span", { "data-tone": "red" }, `−${amount("removed")}`),
    ),
    rows,
  );
}
