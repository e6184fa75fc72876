// The generated types, with approvals and suggestions, which the page shows if a server sends them.

import type * as generated from "../../protocol/clients/typescript/src/protocol.js";
export type * from "../../protocol/clients/typescript/src/protocol.js";

export type TaskState = generated.TaskState | "approval";
export type TaskStatus = Omit<generated.TaskStatus, "state"> & { state: TaskState };
export type Status = Omit<generated.Status, "tasks"> & {
  tasks: TaskStatus[];
  suggestions?: { id: number; reason: string; add: { id: string; title: string }[]; supersede: string[] }[];
};
export type Methods = generated.Methods &
  Record<"task/approve", { params: { run: string; task: string }; result: Status }> &
  Record<`suggestion/${"approve" | "decline"}`, { params: { run: string; suggestion: number }; result: Status }>;
