import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

import { Ajv } from "ajv";
import formats from "ajv-formats";

import { Connection, FRAMINGS } from "./support/connection.ts";
import { codeBlocks, eventTypes, openrpc, read } from "./support/documents.ts";
import { Project } from "./support/project.ts";
import { reference } from "./support/reference.ts";
import { judgesOf } from "./support/validate.ts";

const metaSchema = (name: string) => (createRequire(import.meta.url)(name) as { default: object }).default;

test("openrpc.json is valid by the OpenRPC meta-schema", () => {
  // These two name each other as their dialect, which is draft 7 under another address.
  const ajv = formats.default(new Ajv({ strict: false, validateSchema: false }));
  ajv.addSchema(metaSchema("@json-schema-tools/meta-schema"), "https://meta.json-schema.tools");
  const validate = ajv.compile(metaSchema("@open-rpc/meta-schema"));
  assert.ok(validate(openrpc), ajv.errorsText(validate.errors));

  const withMethod = (schema: object) => ({ ...openrpc, methods: [{ name: "a", params: [{ name: "b", schema }] }] });
  assert.ok(validate(withMethod({ type: "string" })));
  assert.ok(!validate(withMethod({ type: "text" })));
});

test("every reference in openrpc.json resolves", () => {
  for (const { name } of openrpc.methods) judgesOf(name);
});

test("the server describes itself with openrpc.json", async (t) => {
  assert.deepEqual(await new Connection(t, new Project(t), FRAMINGS.NDJSON).call("rpc.discover"), openrpc);
});

test("the reference page is up to date", () => {
  assert.ok(read("docs/reference.md") === reference(openrpc), "run `npm run generate` in tests/protocol");
});

test("the protocol's page lists every type of event, and no other", () => {
  const [, table = ""] = /^\| About \| Types \|$(.*?)\n\n/ms.exec(read("docs/protocol.md")) ?? [];
  assert.deepEqual(table.match(/(?<=`)\w+\.\w+(?=`)/g)?.sort(), eventTypes.toSorted());
});

test("the script in the protocol's page runs a task", (t) => {
  const [script = ""] = codeBlocks("docs/protocol.md", "sh");
  assert.match(new Project(t).sh(script), /"id":4,.*"state":"completed"/);
});

test("the client in the manual runs a plan, and passes on an answer", (t) => {
  const [client = ""] = codeBlocks("docs/own-client.md", "python");
  const project = new Project(t).withTools("python3").write("../client.py", client);
  project.script(
    "agent",
    `[ $T = greet ] || grep -q 'The answer: 8080' && echo x > $T || echo 'LANEWAY_QUESTION: Which port?'`,
  );

  assert.throws(() => project.sh("python3 ../client.py"), /tasks\.toml/);
  project.tasks({ greet: "", serve: 'needs = ["greet"]' });
  const printed = project.sh("echo 8080 | python3 ../client.py");

  // With a head start, `serve` may ask before `greet` has landed.
  assert.match(printed, /greet: landed.*serve: landed/s);
  assert.match(printed, /Which port\?.*serve: landed.*completed$/s);
});
