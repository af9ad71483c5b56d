// Says what is under the pointer or the keyboard's focus, beside it.

const TIP_GAP = 14;
const tip = make("div", { id: "tip", role: "status", "aria-live": "polite" });
document.body.append(tip);

/** Puts it below a point, or else above. @param {Child[]} lines @param {number} x @param {Span} around */
function showTip(lines, x, [top, bottom]) {
  fill(tip, ...lines.map((line) => line !== false && line !== "" && make("div", {}, line)));
  const left = clamp(x + TIP_GAP, 4, document.documentElement.clientWidth - tip.offsetWidth - 4);
  const below = bottom + TIP_GAP;
  const y = below + tip.offsetHeight <= innerHeight ? below : top - TIP_GAP - tip.offsetHeight;
  tip.style.translate = `${left}px ${Math.max(4, y)}px`;
}

const hideTip = () => fill(tip);

/** @param {HTMLElement} element @param {() => Child[]} lines */
function explain(element, lines) {
  const atPointer = (/** @type {PointerEvent} */ { clientX, clientY }) => showTip(lines(), clientX, [clientY, clientY]);
  const atFocus = () => {
    if (!element.matches(":focus-visible")) return;
    element.scrollIntoView({ block: "nearest" });
    const { left, top, bottom } = element.getBoundingClientRect();
    showTip(lines(), left, [top, bottom]);
  };
  element.addEventListener("pointerenter", atPointer);
  element.addEventListener("pointermove", atPointer);
  element.addEventListener("pointerleave", hideTip);
  element.addEventListener("focus", atFocus);
  element.addEventListener("blur", () => element.matches(":hover") || hideTip());
  return element;
}

addEventListener("wheel", hideTip, { passive: true });
addEventListener("keydown", (event) => event.key === "Escape" && hideTip(), { capture: true });

/**
 * Makes rows of buttons one stop for Tab, in which the arrows move.
 * @param {HTMLElement} group @param {() => Cell[]} cells in each row from the left
 */
function moveByArrows(group, cells) {
  group.addEventListener("focusin", (event) => {
    for (const { button } of cells()) button.tabIndex = button === event.target ? 0 : -1;
  });
  group.addEventListener("keydown", (event) => {
    const from = cells().find(({ button }) => button === event.target);
    if (!from || isShortcut(event) || !event.key.startsWith("Arrow")) return;
    event.preventDefault();
    const row = (/** @type {number} */ step) => cells().filter((cell) => cell.row === from.row + step);
    const overlaps = (/** @type {Cell} */ { left, right }) => left < from.right - 1e-9 && right > from.left + 1e-9;
    const peers = row(0);
    const nearest = (/** @type {number} */ step) =>
      row(step).find(overlaps) ?? (from.reaches ? row(step)[0] : undefined);
    const targets = {
      ArrowLeft: peers[peers.indexOf(from) - 1],
      ArrowRight: peers[peers.indexOf(from) + 1],
      ArrowUp: nearest(-1),
      ArrowDown: nearest(1),
    };
    targets[/** @type {keyof typeof targets} */ (event.key)]?.button.focus();
  });
}
