import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default defineConfig(js.configs.recommended, typescript.configs.recommendedTypeChecked, {
  languageOptions: {
    parserOptions: { project: ["tsconfig.page.json", "tsconfig.json"], tsconfigRootDir: import.meta.dirname },
  },
  rules: {
    // The type checker knows the globals.
    "no-undef": "off",
    "no-restricted-properties": [
      "error",
      ...MARKUP_SINKS.map((property) => ({ property, message: "Text from tasks and agents must stay text." })),
    ],
    eqeqeq: "error",
  },
});
