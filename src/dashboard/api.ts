// What the dashboard's server sends to its page.
import type { LineTotal, Overview } from '../protocol/reports.js';

/** One moment, summed over all nodes. */
export interface Sample {
  /** Since 1970. */
  timeMs: number;
  storeBytes: number;
  spilledBytes: number;
  workerBytes: number;
  largestWorkerBytes: number;
  requestedBytes: number;
  runningCalls: number;
  waitingCalls: number;
  finishedCalls: number;
}

export interface RuntimeView {
  title: string;
  directory: string;
  hasEnded: boolean;
  nodes: Overview[];
  lines: LineTotal[];
  samples: Sample[];
}

export interface State {
  /** The latest, even if it has ended. */
  runtime?: RuntimeView;
  /** Why there is no runtime, or no news of it. */
  problem?: string;
  /** The page asks for an experiment by its position here. */
  experiments: string[];
}

/** A metric by iteration. Null where it is missing or not finite. */
export interface Curve {
  id: string;
  iterations: number[];
  values: (number | null)[];
}

export const MAX_CURVES = 60;
