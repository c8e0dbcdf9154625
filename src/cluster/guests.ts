// The calls that other nodes have sent: submits each to a queue of this node, and sends its result back.
import { TaskCancelledError } from '../common/errors.js';
import { nowMs } from '../common/timers.js';
import type { Actor } from '../node/actor.js';
import { cancelCall } from '../node/cancel.js';
import { TaskQueue } from '../node/task-queue.js';
import type { Callee } from '../protocol/specs.js';
import { HandleKind, type Holding } from '../store/handles.js';
import { Outcome, Phase, Role, SubmitFlag, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import { parseSpec, type Body, type ClusterJob } from './messages.js';
import type { How } from './questions.js';
import { StreamStub } from './stream-stub.js';

/** What one other node has here, by its own numbers. */
interface Origin {
  routes: Map<number, Holding>;
  names: Map<number, number>;
  calls: Map<Id, Id>;
}

export class Guests {
  readonly #cluster: Cluster;
  readonly #origins = new Map<string, Origin>();
  /** The callees that stream. */
  readonly #generators = new Set<number>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get count(): number {
    return [...this.#origins.values()].reduce((sum, { calls }) => sum + calls.size, 0);
  }

  /** A queue that this node serves. */
  open(text: string, job: ClusterJob | undefined): Holding {
    const { jobs, node, store } = this.#cluster;
    const spec = parseSpec(text);
    if (job) jobs.add(job);
    const isServed = spec.kind === 'stream' || ('hosted' in spec && spec.kind !== 'group');
    if (!isServed || (spec.kind === 'tasks' && !jobs.get(spec.job))) {
      throw new RangeError('a route to nothing that can be called');
    }
    const holding = store.queue(text, HandleKind.Queue, spec.kind !== 'tasks');
    // An actor that is not here has ended.
    if (spec.kind === 'actor' && !node.tenants.has(holding.id))
      void (node.tenant(holding.id) as Actor).kill();
    else if (spec.kind === 'tasks') node.tenant(holding.id);
    return holding;
  }

  route(from: string, { route, text, job }: Body<'route'>): void {
    this.#of(from).routes.set(route, this.open(text, job));
  }

  unroute(from: string, route: number): void {
    const { routes } = this.#of(from);
    routes.get(route)?.release();
    routes.delete(route);
  }

  learnCallee(from: string, { name, text }: Body<'callee'>): void {
    const callee = JSON.parse(text) as Callee;
    if (typeof callee.name !== 'string') throw new RangeError('not a callee');
    const own = this.#cluster.store.name(text);
    this.#of(from).names.set(name, own);
    if (callee.streams) this.#generators.add(own);
  }

  call(from: string, message: Body<'call'>): void {
    const { loans, native, parcels, store } = this.#cluster;
    const { call, flags, parcel, bytes, awaited } = message;
    const { routes, names, calls } = this.#of(from);
    const isControl = (flags & SubmitFlag.Control) !== 0;
    const queue = routes.get(message.route);
    const name = isControl ? 0 : names.get(message.name);
    if (!queue || name === undefined) throw new RangeError('a call on an unknown route');

    const holdings = message.mentions?.map((wire) => loans.import(wire, from));
    const mentioned = holdings?.map(({ id }) => id);
    for (const position of awaited ?? [])
      if (mentioned?.[position]) mentioned[position] = -Math.abs(mentioned[position]);
    const box = parcel ? native.create(isControl ? Role.Control : Role.Arguments, 0) : 0;
    if (parcel) parcels.unpack(box, from, { parcel, bytes });
    else store.writer.stage(bytes!);
    const id = native.submit(
      queue.id,
      name,
      0,
      box ? 0 : bytes!.length,
      flags,
      message.timeoutMs,
      0,
      box,
      mentioned,
    );
    holdings?.forEach((holding) => holding.release());

    calls.set(call, id);
    const arrivedAtMs = nowMs();
    const heard = (): void => {
      if (calls.get(call) === id) {
        calls.delete(call);
        if (this.#generators.has(name)) this.#flushStreams();
        const { parcel, bytes } = parcels.give(id, from);
        this.#cluster.send(from, {
          type: 'result',
          call,
          stayMs: Math.round(nowMs() - arrivedAtMs),
          parcel,
          bytes,
        });
      }
      native.disown(id);
    };
    if (store.waits.listen(id, { heard }) !== Phase.Pending) heard();
  }

  recall(from: string, call: Id): void {
    const { native, store } = this.#cluster;
    const { calls } = this.#of(from);
    const id = calls.get(call);
    if (id === undefined || !native.withdraw(id)) return;
    calls.delete(call);
    store.writer.fail([id], undefined, Outcome.QuietError);
    this.#cluster.send(from, { type: 'returned', call });
  }

  async cancel(from: string, call: Id, how: How, error: Error): Promise<void> {
    const id = this.#of(from).calls.get(call);
    if (id !== undefined) await cancelCall(this.#cluster.node, id, how, error);
  }

  nodeDied(dead: string): void {
    const { native, node } = this.#cluster;
    const origin = this.#origins.get(dead);
    if (!origin) return;
    this.#origins.delete(dead);
    const error = new TaskCancelledError(
      'The call was cancelled, because the node of its caller has left the cluster.',
    );
    // Newest first, so that no queued call starts in the place of one that was ended.
    for (const id of [...origin.calls.values()].reverse()) {
      const queue = native.describe(id)!.queue;
      const isTask = native.phase(id) === Phase.Pending && node.tenants.get(queue) instanceof TaskQueue;
      native.silence(id);
      // An actor may have other callers.
      void cancelCall(node, id, isTask ? 'force' : 'signal', error);
    }
    origin.calls.clear();
    for (const queue of origin.routes.values()) queue.release();
  }

  /** A generator's end must not overtake its last items. */
  #flushStreams(): void {
    for (const forwarder of this.#cluster.forwarders) if (forwarder instanceof StreamStub) forwarder.attend();
  }

  #of(node: string): Origin {
    let origin = this.#origins.get(node);
    if (!origin)
      this.#origins.set(node, (origin = { routes: new Map(), names: new Map(), calls: new Map() }));
    return origin;
  }
}
