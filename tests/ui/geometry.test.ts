import { expect, test } from "@playwright/test";
import { layOut, NODE } from "../../src/ui/page/layout.js";
import { timeScale } from "../../src/ui/page/scale.js";

const items = (needs: Record<string, string[]>) => Object.entries(needs).map(([id, needs]) => ({ id, needs }));

test("edges run from left to right, and no two tasks overlap", () => {
  const needs = (at: number) => [(at * 7) % 31, (at * 13) % 101, at - 9].filter((need) => need >= 0 && need < at);
  const plan = Array.from({ length: 300 }, (_, at) => ({
    id: String(at),
    needs: at % 10 ? needs(at).map(String) : [],
  }));
  const { places, width, height } = layOut(plan);
  const x = (id: string) => Number(places.get(id)?.x);
  expect(plan.filter(({ id, needs }) => needs.some((need) => x(need) >= x(id)))).toEqual([]);

  const all = [...places.values()];
  const overlapping = all.filter((a) =>
    all.some((b) => a !== b && Math.abs(a.x - b.x) < NODE.width && Math.abs(a.y - b.y) < NODE.height),
  );
  expect(overlapping).toHaveLength(0);
  expect(all.every(({ x, y }) => x > 0 && x < width && y > 0 && y < height)).toBe(true);
});

test("a plan that can be drawn with no crossing has none", () => {
  const { edges } = layOut(items({ c: [], a: [], d: [], b: [], bc: ["b", "c"], ab: ["a", "b"], cd: ["c", "d"] }));
  const ends = edges.map(({ points }) => points.map(({ y }) => y) as [number, number]);
  expect(ends).toHaveLength(6);
  expect(ends.filter((a) => ends.some((b) => a[0] < b[0] && a[1] > b[1]))).toEqual([]);
});

test("implied, unknown and circular needs get no edge", () => {
  const { edges } = layOut(items({ a: ["gone"], b: ["a"], c: ["a", "b"], x: ["y"], y: ["x"] }));
  expect(edges.map(({ from, to }) => from + to)).toEqual(["ab", "bc", "yx"]);
});

test("a night's pause is folded out of the timeline", () => {
  const [minute, night] = [60_000, 36_000_000];
  const { share, folds } = timeScale(
    [
      { startMs: 0, endMs: minute },
      { startMs: night, endMs: night + minute },
    ],
    1,
  );
  expect(folds).toHaveLength(1);
  expect(share(minute) - share(0)).toBeGreaterThan(0.4);
  expect(share(night + minute) - share(night)).toBeCloseTo(share(minute));
  expect(share(night + minute)).toBeLessThanOrEqual(1);
});
