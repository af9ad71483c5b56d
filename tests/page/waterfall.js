// A slow unit, step by step.

import assert from "node:assert/strict";
import { test } from "node:test";
import { button, corpus, focused, isInSight, open, range } from "./browser.js";

const slowest = (page, name) => page.locator(".work", { hasText: name }).first().locator(".slow").first();

test("a lock's holder has a lane, and a library's goroutine has none", async () => {
  const page = await open(corpus("planted/shop"));
  await slowest(page, "main.price").click();
  const titles = await page.locator(".lane p").allTextContents();
  assert.match(titles[0], /^The request, on goroutine \d+/);
  assert.ok(titles.some((title) => title.startsWith("main.reprice,")) && !String(titles).includes("readLoop"), titles);
  assert.match(await page.textContent("#steps"), /a lock held by reprice/);
  assert.match(await page.textContent(".scale"), /^0(\d+(\.\d+)?ms)+$/);
  await page.locator("#waterfall button[aria-label^='an HTTP server in reprice → fetch']").first().click();
  assert.match(await page.textContent("#tip"), /main.fetch .*shop.go:88/);
  assert.match(await page.textContent("#piece"), /main.fetch.*\[waits for another goroutine\].*main.price/);
});

test("calls in a row look like so many calls", async () => {
  // It makes 120 calls. A few block twice: to write, and for the answer.
  const page = await open(corpus("work/call-per-row"));
  await slowest(page, "main.main").click();
  const bars = await page.locator("#waterfall button[aria-label^='an HTTP server']").count();
  assert.ok(bars >= 120 && bars <= 140, String(bars));
});

test("it takes the focus, moves by arrows, and gives the focus back on Escape", async () => {
  const page = await open(corpus("planted/shop"));
  const opener = slowest(page, "main.price");
  await opener.press("Enter");
  assert.equal(await focused(page), "waterfall");
  for (const key of ["Tab", "Tab", "Tab", "ArrowDown"]) await page.keyboard.press(key);
  assert.match(await page.textContent("#tip"), /shop.go:\d+/);
  await page.keyboard.press("Escape");
  assert.ok(await page.locator("#waterfall").isHidden());
  assert.equal(await focused(page), await opener.getAttribute("id"));
});

test("its time is selected in sight", async () => {
  const page = await open(corpus("planted/shop"));
  await slowest(page, "main.price").click();
  await button(page, "Select its time").click();
  const [from, to] = await range(page);
  assert.ok(to - from < 0.06 && (await isInSight(page, page.locator("#axis"))));
});
