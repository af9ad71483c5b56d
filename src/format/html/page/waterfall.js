// One slow unit of work, step by step, with a lane for each goroutine that held it up.

/** With more other goroutines than this, those of one function share a lane. */
const MOST_LANES = 12;
const MOST_STEPS = 9;

/** @param {Unit} unit */
const lengthOf = (unit) => unit.span[1] - unit.span[0];

/** The request that the page was made for, if it was made for one. */
const FEATURED = trace.slowest
  .filter((unit) => trace.work[unit.work].request !== null && lengthOf(unit) >= (trace.slowerThan ?? Infinity))
  .toSorted((ours, theirs) => lengthOf(theirs) - lengthOf(ours))
  .at(0);

const chosenUnit = () => (choices.get("unit") === "" ? FEATURED : choices.among("unit", trace.slowest));

/** @param {Unit} unit */
function unitButton(unit) {
  const number = trace.slowest.indexOf(unit) + 1;
  const click = () => {
    choices.set({ unit: chosenUnit() === unit ? 0 : number });
    if (chosenUnit()) goTo(document.getElementById("waterfall"));
  };
  const button = make(
    "button",
    { class: "slow", id: `unit-${number}`, click },
    `${unit.isWhole ? "" : "≥"}${brief(lengthOf(unit))}`,
  );
  choices.watch(["unit"], () => (button.ariaPressed = String(chosenUnit() === unit)));
  return button;
}

/** The unit's own lane is first, and has a bar for each wait for another. @param {Unit} unit */
function lanesOf(unit) {
  const others = unit.steps.filter(({ goroutine }) => goroutine !== unit.goroutine);
  const isCrowded = new Set(others.map(({ goroutine }) => goroutine)).size > MOST_LANES;
  /** @type {Bar[]} */
  const own = [];
  /** @type {Map<string, Bar[]>} */
  const lanes = new Map([["", own]]);
  for (const [from, to, index, folded] of unit.bars) {
    const step = unit.steps[index];
    const bar = { from, to, step, folded, doing: step.doing, hue: step.hue };
    const last = own.at(-1);
    if (!step.waiting) {
      own.push(bar);
      continue;
    }
    if (last?.step.waiting && String(last.doing) === String(step.waiting.doing)) last.to = to;
    else own.push({ ...bar, ...step.waiting, folded: 0 });
    const key = isCrowded ? functionOf(step.owner) : step.goroutine;
    if (!lanes.has(key)) lanes.set(key, []);
    lanes.get(key)?.push(bar);
  }
  return [...lanes.values()];
}

/** @param {Unit} unit @param {Bar[]} bars @param {boolean} isOwn */
function laneTitle(unit, bars, isOwn) {
  if (isOwn) return [`The ${trace.work[unit.work].noun}, on goroutine ${unit.goroutine}`];
  const goroutines = [...new Set(bars.map(({ step }) => step.goroutine))];
  const { step } = bars.reduce((longest, bar) => (bar.to - bar.from > longest.to - longest.from ? bar : longest));
  const who = goroutines.length > 1 ? counted(goroutines.length, "goroutine") : `goroutine ${goroutines[0]}`;
  return [make("code", {}, short(functionOf(step.owner))), `, on ${who}`];
}

/** @param {number} length */
function timeScale(length) {
  const step = roundStep(length, innerWidth / 160);
  const times = Array.from({ length: Math.ceil((0.94 * length) / step) }, (_, index) => index * step);
  const tick = (/** @type {number} */ time) =>
    make("span", { style: `left: ${(100 * time) / length}%` }, time ? brief(time) : "0");
  return make("div", { class: "scale" }, times.map(tick));
}

