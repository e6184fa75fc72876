import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { exec, Project } from "./project.ts";

const PACKAGE = join(import.meta.dirname, "..");

test("the generated types match the protocol", async () => {
  const { stdout } = await exec(process.execPath, ["scripts/generate.ts"], { cwd: PACKAGE });
  const committed = await readFile(join(PACKAGE, "src/protocol.ts"), "utf8");
  assert.ok(stdout === committed, "src/protocol.ts is out of date: run `npm run generate`");
});

test("the manual's example type-checks and runs against the packed archive", async (t) => {
  const project = await Project.create({ "package.json": "{}" });
  t.after(() => project.remove());
  const manual = await readFile(join(PACKAGE, "../../../docs/typescript.md"), "utf8");
  await project.write("example.mts", /```ts\n(.*?)```/s.exec(manual)?.[1] ?? assert.fail("there is no example"));

  const { stdout: archive } = await exec("npm", ["pack", "--silent", "--ignore-scripts", PACKAGE], {
    cwd: project.home,
  });
  const install = ["install", "--silent", "--prefer-offline", "--no-audit", join(project.home, archive.trim())];
  await exec("npm", install, { cwd: project.root });
  const nodeTypes = ["--typeRoots", join(PACKAGE, "node_modules/@types"), "--types", "node"];
  const tsc = join(PACKAGE, "node_modules/.bin/tsc");
  await project.run(
    tsc,
    "--noEmit",
    "--strict",
    "--module",
    "nodenext",
    "--target",
    "esnext",
    ...nodeTypes,
    "example.mts",
  );

  assert.match(await project.run(process.execPath, "example.mts"), /^hello landed[^]*^completed$/m);
});
