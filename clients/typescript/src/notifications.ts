/** Word that something was committed. It has a socket of its own, so that no other hears what nobody listens to. */
import { type Connection, type ConnectionHooks, NOTIFICATIONS } from "./connection.js";
import type { EntailError } from "./errors.js";
import type { Frame, NotificationFrame } from "./frames.js";
import { Inbox, Stream } from "./inbox.js";

export type Notification =
  | {
      readonly type: "persistent_update" | "rule_change" | "schema_change" | "kg_change";
      readonly graph: string;
      /** The relation, the rule or the graph that changed. */
      readonly name: string;
      readonly operation: string;
      readonly count: number | undefined;
      /** The writer's session. An expiry has none. */
      readonly sessionId: string | undefined;
      readonly timestampMs: number;
      readonly seq: number;
    }
  /** `listening` comes first: all later commits are told. After a `gap`, some may have been missed. */
  | { readonly type: "listening" | "gap" };

const TYPES = ["persistent_update", "rule_change", "schema_change", "kg_change"] as const;
const MOST_WAITING = 4096;

export class Notifications extends Stream<Notification> {
  /** @internal */
  constructor(
    private readonly connect: (hooks: ConnectionHooks) => Connection,
    private readonly relations: readonly string[] | undefined,
  ) {
    super();
  }

  protected async *produce(signal: AbortSignal): AsyncGenerator<Notification, undefined> {
    if (signal.aborted) return;
    const inbox = new Inbox<Notification | EntailError | undefined>();
    let resume: { last_seq: string; epoch: string } | undefined;
    const filter = this.relations && { notify: this.relations.join(",") || "none" };
    const connection = this.connect({ query: () => ({ ...filter, ...resume }) });
    const push = (frame: Frame): void => {
      const notification = readNotification(frame);
      if (notification === undefined) return;
      if ("seq" in notification)
        resume = { last_seq: String(notification.seq), epoch: connection.welcome?.stream_epoch ?? "" };
      if (inbox.size >= MOST_WAITING) {
        inbox.clear();
        inbox.put({ type: "gap" });
      }
      inbox.put(notification);
    };
    let blind = false;
    connection.listeners.set(NOTIFICATIONS, {
      push,
      // With no `seq` to resume from, the server cannot tell what was missed.
      lost: () => (blind = resume === undefined),
      regained: () => blind && inbox.put({ type: "gap" }),
      ended: (error) => inbox.put(error),
    });
    signal.addEventListener("abort", () => connection.close());
    try {
      await connection.open();
      yield { type: "listening" };
      for (let item; (item = await inbox.take()) !== undefined && !signal.aborted;) {
        if (item instanceof Error) throw item;
        yield item;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      connection.close();
    }
    return undefined;
  }
}

function readNotification(frame: Frame): Notification | undefined {
  if (frame.type === "notice") return { type: "gap" };
  const type = TYPES.find((known) => known === frame.type);
  if (type === undefined) return undefined;
  const {
    knowledge_graph: graph,
    relation,
    rule_name,
    entity,
    operation,
    count,
    session_id,
    timestamp_ms,
    seq,
  } = frame as NotificationFrame;
  const name = relation ?? rule_name ?? entity ?? graph;
  return { type, graph, name, operation, count, sessionId: session_id, timestampMs: timestamp_ms, seq };
}
