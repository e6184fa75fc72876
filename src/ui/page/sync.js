// Keeps the store in step with the server. A notification says what has gone stale, and that is read again.

/** @import { Event, Notifications } from "protocol" */
/** @import { Notification } from "./connection.js" */

import { call, connect, Disconnected } from "./connection.js";
import { currentRoute } from "./route.js";
import { currentAdviser, currentPage, currentRun, currentTab, NO_RUN, store, update, valueOf } from "./store.js";

const MIN_REST_MS = 100;
const ACTIVITY_EVENTS = 200;
const CHECK_LINES = 500;

/** @type {string | undefined} */
let shownRun;
/** @type {{ run?: string, seq: number, subscription: number, activity: Event[] } | undefined} */
let followed;

export function startSync() {
  connect({
    opened() {
      update({ link: "open" });
      call("run/watch", {}).catch(report);
      refresh();
    },
    closed() {
      followed = undefined;
      update({ link: "lost" });
    },
    notified,
  });
  addEventListener("hashchange", () => {
    const [before, route] = [store.route, currentRoute()];
    update({ route });
    if (route.task !== before.task) update({ log: undefined, diff: undefined });
    if (route.page === before.page && route.run === before.run) return readTask();
    update({ search: "", onlyState: undefined, graphZoom: undefined });
    switchRun();
    refresh();
  });
  // Nothing announces an edit to the plan, but whoever made one comes back from their editor.
  addEventListener("focus", readPlan);
}

export function refresh() {
  readRuns();
  readRun();
  readPlan();
  readTask();
}

/** @param {Notification} notification */
function notified({ method, params }) {
  if (method === "run/changed") refresh();
  else if (params.run !== shownRun) return;
  else if (method === "run/event") heardEvent(params);
  else heardOutput(params);
}

/** @param {Event} event */
function heardEvent(event) {
  if (followed?.run !== event.run || event.seq !== followed.seq + 1) return;
  followed.seq = event.seq;
  // Shown with the status that follows, so that a burst of events is drawn once.
  if (event.summary) followed.activity = [event, ...followed.activity].slice(0, ACTIVITY_EVENTS);
  if (event.type === "task.started" || event.type === "task.queued") store.checkOutput.delete(event.task ?? "");
  if (event.task === store.route.task) readTask();
  if (currentPage() === "runs") readRuns();
  readRun();
}

/** @param {Notifications["run/output"]["params"]} output */
function heardOutput({ tasks, check, text, dropped }) {
  // Output carries no position, so only reading the stored log again can neither repeat a line nor miss one.
  if (currentTab() === "log" && (dropped || tasks.includes(store.route.task ?? ""))) readTask();
  if (!check) return;
  const lines = [...(dropped ? ["…"] : []), ...text.trimEnd().split("\n")].map((line) => `${check} │ ${line}`);
  for (const task of tasks) {
    store.checkOutput.set(task, [...(store.checkOutput.get(task) ?? []), ...lines].slice(-CHECK_LINES));
  }
}

function switchRun() {
  if (currentRun() === shownRun) return;
  shownRun = currentRun();
  if (followed) followed.run = undefined;
  update({ ...NO_RUN, checkOutput: new Map(), log: undefined, diff: undefined });
  readRun();
  readTask();
}

const readRuns = coalesced(async () => {
  update({ runs: await orRefusal(call("run/list", {}).then(({ runs }) => runs)) });
  switchRun();
  readPlan();
});

const readRun = coalesced(async () => {
  const run = shownRun;
  if (!run) return;
  const [status, timeline] = await Promise.all([
    orRefusal(call("run/status", { run })),
    orRefusal(call("run/timeline", { run })),
  ]);
  if (run !== shownRun) return;
  update({ status, timeline: valueOf(timeline) });
  if (currentAdviser() && store.log === undefined) readTask();
  if (followed?.run === run) update({ activity: followed.activity });
  else if (!(status instanceof Error)) await follow(run, status.seq);
});

/**
 * @param {string} run
 * @param {number} latest
 */
async function follow(run, latest) {
  const [before, after] = [followed, Math.max(0, latest - ACTIVITY_EVENTS)];
  const following = (followed = { run, seq: after, subscription: 0, activity: [] });
  if (before) await call("run/unsubscribe", { subscription: before.subscription });
  following.subscription = (await call("run/subscribe", { run, after, output: true })).subscription;
}

const readPlan = coalesced(async () => {
  if (currentPage() !== "plan") return;
  const [plan, outline] = await Promise.all([
    orRefusal(call("task/list", {})),
    orRefusal(call("run/start", { dryRun: true })),
  ]);
  update({ plan, outline });
});

const readTask = coalesced(async () => {
  const [run, task, tab] = [shownRun, store.route.task, currentTab()];
  if (!run || !task || tab === "summary" || currentPage() !== "run") return;
  const change =
    tab === "diff"
      ? { diff: await orRefusal(call("task/diff", { run, task })) }
      : { log: await orRefusal(call("task/log", { run, task }).then(({ log }) => log)) };
  if (run === shownRun && task === store.route.task) update(change);
});

/**
 * However often it is asked for, `read` runs one at a time, once more after the last asking, and rests for as long as
 * it took. So a busy run costs the server at most half of one thread for each kind of read.
 * @param {() => Promise<void>} read
 */
function coalesced(read) {
  let [isStale, isReading] = [false, false];
  const catchUp = async () => {
    isReading = true;
    while (isStale) {
      isStale = false;
      const began = performance.now();
      await read().catch(report);
      await new Promise((wake) => setTimeout(wake, Math.max(MIN_REST_MS, performance.now() - began)));
    }
    isReading = false;
  };
  return () => {
    isStale = true;
    if (!isReading) void catchUp();
  };
}

/**
 * A refusal is shown in the value's place. A lost connection leaves the last value on show.
 * @template Value
 * @param {Promise<Value>} reply
 * @returns {Promise<Value | Error>}
 */
function orRefusal(reply) {
  return reply.catch((/** @type {unknown} */ error) => {
    if (error instanceof Disconnected) throw error;
    return /** @type {Error} */ (error);
  });
}

/** @param {unknown} error */
function report(error) {
  if (error instanceof Error && !(error instanceof Disconnected)) update({ toast: error });
}
