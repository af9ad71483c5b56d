// The time axis, and the totals of its ranges.

import assert from "node:assert/strict";
import { test } from "node:test";
import { corpus, drag, edited, isInSight, open, point, range, total, totalOfCommand } from "./browser.js";

test("every view's total is its command's, in a dragged range and for one request", async () => {
  for (const name of ["planted/shop", "go1.21/shop-h2"]) {
    const page = await open(corpus(name));
    await page.click("#requests button[title='main.price']");
    const whole = await total(page);
    await drag(page, 0.3, 0.7);
    assert.ok((await total(page)) < 0.7 * whole);
    for (const change of ["#view-wall", "#only", "#idle"]) {
      await page.click("#view-wall");
      await page.click(change);
      for (const view of ["latency", "blame", "wall", "gc", "cpu"]) {
        await page.click(`#view-${view}`);
        assert.equal(await total(page), await totalOfCommand(page), await page.textContent("#command"));
      }
    }
  }
});

test("the keyboard chooses a range, and widens one that was typed", async () => {
  const page = await open(corpus("planted/shop"), { hash: "#finding=0" });
  await page.focus("#axis");
  for (const key of ["PageDown", "Shift+PageDown", "Shift+ArrowRight"]) await page.keyboard.press(key);
  // 1.45 s is in bins of 8 ms.
  assert.deepEqual(await range(page), ["0.072", "0.168"]);
  await page.fill("#to", "0.4");
  await page.press("#to", "Enter");
  await page.press("#axis", "Shift+ArrowRight");
  assert.deepEqual(await range(page), ["0.072", "0.408"]);
  const isTaken = () =>
    !document.activeElement.dispatchEvent(
      new KeyboardEvent("keydown", { key: "ArrowLeft", altKey: true, cancelable: true }),
    );
  assert.equal(await page.evaluate(isTaken), false);
});

test("the keyboard's figures are of all that is chosen, in sight and announced", async () => {
  const page = await open(corpus("planted/shop"), { hash: "#finding=0" });
  const counts = await page.locator("#requests tbody td:nth-child(2)").allTextContents();
  for (const key of ["Home", "Shift+End"]) await page.press("#axis", key);
  const began = Number(/(\d+) requests began/.exec(await page.textContent("#tip"))[1]);
  assert.ok(Math.abs(began - counts.reduce((all, count) => all + Number(count), 0)) <= 2, `${began} of ${counts}`);
  assert.ok(await isInSight(page, page.locator("#tip[aria-live]")));
});

test("a box takes a unit or a comma, says what is wrong with anything else, and shows what is in force", async () => {
  const page = await open(corpus("planted/shop"), { hash: "#finding=0" });
  for (const [typed, shown, complaint] of [
    ["800ms", "0.8", ""],
    ["1,2", "1.2", ""],
    ["99", "1.2", "This page has 0s to 1.4"],
    ["0", "1.2", "The start has to"],
    ["soon", "1.2", "Give a time"],
  ]) {
    await page.fill("#to", typed);
    await page.press("#to", "Enter");
    assert.equal((await range(page))[1], shown);
    assert.equal((await page.textContent("#complaint")).slice(0, complaint.length || 99), complaint);
  }
});

test("a pause and a cycle tell their start and length", async () => {
  const page = await open(corpus("planted/collector"));
  const [start] = await page.evaluate(() => trace.cycles.map(([start]) => (start - ORIGIN) / (END - ORIGIN)));
  await point(page, start + 0.001, -15);
  assert.match(await page.textContent("#tip"), /A pause of [\d.]+.s at [\d.]+s.*A GC cycle of [\d.]+.s at [\d.]+s/);
});

/** Each text that the axis writes from now on, and whether anything is then painted over the lanes' titles. */
const recordAxis = (page) =>
  page.evaluate(() => {
    const calls = [];
    for (const name of ["fillText", "fillRect"]) {
      const original = CanvasRenderingContext2D.prototype[name];
      CanvasRenderingContext2D.prototype[name] = function (...values) {
        calls.push(name === "fillText" ? values[0] : this.globalAlpha);
        original.apply(this, values);
      };
    }
    chooseBins([3, 9]);
    return calls;
  });

test("no selection fades a title, no clock repeats, and a cut is marked", async () => {
  const narrow = await recordAxis(await open(corpus("planted/shop"), { viewport: { width: 400, height: 800 } }));
  const lastFade = narrow.findLastIndex((call) => Math.abs(call - 0.68) < 0.01);
  assert.ok(lastFade >= 0 && lastFade < narrow.indexOf("CPUs busy") && !narrow.includes("cut off here"));
  const brief = await recordAxis(await open(corpus("planted/shop"), { flags: ["--from", "0.1s", "--to", "0.103s"] }));
  const clocks = brief.filter((call) => /^\d\d:/.test(call));
  assert.ok(clocks.length > 1 && new Set(clocks).size === clocks.length, clocks);
  assert.ok((await recordAxis(await open(corpus("damaged/killed")))).includes("cut off here"));
});

test("damage shows as a gap", async () => {
  const spoil = (text) => text.slice(0, text.length / 2) + "\xff".repeat(200) + text.slice(text.length / 2 + 200);
  const page = await open(edited("faults/throttle", spoil));
  await point(page, 0.6);
  assert.match(await page.textContent("#tip"), /lost to damage/);
  assert.match(await page.textContent(".alert"), /corrupt/);
});
