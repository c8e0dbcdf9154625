// The programs whose work this node has seen, and their end when their driver has gone.
import type { Work } from '../node/work.js';
import type { Cluster } from './cluster.js';
import type { ClusterJob } from './messages.js';

export class Jobs {
  readonly #cluster: Cluster;
  readonly #jobs = new Map<string, ClusterJob>();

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

  /** Ends the idle workers of dead drivers, and forgets a job of which nothing is left. */
  sweep(): void {
    const { node } = this.#cluster;
    for (const { id, driverNode } of this.#jobs.values()) {
      if (!this.#cluster.isDead(driverNode)) continue;
      const workers = [...node.workers.all.values()].filter(({ job }) => job.id === id);
      // A detached actor goes on making calls.
      if ([...node.tenants.values()].some((tenant) => (tenant as Partial<Work>).spec?.job === id)) continue;
      for (const worker of workers) void node.workers.end(worker);
      if (workers.length > 0) continue;
      this.#jobs.delete(id);
      node.jobs.delete(id);
    }
  }
}
