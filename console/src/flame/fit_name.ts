// Shortens a function's name to fit a frame. Pure.

type Measure = (character: string) => number;

/** How many UTF-16 units from the start of `text` fit in `room`. */
function fitting(text: string, room: number, measure: Measure): number {
  let length = 0;
  for (const character of text) {
    room -= measure(character);
    if (room < 0) break;
    length += character.length;
  }
  return length;
}

/** Without template arguments and parameters. Go's receivers, as in `(*conn).serve`, stay. */
function withoutBrackets(name: string): string {
  let text = "";
  let depth = 0;
  for (const character of name) {
    if (character === "<" || character === "(") depth++;
    if (depth === 0) text += character;
    if (character === ">" || character === ")") depth--;
    if (depth < 0) return name;
  }
  return depth > 0 || text === "" || name.includes(".(") ? name : text;
}

// Each gives up what says least of what is left: the end of a name tells functions apart.
const STEPS: ((name: string) => string)[] = [
  (name) => name.replace(/^[\w.~/-]*\/(?=[\w-]+\.)/, ""),
  withoutBrackets,
  (name) => name.split("::").slice(-2).join("::"),
  (name) => name.split("::").at(-1)!,
  (name) => name.replace(/^[\w-]+\.\(\*?([^)]+)\)\./, "$1."),
];

export function fitName(name: string, room: number, measure: Measure): string {
  const fits = (text: string) => fitting(text, room, measure) === text.length;
  if (fits(name)) return name;
  let text = name;
  for (const step of STEPS) {
    const shorter = step(text);
    if (shorter !== text && fits(shorter)) return shorter;
    text = shorter;
  }
  return `${text.slice(0, fitting(text, room - measure("…"), measure))}…`;
}
