// The flame graph: of a finding or a cause, or else of a profile in the chosen range, with its command.

const VIEWS = [
  { view: "causes", title: "Causes", options: "", about: "", none: "Nothing here has a stack." },
  {
    view: "latency",
    title: "Latency",
    options: "-t latency --all-waits",
    about: "what requests waited for, on whichever goroutine",
    none: "No request is in this selection.",
  },
  {
    view: "blame",
    title: "Blame",
    options: "--blame --all-waits",
    about: "the code that made others wait on a lock or a channel",
    none: "Nothing waits on a lock or a channel in this selection.",
  },
  {
    view: "wall",
    title: "Wall time",
    options: "-t wall",
    about: "the goroutines' own time, running or waiting",
    none: "No goroutine has time in this selection.",
  },
  {
    view: "gc",
    title: "Collector",
    options: "-t gc --all-waits",
    about: "time lost to the garbage collector and to pauses",
    none: "No time is lost to the collector in this selection.",
  },
  {
    view: "cpu",
    title: "CPU",
    options: "-t cpu",
    about: "CPU samples",
    none: "No CPU sample is in this selection. A trace has them only while the CPU profiler runs.",
  },
].filter(({ view }) => view !== "latency" || trace.requests.length > 0);

/** The views in which some waits are idle. */
const HAVE_IDLE = ["blame", "wall", "gc"];

/** What writes the chosen profile as pprof. @param {(typeof VIEWS)[number]} profile */
function commandOf({ view, options }) {
  const [from, to] = chosenBins().map(edge);
  const request = chosenRequest()?.pattern ?? trace.requestFilter;
  const words = [
    trace.command,
    options,
    HAVE_IDLE.includes(view) && !choices.get("idle") && "--hide-idle",
    request && `--request ${request}`,
    from > 0 && `--from ${seconds(from)}s`,
    to < (trace.spans.at(-1)?.[1] ?? 0) && `--to ${seconds(to)}s`,
    `-o ${view}.pb.gz`,
  ];
  return words.filter(Boolean).join(" ");
}

/** @param {(typeof VIEWS)[number]} profile @returns {Graph} */
function graphOfProfile({ view, about }) {
  const [first, last] = chosenBins();
  const inRange = (/** @type {Row} */ row) => {
    const end = last < BINS ? Math.max(last - row.first, 0) : undefined;
    return sum(row.sums.slice(Math.max(first - row.first, 0), end));
  };
  const rows = chosenRows(view).filter((row) => !row.idle || choices.get("idle"));
  const when = last - first < BINS ? `, from ${moment(edge(first))} to ${moment(edge(last))}` : "";
  return { entries: rows.map((row) => [row.key, row.hue, inRange(row)]), about: [` of ${about}${when}.`] };
}

/** @returns {Graph} */
function graphOfCauses() {
  const work = chosenWork();
  if (!work)
    return {
      entries: chosenFinding()?.evidence ?? [],
      about: [" that the open finding takes, in all the work that it holds up."],
    };
  const name = make("code", {}, work.label);
  const cause = choices.among("cause", work.causes);
  if (cause) return { entries: cause.evidence, about: [" of the time of ", name, ": ", ...say(cause.title), "."] };
  return { entries: work.causes.flatMap(({ evidence }) => evidence), about: [", all the time of ", name, "."] };
}

/** The hue with the most of its time. @param {Box} box */
const mainHue = (box) => box.parts.reduce((main, part, hue) => (part > (box.parts[main] ?? 0) ? hue : main), 0);

/** @param {Box} box @param {Box} root */
function describeBox(box, root) {
  const hue = mainHue(box);
  const kind = `${percent(box.parts[hue], box.amount)} of it is ${HUES[hue].words}`;
  return `${brief(box.amount)}, ${percent(box.amount, root.amount)} of all; ${kind}`;
}

function profileSection() {
  const flame = flameGraph((box) => `var(--${HUES[mainHue(box)].color})`, describeBox);
  const tabs = VIEWS.map(({ view, title }) => {
    const wholeTime = view === "causes" ? { from: "", to: "" } : undefined;
    return make("button", { id: `view-${view}`, click: () => choices.set({ view, zoom: "", ...wholeTime }) }, title);
  });
  const total = make("p", { id: "total" });
  const folded = make("p", { class: "faint" });
  const command = make("code", { id: "command" });
  const commandBox = commandLine(command);
  const idle = checkbox("idle");
  const clear = () => {
    choices.set({ request: "", zoom: "" });
    tabs.find((tab) => tab.ariaPressed === "true")?.focus();
  };
  const only = make("button", { id: "only", "aria-pressed": true, click: clear });

  choices.watch(["view", "work", "cause", "request", "idle", ...RANGE_CHOICES], () => {
    const profile = VIEWS.find(({ view }) => view === chosenView()) ?? VIEWS[0];
    const isCauses = profile.view === "causes";
    const { entries, about } = isCauses ? graphOfCauses() : graphOfProfile(profile);
    const root = flame.show(entries);
    tabs.forEach((tab, index) => (tab.ariaPressed = String(VIEWS[index] === profile)));
    fill(total, root.amount > 0 ? [make("b", {}, brief(root.amount)), ...about] : profile.none);
    total.dataset.nanos = String(root.amount);
    const small = root.children.get(data.names.indexOf("[smaller stacks]"))?.amount ?? 0;
    folded.hidden = small <= root.amount / 2000;
    folded.textContent = `To keep this page small, ${brief(small)} (${percent(small, root.amount)}) is folded into [smaller stacks].`;
    commandBox.hidden = isCauses;
    command.textContent = commandOf(profile);
    idle.disabled = !chosenRows(profile.view).some((row) => row.idle);
    only.hidden = isCauses || !chosenRequest();
    only.textContent = `Only ${chosenRequest()?.label} ×`;
  });
  const controls = [
    make("span", { class: "tabs" }, tabs),
    only,
    make("label", {}, idle, " Idle waits"),
    ...flame.controls,
  ];
  const top = make("div", { class: "sticky" }, heading("Stacks", controls), total);
  return make("section", { id: "stacks", tabindex: -1 }, top, flame.parts, folded, commandBox);
}
