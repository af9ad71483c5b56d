// The page of a comparison: its verdict and the cause, what changed for each name, and both traces in one flame graph.

const comparison = /** @type {Comparison} */ (data);
/** So many changed names are told of at the top. */
const FIRST_CHANGES = 2;

const GRAPHS = [
  ...comparison.changes.map(({ label, noun, flame }) => ({ label, flame, unit: `for each ${noun}` })),
  { label: "All waiting", flame: comparison.waiting, unit: "in each second, of waits that hold work up" },
];

/** The names whose verdict is that of the whole, the one that changed by the greatest factor first. */
const DECIDING = comparison.changes
  .filter(({ verdict }) => verdict === comparison.verdict && ["worse", "better"].includes(verdict))
  .toSorted((ours, theirs) => factorOf(theirs) - factorOf(ours));

/** @param {Change} change */
function factorOf({ means: [before, after] }) {
  return before && after ? Math.abs(Math.log(after / before)) : 0;
}

const chosenGraph = () =>
  choices.among("graph", GRAPHS) ?? GRAPHS[comparison.changes.indexOf(DECIDING[0])] ?? GRAPHS[0];

/** @param {number} index */
function graphChooser(index, words = make("code", {}, GRAPHS[index].label)) {
  const click = () => {
    choices.set({ graph: index + 1, zoom: "" });
    goTo(document.getElementById("stacks"));
  };
  const button = make("button", { class: "link", click }, words);
  choices.watch(["graph"], () => (button.ariaPressed = String(chosenGraph() === GRAPHS[index])));
  return button;
}

/** @param {Change["causes"][number]} cause */
function causeLine({ title, frame, times: [before, after] }) {
  const size = make("b", {}, `${after > before ? "+" : "−"}${brief(Math.abs(after - before))} each: `);
  return make("p", {}, size, say(title), frame !== null && make("code", { class: "faint" }, ` ${lineOf(frame)}`));
}

/** @param {Change} change */
function changeCard(change) {
  const [before, after] = change.means.map(brief);
  const name = graphChooser(comparison.changes.indexOf(change));
  const sentence = make(
    "p",
    { class: "sentence" },
    `One ${change.noun} of `,
    name,
    ` takes ${after} in place of ${before}, on average.`,
  );
  const head = make("div", { class: "head" }, badge(change.verdict, change.verdict), sentence);
  return make("article", { class: "finding" }, head, make("div", { class: "details" }, change.causes.map(causeLine)));
}

/** Only the first is open. @param {"new" | "gone"} word @param {Finding[]} findings @param {boolean} leads */
function findingCards(word, findings, leads) {
  return findings.map((finding, index) => {
    const show = (/** @type {boolean} */ isOpen) => {
      details.hidden = !isOpen;
      opener.ariaExpanded = String(isOpen);
      opener.textContent = isOpen ? "Close" : "Open";
    };
    const opener = make("button", { class: "opener", click: () => show(details.hidden !== false) });
    const grade = badge(word === "new" ? finding.severity : "better", `${word} · ${finding.kind}`);
    const { card, details } = findingCard(finding, grade, opener, false);
    show(leads && index === 0);
    return card;
  });
}

function changesSection() {
  const titles = ["Work", "Verdict", "Mean", "p50", "p99", "Count", "What grew or shrank"];
  const head = titles.map((title, index) => make("th", { class: index % 6 ? "" : "words" }, title));
  const rows = comparison.changes.map(({ verdict, figures, causes }, index) =>
    make(
      "tr",
      {},
      make("td", { class: "words" }, graphChooser(index)),
      make("td", {}, badge(verdict, verdict)),
      figures.map((figure) => make("td", {}, figure)),
      make("td", { class: "words" }, causes.map(causeLine)),
    ),
  );
  const table = make("table", {}, make("thead", {}, make("tr", {}, head)), make("tbody", {}, rows));
  const scroll = make("div", { class: "scroll" }, table);
  return make("section", { id: "work" }, heading("Before → after"), scroll, unlisted(comparison.unlisted, "more name"));
}

function graphSection() {
  /** @param {Box} box */
  const color = ({ parts: [before = 0, after = 0], amount }) => {
    const strength = Math.min(100, (150 * Math.abs(after - before)) / amount);
    return `color-mix(in srgb, var(--${after > before ? "lock" : "network"}) ${strength}%, var(--other))`;
  };
  /** @param {Box} box */
  const describe = ({ parts: [before = 0, after = 0] }) => `${brief(before)} → ${brief(after)} ${chosenGraph().unit}`;
  const flame = flameGraph(color, describe);
  const total = make("p", { id: "total" });
  choices.watch(["graph"], () => {
    /** @type {(change: Times) => Entry[]} */
    const sides = ([stack, ...times]) => times.map((time, side) => [stack, side, time]);
    const root = flame.show(chosenGraph().flame.flatMap(sides));
    const help = ". A box's width is its time before and after together.";
    fill(total, make("code", {}, chosenGraph().label), ": ", make("b", {}, describe(root)), help);
  });
  const waiting = graphChooser(GRAPHS.length - 1, make("span", {}, "All waiting"));
  const bar = heading("Stacks", legend("lock", "grew"), legend("network", "shrank"), waiting, flame.controls);
  return make("section", { id: "stacks", tabindex: -1 }, make("div", { class: "sticky" }, bar, total), flame.parts);
}

function comparisonPage() {
  const { sides, headline, warnings, added, gone, changes } = comparison;
  const isBetter = comparison.verdict === "better";
  const cards = [findingCards("new", added, !isBetter), findingCards("gone", gone, isBetter)];
  return make(
    "main",
    {},
    make("h1", {}, `After the change, it is ${headline}`),
    make("p", { class: "faint" }, sides.join(" → ")),
    warnings.map((words) => make("p", { class: "alert" }, words)),
    make(
      "section",
      { id: "findings" },
      DECIDING.slice(0, FIRST_CHANGES).map(changeCard),
      (isBetter ? cards.toReversed() : cards).flat(),
      added.length + gone.length === 0 && make("p", { class: "faint" }, "No finding is new, and none is gone."),
      unlisted(comparison.unlistedFindings, "more finding"),
    ),
    changes.length > 0 && changesSection(),
    graphSection(),
  );
}

document.body.append(comparisonPage());
