import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build/", ".venv/"] },
  js.configs.recommended,
  { files: ["examples/drive/*.js"], languageOptions: { globals: globals.browser } },
];
