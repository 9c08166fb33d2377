/** `entaildb/react`: a provider that holds the connection, and hooks for its graph and its live queries. */
"use client";
import {
  createContext,
  createElement,
  type ReactElement,
  type ReactNode,
  useCallback,
  useContext,
  useEffect,
  useMemo,
  useReducer,
  useRef,
  useSyncExternalStore,
} from "react";

import { Client } from "./client.js";
import { compileExact } from "./compile.js";
import { CompileError } from "./errors.js";
import type { Graph } from "./graph.js";
import { identifier, Writer } from "./iql.js";
import { asQuery, type Queryable, type RowOf } from "./relation.js";
import { type ConnectOptions, makeSettings } from "./settings.js";
import { IDLE, Lease, type LiveQuery, LOADING, SharedQueries } from "./shared.js";
import { encodeParams } from "./values.js";

export type { LiveQuery };

export interface EntailProviderProps extends ConnectOptions {
  readonly url: string | readonly string[];
  readonly children?: ReactNode;
}

const Queries = createContext<SharedQueries | undefined>(undefined);

/**
 * Connects at the first use, and by default never gives up reconnecting. A new function in a prop keeps the
 * connection, so give the provider a `key` that changes with the user.
 */
export function EntailProvider({ children, ...props }: EntailProviderProps): ReactElement {
  const latest = useRef(props);
  useEffect(() => void (latest.current = props));
  const [life, revive] = useReducer((count: number) => count + 1, 0);
  const { queries, lease } = useMemo(() => open(props, latest), [JSON.stringify(props), life]);
  useEffect(() => {
    // React runs the effects of a tree that it had hidden again, long after it cleaned them up.
    if (lease.signal.aborted) revive();
    return lease.hold();
  }, [lease]);
  return createElement(Queries.Provider, { value: queries }, children);
}

/** The provider's graph, for writes and single queries. */
export function useGraph(): Graph {
  return useQueries().graph;
}

/** The live answer of a query, which may be built anew at each render. With `null` it asks nothing. */
export function useLiveQuery<Q extends Queryable>(query: Q | null): LiveQuery<RowOf<Q>> {
  const queries = useQueries();
  const key = query === null ? "" : keyOf(query);
  const watch = useCallback(
    (changed: () => void) => (query === null ? () => undefined : queries.watch(key, query, changed)),
    [queries, key],
  );
  const read = (): LiveQuery<unknown> => (query === null ? IDLE : queries.state(key));
  return useSyncExternalStore(watch, read, () => (query === null ? IDLE : LOADING)) as LiveQuery<RowOf<Q>>;
}

function useQueries(): SharedQueries {
  const queries = useContext(Queries);
  if (queries === undefined) throw new CompileError("This hook needs an EntailProvider above its component");
  return queries;
}

/** It opens no socket yet, so a render that React throws away leaves nothing behind. */
function open(
  { url, ...options }: EntailProviderProps,
  latest: { readonly current: ConnectOptions },
): { queries: SharedQueries; lease: Lease } {
  const { token, onWarning } = options;
  const settings = makeSettings(url, {
    ...options,
    reconnect: { tries: Infinity, ...options.reconnect },
    token: token && (() => (latest.current.token ?? token)()),
    onWarning: onWarning && ((warning) => latest.current.onWarning?.(warning)),
    onEvent: (event) => latest.current.onEvent?.(event),
  });
  const client = new Client(settings, identifier(options.graph ?? "default", "a graph"));
  const lease = new Lease();
  lease.signal.addEventListener("abort", () => void client.close());
  return { queries: new SharedQueries(client.graph(), settings.backoff), lease };
}

function keyOf(query: Queryable): string {
  const { write, form } = compileExact(asQuery(query));
  const writer = new Writer();
  return JSON.stringify([write(writer), encodeParams(writer.params), form]);
}
