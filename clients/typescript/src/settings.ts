/** What `connect` takes, and the same with its defaults filled in. */
import { CompileError } from "./errors.js";
import { environment } from "./platform.js";

export interface Backoff {
  /** Rounds of all the URLs before giving up. `Infinity` never gives up. */
  readonly tries: number;
  /** The wait before the first round. It doubles up to `longestMs`, and is jittered. */
  readonly firstMs: number;
  readonly longestMs: number;
}

export interface ConnectionEvent {
  /** After `session_reset`, make your session facts and rules again. `closed` means that reconnecting gave up. */
  readonly type: "disconnected" | "reconnected" | "session_reset" | "closed";
  readonly graph: string;
  readonly error?: Error;
}

export interface ConnectOptions {
  /** By default `ENTAIL_API_KEY`. */
  readonly apiKey?: string;
  /** Gives a token of your identity provider. It is asked at each login, and again before a token expires. */
  readonly token?: () => string | Promise<string>;
  readonly username?: string;
  readonly password?: string;
  /** The graph to log in on, which must exist; `default` unless given. A key for one graph needs it. */
  readonly graph?: string;
  /** The deadline of a call; 30,000 unless given. */
  readonly timeoutMs?: number;
  /** The wait for a server to take the login, before the next URL is tried; 10,000 unless given. */
  readonly connectTimeoutMs?: number;
  /** The silence after which the server is pinged, and the wait for its answer; 20,000 unless given. */
  readonly keepAliveMs?: number;
  /** By default 10 tries, from 1 s to 30 s apart. */
  readonly reconnect?: Partial<Backoff>;
  /** With `false`, a write fails at once while its socket is down, and does not wait for the next. */
  readonly queueWrites?: boolean;
  /** Gets each of the server's warnings, which otherwise go to `console.warn`. */
  readonly onWarning?: (warning: string) => void;
  readonly onEvent?: (event: ConnectionEvent) => void;
}

export interface RequestOptions {
  /** The deadline, counted from the call. */
  readonly timeoutMs?: number;
  /** Aborting it cancels the request. A write that has begun to commit still succeeds. */
  readonly signal?: AbortSignal;
  /** Asks for a result's `timings` in full, whatever the server's setting. */
  readonly timings?: boolean;
  /** By source, the position in Postgres's log that it must reach before the request runs. */
  readonly waitFor?: Readonly<Record<string, string>>;
}

export interface Settings {
  /** Shared by a client's sockets. The one that last answered is kept first. */
  readonly urls: string[];
  readonly timeoutMs: number;
  readonly connectTimeoutMs: number;
  readonly keepAliveMs: number;
  readonly backoff: Backoff;
  readonly queueWrites: boolean;
  /** The frame that logs in. */
  login(): Promise<string>;
  warn(warning: string): void;
  announce(event: ConnectionEvent): void;
}

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function makeSettings(given: string | readonly string[] | undefined, options: ConnectOptions): Settings {
  const list = given ?? environment("ENTAIL_URL") ?? "ws://127.0.0.1:8080/ws";
  const urls = (typeof list === "string" ? list.split(",") : list).map((url) => url.trim()).filter(Boolean);
  if (urls.length === 0) throw new CompileError("No URL was given");
  const { tries = 10, firstMs = 1000, longestMs = 30_000 } = options.reconnect ?? {};
  return {
    urls: urls.map(socketUrl),
    login: loginSource(options),
    timeoutMs: timerMs(options.timeoutMs ?? 30_000, "timeoutMs"),
    connectTimeoutMs: timerMs(options.connectTimeoutMs ?? 10_000, "connectTimeoutMs"),
    keepAliveMs: timerMs(options.keepAliveMs ?? 20_000, "keepAliveMs"),
    backoff: { tries, firstMs, longestMs },
    queueWrites: options.queueWrites ?? true,
    warn: isolated(options.onWarning ?? ((warning) => console.warn(`entaildb: ${warning}`))),
    announce: isolated(options.onEvent ?? (() => undefined)),
  };
}

/** A timer of over 24 days would fire at once. */
export function timerMs(ms: number, name: string): number {
  if (!(ms > 0)) throw new CompileError(`${name} must be a positive number`);
  return Math.min(Math.ceil(ms), LONGEST_TIMER_MS);
}

/** Waits before the try that follows `failures` others, or until a signal is aborted. */
export function backOff({ firstMs, longestMs }: Backoff, failures: number, ...signals: AbortSignal[]): Promise<void> {
  const ms = Math.min(firstMs * 2 ** Math.min(failures, 30), longestMs) * (0.5 + Math.random() / 2);
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      for (const signal of signals) signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signals.some(({ aborted }) => aborted) ? 0 : ms);
    for (const signal of signals) signal.addEventListener("abort", wake);
  });
}

/** A callback that throws must not break the connection, or make a write that committed look failed. */
function isolated<T>(callback: (argument: T) => void): (argument: T) => void {
  return (argument) => queueMicrotask(() => callback(argument));
}

function socketUrl(text: string): string {
  let url: URL | undefined;
  try {
    url = new URL((text.includes("://") ? text : `ws://${text}`).replace(/^http/i, "ws"));
  } catch {
    url = undefined;
  }
  if (url === undefined || !/^wss?:$/.test(url.protocol)) {
    throw new CompileError(`${JSON.stringify(text)} is not a URL such as ws://127.0.0.1:8080/ws`);
  }
  if (url.searchParams.has("kg")) throw new CompileError("Name the graph with the option `graph`, not in the URL");
  url.pathname = url.pathname.replace(/(\/ws)?\/*$/, "/ws");
  url.hash = "";
  return url.href;
}

function loginSource(options: ConnectOptions): () => Promise<string> {
  const { token, apiKey, username, password } = options;
  if (token === undefined) {
    const frame = loginFrame(options);
    return () => Promise.resolve(frame);
  }
  if (typeof token !== "function") throw new CompileError("token must be a function that gives a token");
  if ((apiKey ?? username ?? password) !== undefined) throw new CompileError("Give token with no other credential");
  return async () => JSON.stringify({ type: "authenticate", token: await token() });
}

function loginFrame({ apiKey, username, password }: ConnectOptions): string {
  if (username !== undefined || password !== undefined) {
    if (username === undefined || password === undefined || apiKey !== undefined) {
      throw new CompileError("Give either apiKey, or both username and password");
    }
    return JSON.stringify({ type: "login", username, password });
  }
  const key = apiKey ?? environment("ENTAIL_API_KEY");
  if (key === undefined) throw new CompileError("Give apiKey, token, or username and password, or set ENTAIL_API_KEY");
  return JSON.stringify({ type: "authenticate", api_key: key });
}
