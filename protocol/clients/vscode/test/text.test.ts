import assert from "node:assert/strict";
import { test } from "node:test";
import { cost } from "../src/text.ts";

test("cost is money where that is known, and otherwise tokens", () => {
  const tokens = { inputTokens: 12_000, outputTokens: 400 };
  assert.deepEqual(
    [cost({ ...tokens, costUsd: 0 }), cost(tokens), cost(undefined)],
    ["$0.00", "12K tokens", undefined],
  );
});
