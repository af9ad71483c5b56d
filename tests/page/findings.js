// The first screen: findings, and where the time went.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  box,
  button,
  corpus,
  drag,
  edited,
  isInSight,
  open,
  point,
  range,
  total,
  totalOfCommand,
  visit,
} from "./browser.js";

test("it opens on the worst finding, with its line, advice and gain on the first screen", async () => {
  const page = await open(corpus("planted/shop"));
  for (const words of ["holds a lock", "shop.go:38", "outside the lock", "would take about"]) {
    assert.ok(await isInSight(page, page.locator("#findings").getByText(words).first()), words);
  }
  assert.ok(await isInSight(page, page.locator(".causes").first()));
  assert.deepEqual((await page.locator("#findings .sentence code").allTextContents()).slice(0, 2), [
    "reprice",
    "fetch",
  ]);
});

test("a finding narrows the axis and the graph to its evidence", async () => {
  const page = await open(corpus("faults/send-lock"));
  assert.ok(Math.abs((await range(page))[0] - 0.55) < 0.02);
  assert.ok(await box(page, "main.(*broker).size").isVisible());
  const shop = await open(corpus("planted/shop"));
  assert.ok(await box(shop, "main.reprice").isVisible());
  assert.equal(await box(shop, "main.receipt").count(), 0);
  await button(shop, "Close").click();
  assert.equal((await range(shop))[0], "0");
});

test("a finding stays open and the axis still while the range changes, and a link keeps both", async () => {
  const page = await open(corpus("planted/shop"));
  const top = () => page.evaluate(() => document.getElementById("axis").offsetTop);
  const before = await top();
  await drag(page, 0.1, 0.3);
  assert.equal(await top(), before);
  await page.waitForTimeout(200);
  const link = await visit(page.url());
  assert.deepEqual(await range(link), await range(page));
  assert.ok(await link.getByText("outside the lock").first().isVisible());
});

test("a sentence can be selected by a drag, and a command by its button", async () => {
  const page = await open(corpus("planted/shop"));
  const selected = () => page.evaluate(() => String(getSelection()));
  const { x, y } = await page.locator(".sentence").first().boundingBox();
  await page.mouse.move(x + 2, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + 300, y + 10, { steps: 4 });
  await page.mouse.up();
  assert.match(await selected(), /holds a lock/);
  await page.getByText("Commands that show more").first().click();
  await button(page, "Copy").press("Enter");
  assert.match(await selected(), /^trace2pprof .* -t latency/);
});

test("a link to a minor finding unfolds it in an open tab", async () => {
  const page = await open(corpus("planted/shop"));
  await page.evaluate(() => (location.hash = "finding=3"));
  await page.locator(".finding .details").nth(2).waitFor();
});

test("Back undoes one choice or one drag, and stays on the page", async () => {
  const page = await open(corpus("planted/shop"));
  const first = await range(page);
  await drag(page, 0.2, 0.6);
  const dragged = await range(page);
  await page.click("#view-blame");
  await page.evaluate(() => history.back());
  await page.locator("#view-blame[aria-pressed=false]").waitFor();
  assert.deepEqual(await range(page), dragged);
  await page.evaluate(() => history.back());
  await page.locator("#view-causes[aria-pressed=true]").waitFor();
  assert.deepEqual(await range(page), first);
});

test("a part of a bar leads to its stacks, for a command, a test and a worker", async () => {
  for (const name of ["work/call-per-row", "work/test-sleep", "work/one-worker"]) {
    const page = await open(corpus(name));
    const part = page.locator(".causes button").first();
    await part.hover();
    const tip = await page.textContent("#tip");
    assert.match(tip, /\.go:\d+/, name);
    await part.click();
    assert.ok(await isInSight(page, page.locator("#total")));
    assert.ok(tip.includes(`${await page.textContent("#total b")}, `), tip);
    await point(page, 0.5, 60);
    assert.match(await page.textContent("#tip"), /held up: \d/, name);
  }
});

test("the table of requests counts those that never end, as the graph does", async () => {
  const page = await open(corpus("faults/send-lock"));
  await page.click("#requests tbody button");
  assert.equal(await page.locator("#requests tbody td").nth(3).textContent(), await page.textContent("#total b"));
});

test("a page that is narrowed says so at its top, and its commands are too", async () => {
  const flags = ["--from", "0.3s", "--to", "2.2s", "--request", "vis"];
  const page = await open(corpus("faults/slow-queue"), { flags });
  assert.match(await page.textContent("#narrowed"), /requests that match vis, in the time from 0.3s to 2.2s/);
  for (const view of ["latency", "wall"]) {
    await page.click(`#view-${view}`);
    assert.ok((await total(page)) > 0);
    assert.equal(await total(page), await totalOfCommand(page));
  }
});

test("names that are blank or hostile stay text, in the page, its command and its link", async () => {
  const names = {
    "main.receipt": "</script><i>",
    "main.reprice": "<img src=x/>",
    "main.price": `'"&#%$(x)\n`,
    "main.digest": " ".repeat(11),
  };
  const rename = (text) => Object.entries(names).reduce((text, [from, to]) => text.replaceAll(from, () => to), text);
  const page = await open(edited("planted/shop", rename));
  assert.match(await page.textContent("#findings"), /<img src=x\/>|> holds a lock/);
  assert.ok(await page.locator("#only").isHidden());
  assert.ok((await page.locator("#requests tbody button").allTextContents()).every((label) => label.trim() !== ""));
  await page.locator(".slow").first().click();
  await page.click("#requests button[title*='$(x)']");
  assert.ok((await total(page)) > 0);
  assert.equal(await total(page), await totalOfCommand(page));
  assert.equal(await total(await visit(page.url())), await total(page));

  const junk =
    "from=x&to=-1&view=__proto__&zoom=<i>&search=<i>&unit=-1&sort=constructor&finding=1e9&request=<i>&work=0.5";
  const link = await visit(`${page.url().split("#")[0]}#${junk}`);
  assert.equal((await page.locator("img, i").count()) + (await link.locator("img, i").count()), 0);
});
