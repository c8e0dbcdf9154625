// Carries a generator's items to a consumer on another node.
import { TaskCancelledError } from '../common/errors.js';
import type { StreamSpec } from '../protocol/specs.js';
import { Outcome, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import { Forwarder } from './forwarder.js';
import type { Stub } from './loans.js';

export class StreamStub extends Forwarder<StreamSpec> implements Stub {
  readonly home: string;

  constructor(cluster: Cluster, id: Id, spec: StreamSpec, home: string) {
    super(cluster, id, spec);
    this.home = home;
  }

  protected pump(): void {
    const { home } = this;
    if (this.cluster.isDead(home))
      return void this.cluster.node.refuseAll(this.id, this.lossOf(), Outcome.QuietError);
    for (let item; (item = this.take());) {
      this.forward(item, this.lanes.get(home) ?? this.openLane(home, home, this.spec));
    }
  }

  protected lossOf(): Error {
    return new TaskCancelledError('The consumer of this stream has gone.');
  }
}
