// Draws lanes on a canvas, under a ruler of time.

const SPAN = END - ORIGIN || 1;
const RULER = trace.startedMs === null ? 18 : 32;

class Plot {
  /** @type {Lane[]} */
  lanes = [];
  /** Only the browser can say what a variable of colour comes to in this theme. */
  probe = make("span", { hidden: true });

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    /** @type {Map<string, string>} */
    this.colors = new Map();
    this.width = 0;
  }

  /** In a narrow window, titles go above their lanes. */
  get isNarrow() {
    return this.width < 640;
  }

  get left() {
    return this.isNarrow ? 48 : 200;
  }

  /** @param {number} time */
  x(time) {
    const exact = this.left + ((this.width - this.left) * (time - ORIGIN)) / SPAN;
    return Math.round(exact * devicePixelRatio) / devicePixelRatio;
  }

  /** @param {number} x */
  timeAt(x) {
    return ORIGIN + (SPAN * (x - this.left)) / (this.width - this.left);
  }

  /** @param {number} index */
  topOf(index) {
    const gap = this.isNarrow ? 18 : 6;
    return RULER + gap + sum(this.lanes.slice(0, index).map((lane) => lane.height + gap));
  }

  /** @param {string} name */
  paint(name, opacity = 1) {
    if (!this.colors.has(name)) {
      this.probe.style.color = `var(--${name})`;
      this.colors.set(name, getComputedStyle(this.probe).color);
    }
    this.context.fillStyle = this.colors.get(name) ?? "";
    this.context.globalAlpha = opacity;
  }

  /** @param {Span} times @param {number} top @param {number} height */
  fill([from, to], top, height) {
    this.context.fillRect(this.x(from), top, Math.max(this.x(to) - this.x(from), 1 / devicePixelRatio), height);
  }

  /** @param {string} words @param {number} x @param {number} y @param {CanvasTextAlign} align */
  write(words, x, y, align, color = "faint") {
    this.paint(color);
    this.context.font = `${color === "ink" ? 12 : 11}px system-ui, sans-serif`;
    this.context.textAlign = align;
    this.context.fillText(words, x, y);
  }

  /** @param {Span} chosen */
  draw(chosen) {
    this.width = this.canvas.clientWidth;
    if (this.width === 0) return;
    const height = this.topOf(this.lanes.length);
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = height * devicePixelRatio;
    this.canvas.style.height = `${height}px`;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.colors.clear();
    this.lanes.forEach((lane, index) => this.drawLane(lane, this.topOf(index)));
    this.drawGaps(height);
    this.drawRange(chosen, height);
    // Words come last, so that nothing fades them.
    this.drawRuler(height);
    this.lanes.forEach((lane, index) => this.drawTitle(lane, this.topOf(index)));
    if (trace.isCut) this.drawCut(height);
  }

  /** @param {Lane} lane @param {number} top */
  drawLane(lane, top) {
    this.paint("panel");
    this.fill([ORIGIN, END], top, lane.height);
    lane.draw((times, low, high, color, opacity) => {
      if (high <= low) return;
      this.paint(color, opacity);
      const height = Math.max((high - low) * lane.height, color === "ink" ? 1 : 0);
      this.fill(times, top + (1 - low) * lane.height - height, height);
    });
  }

  /** @param {Lane} lane @param {number} top */
  drawTitle(lane, top) {
    if (this.isNarrow) this.write(lane.title, this.left, top - 4, "left", "ink");
    else this.write(lane.title, 0, top + lane.height / 2 + 4, "left", "ink");
    this.write(lane.scale[0], this.left - 4, top + 9, "right");
    this.write(lane.scale[1], this.left - 4, top + lane.height, "right");
  }

  /** @param {number} height */
  drawRuler(height) {
    const step = roundStep(SPAN, (this.width - this.left) / 90);
    const decimals = clamp(9 - Math.floor(Math.log10(step)), 0, 9);
    let lastClock = "";
    for (let time = Math.ceil(ORIGIN / step) * step; time <= END && this.x(time) < this.width - 30; time += step) {
      const x = this.x(time);
      const clock = wallClock(time).clock.slice(0, decimals > 0 ? 12 : 8);
      this.paint("faint", 0.25);
      this.context.fillRect(x, 0, 1, height);
      this.write(`${(time / 1e9).toFixed(decimals)}s`, x + 4, 11, "left", "ink");
      if (x < this.width - 75 && clock !== lastClock) this.write(clock, x + 4, 26, "left");
      lastClock = clock;
    }
  }

  /** @param {number} height */
  drawGaps(height) {
    trace.spans.slice(1).forEach(([start], index) => {
      const from = Math.max(trace.spans[index][1], ORIGIN);
      const to = Math.min(start, END);
      if (from >= to) return;
      this.paint("paper");
      this.fill([from, to], RULER, height);
      if (this.x(to) - this.x(from) > 70)
        this.write("no events", (this.x(from) + this.x(to)) / 2, RULER + 60, "center", "ink");
    });
  }

  /** @param {Span} chosen @param {number} height */
  drawRange([from, to], height) {
    if (from === ORIGIN && to === END) return;
    this.paint("paper", 0.68);
    this.fill([ORIGIN, from], RULER, height);
    this.fill([to, END], RULER, height);
    this.paint("accent");
    for (const time of [from, to]) this.context.fillRect(this.x(time) - 1, RULER, 2, height);
    this.fill([from, to], RULER, 3);
  }

  /** @param {number} height */
  drawCut(height) {
    this.paint("lock");
    for (let y = RULER; y < height; y += 8) this.context.fillRect(this.width - 3, y, 3, 5);
    this.write("cut off here", this.width - 8, RULER + 16, "right", "ink");
  }
}
