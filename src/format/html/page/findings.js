// The list of findings. The chosen one is open, and the axis and the graph are narrowed to it.

/** @param {Finding} finding @param {number} index */
function findingEntry(finding, index) {
  const isChosen = () => chosenFinding() === finding;
  const choose = () => choices.set({ ...AFRESH, finding: index + 1 });
  const opener = make("button", { class: "opener", click: () => (isChosen() ? choices.set(AFRESH) : choose()) });
  const showStacks = () => {
    choose();
    goTo(document.getElementById("stacks"));
  };
  const action = trace.rows.length > 0 && make("button", { click: showStacks }, "Show its stacks");
  const grade = badge(finding.severity, `${finding.severity} · ${finding.kind}`);
  const { card, head, details } = findingCard(finding, grade, opener, action);
  // A drag selects the sentence's text, and is no click.
  head.addEventListener(
    "click",
    (event) => event.target !== opener && !isChosen() && getSelection()?.isCollapsed && choose(),
  );
  choices.watch(["finding"], () => {
    details.hidden = !isChosen();
    card.classList.toggle("closed", !isChosen());
    opener.ariaExpanded = String(isChosen());
    opener.textContent = isChosen() ? "Close" : "Open";
  });
  return card;
}

function findingsSection() {
  const cards = trace.findings.map(findingEntry);
  const grave = trace.findings.filter(isGrave).length;
  // The rest are behind a fold, so that where the time went is on the first screen too.
  const shown = Math.min(grave, 3);
  const noun = grave > shown ? "more finding" : "minor finding";
  const others = moreOf(counted(cards.length - shown, noun), [
    ...cards.slice(shown),
    unlisted(trace.unlistedFindings, "smaller finding"),
  ]);
  choices.watch(["finding"], () => (others.open ||= Number(choices.get("finding")) > shown));
  return make(
    "section",
    { id: "findings", "aria-label": "Findings" },
    grave === 0 && make("p", { class: "sentence" }, make("b", {}, trace.noFinding)),
    cards.slice(0, shown),
    cards.length > shown && others,
  );
}
