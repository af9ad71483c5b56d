// Comparisons, the index, small windows, and viewers that run no script.

import assert from "node:assert/strict";
import { test } from "node:test";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { box, button, corpus, faults, folder, isInSight, open, run, urlOf, visit } from "./browser.js";

test("a comparison opens on its verdict and the cause, and its graph has the table's figures", async () => {
  const page = await open(corpus("work/call-per-row"), { flags: ["--base", corpus("work/call-per-row-fixed")] });
  assert.match(await page.textContent("h1"), /worse/);
  const cause = page
    .locator("#findings")
    .getByText(/an HTTP server in ask.*\.go:\d+/)
    .first();
  assert.ok(await isInSight(page, cause));
  assert.equal(
    await page.textContent("#total b"),
    `${await page.locator("#work td").nth(2).textContent()} for each run`,
  );
  // The change lies inside the standard library.
  assert.ok(await box(page, "net/http.(*persistConn).roundTrip").isVisible());
});

test("a comparison of requests has a graph of what grew and shrank", async () => {
  const page = await open(corpus("faults/slow-disk"), { flags: ["--base", corpus("faults/throttle")] });
  assert.match(await page.textContent("h1"), /better/);
  assert.equal(
    await page.textContent("#total b"),
    `${await page.locator("#work td").nth(2).textContent()} for each request`,
  );
  assert.match(await box(page, "main.awaitToken").getAttribute("aria-label"), /ms → 0ns for each request/);
  assert.match(await box(page, "main.flushJournal").getAttribute("aria-label"), /0ns → (39|40)\.\dms/);
  await button(page, "All waiting").click();
  assert.match(await page.textContent("#total"), /in each second/);
});

test("a folder's index has each fault once, and links to the traces with the worst first", async () => {
  const names = { "a <calm>": "calm", "b #1": "abandoned", "c?": "send-lock", d: "send-lock" };
  mkdirSync(join(folder, "fleet"));
  for (const [name, from] of Object.entries(names))
    copyFileSync(corpus(`faults/${from}`), join(folder, "fleet", `${name}.trace`));
  run("fleet", "--format", "html", "--out-dir", "pages");
  const page = await visit(urlOf("pages/index.html"));
  assert.match(await page.textContent("#faults"), /critical · stuck.*\.go:\d+.*In 2 of 4 traces.*critical · leak/s);
  const links = await page.locator("#traces a").allTextContents();
  assert.deepEqual(
    links,
    ["c?", "d", "b #1", "a <calm>"].map((name) => `fleet/${name}.trace`),
  );
  await page.locator("#traces a").nth(2).click();
  await page.locator("h1", { hasText: "fleet/b #1.trace" }).waitFor();
});

test("nothing is wider than a small window, dark or light", async () => {
  for (const [name, flags, words] of [
    ["go1.11/convoy", [], /refreshCache/],
    ["faults/calm", [], /Nothing stands out/],
    ["planted/sleep", ["--from", "0.4s"], /No verdict/],
    ["planted/shop", ["--base", corpus("faults/calm")], /After the change/],
  ]) {
    const page = await open(corpus(name), {
      flags,
      hash: "#unit=1",
      colorScheme: "dark",
      viewport: { width: 400, height: 700 },
    });
    assert.match(await page.textContent("main"), words);
    assert.ok(
      await page.evaluate(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth),
      name,
    );
  }
  const page = await open(corpus("planted/shop"), { viewport: { width: 900, height: 700 } });
  assert.ok(await page.locator("#requests .scroll").evaluate((table) => table.scrollWidth <= table.clientWidth));
});

test("requests sort by any column", async () => {
  const page = await open(corpus("planted/shop"));
  for (const first of ["main.price", "main.digest"]) {
    await page.click("#sort-count");
    assert.equal(await page.textContent("#requests tbody button"), first);
  }
});

test("under a policy that bans its script, a page is its text", async () => {
  const page = await open(corpus("planted/shop"));
  assert.equal(await page.locator("#text").count(), 0);
  const policy = `<head><meta http-equiv="Content-Security-Policy" content="default-src 'self'">`;
  const html = readFileSync(join(folder, "report.html"), "utf8");
  writeFileSync(join(folder, "banned.html"), html.replace("<head>", policy));
  const banned = await visit(urlOf("banned.html"));
  assert.ok(await banned.getByText("reprice holds a lock").isVisible());
  assert.ok(faults.splice(0).every((fault) => /Content.Security.Policy/.test(fault)));
  // Safari knows no other form.
  assert.match(html, /-webkit-user-select: all/);
});
