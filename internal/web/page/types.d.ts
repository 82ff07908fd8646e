// The server's answers, under the names of their Go types. A time is RFC 3339 text.

export type View = import("lit-html").TemplateResult | typeof import("lit-html").nothing;

export interface Problem {
  kind: string;
  reason: string;
  cure: string;
  alternative?: string;
  detail?: string;
  since?: string;
}

export interface SinkStatus {
  sink: string;
  state: string;
  paused_since?: string;
  lag_records: number | null;
  lag_seconds: number | null;
  proven_equal?: string;
  not_compared?: string;
  parked: number;
  dead_letters: number;
  problems: Problem[];
}

export interface Listed {
  table: string;
  topic: string;
  state: string;
  taken: string;
  dropped?: boolean;
  records_per_second: number;
  snapshot?: { reason: string; rows: number; estimate: number; applied: number };
  resyncs: number;
  last_resync?: string;
  problem?: Problem;
  sinks: SinkStatus[];
}

export interface Paging {
  page: number;
  size: number;
  total: number;
}

export interface Listing extends Paging {
  rows: Listed[];
  moved?: boolean;
}

export interface Point {
  time: string;
  value: number | null;
}

export interface TableView extends Listed {
  doubt?: string;
  lag: Point[][];
}

export interface SinkDescription {
  sink: string;
  own_topic: boolean;
  audited: number;
  accepted: string[];
}

export interface Description {
  columns: { name: string; type: string; nullable: boolean; key: boolean }[];
  indexes: string[];
  partitions: number;
  estimate: number;
  sinks: SinkDescription[];
}

export interface Trouble {
  owner: "capture" | "sink" | "warning";
  sink?: string;
  kind: string;
  harmless?: boolean;
  since?: string;
  count: number;
  tables: string[];
  problems: Problem[];
  varied?: boolean;
}

export type Tally = { state: string; count: number }[];

export interface SinkSummary {
  name: string;
  type: string;
  states: Tally;
  lag_records: number | null;
  paused: number;
}

export interface AuditSummary {
  off: boolean;
  repairs: boolean;
  interval_seconds: number;
  not_compared: number;
  copies: number;
  proven: number;
  oldest_proof?: string;
}

export interface Slot {
  name: string;
  retained_bytes: number;
  limit_bytes?: number;
  reason?: string;
  cure?: string;
}

export interface Summary {
  health: string;
  taken: string;
  first_taken: string;
  looks: number;
  pace_seconds: number;
  capture: { state: string; position?: string; lag_seconds: number; problem?: Problem };
  slot?: Slot;
  troubles: Trouble[];
  states: Tally;
  sinks: SinkSummary[];
  audit: AuditSummary;
  dead_letters: number;
}

export interface Overview {
  name: string;
  now: string;
  doubt?: string;
  read_only: boolean;
  has_source: boolean;
  can_pause: boolean;
  summary: Summary | null;
  lag: Point[];
  rate: Point[];
  jobs: Job[];
}

/** An overview after the first look. */
export type Pipeline = Overview & { summary: Summary };

export interface Order {
  action:
    | "verify"
    | "repair"
    | "dry run"
    | "resync"
    | "cancel resync"
    // Only the page has this one, for a cancellation that binwake has refused.
    | "cancel"
    | "retry"
    | "retry all"
    | "discard"
    | "discard all"
    | "accept"
    | "undo accept"
    | "pause"
    | "resume";
  table?: string;
  sink?: string;
  prune?: boolean;
  keep_own?: boolean;
  letter?: number;
  before?: number;
}

export interface Job extends Order {
  id: number;
  state: "waiting" | "running" | "done" | "differs" | "not proven" | "failed" | "cancelled";
  began: string;
  ended?: string;
  progress: { text: string; done: number; total: number };
  cancellable: boolean;
  lines: string[];
  differing: number;
}

export interface DifferencePage extends Paging {
  differences: string[];
}

export interface DeadLetter {
  id: number;
  table: string;
  sink: string;
  key: string;
  reason: string;
}

export interface LetterPage extends Paging {
  letters: DeadLetter[];
  end: number;
}

export interface Heading {
  topic: string;
  partition: number;
  offset: string;
  time: string;
  key: string;
  op: string;
  bytes: number;
}

export interface Recent {
  version: string;
  records: Heading[] | null;
}

export interface Value {
  null?: boolean;
  lead: string;
  change: string;
  tail: string;
  cut?: boolean;
  length: number;
}

export interface Field {
  name: string;
  before: Value | null;
  after: Value | null;
  changed: boolean;
}

export interface WholeRecord extends Heading {
  fields: Field[];
}
