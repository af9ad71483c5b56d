// The time axis: draws the lanes on a canvas, and lets a range be chosen by dragging or by keyboard.

function axisSection() {
  const help = "Drag to choose a range, or use the arrow keys, with Shift to widen it. Escape or a double click chooses all.";
  const canvas = make("canvas", { id: "axis", tabindex: 0, role: "application", "aria-label": `Time axis. ${help}` });
  const readout = make("p", { class: "readout" }, help);
  const probe = make("span", { hidden: true });
  const ruler = trace.startedMs === null ? 18 : 32;
  /** @type {Lane[]} */
  let lanes = [];
  // In a narrow window, titles go above their lanes.
  const layout = () => (canvas.clientWidth < 640 ? { left: 48, gap: 18 } : { left: 200, gap: 6 });
  const span = END - ORIGIN || 1;
  const timeOf = (/** @type {MouseEvent} */ event) => ORIGIN + (span * (event.offsetX - layout().left)) / (canvas.clientWidth - layout().left);
  const topOf = (/** @type {number} */ index) => ruler + layout().gap + sum(lanes.slice(0, index).map((lane) => lane.height + layout().gap));

  function draw() {
    const [{ left, gap }, width, ratio] = [layout(), canvas.clientWidth, devicePixelRatio];
    const height = topOf(lanes.length) - gap;
    const context = canvas.getContext("2d");
    if (!context || width === 0) return;
    [canvas.width, canvas.height, canvas.style.height] = [width * ratio, height * ratio, `${height}px`];
    context.scale(ratio, ratio);
    const colors = new Map();
    const paint = (/** @type {string} */ name, opacity = 1) => {
      // Only the browser can say what a variable comes to in this theme.
      if (!colors.has(name)) {
        probe.style.color = `var(--${name})`;
        colors.set(name, getComputedStyle(probe).color);
      }
      [context.fillStyle, context.globalAlpha] = [colors.get(name), opacity];
    };
    const x = (/** @type {number} */ time) => Math.round((left + ((width - left) * (time - ORIGIN)) / span) * ratio) / ratio;
    /** @param {Span} times @param {number} top @param {number} tall */
    const fill = ([from, to], top, tall) => context.fillRect(x(from), top, Math.max(x(to) - x(from), 1 / ratio), tall);
    /** @param {string} words @param {number} at @param {number} y @param {CanvasTextAlign} align */
    const write = (words, at, y, align, color = "faint") => {
      paint(color);
      [context.font, context.textAlign] = [`${color === "ink" ? 12 : 11}px system-ui, sans-serif`, align];
      context.fillText(words, at, y);
    };

    lanes.forEach((lane, index) => {
      const top = topOf(index);
      paint("panel");
      fill([ORIGIN, END], top, lane.height);
      lane.draw((times, low, high, color, opacity) => {
        if (high <= low) return;
        paint(color, opacity);
        const tall = Math.max((high - low) * lane.height, color === "ink" ? 1 : 0);
        fill(times, top + (1 - low) * lane.height - tall, tall);
      });
      write(lane.title, gap > 6 ? left : 0, gap > 6 ? top - 4 : top + lane.height / 2 + 4, "left", "ink");
      write(lane.scale[0], left - 4, top + 9, "right");
      write(lane.scale[1], left - 4, top + lane.height, "right");
    });

    const rough = span / Math.max(1, (width - left) / 90);
    const step = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough))).find((step) => step >= rough) ?? rough;
    const decimals = clamp(9 - Math.floor(Math.log10(step)), 0, 9);
    for (let time = Math.ceil(ORIGIN / step) * step; time <= END && x(time) < width - 30; time += step) {
      paint("faint", 0.25);
      context.fillRect(x(time), 0, 1, height);
      write(`${(time / 1e9).toFixed(decimals)}s`, x(time) + 4, 11, "left", "ink");
      if (x(time) < width - 75) write(wallClock(time, decimals), x(time) + 4, 26, "left");
    }

    trace.spans.forEach(([to], index) => {
      const from = Math.max(trace.spans[index - 1]?.[1] ?? to, ORIGIN);
      if (from >= Math.min(to, END)) return;
      paint("paper");
      fill([from, Math.min(to, END)], ruler, height);
      if (x(to) - x(from) > 55) write("damaged", (x(from) + x(Math.min(to, END))) / 2, ruler + 60, "center", "ink");
    });

    const [from, to] = chosenBins().map(edge);
    if (from === ORIGIN && to === END) return;
    paint("paper", 0.68);
    fill([ORIGIN, from], ruler, height);
    fill([to, END], ruler, height);
    paint("accent");
    [from, to].forEach((time) => context.fillRect(x(time) - 1, ruler, 2, height));
    fill([from, to], ruler, 3);
  }

  /** The bins at which a range was begun, and at which it was last moved. */
  let [anchor, cursor] = [0, -1];
  const choose = () => choices.set({ ...spanChoices(edge(Math.min(anchor, cursor)), edge(Math.max(anchor, cursor) + 1)), finding: "" });
  const chooseAll = () => choices.set({ from: "", to: "", finding: "" });
  /** @param {number} time @param {number} y */
  const tell = (time, y) => {
    const values = lanes.map((lane, index) => lane.read(time, 1 - (y - topOf(index)) / lane.height));
    const isLost = !trace.spans.some(([from, to]) => from <= time && time <= to);
    readout.textContent = [`${(time / 1e9).toFixed(3)}s ${wallClock(time, 3)}`, ...(isLost ? ["lost to damage"] : values)].join(" · ");
  };
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    anchor = cursor = binAt(timeOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    tell(clamp(timeOf(event), ORIGIN, END - 1), event.offsetY);
    if (!canvas.hasPointerCapture(event.pointerId) || cursor === binAt(timeOf(event))) return;
    cursor = binAt(timeOf(event));
    choose();
  });
  canvas.addEventListener("pointerleave", () => (readout.textContent = help));
  canvas.addEventListener("dblclick", chooseAll);
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -BINS, End: BINS }[event.key];
    if (event.key === "Escape") chooseAll();
    if (!step) return;
    event.preventDefault();
    cursor = clamp(cursor + step, 0, BINS - 1);
    if (!event.shiftKey) anchor = cursor;
    choose();
    tell(edge(cursor), 0);
  });

  const [from, to] = ["from", "to"].map((name, side) => {
    const change = () => choices.set({ [name]: input.value, finding: "" });
    const input = make("input", { type: "number", id: name, step: "any", min: 0, "aria-label": `${name}, in seconds`, change });
    choices.watch(["from", "to"], () => (input.value = seconds(edge(chosenBins()[side]))));
    return input;
  });
  const range = make("span", { class: "end" }, from, " to ", to, " s ", make("button", { click: chooseAll }, "All"));
  const keys = HUES.filter((_, hue) => trace.rows.some((row) => row.hue === hue && !row.idle && row.view === "wall"));
  if (trace.series.paused.some((share) => share > 0)) keys.push(["ink", "world stopped"]);
  choices.watch(["request"], () => (lanes = makeLanes()));
  choices.watch(["request", "from", "to"], draw);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
  return make("section", {}, heading("Over time", ...keys.map(([color, words]) => legend(color, words)), range), canvas, probe, readout);
}
