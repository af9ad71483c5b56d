// What each strip under the time axis shows, and what it says of some bins.

const MOST_EVENTS = 3;

/** @param {number} bin @returns {Span} */
const binSpan = (bin) => [edge(bin), edge(bin + 1)];

/** How many goroutines spent a bin's time so, on average. @param {Row[]} rows */
const meanByBin = (rows) => sumByBin(rows).map((nanos, bin) => nanos / (edge(bin + 1) - edge(bin) || 1));

/** @param {number} mean */
const rounded = (mean) => Number(mean.toFixed(mean < 10 ? 1 : 0)).toLocaleString("en");

/** @param {number} goroutines */
const shareOfCpus = (goroutines) => Math.min(goroutines / (trace.cpus || 1), 1);

/** @param {number} share */
const wholePercent = (share) => `${Math.round(100 * share)}%`;

/** The least time in a band. There are two to each doubling. @param {number} band */
const bandStart = (band) => 2 ** (band >> 1) * (band % 2 ? 1.5 : 1);

/** The mean of a series over some bins. @param {number[]} values @param {number} width of its own bins @param {Span} bins */
function meanOver(values, width, bins) {
  const [from, to] = bins.map(edge);
  const overlap = (/** @type {number} */ index) => {
    const start = ORIGIN + index * width;
    return Math.max(0, Math.min(to, start + width) - Math.max(from, start));
  };
  return sum(values.map((value, index) => value * overlap(index))) / (to - from || 1);
}

/** @returns {Lane} */
function requestsLane() {
  const all = trace.rows.filter((row) => row.view === "requests");
  const rows = chosenRows("requests");
  const high = Math.max(...all.map((row) => row.key)) + 1;
  // What is 4,000 times faster than the slowest shares the lowest band.
  const low = clamp(Math.min(...all.map((row) => row.key)), high - 24, high - 4);
  const bandOf = (/** @type {Row} */ row) => Math.max(row.key, low) - low;
  const bands = Array.from({ length: high - low }, (_, band) => sumByBin(rows.filter((row) => bandOf(row) === band)));
  const most = Math.max(...bands.flat());
  const lengths = (/** @type {number} */ band) =>
    `${band > 0 ? brief(bandStart(low + band)) : "0"} to ${brief(bandStart(low + band + 1))}`;
  return {
    title: "Requests, by length",
    height: 96,
    scale: [brief(bandStart(high)), brief(bandStart(low))],
    draw(pen) {
      bands.forEach((counts, band) =>
        counts.forEach((count, bin) => {
          const opacity = 0.3 + (0.7 * Math.log(count)) / Math.log(most + 1);
          if (count > 0) pen(binSpan(bin), band / bands.length, (band + 1) / bands.length, "accent", opacity);
        }),
      );
    },
    read(bins, height) {
      const counts = bands.map((band) => sum(band.slice(...bins)));
      const slowest = counts.findLastIndex((count) => count > 0);
      const all = `${counted(sum(counts), "request")} began${slowest < 0 ? "" : `, the slowest of ${lengths(slowest)}`}`;
      if (height === undefined) return [all];
      const band = clamp(Math.floor(height * bands.length), 0, bands.length - 1);
      return [all, `${counts[band].toLocaleString("en")} of ${lengths(band)}`];
    },
  };
}

/** @returns {Lane} */
function heldUpLane() {
  const rows = chosenRows("wall").filter((row) => row.held);
  const means = HUES.map((_, hue) => meanByBin(rows.filter((row) => row.hue === hue)));
  const most = Math.max(1, ...meanByBin(rows));
  return {
    title: "Goroutines held up",
    height: 72,
    scale: [rounded(most), "0"],
    draw(pen) {
      for (let bin = 0; bin < BINS; bin++) {
        let low = 0;
        means.forEach((mean, hue) => pen(binSpan(bin), low, (low += mean[bin] / most), HUES[hue].color));
      }
    },
    read(bins) {
      const counts = means.map((mean) => meanOver(mean, trace.width, bins));
      const parts = counts.flatMap((count, hue) => (count >= 0.05 ? [`${rounded(count)} ${HUES[hue].words}`] : []));
      return [`Goroutines held up: ${parts.join(", ") || "none"}`];
    },
  };
}

/**
 * @param {string} title @param {string} color
 * @param {number[]} values @param {number} width of their bins
 * @param {(value: number) => string} format
 * @returns {Lane}
 */
function areaLane(title, color, values, width, format) {
  const most = Math.max(1, ...values);
  const timeOf = (/** @type {number} */ bin) => Math.min(ORIGIN + bin * width, END);
  return {
    title,
    height: 28,
    scale: [format(most), ""],
    draw: (pen) => values.forEach((value, bin) => pen([timeOf(bin), timeOf(bin + 1)], 0, value / most, color)),
    read: (bins) => [`${title}: ${format(meanOver(values, width, bins))}`],
  };
}

/** The longest of those that touch some bins. @param {string} noun @param {Span[]} events @param {Span} bins */
function listEvents(noun, events, bins) {
  const [from, to] = bins.map(edge);
  const touching = events.filter(([start, end]) => start < to && end >= from);
  touching.sort((ours, theirs) => theirs[1] - theirs[0] - (ours[1] - ours[0]));
  const lines = touching
    .slice(0, MOST_EVENTS)
    .map(([start, end]) => `A ${noun} of ${brief(end - start)} at ${moment(start)}`);
  return touching.length > MOST_EVENTS
    ? [...lines, `and ${counted(touching.length - MOST_EVENTS, `shorter ${noun}`)}`]
    : lines;
}

/** @returns {Lane} */
function collectorLane() {
  const { width, collector, paused } = trace.series;
  const starts = sumByBin(trace.rows.filter((row) => row.view === "cycles"));
  const work = areaLane("CPU time for GC", "gc", collector.map(shareOfCpus), width, wholePercent);
  const pauses = areaLane(
    "World stopped",
    "ink",
    paused.map((share) => Math.min(share, 1)),
    width,
    wholePercent,
  );
  return {
    ...work,
    title: "GC cycles and pauses",
    draw(pen) {
      work.draw(pen);
      pauses.draw(pen);
      starts.forEach((count, bin) => count > 0 && pen(binSpan(bin), 0.86, 1, "gc"));
    },
    read: (bins) => [
      ...work.read(bins),
      ...pauses.read(bins),
      ...listEvents("pause", trace.pauses, bins),
      ...listEvents("GC cycle", trace.cycles, bins),
    ],
  };
}

/** Which lanes there are depends on no choice, so that the page stays still. */
function makeLanes() {
  const { width, running, runnable } = trace.series;
  const alive = meanByBin(trace.rows.filter(({ view }) => view === "wall" || view === "filtered"));
  return [
    trace.rows.some(({ view }) => view === "requests") && requestsLane(),
    heldUpLane(),
    areaLane("CPUs busy", "running", running.map(shareOfCpus), width, wholePercent),
    areaLane("Waiting for a CPU", "running", runnable, width, rounded),
    areaLane("Goroutines", "other", alive, trace.width, rounded),
    collectorLane(),
  ].filter((lane) => lane !== false);
}
