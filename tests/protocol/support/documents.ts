/** The files that describe the protocol. */

import { readFileSync } from "node:fs";
import { join } from "node:path";

export interface Schema {
  $ref?: string;
  description?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  default?: unknown;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
}

export interface Member {
  name: string;
  required?: boolean;
  schema: Schema;
}

export interface Method {
  name: string;
  summary: string;
  params: Member[];
  /** A notification has none. */
  result?: Member;
}

export interface OpenRpc {
  methods: Method[];
  components: { schemas: Record<string, Schema>; errors: Record<string, { code: number; message: string }> };
}

export const inSourceTree = (path: string) => join(import.meta.dirname, "../../..", path);

export const read = (path: string) => readFileSync(inSourceTree(path), "utf8");

export const openrpc = JSON.parse(read("protocol/openrpc.json")) as OpenRpc;

const { definitions } = JSON.parse(read("protocol/schemas/event.schema.json")) as {
  definitions: Record<"RunEvent" | "TaskEvent", Schema>;
};

export const eventTypes = [definitions.RunEvent, definitions.TaskEvent]
  .flatMap(({ oneOf = [] }) => oneOf)
  .map(({ properties }) => String(properties?.type?.const));

/** The fenced blocks of one language in a page of the manual. */
export function codeBlocks(page: string, language: string): string[] {
  const fence = new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "gms");
  return [...read(page).matchAll(fence)].map(([, code]) => code ?? "");
}
