// A real nats-server on loopback, and real nodes, none of which can outlive this process.
import { shared } from '../api/session.js';
import type { NodeOptions as CommandOptions } from '../cli/node-command.js';
import { InvalidArgumentError, RuntimeStateError } from '../common/errors.js';
import { nowMs, sleep } from '../common/timers.js';
import { endLoad } from '../definitions/index.js';
import { packageRoot } from '../store/native.js';
import { startChild } from './child.js';
import { NatsServer } from './nats-server.js';

export type NodeOptions = Omit<CommandOptions, 'address' | 'nats'>;

export interface ClusterNode {
  readonly id: string;
  readonly pid: number;
  /** Its exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  /** Such as SIGSTOP, to freeze it. */
  signal(signal: 'SIGCONT' | 'SIGINT' | 'SIGKILL' | 'SIGSTOP' | 'SIGTERM'): void;
}

const JOINED = /^mobula: node (\S+) has joined/m;
const NOTICE_TIMEOUT_MS = 30_000;
const POLL_MS = 5;

export class Cluster implements AsyncDisposable {
  readonly #server: NatsServer;
  readonly #nodes = new Set<ClusterNode>();

  private constructor(server: NatsServer) {
    this.#server = server;
  }

  /** Like `init()`, it is where a worker stops loading a script. */
  static async start(): Promise<Cluster> {
    return endLoad() ?? new Cluster(await NatsServer.start());
  }

  /** For `init({ address })`. It includes a generated token. */
  get address(): string {
    return this.#server.address;
  }

  /** Resolves once a driver in this process, if one is connected, sees the node. */
  async addNode(options: NodeOptions = {}): Promise<ClusterNode> {
    const settings = JSON.stringify({ ...options, address: this.address });
    const child = await startChild([process.execPath, `${packageRoot()}/dist/testing-node.js`], JOINED, {
      // Outside any project, so that it finds each driver's files where they are.
      cwd: '/',
      env: { ...process.env, NODE_OPTIONS: undefined, MOBULA_TEST_NODE: settings },
      echoes: true,
    });
    const { pid, exited, signal } = child;
    const node = { id: JOINED.exec(child.log())![1], pid, exited, signal };
    this.#nodes.add(node);
    await this.#untilSeen(node, true);
    return node;
  }

  /** With SIGKILL; or, if `graceful`, with SIGTERM, so that it drains. Resolves once a connected driver sees it gone. */
  async removeNode(node: ClusterNode, { graceful = false }: { graceful?: boolean } = {}): Promise<void> {
    if (!this.#nodes.has(node))
      throw new InvalidArgumentError('removeNode() takes a node from addNode() of the same cluster.');
    node.signal(graceful ? 'SIGTERM' : 'SIGKILL');
    await node.exited;
    await this.#untilSeen(node, false);
  }

  /** Kills the NATS server and starts it again. */
  async restartServer(): Promise<void> {
    await this.#server.kill();
    await this.#server.revive();
  }

  /** Kills every node and the server. Call `shutdown()` first. */
  async stop(): Promise<void> {
    for (const node of this.#nodes) node.signal('SIGKILL');
    await Promise.all([...this.#nodes].map(({ exited }) => exited));
    await this.#server.stop();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  async #untilSeen({ id }: ClusterNode, isAlive: boolean): Promise<void> {
    for (const endMs = nowMs() + NOTICE_TIMEOUT_MS; nowMs() < endMs; await sleep(POLL_MS)) {
      const { session } = shared;
      if (!session || session.store.ended || !session.welcome.endpoint?.includes(this.#server.endpoint))
        return;
      const nodes = await session.client.request('nodes');
      if (nodes.some((node) => node.id === id && node.alive) === isAlive) return;
    }
    throw new RuntimeStateError(
      `The driver did not see node ${id} ${isAlive ? 'join' : 'leave'} in ${NOTICE_TIMEOUT_MS} ms.`,
    );
  }
}
