import assert from "node:assert/strict";

import { Ajv } from "ajv";
import formats from "ajv-formats";

import { type Method, openrpc, read } from "./documents.ts";

/** Says what is wrong with a value, if anything. */
export type Judge = (value: unknown) => string | undefined;

// The widths of Rust's integers are given as formats, beside the bounds that matter.
const integers = { uint: true, uint8: true, uint16: true, uint32: true, uint64: true } as const;
const ajv = formats.default(new Ajv({ formats: integers, keywords: ["components"], strictTypes: false }));

export function judge(schema: object): Judge {
  const validate = ajv.compile(schema);
  return (value) => (validate(value) ? undefined : ajv.errorsText(validate.errors));
}

export const published = (name: string) => judge(JSON.parse(read(`protocol/schemas/${name}.schema.json`)) as object);

export function conforms(flawIn: Judge, value: unknown, what: string): void {
  const flaw = flawIn(value);
  assert.equal(flaw, undefined, `${what}: ${String(flaw)} in ${JSON.stringify(value)}`);
}

const inOpenRpc = (schema: object) => judge({ allOf: [schema], components: openrpc.components });

function judges({ params, result }: Method) {
  const properties = Object.fromEntries(params.map(({ name, schema }) => [name, schema]));
  const required = params.filter((param) => param.required).map(({ name }) => name);
  return {
    params: inOpenRpc({ type: "object", properties, required, additionalProperties: false }),
    result: result ? inOpenRpc(result.schema) : () => "a notification has no result",
  };
}

export function judgesOf(name: string): { params: Judge; result: Judge } {
  const method = openrpc.methods.find((method) => method.name === name);
  assert.ok(method, `openrpc.json does not have ${name}`);
  return judges(method);
}

export const problem = inOpenRpc({ $ref: "#/components/schemas/Problem" });
