// A read-only link to a running runtime: as a guest of a node on this machine, or as a driver that joins its cluster.
import { openSync } from 'node:fs';
import { currentSession } from '../api/session.js';
import { RuntimeStateError } from '../common/errors.js';
import { within } from '../common/timers.js';
import { Client } from '../protocol/client.js';
import type { Requests } from '../protocol/messages.js';
import type { NodeRecord } from '../protocol/records.js';
import { chooseRuntime, experimentsOf, isRunning, sharesNamespaces, type FoundRuntime } from './discover.js';

export interface Target {
  pid?: number;
  address?: string;
}

type Question =
  'overview' | 'memoryTotals' | 'timeline' | `list${'Objects' | 'Tasks' | 'Actors' | 'Workers'}`;
type Answer<Name extends Question> = { nodeId: string; answer: ReturnType<Requests[Name]> };

interface Link {
  client: Client;
  /** Such as "train.js (pid 12)". */
  title: string;
  /** What its lines of code are shown relative to. */
  directory: string;
  /** Whether the local node is there only for this link. */
  ownsNode: boolean;
  /** The directories of the experiments that it runs. */
  experiments(): string[];
  close(): Promise<void>;
}

const ANSWER_DEADLINE_MS = 20_000;
const LIFE_CHECK_MS = 200;

export class Runtime {
  readonly #link: Link;

  constructor(link: Link) {
    this.#link = link;
  }

  get title(): string {
    return this.#link.title;
  }

  get directory(): string {
    return this.#link.directory;
  }

  get hasEnded(): boolean {
    return this.#link.client.store.ended !== undefined;
  }

  /** One answer from each living node. One of another machine that fails is left out, with a warning. */
  async ask<Name extends Question>(name: Name, ...args: Parameters<Requests[Name]>): Promise<Answer<Name>[]> {
    const { client, ownsNode } = this.#link;
    const askOne = async ({ id, local }: NodeRecord): Promise<Answer<Name>[]> => {
      try {
        const asked = local ? client.request(name, ...args) : client.request('askNode', id, name, args);
        return [{ nodeId: id, answer: (await inTime(`Node ${id}`, asked)) as Answer<Name>['answer'] }];
      } catch (error) {
        if (local || this.hasEnded) throw error;
        console.error(`mobula: a node is left out. ${(error as Error).message}`);
        return [];
      }
    };
    const nodes = await inTime(this.title, client.request('nodes'));
    const wanted = nodes.filter(({ alive, local }) => alive && !(local && ownsNode));
    return (await Promise.all(wanted.map(askOne))).flat();
  }

  /** Resolves to the processes that were too busy for it. */
  collectGarbage(): Promise<string[]> {
    return inTime(this.title, this.#link.client.request('collectGarbage'));
  }

  experiments(): string[] {
    return this.#link.experiments();
  }

  close(): Promise<void> {
    return this.#link.close();
  }
}

async function inTime<T>(who: string, answer: Promise<T>): Promise<T> {
  const value = await within(ANSWER_DEADLINE_MS, answer);
  if (value) return value;
  throw new RuntimeStateError(
    `${who} did not answer in ${ANSWER_DEADLINE_MS / 1000} s. It may be stopped, or its machine overloaded.`,
  );
}

export async function connect({ pid, address }: Target): Promise<Runtime> {
  return new Runtime(address === undefined ? attach(chooseRuntime(pid)) : await join(address));
}

function attach(found: FoundRuntime): Link {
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
  const experiments = (): string[] => experimentsOf(found.pid);
  return { client, title, directory: found.directory, ownsNode: false, experiments, close };
}

async function join(address: string): Promise<Link> {
  const { init, shutdown } = await import('mobula');
  await init({ address, cpus: 0, gpus: 0, memory: 0, objectStoreMemory: '16MB', spill: false });
  const { client } = currentSession();
  // The address may hold a password, so it is not the title.
  return {
    client,
    title: 'the cluster',
    directory: process.cwd(),
    ownsNode: true,
    experiments: () => [],
    close: shutdown,
  };
}
