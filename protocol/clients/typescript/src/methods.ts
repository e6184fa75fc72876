import type { Methods, Notifications } from "./protocol.ts";

export type Method = keyof Methods;
export type Params<M extends Method> = Methods[M]["params"];
export type Result<M extends Method> = Methods[M]["result"];

/** The reply to an action. Testing `method` narrows the type of `result`. */
export type Performed = { [M in Method]: { method: M; result: Result<M> } }[Method];

export interface RequestOptions {
  /** Cancels the request. A change that has taken effect still reports its result. */
  signal?: AbortSignal | undefined;
}

/** What follows a method's name in a call. Its parameters may be left out if none is required. */
export type Arguments<M extends Method> =
  Record<string, never> extends Params<M>
    ? [params?: Params<M>, options?: RequestOptions]
    : [params: Params<M>, options?: RequestOptions];

export type Listener<N extends keyof Notifications> = (params: Notifications[N]["params"]) => void;
