// The timeline's axis. Long stretches with nothing at work, such as a night's pause, are folded away.

const SECOND = 1000;
const STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200].map((s) => s * SECOND);
const LONGEST_IDLE_MS = 60 * SECOND;
const TICKS = 8;

/**
 * @param {{ startMs: number, endMs: number }[]} spans In order of their start.
 * @param {number} zoom
 */
export function timeScale(spans, zoom) {
  let stretch = { from: 0, to: 0 };
  const stretches = [stretch];
  for (const { startMs, endMs } of spans) {
    if (startMs - stretch.to > LONGEST_IDLE_MS) stretches.push((stretch = { from: startMs, to: endMs }));
    stretch.to = Math.max(stretch.to, endMs);
  }
  const busy = stretches.reduce((sum, { from, to }) => sum + to - from, 0);
  const step = STEPS.find((step) => busy / step <= TICKS * zoom) ?? busy / TICKS;
  const fold = busy / 40;
  // Rounded up, so that the spans of a live run stand still most of the time.
  const length = Math.ceil((busy + fold * stretches.length + 1) / (step / 4)) * (step / 4);

  /** @param {number} ms */
  const share = (ms) => {
    const passed = stretches.filter(({ from }) => from <= ms);
    return passed.reduce((sum, { from, to }) => sum + Math.min(ms, to) - from + fold, -fold) / length;
  };
  const ticks = stretches.flatMap(({ from, to }) => {
    const first = Math.ceil(from / step);
    return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, at) => (first + at) * step);
  });
  const folds = stretches.slice(1).map(({ from }) => ({ start: share(from) - fold / length, end: share(from) }));
  return { share, ticks, folds };
}
