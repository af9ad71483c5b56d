// The time axis. A range is chosen on it by dragging, by keyboard, or by typing its ends.

const AXIS_HELP =
  "Drag to choose a range, or use the arrow keys, with Shift to widen it. Escape or a double click chooses all.";
/** @type {Record<string, number>} */
const NANOS_IN = { "": 1e9, s: 1e9, ms: 1e6, us: 1e3, µs: 1e3 };

const chooseAllBins = () => chooseBins([0, BINS]);

/** Its nanoseconds, as in `1.5`, `1,5` or `500ms`. @param {string} text */
function parseTime(text) {
  const [, number, unit] = /^\s*(\d+(?:[.,]\d*)?|[.,]\d+)\s*([mµu]?s|)\s*$/.exec(text) ?? [];
  return Math.round(Number(number?.replace(",", ".")) * NANOS_IN[unit]);
}

/** Why two times are no range, if they are none. @param {Span} span */
function faultOfRange([from, to]) {
  if (Number.isNaN(from + to)) return "Give a time such as 1.5 or 500ms.";
  if (from < ORIGIN || Math.max(from, to) > END) return `This page has ${seconds(ORIGIN)}s to ${seconds(END)}s.`;
  return from >= to ? "The start has to come before the end." : "";
}

/** The boxes always show the range that is in force. */
function rangeBoxes() {
  const complaint = make("span", { id: "complaint", role: "alert" });
  const show = () => boxes.forEach((box, side) => (box.value = seconds(edge(chosenBins()[side]))));
  const change = () => {
    /** @type {Span} */
    const span = [parseTime(boxes[0].value), parseTime(boxes[1].value)];
    const fault = faultOfRange(span);
    if (!fault) chooseBins(binsOf(span));
    complaint.textContent = fault;
    show();
  };
  const boxes = ["from", "to"].map((id) =>
    make("input", { type: "text", id, "aria-label": `${id}, in seconds`, change }),
  );
  choices.watch(RANGE_CHOICES, () => {
    complaint.textContent = "";
    show();
  });
  const all = make("button", { click: chooseAllBins }, "All");
  return make("span", { class: "end" }, complaint, " ", boxes[0], " to ", boxes[1], " s ", all);
}

/** @param {Span} bins @param {string[]} figures */
function readingOf(bins, figures) {
  const [from, to] = bins.map(edge);
  const isLost = !trace.spans.some(([start, end]) => start < to && from < end);
  const { clock } = wallClock(from);
  const title = make("b", {}, `${moment(from)} to ${moment(to)}`, clock && ` · ${clock} UTC`);
  return [title, ...(isLost ? ["The trace has no events here: they were lost to damage, or not recorded."] : figures)];
}

/** @param {HTMLCanvasElement} canvas @param {Plot} plot */
function listenOnAxis(canvas, plot) {
  /** The bins at which the range was begun, and at which it was last moved. */
  let anchor = 0;
  let cursor = -1;
  let drags = 0;
  /** @returns {Span} */
  const range = () => [Math.min(anchor, cursor), Math.max(anchor, cursor) + 1];
  const binUnder = (/** @type {PointerEvent} */ event) => binAt(plot.timeAt(event.offsetX));

  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    anchor = cursor = binUnder(event);
    drags += 1;
  });
  canvas.addEventListener("pointermove", (event) => {
    const bin = binUnder(event);
    const index = Math.max(
      0,
      plot.lanes.findLastIndex((_, index) => plot.topOf(index) <= event.offsetY),
    );
    const lane = plot.lanes[index];
    const figures = lane.read([bin, bin + 1], 1 - (event.offsetY - plot.topOf(index)) / lane.height);
    showTip(readingOf([bin, bin + 1], figures), event.clientX, [event.clientY, event.clientY]);
    if (!canvas.hasPointerCapture(event.pointerId) || cursor === bin) return;
    cursor = bin;
    chooseBins(range(), `drag ${drags}`);
  });
  canvas.addEventListener("pointerleave", hideTip);
  canvas.addEventListener("blur", hideTip);
  canvas.addEventListener("dblclick", chooseAllBins);
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -BINS, End: BINS }[event.key];
    if (event.key === "Escape") chooseAllBins();
    if (!step || isShortcut(event)) return;
    event.preventDefault();
    // A range that came from elsewhere is taken up at its ends.
    const [first, last] = chosenBins();
    if (String(range()) !== String([first, last])) {
      anchor = first;
      cursor = last - first === BINS && !event.shiftKey ? -1 : last - 1;
    }
    cursor = clamp(cursor + step, 0, BINS - 1);
    if (!event.shiftKey) anchor = cursor;
    chooseBins(range(), "keys");
    const { left, top } = canvas.getBoundingClientRect();
    const figures = plot.lanes.flatMap((lane) => lane.read(range()));
    showTip(readingOf(range(), figures), left + plot.x(edge(cursor + 1)), [top + RULER, top + RULER]);
  });
}

function axisSection() {
  const canvas = make("canvas", {
    id: "axis",
    tabindex: 0,
    role: "application",
    "aria-label": `Time axis. ${AXIS_HELP}`,
  });
  const plot = new Plot(canvas);
  const draw = () => plot.draw([edge(chosenBins()[0]), edge(chosenBins()[1])]);
  listenOnAxis(canvas, plot);
  choices.watch(["request"], () => (plot.lanes = makeLanes()));
  choices.watch(["request", ...RANGE_CHOICES], draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

  const isDrawn = (/** @type {number} */ hue) => trace.rows.some((row) => row.hue === hue && row.held);
  const keys = HUES.filter((_, hue) => isDrawn(hue)).map(({ color, words }) => legend(color, words));
  const stops = trace.series.paused.some((share) => share > 0) && legend("ink", "world stopped");
  const help = make("p", { class: "faint" }, AXIS_HELP);
  return make("section", { id: "time" }, heading("Over time", keys, stops, rangeBoxes()), canvas, plot.probe, help);
}
