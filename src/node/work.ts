// What a class of tasks and an actor have in common: a queue of calls, and a demand on the scheduler.
import { InsufficientResourcesError, TaskCancelledError, WorkerCrashedError } from '../common/errors.js';
import { calleeOf, groupPlacementOf, type ActorSpec, type TaskSpec } from '../protocol/specs.js';
import type { Instruction, Subject } from '../scheduler/types.js';
import type { EntryInfo, Id } from '../store/native.js';
import type { Death } from './deaths.js';
import type { Group } from './group.js';
import type { Node, Tenant } from './node.js';
import { noSuchNodeError } from './refusals.js';
import { workerKeyOf, type Worker } from './workers.js';

export abstract class Work<Spec extends TaskSpec | ActorSpec = TaskSpec | ActorSpec> implements Tenant {
  readonly id: Id;
  readonly spec: Spec;
  readonly subject: Subject;
  readonly group: Group | undefined;
  protected readonly node: Node;

  constructor(node: Node, id: Id, spec: Spec) {
    this.node = node;
    this.id = id;
    this.spec = spec;
    this.subject = { demand: id };
    const { kind, resources, priority, depth } = spec;
    const inGroup = groupPlacementOf(spec);
    this.group = inGroup && node.groupsByKey.get(inGroup.part ?? inGroup.group);
    this.group?.members.add(this);
    // The scheduler takes a group that it does not know for one that was removed.
    const placement = inGroup && { group: this.group?.id ?? 0, bundle: inGroup.bundle };
    const demand = { id, kind, resources, priority, depth, workerKey: workerKeyOf(spec), placement };
    node.planner.apply({ type: 'demandAdded', demand });
  }

  abstract attend(): void;
  /** Whether a call of it runs or waits, or it is an actor that lives. */
  abstract get isInUse(): boolean;
  abstract granted(worker: Worker): void;
  /** `calls` were running on it, and are now claimed by the node. */
  abstract workerDied(death: Death, calls: Id[]): void;
  /** Fails all that waits. */
  abstract refuse(error: Error): void;

  refusedBy({ cause, message }: Instruction & { type: 'refuse' }): void {
    if (cause === 'infeasible') return this.refuse(new InsufficientResourcesError(message));
    if (cause === 'groupRemoved') return this.refuse(this.group?.refusal ?? new TaskCancelledError(message));
    const last = `The last one ${this.node.workers.lastStartFailure}: check execArgv, NODE_OPTIONS and env.`;
    this.refuse(new WorkerCrashedError(`${message} ${last}`));
  }

  /** Why it can never run here, where that is clear before the scheduler is asked. */
  protected infeasibility(): Error | undefined {
    const { placement, resources } = this.spec;
    const nodeId = typeof placement === 'object' && 'nodeId' in placement ? placement.nodeId : this.node.id;
    if (nodeId !== this.node.id) return noSuchNodeError(nodeId);
    const message = this.node.planner.scheduler.infeasible(resources);
    return message === undefined ? undefined : new InsufficientResourcesError(message);
  }

  protected nameOf(call: EntryInfo): string {
    return calleeOf(this.node.store, call.name).name;
  }

  protected withdrawDemand(): void {
    this.group?.members.delete(this);
    this.node.planner.apply({ type: 'demandRemoved', demand: this.id });
  }
}
