// JSON-RPC over the server's WebSocket, which is opened again whenever it closes.

/** @import { Action, Methods, Notifications, Problem } from "protocol" */
/** @typedef {{ [M in keyof Notifications]: { method: M } & Notifications[M] }[keyof Notifications]} Notification */
/** @typedef {{ [M in keyof Methods]: { method: M, result: Methods[M]["result"] } }[keyof Methods]} Performed */
/** @typedef {{ id: number, result?: unknown, error?: { message: string, data?: Problem } }} Reply */

import { parseJson } from "./format.js";

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;

/** @type {WebSocket | undefined} */
let socket;
let lastId = 0;
/** @type {Map<number, PromiseWithResolvers<unknown>>} */
const awaited = new Map();

/** The server's refusal of a request. */
export class Refusal extends Error {
  /** @param {NonNullable<Reply["error"]>} error */
  constructor({ message, data }) {
    super(data?.message ?? message);
    this.hint = data?.hint;
    this.actions = data?.actions ?? [];
  }
}

export class Disconnected extends Error {
  /** @override */
  message = "The server is out of reach.";
}

/**
 * @param {{ opened: () => void, closed: () => void, notified: (notification: Notification) => void }} listener
 * @param {number} retryMs
 */
export function connect(listener, retryMs = FIRST_RETRY_MS) {
  socket = new WebSocket(`ws://${location.host}/rpc${location.search}`);
  socket.onopen = async () => {
    // It fails only if the socket closes, and then there is another try.
    if (!(await send("initialize", {}).catch(() => undefined))) return;
    retryMs = FIRST_RETRY_MS;
    listener.opened();
  };
  socket.onmessage = (/** @type {MessageEvent<string>} */ { data }) => {
    const message = /** @type {Reply | Notification} */ (parseJson(data));
    if ("method" in message) return listener.notified(message);
    if (message.error) awaited.get(message.id)?.reject(new Refusal(message.error));
    else awaited.get(message.id)?.resolve(message.result);
    awaited.delete(message.id);
  };
  socket.onclose = () => {
    for (const { reject } of awaited.values()) reject(new Disconnected());
    awaited.clear();
    listener.closed();
    setTimeout(() => connect(listener, Math.min(2 * retryMs, LAST_RETRY_MS)), retryMs);
  };
}

/**
 * @template {keyof Methods} Method
 * @param {Method} method
 * @param {Methods[Method]["params"]} params
 */
export function call(method, params) {
  return /** @type {Promise<Methods[Method]["result"]>} */ (send(method, params));
}

/**
 * Sends the parameters as they were offered, so that the server can refuse an offer that is out of date.
 * @param {Action} offer
 * @param {string} text
 */
export async function callOffer({ method, params, input }, text) {
  /** @type {unknown} */
  const result = await send(method, input && text ? { ...params, [input.name]: text } : params);
  return /** @type {Performed} */ ({ method, result });
}

/**
 * @param {string} method
 * @param {object} params
 */
function send(method, params) {
  if (socket?.readyState !== WebSocket.OPEN) return Promise.reject(new Disconnected());
  const reply = Promise.withResolvers();
  awaited.set(++lastId, reply);
  socket.send(JSON.stringify({ jsonrpc: "2.0", id: lastId, method, params }));
  return reply.promise;
}
