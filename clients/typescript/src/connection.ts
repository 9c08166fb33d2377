/** A session on one graph that outlives its sockets: it pipelines calls, routes pushes, and reconnects. */
import { Call, type CallHost, type Request } from "./call.js";
import { Joiner } from "./chunks.js";
import {
  AuthenticationError,
  ConnectionFailedError,
  ConnectionLostError,
  EntailError,
  ProtocolError,
} from "./errors.js";
import { Fit } from "./fit.js";
import type { Frame, Reply, ResultFrame, WelcomeFrame } from "./frames.js";
import { readsSession, sessionEffect } from "./iql.js";
import { Link, type LinkEnd, type LinkOwner } from "./link.js";
import { socketOpener } from "./platform.js";
import { backOff, type RequestOptions, type Settings, timerMs } from "./settings.js";
import type { Uses } from "./uses.js";

export interface Listener {
  push(frame: Frame): void;
  /** The socket is gone, and another is on its way. */
  lost(): void;
  regained?(): void;
  /** No socket is on its way: reconnecting gave up with `error`, or, with none, the client was closed. */
  ended(error: EntailError | undefined): void;
}

export interface ConnectionHooks {
  /** The URL's parameters besides the graph, asked for at each opening. */
  query?(): Record<string, string>;
  /** Makes the graph, if the first login finds it missing. */
  create?(): Promise<void>;
  /** For a connection that serves one task: it is not opened again, and announces nothing. */
  once?: boolean;
}

/** The server reads no more once it holds 16, and one place is kept for a `cancel`. */
const MOST_IN_FLIGHT = 15;
const SESSION_LOST =
  "The session's facts and rules ended with an earlier socket, and this query would be answered without them. " +
  "Make them again, or send .session clear.";
/** The key in `listeners` of the one that gets all frames that belong to no request and no subscription. */
export const NOTIFICATIONS = "";

/** They stay when the request is written again for wider relations. */
function withFields(request: Request, fields: object): Request {
  const { widened } = request;
  const frame = { ...request.frame, ...fields };
  return { ...request, frame, widened: widened && ((wider) => withFields(widened(wider), fields)) };
}

export class Connection implements CallHost, LinkOwner {
  readonly listeners = new Map<string, Listener>();
  /** The reply to the latest login. */
  welcome: WelcomeFrame | undefined;
  private link: Link | undefined;
  private url: string | undefined;
  private candidate: Link | undefined;
  private opening: Promise<void> | undefined;
  private joiner = new Joiner();
  private readonly waiting = new Set<Call>();
  /** A call that has given up keeps its place here until its late reply comes. */
  private readonly sent = new Map<string, Call>();
  readonly closing = new AbortController();
  private keepAlive: ReturnType<typeof setInterval> | undefined;
  private traffic = { sent: false, pinged: false };
  private serial = 0;
  private readonly fit = new Fit((program, params) =>
    this.request({
      frame: { type: "execute", program },
      params,
      reply: "result",
      writes: false,
      program,
      urgent: true,
    }),
  );
  /** While a call's relations are checked, it and all later calls wait. */
  private checking = false;
  /** Whether session facts or rules were made, and whether their socket has closed since. */
  private sessionData: "held" | "lost" | undefined;

  constructor(
    readonly settings: Settings,
    readonly graph: string,
    private readonly hooks: ConnectionHooks = {},
  ) {}

