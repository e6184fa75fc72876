import client from "../typescript/eslint.config.js";

export default [...client, { languageOptions: { parserOptions: { tsconfigRootDir: import.meta.dirname } } }];
