import assert from "node:assert/strict";
import { test } from "node:test";
import { changes, cost } from "../src/text.ts";

test("cost is money where that is known, and otherwise tokens", () => {
  const tokens = { inputTokens: 12_000, outputTokens: 400 };
  assert.deepEqual(
    [cost({ ...tokens, costUsd: 0 }), cost(tokens), cost(undefined)],
    ["$0.00", "12K tokens", undefined],
  );
});

test("a suggested command cannot hide or reorder a part of itself", () => {
  const add = [{ id: "a", title: "a", needs: [], commands: ["ls\r\u202erm\nReplace b"] }];
  assert.equal(changes({ id: 1, reason: "", add, supersede: [] }), "Add a\n$ ls<U+000D><U+202E>rm\n> Replace b");
});
