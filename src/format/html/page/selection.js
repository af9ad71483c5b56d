// The trace, and the part of it that is chosen: a range of whole bins, and perhaps a request's name.

const trace = /** @type {Trace} */ (data);
const [ORIGIN, END] = [trace.window[0], Math.max(...trace.window)];
const BINS = Math.max(1, Math.ceil((END - ORIGIN) / trace.width));
/** In the order of the Rust side's `Hue`: each one's colour and words. */
const HUES = Object.entries({ lock: "lock", queue: "queue", network: "network", syscall: "syscall", timer: "timer", cpu: "waiting for a CPU", gc: "GC or pause", running: "running", other: "other" });
const RUNNING = 7;

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {number} bin */
const edge = (bin) => Math.min(ORIGIN + bin * trace.width, END);

/** @param {number} time */
const binAt = (time) => clamp(Math.floor((time - ORIGIN) / trace.width), 0, BINS - 1);

/** Exactly, as `--from` takes it. @param {number} nanos */
const seconds = (nanos) => (nanos / 1e9).toFixed(9).replace(/\.?0+$/, "");

/** The first bin chosen, and the one after the last. @returns {Span} */
function chosenBins() {
  const [from, to] = ["from", "to"].map((name) => Math.round(parseFloat(choices.get(name)) * 1e9));
  const first = Number.isNaN(from) ? 0 : binAt(from);
  return [first, Number.isNaN(to) ? BINS : Math.max(first, binAt(to - 1)) + 1];
}

/** The choices for the bins that cover a span. @param {number} from @param {number} to */
function spanChoices(from, to) {
  const [first, last] = [binAt(from), binAt(Math.max(from, to - 1))];
  return { from: first > 0 ? seconds(edge(first)) : "", to: last < BINS - 1 ? seconds(edge(last + 1)) : "" };
}

/** The view that shows a finding best. @param {Finding} finding */
const viewOf = ({ kind, inRequests }) => (kind === "gc" || kind === "pause" ? "gc" : inRequests ? "latency" : "wall");

/** That of the worst finding, if it is grave. */
function usualView() {
  const worst = trace.findings.find(({ severity }) => severity !== "info");
  return worst ? viewOf(worst) : trace.rows.some((row) => row.view === "latency") ? "latency" : "wall";
}

/** Its index, or -1. */
const chosenRequest = () => trace.requests.findIndex(({ name }) => name === choices.get("request"));

/** A view's rows, of the chosen request if there is one. @param {string} view */
function chosenRows(view) {
  const request = chosenRequest();
  return trace.rows.filter((row) => row.view === view && (request < 0 || row.request === request));
}

/** Their sum in each bin. @param {Row[]} rows */
function sumByBin(rows) {
  const sums = Array.from({ length: BINS }, () => 0);
  for (const row of rows) row.sums.forEach((amount, index) => (sums[Math.min(row.first + index, BINS - 1)] += amount));
  return sums;
}

/** The time of day in UTC, if the trace has it. @param {number} time @param {number} decimals */
function wallClock(time, decimals) {
  const date = new Date((trace.startedMs ?? NaN) + (time - trace.spans[0][0]) / 1e6);
  return date.toJSON()?.split("T")[1].slice(0, decimals > 0 ? 9 + Math.min(decimals, 3) : 8) ?? "";
}
