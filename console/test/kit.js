// Debian's Chromium on the console that a real server serves.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test as nodeTest } from "node:test";

import { connect } from "../../clients/typescript/dist/index.js";
import { launch } from "../../clients/typescript/test/chromium.js";
import { API_KEY, QUICKLY, Server } from "../../clients/typescript/test/kit.js";

export const ADMIN = { username: "admin", password: "test-admin-password" };
const STEP_TIMEOUT_MS = Number(process.env.STEP_TIMEOUT_MS ?? 30_000);

export const startServer = (config) => new Server({ "storage.max_knowledge_graphs": 0, ...config }).start();
export const openClient = (server) => connect(server.url, { apiKey: API_KEY, reconnect: QUICKLY, onWarning() {} });

/** Repeats `read` until it gives what is expected. */
export async function eventually(read, expected) {
  for (const deadline = Date.now() + STEP_TIMEOUT_MS; ; await new Promise((resolve) => setTimeout(resolve, 30))) {
    try {
      return assert.deepEqual(await read(), expected);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** One tab. Its `faults` are uncaught errors, breaches of the security policy, and requests to other hosts. */
export class Tab {
  faults = [];

  static async open(browser, server, options = {}) {
    const tab = new Tab();
    const page = (tab.page = await browser.newPage({ viewport: { width: 1360, height: 820 }, ...options }));
    const origin = `http://127.0.0.1:${server.port}`;
    page.setDefaultTimeout(STEP_TIMEOUT_MS);
    page.on("pageerror", (error) => tab.faults.push(error.stack));
    page.on("request", (request) => new URL(request.url()).origin === origin || tab.faults.push(request.url()));
    page.on("console", (message) => {
      if (message.type() === "error" && !message.text().startsWith("WebSocket")) tab.faults.push(message.text());
    });
    await page.goto(origin);
    return tab;
  }

  button(name, within = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  region(name) {
    return this.page.getByRole("region", { name, exact: true });
  }

  view(name) {
    return this.page.getByRole("tab", { name, exact: true }).click();
  }

  sees(text, within = this.page) {
    return within.getByText(text).first().waitFor();
  }

  async submitLogin({ username, password, apiKey }, graph = "default") {
    const field = (name) => this.page.locator(`input[name=${name}]`);
    await this.view(apiKey ? "API key" : "Password");
    if (!apiKey) await field("username").fill(username);
    await field(apiKey ? "key" : "password").fill(apiKey ?? password);
    await field("graph").fill(graph);
    await this.button("Log in").click();
  }

  async logIn(credential, graph) {
    await this.submitLogin(credential, graph);
    await this.page.getByRole("main").and(this.page.locator(".shell > *")).waitFor();
  }

  /** Changes the system's theme, which the console follows. */
  async useTheme(colorScheme) {
    await this.page.emulateMedia({ colorScheme });
    await this.page.locator(`html[data-theme=${colorScheme}]`).waitFor();
  }

  go(path) {
    return this.page.evaluate((hash) => (location.hash = hash), `#/${path}`);
  }

  async write(label, text) {
    await this.page.getByRole("textbox", { name: label, exact: true }).focus();
    await this.page.keyboard.press("ControlOrMeta+a");
    await this.page.keyboard.insertText(text);
  }

  async run(program) {
    await this.go("query");
    await this.write("Program", program);
    await this.page.keyboard.press("ControlOrMeta+Enter");
  }

  /** The rows that are drawn, each as its cells' text, behind its mark if it has one. */
  rows(within = this.page) {
    return within.locator(".grid-body [role=row]").evaluateAll((rows) =>
      rows.map((row) => {
        const cells = [...row.querySelectorAll("[role=gridcell]")].map((cell) => cell.textContent);
        return [row.firstChild.ariaLabel, ...cells].filter((text) => text !== null).join(" ");
      }),
    );
  }

  shows(rows, within) {
    return eventually(() => this.rows(within), rows);
  }

  async pin(query) {
    await this.go("live");
    await this.write("Query to pin", query);
    await this.button("Pin").click();
    await this.region(query).waitFor();
    return this.region(query);
  }

  row(text) {
    return this.page.getByRole("row").filter({ hasText: text }).first();
  }

  /** The steps of the proofs that are drawn, indented by their depth. */
  steps() {
    return this.page.locator(".step p").evaluateAll((steps) =>
      steps.map((step) => {
        let indent = "";
        for (
          let list = step.closest(".proof ul:not(.proof)");
          list;
          list = list.parentNode.closest(".proof ul:not(.proof)")
        )
          indent += "  ";
        return indent + step.textContent.trim();
      }),
    );
  }

  async download(button) {
    const [download] = await Promise.all([this.page.waitForEvent("download"), this.button(button).click()]);
    return readFileSync(await download.path(), "utf8");
  }

  menu() {
    return this.page.getByRole("navigation", { name: "Pages" }).getByRole("link").allTextContents();
  }

  /** Fills the open dialog's fields, by their names, and says yes. */
  async answer(action, fields = {}) {
    const dialog = this.page.getByRole("dialog");
    for (const [name, value] of Object.entries(fields)) {
      const field = dialog.locator(`[name=${name}]`);
      await ((await field.evaluate((element) => element.localName)) === "select"
        ? field.selectOption(value)
        : field.fill(value));
    }
    await this.button(action, dialog).click();
  }
}

let shared;
let graphs = 0;

/**
 * The body gets a `tab` at the login form, and an admin's `client` with a fresh `graph`. With `config` it has a
 * `server` of its own.
 */
export function test(name, body, config) {
  nodeTest(name, { timeout: 10 * STEP_TIMEOUT_MS }, async (t) => {
    const [browser, common] = await (shared ??= Promise.all([launch(), startServer()]));
    const server = config ? await startServer(config) : common;
    const [client, tab] = await Promise.all([openClient(server), Tab.open(browser, server)]);
    t.after(() => Promise.all([client.close(), tab.page.close()]));
    const graph = client.graph(`g${++graphs}`);
    await client.createGraph(graph.name);
    await body({ tab, page: tab.page, server, client, graph, t });
    assert.deepEqual(tab.faults, []);
  });
}

export const closeBrowserAtEnd = () => after(async () => (await shared)?.[0].close());
