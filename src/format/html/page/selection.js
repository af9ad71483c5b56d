// The trace, and the part of it that is chosen: a finding or some work, a range of whole bins, and a view.

const trace = /** @type {Trace} */ (data);
const ORIGIN = trace.window[0];
const END = Math.max(...trace.window);
const BINS = Math.max(1, Math.ceil((END - ORIGIN) / trace.width));
/** The choices that the range depends on. */
const RANGE_CHOICES = ["from", "to", "finding"];

/** @param {number} bin */
const edge = (bin) => Math.min(ORIGIN + bin * trace.width, END);

/** @param {number} time */
const binAt = (time) => clamp(Math.floor((time - ORIGIN) / trace.width), 0, BINS - 1);

/** Exactly, as `--from` takes it. @param {number} nanos */
const seconds = (nanos) => (nanos / 1e9).toFixed(9).replace(/\.?0+$/, "");

/** @param {number} nanos */
const moment = (nanos) => `${(nanos / 1e9).toFixed(3)}s`;

/** The first bin that a span touches, and the one after its last. @param {Span} span @returns {Span} */
const binsOf = ([from, to]) => [binAt(from), binAt(Math.max(from, to - 1)) + 1];

/** @param {Finding} finding */
const isGrave = (finding) => finding.severity !== "info";

/** A page opens on its worst finding, if that is grave. Zero chooses none. */
function chosenFinding() {
  return choices.get("finding") === "" ? trace.findings.find(isGrave) : choices.among("finding", trace.findings);
}

/** Unless a range is chosen, it is that of the finding. @returns {Span} */
function chosenBins() {
  const [from, to] = ["from", "to"].map((name) => Math.round(parseFloat(choices.get(name)) * 1e9));
  if (Number.isNaN(from) && Number.isNaN(to)) return binsOf(chosenFinding()?.span ?? [ORIGIN, END]);
  return binsOf([Number.isNaN(from) ? ORIGIN : from, Number.isNaN(to) ? END : to]);
}

/** Causes are not kept over time, so a range is shown in the view that comes nearest. @param {Span} bins */
function chooseBins([first, last], gesture = "") {
  // A wait that seems idle to a profile may be the very cause.
  const idle = viewOverTime() === "wall" && trace.rows.some((row) => row.idle && row.held) ? 1 : "";
  const view = chosenView() === "causes" ? { view: viewOverTime(), zoom: "", idle } : undefined;
  choices.set({ from: seconds(edge(first)), to: seconds(edge(last)), ...view }, gesture);
}

/** The choices that forget all about the graph. */
const AFRESH = { finding: 0, work: "", cause: "", request: "", from: "", to: "", view: "", zoom: "", idle: "" };

/** The work whose causes the graph has, if it has no finding's. */
function chosenWork() {
  return choices.among("work", trace.work) ?? (chosenFinding() ? undefined : trace.work[0]);
}

function viewOverTime() {
  const finding = chosenFinding();
  if (finding?.kind === "gc" || finding?.kind === "pause") return "gc";
  return (finding ? finding.inRequests : (chosenWork()?.request ?? null) !== null) ? "latency" : "wall";
}

/** Who pays for the collector is not who causes it, so that has a view of its own. */
function chosenView() {
  const given = VIEWS.find(({ view }) => view === choices.get("view"));
  const hasCauses = (chosenFinding()?.evidence ?? chosenWork()?.causes ?? []).length > 0;
  return given?.view ?? (hasCauses && viewOverTime() !== "gc" ? "causes" : viewOverTime());
}

const chosenRequest = () => choices.among("request", trace.requests);

/** A view's rows, of the chosen name of requests if there is one. @param {string} view */
function chosenRows(view) {
  const request = trace.requests.findIndex((one) => one === chosenRequest());
  return trace.rows.filter((row) => row.view === view && (request < 0 || row.request === request));
}

/** Their sum in each bin. @param {Row[]} rows */
function sumByBin(rows) {
  const sums = Array.from({ length: BINS }, () => 0);
  for (const row of rows) row.sums.forEach((amount, index) => (sums[Math.min(row.first + index, BINS - 1)] += amount));
  return sums;
}

/** The date and the time of day in UTC, to the millisecond, if the trace has them. @param {number} time */
function wallClock(time) {
  const date = new Date((trace.startedMs ?? NaN) + (time - trace.spans[0][0]) / 1e6);
  const [day, clock] = date.toJSON()?.slice(0, -1).split("T") ?? ["", ""];
  return { day, clock };
}
