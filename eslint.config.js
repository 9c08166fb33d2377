import js from "@eslint/js";
import globals from "globals";
import typescript from "typescript-eslint";

export default typescript.config(
  { ignores: ["build/", ".venv/", "**/dist/"] },
  js.configs.recommended,
  { files: ["**/*.ts", "**/*.tsx", "**/*.mts"], extends: [typescript.configs.strict] },
  {
    files: ["clients/typescript/src/**/*.ts", "console/src/**/*.{ts,tsx}"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: process.cwd() } },
  },
  { files: ["examples/drive/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["*.js", "clients/typescript/**/*.js", "console/**/*.js", "examples/notes/*.js"], languageOptions: { globals: globals.node } },
  { files: ["console/test/*.js"], languageOptions: { globals: globals.browser } },
);
