/** One socket, from its opening and login to its end. It ends once, and then reports nothing more. */
import { AuthenticationError, ConnectionFailedError, ConnectionLostError, ProtocolError } from "./errors.js";
import type { Frame, WelcomeFrame } from "./frames.js";
import { parseJson } from "./json.js";
import type { Socket } from "./platform.js";
import { type Settings, timerMs } from "./settings.js";

export type LinkEnd = ConnectionLostError | ProtocolError;

export interface LinkOwner {
  /** Called in the same turn as the login's reply, so that the owner misses no frame behind it. */
  opened(link: Link, welcome: WelcomeFrame): void;
  /** May throw `ProtocolError`, which ends the link. */
  received(frame: Frame): void;
  ended(cause: LinkEnd): void;
}

const CLOSE_HANDSHAKE_MS = 1000;
const HARMLESS_NOTICES = ["replay_gap", "notifications_missed"];
/** Refusals of a login that say nothing about its credential. */
const NOT_NOW = ["overloaded", "rate_limited"];
/** A token is renewed when a third of its time is left, or a minute. */
const RENEWAL = { marginMs: 60_000, soonestMs: 100 };

export class Link {
  /** Settles with the login. */
  readonly ready: Promise<void>;
  private login: { resolve(): void; reject(error: Error): void; timer: ReturnType<typeof setTimeout> } | undefined;
  private over = false;
  private notice: Frame | undefined;
  private expiresAt = Infinity;
  private renewal: ReturnType<typeof setTimeout> | undefined;

  constructor(
    private readonly socket: Socket,
    private readonly settings: Settings,
    private readonly owner: LinkOwner,
  ) {
    this.ready = new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.drop("the login was not answered in time"), settings.connectTimeoutMs);
      this.login = { resolve, reject, timer };
    });
    socket.onopen = () => this.logIn((error) => this.drop(`there is no token: ${String(error)}`));
    socket.onmessage = ({ data }) => this.read(data);
    socket.onerror = ({ message }) => this.drop(message || "the socket failed");
    socket.onclose = () => this.drop("the server closed the socket");
  }

  send(text: string): void {
    this.socket.send(text);
  }

  drop(why: string, code = "connection_lost"): void {
    this.end(new ConnectionLostError(this.notice?.message ?? why, this.notice?.code ?? code, false));
  }

  private logIn(failed: (error: unknown) => void): void {
    this.settings.login().then((frame) => this.over || this.send(frame), failed);
  }

  /** A renewal that fails is tried again while the old token lasts. */
  private planRenewal(expiresInMs?: number): void {
    if (expiresInMs !== undefined) this.expiresAt = Date.now() + expiresInMs;
    if (this.over || this.expiresAt === Infinity) return;
    const left = this.expiresAt - Date.now();
    const wait = Math.max(left - Math.min(left / 3, RENEWAL.marginMs), RENEWAL.soonestMs);
    this.renewal = setTimeout(() => this.logIn((error) => this.renewalFailed(String(error))), timerMs(wait, "A wait"));
  }

  private renewalFailed(why: string, code?: string): void {
    // The token is for other rows than this socket reads, so it needs a socket of its own.
    if (code === "access_denied") return this.drop(why, code);
    this.settings.warn(`The token was not renewed: ${why}`);
    this.planRenewal();
  }

  private refused(frame: Frame): void {
    const error = loginError(frame);
    if (this.login === undefined) this.renewalFailed(error.message, error.code);
    else if (NOT_NOW.includes(error.code)) this.drop(error.message);
    else this.end(error);
  }

  private accepted(welcome: WelcomeFrame): void {
    this.planRenewal(welcome.expires_in_ms);
    if (this.login === undefined) return;
    clearTimeout(this.login.timer);
    this.login.resolve();
    this.login = undefined;
    this.owner.opened(this, welcome);
  }

  private read(data: unknown): void {
    if (this.over || typeof data !== "string") return;
    try {
      const frame = parseFrame(data);
      if (frame.type === "notice" && !HARMLESS_NOTICES.includes(frame.code ?? "")) this.notice = frame;
      else if (frame.type === "auth_error") this.refused(frame);
      else if (frame.type === "authenticated") this.accepted(frame as WelcomeFrame);
      else if (this.login === undefined) this.owner.received(frame);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.end(error);
    }
  }

  private end(cause: LinkEnd | AuthenticationError): void {
    if (this.over) return;
    this.over = true;
    clearTimeout(this.renewal);
    this.socket.onopen = null;
    this.socket.close(1000);
    if (this.socket.terminate) setTimeout(() => this.socket.terminate?.(), CLOSE_HANDSHAKE_MS).unref();
    if (this.login === undefined) return this.owner.ended(cause as LinkEnd);
    clearTimeout(this.login.timer);
    this.login.reject(
      cause instanceof AuthenticationError ? cause : new ConnectionFailedError(cause.message, "connection_failed"),
    );
  }
}

function parseFrame(text: string): Frame {
  let frame: unknown;
  try {
    frame = parseJson(text);
  } catch {
    throw new ProtocolError("The server sent a frame that is not JSON");
  }
  if (typeof (frame as Partial<Frame> | null)?.type !== "string") {
    throw new ProtocolError("The server sent a frame with no type");
  }
  return Object.assign(frame as Frame, { source: text });
}

/** The protocol gives the refusal of a missing graph no code, so this is the one place that reads a message. */
function loginError({ code, message = "The login was refused" }: Frame): AuthenticationError {
  return new AuthenticationError(message, code ?? (message.includes("not found") ? "not_found" : "authentication"));
}
