// Writes the selectors of docs/views.md. Pure.

function word(text: string): string {
  return /^[^\s",=!~]*$/.test(text) ? text : `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** `selector`, narrowed to the samples that have these labels. */
export function withLabels(selector: string, labels: readonly (readonly [string, string])[]): string {
  const terms = labels.map(([key, value]) => `${word(key)}=${word(value)}`);
  return [...(selector === "" || selector === "*" ? [] : [selector]), ...terms].join(",");
}
