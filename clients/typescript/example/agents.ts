/**
 * Three agents share a view of needed work. One claims each ticket, closing a ticket stops the work on it, and the
 * lease of an agent that crashes frees its ticket. It connects to ENTAIL_URL with ENTAIL_API_KEY.
 */
import { setTimeout as sleep } from "node:timers/promises";

import {
  connect,
  EntailError,
  type Graph,
  not,
  PreconditionFailedError,
  type Queryable,
  relation,
  rule,
  transaction,
  variables,
} from "entaildb";

const GRAPH = `agents_${Date.now()}`;
const LEASE_MS = 2000;

const Ticket = relation("ticket", { id: "int", open: "bool" }, { key: "id" });
const Lease = relation("lease", { id: "int", agent: "string", until: "timestamp" }, { key: "id", expires: "until" });
const Answer = relation("answer", { id: "int", agent: "string" });
const Needed = relation("needed", { id: "int" });
const Free = relation("free", { id: "int" });
const Working = relation("working", { id: "int", agent: "string" });

const { id, agent } = variables({ id: "int", agent: "string" });
const RULES = [
  rule(Needed.match({ id }), Ticket.match({ id, open: true }), not(Answer.match({ id }))),
  rule(Free.match({ id }), Needed.match({ id }), not(Lease.match({ id }))),
  rule(Working.match({ id, agent }), Needed.match({ id }), Lease.match({ id, agent })),
];

type Job = { id: number; agent: string };
type Work = (job: Job, signal: AbortSignal) => Promise<void>;

async function serve(graph: Graph, agent: string, work: Work): Promise<void> {
  const free = graph.subscribe(Free);
  for await (const { verified } of free) {
    for (const { id } of verified ? free.rows : []) {
      const { won } = await graph.claim(Lease, { id, agent }, { leaseMs: LEASE_MS, when: [Needed.match({ id })] });
      if (won) await handle(graph, { id, agent }, work);
    }
  }
}

async function handle(graph: Graph, job: Job, work: Work): Promise<void> {
  console.log(`  ${job.agent} claims ticket ${job.id}`);
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  // The work goes on only while its row is known to be there, whatever fact might take it away.
  const mine = graph.subscribe(Working.match(job));
  void (async () => {
    for await (const { verified } of mine) if (!verified || mine.rows.length === 0) break;
  })().then(abort, abort);
  const heartbeat = setInterval(() => void graph.renew(Lease, job, LEASE_MS).catch(abort), LEASE_MS / 4);
  try {
    await work(job, stop.signal);
    // The guard keeps out an answer that the word to stop has not reached yet.
    await graph.commit(transaction().when(Working.match(job)).insert(Answer, job).delete(Lease.match(job)));
    console.log(`  ${job.agent} answers ticket ${job.id}`);
  } catch (error) {
    if (!(error instanceof PreconditionFailedError) && (error as Error).name !== "AbortError") throw error;
    console.log(`  ${job.agent} stops work on ticket ${job.id}`);
    await graph.delete(Lease.match(job));
  } finally {
    clearInterval(heartbeat);
    await mine.close();
  }
}

async function until(graph: Graph, query: Queryable, rows: number): Promise<void> {
  const live = graph.subscribe(query);
  for await (const { verified } of live) if (verified && live.rows.length === rows) return;
}

const director = await connect();
const graph = director.graph(GRAPH);
await graph.define(Ticket, Lease, Answer, ...RULES);

class Crash extends Error {}
let crashed = false;
const agents = await Promise.all(
  ["ann", "ben", "cat"].map(async (name) => {
    const client = await connect(undefined, { graph: GRAPH });
    const work: Work = async ({ id }, signal) => {
      if (id === 5 && !crashed) {
        crashed = true;
        console.log(`  ${name} crashes`);
        await client.close();
        throw new Crash();
      }
      await sleep(id === 4 ? 3_600_000 : 100, undefined, { signal });
    };
    const serving = serve(client.graph(), name, work).catch((error: unknown) => {
      if (!(error instanceof Crash || (error instanceof EntailError && error.code === "closed"))) throw error;
    });
    return { client, serving };
  }),
);

console.log("Three tickets come in, and every agent sees them all.");
await graph.insert(
  Ticket,
  [1, 2, 3].map((id) => ({ id, open: true })),
);
await until(graph, Answer, 3);

console.log("Ticket 4 takes an hour, and its customer closes it.");
await graph.insert(Ticket, { id: 4, open: true });
await until(graph, Working.match({ id: 4 }), 1);
await graph.insert(Ticket, { id: 4, open: false });
await until(graph, Lease, 0);

console.log("Ticket 5 crashes its agent, whose lease then runs out.");
await graph.insert(Ticket, { id: 5, open: true });
await until(graph, Answer, 4);

const { rows } = await graph.query(Answer);
console.log(`Answered: ${rows.map(({ id, agent }) => `${id} by ${agent}`).join(", ")}`);
await Promise.all(agents.flatMap(({ client, serving }) => [client.close(), serving]));
await director.dropGraph(GRAPH);
await director.close();
