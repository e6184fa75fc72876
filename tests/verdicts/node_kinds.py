"""The JavaScript and TypeScript projects."""

import json
from dataclasses import replace

from kind import INIT, Kind
from languages import Node
from published import Part, Published
from sample import Replacement, Sample

TYPESCRIPT = {"typescript": "7.1.2", "@types/node": "26.6.13"}
IGNORED = {".gitignore": "node_modules/\ndist/\nreports/\n"}
NPM_CI = 'worktree.setup = "npm ci"\n'
PNPM_INSTALL = 'worktree.setup = "pnpm install --frozen-lockfile"\n'
REQUIRE_ASSERT = 'const assert = require("node:assert");\n'
IMPORT_ASSERT = 'import assert from "node:assert";\n'
DROP_BYTES = Replacement("package.json", '"bytes": "3.1.2"', "", "npm install --package-lock-only")

TSCONFIG = json.dumps(
    {"compilerOptions": {"module": "nodenext", "rootDir": "src", "outDir": "dist", "types": ["node"], "strict": True}}
)

# The compiler does not follow `require`, so only the tests notice that a helper is gone.
COMPILED = Node(
    module_path="src/{}.ts",
    module_head="export function value(x: number): number",
    helper_import='const helper = require("./{}");',
    test_path="src/{}.test.ts",
    test_head=IMPORT_ASSERT + 'import { describe, it } from "node:test";\nimport { value } from "./{}";',
)


def manifest(name: str = "sample", /, **fields: object) -> str:
    return json.dumps({"name": name, "version": "1.0.0", "private": True, **fields}, indent=2) + "\n"


def npm_files(scripts: dict[str, str], tools: dict[str, str], **fields: object) -> dict[str, str]:
    package = manifest(scripts=scripts, dependencies={"bytes": "3.1.2"}, devDependencies=tools, **fields)
    return {**IGNORED, "package.json": package}


def with_npm(name: str, source: Sample | Published, *settings: str, test: str = "npm test") -> Kind:
    return Kind(name, source, install="npm install", clean_install="npm ci", test=test, settings=settings)


NPM_TSC = with_npm(
    "npm-tsc",
    Sample(
        COMPILED,
        {
            **npm_files({"build": "tsc", "test": "tsc && node --test dist/*.test.js"}, TYPESCRIPT),
            "tsconfig.json": TSCONFIG,
            "src/size.test.ts": IMPORT_ASSERT + 'import { it } from "node:test";\n\n'
            'it("reads a size", () => assert.equal(require("bytes")("1kb"), 1024));\n',
        },
        drop_dependency=DROP_BYTES,
        hide_tests=Replacement("package.json", "tsc && ", "tsc && rm dist/{part}_front.test.js && "),
    ),
    INIT,
    NPM_CI + 'checks.build = { run = "npm run build", first = true }\nchecks.test.run = "node --test dist/*.test.js"',
)

PNPM = Kind(
    "pnpm",
    Sample(
        replace(
            COMPILED,
            module_path="packages/core/src/{}.ts",
            test_path="packages/app/test/{}.test.js",
            test_head=REQUIRE_ASSERT + 'const { describe, it } = require("node:test");\n'
            'const { value } = require("core/dist/{}");',
        ),
        {
            **IGNORED,
            "package.json": manifest(scripts={"test": "pnpm -r build && pnpm -r test"}),
            "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
            "packages/core/package.json": manifest("core", scripts={"build": "tsc"}, devDependencies=TYPESCRIPT),
            "packages/core/tsconfig.json": TSCONFIG,
            "packages/app/package.json": manifest(
                "app", scripts={"test": "node --test test/*.test.js"}, dependencies={"core": "workspace:*"}
            ),
        },
        drop_dependency=Replacement("packages/app/package.json", '"core": "workspace:*"', "", "pnpm i --lockfile-only"),
        hide_tests=Replacement("packages/app/package.json", "test/*.test.js", "$(ls test/*.js | grep -v {part})"),
    ),
    install="pnpm install",
    clean_install="pnpm install --frozen-lockfile",
    test="pnpm test",
    settings=(
        INIT,
        PNPM_INSTALL + 'checks.build = { run = "pnpm -r build", first = true }\nchecks.test.run = "pnpm -r test"',
    ),
)

JEST_SAMPLE = Sample(
    Node(
        module_path="src/{}.js",
        module_head="exports.value = function (x)",
        helper_import='const helper = require("./{}");',
        test_path="test/{}.test.js",
        test_head=REQUIRE_ASSERT + 'const { value } = require("../src/{}");',
    ),
    {
        **npm_files(
            {"test": "jest"},
            {"jest": "30.5.2", "jest-junit": "17.0.0"},
            jest={"transform": {}, "reporters": ["default", ["jest-junit", {"outputDirectory": "reports"}]]},
        ),
        "test/size.test.js": 'it("reads a size", () => expect(require("bytes")("1kb")).toBe(1024));\n',
    },
    drop_dependency=DROP_BYTES,
    hide_tests=Replacement("package.json", '"test": "jest"', '"test": "jest --testPathIgnorePatterns {part}_front"'),
)
JEST_SETTINGS = NPM_CI + 'checks.test = { run = "npm test", reports = "reports" }'
JEST = with_npm("jest", JEST_SAMPLE, INIT, JEST_SETTINGS)

# Contributors know that one test fails, and go by the rest. Laneway has to learn that from the reports.
JEST_KNOWN = with_npm(
    "jest-known",
    replace(
        JEST_SAMPLE,
        files={**JEST_SAMPLE.files, "test/old.test.js": 'it("has long failed", () => expect(0.1 + 0.2).toBe(0.3));\n'},
        may_lose_tests=False,
    ),
    JEST_SETTINGS,
    test="npm test -- --testNamePattern '^(?!has long failed)'",
)

VITEST = with_npm(
    "vitest",
    Sample(
        replace(
            COMPILED,
            helper_import='import * as helper from "./{}";',
            test_path="test/{}.test.ts",
            test_head=IMPORT_ASSERT + 'import { describe, it } from "vitest";\nimport { value } from "../src/{}";',
        ),
        {
            **npm_files({"test": "vitest run --no-isolate"}, {"vitest": "5.1.2"}, type="module"),
            "test/size.test.ts": 'import bytes from "bytes";\nimport { expect, it } from "vitest";\n\n'
            'it("reads a size", () => expect(bytes("1kb")).toBe(1024));\n',
        },
        drop_dependency=DROP_BYTES,
        hide_tests=Replacement("package.json", "vitest run", "vitest run --exclude test/{part}_front.test.ts"),
    ),
    INIT,
    NPM_CI + 'checks.test.run = "npm test"',
)

DEEP_EQUAL = with_npm(
    "deep-equal",
    Published(
        "(cd ../download; npm pack deep-equal@1.0.1); tar xf ../download/*.tgz --strip-components=1",
        IGNORED,
        (
            Part("index.js", ("", "module.exports = function () { return true; };")),
            Part("lib/keys.js", ("", "module.exports.shim = function () { return []; };")),
            Part("lib/is_arguments.js", ("", "module.exports = function () { return false; };")),
        ),
    ),
    INIT,
    NPM_CI + 'checks.test.run = "npx tape test/*.js"',
)