/** What took the most of it, each thing once and with how often it was done. @param {Unit} unit @param {Bar[]} own */
function mainSteps(unit, own) {
  const sorts = Map.groupBy(own, (bar) => `${bar.doing} ${bar.step.waiting ? "" : bar.step.frame}`);
  const timeOf = (/** @type {Bar[]} */ bars) => sum(bars.map(({ from, to }) => to - from));
  const main = [...sorts.values()].filter((bars) => timeOf(bars) >= 0.02 * lengthOf(unit));
  main.sort((ours, theirs) => timeOf(theirs) - timeOf(ours));
  const items = main.slice(0, MOST_STEPS).map((bars) => {
    const [{ hue, doing, step }] = bars;
    const time = timeOf(bars);
    // A call has slivers beside its wait, such as its write.
    const count = bars.filter(({ from, to }) => to - from >= time / bars.length / 5).length;
    const times = count > 1 ? `, ${bars.some(({ folded }) => folded > 0) ? "about " : ""}${count} times` : "";
    const line = !step.waiting && make("code", { class: "faint" }, ` ${lineOf(step.frame)}`);
    return make("li", {}, legend(HUES[hue].color, `${brief(time)} `, say(doing), times, line));
  });
  return make("ul", { id: "steps" }, items);
}

/** @param {Unit} unit */
function waterfall(unit) {
  const length = lengthOf(unit);
  const detail = make("div", { id: "piece" });
  const lanes = lanesOf(unit);
  /** @param {Bar} bar @param {number} row @returns {Cell} */
  const cellOf = ({ from, to, step, folded, doing, hue }, row) => {
    const when = `${brief(to - from)}, from ${brief(from)} after its start`;
    const more = folded > 0 && `with ${counted(folded, "shorter piece")} folded in`;
    const showStack = () =>
      fill(
        detail,
        make("details", { open: true }, make("summary", {}, say(doing), `: ${when}`), listStack(step.stack)),
      );
    const attributes = {
      style: `left: ${(100 * from) / length}%; width: ${(100 * (to - from)) / length}%; --hue: var(--${HUES[hue].color})`,
      "aria-label": `${doing.join("")}: ${when}`,
      tabindex: row === 0 && from === lanes[0][0].from ? 0 : -1,
      click: showStack,
    };
    const button = make("button", attributes, to - from > 0.04 * length && [`${brief(to - from)} `, ...say(doing)]);
    const line = `${functionOf(step.frame)} ${lineOf(step.frame, true)}`;
    explain(button, () => [make("b", {}, say(doing)), make("code", {}, line), when, more]);
    return { button, row, left: from / length, right: to / length, reaches: true };
  };
  const rows = lanes.map((bars, row) => bars.map((bar) => cellOf(bar, row)));
  const tracks = lanes.map((bars, row) => {
    const track = make(
      "div",
      { class: "track" },
      rows[row].map(({ button }) => button),
    );
    return make("div", { class: "lane" }, make("p", {}, laneTitle(unit, bars, row === 0)), track);
  });
  const graph = make(
    "div",
    { role: "group", "aria-label": "Its steps. Choose one to see its stack." },
    timeScale(length),
    tracks,
  );
  moveByArrows(graph, () => rows.flat());
  return [graph, mainSteps(unit, lanes[0]), detail];
}

function waterfallSection() {
  const close = () => {
    const opener = document.getElementById(`unit-${trace.slowest.findIndex((unit) => unit === chosenUnit()) + 1}`);
    choices.set({ unit: 0 });
    opener?.focus();
  };
  const keydown = (/** @type {KeyboardEvent} */ event) => event.key === "Escape" && close();
  const section = make("section", { id: "waterfall", class: "card", tabindex: -1, keydown });
  choices.watch(["unit"], () => {
    const unit = chosenUnit();
    section.hidden = !unit;
    if (!unit) return fill(section);
    const selectTime = () => {
      chooseBins(binsOf(unit.span));
      goTo(document.getElementById("axis"));
    };
    const { label, noun } = trace.work[unit.work];
    const took = ` took ${unit.isWhole ? "" : "at least "}${brief(lengthOf(unit))}, from ${moment(unit.span[0])}`;
    const title = make("h2", {}, `One ${noun} of `, make("code", {}, label), took);
    const buttons = [
      make("button", { click: selectTime }, "Select its time"),
      " ",
      make("button", { click: close }, "Close"),
    ];
    fill(section, make("div", { class: "bar" }, title, make("span", { class: "end" }, buttons)), waterfall(unit));
  });
  return section;
}
