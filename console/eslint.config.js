import js from "@eslint/js";
import typescript from "typescript-eslint";

const STAYS_TEXT = "Names come from profiled programs and must stay text: build elements instead.";

export default typescript.config(
  { ignores: ["dist", "test-results"] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "smart"],
      // Scripts here mix Node's globals with the page's, and tsc checks the names in src.
      "no-undef": "off",
      "no-empty-pattern": ["error", { allowObjectPatternsAsParameters: true }],
    },
  },
  {
    files: ["src/**"],
    rules: {
      "no-eval": "error",
      "no-restricted-syntax": [
        "error",
        { selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']", message: STAYS_TEXT },
        {
          selector: "MemberExpression[property.name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]",
          message: STAYS_TEXT,
        },
      ],
    },
  },
);
