// What the reader has chosen. It lives in the URL's fragment, so a link shares it and Back undoes it.

const choices = {
  values: new URLSearchParams(location.hash.slice(1)),
  /** @type {(() => void)[]} */
  watchers: [],
  gesture: "",
  saving: 0,

  /** @param {string} name */
  get: (name) => choices.values.get(name) ?? "",

  /**
   * The item that a choice counts to, from one.
   * @template Item
   * @param {string} name @param {Item[]} list @returns {Item | undefined}
   */
  among: (name, list) => list[Number(choices.get(name)) - 1],

  /**
   * An empty value is the default. The steps of one gesture, such as a drag, are undone as one.
   * @param {Changes} changes
   */
  set(changes, gesture = "") {
    const before = `#${choices.values}`;
    for (const [name, value] of Object.entries(changes)) {
      if (value === "") choices.values.delete(name);
      else choices.values.set(name, String(value));
    }
    const after = `#${choices.values}`;
    if (after === before) return;
    choices.redraw();
    clearTimeout(choices.saving);
    if (gesture !== "" && gesture === choices.gesture) {
      // Browsers limit how often a page may rewrite its address.
      choices.saving = setTimeout(() => history.replaceState(null, "", after), 100);
    } else {
      history.replaceState(null, "", before);
      history.pushState(null, "", after);
    }
    choices.gesture = gesture;
  },

  redraw() {
    choices.watchers.forEach((watcher) => watcher());
  },

  /** Draws now, and whenever one of these changes. @param {string[]} names @param {() => void} draw */
  watch(names, draw) {
    let drawn = "";
    const watcher = () => {
      const now = JSON.stringify(names.map(choices.get));
      if (now !== drawn) draw();
      drawn = now;
    };
    choices.watchers.push(watcher);
    watcher();
  },
};

addEventListener("hashchange", () => {
  clearTimeout(choices.saving);
  choices.gesture = "";
  choices.values = new URLSearchParams(location.hash.slice(1));
  choices.redraw();
});

/** A box to tick, which sets a choice to 1. @param {string} name */
function checkbox(name) {
  const box = make("input", {
    type: "checkbox",
    id: name,
    change: () => choices.set({ [name]: box.checked ? 1 : "" }),
  });
  choices.watch([name], () => (box.checked = choices.get(name) !== ""));
  return box;
}
