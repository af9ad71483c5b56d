// Puts one trace's page together.

/** How the page was narrowed when it was made, if it was. */
function narrowing() {
  const last = trace.spans.at(-1)?.[1] ?? 0;
  const time = (ORIGIN > 0 || END < last) && `the time from ${seconds(ORIGIN)}s to ${seconds(END)}s of ${brief(last)}`;
  const requests = trace.requestFilter !== null && `the requests that match ${trace.requestFilter}`;
  return (
    (time || requests) &&
    make(
      "p",
      { class: "alert", id: "narrowed" },
      `This page has only ${[requests, time].filter(Boolean).join(", in ")}.`,
    )
  );
}

function tracePage() {
  const { day, clock } = wallClock(Math.max(ORIGIN, trace.spans[0][0]));
  const facts = [`Go ${trace.go}`, `${brief(trace.covered)} covered`, day && `from ${day} ${clock.slice(0, 8)} UTC`];
  const hasCharts = trace.rows.length > 0;
  const waterfall = waterfallSection();
  return make(
    "main",
    {},
    make(
      "header",
      { class: "bar" },
      make("h1", {}, trace.name),
      make("span", { class: "faint" }, facts.filter(Boolean).join(" · ")),
    ),
    narrowing(),
    trace.warnings.map((words) => make("p", { class: "alert" }, words)),
    trace.notes.map((note) => make("p", { class: "faint" }, `Note: ${note}.`)),
    FEATURED ? waterfall : false,
    findingsSection(),
    trace.work.length > 0 && workSection(),
    FEATURED ? false : waterfall,
    hasCharts && axisSection(),
    hasCharts && profileSection(),
    trace.requests.length > 0 && requestsSection(),
    make("section", {}, heading("Runtime"), make("p", {}, trace.runtime.join(" · ").replace("Runtime: ", ""))),
  );
}

document.body.append(tracePage());
