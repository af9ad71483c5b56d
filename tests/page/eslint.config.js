import js from "@eslint/js";

export default [
  js.configs.recommended,
  // A page's files share one scope, in which the type checker finds what is not defined.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": ["error", { destructuring: "all" }] } },
  {
    files: ["src/**/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": ["error", { property: "innerHTML" }, { property: "insertAdjacentHTML" }],
    },
  },
];
