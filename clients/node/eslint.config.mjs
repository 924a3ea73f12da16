import js from "@eslint/js";

export default [
  js.configs.recommended,
  // tsc finds undefined names, and knows Node's globals.
  { rules: { "no-undef": "off", eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  { files: ["**/*.js"], languageOptions: { sourceType: "commonjs" } },
];
