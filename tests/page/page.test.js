// Drives real pages in Chromium. TRACE2PPROF names the command, and CHROMIUM a browser that is not on PATH.

import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, afterEach, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const binary = resolve(process.env.TRACE2PPROF ?? join(root, "target/debug/trace2pprof"));
const folder = mkdtempSync(join(tmpdir(), "pages"));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
  args: ["--disable-background-networking", "--disable-component-update", "--disable-quic"],
});
const faults = [];

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});

const corpus = (name) => join(root, "corpora", `${name}.trace`);

async function visit(url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 1400 }, ...options });
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().split("#")[0] === url.split("#")[0] || faults.push(request.url()));
  page.setDefaultTimeout(10_000);
  await page.goto(url);
  return page;
}

function open(trace, { flags = [], ...options } = {}) {
  const file = join(folder, "report.html");
  execFileSync(binary, [trace, "--diagnose", "-o", file, ...flags], { stdio: "pipe" });
  return visit(pathToFileURL(file).href, options);
}

/** A copy of a corpus, which `change` has had as Latin-1 text. */
function edited(name, change) {
  const file = join(folder, "it's <edited>.trace");
  writeFileSync(file, change(readFileSync(corpus(name), "latin1")), "latin1");
  return file;
}

async function drag(page, from, to) {
  await page.locator("#axis").scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator("#axis").boundingBox();
  await page.mouse.move(x + from * width, y + 80);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 80, { steps: 4 });
  await page.mouse.up();
}

const total = async (page) => Number(await page.getAttribute("#total", "data-nanos"));
const box = (page, name) => page.locator(`#flame button[title^="${name}:"]`).first();

/** Runs the page's own command in a shell, for JSON in place of pprof. */
async function totalOfCommand(page) {
  const command = (await page.textContent("#command")).replace(/-o \S+$/, "-q --format json");
  const env = { ...process.env, PATH: `${dirname(binary)}:${process.env.PATH}` };
  return JSON.parse(execSync(command, { env, stdio: "pipe" })).total_ns;
}

test("every view's total is its command's, in a dragged range and for one request", async () => {
  for (const name of ["planted/shop", "go1.21/shop-h2"]) {
    const page = await open(corpus(name));
    const whole = await total(page);
    await drag(page, 0.3, 0.7);
    assert.ok((await total(page)) < 0.7 * whole);
    for (const change of ["#idle", "#requests button[title='main.price']", "#idle", "#only"]) {
      await page.click(change);
      for (const view of ["latency", "blame", "wall", "gc", "cpu"]) {
        await page.click(`#view-${view}`);
        assert.equal(await total(page), await totalOfCommand(page), await page.textContent("#command"));
      }
    }
  }
});

test("a narrowed page gives narrowed commands", async () => {
  const page = await open(corpus("faults/slow-queue"), {
    flags: ["--from", "0.3s", "--to", "2.2s", "--request", "vis"],
  });
  for (const view of ["latency", "wall"]) {
    await page.click(`#view-${view}`);
    assert.ok((await total(page)) > 0);
    assert.equal(await total(page), await totalOfCommand(page));
  }
});

test("choosing a finding selects its time and shows its stacks", async () => {
  const page = await open(corpus("faults/send-lock"));
  await page.getByRole("button", { name: /critical · stuck/ }).click();
  assert.ok(Math.abs((await page.inputValue("#from")) - 0.55) < 0.02);
  assert.ok(await page.locator("#findings .stack").getByText("main.(*broker).publish").isVisible());
  assert.ok(await box(page, "main.(*broker).size").isVisible());
});

test("the flame graph zooms and searches, and a link keeps all of that", async () => {
  const page = await open(corpus("planted/shop"));
  const width = async (page) => (await box(page, "main.receipt").boundingBox()).width;
  await drag(page, 0.2, 0.8);
  const before = await width(page);
  await box(page, "main.receipt").click();
  assert.ok((await width(page)) > 1.5 * before);
  await page.fill("#search", "PRINTER");
  assert.match(await page.textContent("#flame .match"), /main.printer/);
  await page.waitForURL(/search=PRINTER/);

  const link = await visit(page.url());
  assert.deepEqual([await total(link), await width(link)], [await total(page), await width(page)]);
  assert.equal(await link.textContent("#matched"), await page.textContent("#matched"));
});

