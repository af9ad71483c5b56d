// What each strip under the time axis shows.

/** @param {number} bin @returns {Span} */
const binSpan = (bin) => [edge(bin), edge(bin + 1)];

/** How many goroutines spent a bin's time so, on average. @param {Row[]} rows */
const meanByBin = (rows) => sumByBin(rows).map((nanos, bin) => nanos / (edge(bin + 1) - edge(bin) || 1));

/** @param {number} mean */
const rounded = (mean) => Number(mean.toFixed(mean < 10 ? 1 : 0)).toLocaleString("en");

/** The least time in a band. There are two to each doubling. @param {number} band */
const bandStart = (band) => 2 ** (band >> 1) * (band % 2 ? 1.5 : 1);

/** @param {"request" | "wait"} noun @returns {Lane | false} */
function heatLane(noun) {
  const rows = chosenRows(`${noun}s`);
  if (rows.length === 0) return false;
  const high = Math.max(...rows.map((row) => row.key)) + 1;
  // What is 4,000 times faster than the slowest shares the lowest band.
  const low = clamp(Math.min(...rows.map((row) => row.key)), high - 24, high - 4);
  const bands = Array.from({ length: high - low }, (_, index) => sumByBin(rows.filter((row) => Math.max(row.key, low) === low + index)));
  const most = Math.max(...bands.flat());
  return {
    title: noun === "request" ? "Request latency" : "Harmful waits",
    height: 104,
    scale: [brief(bandStart(high)), brief(bandStart(low))],
    draw(pen) {
      bands.forEach((counts, band) =>
        counts.forEach((count, bin) => {
          if (count > 0) pen(binSpan(bin), band / bands.length, (band + 1) / bands.length, "accent", 0.3 + (0.7 * Math.log(count)) / Math.log(most + 1));
        }),
      );
    },
    read(time, height) {
      const band = clamp(Math.floor(height * bands.length), 0, bands.length - 1);
      const least = band > 0 ? brief(bandStart(low + band)) : "0";
      return `${counted(bands[band][binAt(time)], noun)} of ${least} to ${brief(bandStart(low + band + 1))} began`;
    },
  };
}

/** @returns {Lane} */
function harmLane() {
  const rows = chosenRows("wall").filter((row) => !row.idle && row.hue < RUNNING);
  const means = HUES.map((_, hue) => meanByBin(rows.filter((row) => row.hue === hue)));
  const most = Math.max(1, ...meanByBin(rows));
  return {
    title: "Goroutines held up",
    height: 72,
    scale: [rounded(most), "0"],
    draw(pen) {
      for (let bin = 0; bin < BINS; bin++) {
        let low = 0;
        means.forEach((mean, hue) => pen(binSpan(bin), low, (low += mean[bin] / most), HUES[hue][0]));
      }
    },
    read(time) {
      const parts = means.map((mean, hue) => mean[binAt(time)] >= 0.05 && `${rounded(mean[binAt(time)])} ${HUES[hue][1]}`);
      return `held up: ${parts.filter(Boolean).join(", ") || "none"}`;
    },
  };
}

/**
 * @param {string} title @param {string} color
 * @param {number[]} values @param {number} width of their bins
 * @param {number} least that the top stands for @param {(value: number) => string} say
 * @returns {Lane}
 */
function areaLane(title, color, values, width, least, say) {
  const most = Math.max(least, ...values);
  return {
    title,
    height: 28,
    scale: [say(most), ""],
    draw: (pen) => values.forEach((value, bin) => pen([ORIGIN + bin * width, Math.min(ORIGIN + (bin + 1) * width, END)], 0, value / most, color)),
    read: (time) => `${title}: ${say(values[Math.floor((time - ORIGIN) / width)] ?? 0)}`,
  };
}

/** @returns {Lane} */
function collectorLane() {
  const { width, collector, paused } = trace.series;
  const cycles = sumByBin(trace.rows.filter((row) => row.view === "cycles"));
  const work = areaLane("GC", "gc", collector.map(shareOfCpus), width, 1, wholePercent);
  const pauses = areaLane("paused", "ink", paused.map((share) => Math.min(share, 1)), width, 1, wholePercent);
  return {
    ...work,
    title: "GC cycles and pauses",
    draw(pen) {
      work.draw(pen);
      pauses.draw(pen);
      cycles.forEach((count, bin) => count > 0 && pen(binSpan(bin), 0.86, 1, "gc"));
    },
    read: (time) => `${work.read(time, 0)}, ${counted(cycles[binAt(time)], "cycle")} began, ${pauses.read(time, 0)}`,
  };
}

/** @param {number} goroutines */
const shareOfCpus = (goroutines) => Math.min(goroutines / (trace.cpus || 1), 1);

/** @param {number} share */
const wholePercent = (share) => `${Math.round(100 * share)}%`;

function makeLanes() {
  const { width, running, runnable } = trace.series;
  const alive = meanByBin(trace.rows.filter(({ view }) => view === "wall" || view === "filtered"));
  return [
    heatLane("request"),
    usualView() !== "latency" && heatLane("wait"),
    harmLane(),
    areaLane("CPUs busy", "running", running.map(shareOfCpus), width, 1, wholePercent),
    areaLane("Run queue", "running", runnable, width, 1, rounded),
    areaLane("Goroutines", "other", alive, trace.width, 1, rounded),
    collectorLane(),
  ].filter((lane) => lane !== false);
}
