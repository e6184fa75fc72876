// Prints src/protocol.ts: the types of protocol/openrpc.json.

import { readFile } from "node:fs/promises";
import { compile, type JSONSchema } from "json-schema-to-typescript";

interface Descriptor {
  name: string;
  required?: boolean;
  schema: JSONSchema;
}

interface Method {
  name: string;
  summary?: string;
  params: Descriptor[];
  result?: Descriptor;
  "x-direction"?: "serverToClient";
}

interface OpenRpc {
  methods: Method[];
  components: { schemas: Record<string, JSONSchema> };
}

function object(members: Descriptor[]): JSONSchema {
  if (members.length === 0) return { tsType: "Record<string, never>" };
  return {
    type: "object",
    properties: Object.fromEntries(members.map(({ name, schema }) => [name, schema])),
    required: members.filter(({ required }) => required).map(({ name }) => name),
  };
}

function methodMap(methods: Method[]): JSONSchema {
  return object(
    methods.map(({ name, summary, params, result }) => {
      const members = [{ name: "params", required: true, schema: object(params) }];
      if (result) members.push({ name: "result", required: true, schema: result.schema });
      return { name, required: true, schema: { ...object(members), description: summary } };
    }),
  );
}

/** Draft 7 ignores what stands beside a `$ref`. The generator would copy the type under a numbered name instead. */
function isolateRefs(_key: string, value: unknown): unknown {
  if (typeof value !== "object" || value === null || !("$ref" in value)) return value;
  const { $ref, ...beside } = value;
  return { ...beside, tsType: String($ref).split("/").at(-1) };
}

const text = await readFile(new URL("../../../openrpc.json", import.meta.url), "utf8");
const { methods, components } = JSON.parse(text, isolateRefs) as OpenRpc;
const requests = methods.filter((method) => method["x-direction"] !== "serverToClient");
const notifications = methods.filter((method) => method["x-direction"] === "serverToClient");

const root: JSONSchema = {
  ...methodMap(requests),
  description: "The parameters and the result of each request.",
  definitions: {
    Notifications: { ...methodMap(notifications), description: "The parameters of each message from the server." },
    ...components.schemas,
  },
};
const types = await compile(root, "Methods", {
  bannerComment: "// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.",
  additionalProperties: false,
  unreachableDefinitions: true,
  style: { printWidth: 120 },
});
process.stdout.write(types);
