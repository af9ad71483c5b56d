// The flame graph.

import assert from "node:assert/strict";
import { test } from "node:test";
import { box, corpus, focused, isInSight, open, run, urlOf, visit } from "./browser.js";

const latency = (name = "planted/shop", options = {}) =>
  open(corpus(name), { hash: "#finding=0&view=latency", ...options });
const width = async (page, name) => (await box(page, name).boundingBox()).width;

test("a box says its function, file, line and time beside it, to the pointer and to the keyboard", async () => {
  const page = await latency();
  await box(page, "main.reprice").hover();
  assert.match(await page.textContent("#tip"), /main.reprice.*shop.go:38.*\dms, \d+% of all/);
  assert.ok(await isInSight(page, page.locator("#tip")));
  await page.mouse.move(0, 0);
  await page.focus("#flame button[tabindex='0']");
  for (const key of ["ArrowDown", "ArrowDown"]) await page.keyboard.press(key);
  assert.match(await page.textContent("#tip"), /\.go:\d+/);
  await page.keyboard.press("Enter");
  assert.equal(await page.locator("#flame .above").count(), 2);
  await page.keyboard.press("Escape");
  assert.equal(await page.locator("#flame .above").count(), 0);
});

test("folding keeps the frame that waits, marks what it hides, and parts goroutines", async () => {
  const page = await latency();
  assert.ok(await box(page, "net/http.(*persistConn).roundTrip").isVisible());
  assert.equal(await box(page, "net/http.send").count(), 0);
  assert.match(await page.textContent("#flame"), /⋯ .*\[waits for another goroutine\]/);
  await page.click("#frames");
  assert.ok(await box(page, "net/http.send").isVisible());
});

test("a search is of the zoom, by function or file, and keeps the zoom, as all frames do", async () => {
  const page = await latency();
  const before = await width(page, "main.receipt");
  await box(page, "main.receipt").click();
  for (const [words, answer] of [
    ["reprice", /only outside the zoom/],
    ["shop.go", /100% of the zoom/],
    ["nothing|PRINTER", /\dms matches, \d+% of the zoom/],
  ]) {
    await page.fill("#search", words);
    assert.match(await page.textContent("#matched"), answer);
  }
  assert.ok(await isInSight(page, page.locator("#flame .match").first()));
  await page.click("#frames");
  assert.ok((await width(page, "main.receipt")) > 1.5 * before);

  const link = await visit(page.url());
  assert.equal(await width(link, "main.receipt"), await width(page, "main.receipt"));
  assert.equal(await link.textContent("#matched"), await page.textContent("#matched"));
});

test("a search goes to a match that is out of sight", async () => {
  const page = await open(corpus("planted/shop"), {
    hash: "#finding=0&view=latency&frames=1",
    viewport: { width: 1280, height: 400 },
  });
  await page.fill("#search", "readLoop");
  assert.ok(
    (await isInSight(page, page.locator("#flame .match").first())) && (await isInSight(page, page.locator("#search"))),
  );
});

test("a zoom at the page's end moves nothing, and the tip stays with its box", async () => {
  const page = await open(corpus("work/call-per-row"), { hash: "#finding=0&view=wall&idle=1&frames=1" });
  await page.evaluate(() => scrollTo(0, 1e6));
  const shallow = box(page, "runtime/trace.(*traceMultiplexer).startLocked.func1");
  await shallow.hover();
  const scrolled = await page.evaluate(() => scrollY);
  await shallow.click();
  assert.equal(await page.evaluate(() => scrollY), scrolled);
  assert.match(await page.textContent("#tip"), /startLocked/);
});

test("clearing a filter keeps the focus, and idle waits are offered only where there are some", async () => {
  const page = await latency();
  assert.ok(await page.isDisabled("#idle"));
  await page.click("#requests button[title='main.price']");
  await page.press("#only", "Enter");
  assert.equal(await focused(page), "view-latency");
  await page.click("#view-wall");
  assert.ok(await page.isEnabled("#idle"));
});

test("an SVG's search takes text that is no regular expression", async () => {
  run(corpus("faults/send-lock"), "-o", "flame.svg");
  const page = await visit(urlOf("flame.svg"));
  assert.match(
    await page.evaluate(() => (search("(*broker)"), document.getElementById("matched").textContent)),
    /Matched: \d/,
  );
});
