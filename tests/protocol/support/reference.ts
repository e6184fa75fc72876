/** The OpenRPC document as a page of the manual. */

import type { Member, Method, OpenRpc, Schema } from "./documents.ts";

const INTRODUCTION = `# Protocol reference

<!-- Made from protocol/openrpc.json by \`npm run generate\` in tests/protocol. Do not edit. -->

Every method, notification, type and error of [\`laneway serve\`](protocol.md). A name that ends in \`?\` may be absent.`;

const code = (text: string) => `\`${text}\``;
const literal = (value: unknown) => code(JSON.stringify(value));
const anchor = (name: string) => name.toLowerCase().replace("/", "");
const methodLink = (name: string) => `[${code(name)}](#${anchor(name)})`;
// A type's heading has a prefix, or else `TaskList` and `task/list` would share an anchor.
const typeLink = (name: string) => `[${code(name)}](#type-${anchor(name)})`;
const prose = (text = "") => text.replace(/\s+/g, " ").replace(/[^.]$/, "$&.");

function table(headings: string[], rows: string[][]): string {
  const line = (cells: string[]) => `|${cells.map((cell) => cell && ` ${cell.replaceAll("|", "\\|")}`).join(" |")} |`;
  return [headings, headings.map(() => "---"), ...rows].map(line).join("\n");
}

const alternatives = (schema: Schema) => schema.oneOf ?? schema.anyOf ?? schema.allOf;

/** Leaves `null` out, since that is the same as absent. */
function typeOf(schema: Schema): string {
  if (schema.$ref) return typeLink(schema.$ref.replace(/.*\//, ""));
  if (schema.const !== undefined) return literal(schema.const);
  if (schema.items) return `list of ${typeOf(schema.items)}`;
  if (typeof schema.additionalProperties === "object") return `map of ${typeOf(schema.additionalProperties)}`;
  const types = schema.enum?.map(literal) ?? alternatives(schema)?.map(typeOf) ?? [schema.type ?? "any"].flat();
  return types.filter((type) => type && type !== "null").join(" or ");
}

function members(heading: string, list: Member[]): string[] {
  const row = ({ name, required, schema }: Member) => {
    const hasDefault = Boolean(schema.default) && typeof schema.default !== "object";
    const meaning = [prose(schema.description), hasDefault ? `The default is ${literal(schema.default)}.` : ""];
    return [code(required ? name : `${name}?`), typeOf(schema), meaning.join(" ").trim()];
  };
  return list.length > 0 ? [table([heading, "Type", "Meaning"], list.map(row))] : [];
}

function describeMethod({ name, summary, params, result }: Method): string[] {
  const returns = result ? ` Returns ${typeOf(result.schema)}.` : "";
  return [`### ${name}`, summary + returns, ...members("Parameter", params)];
}

function describeShape(schema: Schema): string[] {
  if (schema.type === "object") {
    const { properties = {}, required = [] } = schema;
    const member = ([name, schema]: [string, Schema]) => ({ name, schema, required: required.includes(name) });
    const list = Object.entries(properties).map(member);
    return list.length > 0 ? members("Member", list) : ["An empty object."];
  }
  const values = alternatives(schema)?.map((value) => [typeOf(value), prose(value.description)]);
  return [values ? table(["Value", "Meaning"], values) : `${typeOf(schema)}.`];
}

export function reference({ methods, components }: OpenRpc): string {
  const requests = methods.filter((method) => method.result);
  const notifications = methods.filter((method) => !method.result);
  const describeType = ([name, schema]: [string, Schema]) => [
    `### Type ${name}`,
    prose(schema.description),
    ...describeShape(schema),
  ];
  const errors = Object.values(components.errors).sort((one, other) => one.code - other.code);
  const blocks = [
    INTRODUCTION,
    table(
      ["Name", "Summary"],
      methods.map(({ name, summary }) => [methodLink(name), summary]),
    ),
    "## Methods",
    ...requests.flatMap(describeMethod),
    "## Notifications",
    ...notifications.flatMap(describeMethod),
    "## Errors",
    `The \`data\` of each is a ${typeLink("Problem")}, and ${typeLink("ProblemKind")} says what the kinds mean.`,
    table(
      ["Code", "Kind"],
      errors.map((error) => [String(error.code), code(error.message)]),
    ),
    "## Types",
    ...Object.entries(components.schemas).flatMap(describeType),
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
