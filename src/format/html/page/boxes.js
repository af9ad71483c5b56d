// The tree of a flame graph: a box for each function under each caller. It also folds and searches that.

const LIBRARY = 1;
const MACHINERY = 2;

/** @param {number} name @param {number} whose @returns {Box} */
const emptyBox = (name, whose) => ({ name, whose, amount: 0, parts: [], lines: new Map(), children: new Map() });

/** @param {Box} box */
const nameOf = (box) => data.names[box.name] ?? "all";

/** @param {Entry[]} entries */
function growBoxes(entries) {
  const root = emptyBox(-1, 0);
  for (const [stack, part, amount] of entries.filter(([, , amount]) => amount > 0)) {
    let box = root;
    const add = () => {
      box.amount += amount;
      box.parts[part] = (box.parts[part] ?? 0) + amount;
    };
    add();
    for (const frame of data.stacks[stack]) {
      const [name, , , whose] = data.frames[frame];
      if (!box.children.has(name)) box.children.set(name, emptyBox(name, whose));
      box = box.children.get(name) ?? box;
      box.lines.set(frame, (box.lines.get(frame) ?? 0) + amount);
      add();
    }
  }
  return root;
}

/** Whether a box's function or file has one of the search's words, which `|` parts. @returns {(box: Box) => boolean} */
function searchTest() {
  const words = choices.get("search").toLowerCase().split("|");
  const wanted = words.map((word) => word.trim()).filter(Boolean);
  const has = (/** @type {string} */ text) => wanted.some((word) => text.toLowerCase().includes(word));
  const isAt = (/** @type {number} */ frame) => has(lineOf(frame, true)) || has(short(functionOf(frame)));
  return (box) => wanted.length > 0 && box.name >= 0 && (has(nameOf(box)) || [...box.lines.keys()].some(isAt));
}

/** The amount in and under the boxes that pass. @param {Box} box @param {(box: Box) => boolean} test @returns {number} */
function amountFound(box, test) {
  return test(box) ? box.amount : sum([...box.children.values()].map((child) => amountFound(child, test)));
}

/**
 * A library's frame that only passes all of its time on says nothing. One at which the time parts
 * ways does, and so does the last before the machinery of waiting.
 * @param {Box} parent @param {Box} box
 */
function onlyPassesOn(parent, box) {
  const [child] = box.children.values();
  if (parent.whose < LIBRARY || box.whose < LIBRARY || child?.amount !== box.amount) return false;
  return box.whose === MACHINERY || (child.whose !== MACHINERY && !nameOf(child).startsWith("["));
}

/** The boxes from the root to the one that is zoomed in on. @param {Box} root */
function zoomPath(root) {
  const path = [root];
  for (const name of choices.get("zoom").split(".").filter(Boolean)) {
    const child = path[path.length - 1].children.get(Number(name));
    if (!child) break;
    path.push(child);
  }
  return path;
}
