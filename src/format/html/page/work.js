// For each name of work, a bar of where its time went. A part of the bar leads to its stacks.

/** So many names are in plain sight, and so many causes of each are spelt out. */
const FIRST_WORK = 4;
const FIRST_CAUSES = 3;
/** A name with less of the first one's time is not among those, nor a cause with less of its name's. */
const LEAST_SHARE = 0.05;

/** @param {Work} work @param {number | ""} cause counted from one */
function showWork(work, cause) {
  const request = work.request === null ? "" : work.request + 1;
  choices.set({ ...AFRESH, work: trace.work.indexOf(work) + 1, cause, request });
  goTo(document.getElementById("stacks"));
}

/** @param {Work} work */
function causesBar(work) {
  let left = 0;
  const cells = work.causes.flatMap((cause, index) => {
    const right = left + cause.total / work.total;
    const cell = { row: 0, left, right };
    left = right;
    if (cell.right - cell.left < 0.001) return [];
    const share = percent(cause.total, work.total);
    const attributes = {
      style: `left: ${100 * cell.left}%; width: ${100 * (right - cell.left)}%; --hue: var(--${HUES[cause.hue].color})`,
      "aria-label": `${share}: ${cause.title.join("")}`,
      tabindex: index === 0 ? 0 : -1,
      click: () => showWork(work, index + 1),
    };
    const button = make("button", attributes, right - cell.left > 0.03 && share);
    explain(button, () => [
      make("b", {}, say(cause.title)),
      cause.frame !== null && make("code", {}, `${functionOf(cause.frame)} ${lineOf(cause.frame, true)}`),
      `${brief(cause.total)}, ${share} of the time of ${work.label}`,
    ]);
    choices.watch(["work", "cause"], () => {
      button.ariaPressed = String(
        choices.among("work", trace.work) === work && choices.among("cause", work.causes) === cause,
      );
    });
    return [{ button, ...cell }];
  });
  const buttons = cells.map(({ button }) => button);
  const bar = make(
    "div",
    { class: "track causes", role: "group", "aria-label": `Where the time of ${work.label} went` },
    buttons,
  );
  moveByArrows(bar, () => cells);
  return bar;
}

/** @param {Work} work */
function workEntry(work) {
  const name = make("button", { class: "link", click: () => showWork(work, "") }, make("code", {}, work.label));
  const mean = work.mean === null ? "" : `, ${brief(work.mean)} each`;
  const units = trace.slowest.filter((unit) => trace.work[unit.work] === work).map(unitButton);
  const large = work.causes.filter((cause, index) => index === 0 || cause.total >= LEAST_SHARE * work.total);
  const keys = large.slice(0, FIRST_CAUSES).map(({ hue, title, total, frame }) => {
    const line = frame !== null && make("code", { class: "faint" }, ` ${lineOf(frame)}`);
    return legend(HUES[hue].color, `${percent(total, work.total)} `, say(title), line);
  });
  const slowest =
    units.length > 0 && make("span", { class: "end" }, make("span", { class: "faint" }, "Step by step: "), units);
  return make(
    "div",
    { class: "work" },
    make("div", { class: "bar" }, name, make("span", { class: "faint" }, work.figures + mean), slowest),
    causesBar(work),
    make("div", { class: "bar" }, keys),
  );
}

function workSection() {
  const isFirst = (/** @type {Work} */ work) => work.isMain && work.total >= LEAST_SHARE * trace.work[0].total;
  const shown = Math.min(1 + trace.work.slice(1).filter(isFirst).length, FIRST_WORK);
  const entries = trace.work.map(workEntry);
  const others = moreOf(`${counted(entries.length - shown, "more name")} of work`, [
    ...entries.slice(shown),
    unlisted(trace.unlistedWork, "more name"),
  ]);
  choices.watch(["work"], () => (others.open ||= Number(choices.get("work")) > shown));
  const help = make("span", { class: "faint" }, "Choose a part of a bar to see its stacks.");
  return make(
    "section",
    { id: "work" },
    heading("Where the time went", help),
    entries.slice(0, shown),
    entries.length > shown && others,
  );
}