  get connected(): boolean {
    return this.link !== undefined;
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  uniqueName(prefix: string): string {
    return `${prefix}${++this.serial}`;
  }

  async request<F extends Frame>(request: Request, options: RequestOptions = {}): Promise<F> {
    const { timeoutMs, signal, timings, waitFor } = options;
    if (timings) request = withFields(request, { timings });
    if (waitFor) request = withFields(request, { wait_for: waitFor });
    const call = new Call(request, this, timerMs(timeoutMs ?? this.settings.timeoutMs, "timeoutMs"), signal);
    this.enqueue(call);
    try {
      return (await call.outcome) as F;
    } finally {
      this.waiting.delete(call);
    }
  }

  /** Failures go to the calls and listeners that wait, as well as to the promise. */
  open(): Promise<void> {
    if (this.closed) return Promise.reject(closedError());
    return this.link === undefined ? (this.opening ?? this.attempt(this.openNow())) : Promise.resolve();
  }

  close(): void {
    if (this.closed) return;
    this.closing.abort();
    this.giveUp(undefined);
    (this.link ?? this.candidate)?.drop("the client was closed", "closed");
  }

  enqueue(call: Call): void {
    if (call.settled) return;
    if (this.closed) return call.fail(closedError());
    const overtaken = call.request.urgent ? [...this.waiting].filter(({ request }) => !request.urgent) : [];
    overtaken.forEach((later) => this.waiting.delete(later));
    [call, ...overtaken].forEach((each) => this.waiting.add(each));
    if (this.link !== undefined) return this.flush();
    if (this.welcome !== undefined) this.refuseIfUnqueued(call);
    this.open().catch(() => undefined);
  }

  forget(): void {
    this.fit.forget();
  }

  cancel(call: Call): void {
    this.link?.send(JSON.stringify({ type: "cancel", target: call.id }));
  }

  opened(link: Link, welcome: WelcomeFrame): void {
    if (this.welcome !== undefined) {
      this.settings.announce({ type: "reconnected", graph: this.graph });
      this.settings.announce({ type: "session_reset", graph: this.graph });
      for (const listener of this.listeners.values()) listener.regained?.();
    }
    this.link = link;
    this.fit.forget();
    this.welcome = welcome;
    this.opening = undefined;
    this.joiner = new Joiner();
    this.traffic = { sent: false, pinged: false };
    this.keepAlive = setInterval(() => this.checkPulse(), this.settings.keepAliveMs);
    this.flush();
  }

  received(part: Frame): void {
    this.traffic.pinged = false;
    if (part.subscription !== undefined) return this.listeners.get(part.subscription)?.push(part);
    if (part.id === undefined) return this.listeners.get(NOTIFICATIONS)?.push(part);
    const call = this.sent.get(part.id);
    const frame = call && this.joiner.feed(part);
    if (call === undefined || frame === undefined) return;
    this.sent.delete(part.id);
    for (const warning of (frame as Reply).metadata?.warnings ?? []) this.settings.warn(warning);
    const effect = frame.type === "result" ? sessionEffect(call.request.program ?? "") : undefined;
    if (effect !== undefined) this.sessionData = effect === "adds" ? "held" : undefined;
    call.answer(frame);
    const switched = (frame as ResultFrame).switched_kg ?? this.graph;
    if (switched === this.graph) this.flush();
    else this.link?.drop("a program moved the session to another graph");
  }

  ended(cause: LinkEnd): void {
    clearInterval(this.keepAlive);
    this.link = undefined;
    for (const call of this.sent.values()) {
      const { writes } = call.request;
      const message = `The connection was lost: ${cause.message}${writes ? ". The write may have been applied" : ""}`;
      call.fail(
        cause instanceof ProtocolError
          ? new ProtocolError(cause.message, writes)
          : new ConnectionLostError(message, cause.code, writes),
      );
    }
    this.sent.clear();
    for (const call of this.waiting) this.refuseIfUnqueued(call);
    this.sessionData &&= "lost";
    if (this.hooks.once) this.close();
    if (this.closed) return;
    this.settings.announce({ type: "disconnected", graph: this.graph, error: cause });
    for (const listener of this.listeners.values()) listener.lost();
    this.attempt(this.reopen(cause)).catch((error: Error) => {
      if (!this.closed) this.settings.announce({ type: "closed", graph: this.graph, error });
    });
  }

  private refuseIfUnqueued(call: Call): void {
    if (this.settings.queueWrites || !call.request.writes) return;
    call.fail(new ConnectionFailedError("The connection is down, so nothing was sent", "connection_failed"));
  }

  /** A query may follow session facts that are being made again, before their replies have come. */
  private lacksSession({ request }: Call): boolean {
    if (this.sessionData !== "lost" || request.frame.type !== "execute" || !readsSession(request.program ?? ""))
      return false;
    return ![...this.sent.values()].some((ahead) => sessionEffect(ahead.request.program ?? "") !== undefined);
  }

  private flush(): void {
    for (const call of this.waiting) {
      if (this.link === undefined || this.sent.size >= MOST_IN_FLIGHT) return;
      if (this.checking && !call.request.urgent) return;
      if (!call.settled && call.request.uses) {
        if (!this.fit.isKnown(call.request)) return void this.check(call, call.request.uses);
        this.approve(call);
      }
      this.waiting.delete(call);
      if (call.settled) continue;
      if (this.lacksSession(call)) {
        call.fail(new ConnectionLostError(SESSION_LOST, "session_lost", false));
        continue;
      }
      const id = this.uniqueName("");
      this.sent.set(id, call);
      this.traffic.sent = true;
      this.fit.sent(call.request);
      this.link.send(call.text(id));
    }
  }

  private approve(call: Call): void {
    try {
      call.approve(this.fit.fitted(call.request));
    } catch (error) {
      call.disapprove(error as EntailError);
    }
  }

  private async check(call: Call, uses: Uses): Promise<void> {
    this.checking = true;
    try {
      await this.fit.check(uses, call.request.program);
      this.approve(call);
    } catch (error) {
      // After a lost socket the call is still unsent, and is checked on the next.
      if (!(error instanceof ConnectionLostError && this.link === undefined)) call.disapprove(error as EntailError);
    }
    this.checking = false;
    this.flush();
  }

  /** The server drops a client that sends nothing, and a dead server shows only by its silence. */
  private checkPulse(): void {
    // A pong waits behind earlier replies, so there is no telling until one of those is overdue.
    const busy = this.sent.size > 0;
    if (busy && ![...this.sent.values()].some((call) => call.settled)) return;
    if (this.traffic.pinged) return this.link?.drop("the server did not answer a ping");
    const pinged = busy || !this.traffic.sent;
    if (pinged) this.link?.send('{"type":"ping"}');
    this.traffic = { sent: false, pinged };
  }

  private attempt(work: Promise<void>): Promise<void> {
    this.opening = work.catch((error: unknown) => {
      this.opening = undefined;
      const failure =
        error instanceof EntailError
          ? error
          : new ConnectionFailedError(String(error), "connection_failed", { cause: error });
      this.giveUp(failure);
      throw failure;
    });
    return this.opening;
  }

  private giveUp(error: EntailError | undefined): void {
    for (const call of this.waiting) call.fail(error ?? closedError());
    this.waiting.clear();
    for (const listener of this.listeners.values()) listener.ended(error);
  }

  /** Only the first login makes the graph, so that one that was dropped does not come back by itself. */
  private async openNow(): Promise<void> {
    try {
      await this.tryEachUrl();
    } catch (error) {
      // To all but an admin, a graph that is missing looks like one that is closed.
      const missing = error instanceof AuthenticationError && ["not_found", "access_denied"].includes(error.code);
      if (!missing || this.hooks.create === undefined || this.welcome !== undefined) throw error;
      await this.hooks.create().catch((refusal: EntailError) => {
        if (refusal.code !== "conflict") throw refusal.code === "access_denied" ? error : refusal;
      });
      await this.tryEachUrl();
    }
  }

  private async reopen(cause: LinkEnd): Promise<void> {
    const { backoff, urls } = this.settings;
    const lost = this.url;
    let last: Error = cause;
    for (let failures = 0; failures < backoff.tries && !this.closed; failures++) {
      // With other nodes to go to, the first round need not wait for this one to come back.
      if (failures > 0 || urls.length === 1) await backOff(backoff, failures, this.closing.signal);
      try {
        return await this.tryEachUrl(lost);
      } catch (error) {
        if (!(error instanceof ConnectionFailedError)) throw error;
        last = error;
      }
    }
    throw new ConnectionFailedError(`Gave up reconnecting. ${last.message}`, "connection_failed", { cause: last });
  }

  /** A server that was just `lost` is tried last, since it may hang. */
  private async tryEachUrl(lost?: string): Promise<void> {
    const { urls } = this.settings;
    const openSocket = await socketOpener();
    const faults: string[] = [];
    for (const base of [...urls].sort((left, right) => Number(left === lost) - Number(right === lost))) {
      if (this.closed) throw closedError();
      const url = new URL(base);
      const query = { kg: this.graph, ...(this.hooks.query?.() ?? { notify: "none" }) };
      for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
      try {
        this.url = base;
        this.candidate = new Link(openSocket(url.href.replaceAll("%2C", ",")), this.settings, this);
        await this.candidate.ready;
        urls.push(...urls.splice(0, urls.indexOf(base)));
        return;
      } catch (error) {
        if (!(error instanceof ConnectionFailedError)) throw error;
        faults.push(`${url.host} (${error.message})`);
      }
    }
    throw new ConnectionFailedError(`Cannot connect to ${faults.join(", nor to ")}`, "connection_failed");
  }
}

function closedError(): ConnectionFailedError {
  return new ConnectionFailedError("The connection is closed", "closed");
}
