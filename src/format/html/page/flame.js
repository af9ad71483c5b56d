// A flame graph with its root on top, which zooms and searches, by mouse or by keyboard.

const FLAME_ROW = 20;
/** A box with less of the width is not drawn, unless the search finds something in it. */
const FLAME_SMALLEST = 0.002;
const MOST_BOXES = 6000;
const MOST_LINES = 3;

/**
 * @param {(box: Box) => string} color
 * @param {(box: Box, root: Box) => string} describe its time
 */
function flameGraph(color, describe) {
  const help = "Callers are above what they call. Choose a box to zoom in, and one above it to zoom out.";
  const graph = make("div", { class: "flame", id: "flame", role: "group", "aria-label": `Flame graph. ${help}` });
  const matched = make("span", { class: "faint", id: "matched", role: "status" });
  const input = () => {
    choices.set({ search: search.value }, "search");
    graph.querySelector(".match")?.scrollIntoView({ block: "nearest" });
  };
  const words = "Search functions and files";
  const search = make("input", { type: "search", id: "search", placeholder: words, "aria-label": words, input });
  let root = emptyBox(-1, 0);
  /** @type {Cell[]} */
  let cells = [];

  /** @param {Box} box @param {number} folded */
  function lines(box, folded) {
    const heaviest = [...box.lines].toSorted((ours, theirs) => theirs[1] - ours[1]).slice(0, MOST_LINES);
    const share = (/** @type {number} */ amount) => (box.lines.size > 1 ? ` (${percent(amount, box.amount)})` : "");
    return [
      make("code", {}, make("b", {}, nameOf(box))),
      ...heaviest.map(([frame, amount]) => lineOf(frame) && make("code", {}, lineOf(frame, true), share(amount))),
      describe(box, root),
      folded > 0 && make("span", { class: "faint" }, `${counted(folded, "library frame")} above it folded`),
    ];
  }

  /** @param {Box[]} chain @param {number} folded @param {string} look @param {Omit<Cell, "button">} cell */
  function addButton(chain, folded, look, { row, left, right }) {
    const box = chain[chain.length - 1];
    const zoom = chain.slice(1).map(({ name }) => name);
    const attributes = {
      class: `${look}${nameOf(box).startsWith("[waits for") ? " divider" : ""}`,
      style: `left: ${100 * left}%; width: ${100 * (right - left)}%; top: ${row * FLAME_ROW}px; --hue: ${color(box)}`,
      "aria-label": `${nameOf(box)}: ${describe(box, root)}`,
      tabindex: -1,
      click: () => choices.set({ zoom: zoom.join(".") }),
    };
    const button = make("button", attributes, right - left > 0.012 && `${folded > 0 ? "⋯ " : ""}${short(nameOf(box))}`);
    explain(button, () => lines(box, folded));
    cells.push({ button, row, left, right });
    return button;
  }

  function draw() {
    const path = zoomPath(root);
    const top = path[path.length - 1];
    const isSought = searchTest();
    const hadFocus = graph.contains(document.activeElement);
    const isFolded = (/** @type {Box[]} */ chain) => {
      const [parent, box] = chain.slice(-2);
      return box && box !== top && !choices.get("frames") && onlyPassesOn(parent, box) && !isSought(box);
    };
    /** @type {HTMLElement | undefined} */
    let topButton;
    /** @param {Box[]} chain @param {number} row @param {number} left @param {number} width */
    const place = (chain, row, left, width, folded = 0) => {
      const box = chain[chain.length - 1];
      const isAbove = chain.length < path.length;
      if (isFolded(chain)) return place([...chain, ...box.children.values()], row, left, width, folded + 1);
      const look = isAbove ? "above" : isSought(box) ? "match" : "";
      const button = addButton(chain, folded, look, { row, left, right: left + width });
      if (box === top) topButton = button;
      if (isAbove) return place(path.slice(0, chain.length + 1), row + 1, 0, 1);
      for (const child of [...box.children.values()].sort((ours, theirs) => theirs.amount - ours.amount)) {
        const share = child.amount / top.amount;
        const isFound = () => search.value !== "" && cells.length < MOST_BOXES && amountFound(child, isSought) > 0;
        if (share >= FLAME_SMALLEST || isFound()) place([...chain, child], row + 1, left, share);
        left += share;
      }
    };
    cells = [];
    if (root.amount > 0) place([root], 0, 0, 1);
    fill(
      graph,
      cells.map(({ button }) => button),
    );
    // A graph that shrank with a zoom would pull the page from under the pointer.
    const height = cells.reduce((rows, { row }) => Math.max(rows, row + 1), 0) * FLAME_ROW;
    graph.style.height = `${Math.max(height, top === root ? 0 : graph.offsetHeight)}px`;
    topButton?.setAttribute("tabindex", "0");
    if (hadFocus) topButton?.focus({ preventScroll: true });
    matched.textContent = search.value && describeMatch(top, isSought);
  }

  /** @param {Box} top @param {(box: Box) => boolean} isSought */
  function describeMatch(top, isSought) {
    const found = amountFound(top, isSought);
    const whole = top === root ? "all" : "the zoom";
    if (found > 0) return `${brief(found)} matches, ${percent(found, top.amount)} of ${whole}`;
    return amountFound(root, isSought) > 0 ? "It matches only outside the zoom" : "Nothing matches";
  }

  moveByArrows(graph, () => cells);
  graph.addEventListener("keydown", (event) => event.key === "Escape" && choices.set({ zoom: "" }));
  choices.watch(["search"], () => (search.value = choices.get("search")));
  choices.watch(["zoom", "search", "frames"], draw);
  return {
    controls: [
      make("label", {}, checkbox("frames"), " All library frames"),
      make("span", { class: "end" }, matched, " ", search),
    ],
    parts: [graph, make("p", { class: "faint" }, help)],
    /** Returns their root. @param {Entry[]} entries */
    show(entries) {
      root = growBoxes(entries);
      draw();
      return root;
    },
  };
}
