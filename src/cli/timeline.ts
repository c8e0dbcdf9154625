// `mobula timeline`: the workers' calls, in the Trace Event format that Perfetto opens.
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import type { Runtime } from '../inspect/runtime.js';
import { counted } from '../inspect/words.js';
import type { CallSpan, WorkerTimeline } from '../protocol/reports.js';
import { line, toJson, type Format } from './output.js';
import { untilInterrupted } from './signals.js';

export interface TimelineOptions extends Format {
  output: string;
  follow?: boolean;
}

interface Track extends Omit<WorkerTimeline, 'spans'> {
  finished: CallSpan[];
  unfinished: CallSpan[];
}

const FOLLOW_INTERVAL_MS = 250;
/** Perfetto slows down at about this many. */
const MAX_SPANS = 2_000_000;

const endUs = ({ startUs, durationUs }: CallSpan): number => startUs + durationUs;

export async function timeline(runtime: Runtime, { output, follow, json }: TimelineOptions): Promise<void> {
  const tracks = new Map<string, Track>();
  const total = (count: (track: Track) => number): number =>
    [...tracks.values()].reduce((sum, track) => sum + count(track), 0);
  const spanCount = (): number => total(({ finished, unfinished }) => finished.length + unfinished.length);
  await record(runtime, tracks);
  if (follow) {
    const interruption = untilInterrupted();
    if (!json) console.log(line(`Recording ${runtime.title} until it ends. Ctrl-C stops sooner.`));
    while (!interruption.aborted && !runtime.hasEnded && spanCount() < MAX_SPANS) {
      await delay(FOLLOW_INTERVAL_MS);
      await record(runtime, tracks).catch((error) => runtime.hasEnded || Promise.reject(error));
    }
  }
  if (json) return pipeline(traceText([...tracks.values()]), process.stdout, { end: false });
  await pipeline(traceText([...tracks.values()]), createWriteStream(output));
  const missed = total(({ finishedCalls, finished }) => finishedCalls - finished.length);
  console.log(line(`Wrote ${counted(spanCount(), 'call')} to ${output}. Open it at https://ui.perfetto.dev`));
  if (missed > 0)
    console.log(`Workers remember only their latest calls, so it lacks ${counted(missed, 'other')}.`);
}

async function record(runtime: Runtime, tracks: Map<string, Track>): Promise<void> {
  for (const { nodeId, answer } of await runtime.ask('timeline')) {
    for (const { spans, ...worker } of answer) {
      const key = `${nodeId} ${worker.pid}`;
      const finished = tracks.get(key)?.finished ?? [];
      const seenUntilUs = finished.length > 0 ? endUs(finished.at(-1)!) : 0;
      const fresh = spans.filter((span) => !span.unfinished && endUs(span) > seenUntilUs);
      finished.push(...fresh.sort((a, b) => endUs(a) - endUs(b)));
      tracks.set(key, { ...worker, finished, unfinished: spans.filter(({ unfinished }) => unfinished) });
    }
  }
}

function* traceText(tracks: Track[]): Generator<string> {
  yield '{"displayTimeUnit":"ms","traceEvents":[';
  for (const [index, track] of tracks.entries()) {
    // Machines repeat each other's pids, so tracks are numbered.
    const events = eventsOf(track, index + 1).map((event) => toJson(event));
    yield `${index > 0 ? ',' : ''}\n${events.join(',\n')}`;
  }
  yield '\n]}\n';
}

function eventsOf({ label, pid, finished, unfinished }: Track, track: number): object[] {
  // The format wants the events of one thread nested, so calls that overlap go in lanes.
  const laneEndsUs: number[] = [];
  const spans = [...finished, ...unfinished].sort((a, b) => a.startUs - b.startUs);
  const calls = spans.map(({ name, startUs, durationUs, unfinished: why }) => {
    const free = laneEndsUs.findIndex((endUs) => endUs <= startUs);
    const lane = free < 0 ? laneEndsUs.length : free;
    laneEndsUs[lane] = startUs + durationUs;
    return {
      name,
      ph: 'X',
      ts: startUs,
      dur: durationUs,
      pid: track,
      tid: lane + 1,
      args: why && { unfinished: why },
    };
  });
  return [{ name: 'process_name', ph: 'M', pid: track, args: { name: `${label} (pid ${pid})` } }, ...calls];
}
