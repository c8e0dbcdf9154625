// Worker processes: starting them, ending them, and clearing up after each.
import { spawn, type ChildProcess } from 'node:child_process';
import { existsSync } from 'node:fs';
import { totalmem } from 'node:os';
import { MB } from '../common/sizes.js';
import { clearTimeout, setTimeout, within } from '../common/timers.js';
import type { Job } from '../protocol/messages.js';
import type { WorkSpec } from '../protocol/specs.js';
import { NODE_SLOT, packageRoot, type Id, type Slot } from '../store/native.js';
import type { Death } from './deaths.js';
import type { Node } from './node.js';
import { endOrphans, killGroup } from './orphans.js';
import type { Work } from './work.js';

export interface Worker {
  readonly id: number;
  readonly job: Job;
  readonly gpuIds: readonly string[];
  readonly process: ChildProcess | undefined;
  readonly exited: Promise<void>;
  /** Known once it has joined the segment. */
  slot?: Slot;
  isReady: boolean;
  /** What it has leased. */
  work?: Work;
  isLending: boolean;
  /** Why the node is ending it: what its calls get, and whether they may be retried. */
  ending?: { error?: Error; isRetriable: boolean };
  /** Running calls that have been cancelled, and so are not retried. */
  readonly cancelled: Map<Id, Error>;
  lastWords?: string;
}

const EXIT_DEADLINE_MS = 3000;
const START_DEADLINE_MS = 120_000;
const ORPHAN_SWEEP_DELAY_MS = 20;
const WORKER_SCRIPT = `${packageRoot()}/dist/worker.js`;

/** Workers with equal keys start alike. */
export const workerKeyOf = ({ job, env }: Pick<WorkSpec, 'job' | 'env'>): string =>
  JSON.stringify([job, Object.entries(env ?? {}).sort()]);

export class Workers {
  readonly all = new Map<number, Worker>();
  readonly bySlot = new Map<Slot, Worker>();
  /** How the last worker that never became ready ended. */
  lastStartFailure = '';
  readonly #node: Node;
  #sweep: NodeJS.Timeout | undefined;

  constructor(node: Node) {
    this.#node = node;
  }

  spawn(id: number, key: string, gpuIds: readonly string[]): void {
    const [jobId, env] = JSON.parse(key) as [string, [string, string][]];
    const job = this.#node.jobs.get(jobId)!;
    let child: ChildProcess | undefined;
    const exited = new Promise<string>((resolve) => {
      child = this.#launch(job, Object.fromEntries(env), gpuIds);
      child.on('error', (error) => resolve(`could not be started (${error.message})`));
      child.on('exit', (code, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`),
      );
    })
      .catch((error: Error) => `could not be started (${error.message})`)
      .then((how) => {
        clearTimeout(deadline);
        this.#clearUp(worker, how);
      });
    const deadline = setTimeout(() => worker.isReady || this.end(worker), START_DEADLINE_MS);
    const state = { isReady: false, isLending: false, cancelled: new Map() };
    const worker: Worker = { id, job, gpuIds, process: child, exited, ...state };
    this.all.set(id, worker);
  }

  /** The worker that has this slot, if it is one. */
  join(slot: Slot): Worker | undefined {
    const { pid } = this.#node.native.process(slot);
    const worker = [...this.all.values()].find(({ process }) => process?.pid === pid);
    if (worker) this.bySlot.set((worker.slot = slot), worker);
    return worker;
  }

  serving(slot: Slot): void {
    const worker = this.bySlot.get(slot);
    if (!worker || worker.ending) return;
    worker.isReady = true;
    this.#node.planner.apply({ type: 'workerReady', worker: worker.id });
  }

  end(worker: Worker, ending: Worker['ending'] = { isRetriable: true }): Promise<void> {
    worker.ending ??= ending;
    worker.process?.kill('SIGKILL');
    return worker.exited;
  }

  async endAll(): Promise<void> {
    await within(EXIT_DEADLINE_MS, Promise.all([...this.all.values()].map((worker) => this.end(worker))));
    this.#endOrphans();
  }

  /** Other processes may attach too, such as the `mobula` command. Nothing announces their end. */
  reapGuests(): void {
    const { native, driver } = this.#node;
    const own = this.#pids();
    for (const [slot, pid] of native.pids().entries()) {
      const isGuest = pid !== 0 && slot !== NODE_SLOT && slot !== driver && !own.has(pid);
      if (isGuest && !existsSync(`/proc/${pid}`)) this.#node.reap(slot, undefined);
    }
  }

  #launch({ launch }: Job, env: Record<string, string>, gpuIds: readonly string[]): ChildProcess {
    // The request and the node's monitor bound a worker. V8's default would end it at 4 GB whatever it had asked for.
    const isHeapSized = /max[-_]old[-_]space[-_]size/.test(
      [...launch.execArgv, launch.env.NODE_OPTIONS, env.NODE_OPTIONS].join(),
    );
    const heap = isHeapSized ? [] : [`--max-old-space-size=${Math.ceil(totalmem() / MB)}`];
    const devices = this.#node.config.gpuIds.length > 0 ? { CUDA_VISIBLE_DEVICES: gpuIds.join() } : {};
    return spawn(process.execPath, [...heap, ...launch.execArgv, WORKER_SCRIPT, String(process.pid)], {
      cwd: existsSync(launch.cwd) ? launch.cwd : undefined,
      env: { ...launch.env, ...devices, ...env, MOBULA_WORKER: '1' },
      stdio: ['ignore', 'inherit', 'inherit', this.#node.store.fd],
    });
  }

  #clearUp(worker: Worker, how: string): void {
    const { native, planner, store } = this.#node;
    const pid = worker.process?.pid;
    const slot = worker.slot ?? (pid ? native.pids().indexOf(pid) : -1);
    if (pid) killGroup(pid);
    const info = slot > 0 ? native.process(slot) : undefined;
    if (slot > 0) this.#node.timeline.keep(worker, slot, how);
    const calls = slot > 0 ? this.#node.reap(slot, worker.work?.id) : [];
    this.all.delete(worker.id);
    this.bySlot.delete(slot);
    if (!worker.isReady) this.lastStartFailure = how;
    planner.forget(worker);
    const death: Death = { worker, how, info };
    if (!planner.isStopped) worker.work?.workerDied(death, calls);
    store.pump.schedule();
    if (!this.#sweep) this.#sweep = setTimeout(() => this.#endOrphans(), ORPHAN_SWEEP_DELAY_MS);
  }

  #pids(): Set<number | undefined> {
    return new Set([...this.all.values()].map(({ process }) => process?.pid));
  }

  #endOrphans(): void {
    this.#sweep = undefined;
    endOrphans(this.#pids());
  }
}
