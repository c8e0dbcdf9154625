// What a node reports to the `mobula` command and the dashboard. Each stays small however much the node holds.
import type * as records from './records.js';
import type { Resources } from './specs.js';

/** Calls of one function from one line that are in the same state, described by one of them. */
export interface CallSummary extends Omit<records.TaskRecord, 'id' | 'attempt'> {
  count: number;
  /** It runs, but only awaits other calls. */
  isAwaiting: boolean;
}

export interface Overview {
  node: records.NodeRecord;
  store: records.StoreStats;
  /** Since the node started. */
  finishedCalls: number;
  calls: CallSummary[];
  actors: records.ActorRecord[];
  workers: records.WorkerRecord[];
  waitingGroups: { bundles: Resources[]; waitingFor: string }[];
  /** The processes that wait for room in the store. */
  waitingForRoom: string[];
}

export interface HolderTotal extends Omit<records.Holder, 'count'> {
  objectCount: number;
  bytes: number;
}

export interface LineTotal {
  site?: string;
  creator: string;
  objectCount: number;
  /** How many were made in a rush, with no line recorded. They go by the sampled objects that are like them. */
  inferredCount: number;
  bytes: number;
  spilledBytes: number;
  holders: HolderTotal[];
}

/** Largest first. An object counts under one line, and once under each of its holders. */
export interface MemoryTotals {
  lines: LineTotal[];
  holders: HolderTotal[];
}

export interface CallSpan {
  name: string;
  /** Microseconds since 1970. */
  startUs: number;
  durationUs: number;
  /** Why it has no end: "running", or how its worker died. */
  unfinished?: string;
}

export interface WorkerTimeline {
  pid: number;
  label: string;
  finishedCalls: number;
  /** Its latest calls. */
  spans: CallSpan[];
}
