import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const nodeTest = { from: "package", package: "node:test", name: "test" };

export default defineConfig({
  files: ["**/*.ts"],
  extends: [ts.configs.strictTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "@typescript-eslint/no-floating-promises": ["error", { allowForKnownSafeCalls: [nodeTest] }],
    "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
  },
});
