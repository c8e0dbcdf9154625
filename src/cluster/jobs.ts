// The programs whose work this node has seen, and their end when their driver has gone.
import { Actor } from '../node/actor.js';
import { TaskQueue } from '../node/task-queue.js';
import type { Work } from '../node/work.js';
import type { Cluster } from './cluster.js';
import type { ClusterJob } from './messages.js';

export class Jobs {
  readonly #cluster: Cluster;
  readonly #jobs = new Map<string, ClusterJob>();
  readonly #swept = new Set<string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  get(id: string): ClusterJob | undefined {
    return this.#jobs.get(id);
  }

  add(job: ClusterJob): void {
    if (this.#jobs.has(job.id)) return;
    this.#jobs.set(job.id, job);
    this.#cluster.node.jobs.set(job.id, job);
  }

  /** Ends the task workers of a dead driver once they are idle, and forgets a job of which nothing is left. */
  sweep(): void {
    const { native, node } = this.#cluster;
    for (const { id, driverNode } of this.#jobs.values()) {
      if (!this.#cluster.isDead(driverNode)) continue;
      const workers = [...node.workers.all.values()].filter(({ job }) => job.id === id);
      const queues = [...node.tenants].filter(([, tenant]) => (tenant as Partial<Work>).spec?.job === id);
      // Only once, since a detached actor may go on making calls.
      if (
        !this.#swept.has(id) &&
        !queues.some(([queue, tenant]) => tenant instanceof TaskQueue && native.load(queue) > 0)
      ) {
        this.#swept.add(id);
        for (const worker of workers)
          if (worker.isReady && !(worker.work instanceof Actor)) void node.workers.end(worker);
      }
      if (workers.length + queues.length === 0)
        for (const known of [this.#jobs, this.#swept, node.jobs]) known.delete(id);
    }
  }
}
