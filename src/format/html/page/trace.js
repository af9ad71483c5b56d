// Puts one trace's page together.

{
  const started = new Date(trace.startedMs ?? NaN).toJSON()?.replace("T", " ").slice(0, 19);
  const facts = [`Go ${trace.go}`, `${brief(trace.covered)} covered`, started && `from ${started} UTC`, ...trace.runtime];
  const hasCharts = trace.rows.length > 0;
  document.body.append(
    make(
      "main",
      {},
      make("h1", {}, trace.name),
      make("p", { class: "faint" }, facts.filter(Boolean).join(" · ").replace("Runtime: ", "")),
      ...[...trace.warnings, ...trace.notes.map((note) => `Note: ${note}.`)].map((words) => make("p", { class: "alert" }, words)),
      findingsSection(),
      hasCharts && axisSection(),
      hasCharts && profileSection(),
      trace.requests.length > 0 ? requestsSection() : make("section", {}, heading("Requests"), make("p", { class: "faint" }, "None were found. They come from net/http, gRPC and runtime/trace tasks.")),
    ),
  );
}
