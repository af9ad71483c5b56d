// The table of requests and their latencies.

/** @type {[keyof Requests, string][]} */
const COLUMNS = [
  ["label", "Request"],
  ["count", "Count"],
  ["unfinished", "Unfinished"],
  ["total", "Total"],
  ["p50", "p50"],
  ["p99", "p99"],
  ["max", "Longest"],
];

/** @param {Requests} request @param {number} index */
function requestRow(request, index) {
  const click = () => {
    choices.set({ ...AFRESH, request: index + 1, view: "latency" });
    goTo(document.getElementById("time"));
  };
  const name = make("button", { class: "link", title: request.name, click }, make("code", {}, request.label));
  choices.watch(["request"], () => (name.ariaPressed = String(chosenRequest() === request)));
  const counts = [request.count, request.unfinished].map((count) => count.toLocaleString("en"));
  const times = [request.total, request.p50, request.p99, request.max].map(brief);
  const why = request.why && [
    request.why.extra === null ? "as the rest: " : `+${brief(request.why.extra)} `,
    ...say(request.why.title),
  ];
  const figures = [...counts, ...times].map((figure) => make("td", {}, figure));
  return make("tr", {}, make("td", { class: "words" }, name), figures, make("td", { class: "words" }, why));
}

function requestsSection() {
  const rows = trace.requests.map((request, index) => ({ request, row: requestRow(request, index) }));
  const order = () => choices.get("sort") || "total";
  const heads = COLUMNS.map(([key, title]) => {
    const click = () => choices.set({ sort: order() === key ? `-${key}` : key });
    return make("th", { class: key === "label" ? "words" : "" }, make("button", { id: `sort-${key}`, click }, title));
  });
  const body = make("tbody");
  choices.watch(["sort"], () => {
    const column = Math.max(
      0,
      COLUMNS.findIndex(([key]) => key === order().replace(/^-/, "")),
    );
    const [key] = COLUMNS[column];
    const rises = (key === "label") !== order().startsWith("-");
    /** @param {Requests} ours @param {Requests} theirs */
    const compare = (ours, theirs) =>
      key === "label" ? ours.label.localeCompare(theirs.label) : Number(ours[key]) - Number(theirs[key]);
    const sorted = rows.toSorted((ours, theirs) => (rises ? 1 : -1) * compare(ours.request, theirs.request));
    fill(
      body,
      sorted.map(({ row }) => row),
    );
    heads.forEach((head, index) => (head.ariaSort = index !== column ? null : rises ? "ascending" : "descending"));
  });
  const head = make("tr", {}, heads, make("th", { class: "words" }, "Why the slowest are slower"));
  const help =
    "The total has all their time. The count and the other times are of those that lie wholly in the trace. Choose a name to see only it.";
  return make(
    "section",
    { id: "requests" },
    heading("Requests", make("span", { class: "faint" }, help)),
    make("div", { class: "scroll" }, make("table", {}, make("thead", {}, head), body)),
    unlisted(trace.unlistedRequests, "more name"),
  );
}
