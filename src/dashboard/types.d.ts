// The parts of openapi/openapi.json that the dashboard reads. Only the type checker sees this file.

export interface RingNode {
  id: string;
  address: string;
  weight: number;
  zone?: string;
  state: "up" | "down" | "expired" | "pending";
  meta: Record<string, string>;
  self_registered?: boolean;
  pending?: boolean;
}

export type Mode = "cache" | "data";

export interface Ring {
  name: string;
  version: number;
  mode?: Mode;
  unconfirmed?: boolean;
  algorithm: string;
  copies: number;
  nodes: RingNode[];
  handoff?: { reading: "old" | "new"; other_nodes: RingNode[] };
  /** Its algorithm's settings. */
  [setting: string]: unknown;
}

export interface Access {
  name: string;
  role: "read" | "member" | "write";
  follower: boolean;
}

export type Phase = "copying" | "switched" | "cleaning";

export interface Handoff {
  phase: Phase;
  settled: boolean;
  waiting_for: string[];
  change: string;
  since: number;
  reading: "old" | "new";
  settle_seconds: number;
}

export interface Follower {
  id: string;
  kind: string;
  version: number;
  silent_seconds: number;
}

export interface FollowerList {
  followers: Follower[];
  version: number;
  phase?: { waiting_for: string[] };
}

export interface RingSummary {
  name: string;
  mode?: Mode;
  algorithm: string;
  node_count: number;
}

export interface DeletedRing {
  name: string;
  version: number;
  at: string;
}

export interface Algorithm {
  name: string;
  about: string;
  weights: "any" | "whole" | "none";
  settings: Setting[];
}

export type SettingValue = number | boolean | string | number[];

export interface Setting {
  name: string;
  about: string;
  default: SettingValue;
  choices: string[];
}

export interface Balance {
  max_load: number;
  nodes: { id: string; share: number; holds: number; ideal: number }[];
  zone_skew?: string;
}

export interface PointsExport {
  bits: number;
  comparison: string;
  nodes: { id: string }[];
  positions: string;
  owners: string;
}

export interface LookupDetails {
  key: string;
  position: number;
  nodes: RingNode[];
}

export interface Diff {
  moved: number;
  holders_moved: number;
  copies: number;
  transfers: { from: string | null; to: string | null; share: number }[];
  sampled: boolean;
  truncated: boolean;
  changed: boolean;
  remap: boolean;
  summary: string;
  added: string[];
  removed: string[];
  changes: FieldChange[];
  doubts: string[];
  handoff_required?: boolean;
  gaining?: RingNode[];
  zone_skew?: string;
}

export interface FieldChange {
  node?: string;
  field: string;
  from: string | null;
  to: string | null;
}

export interface HistoryEntry {
  version: number;
  at: string;
  by: string;
  previous?: number;
  summary: string;
}

export interface History {
  versions: HistoryEntry[];
  next: string | null;
}

export type NodeInput = Partial<RingNode> & { id: string };

/** The body of a preview. */
export type Change =
  { add: NodeInput[] } | { remove: string[] } | { patch: NodeInput } | { ring: object } | { version: number };

/** One version of a ring, with all that is drawn from it. */
export interface Snapshot {
  ring: Ring;
  etag: string;
  algorithm: Algorithm;
  /** All that the server has. */
  algorithms: Algorithm[];
  balance: Balance;
  loads: Map<string, import("./loads.js").Load>;
  /** If the ring is a circle. */
  points?: import("./points.js").Points;
  /** If it is not: the owners of the sample keys. */
  sample: string[];
}

/** Fractions of a turn, clockwise from the top. */
export interface Arc {
  from: number;
  to: number;
}

/** A point where a walk picks a node, after passing some that it has no use for. `rank` 1 is the owner. */
export interface Stop {
  id: string;
  rank: number;
  turn: number;
  passed: number;
}

export interface Walk {
  key: string;
  turn: number;
  stops: Stop[];
}

/** The class that gives a node its colour. */
export type HueOf = (id: string) => string;
