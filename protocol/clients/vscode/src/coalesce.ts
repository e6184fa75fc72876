import { setTimeout } from "node:timers/promises";

const PAUSE_MS = 200;

/** Does the work at once. All the calls that come during it, or just after, lead to one more round. */
export function coalesce(work: () => unknown, fail: (error: unknown) => void = console.error): () => void {
  let [wanted, working] = [false, false];
  const drain = async () => {
    working = true;
    while (wanted) {
      wanted = false;
      await Promise.resolve().then(work).catch(fail);
      await setTimeout(PAUSE_MS);
    }
    working = false;
  };
  return () => {
    wanted = true;
    if (!working) void drain();
  };
}
