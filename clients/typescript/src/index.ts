/** The package's whole API. docs/typescript.md is its manual. */
export type { Difference } from "./answer.js";
export type { Grant, GraphRole, IndexInfo, IndexOptions, RelationInfo, RuleInfo } from "./catalog.js";
export { type Client, connect, type KeyInfo, type KeyOptions, type Role, type Status, type User } from "./client.js";
export type { Columns, ColumnType, NewRow, Row } from "./columns.js";
export { Decimal, decimal } from "./decimal.js";
export {
  AuthenticationError,
  CancelledError,
  CompileError,
  ConnectionFailedError,
  ConnectionLostError,
  DeadlineExceededError,
  EntailError,
  OutcomeUnknownError,
  PreconditionFailedError,
  ProtocolError,
  QueryError,
  RateLimitedError,
  type StatementError,
  StatementFailedError,
  TruncatedError,
  type ValidationError,
} from "./errors.js";
export type { UnverifiedReason } from "./follow.js";
export type { Graph, InsertOptions, Session, Snapshot } from "./graph.js";
export { type Iql, iql } from "./iql.js";
export { and, ifElse, optional, or, rowOf, type TermRow } from "./logic.js";
export type { Notification, Notifications } from "./notifications.js";
export type { Proof, ProofNode, WhyNot } from "./proof.js";
export { type Condition, not, type Pattern, type Query, type Rule, rule } from "./query.js";
export { type Queryable, type Relation, relation, type RowOf } from "./relation.js";
export type { WriteOptions } from "./requests.js";
export type { Answer, Result, StatementCount, Timings, Written } from "./result.js";
export type { Hit, Metric, SearchOptions } from "./search.js";
export type { Backoff, ConnectionEvent, ConnectOptions, RequestOptions } from "./settings.js";
export type { Change, GroupChange, GroupSubscription, Subscription } from "./subscription.js";
export {
  type Aggregate,
  avg,
  call,
  collect,
  count,
  countDistinct,
  max,
  median,
  min,
  now,
  type Order,
  percentile,
  sum,
  type Term,
  type Test,
  topK,
  type Variable,
  variables,
} from "./terms.js";
export { type Transaction, transaction, type Update } from "./transaction.js";
export {
  compareValues,
  Float,
  float,
  formatValue,
  type Input,
  type Param,
  type Params,
  type Value,
  type VectorInput,
} from "./values.js";
export type { WhatIf } from "./whatif.js";
export type { Claim, ClaimOptions } from "./writes.js";
