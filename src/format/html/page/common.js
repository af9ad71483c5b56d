// What every page needs. Names from a trace reach the document only as text nodes and attributes.

/** @type {Stacks} */
const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
// It is for a viewer that runs no script.
document.getElementById("text")?.remove();

/** In the order of the Rust side's `Hue`. */
const HUES = [
  { color: "lock", words: "lock" },
  { color: "queue", words: "queue" },
  { color: "network", words: "network" },
  { color: "syscall", words: "syscall" },
  { color: "timer", words: "timer" },
  { color: "cpu", words: "waiting for a CPU" },
  { color: "gc", words: "GC or pause" },
  { color: "running", words: "running" },
  { color: "other", words: "other" },
];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | ((event: any) => void)>} attributes a function is a listener
 * @param {Child[]} children
 */
function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false || name.startsWith("aria-")) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child !== false && child !== null));
}

/** To three digits, as the command has it. @param {number | null} nanos */
function brief(nanos) {
  if (nanos === null) return "–";
  if (nanos < 999.5) return `${Math.round(nanos)}ns`;
  const power = nanos < 999.5e3 ? 1 : nanos < 999.5e6 ? 2 : 3;
  const value = nanos / 1000 ** power;
  return value.toFixed(Number(value < 9.995) + Number(value < 99.95)) + ["ns", "µs", "ms", "s"][power];
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  const share = (100 * part) / (whole || 1);
  return `${share.toFixed(share < 9.95 ? 1 : 0)}%`;
}

/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {number} value @param {number} low @param {number} high */
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** A round step that cuts a length into so many parts or fewer. @param {number} length @param {number} parts */
function roundStep(length, parts) {
  const rough = Math.max(1, length / Math.max(1, parts));
  const steps = [1, 2, 5, 10].map((times) => times * 10 ** Math.floor(Math.log10(rough)));
  return steps.find((step) => step >= rough) ?? rough;
}

/** A function without its import path, or its module's major version. @param {string} name */
function short(name) {
  return name.startsWith("/") ? name : name.replace(/\/v\d+(?=\.[^/]*$)/, "").replace(/^[^[(\s]*\/(?=[^/]*\.)/, "");
}

/** With its names set as code. @param {Words} words */
const say = (words) => words.map((part, index) => (index % 2 ? make("code", {}, part) : part));

/** Its file and line, or nothing. @param {number} frame */
function lineOf(frame, hasFolder = false) {
  const [, file, line] = data.frames[frame];
  const path = data.names[file];
  return line > 0 ? `${hasFolder ? path : path.split("/").pop()}:${line}` : "";
}

/** @param {number} frame */
const functionOf = (frame) => data.names[data.frames[frame][0]];

/** A frame's function, file and line. @param {number} frame */
function place(frame) {
  const whole = `${functionOf(frame)} ${lineOf(frame, true)}`;
  return make("code", { class: "place", title: whole }, short(functionOf(frame)), " ", make("span", {}, lineOf(frame)));
}

/** Its frames, leaf first. @param {number} stack */
function listStack(stack) {
  const item = (/** @type {number} */ frame) => {
    const isOwn = data.frames[frame][3] === 0 && !functionOf(frame).startsWith("[");
    return make("li", { class: isOwn ? "" : "faint" }, place(frame));
  };
  return make("ol", { class: "stack" }, data.stacks[stack].toReversed().map(item));
}

/** @param {string} title @param {Child[]} controls */
const heading = (title, ...controls) => make("div", { class: "bar" }, make("h2", {}, title), ...controls);

/** @param {string} color @param {Child[]} words */
const legend = (color, ...words) => make("span", { class: "key", style: `--hue: var(--${color})` }, ...words);

/** @param {string} grade @param {string} words */
const badge = (grade, words) => make("span", { class: `badge ${grade}` }, words);

/** @param {number} count @param {string} noun */
const unlisted = (count, noun) => count > 0 && make("p", { class: "faint" }, `Not listed: ${counted(count, noun)}.`);

/** It also selects the text, for where a page may not use the clipboard. @param {Element} text @param {string} words */
function copier(text, words) {
  const click = async () => {
    getSelection()?.selectAllChildren(text);
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  };
  const button = make("button", { class: "copy", click, blur: () => (button.textContent = words) }, words);
  return button;
}

/** @param {HTMLElement} code */
const commandLine = (code) => make("div", { class: "command" }, code, copier(code, "Copy"));

/** Brings it into view, and gives it the keyboard. @param {HTMLElement | null} element */
function goTo(element) {
  element?.focus({ preventScroll: true });
  element?.scrollIntoView({ block: element.offsetHeight > innerHeight / 2 ? "start" : "nearest" });
}

/** Whether a key is the browser's, as Alt+Left is. @param {KeyboardEvent} event */
const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;
