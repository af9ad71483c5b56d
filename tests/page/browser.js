// Makes pages with the command, and opens them in the browser that BROWSER names: chromium or firefox.
// TRACE2PPROF names the command, and BROWSER_PATH a browser that is not on PATH.

import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { after, afterEach } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

const root = fileURLToPath(new URL("../..", import.meta.url));
const binary = resolve(process.env.TRACE2PPROF ?? join(root, "target/debug/trace2pprof"));
export const folder = mkdtempSync(join(tmpdir(), "pages"));

const find = (name) => process.env.BROWSER_PATH ?? execSync(`command -v ${name}`, { encoding: "utf8" }).trim();
const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"];
const isFirefox = process.env.BROWSER === "firefox";
// A stock Firefox cannot be told of a page's colour scheme, so all of its pages are dark.
const dark = { "ui.systemUsesDarkTheme": 1 };
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: find("firefox-esr"), firefoxUserPrefs: dark })
  : chromium.launch({ executablePath: find("chromium"), args: quiet }));
/** What any page has logged, thrown or fetched. */
export const faults = [];

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});
afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  assert.deepEqual(faults.splice(0), []);
});

export const corpus = (name) => join(root, "corpora", `${name}.trace${name.startsWith("work/") ? ".zst" : ""}`);

export const run = (...words) => execFileSync(binary, words, { stdio: "pipe", cwd: folder });

export async function visit(url, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, ...options });
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => /^(file|data):/.test(request.url()) || faults.push(request.url()));
  page.setDefaultTimeout(10_000);
  await page.goto(url);
  return page;
}

export const urlOf = (name) => pathToFileURL(join(folder, name)).href;

export function open(trace, { flags = [], hash = "", ...options } = {}) {
  run(trace, "--diagnose", "-o", "report.html", ...flags);
  return visit(urlOf("report.html") + hash, options);
}

/** A copy of a corpus, which `change` has had as Latin-1 text. */
export function edited(name, change) {
  const file = join(folder, "it's <edited>.trace");
  writeFileSync(file, change(readFileSync(corpus(name), "latin1")), "latin1");
  return file;
}

/** Moves the pointer to a part of the axis' width, and so far below its top, or else above its bottom. */
export async function point(page, part, y = 80) {
  await page.locator("#axis").scrollIntoViewIfNeeded();
  const box = await page.locator("#axis").boundingBox();
  await page.mouse.move(box.x + 200 + part * (box.width - 200), box.y + (y < 0 ? box.height + y : y), { steps: 3 });
}

export async function drag(page, from, to) {
  await point(page, from);
  await page.mouse.down();
  await point(page, to);
  await page.mouse.up();
}

export const total = async (page) => Number(await page.getAttribute("#total", "data-nanos"));
export const box = (page, name) => page.locator(`#flame button[aria-label^="${name}:"]`).first();
export const range = async (page) => [await page.inputValue("#from"), await page.inputValue("#to")];
export const focused = (page) => page.evaluate(() => document.activeElement.id);
export const button = (page, name) => page.getByRole("button", { name, exact: true }).first();

/** Whether all of it is in the window. */
export async function isInSight(page, locator) {
  const { x, y, width, height } = await locator.boundingBox();
  const window = page.viewportSize();
  return x >= 0 && y >= -1 && x + width <= window.width + 1 && y + height <= window.height + 1;
}

/** Runs the page's own command in a shell, for JSON in place of pprof. */
export async function totalOfCommand(page) {
  const command = (await page.textContent("#command")).replace(/-o \S+$/, "-q --format json");
  const env = { ...process.env, PATH: `${dirname(binary)}:${process.env.PATH}` };
  return JSON.parse(execSync(command, { env, stdio: "pipe", cwd: folder })).total_ns;
}