test("requests sort, and a slow one opens goroutine by goroutine", async () => {
  const page = await open(corpus("planted/shop"));
  const first = () => page.textContent("#requests tbody button");
  await page.click("#sort-count");
  assert.equal(await first(), "main.price");
  await page.click("#sort-count");
  assert.equal(await first(), "main.digest");
  await page.locator("tr", { hasText: "main.receipt" }).locator(".slow").first().click();
  assert.match(await page.textContent("#waterfall"), /The request, goroutine \d+.*main.printer, goroutine/);
  assert.match(await page.textContent("#piece"), /time.Sleep.*main.printer/);
});

test("the keyboard chooses a range and zooms", async () => {
  const page = await open(corpus("planted/shop"));
  await page.focus("#axis");
  for (const key of ["PageDown", "Shift+PageDown", "Shift+ArrowRight"]) await page.keyboard.press(key);
  // 1.45 s is in bins of 8 ms.
  assert.deepEqual([await page.inputValue("#from"), await page.inputValue("#to")], ["0.072", "0.168"]);
  await page.focus("#flame button[tabindex='0']");
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  assert.equal(await page.locator("#flame .above").count(), 2);
  await page.keyboard.press("Escape");
  assert.equal(await page.locator("#flame .above").count(), 0);
});

test("hostile names stay text, in the page, its command and its link", async () => {
  const names = { "main.receipt": "</script><i>", "main.reprice": "<img src=x/>", "main.price": `'"&#%$(x)\n` };
  const rename = (text) => Object.entries(names).reduce((text, [from, to]) => text.replaceAll(from, () => to), text);
  const page = await open(edited("planted/shop", rename));
  assert.match(await page.textContent("#findings"), /<img src=x\/>|> holds a lock/);
  await page.click("#requests button[title^='</script>']");
  await page.locator(".slow").first().click();
  await page.click("#requests button[title*='$(x)']");
  assert.ok((await total(page)) > 0);
  assert.equal(await total(page), await totalOfCommand(page));
  await page.waitForURL(/request=%27/);
  assert.equal(await total(await visit(page.url())), await total(page));

  const junk = "from=x&to=-1&view=__proto__&zoom=<i>&search=<i>&open=-1&sort=constructor&finding=1e9&request=<i>";
  const link = await visit(`${page.url().split("#")[0]}#${junk}`);
  assert.equal((await page.locator("img, i").count()) + (await link.locator("img, i").count()), 0);
});

test("damage shows as a gap", async () => {
  const page = await open(
    edited("faults/throttle", (text) => {
      const middle = Math.floor(text.length / 2);
      return text.slice(0, middle) + "\xff".repeat(200) + text.slice(middle + 200);
    }),
  );
  const { x, y, width } = await page.locator("#axis").boundingBox();
  await page.mouse.move(x + 0.65 * width, y + 80);
  assert.match(await page.textContent("#axis ~ .readout"), /lost to damage/);
  assert.match(await page.textContent(".alert"), /corrupt/);
});

test("a trace with no requests, findings or waits makes sense, dark and narrow", async () => {
  const options = { colorScheme: "dark", viewport: { width: 360, height: 700 } };
  for (const [name, flags, words] of [
    ["go1.11/convoy", [], /refreshCache.*None were found/s],
    ["faults/calm", [], /Nothing stands out/],
    ["planted/sleep", ["--from", "0.4s"], /No verdict/],
  ]) {
    const page = await open(corpus(name), { flags, ...options });
    assert.match(await page.textContent("main"), words);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
  }
});

test("a comparison of two runs gives their times and the cause", async () => {
  const page = await open(`${corpus("work/call-per-row")}.zst`, {
    flags: ["--base", `${corpus("work/call-per-row-fixed")}.zst`],
  });
  assert.match(await page.textContent("#work"), /worse.*main\.main: mean run .* → 40\dms.*an HTTP server in ask/);
});

test("a comparison has a flame graph of what grew and shrank", async () => {
  const page = await open(corpus("faults/slow-disk"), { flags: ["--base", corpus("faults/throttle")] });
  assert.match(await page.textContent("h1"), /better/);
  assert.match(await box(page, "main.awaitToken").getAttribute("title"), /ms → 0ns for each request/);
  assert.match(await box(page, "main.flushJournal").getAttribute("title"), /0ns → (39|40)\.\dms/);
  await page.getByRole("button", { name: "All waiting" }).click();
  assert.match(await page.textContent("#total"), /in each second/);
});
