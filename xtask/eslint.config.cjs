// Undefined names are left to the type checker, which knows the browser's.
const rules = ["eqeqeq", "no-eval", "no-implied-eval", "no-shadow", "no-unreachable", "no-unused-vars", "no-var", "prefer-const"];

module.exports = [{ languageOptions: { sourceType: "module" }, rules: Object.fromEntries(rules.map((rule) => [rule, "error"])) }];
