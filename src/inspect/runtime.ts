// A read-only link to a running runtime, as a guest of its node.
import { openSync } from 'node:fs';
import { RuntimeStateError } from '../common/errors.js';
import { within } from '../common/timers.js';
import { Client } from '../protocol/client.js';
import type { Requests } from '../protocol/messages.js';
import { chooseRuntime, experimentsOf, isRunning, sharesNamespaces, type FoundRuntime } from './discover.js';

export interface Target {
  pid?: number;
  address?: string;
}

type Question =
  'overview' | 'memoryTotals' | 'timeline' | `list${'Objects' | 'Tasks' | 'Actors' | 'Workers'}`;
export type Answer<Name extends Question> = { nodeId: string; answer: ReturnType<Requests[Name]> };

export interface Runtime {
  /** Such as "train.js (pid 12)". */
  readonly title: string;
  /** What its lines of code are shown relative to. */
  readonly directory: string;
  readonly hasEnded: boolean;
  /** One answer from each living node. */
  ask<Name extends Question>(name: Name, ...args: Parameters<Requests[Name]>): Promise<Answer<Name>[]>;
  /** The directories of the experiments that it runs. */
  experiments(): string[];
  close(): Promise<void>;
}

const ANSWER_DEADLINE_MS = 20_000;
const LIFE_CHECK_MS = 200;

export async function connect({ pid }: Target): Promise<Runtime> {
  return attach(chooseRuntime(pid));
}

async function inTime<T extends object>(title: string, answer: Promise<T>): Promise<T> {
  const value = await within(ANSWER_DEADLINE_MS, answer);
  if (value) return value;
  throw new RuntimeStateError(
    `${title} did not answer in ${ANSWER_DEADLINE_MS / 1000} s. Its node may be stopped, or its machine overloaded.`,
  );
}

async function attach(found: FoundRuntime): Promise<Runtime> {
  const title = `${found.program} (pid ${found.pid})`;
  if (!sharesNamespaces(found))
    throw new RuntimeStateError(`${title} runs in another container. Run this command inside that one.`);
  const client = new Client(openSync(found.segmentPath, 'r+'));
  // The segment's memory stays in use for as long as anyone has it open.
  const lifeCheck = setInterval(() => isRunning(found) || close(), LIFE_CHECK_MS).unref();
  async function close(): Promise<void> {
    clearInterval(lifeCheck);
    client.store.close(new RuntimeStateError(`${title} has ended.`));
  }
  const nodes = await inTime(title, client.request('nodes')).catch((error) =>
    close().then(() => Promise.reject(error)),
  );
  const nodeId = nodes.find(({ local }) => local)!.id;
  return {
    title,
    directory: found.directory,
    get hasEnded() {
      return client.store.ended !== undefined;
    },
    ask: async (name, ...args) => [{ nodeId, answer: await inTime(title, client.request(name, ...args)) }],
    experiments: () => experimentsOf(found.pid),
    close,
  };
}
