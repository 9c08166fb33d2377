// A real server on loopback, and the few helpers that the tests share.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as nodeTest } from "node:test";
import { fileURLToPath } from "node:url";

import { connect } from "entaildb";

export const ROOT = fileURLToPath(new URL("../../../", import.meta.url));
export const API_KEY = "0123456789abcdef".repeat(4);
export const QUICKLY = { tries: 400, firstMs: 5, longestMs: 50 };
const BINARY = process.env.ENTAIL_BINARY ?? join(ROOT, "build/entail");
const NATS_SERVER = process.env.NATS_SERVER ?? join(ROOT, "build/tools/nats-server");
const TIMEOUT_MS = Number(process.env.TEST_TIMEOUT_MS ?? 120_000);

const leftovers = [];
process.on("exit", () => leftovers.reverse().forEach((remove) => remove()));

export function scratchDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "entaildb-"));
  leftovers.push(() => rmSync(directory, { recursive: true, force: true, maxRetries: 5 }));
  return directory;
}

export class Server {
  port = 0;

  /** `config` maps dotted keys to values. */
  constructor(config = {}) {
    this.directory = scratchDirectory();
    leftovers.push(() => this.process?.kill("SIGKILL"));
    this.env = { ENTAIL_ADMIN_PASSWORD: "test-admin-password", ENTAIL_BOOTSTRAP_API_KEY: API_KEY };
    for (const [key, value] of Object.entries(config)) {
      this.env[`ENTAIL_${key.toUpperCase().replaceAll(".", "__")}`] = String(value);
    }
  }

  /** A later start has the same data and port. */
  async start() {
    const args = ["serve", "--port", String(this.port), "--data-dir", join(this.directory, "data")];
    const child = (this.process = spawn(BINARY, args, { cwd: this.directory, env: this.env }));
    let log = "";
    this.url = await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr]) {
        stream.unref().on("data", (text) => {
          const listening = /Listening on (ws:\S+)\n/.exec((log += text));
          if (listening) resolve(listening[1]);
        });
      }
      child.on("error", reject).on("exit", () => reject(new Error(`The server did not start:\n${log}`)));
    });
    this.port = Number(new URL(this.url).port);
    child.on("exit", (status, signal) => {
      if (!child.killed) throw new Error(`The server died (${signal ?? status}):\n${log.slice(-8000)}`);
    });
    child.unref();
    return this;
  }

  async stop(signal = "SIGTERM") {
    this.process.ref();
    this.process.kill(signal);
    const [status] = await once(this.process, "exit");
    assert.equal(status, signal === "SIGKILL" ? null : 0);
  }
}

/** Starts one NATS server with JetStream, and gives its URL. */
export function startNats() {
  const child = spawn(NATS_SERVER, ["--addr", "127.0.0.1", "--port", "-1", "-js", "--store_dir", scratchDirectory()]);
  leftovers.push(() => child.kill("SIGKILL"));
  let log = "";
  return new Promise((resolve, reject) => {
    child.stdout.unref();
    child.stderr.unref().on("data", (text) => {
      const ready = /client connections on (\S+)\n.*Server is ready/s.exec((log += text));
      if (ready) resolve(`nats://${ready[1]}`);
    });
    child.on("error", reject).on("exit", () => reject(new Error(`NATS did not start:\n${log}`)));
  }).finally(() => child.unref());
}

let shared;
let graphs = 0;

/**
 * The body gets the file's shared `server`, a `client`, a fresh `graph`, and the `warnings` so far. It may `open` more
 * clients and `defer` other cleaning up.
 */
export function test(name, body) {
  plainTest(name, async (tools) => {
    const server = await (shared ??= new Server({ "storage.max_knowledge_graphs": 0 }).start());
    const warnings = [];
    const client = await tools.open(server.url, { onWarning: (warning) => warnings.push(warning) });
    await body({ ...tools, server, client, warnings, graph: client.graph(`g${++graphs}`) });
  });
}

/** As `test`, with no server. */
export function plainTest(name, body) {
  nodeTest(name, { timeout: TIMEOUT_MS }, async (t) => {
    const defer = (cleanUp) => t.after(cleanUp);
    const open = async (url, options = {}) => {
      const login = options.username === undefined ? { apiKey: API_KEY } : {};
      const client = await connect(url, { ...login, reconnect: QUICKLY, ...options });
      defer(() => client.close());
      return client;
    };
    await body({ open, defer });
  });
}

export async function next(iterator) {
  const { done, value } = await iterator.next();
  assert.equal(done, false, "the iterator ended");
  return value;
}

/** Compares the fields that `expected` has. */
export function has(actual, expected) {
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((key) => [key, actual[key]])), expected);
}
