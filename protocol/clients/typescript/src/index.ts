export { Client, type EventOptions, type FollowOptions } from "./client.ts";
export { LanewayError, ServerError } from "./errors.ts";
export type { Arguments, Listener, Method, Params, Performed, RequestOptions, Result } from "./methods.ts";
export type * from "./protocol.ts";
export type { ServerOptions } from "./server.ts";
