// Warns a driver whose work waits while nothing in the cluster can move. That is no error, as it is on one machine: a
// node may yet join, or another driver end its actors.
import { sleep, within } from '../common/timers.js';
import { probe, PROBE_DEADLINE_MS, workersAtWork } from '../node/activity.js';
import { Actor } from '../node/actor.js';
import { Group } from '../node/group.js';
import { waitingFor } from '../node/labels.js';
import type { Node } from '../node/node.js';
import { Work } from '../node/work.js';
import { calleeOf } from '../protocol/specs.js';
import { Survey } from '../store/native.js';
import type { Cluster } from './cluster.js';

/** A node on which every call that has started awaits another, with nothing else to wake it. */
export interface Stillness {
  /** Differs from the last answer's if anything has happened since. */
  progress: string;
  /** What cannot start there, and why. */
  waits: { what: string; why: string }[];
}

const SURVEY_EVERY_MS = 1000;
const WARN_AFTER_SURVEYS = 3;
/** For a driver that a timer or a socket may yet wake. A server always has one, and should be warned all the same. */
const WARN_WAKEABLE_AFTER_SURVEYS = 30;
const COLLECT_EVERY_SURVEYS = 16;
const NAMED_CALLS = 1000;
const SHOWN_WAITS = 5;

/** On a driver's node, for as long as that lives. */
export async function watchForStandstill(cluster: Cluster): Promise<never> {
  let [before, warnedAt, repeats] = ['', '', 0];
  for (;;) {
    await sleep(SURVEY_EVERY_MS);
    const stall = await probe(cluster.node, cluster.node.driver!).catch(() => undefined);
    const { progress, waits } = await survey(cluster, Boolean(stall?.awaited.length));
    repeats = waits.length > 0 && progress === before ? repeats + 1 : 0;
    before = progress;
    // What is wanted may be held by an actor or a group whose last handle is garbage, on any node.
    if (repeats % COLLECT_EVERY_SURVEYS === 1)
      for (const node of cluster.roster.living()) cluster.rpc.tell(node, 'collect');
    if (repeats < (stall ? WARN_AFTER_SURVEYS : WARN_WAKEABLE_AFTER_SURVEYS) || progress === warnedAt)
      continue;
    warnedAt = progress;
    console.error(warningOf(waits));
  }
}

/** Undefined if something there may still move by itself. */
export async function stillnessOf(node: Node): Promise<Stillness | undefined> {
  const { native, room, workers } = node;
  const all = [...workers.all.values()];
  if (room.waiting.length > 0 || all.some(({ isReady, ending }) => !isReady || ending)) return undefined;
  const atWork = workersAtWork(node).map(({ slot }) => slot!);
  if (!atWork.every((slot) => native.isLending(slot))) return undefined;
  const finishedCalls = all.map(({ slot }) => native.process(slot!).finishedCalls);
  const stalls = await Promise.all(atWork.map((slot) => probe(node, slot)));
  if (stalls.includes(undefined)) return undefined;
  return { progress: `${finishedCalls}/${stalls.map((stall) => stall!.progress)}`, waits: waitsOn(node) };
}

export async function collectOn({ garbage }: Node): Promise<void> {
  await garbage.round('paced', PROBE_DEADLINE_MS);
}

/** It has no waits unless all nodes are still, and this one's processes have work that is not done. */
async function survey(
  { groups, hasOpenWork, roster, rpc }: Cluster,
  isDriverWaiting: boolean,
): Promise<Stillness> {
  const isConcerned =
    isDriverWaiting || hasOpenWork || [...groups.values()].some(({ isPlacing }) => isPlacing);
  const asked = (isConcerned ? roster.living() : []).map((node) =>
    within(SURVEY_EVERY_MS, rpc.ask(node, 'stillness')).catch(() => undefined),
  );
  const answers = await Promise.all(asked);
  if (!answers.every((answer) => answer !== undefined)) return { progress: '', waits: [] };
  return {
    progress: answers.map(({ progress }) => progress).join(' '),
    waits: answers.flatMap(({ waits }) => waits),
  };
}

function waitsOn(node: Node): Stillness['waits'] {
  const { native, planner, store, tenants } = node;
  planner.plan();
  const calls = native.survey(Survey.Calls, 0, NAMED_CALLS).flatMap((id) => native.describe(id) ?? []);
  const whatWaitsIn = (tenant: Work | Group): string | undefined => {
    if (tenant instanceof Group) return planner.scheduler.obstacle(tenant.subject) && 'a placement group';
    if (tenant instanceof Actor && tenant.state === 'waiting') return `the ${tenant.label}`;
    if (native.backlog(tenant.id, false).waiting === 0) return undefined;
    const call = calls.find(({ queue, runner }) => queue === tenant.id && !runner);
    return call ? `a call of ${calleeOf(store, call.name).name}` : 'a call';
  };
  return [...tenants.values()]
    .filter((tenant) => tenant instanceof Work || tenant instanceof Group)
    .flatMap((tenant) => {
      const what = whatWaitsIn(tenant);
      return what ? [{ what, why: `on node ${node.id} for ${waitingFor(node, tenant)}` }] : [];
    });
}

function warningOf(waits: Stillness['waits']): string {
  const lines = waits.slice(0, SHOWN_WAITS).map(({ what, why }) => `  ${what} waits ${why}`);
  if (waits.length > SHOWN_WAITS) lines.push(`  and ${waits.length - SHOWN_WAITS} more`);
  return [
    'mobula: Possible deadlock: no call in the cluster is making progress, and this cannot start:',
    ...lines,
    'It goes on waiting. End an actor or group that holds what it needs, lower the requests, start another ' +
      '`mobula node`, or break the cycle of actors that await each other.',
  ].join('\n');
}
