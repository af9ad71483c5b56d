// A flame graph with its root on top, which zooms and searches, by mouse or by keyboard.

const FLAME_ROW = 20;
/** A box with less of the width is not drawn. */
const FLAME_SMALLEST = 0.002;
/** The choices that a flame graph depends on. */
const FLAME_CHOICES = ["zoom", "search", "frames"];

/** @param {string} name */
function isSought(name) {
  const words = choices.get("search").toLowerCase();
  return words !== "" && name.toLowerCase().includes(words);
}

/**
 * @param {{stack: number, amount: number, parts: number[]}[]} entries
 * @returns {Box} Unless all frames are wanted, a run of the standard library's has only its first.
 */
function growFlame(entries) {
  /** @param {string} name @returns {Box} */
  const empty = (name) => ({ name, amount: 0, parts: [], children: new Map() });
  const [root, hasAll, sought] = [empty("all"), choices.get("frames") !== "", data.names.map(isSought)];
  for (const { stack, amount, parts } of entries) {
    let [box, follows] = [root, false];
    const add = () => {
      box.amount += amount;
      parts.forEach((part, index) => (box.parts[index] = (box.parts[index] ?? 0) + part));
    };
    add();
    for (const frame of data.stacks[stack]) {
      const [index, , , isStandard] = data.frames[frame];
      if (hasAll || !(isStandard && follows) || sought[index]) {
        const name = data.names[index];
        const child = box.children.get(name) ?? empty(name);
        box.children.set(name, child);
        box = child;
        add();
      }
      follows = isStandard === 1;
    }
  }
  return root;
}

/** The amount under boxes that the search matches. @param {Box} box @returns {number} */
function soughtIn(box) {
  return sum([...box.children.values()].map((child) => (isSought(child.name) ? child.amount : soughtIn(child))));
}

/**
 * @param {(box: Box) => string} color
 * @param {(box: Box, root: Box) => string} describe
 */
function flameGraph(color, describe) {
  const graph = make("div", { class: "flame", id: "flame", role: "group", "aria-label": "Flame graph. Arrows move, Enter zooms, Escape zooms out." });
  const readout = make("p", { class: "readout" });
  const matched = make("span", { class: "faint", id: "matched", role: "status" });
  const search = make("input", { type: "search", id: "search", placeholder: "Search functions", "aria-label": "Search functions", input: () => choices.set({ search: search.value }) });
  choices.watch(["search"], () => (search.value = choices.get("search")));
  /** @type {{button: HTMLElement, depth: number, left: number, right: number}[]} */
  let drawn = [];

  graph.addEventListener("keydown", (event) => {
    const from = drawn.find(({ button }) => button === event.target);
    if (event.key === "Escape") choices.set({ zoom: "" });
    if (!from || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const row = (/** @type {number} */ step) => drawn.filter(({ depth }) => depth === from.depth + step);
    const overlaps = (/** @type {typeof from} */ { left, right }) => left < from.right - 1e-9 && right > from.left + 1e-9;
    const [peers, above, below] = [row(0), row(-1).find(overlaps), row(1).find(overlaps)];
    const to = { ArrowLeft: peers[peers.indexOf(from) - 1], ArrowRight: peers[peers.indexOf(from) + 1], ArrowUp: above, ArrowDown: below }[event.key];
    to?.button.focus();
  });

  /** @param {Box} root */
  function draw(root) {
    const path = [root];
    for (const name of choices.get("zoom").split("\n")) {
      const child = path[path.length - 1].children.get(name);
      if (!child) break;
      path.push(child);
    }
    const [top, hadFocus] = [path[path.length - 1], graph.contains(document.activeElement)];
    drawn = [];
    /** @param {Box[]} chain @param {number} left @param {number} width */
    const place = (chain, left, width) => {
      const [box, depth] = [chain[chain.length - 1], chain.length - 1];
      const words = `${box.name}: ${describe(box, root)}`;
      const tell = () => (readout.textContent = words);
      const zoom = chain.slice(1).map(({ name }) => name).join("\n");
      const look = depth > 0 && isSought(box.name) ? "match" : depth < path.length - 1 ? "above" : "";
      const style = `left: ${100 * left}%; width: ${100 * width}%; top: ${depth * FLAME_ROW}px; --hue: ${color(box)}`;
      const events = { click: () => choices.set({ zoom }), focus: tell, pointerenter: tell };
      const button = make("button", { class: look, style, title: words, "aria-label": words, tabindex: box === top ? 0 : -1, ...events }, width > 0.012 && short(box.name));
      drawn.push({ button, depth, left, right: left + width });
      if (depth < path.length - 1) return place(path.slice(0, depth + 2), 0, 1);
      for (const child of [...box.children.values()].sort((ours, theirs) => theirs.amount - ours.amount)) {
        const share = child.amount / top.amount;
        if (share >= FLAME_SMALLEST) place([...chain, child], left, share);
        left += share;
      }
    };
    if (root.amount > 0) place([root], 0, 1);
    graph.replaceChildren(...drawn.map(({ button }) => button));
    graph.style.height = `${drawn.reduce((rows, { depth }) => Math.max(rows, depth + 1), 0) * FLAME_ROW}px`;
    if (hadFocus) drawn.find(({ button }) => button.tabIndex === 0)?.button.focus();
    else readout.textContent = root.amount > 0 ? "Callers are above what they call. Choose a box to zoom in, and one above it to zoom out." : "";
    matched.textContent = choices.get("search") && `${percent(soughtIn(root), root.amount)} matches`;
  }

  const controls = [toggle("frames", "All library frames"), make("span", { class: "end" }, matched, " ", search)];
  return { controls, parts: [graph, readout], draw };
}
