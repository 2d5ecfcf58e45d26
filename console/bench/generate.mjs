// A call tree with a known number of nodes, as folded text. It is the same on every run.

const FUNCTIONS = 20_000;
const DEEPEST = 48;

/** Every function's name has this in it, and the outermost is just this. */
export const MARK = "bench";

export function foldedProfile(nodes) {
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const nameOf = (id) => `${MARK}::Part${id % 97}::step_${id}`;
  const lines = [];
  // Writes a subtree of exactly `size` nodes, shared unevenly among the children.
  const grow = (path, depth, size) => {
    let left = size - 1;
    if (left === 0 || random() < 0.2) lines.push(`${path} ${1 + Math.floor(random() ** 4 * 50)}`);
    for (let id = Math.floor(random() * FUNCTIONS); left > 0; id++) {
      const part = depth === DEEPEST ? 1 : Math.ceil(left * Math.sqrt(random()));
      grow(`${path};${nameOf(id % FUNCTIONS)}`, depth + 1, part);
      left -= part;
    }
  };
  grow(MARK, 1, nodes);
  return `${lines.join("\n")}\n`;
}
