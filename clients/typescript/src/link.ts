/** One socket, from its opening and login to its end. It ends once, and then reports nothing more. */
import { AuthenticationError, ConnectionFailedError, ConnectionLostError, ProtocolError } from "./errors.js";
import type { Frame, WelcomeFrame } from "./frames.js";
import { parseJson } from "./json.js";
import type { Socket } from "./platform.js";
import type { Settings } from "./settings.js";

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

export class Link {
  /** Settles with the login. */
  readonly ready: Promise<void>;
  private login: { resolve(): void; reject(error: Error): void; timer: ReturnType<typeof setTimeout> } | undefined;
  private over = false;
  private notice: Frame | undefined;

  constructor(
    private readonly socket: Socket,
    settings: Settings,
    private readonly owner: LinkOwner,
  ) {
    this.ready = new Promise((resolve, reject) => {
      const timer = setTimeout(() => this.drop("the login was not answered in time"), settings.connectTimeoutMs);
      this.login = { resolve, reject, timer };
    });
    socket.onopen = () => socket.send(settings.login);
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

  private read(data: unknown): void {
    if (this.over || typeof data !== "string") return;
    try {
      const frame = parseFrame(data);
      if (frame.type === "notice" && !HARMLESS_NOTICES.includes(frame.code ?? "")) this.notice = frame;
      else if (this.login === undefined) this.owner.received(frame);
      else if (frame.type === "auth_error") this.end(loginError(frame));
      else if (frame.type === "authenticated") {
        clearTimeout(this.login.timer);
        this.login.resolve();
        this.login = undefined;
        this.owner.opened(this, frame as WelcomeFrame);
      }
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      this.end(error);
    }
  }

  private end(cause: LinkEnd | AuthenticationError): void {
    if (this.over) return;
    this.over = true;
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
