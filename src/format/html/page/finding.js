// One finding, as any page shows it: its sentence, where to look, what to do, and what that would gain.

/** So many of its places are in plain sight. */
const FIRST_PARTIES = 3;
/** @type {Record<string, string>} */
const ROLES = {
  cause: "Cause",
  suspect: "Suspect",
  victim: "Held up",
  leaked: "Leaked",
  creator: "Started by",
  waker: "Last woken by",
};

/** @param {Finding["parties"][number]} party */
function partyEntry({ role, goroutines, frame, stack }) {
  const count = goroutines > 1 && make("span", { class: "faint" }, ` · ${counted(goroutines, "goroutine")}`);
  const summary = make("summary", {}, make("span", { class: "role" }, ROLES[role] ?? role), place(frame), count);
  return make("details", {}, summary, listStack(stack));
}

/** @param {string} words */
function moreOf(words, /** @type {Child} */ content) {
  return make("details", {}, make("summary", { class: "faint" }, words), content);
}

/**
 * @param {Finding} finding @param {Node} grade
 * @param {Child} opener what opens and closes it @param {Child} actions
 */
function findingCard(finding, grade, opener, actions) {
  const sentence = make("p", { class: "sentence" }, say(finding.summary));
  const parties = finding.parties.map(partyEntry);
  const others = parties.slice(FIRST_PARTIES);
  const commands = [finding.command, finding.timelineCommand].map((line) => commandLine(make("code", {}, line)));
  const details = make(
    "div",
    { class: "details" },
    finding.test !== null && make("p", {}, make("span", { class: "role" }, "Test"), make("code", {}, finding.test)),
    parties.slice(0, FIRST_PARTIES),
    others.length > 0 && moreOf(counted(others.length, "more place"), others),
    make("p", { class: "advice" }, make("span", { class: "role" }, "What to do"), make("span", {}, finding.advice)),
    finding.gain &&
      make("p", { class: "gain" }, make("span", { class: "role" }, "Gain"), make("b", {}, say(finding.gain))),
    make(
      "div",
      { class: "bar" },
      actions,
      copier(sentence, "Copy the sentence"),
      moreOf("Commands that show more", commands),
    ),
  );
  const head = make("div", { class: "head" }, grade, sentence, opener);
  return { card: make("article", { class: "finding" }, head, details), head, details };
}
