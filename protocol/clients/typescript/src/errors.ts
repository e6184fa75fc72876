import type { Action, Diagnostic, Problem, ProblemKind } from "./protocol.ts";

/** The server answered a request with an error. */
export class LanewayError extends Error {
  override readonly name = "LanewayError";
  readonly code: number;
  /** Absent for the errors of JSON-RPC itself, such as bad parameters. */
  readonly kind: ProblemKind | undefined;
  /** What to do about it. */
  readonly hint: string | undefined;
  readonly diagnostics: Diagnostic[];
  /** What can be done instead. */
  readonly actions: Action[];

  constructor({ code, message, data }: { code: number; message: string; data?: Partial<Problem> | undefined }) {
    super(message);
    this.code = code;
    this.kind = data?.kind;
    this.hint = data?.hint ?? undefined;
    this.diagnostics = data?.diagnostics ?? [];
    this.actions = data?.actions ?? [];
  }
}

/** No answer will come: the server could not start, or has ended. A change that was asked for may have been made. */
export class ServerError extends Error {
  override readonly name = "ServerError";
}
